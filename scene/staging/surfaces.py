"""Finds an object or a collection by its name, and reads its triangles as Blender shows them."""

import difflib
from collections.abc import Collection, Iterator
from contextlib import ExitStack

import bpy
import numpy as np
from bpy.types import Object

from ...errors import KinemimeError, Problem, refusal
from ...motion import environment
from ...motion.environment import Surface
from ...motion.rotations import Array
from ..arrays import read_all
from ..directions import objects
from ..rigs import armatures, selection
from ..rigs.spaces import CharacterSpace

MOST_TRIANGLES = 20_000_000  # Within the character's reach.
_SHAPED = ("MESH", "CURVE", "SURFACE", "FONT", "META")
_NAMES_SHOWN = 20


def members(name: str, option: str = "") -> list[Object]:
    """An object with its children, or else all that is in a collection."""
    scene = bpy.context.scene
    if item := scene.objects.get(name):
        return [item, *(child for child in item.children_recursive if child.name in scene.objects)]
    collections = {each.name: each for each in scene.collection.children_recursive}
    if name in collections:
        return list(collections[name].all_objects)
    names = [*scene.objects.keys(), *collections]
    nearest = difflib.get_close_matches(name, names, _NAMES_SHOWN, 0)
    shown = ", ".join(f'"{each}"' for each in nearest) + ", ..." * (len(names) > len(nearest))
    lead = Problem("{:option}: the", option) if option else "The"
    raise refusal('{} scene has no object or collection named "{}". It has {}.', lead, name, shown or "none at all")


def solid(name: str, option: str = "") -> list[Object]:
    """Those of the `members` that can have faces. Characters and their directions are no part of the set."""
    found = [
        item
        for item in members(name, option)
        if (item.type in _SHAPED or item.is_instancer)
        and (item.name == name or not (selection.armature_of(item) or (objects.settings(item) and item.hide_render)))
    ]
    if not found:
        cure = (
            "Set its Target to a mesh"
            if any(map(objects.settings, members(name)))
            else "Choose a mesh, or a collection with one"
        )
        raise KinemimeError(f'"{name}" has no surface. {cure}.')
    return found


def read(name: str, space: CharacterSpace, box: Array | None = None, without: Collection[str] = ()) -> Surface:
    """On the character's stage, at the current frame, with modifiers and instances. See `cropped` for the `box`."""
    left_out = {item for other in without for item in members(other)}
    return _joined(name, set(solid(name)) - left_out, space, box)


def around(without: Collection[str], space: CharacterSpace, box: Array) -> Surface:
    """All that is shown and rendered, but for characters and what is named."""
    shown = (item for item in bpy.context.scene.objects if item.visible_get() and not item.hide_render)
    wanted = {item for item in shown if (item.type in _SHAPED or item.is_instancer) and not selection.armature_of(item)}
    return _joined(bpy.context.scene.name, wanted.difference(*map(members, without)), space, box)


def _joined(name: str, wanted: set[Object], space: CharacterSpace, box: Array | None) -> Surface:
    pieces, count = [], 0
    with ExitStack() as stack:
        for item in (each for each in wanted if not each.visible_get()):
            stack.enter_context(armatures.evaluated(item))
        for vertices, faces, matrix in _meshes(wanted):
            linear = space.metres * space.axes.T @ matrix[:3, :3]
            placed = vertices @ linear.T.astype(np.float32) + space.to_stage(matrix[:3, 3]).astype(np.float32)
            pieces.append(environment.cropped(placed, faces if np.linalg.det(linear) > 0 else faces[:, ::-1], box))
            if (count := count + len(pieces[-1])) > MOST_TRIANGLES:
                raise KinemimeError(
                    f'"{name}" has over {MOST_TRIANGLES:,} triangles near the character. Use a simpler copy of it.'
                )
    return Surface.joined(name, pieces)


def _meshes(wanted: set[Object]) -> Iterator[tuple[Array, Array, Array]]:
    """The vertices, the triangles and the world matrix of each. A mesh with many instances is read once."""
    known: dict[int, tuple[Array, Array]] = {}
    for instance in bpy.context.evaluated_depsgraph_get().object_instances:
        item = instance.object
        # Curves and text come once more, as instances of the meshes that they make.
        if item.type == "MESH" and (instance.parent if instance.is_instance else item).original in wanted:
            if (key := item.data.as_pointer()) not in known:
                faces = read_all(item.data.loop_triangles, "loops", 3, dtype=np.uint32)
                corners = read_all(item.data.loops, "vertex_index", dtype=np.uint32)
                known[key] = read_all(item.data.vertices, "co", 3), corners[faces]
            yield *known[key], np.array(instance.matrix_world)
