"""Fits a take to the scene and to the character's own body, in one order for new takes, retakes and any action."""

from collections.abc import Callable, Sequence

from ...errors import refusal
from ..blending import Span
from ..cues import Cue, named
from ..editable import Editable
from ..settings import Edits, check_span
from . import collisions, ground, looking, planting, props, seat
from .props import handshake
from .shot import StagedShot


def _ground_and_seats(shot: StagedShot) -> None:
    """A seat changes where the footfalls are, so that comes before they are put on the ground."""
    is_on_ground = planting.lock(shot)
    seatings = seat.approach(shot)
    if seatings or not is_on_ground:
        ground.fit(shot)
    seat.settle(shot, seatings)


# Each changes `shot.pose` in place, and returns at once if it has nothing to do. The order is: the ground, seats,
# props, looking, collisions.
STEPS: tuple[Callable[[StagedShot], None], ...] = (
    _ground_and_seats,
    props.pick_up,
    handshake.shake_hands,
    looking.look,
    collisions.clear,
)


def run(shot: StagedShot) -> None:
    for step in STEPS:
        step(shot)


def label(edits: Edits) -> str | None:
    kinds = dict.fromkeys(cue.kind for cue in edits.cues if not cue.kind.startswith("no_"))
    return ", ".join("arms out" if kind == "collisions" else kind.replace("_", " ") for kind in kinds) or None


def check(edits: Edits, frames: Span) -> None:
    for cue in edits.cues:
        check_span(f"{cue.kind}_range", cue.span, frames)


def check_for_rig(cues: Sequence[Cue], for_rig: bool) -> None:
    """For a clip, which has no scene until it is on a rig."""
    if not for_rig and any(cue.kind == "lock_feet" for cue in cues):
        raise refusal("{--lock-feet} plants the soles of a character. Add a {--rig}.")
    for cue in () if for_rig else named(cues):
        raise refusal(
            '{:option}: a clip has no object "{}". Add a {--rig} whose file holds that object.', cue.kind, cue.target
        )


def apply(take: Editable, edits: Edits) -> None:
    take.commit()
    squash = planting.squash(take) if any(cue.kind in ("ground", "lock_feet") for cue in edits.cues) else {}
    take.restore_travel()
    scenery = take.scenery()
    shot = StagedShot(take.pose, take.figure, take.fps, take.start, None, edits.cues, scenery, take.warn, edits.for_rig)
    shot.held |= scenery.holding(shot.frames, [cue.target for cue in shot.asked("pick_up")])
    with planting.as_played(shot, squash):
        run(shot)
    take.commit()
    scenery.finish()
