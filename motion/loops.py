"""Makes a cycle of a motion. A loop's last frame repeats its first, moved by one cycle's travel."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from . import face
from .cleanup import clean_up
from .clip import Clip, left_to_rig, noted
from .constraints import Constraint, displaced
from .rotations import Array, about, rotate
from .splicing import LEVEL, NO_FRAMES, UP, calmed, headings, joined, part, sampled, shifted, turned, wrapped

FEWEST_FRAMES = 10
MOST_STRETCH = 1.42  # With its inverse, this spans a factor of two, so some number of strides always fits.
_NOTICED_STRETCH = 1.2
_MOST_BEND = math.radians(45)  # A larger turn is meant, and is not straightened.
_SHORTEST, _LONGEST = 0.55, 10.0  # s, of a cycle whose length is free. A single step is shorter.
_SETTLING = 3.0  # s of repeats on either side, after which clean-up no longer feels the ends.


def best_cycle(clip: Clip, frames: int | None, warn: Callable[[str], None] | None = None) -> Clip:
    """Cut out the stretch whose ends are most alike, straighten it, and play it in `frames` frames, or as it is."""
    states, facing = _states(clip, -headings(clip)), np.unwrap(headings(clip))
    action = np.cumsum(np.linalg.norm(np.diff(states, axis=0, prepend=states[:1]), axis=-1).mean(1)) + 1e-9
    shortest, longest = max(round(_SHORTEST * clip.fps), FEWEST_FRAMES - 1), round(_LONGEST * clip.fps)
    if frames:
        shortest, longest = math.ceil((frames - 1) / MOST_STRETCH), int((frames - 1) * MOST_STRETCH)
    longest = min(longest, clip.frames - 1)
    choices = []
    for length in range(min(shortest, longest), longest + 1):
        costs = np.linalg.norm(states[length:] - states[:-length], axis=-1).mean(1)
        costs += 0.05 * np.abs(wrapped(facing[length:] - facing[:-length]))
        costs += 0.1 * abs(math.log(length / (frames - 1))) if frames else 0
        # Standing still loops best of all, but is not what was asked for.
        liveliness = (action[length:] - action[:-length]) / action[-1] * (clip.frames - 1) / length
        costs += 0.3 * (1 - liveliness).clip(min=0)
        choices.append((costs.min(), int(costs.argmin()), length))
    _, first, length = min(choices)
    frames = frames or length + 1
    if warn and not 1 / _NOTICED_STRETCH < (pace := length / (frames - 1)) < _NOTICED_STRETCH:
        warn(
            f"To repeat in this length, the motion plays at {pace:.0%} of its own speed. "
            f"A length of about {(length + 1) / clip.fps:.1f} s keeps its pace."
        )
    times = np.linspace(first, first + length, frames)
    cycle = noted(sampled(clip, times, clip.fps), on_rig=left_to_rig(clip, times, is_cut=True))
    turn = float(wrapped(facing[first + length] - facing[first]))
    return steered(cycle, np.linspace(0, -turn, frames)) if abs(turn) < _MOST_BEND else cycle


def placed(cycle: Clip, start: Array, heading: float) -> Clip:
    """Begin at `start` (x, z), facing `heading`. Travel that is nearly ahead, back or sideways becomes exactly so."""
    facing = headings(cycle)
    turn = heading - facing[0] - float(np.median(wrapped(facing - facing[0])).clip(-0.2, 0.2))
    x, _, z = travel(cycle)
    aside = float(wrapped(4 * (math.atan2(x, z) + turn - heading))) / 4
    if math.hypot(x, z) > 0.3 and abs(aside) < math.radians(20):
        turn -= aside
    cycle = steered(cycle, np.full(cycle.frames, turn))
    return shifted(cycle, np.insert(start, 1, 0) - cycle.root_positions[0] * LEVEL)


def travel(cycle: Clip) -> Array:
    """How far one cycle goes along the floor. With a foot that never lifts, that is nowhere."""
    way = (cycle.root_positions[-1] - cycle.root_positions[0]) * LEVEL
    rooted = cycle.contacts.reshape(-1, 2, 2).any(-1).all(0).any() and np.linalg.norm(way) < 0.3
    return way * (not rooted)


def ends_meet(clip: Clip) -> bool:
    """Whether the last pose is the first, wherever it stands."""
    ends = clip.positions[[0, -1]] - clip.root_positions[[0, -1], None]
    return clip.frames > 2 and np.allclose(ends[0], ends[1], atol=1e-3)


def gap(cycle: Clip) -> float:
    """How unlike the two ends are: the mean distance between their joints in metres, with speed counted in."""
    states = _states(cycle, np.zeros(cycle.frames))
    return float(np.linalg.norm(states[-1] - states[0], axis=-1).mean())


def jolts_at_ends(cycle: Clip) -> bool:
    """Whether the hardest change of speed is within two frames of where the cycle repeats."""
    steps = np.diff(cycle.positions, axis=0)
    hardest = int(np.linalg.norm(steps - np.roll(steps, 1, 0), axis=-1).mean(1).argmax())
    return min(hardest, len(steps) - hardest) <= 2


def repeated(cycle: Clip, before: int) -> Clip:
    """The cycle in its own place, with `before` repeats in front of it and one more than that behind it."""
    once, way = part(cycle, slice(-1)), travel(cycle)
    return joined([shifted(once, turn * way) for turn in range(-before, before + 2)])


def closed(cycle: Clip, constraints: Sequence[Constraint] = (), seams: Array = NO_FRAMES, cleanup: bool = True) -> Clip:
    """Mend and clean the middle one of several repeats, so that its ends are treated like any other frames."""
    period, way = cycle.frames - 1, travel(cycle)
    before = math.ceil(_SETTLING * cycle.fps / period)
    turns = range(2 * before + 1)
    long = part(repeated(cycle, before), slice(len(turns) * period + 1))
    all_seams = np.concatenate([np.append(seams, 0) + turn * period for turn in turns])
    all_constraints = [displaced(each, turn * period, (turn - before) * way) for turn in turns for each in constraints]
    long = clean_up(long, all_constraints, all_seams) if cleanup else calmed(long, all_seams)
    result = part(long, slice(before * period, (before + 1) * period))
    result = joined([result, shifted(part(result, slice(1)), way)])
    return replace(result, face=face.closed(cycle.face, cycle.frames, cycle.fps))


def _states(clip: Clip, turns: Array) -> Array:
    """[frames, joints, 6]: each joint's place from the floor under the root, and how far it goes in 0.1 s."""
    turn = about(UP, turns)[:, None]
    places = clip.positions - clip.root_positions[:, None] * LEVEL
    return np.concatenate([rotate(turn, places), rotate(turn, np.gradient(clip.positions, axis=0) * clip.fps / 10)], -1)


def steered(clip: Clip, angles: Array) -> Clip:
    """Turn each frame, and the step that leads to it."""
    steps = rotate(about(UP, angles[1:]), np.diff(clip.root_positions, axis=0))
    return replace(turned(clip, angles), root_positions=np.cumsum([clip.root_positions[0], *steps], axis=0))
