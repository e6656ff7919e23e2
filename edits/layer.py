"""Plays another clip on some parts of the body."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from ..errors import Problem, refusal
from ..motion import face, travel
from ..motion.retime import resample
from ..motion.rotations import Array, inverse, twist_angles
from ..motion.splicing import LEVEL
from ..retarget import source
from ..retarget.figure import HumanoidRig
from ..retarget.fitting import part
from ..retarget.pose import Pose
from ..retarget.rig import UP
from . import blending, parts
from .blending import Span
from .editable import Editable, EditableClip, rows
from .settings import Edits, check_span

EASE = 0.5  # s


def label(edits: Edits) -> str | None:
    return ", ".join(dict.fromkeys(name.replace("_", " ") for name in edits.parts)) or None


def check(edits: Edits, frames: Span) -> None:
    check_span("layer_range", edits.layer_range, frames, None if edits.layer else Problem("{--layer}"))
    if (edits.layer is None) != (not edits.parts):
        raise refusal("A layer needs both a clip and the parts that it moves: {--layer} CLIP {--parts} PART.")
    if edits.layer:
        parts.expanded(edits.parts)
        source.check(edits.layer)


def apply(take: Editable, edits: Edits) -> None:
    assert edits.layer
    clip = resample(travel.restored(edits.layer), take.fps)
    other, moved = take.playing(clip), parts.expanded(edits.parts)
    if "hips" in moved:
        take.restore_travel()
    span = rows(take, edits.layer_range)
    shares = blending.weights(take.pose.frames, span, EASE * take.fps)
    frames = _play(take.pose, take.figure, other, edits.parts, span[0], shares)
    if clip.face and "head" in moved:
        take.mix_face(face.at(clip.face, frames), shares)
    if isinstance(take, EditableClip) and not moved.isdisjoint(parts.PARTS["lower_body"]):
        unknown = replace(take.clip, contacts=np.zeros_like(take.clip.contacts))
        take.clip = replace(unknown, contacts=source.SourceMotion(unknown).contacts)


def _play(pose: Pose, figure: HumanoidRig, other: Pose, chosen: Collection[str], first: int, shares: Array) -> Array:
    """Play `other` on the chosen parts from frame `first`, and return which of its frames plays when.

    If its ends meet it repeats, and else it holds.
    """
    hips, times = figure.bones["hips"], np.arange(pose.frames) - first
    bones = parts.bones_of(chosen, figure.bones, pose.parents)
    ends = np.array([turn[[0, -1]] for turn in other.turns.values()])
    repeats = other.frames > 2 and np.allclose(ends[:, 0], ends[:, 1], atol=5e-3)
    laps, frames = np.divmod(times, other.frames - 1) if repeats else (0 * times, times.clip(0, other.frames - 1))
    if hips in bones:  # They carry the travel, which sets off from where the character stands and faces.
        facing = twist_angles(pose.turn(hips)[first] @ inverse(other.turn(hips)[0]), UP)
        other = blending.turned(other, hips, float(facing))
        path, own = other.head(hips), pose.head(hips)
        misses = path[frames] + np.outer(laps, path[-1] - path[0]) - own
        steps = np.diff(misses, axis=0, prepend=misses[:1]) * shares[:, None]
        pose.heads[hips] = own + np.cumsum(steps * LEVEL, axis=0) + misses * UP * shares[:, None]
    blending.towards(pose, blending.locals_of(part(other, frames), pose, bones), shares)
    return frames
