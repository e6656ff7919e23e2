"""Gives a cycle of steps its speed and direction, and starts it on a chosen foot."""

import numpy as np

from . import loops
from .cleanup import feet, hinges
from .clip import Clip, left_to_rig, noted
from .constraints import RootPath
from .rotations import Array
from .splicing import LEVEL, headings, joined, part, shifted, wrapped
from .warp import runs

_SHORTEST_SWING = 0.12  # s. A foot that is lifted for less has not stepped.


def straight(frames: int, fps: float, start: Array, heading: float, velocity: Array) -> RootPath:
    """A path from `start` (x, z) at a steady `velocity` [3], facing `heading` all the way."""
    times = np.arange(frames)
    facing = np.tile([np.cos(heading), np.sin(heading)], (frames, 1))
    return RootPath(times, start + np.outer(times / fps, velocity[::2]), facing)


def velocity_of(cycle: Clip) -> Array:
    return loops.travel(cycle) * cycle.fps / (cycle.frames - 1)


def glide(cycle: Clip) -> float:
    """How fast, in m/s, the stillest heel or toe moves in the quarter of the frames where that is least."""
    joints = np.concatenate([foot.joints(cycle) for foot in feet.feet_of(cycle.skeleton)], 1)
    return float(np.percentile(np.linalg.norm(np.diff(joints * LEVEL, axis=0), axis=-1).min(1), 25) * cycle.fps)


def facing(cycle: Clip, heading: float) -> Clip:
    """Turn the whole cycle, so that the hips face `heading` on average."""
    turn = wrapped(heading - np.unwrap(headings(cycle))[:-1].mean())
    return loops.steered(cycle, np.full(cycle.frames, turn))


def paced(cycle: Clip, velocity: Array) -> Clip:
    """Lengthen, shorten or slant the steps, so that the cycle travels at `velocity` [3]. Planted feet stay planted."""
    seconds = np.arange(cycle.frames) / cycle.fps
    now = (cycle.root_positions[-1] - cycle.root_positions[0]) * LEVEL / seconds[-1]
    result = shifted(cycle, np.outer(seconds, velocity - now))
    if np.linalg.norm(now) < 0.3 * np.linalg.norm(velocity):  # There are no steps to lengthen.
        return result
    for foot in feet.feet_of(cycle.skeleton):
        ankle = cycle.positions[:, foot.leg.end]
        reached = ankle @ now / (now @ now)  # When the body passes the foot. It is constant while that is planted.
        goals = ankle + np.outer(reached - (reached - seconds).mean(), velocity - now)
        result = foot.leg.reach(result, goals, cycle.world_rotations[:, foot.leg.end])
    return hinges.limited(result)


def on_foot(cycle: Clip, side: int) -> Clip:
    """Begin a travelling cycle as a foot lands, from the same spot. Side 0 is the left."""
    period, way = cycle.frames - 1, loops.travel(cycle)
    if np.linalg.norm(way) < 0.1:
        return cycle
    swings = runs(np.tile(~cycle.contacts[:period, 2 * side : 2 * side + 2].any(1), 2))
    swings = [run for run in swings if run.stop < 2 * period and run.stop - run.start >= _SHORTEST_SWING * cycle.fps]
    if swings:
        first = max(swings, key=lambda run: run.stop - run.start).stop % period
    else:  # A foot that shuffles lands where it is furthest ahead.
        ankle = cycle.positions[:period, feet.feet_of(cycle.skeleton)[side].leg.end]
        first = int(((ankle - cycle.root_positions[:period]) @ way).argmax())
    rolled = joined([part(cycle, slice(first, period)), shifted(part(cycle, slice(first + 1)), way)])
    rolled = noted(rolled, on_rig=left_to_rig(cycle, np.r_[first:period, : first + 1])) if first else rolled
    return shifted(rolled, (cycle.root_positions[0] - rolled.root_positions[0]) * LEVEL)
