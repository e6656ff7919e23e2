"""Follows what a character looks at: an object, a collection, or another character's head."""

import bpy
import numpy as np
from bpy.types import Object

from ...edits.staging.looking import eye_point
from ...errors import KinemimeError
from ...motion.rotations import Array, rotate
from ..rigs import armatures, poses, skins
from ..rigs.spaces import CharacterSpace
from . import surfaces


def character_named(name: str) -> Object | None:
    """An armature, or that of a skinned mesh. A prop on a bone stands for itself."""
    item = bpy.context.scene.objects.get(name)
    return item and (item if item.type == "ARMATURE" else item.find_armature())


def spot(name: str, armature: Object, space: CharacterSpace, frames: Array) -> Array:
    """[frames, 3] on the stage of the `armature` that looks."""
    if other := character_named(name):
        theirs = other_than(armature, other)
        if not theirs.figure.has("head"):
            raise KinemimeError(f'"{other.name}" has no head to look at. Choose its bone in the bone map.')
        turns, heads = played(other, theirs, "head", space, frames)
        eyes = eye_point(theirs.figure, skins.whole(other, theirs.figure))
        return heads + rotate(turns, eyes - theirs.figure.point("head"))
    items = surfaces.members(name)
    if not items:
        raise KinemimeError(f'The collection "{name}" is empty. Choose an object to look at.')
    shown = [item for item in items if item.type == "MESH"]
    found = []
    with armatures.evaluated(items[0]), poses.without_skin(armature):
        for frame in frames.tolist():
            armatures.go_to(frame)
            corners = np.concatenate([_corners(item) for item in shown or items[:1]])
            found.append((corners.min(0) + corners.max(0)) / 2)
    if not np.isfinite(found).all():
        raise KinemimeError(f'The place of "{name}" holds NaN or infinity. Remove its broken keys.')
    return space.to_stage(np.array(found))


def other_than(armature: Object, other: Object) -> CharacterSpace:
    if other == armature:
        raise KinemimeError(f'"{armature.name}" cannot be its own target. Choose another character, or an object.')
    return CharacterSpace.seen(other)


def played(
    other: Object, theirs: CharacterSpace, role: str, space: CharacterSpace, frames: Array
) -> tuple[Array, Array]:
    """A bone of another character on this one's stage: its turns from its own stage at rest, and its heads."""
    figure, bone = theirs.figure, theirs.figure.bones[role]
    with poses.without_skin(other):
        turns, heads = armatures.sample(other, figure.rig, frames.tolist(), with_object=True)
    turns = space.figure.to_world.T @ turns[:, bone] @ figure.to_stage.T
    return turns, space.to_stage(theirs.to_scene(heads[:, bone] @ figure.to_world))


def _corners(item: Object) -> Array:
    matrix = np.array(item.matrix_world)
    return np.array(item.bound_box if item.type == "MESH" else [[0, 0, 0]]) @ matrix[:3, :3].T + matrix[:3, 3]
