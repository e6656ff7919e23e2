"""Plays a take faster or slower."""

import math

from ..errors import refusal
from ..motion.cleanup import hinges
from ..motion.retime import frames_at, retimed
from .blending import Span
from .editable import EditableClip
from .settings import Edits

MOST_FRAMES = 100_000


def label(edits: Edits) -> str | None:
    return f"{edits.speed:g}x" if edits.speed != 1 else None


def check(edits: Edits, frames: Span) -> Span:
    speed, count = edits.speed, frames[1] - frames[0] + 1
    if not 0 < speed < math.inf:
        raise refusal("{--speed} must be more than 0, not {speed:g}. 2 plays twice as fast.", speed=speed)
    if speed < 1 and count > speed * MOST_FRAMES:
        raise refusal(
            "{--speed} {speed:g} would make over {most:,} frames. Choose a higher one.", speed=speed, most=MOST_FRAMES
        )
    return frames[0], frames[0] + frames_at(count, speed) - 1


def apply(take: EditableClip, edits: Edits) -> None:
    take.clip = hinges.limited(retimed(take.clip, edits.speed))
