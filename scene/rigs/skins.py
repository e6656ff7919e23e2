"""Reads a character's meshes at rest: around the feet and the hips, or whole."""

from collections.abc import Iterator

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ...motion.environment import one_a_cube
from ...motion.rotations import Array
from ...retarget.figure import HumanoidRig
from ...retarget.flesh import Flesh
from ...retarget.rig import Rig, Skin
from ..arrays import read_all
from . import armatures
from .selection import HUMAN_KEY

_REACH = 1.5  # Legs' lengths from an ankle. A chibi's shoes may be longer than its legs.
_ABOVE_ANKLE = 0.08
_GRAIN = 0.005  # Of a dense mesh, one vertex is read for each cube of this size.


def of_feet(armature: Object, figure: HumanoidRig) -> Skin:
    """Skinned meshes count, and rigid parts on bones. Those that are left out of renders do not."""
    leg = figure.leg_length
    ankles = np.array([figure.end(f"{side}.shin") for side in figure.sides_with("thigh", "shin")])
    reader = _SkinReader(figure.rig)
    for item, vertices, carrier, names, _ in _placed(armature) if len(ankles) else ():
        staged = vertices @ figure.to_stage.T
        near = np.flatnonzero(staged[:, 1] < ankles[:, 1].max() + _ABOVE_ANKLE * leg)
        near = near[np.linalg.norm(staged[near, None] - ankles, axis=-1).min(1) < _REACH * leg]
        near = near[np.argsort(staged[near, 1], kind="stable")]
        reader.add(item, vertices, near[one_a_cube(staged[near], _GRAIN * leg)[0]], carrier, names)
    return reader.skin()


def whole(armature: Object, figure: HumanoidRig) -> Flesh:
    """The same meshes from head to foot, with their faces. Vertices that no bone moves are left out."""
    reader, faces = _SkinReader(figure.rig), [np.zeros((0, 3), int)]
    for item, vertices, carrier, names, is_flipped in _placed(armature):
        rows, merged = one_a_cube(vertices, _GRAIN * figure.leg_length)
        triangles = merged[read_all(item.data.loop_triangles, "vertices", 3, dtype=np.uint32)]
        triangles = triangles[(triangles != np.roll(triangles, 1, 1)).all(1)]
        faces.append(len(reader.points) + (triangles[:, ::-1] if is_flipped else triangles))
        reader.add(item, vertices, rows, carrier, names)
    skin = reader.skin()
    flesh = Flesh.of(figure, skin, np.concatenate(faces if skin.bones else faces[:1]))
    return flesh.part(flesh.weights.sum(1) > 0.5)


class _SkinReader:
    def __init__(self, rig: Rig) -> None:
        self._rig, self.points, self._entries = rig, list[Array](), list[tuple[int, int, float]]()

    def add(self, item: Object, vertices: Array, rows: Array, carrier: str, names: list[str]) -> None:
        rig, stored, numbered = self._rig, item.data.vertices, enumerate(rows.tolist(), len(self.points))
        groups = [rig.index.get(name, -1) for name in names]
        bones = {group: bone for group, bone in enumerate(groups) if bone >= 0 and bone not in rig.controls}
        for point, vertex in numbered:
            if carrier:
                self._entries.append((point, rig.index[carrier], 1.0))
            else:
                held = stored[vertex].groups
                self._entries += [(point, bones[each.group], each.weight) for each in held if each.group in bones]
        self.points.extend(vertices[rows])

    def skin(self) -> Skin:
        if not self._entries:
            return Skin()
        rows, owners, shares = map(np.array, zip(*self._entries, strict=True))
        used, columns = np.unique(owners, return_inverse=True)
        weights = np.zeros((len(self.points), len(used)))
        np.add.at(weights, (rows, columns), shares)
        return Skin(np.array(self.points), tuple(used.tolist()), weights / weights.sum(1, keepdims=True).clip(min=1e-9))


