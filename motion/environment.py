"""Surfaces that a character stands on, sits on or touches, as triangles in metres with Y up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .rotations import Array, unit

_FINEST_CELL = 2.0**-9  # m
_ROW = 1 << 32  # Between the keys of two rows of cells.
_PAIRS_AT_A_TIME = 500_000  # Of a point and a triangle.
_EDGE = 1e-6  # In barycentric shares, so that no line slips between two triangles.
_STRETCH = 8  # Pieces of a line that are tried at a time.
_SAMPLES, _CANDIDATES = 20_000, 12  # Spread over a surface, and looked at for each nearest point.


@dataclass(frozen=True, eq=False)
class Surface:
    """It need not be closed, and only `nearest` and `sampled` mind which way its faces point."""

    name: str
    corners: Array  # [triangles, 3, 3], anticlockwise from outside.

    @classmethod
    def joined(cls, name: str, pieces: Sequence[Array]) -> "Surface":
        return cls(name, np.concatenate([np.zeros((0, 3, 3), np.float32), *pieces]))

    def __len__(self) -> int:
        return len(self.corners)

    def crossings(self, places: Array) -> tuple[Array, Array]:
        """Wherever an upright line through one of the `places` [n, 2], x and z, meets it: which place, and how high."""
        found = [self._crossed(places, *pairs) for grid in self._grids for pairs in grid.pairs(places)]
        rows, heights = zip((np.zeros(0, int), np.zeros(0)), *found, strict=True)
        return np.concatenate(rows), np.concatenate(heights)

    def heights(self, places: Array, below: Array | float = np.inf) -> Array:
        """[...] for `places` [..., 2]: its highest point there that is not above `below`, or NaN if it has none."""
        rows, heights = self.crossings(places.reshape(-1, 2))
        counts = heights <= np.broadcast_to(below, places.shape[:-1]).ravel()[rows]
        order = np.flatnonzero(counts)[np.argsort(heights[counts])]
        highest = np.full(places[..., 0].size, np.nan)
        highest[rows[order]] = heights[order]
        return highest.reshape(places.shape[:-1])

    def followed(self, way: Array, start: float, climb: float) -> Array:
        """Its heights [n] under a `way` [n, 2] that begins on the storey nearest to `start`.

        What is more than `climb` above or below the last height is overhead or a hole, and that height is kept.
        """
        rows, heights = self.crossings(way)
        order = np.argsort(rows, kind="stable")
        columns = np.split(heights[order], np.searchsorted(rows[order], np.arange(1, len(way))))
        level = columns[0][np.abs(columns[0] - start).argmin()] if len(columns[0]) else start
        levels = np.empty(len(way))
        for row, column in enumerate(columns):
            if len(reached := column[np.abs(column - level) <= climb]):
                level = reached.max()
            levels[row] = level
        return levels

    def nearest(self, points: Array) -> tuple[Array, Array]:
        """For `points` [..., 3]: the nearest point of the surface, and the distance, which is negative inside it."""
        flat, (tree, owners) = points.reshape(-1, 3), self._tree
        triangles = owners[tree.query(flat, min(_CANDIDATES, len(owners)))[1].reshape(len(flat), -1)]
        corners = self.corners[triangles].astype(float)
        found = _nearest_in_triangles(flat[:, None], corners)
        away = flat[:, None] - found
        gaps, sides = np.linalg.norm(away, axis=-1), (unit(away) * unit(normals(corners))).sum(-1)
        # At an edge several faces are as near, and the one that faces the point most squarely tells the side.
        best = np.arange(len(flat)), np.where(gaps <= gaps.min(1, keepdims=True) + 1e-7, np.abs(sides), -1).argmax(1)
        return found[best].reshape(points.shape), np.copysign(gaps[best], sides[best]).reshape(points.shape[:-1])

    def blocked(self, line: Array) -> Array:
        """[n]: whether a `line` of points [n, 3] goes through it on the way to each from the one before."""
        found, (low, high) = np.zeros(len(line), bool), _bounds(self.corners[..., 1])
        tall = self.corners[(high >= line[:, 1].min()) & (low <= line[:, 1].max())]
        low, high = _bounds(tall)
        for start in range(0, len(line) - 1, _STRETCH):
            some = line[start : start + _STRETCH + 1]
            near = tall[((high >= some.min(0)) & (low <= some.max(0))).all(1)]
            offsets = near - some[:, None, None]
            sides = np.signbit((offsets[:, :, 0] * normals(near)).sum(-1))
            turns = (np.cross(offsets, np.roll(offsets, 1, 2))[:-1] * np.diff(some, axis=0)[:, None, None]).sum(-1)
            is_within = (turns >= 0).all(-1) | (turns <= 0).all(-1)
            found[start + 1 : start + len(some)] = (is_within & (sides[1:] != sides[:-1])).any(1)
        return found

    def sampled(self, spacing: float) -> tuple[Array, Array]:
        """Points [n, 3] all over it, about so far apart or nearer, and their normals."""
        owners, shares = scattered(self.corners, spacing)
        corners = self.corners[owners]
        return np.einsum("nc,ncx->nx", shares, corners), unit(normals(corners))

    def _crossed(self, places: Array, rows: Array, triangles: Array) -> tuple[Array, Array]:
        a, b, c = self.corners[triangles].astype(float).transpose(1, 2, 0)
        b, c, (x, z) = b - a, c - a, places[rows].T - a[::2]
        with np.errstate(divide="ignore", invalid="ignore"):
            area = b[0] * c[2] - b[2] * c[0]
            u, v = (x * c[2] - z * c[0]) / area, (z * b[0] - x * b[2]) / area
            inside = (u >= -_EDGE) & (v >= -_EDGE) & (u + v <= 1 + _EDGE)
            return rows[inside], (a[1] + u * b[1] + v * c[1])[inside]

    @cached_property
    def _grids(self) -> list["_CellGrid"]:
        """One for each size of triangle, so that a whole floor and a pebble on it each lie in a single cell."""
        low, high = _bounds(self.corners[..., ::2])
        widths = high - low
        levels = np.ceil(np.log2(np.maximum(np.maximum(*widths.T), _FINEST_CELL))).astype(np.int8)
        is_wall = np.minimum(*widths.T) == 0
        groups = {level: np.flatnonzero((levels == level) & ~is_wall) for level in np.unique(levels).tolist()}
        return [_CellGrid(2.0**level, rows, low[rows], high[rows]) for level, rows in groups.items() if len(rows)]

    @cached_property
    def _tree(self) -> tuple[Any, Array]:
        from scipy.spatial import cKDTree  # It takes a while to load, and the ground does without.

        area = np.linalg.norm(normals(self.corners), axis=-1).sum() / 2
        owners, shares = scattered(self.corners, max(float(np.sqrt(area / _SAMPLES)), 1e-4))
        return cKDTree(np.einsum("nc,ncx->nx", shares, self.corners[owners])), owners


class _CellGrid:
    """Triangles that are no wider than a cell, sorted by the cell in which their bounds begin."""

    def __init__(self, size: float, triangles: Array, low: Array, high: Array) -> None:
        self._size = size
        order = np.argsort(keys := self._keys(low), kind="stable")
        self._sorted, self._triangles, self._low, self._high = keys[order], triangles[order], low[order], high[order]

    def _keys(self, places: Array) -> Array:
        x, z = np.floor(places / self._size).astype(np.int64).T
        return x * _ROW + z

    def pairs(self, places: Array) -> Iterator[tuple[Array, Array]]:
        """Places and the triangles whose bounds hold them. Those begin in the place's cell or in the ones before."""
        keys = self._keys(places)
        keys = np.concatenate([keys, keys - _ROW])
        starts = np.searchsorted(self._sorted, keys - 1)
        counts = np.searchsorted(self._sorted, keys, "right") - starts
        for some in np.array_split(np.arange(len(keys)), 1 + counts.sum() // _PAIRS_AT_A_TIME):
            rows = np.repeat(some % max(len(places), 1), counts[some])
            found = np.repeat(starts[some], counts[some]) + _counting(counts[some])
            inside = (self._low[found] - _EDGE <= places[rows]) & (places[rows] <= self._high[found] + _EDGE)
            inside = inside[:, 0] & inside[:, 1]
            yield rows[inside], self._triangles[found[inside]]


def cropped(vertices: Array, faces: Array, box: Array | None) -> Array:
    """The corners [n, 3, 3] of those `faces` [n, 3] that may reach into a box [2, 2] of least and most x and z."""
    sides = (~np.isfinite(vertices.sum(1))).astype(np.uint8) << 4  # A broken vertex takes its faces out.
    if box is not None:
        for bit, outside in enumerate((*(vertices[:, ::2] < box[0]).T, *(vertices[:, ::2] > box[1]).T)):
            sides |= outside.astype(np.uint8) << bit
    a, b, c = sides[faces].T
    return vertices[faces[((a & b & c) == 0) & ((a | b | c) < 16)]]


def level_floor(box: Array, height: float) -> Array:
    """Two triangles that fill a `box` [2, 2] of x and z."""
    (x, z), (far_x, far_z) = box
    return np.insert([(x, z), (x, far_z), (far_x, far_z), (far_x, z)], 1, height, axis=1)[[(0, 1, 2), (0, 2, 3)], :]


def normals(corners: Array) -> Array:
    """Of triangles [..., 3, 3]. Each is twice as long as its triangle's area."""
    return np.cross(corners[..., 1, :] - corners[..., 0, :], corners[..., 2, :] - corners[..., 0, :])


def scattered(corners: Array, spacing: float) -> tuple[Array, Array]:
    """Points spread over triangles, at least one on each: the triangle [n], and its corners' shares [n, 3]."""
    longest = np.linalg.norm(corners - np.roll(corners, 1, 1), axis=-1).max(1, initial=0)
    areas = np.linalg.norm(normals(corners), axis=-1) / 2
    counts = np.ceil(np.maximum(areas / spacing**2, longest / (2 * spacing))).astype(int).clip(min=1)
    owners, places = np.repeat(np.arange(len(corners)), counts), _counting(counts)
    # A Fibonacci lattice, folded onto the triangle so that equal areas get equal numbers.
    out, across = np.sqrt((places + 0.5) / counts[owners]), (0.5 + places * (np.sqrt(5) - 1) / 2) % 1
    return owners, np.column_stack([1 - out, out * (1 - across), out * across])


def one_a_cube(points: Array, size: float) -> tuple[Array, Array]:
    """The row of the first point in each cube, and for each point which of those stands for it."""
    cubes = np.floor(points / size).astype(np.int64) @ [1, 1 << 20, 1 << 40]
    return np.unique(cubes, return_index=True, return_inverse=True)[1:]


def _counting(counts: Array) -> Array:
    """0 to count - 1 for each of the counts, in one row."""
    return np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)


def _bounds(corners: Array) -> tuple[Array, Array]:
    """Several times faster than `min` and `max` along so short an axis."""
    a, b, c = corners.swapaxes(0, 1)
    return np.minimum(np.minimum(a, b), c), np.maximum(np.maximum(a, b), c)


def _nearest_in_triangles(points: Array, corners: Array) -> Array:
    """[..., 3]: straight below the point if that is inside the triangle, or else on the nearest edge."""
    normal, edges = unit(normals(corners)), np.roll(corners, -1, -2) - corners
    offsets = points[..., None, :] - corners
    shares = ((offsets * edges).sum(-1) / (edges**2).sum(-1).clip(min=1e-18)).clip(0, 1)
    on_edges = corners + shares[..., None] * edges
    nearest = ((points[..., None, :] - on_edges) ** 2).sum(-1).argmin(-1)
    on_edge = np.take_along_axis(on_edges, nearest[..., None, None], -2)[..., 0, :]
    is_inside = ((np.cross(edges, offsets) * normal[..., None, :]).sum(-1) > 0).all(-1)
    below = points - normal * (offsets[..., 0, :] * normal).sum(-1, keepdims=True)
    return np.where(is_inside[..., None], below, on_edge)
