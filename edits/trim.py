"""Keeps a range of frames."""

from .blending import Span
from .editable import EditableClip
from .settings import Edits, check_span


def label(edits: Edits) -> str | None:
    return edits.range and "trimmed"


def check(edits: Edits, frames: Span) -> Span | None:
    check_span("range", edits.range, frames)
    return edits.range and (frames[0], frames[0] + edits.range[1] - edits.range[0])


def apply(take: EditableClip, edits: Edits) -> None:
    assert edits.range
    take.clip = take.clip[edits.range[0] : edits.range[1] + 1]
