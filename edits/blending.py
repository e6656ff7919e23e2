"""Mixes two poses of one body, for some bones and over some frames."""

from collections.abc import Collection, Mapping

import numpy as np

from ..motion.rotations import Array, about, blend, inverse, rotate, twist_angles
from ..motion.splicing import LEVEL
from ..retarget.figure import HumanoidRig
from ..retarget.fitting import part
from ..retarget.pose import Pose
from ..retarget.rig import UP
from . import parts

Span = tuple[int, int]  # A first and a last frame.


def eased(shares: Array) -> Array:
    """From 0 to 1, with no speed at either end."""
    shares = shares.clip(0, 1)
    return shares**2 * (3 - 2 * shares)


def weights(frames: int, span: Span | None, ease: float) -> Array:
    """[frames]: 1 over the span, and falling to 0 over `ease` frames on either side of it."""
    times, (first, last) = np.arange(frames), span or (0, frames)
    return eased(1 - np.maximum(first - times, times - last) / (ease + 1))


def local(pose: Pose, bone: int) -> Array:
    return inverse(pose.turn(pose.parents[bone])) @ pose.turn(bone)


def towards(pose: Pose, wanted: Mapping[int, Array], shares: Array) -> None:
    """Turn bones a share [frames] of the way to the `wanted` turns from their parents. The others go along."""
    turns = {bone: local(pose, bone) for bone in {*pose.turns, *wanted}}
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


def layer(pose: Pose, figure: HumanoidRig, other: Pose, chosen: Collection[str], span: Span, ease: float) -> None:
    """Play `other` on the chosen parts from the span's first frame. If its ends meet it repeats, and else it holds."""
    hips, times = figure.bones["hips"], np.arange(pose.frames) - span[0]
    bones, shares = parts.bones_of(chosen, figure.bones, pose.parents), weights(pose.frames, span, ease)
    ends = np.array([turn[[0, -1]] for turn in other.turns.values()])
    repeats = other.frames > 2 and np.allclose(ends[:, 0], ends[:, 1], atol=5e-3)
    laps, rows = np.divmod(times, other.frames - 1) if repeats else (0 * times, times.clip(0, other.frames - 1))
    if hips in bones:  # They carry the travel, which sets off from where she is, and the way that she faces.
        facing = twist_angles(pose.turn(hips)[span[0]] @ inverse(other.turn(hips)[0]), UP)
        other = turned(other, hips, float(facing))
        path, own = other.head(hips), pose.head(hips)
        misses = path[rows] + np.outer(laps, path[-1] - path[0]) - own
        steps = np.diff(misses, axis=0, prepend=misses[:1]) * shares[:, None]
        pose.heads[hips] = own + np.cumsum(steps * LEVEL, axis=0) + misses * UP * shares[:, None]
    towards(pose, locals_of(part(other, rows), pose, bones), shares)
