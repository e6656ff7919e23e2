"""Generates a loop: finds a cycle in a first pass, has the model bridge its ends if they differ, and closes it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...motion import gaits, loops
from ...motion.clip import Clip
from ...motion.constraints import within
from ...motion.rotations import Array, about
from ...motion.splicing import LEVEL, UP, joined, part, shifted
from ...progress import Job
from .retake import Retake
from .runner import ModelRunner, MotionPlan

_RUN_UP = 45  # Frames that a model may take to get going.
_SMALL_GAP = 0.10  # m. Ends this close are blended, which changes less than new motion would.
_LONGEST_BRIDGE = 90
_MOST_STRIDE = 1.12  # Steps are made this much longer or shorter. Beyond it the model tries again.
_GLIDING = 0.1  # Of the body's speed.
_USUAL_SPEED, _STANDING = 1.0, 0.3  # m/s


@dataclass(frozen=True)
class WantedGait:
    """A value that is unset follows the prompt."""

    speed: float | None = None  # m/s, at the model's size.
    direction: float | None = None  # Radians to the character's left.
    foot: int = 0  # Which lands on the first frame: 0 is the left.


def looped(runner: ModelRunner, plan: MotionPlan, gait: WantedGait, warn: Callable[[str], None]) -> Job[Clip]:
    is_steered, velocity = gait.speed is not None or gait.direction is not None, None
    is_cut = is_steered or (len(plan.beats) == 1 and not plan.constraints and plan.noise is None)
    if is_steered:
        velocity = yield from _velocity(runner, plan, gait)
        cycle = yield from _steered(runner, plan, velocity)
    elif is_cut:
        cycle = loops.placed((yield from _cut(runner, plan, warn=warn)), np.array(plan.start), plan.heading)
    else:  # The request fixes the timing, so the motion is neither cut nor stretched.
        cycle = yield from runner.take(plan)
    if loops.gap(cycle) > _SMALL_GAP:
        cycle = yield from _bridged(runner, plan, cycle)
    if velocity is not None:
        cycle = gaits.paced(cycle, velocity)
    cycle = loops.closed(cycle, plan.constraints, cleanup=runner.cleanup)
    if is_cut and loops.jolts_at_ends(cycle := gaits.on_foot(cycle, gait.foot)):  # A hard footfall looks like a seam.
        cycle = loops.closed(cycle, cleanup=runner.cleanup)
    return cycle


def missed(cycle: Clip, gait: WantedGait) -> list[str]:
    """Warn if the feet do not keep up with the travel, which always has the speed and direction asked for."""
    if gait.speed is None and gait.direction is None:
        return []
    speed = np.linalg.norm(gaits.velocity_of(cycle))
    if speed > 0.9 * (gait.speed or 0) and gaits.glide(cycle) < _GLIDING * speed:
        return []
    return [
        "The steps do not fit that speed and direction, so the feet glide. Name the movement in the prompt, such as "
        '"a person runs to the left", or try another speed, length or seed.'
    ]


def _cut(
    runner: ModelRunner, plan: MotionPlan, velocity: Array | None = None, warn: Callable[[str], None] | None = None
) -> Job[Clip]:
    """The best cycle in a longer first pass, which is led along a straight path if it has a `velocity`."""
    frames = sum(plan.lengths)
    wanted = min(math.ceil(frames * loops.MOST_STRETCH) + _RUN_UP, runner.model.max_frames)
    longer = plan.padded(0, max(wanted - frames, 0))
    if velocity is not None:
        path = gaits.straight(sum(longer.lengths), runner.model.fps, np.array(plan.start), plan.heading, velocity)
        longer = replace(longer, constraints=[path])
    return loops.best_cycle((yield from runner.raw(longer)), frames, warn)


def _velocity(runner: ModelRunner, plan: MotionPlan, gait: WantedGait) -> Job[Array]:
    speed, direction = gait.speed, gait.direction
    if speed is None or direction is None:
        x, _, z = gaits.velocity_of(loops.placed((yield from _cut(runner, plan)), np.zeros(2), 0))
        moves = math.hypot(x, z) > _STANDING
        speed = speed or (math.hypot(x, z) if moves else _USUAL_SPEED)
        direction = math.atan2(x, z) * moves if direction is None else direction
    return about(UP, plan.heading + direction) @ [0, 0, speed]


def _steered(runner: ModelRunner, plan: MotionPlan, velocity: Array) -> Job[Clip]:
    """Fitting whole steps into the length changes their speed, so a second pass may have to allow for that."""
    tries, asked = list[tuple[float, Clip]](), velocity
    for _ in range(2):
        cycle = gaits.facing((yield from _cut(runner, plan, asked)), plan.heading)
        got = gaits.velocity_of(cycle)
        tries.append((float(np.linalg.norm(got - velocity) / np.linalg.norm(velocity)) + loops.gap(cycle), cycle))
        ratio = float(np.linalg.norm(got) / np.linalg.norm(velocity))
        if 1 / _MOST_STRIDE < ratio < _MOST_STRIDE:
            break
        asked = velocity / np.clip(ratio, 1 / loops.MOST_STRETCH, loops.MOST_STRETCH)
    cycle = min(tries, key=lambda each: each[0])[1]
    return shifted(cycle, np.insert(plan.start, 1, 0) - cycle.root_positions[0] * LEVEL)


def _bridged(runner: ModelRunner, plan: MotionPlan, cycle: Clip) -> Job[Clip]:
    """Redo the end, so that it leads into the next cycle's beginning."""
    period = cycle.frames - 1
    first = period - min(round(0.4 * period), _LONGEST_BRIDGE)
    following = shifted(part(cycle, slice(3 * runner.model.overlap_frames)), loops.travel(cycle))
    retake = Retake(joined([part(cycle, slice(period)), following]), first, period - 1, runner.model)
    asked = [replace(each, frames=each.frames + first) for each in within(plan.constraints, first, period)]
    bridge = retake.plan([replace(plan.beats[-1], frames=retake.frames)], asked)
    return part((yield from retake.run(runner, bridge, "Closing the loop")), slice(cycle.frames))
