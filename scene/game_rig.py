"""Builds a character anew on a `GameSkeleton`, with no turn or scale on any object. Only `offstage` may use it."""

import bpy
import numpy as np
from bpy.types import Action, Mesh, Object
from mathutils import Matrix

from ..motion.rotations import Array
from ..retarget.game_skeleton import GameSkeleton
from . import actions, library, poses
from .mannequin import TO_BLENDER


def carrier(item: Object, armature: Object) -> str | None:
    """The bone that an object hangs from, at first or second hand."""
    while item.parent and item.parent != armature:
        item = item.parent
    is_carried = item.parent and item.parent_type == "BONE" and item.parent_bone in armature.data.bones
    return str(item.parent_bone) if is_carried else None


class GameRig:
    """The copy stands beside the original until `take_over`."""

    def __init__(
        self, original: Object, parts: list[Object], skeleton: GameSkeleton, origin: Array, *, is_fbx: bool, z_up: bool
    ) -> None:
        self.warnings: list[str] = []
        self._original, self._skeleton, self._units = original, skeleton, 100.0 if z_up else 1.0
        # The FBX exporter turns whole objects to Y up. Data that is Y up already, on a turned object, cancels that.
        self._object, self._axes = np.eye(4), np.eye(4)
        (self._object if is_fbx and not z_up else self._axes)[:3, :3] = TO_BLENDER
        self.armature = self._add_armature()

        original.data.pose_position = "REST"
        bpy.context.view_layer.update()
        to_data = self._axes @ np.diag([*[self._units] * 3, 1]) @ skeleton.from_rest @ poses.from_scene(origin)
        self._copies = {item: self._add_part(item, to_data @ np.array(item.matrix_world)) for item in parts}
        original.data.pose_position = "POSE"

    def key(self, world: Array) -> Action:
        """Add a take, with every bone keyed, so that none keeps the pose of another."""
        writer, local = actions.Writer(self.armature, "Baked"), self._skeleton.local(world)
        for joint, name in enumerate(self._skeleton.names):
            bone, matrices = self.armature.pose.bones[name], local[:, joint]
            scales = np.linalg.norm(matrices[:, :3, :3], axis=1)
            writer.key_rotation(bone, matrices[:, :3, :3] / scales[:, None])
            for path, values in ((".location", matrices[:, :3, 3] * self._units), (".scale", scales)):
                writer.key(bone, path, values[:1] if np.ptp(values, axis=0).max() < 1e-5 else values)
        library.assign(self.armature, None)
        return writer.action

    def take_over(self, name: str | None, takes: dict[str, Action]) -> None:
        """Remove all else, and give the copies their names."""
        names = {copy: (item.name, item.data and item.data.name) for item, copy in self._copies.items()}
        names = {self.armature: (name or self._original.name, self._original.data.name)} | names
        others = [item for item in bpy.data.objects if item not in names]
        others += [action for action in bpy.data.actions if action not in takes.values()]
        bpy.data.batch_remove(others + [mesh for mesh in bpy.data.meshes if mesh not in [item.data for item in names]])
        bones = {bone.casefold() for bone in self._skeleton.names}
        for item, (old, data) in names.items():
            # Engines find nodes by name, so no object may have a bone's.
            item.name = old if old.casefold() not in bones else "Armature" if item == self.armature else f"{old}_mesh"
            if item.type == "MESH":
                item.data.name = data
        for number, action in enumerate(takes.values()):
            action.name = f"{number}|"  # No name that is wanted has that sign.
        for wanted, action in takes.items():
            action.name = wanted
        units = bpy.context.scene.unit_settings
        units.system, units.scale_length = "METRIC", 1 / self._units

    def _add_armature(self) -> Object:
        skeleton, old = self._skeleton, self._original.data.bones
        armature = bpy.data.objects.new("Game Rig", bpy.data.armatures.new("Game Rig"))
        armature.matrix_world = Matrix(self._object.tolist())
        bpy.context.scene.collection.objects.link(armature)
        bpy.context.view_layer.objects.active = armature
        bpy.ops.object.mode_set(mode="EDIT")
        bones = [armature.data.edit_bones.new(name) for name in skeleton.names]
        rests = self._axes @ skeleton.rest
        for bone, parent, rest, length in zip(bones, skeleton.parents, rests, skeleton.lengths, strict=True):
            bone.head, bone.tail = rest[:3, 3] * self._units, (rest[:3, 3] + length * rest[:3, 1]) * self._units
            bone.align_roll(rest[:3, 2])
            bone.parent = bones[parent] if parent >= 0 else None
            bone.use_deform = bone.name in old and old[bone.name].use_deform
        bpy.ops.object.mode_set(mode="OBJECT")
        return armature

    def _add_part(self, item: Object, matrix: Array) -> Object:
        """`matrix` leads from the object's space to that of the new armature."""
        is_skinned = any(each.type == "ARMATURE" and each.object == self._original for each in item.modifiers)
        is_skinned |= item.parent == self._original and item.parent_type == "ARMATURE"
        bone = None if is_skinned else carrier(item, self._original)
        place = np.eye(4)
        if not is_skinned:  # A prop keeps its pivot.
            left, _, right = np.linalg.svd(matrix[:3, :3])
            place[:3, :3], place[:3, 3] = left @ right * np.sign(np.linalg.det(left @ right)), matrix[:3, 3]
        mesh = self._mesh(item, np.linalg.inv(place) @ matrix) if item.type == "MESH" else None
        copy = bpy.data.objects.new("Game Part", mesh)
        bpy.context.scene.collection.objects.link(copy)
        copy.parent = self.armature
        if is_skinned:
            copy.modifiers.new("Armature", "ARMATURE").object = self.armature
        elif bone:
            joint = self._skeleton.bones.index(self._skeleton.figure.rig.index[bone])
            holder = self.armature.data.bones[self._skeleton.names[joint]]
            copy.parent_type, copy.parent_bone = "BONE", holder.name
            place = np.linalg.inv(holder.matrix_local @ Matrix.Translation((0, holder.length, 0))) @ place
        copy.matrix_basis = Matrix(place.tolist())
        return copy

    def _mesh(self, item: Object, matrix: Array) -> Mesh:
        shaping = [each.name for each in item.modifiers if each.type != "ARMATURE" and each.show_viewport]
        if shaping and not item.data.shape_keys:
            graph = bpy.context.evaluated_depsgraph_get()
            evaluated = item.evaluated_get(graph)
            mesh = bpy.data.meshes.new_from_object(evaluated, preserve_all_data_layers=True, depsgraph=graph)
        else:
            mesh = item.data.copy()
            if mesh.shape_keys:
                mesh.shape_keys.animation_data_clear()
            if shaping:
                self.warnings.append(
                    f'"{item.name}" has shape keys, so it is exported without its modifiers ({", ".join(shaping)}). '
                    "Apply those that it needs."
                )
        for number, slot in enumerate(item.material_slots):
            if slot.link == "OBJECT":
                mesh.materials[number] = slot.material
        mesh.transform(Matrix(matrix.tolist()), shape_keys=True)
        if np.linalg.det(matrix) < 0:
            mesh.flip_normals()
        return mesh
