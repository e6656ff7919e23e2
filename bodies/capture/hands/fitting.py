"""Fits a hand's orientation and angles to its 21 landmarks.

The landmarks' pixels are accurate. Their depths are rough, and the metric ones are biased towards a half-closed hand.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from ....motion.rotations import Array, from_two_columns, swing, unit
from ...person import FLIP, Camera
from .angles import BENDS, HIGH, LOW, bone_axes, mirror

# Where the network puts its landmarks on an average hand, in metres from the wrist.
_KNUCKLES = np.array([(28, -10, 25), (94, -1, 24), (93, 0, 0), (88, -4, -18), (79, -10, -35)]) / 1000
_BONES = np.array([(35, 31, 26), (38, 22, 19), (42, 25, 21), (38, 23, 20), (30, 18, 18)]) / 1000
_LENGTH = _KNUCKLES[2, 0] + _BONES[2].sum()
_USUAL = np.radians([[30, 75, 22, 15, 15], *([spread, 0, 30, 35, 20] for spread in (4, 0, -4, -10))])
_DEVIATIONS = np.radians([[18, 9, 15, 18, 22], *([spread, 1, 70, 80, 60] for spread in (10, 8, 8, 12))])
_PARENTS = [point if point % 4 else 0 for point in range(20)]  # Of the landmarks after the wrist.
_ERRORS = np.array([[0.004], [0.004], [0.012]])  # A landmark's usual one along x, y and z, in metres.
# The network keeps near a half-closed hand. For each joint of a finger: bends as fitted, and what they were in renders.
_FITTED = np.radians([[-20, 0, 20, 65, 95], [-3, 0, 20, 80, 110], [-5, 0, 12, 52, 80]])
_TRUE = np.radians([[-20, 0, 19, 80, 95], [-3, 0, 17, 90, 110], [-5, 0, 10, 56, 80]])
_THUMB_BIAS = np.radians([7, 5, 7, 2, 7])

# The unknowns: a small turn of the hand, the logarithms of the scale and of the fingers' length, and the 25 angles.
_TURN, _SCALE, _FINGER_SIZE, _ANGLES = slice(3), 3, 4, slice(5, None)
_SPREADS, _FIRST_BENDS = np.arange(10, 30, 5), np.arange(12, 30, 5)
_LEAST, _MOST = np.append(np.full(5, -np.inf), LOW), np.append(np.full(5, np.inf), HIGH)
_STIFFNESS = 0.02**-2
_FIRST_DAMPING, _MOST_ROUNDS, _SETTLED = 15.0, 40, 0.05
# Of the 20 bones, four in a line from the wrist along each finger.
_PALM, _LENGTHS = unit(_KNUCKLES), np.column_stack([np.linalg.norm(_KNUCKLES, axis=1), _BONES]).ravel()
_IS_FINGER = np.tile([0, 1, 1, 1], 5)
_FROM_WRIST = np.vstack([np.zeros(20), np.kron(np.eye(5), np.tri(4))]) * _LENGTHS
_TO_POINTS = _FROM_WRIST - _FROM_WRIST.mean(0)  # Takes their directions to the landmarks, about their centre.
_CARRIES = np.arange(4) >= np.array([[1], [1], [1], [2], [3]])  # The bones of its finger that each angle turns.
_MOVES = np.vstack([np.ones((5, 20)), np.kron(np.eye(5), _CARRIES) * (LOW < HIGH).reshape(-1, 1)])[:, None]
_HAND_HINGES = np.eye(5, 3)  # The scales turn nothing.
# Takes an axis to the matrix that crosses a vector with it.
_CROSS = np.cross(np.eye(3)[:, None], np.eye(3)).swapaxes(1, 2).reshape(3, 9)


@dataclass(frozen=True, eq=False)
class FittedHand:
    side: str
    angles: Array  # [5, 5]
    axes: Array  # The hand's, in columns, as seen along the line of sight: x right, y down, z away.
    pixels: Array  # [21, 2], of the landmarks.
    size: float  # In pixels: its length if it were flat and faced the camera.
    miss: float  # How badly it fits the landmarks. About 1 is usual.

    def axes_in_world(self, camera: Camera) -> Array:
        ray = np.append(self.pixels.mean(0) - np.divide(camera.size, 2), camera.focal)
        return camera.axes * FLIP @ swing(np.array([0, 0, 1.0]), ray) @ self.axes


def fit(side: str, pixels: Array, depths: Array, metres: Array) -> FittedHand:
    """Levenberg-Marquardt, with slopes from the joints' axes, since a video needs two fits for each frame."""
    seen = np.column_stack([pixels, 0.8 * depths]) @ mirror(side)
    seen, metres = seen - seen.mean(0), metres @ mirror(side)
    zoom = np.linalg.norm(_bones(seen), axis=-1).sum() / _LENGTHS.sum()
    seen, directions = seen / zoom, unit(_bones(metres)).reshape(-1, 3)
    seen[:, 2] = (seen[:, 2] + metres[:, 2] - metres[:, 2].mean()) / 2  # Their mean is better than either.
    axes = from_two_columns(seen[9] - seen[0], seen[5] - seen[17])[:, [0, 2, 1]] * [1, -1, 1]
    values = np.concatenate([np.zeros(5), _first_angles(_bones(seen) @ axes).ravel()])

    misses, slopes = _misses(axes, values, seen, directions)
    cost, damping = _cost(misses, values), _FIRST_DAMPING
    for _ in range(_MOST_ROUNDS):
        step = _step(misses, slopes, values, damping)
        half_turn = (step[_TURN] @ _CROSS).reshape(3, 3) / 2
        tried = np.linalg.solve(np.eye(3) - half_turn, np.eye(3) + half_turn) @ axes, values + step
        new_misses, new_slopes = _misses(*tried, seen, directions)
        if (gain := cost - _cost(new_misses, tried[1])) > 0:
            (axes, values), misses, slopes, cost = tried, new_misses, new_slopes, cost - gain
        damping *= 0.3 if gain > 0 else 8
        if abs(gain) < _SETTLED:
            break
    size, angles = _LENGTH * zoom * np.exp(values[_FINGER_SIZE] / 2 - values[_SCALE]), values[_ANGLES].reshape(5, 5)
    return FittedHand(side, _unbiased(angles), mirror(side) @ axes, pixels, float(size), float(np.sqrt(cost) / 8))


