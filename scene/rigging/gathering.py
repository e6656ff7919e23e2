"""Finds the meshes that make up one character: its body, and the clothes, hair and eyes that touch it."""

from collections.abc import Sequence
from typing import Any

import bpy
import numpy as np
from bpy.types import Object
from scipy.spatial import cKDTree

from ...bodies.rigging.voxels import surface_points
from ...errors import KinemimeError
from ...motion.rotations import Array
from ..rigs import selection
from . import choosing, shapes

_TOUCH = 0.02  # Of the larger mesh's size.
_FLAT = 0.05  # A floor's or a wall's thickness, in its widths.
_LARGER, _LARGER_IF_FLAT = 12, 1.5  # Times as large as the rest. A body is some ten times its hand, and a cape is flat.
_FACES_OF_A_BOX = 12
_MOST_PARTS = 200  # A mesh that touches more is scenery.


def named(given: Any) -> list[Object]:
    """The meshes that a script means: objects, their names, or an armature."""
    found = []
    for each in given if isinstance(given, list | tuple) else [given]:
        item = bpy.data.objects.get(each) if isinstance(each, str) else each
        if not isinstance(item, Object):
            raise KinemimeError(
                f'The open file has no object "{each}". For a mesh in another file, give an output too.'
            )
        found += [item] if item.type == "MESH" else [part for part in item.children_recursive if part.type == "MESH"]
    if not found or any(item.name not in bpy.context.scene.objects for item in found):
        raise KinemimeError("There is no mesh to rig. Give a mesh object of the current scene.")
    return found


def around(chosen: Sequence[Object]) -> list[Object]:
    """Several meshes are taken as they are. One brings along what touches it. All bring their children."""
    bpy.context.view_layer.update()
    if armature := selection.armature_of(chosen[0]):
        return list(dict.fromkeys([*choosing.meshes_of(armature), *chosen]))
    found = _touching(chosen[0]) if len(chosen) == 1 else without_scenery(chosen)
    children = [child for item in found for child in item.children_recursive if choosing.is_bare(child)]
    return list(dict.fromkeys([*found, *children]))


def may_be_a_body(items: Sequence[Object]) -> bool:
    """Blender's cube and plane are not worth a look."""
    return sum(len(item.data.polygons) for item in items) > _FACES_OF_A_BOX


def without_scenery(items: Sequence[Object]) -> list[Object]:
    """Leave out floors, walls, pedestals and rooms."""
    boxes = {item: _box(item) for item in items}
    main = max(items, key=lambda item: (not _is_flat(boxes[item]), importance(item)))
    kept = [item for item in items if item == main or not _dwarfs(boxes[item], boxes[main], flat=np.inf)]
    body = _around([boxes[item] for item in kept if item == main or not _is_flat(boxes[item])])
    kept = [item for item in kept if item == main or not _dwarfs(boxes[item], body)]
    for item in [each for each in kept if each != main]:
        rest = np.concatenate([boxes[other] for other in kept if other != item])
        is_under = boxes[item][1, 2] < rest[:, 2].min() + _TOUCH * np.ptp(rest[:, 2])
        if is_under and _is_slab(item, boxes[item]):
            kept.remove(item)
    return kept


def importance(item: Object) -> float:
    """An eye has many vertices and a room is large, but a body is both."""
    return len(item.data.vertices) * _size(_box(item))


def size_of(items: Sequence[Object]) -> float:
    """The longest side of the box around them. It is never 0."""
    return _size(_around([_box(item) for item in items])) or 1.0


def _touching(first: Object) -> list[Object]:
    others = [item for item in bpy.context.visible_objects if item != first and choosing.is_bare(item)]
    boxes = {item: _box(item) for item in (first, *others)}
    if _is_flat(boxes[first]):
        return [first]
    found, samples = [first], dict[Object, cKDTree]()

    def sampled(item: Object) -> cKDTree:
        if item not in samples:
            (shape,), spacing = shapes.read([item]), _TOUCH * _size(boxes[item]) or 1.0
            few = shape.triangles[:: 1 + len(shape.triangles) // 50_000]
            points = [each for each, _ in surface_points(shape.vertices, few, spacing)]
            samples[item] = cKDTree(np.concatenate([shape.vertices[:1], *points]), balanced_tree=False)
        return samples[item]

    for item in found:
        so_far = _around([boxes[each] for each in found])
        for other in [each for each in others if each not in found and not _dwarfs(boxes[each], so_far)]:
            small, large = sorted((item, other), key=lambda each: _size(boxes[each]))
            reach = _TOUCH * _size(boxes[large])
            if (boxes[item][0] < boxes[other][1] + reach).all() and (boxes[other][0] < boxes[item][1] + reach).all():
                gaps = sampled(large).query(sampled(small).data, distance_upper_bound=reach)[0]
                found += [other] * bool(np.isfinite(gaps).any())
        if len(found) > _MOST_PARTS:
            return [first]
    kept = without_scenery(found)
    return kept if first in kept else [first]


def _box(item: Object) -> Array:
    """[2, 3]: its lowest and its highest corner in the world."""
    matrix = np.array(item.matrix_world)
    corners = np.array(item.bound_box) @ matrix[:3, :3].T + matrix[:3, 3]
    return np.array([corners.min(0), corners.max(0)])


def _size(box: Array) -> float:
    return float(np.ptp(box, axis=0).max())


def _is_flat(box: Array) -> bool:
    thinnest, middle, _ = np.sort(box[1] - box[0])
    return bool(thinnest <= _FLAT * middle)


def _around(boxes: Sequence[Array]) -> Array:
    return np.array([np.min(boxes, (0, 1)), np.max(boxes, (0, 1))])


def _dwarfs(box: Array, other: Array, flat: float = _LARGER_IF_FLAT) -> bool:
    return _size(box) > (flat if _is_flat(box) else _LARGER) * _size(other)


def _is_slab(item: Object, box: Array) -> bool:
    """Shoes are under the rest too, but leave most of their box's top empty."""
    (shape,), (width, depth, _) = shapes.read([item]), box[1] - box[0]
    a, b, c = shape.vertices[shape.triangles].swapaxes(0, 1)
    is_on_top = np.minimum(np.minimum(a, b), c)[:, 2] >= box[1, 2] - 0.1 * np.ptp(box[:, 2])
    return bool(np.abs(np.cross(b - a, c - a)[is_on_top, 2]).sum() / 2 > 0.5 * width * depth)
