"""Makes a loop of any humanoid's clip."""

import math
from dataclasses import replace

import numpy as np

from ..errors import KinemimeError, refusal
from ..motion import gaits, loops
from ..motion.clip import Clip, noted
from ..motion.retime import retimed
from ..motion.rotations import about
from ..motion.skeleton import built_in
from ..motion.splicing import UP, part, shifted, wrapped
from ..retarget import transfer
from ..retarget.source import SourceMotion
from .blending import Span
from .editable import EditableClip, Warn
from .settings import Edits, check_gait
from .travel import STANDING, stepped

_MOST_FASTER, _MOST_SLANT = 1.8, math.radians(50)


def label(edits: Edits) -> str | None:
    return "loop" if edits.loop else None


def check(edits: Edits, frames: Span) -> None:
    check_gait("loop_speed", edits.loop_speed, edits.direction, edits.loop)


def apply(take: EditableClip, edits: Edits) -> None:
    """A speed is in metres, so a clip that is bound for a rig gets it there."""
    take.clip = looped(take.clip, None if edits.for_rig else edits.loop_speed, edits.direction, take.warn)


def looped(clip: Clip, speed: float | None, direction: float | None, warn: Warn) -> Clip:
    """The stretch that repeats best, or all of a clip whose ends meet. `direction` is in degrees to the left."""
    if clip.frames < loops.FEWEST_FRAMES:
        raise refusal("{--loop} needs at least {} frames. Use a longer take or range.", loops.FEWEST_FRAMES)
    if (way := stepped(clip)) is not None:
        clip = shifted(replace(clip, contacts=np.zeros_like(clip.contacts)), way)
    skeleton = clip.skeleton if clip.skeleton.is_built_in else built_in("soma77")
    body = transfer.moved_onto(replace(clip, contacts=SourceMotion(clip).contacts), skeleton)
    cycle = replace(body, origin=clip.origin)
    if not loops.ends_meet(clip):
        cycle = loops.placed(loops.best_cycle(cycle, None), body.root_positions[0, ::2], 0)
    if speed or direction is not None:
        cycle = _paced(gaits.facing(cycle, 0), speed and speed * transfer.size_ratio(clip, skeleton), direction, warn)
    if loops.jolts_at_ends(cycle := _on_left_foot(loops.closed(cycle), warn)):  # A hard footfall looks like a seam.
        cycle = loops.closed(cycle)
    return noted(cycle if skeleton is clip.skeleton else _moved_back(cycle, clip), loop=True)


def _on_left_foot(cycle: Clip, warn: Warn) -> Clip:
    """A range that waits for the rig cannot wrap round the loop's ends, so the loop must not begin inside one."""
    rolled, whole = gaits.on_foot(cycle, 0), (0, cycle.frames - 1)
    old, new = Edits.left_in(cycle), Edits.left_in(rolled)
    if new.hands_range == whole != old.hands_range or new.pin_range == whole != old.pin_range:
        warn("The left foot lands during a pin or a hand shape, so the loop begins elsewhere. Loop the clip first.")
        return cycle
    return rolled


def _paced(cycle: Clip, speed: float | None, direction: float | None, warn: Warn) -> Clip:
    """To go faster, a person takes both quicker and longer steps."""
    x, _, z = gaits.velocity_of(cycle)
    now, angle = math.hypot(x, z), math.atan2(x, z)
    if now < STANDING:
        raise KinemimeError("This take takes no steps, so it cannot have a speed or a direction. Generate a loop.")
    speed, wanted = speed or now, angle if direction is None else math.radians(direction)
    if abs(math.log(speed / now)) > math.log(_MOST_FASTER) or abs(wrapped(wanted - angle)) > _MOST_SLANT:
        warn(
            "That speed or direction is far from the take's own, so the steps are strained. Generate a loop with it, "
            "for steps that suit it."
        )
    quicker = float(np.clip(math.sqrt(speed / now), 0.5, min(2, (cycle.frames - 1) / (loops.FEWEST_FRAMES - 1))))
    return gaits.paced(retimed(cycle, quicker), about(UP, wanted) @ [0, 0, speed])


def _moved_back(cycle: Clip, like: Clip) -> Clip:
    """The middle one of several repeats, so that its ends are treated like any other frames."""
    period, before = cycle.frames - 1, math.ceil(2 * cycle.fps / (cycle.frames - 1))
    back, moving = transfer.moved_back(loops.repeated(cycle, before), like)
    back = part(back, before * period + np.arange(cycle.frames))
    rotations = np.where(moving[:, None, None], back.rotations, like.rotations[0])
    rotations[-1] = rotations[0]
    back.root_positions[-1, 1] = back.root_positions[0, 1]
    return replace(back, rotations=rotations, origin=cycle.origin)
