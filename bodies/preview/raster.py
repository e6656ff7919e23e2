"""Draws triangles with a depth buffer, in numpy, for machines with no graphics driver."""

import numpy as np

from ...motion.rotations import Array

_EMPTY = np.iinfo(np.int32).max
_VALUE_BITS = 12


def draw(points: Array, values: Array, triangles: Array, size: tuple[int, int]) -> Array:
    """Return the nearest surface's value at each pixel [height, width], or -1 where there is none.

    `points` [vertices, 3] hold a column, a row and a depth; `values`, from 0 to 4095, are interpolated. Only
    triangles that run anticlockwise in the picture are drawn.
    """
    width, height = size
    depth = (points[:, 2] - points[:, 2].min()) * (2**18 / max(float(np.ptp(points[:, 2])), 1e-9))
    columns, rows = points[:, 0][triangles], points[:, 1][triangles]
    facing = (columns[:, 1] - columns[:, 0]) * (rows[:, 2] - rows[:, 0]) < (columns[:, 2] - columns[:, 0]) * (
        rows[:, 1] - rows[:, 0]
    )
    sorted_down = np.take_along_axis(triangles[facing], rows[facing].argsort(1), 1)
    corners = np.stack([points[:, 0] - 0.5, points[:, 1] - 0.5, depth, values]).astype(np.float32)
    top, middle, bottom = (corners[:, sorted_down[:, corner]] for corner in range(3))

    # Each row of a triangle runs from its long edge to one of the two short ones.
    triangle, row = _whole_numbers(top[1], bottom[1], height)
    top, middle, bottom = (corner.take(triangle, 1) for corner in (top, middle, bottom))
    long_edge = _crossing(top, bottom, row)
    short_edge = _crossing(middle, np.where(row < middle[1], top, bottom), row)
    ends = long_edge[0], short_edge[0]
    span, column = _whole_numbers(np.minimum(*ends), np.maximum(*ends), width)
    along = (column - long_edge[0][span]) / (short_edge[0] - long_edge[0])[span]
    depth, value = ((long_edge[k][span] + along * (short_edge[k] - long_edge[k])[span] + 0.5) for k in (2, 3))

    # With the depth in its high bits, the least key at a pixel belongs to the nearest surface.
    keys = np.full(height * width, _EMPTY, np.int32)
    np.minimum.at(keys, row[span] * width + column, depth.astype(np.int32) << _VALUE_BITS | value.astype(np.int32))
    return np.where(keys == _EMPTY, -1, keys & (2**_VALUE_BITS - 1)).reshape(height, width)


def _whole_numbers(starts: Array, ends: Array, limit: int) -> tuple[Array, Array]:
    """List the whole numbers below `limit` in each half-open range, with the index of their range."""
    first, last = (np.ceil(np.clip(edge, 0, limit)).astype(np.int32) for edge in (starts, ends))
    counts = last - first
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (last - np.cumsum(counts))[owners]


def _crossing(a: Array, b: Array, row: Array) -> Array:
    rise = b[1] - a[1]
    return a + (b - a) * ((row.astype(np.float32) - a[1]) / np.where(rise == 0, 1, rise))
