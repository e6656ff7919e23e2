"""Rotations as matrices [..., 3, 3] that act on column vectors. Quaternions are x, y, z, w."""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
_NEXT, _LAST = np.array([1, 2, 0]), np.array([2, 0, 1])
_TINY = 1e-20  # An angle that stands in for none, so that it can divide.


def unit(vectors: Array) -> Array:
    """Scale vectors [..., n] to length 1. A zero vector stays zero."""
    vectors = np.asarray(vectors)
    return vectors / np.maximum(_lengths(vectors), 1e-12)


def _lengths(vectors: Array) -> Array:
    return np.sqrt(np.add.reduce(vectors * vectors, -1, keepdims=True))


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
    parts = given.reshape(-1, 4).T.copy()  # numpy is slow over a short last axis.
    entries = _products_to_matrix() @ (parts[:, None] * parts).reshape(16, -1)
    entries[::4] += 1
    return entries.T.reshape(*given.shape[:-1], 3, 3)


@cache
def _products_to_matrix() -> Array:
    """The usual formula as a table, since one product is several times as fast as its terms one by one."""
    (xx, xy, xz, xw), (_, yy, yz, yw), (_, _, zz, zw), _ = np.eye(16).reshape(4, 4, 16)
    rows = [
        [-yy - zz, xy - zw, xz + yw],
        [xy + zw, -xx - zz, yz - xw],
        [xz - yw, yz + xw, -xx - yy],
    ]
    return 2 * np.reshape(rows, (9, 16))


def to_quaternions(rotations: Array) -> Array:
    """Return unit quaternions with w >= 0."""
    given = np.asarray(rotations, float)
    # These are the rows of 4 q qT. The one with the largest diagonal entry is furthest from zero.
    entries = _matrix_to_products() @ given.reshape(-1, 9).T
    entries[::5] += 1
    quaternions = unit(entries.reshape(4, 4, -1)[entries[::5].argmax(0), :, np.arange(entries.shape[1])])
    return np.where(quaternions[:, 3:] < 0, -quaternions, quaternions).reshape(*given.shape[:-2], 4)


@cache
def _matrix_to_products() -> Array:
    xx, xy, xz, yx, yy, yz, zx, zy, zz = np.eye(9)
    rows = [
        [xx - yy - zz, xy + yx, xz + zx, zy - yz],
        [xy + yx, yy - xx - zz, yz + zy, xz - zx],
        [xz + zx, yz + zy, zz - xx - yy, yx - xy],
        [zy - yz, xz - zx, yx - xy, xx + yy + zz],
    ]
    return np.reshape(rows, (16, 9))


def from_rotation_vectors(vectors: ArrayLike) -> Array:
    """Read axes [..., 3] whose lengths are the angles."""
    axes = np.asarray(vectors, float)
    angles = np.maximum(_lengths(axes), _TINY)
    return from_quaternions(np.concatenate([axes * (np.sin(angles / 2) / angles), np.cos(angles / 2)], -1))


def angles_of(sines: Array, cosines: Array) -> Array:
    """`arctan2`, the same on every run. Given a view, numpy 1 picks its routine by where the result lies in memory."""
    return np.arctan2(sines.copy(), cosines.copy())


def to_rotation_vectors(rotations: Array) -> Array:
    """Return axes whose lengths are the angles, from 0 to pi."""
    quaternions = to_quaternions(rotations)
    sines = np.maximum(_lengths(quaternions[..., :3]), _TINY)
    return quaternions[..., :3] * (2 * angles_of(sines, quaternions[..., 3:]) / sines)


def from_two_columns(first: Array, second: Array) -> Array:
    """Return the rotation whose X axis is along `first` and whose Y axis leans towards `second`."""
    x = unit(first)
    z = unit(cross(x, np.asarray(second)))
    return np.concatenate([x[..., None], cross(z, x)[..., None], z[..., None]], -1)


def about(axes: ArrayLike, angles: ArrayLike) -> Array:
    """Return the turns by `angles` [...] about unit `axes` [..., 3]."""
    return from_rotation_vectors(np.asarray(axes) * np.asarray(angles)[..., None])


def swing(start: Array, end: Array) -> Array:
    """Return the least rotation that takes the direction `start` to `end`. Opposite ones give some half turn."""
    start, end = unit(start), unit(end)
    halfway = start + end
    if (is_opposite := _lengths(halfway) < 1e-8).any():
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
