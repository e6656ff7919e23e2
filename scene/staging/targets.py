"""Finds and follows what a character looks at or reaches for: objects, and other characters' heads and hands."""

import bpy
import numpy as np
from bpy.types import Object

from ...edits.editable import OtherHand
from ...edits.staging.looking import eye_point
from ...errors import KinemimeError
from ...motion.rotations import Array, rotate
from ..rigs import armatures, poses, selection, skins
from ..rigs.spaces import CharacterSpace
from . import surfaces


def character_named(name: str) -> Object | None:
    """An armature, or that of a skinned mesh. A prop on a bone stands for itself."""
    item = bpy.context.scene.objects.get(name)
    return item and (item if item.type == "ARMATURE" else item.find_armature())


def spot(name: str, armature: Object, space: CharacterSpace, frames: Array) -> Array:
    """[frames, 3] on the stage of the `armature` that looks."""
    if other := character_named(name):
        theirs = _other_than(armature, other)
        if not theirs.figure.has("head"):
            raise KinemimeError(f'"{other.name}" has no head to look at. Choose its bone in the bone map.')
        turns, heads = _played(other, theirs, ["head"], space, frames)[0]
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


def props(name: str, armature: Object | None = None) -> list[Object]:
    """The objects that carry all of a prop."""
    items = surfaces.members(name)
    for item in items:
        if item.type == "ARMATURE" or item.find_armature() or (armature and selection.armature_of(item) == armature):
            raise KinemimeError(f'"{item.name}" is part of a character, so it cannot be picked up. Use a copy of it.')
    tops = [item for item in items if item.parent not in items]
    for item in (each for each in tops if each.library or each.override_library):
        raise KinemimeError(f'"{item.name}" is linked from another file, so it cannot be picked up. Make it local.')
    return tops


def partner(name: str) -> Object:
    if not (other := character_named(name)):
        raise KinemimeError(f'"{name}" is no character, so it has no hand to shake. Choose an armature or its mesh.')
    return other


def hand_of(name: str, side: str, armature: Object, space: CharacterSpace, frames: Array) -> OtherHand:
    theirs, roles = _other_than(armature, other := partner(name)), [f"{side}.hand", f"{side}.upper_arm"]
    if not theirs.figure.has(*roles, f"{side}.forearm"):
        raise KinemimeError(f'"{other.name}" has no {side} arm with a hand. Choose its bones in the bone map.')
    hand, (_, shoulders) = _played(other, theirs, roles, space, frames)
    return OtherHand(theirs.figure, skins.whole(other, theirs.figure), *hand, shoulders)


def _other_than(armature: Object, other: Object) -> CharacterSpace:
    if other == armature:
        raise KinemimeError(f'"{armature.name}" cannot be its own target. Choose another character, or an object.')
    return CharacterSpace.seen(other)


def _played(
    other: Object, theirs: CharacterSpace, roles: list[str], space: CharacterSpace, frames: Array
) -> list[tuple[Array, Array]]:
    """Bones of another character on this one's stage: their turns from its own stage at rest, and their heads."""
    figure = theirs.figure
    with poses.without_skin(other):
        turns, heads = armatures.sample(other, figure.rig, frames.tolist(), with_object=True)
    turns = space.figure.to_world.T @ turns @ figure.to_stage.T
    heads = space.to_stage(theirs.to_scene(heads @ figure.to_world))
    return [(turns[:, figure.bones[role]], heads[:, figure.bones[role]]) for role in roles]


def _corners(item: Object) -> Array:
    matrix = np.array(item.matrix_world)
    return np.array(item.bound_box if item.type == "MESH" else [[0, 0, 0]]) @ matrix[:3, :3].T + matrix[:3, 3]