def _cost(misses: Array, values: Array) -> float:
    beyond = values - values.clip(_LEAST, _MOST)
    return float(misses @ misses + _STIFFNESS * beyond @ beyond)


def _step(misses: Array, slopes: Array, values: Array, damping: float) -> Array:
    """A joint's limit is a stiff spring, which only pulls on those that the step would leave beyond it."""
    normal, pull = slopes @ slopes.T, slopes @ misses
    limited = values.clip(_LEAST, _MOST)
    springs = _STIFFNESS * (limited != values)
    for _ in range(3):
        step = np.linalg.solve(normal + np.diag(springs + damping), springs * (limited - values) - pull)
        limited, before = (values + step).clip(_LEAST, _MOST), springs
        springs = _STIFFNESS * (limited != values + step)
        if (springs == before).all():
            break
    return step


def _misses(axes: Array, values: Array, seen: Array, directions: Array) -> tuple[Array, Array]:
    """Each miss over its usual size, and their slopes [unknowns, misses]."""
    angles = values[_ANGLES].reshape(5, 5)
    frames = bone_axes(angles)
    along = axes @ _directions(frames).T  # [3, 20]
    turning = np.concatenate([_HAND_HINGES, _hinges(angles, frames[:, 0]) @ axes.T])
    swings = _MOVES * ((turning @ _CROSS).reshape(-1, 3) @ along).reshape(len(values), 3, -1)
    to_points, seen = _TO_POINTS * np.exp(values[_FINGER_SIZE] * _IS_FINGER), seen.T * np.exp(values[_SCALE])
    shifts = (swings.reshape(-1, 20) @ to_points.T).reshape(len(values), 3, -1)
    shifts[_SCALE], shifts[_FINGER_SIZE] = -seen, along * _IS_FINGER @ to_points.T

    spread, bend = values[_SPREADS], values[_FIRST_BENDS].clip(0)  # A bent finger can hardly spread.
    crowding, fingers = np.zeros((len(values), 4)), np.arange(4)
    crowding[_SPREADS, fingers], crowding[_FIRST_BENDS, fingers] = bend, spread * (bend > 0)
    habits, usual = _habits()
    misses = (along @ to_points.T - seen) / _ERRORS, along - directions.T, spread * bend / 0.15, values @ habits - usual
    slopes = shifts / _ERRORS, swings, crowding / 0.15, habits
    return np.concatenate(misses, None), np.concatenate([each.reshape(len(values), -1) for each in slopes], 1)


def _hinges(angles: Array, bases: Array) -> Array:
    """[25, 3]: the axis that each angle turns about, as in `bone_axes`. `bases` are the first bones' axes."""
    hinges = bases.swapaxes(1, 2)[:, [1, 0, 2, 2, 2]] * [[-1], [1], [-1], [-1], [-1]]
    hinges[0, 0], hinges[0, 2], hinges[1:, 2] = (0, -1, 0), (np.sin(angles[0, 0]), 0, -np.cos(angles[0, 0])), (0, 0, -1)
    return hinges.reshape(-1, 3)


@cache
def _habits() -> tuple[Array, Array]:
    """What hands usually do. These misses are linear: the unknowns times the first, less the second."""

    def misses(values: Array) -> Array:
        angles = values[_ANGLES].reshape(5, 5)
        first, second, third = angles[1:, BENDS].T
        parts = [
            values[_FINGER_SIZE] / 0.06,
            (angles - _USUAL) / _DEVIATIONS,
            (third - 0.65 * second) / 0.15,  # One tendon bends both.
            (first - 0.7 * second) / 0.45,
            np.diff(first) / 0.7,  # Neighbours pull each other along.
        ]
        return np.concatenate(parts, None)

    at_zero = misses(np.zeros(len(_MOVES)))
    return np.array([misses(values) - at_zero for values in np.eye(len(_MOVES))]), -at_zero


def _unbiased(angles: Array) -> Array:
    angles = angles.copy()
    angles[0] += _THUMB_BIAS
    angles[1:, BENDS] = np.transpose(list(map(np.interp, angles[1:, BENDS].T, _FITTED, _TRUE)))
    return angles.clip(LOW, HIGH)


def landmarks(angles: Array) -> Array:
    """[21, 3] in the hand's axes, from angles [5, 5]."""
    return _FROM_WRIST @ _directions(bone_axes(angles))


def _directions(frames: Array) -> Array:
    """[20, 3], from the fingers' `bone_axes`."""
    return np.concatenate([_PALM[:, None], frames[..., 0]], 1).reshape(-1, 3)


def _bones(points: Array) -> Array:
    """[..., 5, 4, 3]: from the wrist along each finger."""
    return (points[..., 1:, :] - points[..., _PARENTS, :]).reshape(*points.shape[:-2], 5, 4, 3)


def _first_angles(bones: Array) -> Array:
    """From each finger's slope against the palm."""
    slopes = (np.arctan2(-bones[1:, 1:, 1], bones[1:, 1:, 0]) + 1) % (2 * np.pi) - 1
    angles = _USUAL.copy()
    angles[1:, 2:] = np.diff(slopes, prepend=0)
    return angles.clip(LOW, HIGH)
