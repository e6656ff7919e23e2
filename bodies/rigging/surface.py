"""A mesh as one surface: split vertices are joined, so that whatever is computed on it keeps the seams shut."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from ...motion import environment
from ...motion.rotations import Array, unit

_SEAM = 2e-5  # Of the mesh's size. Vertices that are closer are one.
_CRACK = 1e-3  # The same for the rims of two parts that were cut from one.
_SLIM = 0.4  # A thickness, in lengths.
_TINY = 1e-12


@dataclass(frozen=True, eq=False)
class WeldedSurface:
    points: Array  # [points, 3]
    triangles: Array  # [triangles, 3]

    @classmethod
    def welded(cls, vertices: Array, triangles: Array) -> tuple["WeldedSurface", Array]:
        """Also returns each vertex's point."""
        size = np.ptp(vertices, axis=0).max()
        _, first, points = np.unique(cell_numbers(vertices, _SEAM * size), return_index=True, return_inverse=True)
        split = cls(vertices[first].astype(np.float32), _with_area(points.astype(np.int32)[triangles]))
        groups = linked_groups(*split._cracks(_CRACK * size), len(first))
        first = np.unique(groups, return_index=True)[1]
        return cls(split.points[first], _with_area(groups[split.triangles])), groups[points]

    def _cracks(self, width: float) -> tuple[Array, Array]:
        """Points on the open rims of loose parts, each with the nearest on another part's rim, if that is so close."""
        count, (a, b) = len(self.points), self.edges
        sides, uses = np.unique(np.minimum(a, b).astype(np.int64) * count + np.maximum(a, b), return_counts=True)
        rim = np.unique(np.divmod(sides[uses == 1], count))
        near = cKDTree(self.points[rim]).query(self.points[rim], 4, distance_upper_bound=width)[1]
        near = rim[np.where(near < len(rim), near, near[:, :1])]
        is_other = self.pieces[near] != self.pieces[rim, None]
        return rim, near[np.arange(len(rim)), is_other.argmax(1)]

    def part(self, mask: Array) -> "WeldedSurface":
        """These points, and the triangles among them."""
        numbers = np.cumsum(mask, dtype=np.int32) - 1
        return WeldedSurface(self.points[mask], numbers[self.triangles[mask[self.triangles].all(1)]])

    def coarse(self, size: float) -> tuple["WeldedSurface", Array]:
        """Join neighbours within cubes of this size, but never two sheets. Also returns each point's new number."""
        cells, (a, b) = cell_numbers(self.points, size), self.edges
        inside = cells[a] == cells[b]
        groups = linked_groups(a[inside], b[inside], len(self.points))
        return WeldedSurface(means(self.points, groups, self.areas), _with_area(groups[self.triangles])), groups

    @property
    def edges(self) -> tuple[Array, Array]:
        """The two ends of each side of each triangle."""
        return self.triangles.ravel(), np.roll(self.triangles, 1, 1).ravel()

    @cached_property
    def pieces(self) -> Array:
        """[points]: the number of the loose part that each is in."""
        return linked_groups(*self.edges, len(self.points))

    @cached_property
    def areas(self) -> Array:
        """[points]: each one's share of the surface. It is never 0."""
        return self._summed(np.linalg.norm(self._crossed, axis=1) / 6) + _TINY

    @cached_property
    def normals(self) -> Array:
        """[points, 3], as the triangles are wound."""
        return unit(np.stack([self._summed(each) for each in self._crossed.T], 1) / self.areas[:, None])

    @cached_property
    def links(self) -> sparse.csr_array:
        """[points, points]: how well each edge conducts, so that fine and coarse triangles spread a value alike."""
        a, b = self.edges
        areas = np.linalg.norm(self._crossed, axis=1).repeat(3) / 3
        conducts = areas / (((self.points[a] - self.points[b]) ** 2).sum(1) + _TINY)
        links = sparse.csr_array((conducts, (a, b)), shape=(len(self.points),) * 2)
        return links + links.T

    @cached_property
    def _crossed(self) -> Array:
        return environment.normals(self.points[self.triangles])

    def _summed(self, of_triangles: Array) -> Array:
        return np.bincount(self.triangles.ravel(), of_triangles.repeat(3), len(self.points))


def means(values: Array, groups: Array, weights: Array) -> Array:
    """[groups, n]: the weighted mean of the rows [rows, n] in each group."""
    shares = (weights / np.bincount(groups, weights)[groups]).astype(np.float32)
    return sparse.csr_array((shares, (groups, np.arange(len(groups))))) @ values


def bounds(points: Array, groups: Array) -> tuple[Array, Array]:
    """The lowest and the highest corner [groups, 3] of each group of points."""
    low, high = (np.full((3, groups.max() + 1), start, points.dtype) for start in (np.inf, -np.inf))
    for axis, places in enumerate(points.T):
        np.minimum.at(low[axis], groups, places)
        np.maximum.at(high[axis], groups, places)
    return low.T, high.T


def is_slim(points: Array) -> bool:
    """Whether they form a rod, a blade or a plate."""
    sizes = np.ptp(points @ np.linalg.eigh(np.cov(points.T))[1], axis=0)
    return bool(sizes.min() < _SLIM * sizes.max())


def cell_numbers(points: Array, size: float) -> Array:
    return np.rint((points - points.min(0)) / size).astype(np.int64) @ [1, 1 << 20, 1 << 40]


def linked_groups(a: Array, b: Array, count: int) -> Array:
    return connected_components(sparse.coo_array((np.ones(len(a), bool), (a, b)), (count, count)), directed=False)[1]


def _with_area(triangles: Array) -> Array:
    return triangles[(triangles != np.roll(triangles, 1, 1)).all(1)]
