"""Mixes two poses of one body, for some bones and over some frames."""

from collections.abc import Collection, Mapping

import numpy as np

from ..motion.rotations import Array, about, blend, inverse, rotate
from ..motion.warp import smoothstep
from ..retarget.pose import Pose
from ..retarget.rig import UP

Span = tuple[int, int]  # A first and a last frame.


def weights(frames: int, span: Span | None, ease: float) -> Array:
    """[frames]: 1 over the span, and falling to 0 over `ease` frames on either side of it."""
    times, (first, last) = np.arange(frames), span or (0, frames)
    return smoothstep(1 - np.maximum(first - times, times - last) / (ease + 1))


def towards(pose: Pose, wanted: Mapping[int, Array], shares: Array) -> None:
    """Turn bones a share [frames] of the way to the `wanted` turns from their parents. The others go along."""
    turns = {bone: pose.local(bone) for bone in {*pose.turns, *wanted}}
    for bone in sorted(turns, key=pose.depth):
        turn = blend(turns[bone], wanted[bone], shares) if bone in wanted else turns[bone]
        pose.turns[bone] = pose.turn(pose.parents[bone]) @ turn


def locals_of(other: Pose, pose: Pose, bones: Collection[int]) -> dict[int, Array]:
    """The turns that `other` has for these bones, from their parents in `pose`. Fingers that it lacks are left out."""
    moved = set(other.turns)
    for bone in other.turns:
        while (bone := pose.parents[bone]) >= 0:
            moved.add(bone)
    return {bone: inverse(other.turn(pose.parents[bone])) @ other.turn(bone) for bone in moved.intersection(bones)}


def turned(pose: Pose, hips: int, angle: float) -> Pose:
    """A copy, turned about the stage's upright axis."""
    turn, found = about(UP, angle), Pose(pose.rest, pose.parents, pose.frames)
    found.turns = {bone: turn @ each for bone, each in pose.turns.items()}
    found.heads[hips] = rotate(turn, pose.head(hips))
    return found
