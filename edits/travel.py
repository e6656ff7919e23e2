"""Takes the travel out of a take or puts it back, and finds the travel of one that steps on the spot."""

import numpy as np

from ..motion import loops
from ..motion.clip import Clip
from ..motion.rotations import Array
from ..motion.splicing import LEVEL
from ..motion.travel import in_place
from ..motion.warp import blurred
from ..retarget.source import SourceMotion
from .blending import Span
from .editable import Editable, EditableClip, Warn
from .settings import Edits

STANDING = 0.15  # Legs' lengths a second.


def label(edits: Edits) -> str | None:
    return edits.travel and {"hips": "travelling", "root": "root motion", "in_place": "in place"}[edits.travel]


def check(edits: Edits, frames: Span) -> None:
    """The travel of any take can be changed."""


def apply(take: Editable, edits: Edits) -> None:
    take.restore_travel()
    if isinstance(take, EditableClip) and edits.travel == "in_place":
        take.clip = in_place(take.clip)


def found_travel(clip: Clip, warn: Warn) -> Array | None:
    """For a take that Kinemime took no travel out of: what its steps on the spot would give it."""
    way, reach = stepped(clip), np.ptp(clip.root_positions[:, ::2], axis=0).max()
    if way is None and reach < 0.3 * SourceMotion(clip).figure.leg_length:
        warn("The take has no travel to put back: none was taken out of it, and it takes no steps.")
    return way


def stepped(clip: Clip) -> Array | None:
    """[frames, 3]: the travel that would hold the standing foot still, if the clip walks on the spot."""
    body = SourceMotion(clip)
    leg, seconds = body.figure.leg_length, (clip.frames - 1) / clip.fps
    if not body.has_feet or clip.frames < 4 or np.ptp(body.pelvis * LEVEL, axis=0).max() > 0.3 * leg:
        return None
    heights = body.feet[..., 1] - np.tile(body.feet[..., 1].reshape(-1, 2).min(0), 2)
    heights = np.maximum(heights[1:], heights[:-1])
    rows, lowest = np.arange(clip.frames - 1), heights.argmin(1)
    steps = -np.diff(body.feet, axis=0)[rows, lowest] * LEVEL
    down = np.exp(-heights[rows, lowest, None] / (0.01 * leg)) + 1e-12
    width = 1e3 if loops.ends_meet(clip) else 0.4 * clip.fps  # A cycle goes at one speed.
    steps = blurred(steps * down, min(width, len(steps))) / blurred(down, min(width, len(steps)))
    way = np.cumsum([np.zeros(3), *steps], axis=0) @ body.figure.to_world.T
    return way if np.linalg.norm(way[-1]) > STANDING * leg * seconds else None
