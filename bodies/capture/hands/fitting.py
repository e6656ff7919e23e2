"""Fits a hand's orientation and angles to its 21 landmarks.

The landmarks' pixels are accurate. Their depths are rough, and the metric ones are biased towards a half-closed hand.
"""

from dataclasses import dataclass

import numpy as np

from ....motion.rotations import Array, from_rotation_vectors, from_two_columns, swing, unit
from ...person import FLIP, Camera
from ..least_squares import least_squares
from .angles import BENDS, HIGH, LOW, bone_axes, mirror

# Where the network puts its landmarks on an average hand, in metres from the wrist.
_KNUCKLES = np.array([(28, -10, 25), (94, -1, 24), (93, 0, 0), (88, -4, -18), (79, -10, -35)]) / 1000
_BONES = np.array([(35, 31, 26), (38, 22, 19), (42, 25, 21), (38, 23, 20), (30, 18, 18)]) / 1000
_LENGTH = _KNUCKLES[2, 0] + _BONES[2].sum()
_FREE = LOW < HIGH
_USUAL = np.radians([[30, 75, 22, 15, 15], *([spread, 0, 30, 35, 20] for spread in (4, 0, -4, -10))])
_DEVIATIONS = np.radians([[18, 9, 15, 18, 22], *([spread, 1, 70, 80, 60] for spread in (10, 8, 8, 12))])
_PARENTS = [point if point % 4 else 0 for point in range(20)]  # Of the landmarks after the wrist.
_ERRORS = np.array([0.004, 0.004, 0.012])  # A landmark's usual one along x, y and z, in metres.
# The network keeps near a half-closed hand. For each joint of a finger: bends as fitted, and what they were in renders.
_FITTED = np.radians([[-20, 0, 20, 65, 95], [-3, 0, 20, 80, 110], [-5, 0, 12, 52, 80]])
_TRUE = np.radians([[-20, 0, 19, 80, 95], [-3, 0, 17, 90, 110], [-5, 0, 10, 56, 80]])
_THUMB_BIAS = np.radians([7, 5, 7, 2, 7])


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
    """The unknowns are the rotation from a first guess, the scale, the fingers' length, and the angles."""
    seen = np.column_stack([pixels, 0.8 * depths]) @ mirror(side)
    seen, metres = seen - seen.mean(0), metres @ mirror(side)
    zoom = np.linalg.norm(_bones(seen), axis=-1).sum() / (np.linalg.norm(_KNUCKLES, axis=1).sum() + _BONES.sum())
    seen, directions = seen / zoom, unit(_bones(metres))
    seen[:, 2] = (seen[:, 2] + metres[:, 2] - metres[:, 2].mean()) / 2  # Their mean is better than either.
    guess = from_two_columns(seen[9] - seen[0], seen[5] - seen[17])[:, [0, 2, 1]] * [1, -1, 1]

    def unpacked(values: Array) -> tuple[Array, Array]:
        angles = np.zeros((*values.shape[:-1], 5, 5))
        angles[..., _FREE] = values[..., 5:]
        return guess @ from_rotation_vectors(values[..., :3]), angles

    def misses(values: Array) -> Array:
        axes, angles = unpacked(values)
        points = landmarks(angles, np.exp(values[:, 4])) @ axes.swapaxes(1, 2)
        off = (points - points.mean(1, keepdims=True)) - seen * np.exp(values[:, 3, None, None])
        spread, _, first, second, third = angles[:, 1:].transpose(2, 0, 1)
        parts = [  # Each over its usual size.
            off / _ERRORS,
            unit(_bones(points)) - directions,
            values[:, 4] / 0.06,
            (angles - _USUAL) / _DEVIATIONS,
            (angles - angles.clip(LOW, HIGH)) / 0.02,
            (third - 0.65 * second) / 0.15,  # One tendon bends both.
            (first - 0.7 * second) / 0.45,
            np.diff(first) / 0.7,  # Neighbours pull each other along.
            spread * first.clip(0) / 0.15,  # A bent finger can hardly spread.
        ]
        return np.concatenate([each.reshape(len(values), -1) for each in parts], 1)

    values = least_squares(misses, np.concatenate([np.zeros(5), _first_angles(_bones(seen) @ guess)[_FREE]]))
    axes, angles = unpacked(values)
    size, miss = _LENGTH * zoom * np.exp(values[4] / 2 - values[3]), np.linalg.norm(misses(values[None])) / 8
    return FittedHand(side, _unbiased(angles), mirror(side) @ axes, pixels, float(size), float(miss))


def _unbiased(angles: Array) -> Array:
    angles = angles.copy()
    angles[0] += _THUMB_BIAS
    angles[1:, BENDS] = np.transpose(list(map(np.interp, angles[1:, BENDS].T, _FITTED, _TRUE)))
    return angles.clip(LOW, HIGH)


def landmarks(angles: Array, length: Array) -> Array:
    """[n, 21, 3] in the hand's axes, from angles [n, 5, 5] and a factor [n] for the fingers' length."""
    bones = bone_axes(angles)[..., 0] * _BONES[..., None] * length[:, None, None, None]
    points = _KNUCKLES[:, None] + np.concatenate([np.zeros_like(bones[:, :, :1]), bones.cumsum(2)], 2)
    return np.concatenate([np.zeros((len(angles), 1, 3)), points.reshape(-1, 20, 3)], 1)


def _bones(points: Array) -> Array:
    """[..., 5, 4, 3]: from the wrist along each finger."""
    return (points[..., 1:, :] - points[..., _PARENTS, :]).reshape(*points.shape[:-2], 5, 4, 3)


def _first_angles(bones: Array) -> Array:
    """From each finger's slope against the palm."""
    slopes = (np.arctan2(-bones[1:, 1:, 1], bones[1:, 1:, 0]) + 1) % (2 * np.pi) - 1
    angles = _USUAL.copy()
    angles[1:, 2:] = np.diff(slopes, prepend=0)
    return angles.clip(LOW, HIGH)