def _placed(armature: Object) -> Iterator[tuple[Object, Array, str, list[str], bool]]:
    """`_halves` with their vertices in the rig's world, and whether their faces are turned inside out there."""
    axes, metres = armatures.placement(armature)
    for item, matrix, carrier, names in _halves(armature):
        vertices = metres * (shaped_vertices(item) @ matrix[:3, :3].T + matrix[:3, 3]) @ axes.T
        yield item, vertices, carrier, names, bool(np.linalg.det(axes @ matrix[:3, :3]) < 0)


def girth(armature: Object, figure: HumanoidRig) -> tuple[float, float, float] | None:
    """See `Rig.girth`. Other characters may wear a skirt or a sword there, so they are left to Arm Spacing."""
    axes, metres = armatures.placement(armature)
    for item, matrix, _ in _parts(armature):
        if HUMAN_KEY in item.data:
            vertices = metres * (shaped_vertices(item) @ matrix[:3, :3].T + matrix[:3, 3]) @ axes.T
            x, y, z = (vertices @ figure.to_stage.T - figure.pelvis).T / figure.leg_length
            near = (y < 0) & (y > -0.2) & (np.abs(x) < 0.42)  # Fingertips at rest are further out.
            if near.any():
                width, back, front = figure.leg_length * np.array([np.abs(x[near]).max(), z[near].min(), z[near].max()])
                return float(width), float(back), float(front)
    return None


def _halves(armature: Object) -> Iterator[tuple[Object, Array, str, list[str]]]:
    """`_parts` with the names of their vertex groups, and again for what a Mirror modifier adds."""
    for item, matrix, carrier in _parts(armature):
        names = [group.name for group in item.vertex_groups]
        yield item, matrix, carrier, names
        for mirror in (each for each in item.modifiers if each.type == "MIRROR" and each.show_render):
            plane = mirror.mirror_object or item
            plane = np.array(item.matrix_world.inverted_safe() @ plane.matrix_world)
            flip = plane @ np.diag([*(-1.0 if used else 1.0 for used in mirror.use_axis), 1]) @ np.linalg.pinv(plane)
            flipped = [other if (other := bpy.utils.flip_name(name)) in names else name for name in names]
            yield item, matrix @ flip, carrier, flipped if mirror.use_mirror_vertex_groups else names


def _parts(armature: Object) -> Iterator[tuple[Object, Array, str]]:
    """Yield each mesh, its matrix in the armature's space at rest, and the bone that carries it if it is rigid."""
    for item in bpy.context.scene.objects:
        if item.type != "MESH" or item.hide_render:
            continue
        skinning = [each for each in item.modifiers if each.type == "ARMATURE" and each.object == armature]
        is_skinned = bool(skinning) or (item.parent == armature and item.parent_type == "ARMATURE")
        # Blender does not update the world matrix of a hidden object, and that of a rigid part holds the pose.
        top, matrix = item, item.matrix_parent_inverse @ item.matrix_basis
        while top.parent and top.parent != armature:
            top = top.parent
            matrix = top.matrix_parent_inverse @ top.matrix_basis @ matrix
        bone = armature.data.bones.get(top.parent_bone) if top.parent and top.parent_type == "BONE" else None
        if bone and not bone.use_relative_parent:
            matrix = bone.matrix_local @ Matrix.Translation((0, bone.length, 0)) @ matrix
        elif not top.parent:
            matrix = armature.matrix_world.inverted_safe() @ item.matrix_world
        if is_skinned or bone:
            yield item, np.array(matrix), bone.name if bone and not is_skinned else ""


def shaped_vertices(item: Object) -> Array:
    """With its shape keys, which may be what fits the body to its bones."""
    keys = item.data.shape_keys
    if not keys or not keys.use_relative:
        return read_all(item.data.vertices, "co", 3).astype(float)
    vertices = read_all(keys.reference_key.data, "co", 3).astype(float)
    for key in keys.key_blocks:
        if key.value and not key.mute and not key.vertex_group:
            vertices += key.value * (read_all(key.data, "co", 3) - read_all(key.relative_key.data, "co", 3))
    return vertices
