"""Builds a character anew, with keys in place of constraints, drivers and modifiers. Only `headless` may use it."""

import bpy
import numpy as np
from bpy.types import Action, FCurve, Object
from mathutils import Matrix

from ...motion.rotations import Array, continuous
from ..actions import fcurves
from ..actions.writer import Writer
from ..takes import take_list
from . import character_parts, extras, shown_meshes
from .bones import ExportedBones, Motion, without_shear

# m. Blender's FBX importer ties a bone to a parent that points straight at it, and then drops its location keys.
_ASIDE = 2e-5
_CLOCK = "color"  # Of the armature. No exporter writes it, and it rests at 1.


class BakedRig:
    """Replaces all other objects of the file. The original character must be in Rest Position."""

    def __init__(self, skeleton: ExportedBones, parts: list[Object], motions: dict[str, Motion]) -> None:
        self.skeleton = skeleton
        for item in filter(character_parts.is_loose, parts):
            skeleton.add_prop(item, motions.values())
        for motion in motions.values():  # First, since it changes which bones need location keys.
            motion.bones = without_shear(motion.bones, skeleton.parents)
        self.armature = self._add_armature(list(motions.values()))
        self._data_names = {item: item.data.name for item in (skeleton.armature, *parts) if item.data}
        places = {item: skeleton.to_data @ np.array(item.matrix_world) for item in parts}
        copies = {item: self._add_part(item, places[item]) for item in parts}
        bpy.context.view_layer.update()
        for item, copy in copies.items():  # A prop's own parts stay under it.
            if item.parent in copies and not copy.modifiers and copy.parent_bone == copies[item.parent].parent_bone:
                matrix = copies[item.parent].matrix_world.inverted() @ copy.matrix_world
                copy.parent, copy.parent_type, copy.matrix_basis = copies[item.parent], "OBJECT", matrix
        self.moves_shapes = self._drive_shapes(copies, list(motions.values()))
        starts = np.cumsum([2, *(len(motion.bones) for motion in motions.values())])
        self.takes = {
            name: self._key(motion, start if self.moves_shapes else None)
            for (name, motion), start in zip(motions.items(), starts[:-1].tolist(), strict=True)
        }
        self.parts = list(copies.values())
        self._replace_originals({self.armature: skeleton.armature} | {copy: item for item, copy in copies.items()})

    def _add_armature(self, motions: list[Motion]) -> Object:
        skeleton = self.skeleton
        armature = bpy.data.objects.new("Baked", bpy.data.armatures.new("Baked"))
        # Where no take plays, the NLA resets what takes key. So the place at rest is in the deltas, which none keys.
        armature.rotation_mode, place = "QUATERNION", Matrix(skeleton.place.tolist())
        armature.delta_location, armature.delta_rotation_quaternion, armature.delta_scale = place.decompose()
        bpy.context.scene.collection.objects.link(armature)
        bpy.context.view_layer.objects.active = armature
        bpy.ops.object.mode_set(mode="EDIT")
        bones = [armature.data.edit_bones.new(name) for name in skeleton.names]
        aside = _ASIDE / skeleton.unit / place.median_scale
        for number, (bone, parent, rest) in enumerate(zip(bones, skeleton.parents, skeleton.rest, strict=True)):
            head = rest[:3, 3]
            if parent >= 0:
                bone.parent, offset = bones[parent], np.linalg.solve(skeleton.rest[parent], rest)[:3, 3]
                moved = ((np.linalg.pinv(each.bones[:, parent]) @ each.bones[:, number])[:, :3, 3] for each in motions)
                is_tied = skeleton.is_fbx and np.abs(offset[::2]).max() < aside / 2
                if is_tied and any(np.abs(places - offset).max() > 5 * aside for places in moved):
                    above = skeleton.rest[parent][:3]  # The parent may have stepped aside too.
                    head = head + (np.array(bones[parent].head) - above[:, 3]) + aside * above[:, 0]
            bone.head, bone.tail = head, head + skeleton.lengths[number] * rest[:3, 1]
            bone.align_roll(rest[:3, 2])
        bpy.ops.object.mode_set(mode="OBJECT")
        for name, joint in zip(skeleton.names, skeleton.joints, strict=True):
            bone = armature.pose.bones[name]
            bone.bone.use_deform = bool(joint and joint[0].data.bones[joint[1]].use_deform)
            if joint:
                extras.copy_properties(old := joint[0].pose.bones[joint[1]], bone)
                for owner in (old.bone,) if skeleton.is_fbx else (old.bone, old):  # glTF takes only the data's.
                    extras.copy_properties(owner, bone.bone)
        extras.copy_properties(skeleton.armature.data, armature.data)
        return armature

    def _add_part(self, item: Object, matrix: Array) -> Object:
        """`matrix` leads from the object's space to that of the new armature."""
        skeleton, skins, place = self.skeleton, character_parts.skins(item), np.eye(4)
        if not skins:  # A prop keeps its pivot.
            left, _, right = np.linalg.svd(matrix[:3, :3])
            place[:3, :3], place[:3, 3] = left @ right * np.sign(np.linalg.det(left @ right)), matrix[:3, 3]
        mesh = None if item.type == "EMPTY" else shown_meshes.applied(item)
        if mesh:
            mesh.transform(Matrix((np.linalg.inv(place) @ matrix).tolist()), shape_keys=True)
            if np.linalg.det(matrix) < 0:
                mesh.flip_normals()
        copy = bpy.data.objects.new("Baked", mesh)
        bpy.context.scene.collection.objects.link(copy)
        copy.parent = self.armature
        if skins and mesh:
            copy.modifiers.new("Armature", "ARMATURE").object = self.armature
            pairs = zip(skeleton.joints, skeleton.names, strict=True)
            names = {joint[1]: name for joint, name in pairs if joint and joint[0] in skins}
            for group in list(copy.vertex_groups):  # Exporters take any group with a bone's name for its weights.
                if group.name not in names or not self.armature.data.bones[names[group.name]].use_deform:
                    copy.vertex_groups.remove(group)
            for group in list(copy.vertex_groups):
                group.name = names[group.name]
        elif item in skeleton.props or ((joint := character_parts.carrier(item)) and joint in skeleton.joints):
            number = skeleton.props[item] if item in skeleton.props else skeleton.joints.index(joint)
            holder = self.armature.data.bones[skeleton.names[number]]
            copy.parent_type, copy.parent_bone = "BONE", holder.name
            place = np.linalg.inv(holder.matrix_local @ Matrix.Translation((0, holder.length, 0))) @ place
        copy.matrix_basis = Matrix(place.tolist())
        return copy

    def _drive_shapes(self, copies: dict[Object, Object], motions: list[Motion]) -> bool:
        """Both exporters keep a shape key with a take only if the armature drives it. So takes key a clock."""
        is_timed = False
        for item in (item for item in copies if item in motions[0].shapes):
            values = np.concatenate([motion.shapes[item] for motion in motions])
            for key, column in zip(shown_meshes.shape_keys(copies[item]), values.T, strict=True):
                key.value = column[0] if np.ptp(column) < 1e-5 else np.clip(0, column.min(), column.max())
                if np.ptp(column) >= 1e-5:
                    curve, is_timed = key.driver_add("value"), True
                    curve.driver.type, target = "SUM", curve.driver.variables.new().targets[0]
                    target.id, target.data_path = self.armature, f"{_CLOCK}[0]"
                    for modifier in list(curve.modifiers):
                        curve.modifiers.remove(modifier)
                    _fill(curve, np.array([key.value, *column]))
        return is_timed

    def _key(self, motion: Motion, start: int | None) -> Action:
        """Every bone is keyed, so that none keeps the pose of another take."""
        skeleton, bones = self.skeleton, self.armature.pose.bones
        writer, rest = Writer(self.armature, "Baked"), np.array(skeleton.rest)
        moved = motion.bones @ np.linalg.inv(rest)
        for joint, (name, parent) in enumerate(zip(skeleton.names, skeleton.parents, strict=True)):
            own, change = np.array(bones[name].bone.matrix_local), moved[:, joint]
            local = np.linalg.inv(own) @ (np.linalg.solve(moved[:, parent], change) if parent >= 0 else change) @ own
            scales = np.linalg.norm(local[:, :3, :3], axis=1) * np.sign(np.linalg.det(local))[:, None]
            writer.key_rotation(bones[name], local[:, :3, :3] / scales[:, None])
            for path, values in ((".location", local[:, :3, 3]), (".scale", scales)):
                writer.key(bones[name], path, values[:1] if np.ptp(values, axis=0).max() < 1e-5 else values)
        channels = {} if start is None else {_CLOCK: start + np.arange(len(moved))[:, None]}
        if not np.allclose(np.linalg.solve(skeleton.place, motion.place), np.eye(4), atol=1e-4):
            channels |= self._object_channels(motion.place)
        for path, values in channels.items():
            for index, column in enumerate(values.T):
                _fill(fcurves.channels_of(self.armature).fcurves.new(path, index=index), column)
        take_list.assign(self.armature, None)
        return writer.action

    def _object_channels(self, places: Array) -> dict[str, Array]:
        item, found = self.armature, [Matrix(each).decompose() for each in places.tolist()]
        turns = continuous(np.array([item.delta_rotation_quaternion.inverted() @ turn for _, turn, _ in found]))
        return {
            "location": np.array([place - item.delta_location for place, _, _ in found]),
            "rotation_quaternion": turns,
            "scale": np.array([size for _, _, size in found]) / item.delta_scale,
        }

    def _replace_originals(self, originals: dict[Object, Object]) -> None:
        """Remove all else, and give the copies their names."""
        names = {copy: (item.name, self._data_names.get(item)) for copy, item in originals.items()}
        names[self.armature] = self.skeleton.name, names[self.armature][1]
        for copy, item in originals.items():
            extras.copy_properties(item, copy)
        kept = {*names, *(item.data for item in names), *self.takes.values()}
        kinds = bpy.data.objects, bpy.data.actions, bpy.data.meshes, bpy.data.armatures
        bpy.data.batch_remove([each for kind in kinds for each in kind if each not in kept])
        bones = {bone.casefold() for bone in self.skeleton.names}
        for item, (old, data) in names.items():
            # Engines find nodes by name, so no object may have a bone's.
            item.name = old if old.casefold() not in bones else "Armature" if item == self.armature else f"{old}_mesh"
            if item.data:
                item.data.name = data
        for number, action in enumerate(self.takes.values()):
            action.name = f"{number}|"  # Out of the way of the names that are wanted.
        for wanted, action in self.takes.items():
            action.name = wanted
        units = bpy.context.scene.unit_settings
        units.system, units.scale_length = "METRIC", self.skeleton.unit


def _fill(curve: FCurve, values: Array) -> None:
    curve.keyframe_points.clear()
    curve.keyframe_points.add(len(values))
    keys = np.column_stack([1 + np.arange(len(values)), values])
    curve.keyframe_points.foreach_set("co", keys.astype(np.float32).ravel())
    curve.update()
