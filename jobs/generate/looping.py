"""Generates a loop: finds a cycle in a draft, has the model bridge its ends if they differ, and closes it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ...engine.kimodo.sampler import TRANSITION_FRAMES
from ...motion import gaits, loops
from ...motion.clip import Clip
from ...motion.constraints import within
from ...motion.rotations import Array, about
from ...motion.splicing import LEVEL, UP, joined, part, shifted
from ...progress import Job
from .retake import Retake
from .runner import ModelRunner, MotionPlan
from .split_prompts import MOST_FRAMES

FEWEST_FRAMES = loops.FEWEST_FRAMES
FASTEST = 8.0  # m/s, at the model's size.
_RUN_UP = 45  # Frames that a model may take to get going.
_SMALL_GAP = 0.10  # m. Ends that are this alike are blended, which spoils less than new motion would.
_LONGEST_BRIDGE = 90
_MOST_STRIDE = 1.12  # Steps are made this much longer or shorter. Beyond it the model tries again.
_GLIDING = 0.1  # Of the body's speed.
_USUAL_SPEED, _STANDING = 1.0, 0.3  # m/s


@dataclass(frozen=True)
class WantedGait:
    """What is left unset is as the prompt has it."""

    speed: float | None = None  # m/s, at the model's size.
    direction: float | None = None  # Radians to her left.
    foot: int = 0  # Which lands on the first frame: 0 is the left.


def looped(performer: ModelRunner, scene: MotionPlan, gait: WantedGait) -> Job[Clip]:
    is_steered, velocity = gait.speed is not None or gait.direction is not None, None
    is_cut = is_steered or (len(scene.beats) == 1 and not scene.constraints and scene.noise is None)
    if is_steered:
        velocity = yield from _velocity(performer, scene, gait)
        cycle = yield from _steered(performer, scene, velocity)
    elif is_cut:
        cycle = loops.placed((yield from _cut(performer, scene)), np.array(scene.start), scene.heading)
    else:  # What happens when was asked for, so the draft is neither cut nor stretched.
        cycle = yield from performer.take(scene)
    if loops.gap(cycle) > _SMALL_GAP:
        cycle = yield from _bridged(performer, scene, cycle)
    if velocity is not None:
        cycle = gaits.paced(cycle, velocity)
    cycle = loops.closed(cycle, scene.constraints, cleanup=performer.cleanup)
    if is_cut and loops.jolts_at_ends(cycle := gaits.on_foot(cycle, gait.foot)):  # A hard footfall looks like a seam.
        cycle = loops.closed(cycle, cleanup=performer.cleanup)
    return cycle


def missed(cycle: Clip, gait: WantedGait) -> list[str]:
    """The travel is always the one asked for, so what can go wrong is that her feet do not keep up with it."""
    if gait.speed is None and gait.direction is None:
        return []
    speed = np.linalg.norm(gaits.velocity_of(cycle))
    if speed > 0.9 * (gait.speed or 0) and gaits.glide(cycle) < _GLIDING * speed:
        return []
    return [
        "Her steps do not fit that speed and direction, so her feet glide. Say in the prompt how she moves, such as "
        '"a person runs to the left", or try another speed, length or seed.'
    ]


def _cut(performer: ModelRunner, scene: MotionPlan, velocity: Array | None = None) -> Job[Clip]:
    """The best cycle in a longer draft, which is led along a straight path if it has a `velocity`."""
    frames = sum(scene.lengths)
    longer = scene.padded(0, max(min(math.ceil(frames * loops.MOST_STRETCH) + _RUN_UP, MOST_FRAMES) - frames, 0))
    if velocity is not None:
        fps = performer.denoiser.model.layout.fps
        path = gaits.straight(sum(longer.lengths), fps, np.array(scene.start), scene.heading, velocity)
        longer = replace(longer, constraints=[path])
    return loops.best_cycle((yield from performer.raw(longer)), frames)


def _velocity(performer: ModelRunner, scene: MotionPlan, gait: WantedGait) -> Job[Array]:
    speed, direction = gait.speed, gait.direction
    if speed is None or direction is None:
        x, _, z = gaits.velocity_of(loops.placed((yield from _cut(performer, scene)), np.zeros(2), 0))
        moves = math.hypot(x, z) > _STANDING
        speed = speed or (math.hypot(x, z) if moves else _USUAL_SPEED)
        direction = math.atan2(x, z) * moves if direction is None else direction
    return about(UP, scene.heading + direction) @ [0, 0, speed]


def _steered(performer: ModelRunner, scene: MotionPlan, velocity: Array) -> Job[Clip]:
    """Fitting whole steps into the length changes their speed, so a second draft may have to allow for that."""
    tries, asked = list[tuple[float, Clip]](), velocity
    for _ in range(2):
        cycle = gaits.facing((yield from _cut(performer, scene, asked)), scene.heading)
        got = gaits.velocity_of(cycle)
        tries.append((float(np.linalg.norm(got - velocity) / np.linalg.norm(velocity)) + loops.gap(cycle), cycle))
        ratio = float(np.linalg.norm(got) / np.linalg.norm(velocity))
        if 1 / _MOST_STRIDE < ratio < _MOST_STRIDE:
            break
        asked = velocity / np.clip(ratio, 1 / loops.MOST_STRETCH, loops.MOST_STRETCH)
    cycle = min(tries, key=lambda each: each[0])[1]
    return shifted(cycle, np.insert(scene.start, 1, 0) - cycle.root_positions[0] * LEVEL)


def _bridged(performer: ModelRunner, scene: MotionPlan, cycle: Clip) -> Job[Clip]:
    """Redo the end, so that it leads into the next cycle's beginning."""
    period = cycle.frames - 1
    first = period - min(round(0.4 * period), _LONGEST_BRIDGE)
    following = shifted(part(cycle, slice(3 * TRANSITION_FRAMES)), loops.travel(cycle))
    retake = Retake(joined([part(cycle, slice(period)), following]), first, period - 1, cycle.skeleton, cycle.fps)
    asked = [replace(each, frames=each.frames + first) for each in within(scene.constraints, first, period)]
    bridge = retake.scene([replace(scene.beats[-1], frames=retake.frames)], asked)
    return part((yield from retake.run(performer, bridge, "Closing the loop")), slice(cycle.frames))
