"""Reads meshes as their armature will find them, and changes nothing of them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Object
from scipy.spatial import cKDTree

from ...errors import KinemimeError
from ...motion.rotations import Array
from ..arrays import read_all
from ..rigs import selection, skins

MOST_VERTICES = 5_000_000
# These work better on a mesh that is posed already.
_AFTERWARDS = {
    "SUBSURF",
    "MULTIRES",
    "SOLIDIFY",
    "WEIGHTED_NORMAL",
    "CLOTH",
    "SOFT_BODY",
    "COLLISION",
    "PARTICLE_SYSTEM",
}
_LOSE_WEIGHTS = {"REMESH", "NODES", "SKIN"}


@dataclass(frozen=True, eq=False)
class MeshShape:
    vertices: Array  # [vertices, 3] in the world, with those that Mirror and the like add.
    triangles: Array
    own: Array  # For each vertex of the mesh's data, its place among those.


def armature_place(item: Object) -> int:
    """Where in the stack of modifiers the armature belongs, counted without any that is there."""
    kinds = [each.type for each in item.modifiers if each.type != "ARMATURE"]
    place = next((number for number, kind in enumerate(kinds) if kind in _LOSE_WEIGHTS), len(kinds))
    place = max(place, max((number + 1 for number, kind in enumerate(kinds) if kind == "MIRROR"), default=0))
    while place and kinds[place - 1] in _AFTERWARDS:
        place -= 1
    return place


def read(items: Sequence[Object]) -> list[MeshShape]:
    if (count := sum(len(item.data.vertices) for item in items)) > MOST_VERTICES:
        raise KinemimeError(f"The mesh has {count:,} vertices, and the limit is {MOST_VERTICES:,}. Decimate it first.")
    with _stand_ins(items) as stand_ins:
        graph = bpy.context.evaluated_depsgraph_get()
        return [_shape(item, each.evaluated_get(graph)) for item, each in zip(items, stand_ins, strict=True)]


def joined(shapes: Sequence[MeshShape]) -> tuple[Array, Array]:
    """The vertices and the triangles of all."""
    starts = np.cumsum([0, *(len(shape.vertices) for shape in shapes)], dtype=np.int32)
    triangles = [shape.triangles + start for shape, start in zip(shapes, starts, strict=False)]
    return np.concatenate([shape.vertices for shape in shapes]), np.concatenate(triangles)


@contextmanager
def at_rest(items: Sequence[Object]) -> Iterator[None]:
    """The armatures that they have show their rest position meanwhile."""
    rigs = {rig.data: rig.data.pose_position for item in items if (rig := selection.armature_of(item))}
    try:
        for data in rigs:
            data.pose_position = "REST"
        bpy.context.view_layer.update()
        yield
    finally:
        for data, position in rigs.items():
            data.pose_position = position


@contextmanager
def _stand_ins(items: Sequence[Object]) -> Iterator[list[Object]]:
    """Visible copies, with only the modifiers that come before the armature."""
    copies = [item.copy() for item in items]
    try:
        for copy in copies:
            kept = [each for each in copy.modifiers if each.type != "ARMATURE"][: armature_place(copy)]
            for modifier in [each for each in copy.modifiers if each not in kept]:
                copy.modifiers.remove(modifier)
            copy.hide_viewport = copy.show_only_shape_key = False
            bpy.context.scene.collection.objects.link(copy)
        with at_rest(items):
            yield copies
    finally:
        for copy in copies:
            bpy.data.objects.remove(copy)


def _shape(item: Object, evaluated: Object) -> MeshShape:
    mesh, matrix = evaluated.data, np.array(evaluated.matrix_world)
    vertices = read_all(mesh.vertices, "co", 3)
    if not np.isfinite(vertices).all():
        raise KinemimeError(
            f'"{item.name}" has vertices whose places are no numbers. Delete those, or export it again.'
        )
    loops = read_all(mesh.loop_triangles, "loops", 3, dtype=np.int32)
    triangles = read_all(mesh.attributes[".corner_vert"].data, "value", dtype=np.int32)[loops] if len(loops) else loops
    is_same = len(vertices) == len(item.data.vertices) or not len(vertices)
    own = np.arange(len(vertices)) if is_same else cKDTree(vertices).query(skins.shaped_vertices(item))[1]
    is_flipped = np.linalg.det(matrix) < 0
    return MeshShape(vertices @ matrix[:3, :3].T + matrix[:3, 3], triangles[:, ::-1] if is_flipped else triangles, own)
