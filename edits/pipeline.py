"""The edits, in the order in which they are made to clips and to actions. To add one, write its module and list it."""

from dataclasses import replace
from typing import Any, Protocol

from ..motion.clip import Clip, noted
from ..motion.splicing import shifted
from ..motion.travel import removed, restored
from ..retarget import source
from . import append, hands, layer, loop, mirror, pins, retime, staging, stance, travel, trim, turn
from .blending import Span
from .editable import EditableClip, Warn
from .settings import Edits


class Edit(Protocol):
    """The functions of an edit's module."""

    def label(self, edits: Edits) -> str | None:
        """Its words in the new take's name, or None if it is not asked for."""

    def check(self, edits: Edits, frames: Span) -> Span | None:
        """Refuse what cannot be done, before any long work. Return the take's new first and last frame, if any."""

    def apply(self, take: Any, edits: Edits) -> None:
        """Change an `Editable`. Those up to the loop take only clips; see `scene/edits/` for actions."""


PIPELINE: tuple[Edit, ...] = (trim, append, retime, mirror, loop, layer, stance, turn, travel, hands, staging, pins)


def asked(edits: Edits) -> list[Edit]:
    return [edit for edit in PIPELINE if edit.label(edits)]


def label(edits: Edits) -> str:
    return ", ".join(filter(None, (edit.label(edits) for edit in PIPELINE))) or "copy"


def check(edits: Edits, frames: Span) -> None:
    """Refuse what cannot be done to a take with this first and last frame."""
    for edit in PIPELINE:
        frames = edit.check(edits, frames) or frames


def edited(clip: Clip, edits: Edits, warn: Warn = lambda warning: None) -> Clip:
    """A new clip. One that is bound for a rig only notes its hands, cues and pins, since bodies differ."""
    check(edits, (0, clip.frames - 1))
    if not edits:
        return clip
    source.check(clip)
    staging.check_for_rig(edits.cues, edits.for_rig)
    if removed(clip) is not None:  # It is edited with its travel, and stays in place.
        clip, edits = restored(clip), replace(edits, travel=edits.travel or "in_place")
    elif edits.travel in ("hips", "root") and (way := travel.found_travel(clip, warn)) is not None:
        clip = shifted(clip, way)
    take = EditableClip(clip, warn)
    now = replace(edits, hands={}, pins={}, cues=()) if edits.for_rig else replace(edits, cues=())
    for edit in asked(now):
        edit.apply(take, edits)
        take.commit()
        if edit in (append, loop):  # Only now is its length known.
            speed = edits.speed if edit is append else 1.0
            check(replace(edits, range=None, append=(), speed=speed), (0, take.clip.frames - 1))
    if edits.for_rig or edits.cues:
        return _noted_for_rig(take.clip, edits if edits.for_rig else Edits(cues=edits.cues))
    return take.clip


def _noted_for_rig(clip: Clip, edits: Edits) -> Clip:
    """What earlier edits left to the rig stays, unless these replace it."""
    earlier = Edits.left_in(clip)
    shaping, pinning = edits if edits.hands else earlier, edits if edits.pins else earlier
    replaced = {cue.kind for cue in edits.cues}
    waiting = Edits(
        loop_speed=edits.loop_speed or earlier.loop_speed,
        stance=edits.stance or earlier.stance,
        hands=shaping.hands,
        hands_range=shaping.hands_range,
        pins=pinning.pins,
        pin_range=pinning.pin_range,
        keep_offset=pinning.keep_offset,
        cues=(*(cue for cue in earlier.cues if cue.kind not in replaced), *edits.cues),
    )
    return noted(clip, on_rig=waiting.entry())
