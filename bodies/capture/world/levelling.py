"""Corrects what is known of the camera: which way is up, and its lens."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from ....motion.rotations import (
    Array,
    about,
    from_rotation_vectors,
    inverse,
    rotate,
    swing,
    to_rotation_vectors,
    unit,
)
from ....motion.splicing import UP
from ....motion.warp import blurred
from .observations import Filming
from .reading import Reading

_DRIFTING = 3.0  # Seconds over which the turns of a moving camera are trusted more than the network's `up`.
_UPRIGHT = 0.5  # The share of a row's own error in `up` that is also in its pose.


def levelling(readings: Sequence[Reading], filming: Filming, level: bool) -> Array:
    """[rows, 3, 3]: from the frame of the filming's turns to a world with Y up, in which the camera starts along -Z."""
    rows, first = len(filming.turns), filming.turns[0]
    if not level:
        return np.tile(first.T, (rows, 1, 1))
    votes = sum(each.up * ((each.unseen == 0) / each.doubts[:, 1] ** 2)[:, None] for each in readings)
    overall = np.mean(votes, 0)
    up = unit(overall)
    turn = swing(up @ first, UP) @ first.T
    right = turn @ first[:, 0]
    turn = about(UP, np.arctan2(right[2], right[0])) @ turn
    if np.ptp(filming.turns, axis=0).max() < 1e-6 or rows < _DRIFTING * filming.rate:
        return np.tile(turn, (rows, 1, 1))
    return turn @ swing(blurred(np.asarray(votes), _DRIFTING * filming.rate) + 1e-3 * overall, up)


def turned(reading: Reading, turns: Array) -> Reading:
    up, velocity, sight = (rotate(turns, each) for each in (reading.up, reading.velocity, reading.sight))
    return replace(reading, turns=turns[:, None] @ reading.turns, up=up, velocity=velocity, sight=sight)


def upright(reading: Reading) -> Reading:
    """For a reading in the world. A person who seems to lean with the horizon does not really lean."""
    turns = from_rotation_vectors(_UPRIGHT * to_rotation_vectors(swing(reading.up, UP)))
    return replace(turned(reading, turns), sight=reading.sight)


def with_lens(filming: Filming, factor: float) -> Filming:
    """Through a longer lens, the same shift of the picture is a smaller turn."""
    steps = to_rotation_vectors(inverse(filming.turns[:-1]) @ filming.turns[1:]) / (factor, factor, 1)
    turns = np.array(list(accumulate(from_rotation_vectors(steps), np.matmul, initial=filming.turns[0])))
    return replace(filming, focal=factor * filming.focal, turns=turns)
