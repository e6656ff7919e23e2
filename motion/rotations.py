"""Rotations as matrices [..., 3, 3] that act on column vectors. Quaternions are x, y, z, w."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])


def unit(vectors: Array) -> Array:
    """Scale vectors [..., n] to length 1. A zero vector stays zero."""
    vectors = np.asarray(vectors)
    return vectors / np.maximum(np.sqrt((vectors * vectors).sum(-1, keepdims=True)), 1e-12)


def cross(first: Array, second: Array) -> Array:
    """Like `np.cross`, and several times as fast for a few vectors."""
    return first.take(_NEXT, -1) * second.take(_LAST, -1) - first.take(_LAST, -1) * second.take(_NEXT, -1)


def inverse(rotations: Array) -> Array:
    return np.swapaxes(rotations, -1, -2)


def rotate(rotations: Array, vectors: Array) -> Array:
    """Turn vectors [..., 3]."""
    return np.einsum("...ij,...j->...i", rotations, vectors)


def from_quaternions(quaternions: ArrayLike) -> Array:
    given = unit(np.asarray(quaternions, float))
    x, y, z, w = given.transpose(-1, *range(given.ndim - 1))  # On small arrays, `np.moveaxis` takes most of the time.
    rows = [
        [1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)],
        [2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)],
        [2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)],
    ]
    return np.array(rows).transpose(*range(2, given.ndim + 1), 0, 1)


def to_quaternions(rotations: Array) -> Array:
    """Return unit quaternions with w >= 0."""
    given = np.asarray(rotations, float)
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = given.transpose(-2, -1, *range(given.ndim - 2))
    # These are the rows of 4 q qT. The one with the largest diagonal entry is furthest from zero.
    rows = np.array(
        [
            [1 + xx - yy - zz, xy + yx, xz + zx, zy - yz],
            [xy + yx, 1 - xx + yy - zz, yz + zy, xz - zx],
            [xz + zx, yz + zy, 1 - xx - yy + zz, yx - xy],
            [zy - yz, xz - zx, yx - xy, 1 + xx + yy + zz],
        ]
    )
    rows = rows.transpose(*range(2, given.ndim), 0, 1)
    best = np.diagonal(rows, axis1=-2, axis2=-1).argmax(-1)
    quaternions = unit(np.take_along_axis(rows, best[..., None, None], -2)[..., 0, :])
    return np.where(quaternions[..., 3:] < 0, -quaternions, quaternions)


def from_rotation_vectors(vectors: ArrayLike) -> Array:
    """Read axes [..., 3] whose lengths are the angles."""
    axes = np.asarray(vectors, float)
    angles = np.linalg.norm(axes, axis=-1, keepdims=True)
    return from_quaternions(np.concatenate([axes * np.sinc(angles / (2 * np.pi)) / 2, np.cos(angles / 2)], -1))


def angles_of(sines: Array, cosines: Array) -> Array:
    """`arctan2`, the same on every run. Given a view, numpy 1 picks its routine by where the result lies in memory."""
    return np.arctan2(sines.copy(), cosines.copy())


def to_rotation_vectors(rotations: Array) -> Array:
    """Return axes whose lengths are the angles, from 0 to pi."""
    quaternions = to_quaternions(rotations)
    halves = angles_of(np.linalg.norm(quaternions[..., :3], axis=-1, keepdims=True), quaternions[..., 3:])
    return 2 * quaternions[..., :3] / np.sinc(halves / np.pi)


def from_two_columns(first: Array, second: Array) -> Array:
    """Return the rotation whose X axis is along `first` and whose Y axis leans towards `second`."""
    x = unit(first)
    z = unit(cross(x, np.asarray(second)))
    return np.stack([x, cross(z, x), z], -1)


def about(axes: ArrayLike, angles: ArrayLike) -> Array:
    """Return the turns by `angles` [...] about unit `axes` [..., 3]."""
    return from_rotation_vectors(np.asarray(axes) * np.asarray(angles)[..., None])


def swing(start: Array, end: Array) -> Array:
    """Return the least rotation that takes the direction `start` to `end`. Opposite ones give some half turn."""
    start, end = np.broadcast_arrays(unit(start), unit(end))
    halfway = start + end
    if (is_opposite := np.linalg.norm(halfway, axis=-1, keepdims=True) < 1e-8).any():
        halfway = np.where(is_opposite, cross(start, np.eye(3)[np.abs(start).argmin(-1)]), halfway)
    return from_quaternions(np.concatenate([cross(start, halfway), (start * halfway).sum(-1, keepdims=True)], -1))


def blend(start: Array, end: Array, share: ArrayLike) -> Array:
    """Go a share [...] of the short way from one rotation to another."""
    return start @ from_rotation_vectors(to_rotation_vectors(inverse(start) @ end) * np.asarray(share)[..., None])


def continuous(quaternions: Array) -> Array:
    """The same turns [frames, ..., 4], with no change of sign from one frame to the next."""
    flips = (quaternions[1:] * quaternions[:-1]).sum(-1, keepdims=True) < 0
    return np.concatenate([quaternions[:1], np.where(np.cumsum(flips, axis=0) % 2, -quaternions[1:], quaternions[1:])])


def twist_angles(rotations: Array, axis: Array) -> Array:
    """Return the part of each rotation that is about the unit `axis`, from -pi to pi."""
    quaternions = to_quaternions(rotations)
    return 2 * angles_of((quaternions[..., :3] * axis).sum(-1), quaternions[..., 3])


def angles_between(first: Array, second: Array) -> Array:
    return np.arccos(np.clip(((first * second).sum((-1, -2)) - 1) / 2, -1, 1))
