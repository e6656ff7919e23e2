"""The triangles that the joints are looked for in, without what is plainly no part of the character."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage

from ....motion import environment
from ....motion.rotations import Array, unit
from ...preview.raster import draw
from .layout import NoHumanoid

_SAMPLES = 30_000
_CLUMP_CELLS = 16  # Across the mesh. Parts that are a whole cell apart are separate clumps.
_LEAST_CLUMP = 0.1  # Of the largest one's area.
_MOST_TRIANGLES, _THINNED_CELLS = 120_000, 220
_MOST_AREA = 100  # In squares of its size, which bounds the time. A person has under 1, and a few with hair.
_DEPTH_STEPS = 4000  # What the rasteriser's values can hold.


@dataclass(frozen=True, eq=False)
class MeshSurface:
    vertices: Array  # [vertices, 3]
    triangles: Array  # [triangles, 3]

    @cached_property
    def normals(self) -> Array:
        """[triangles, 3], as long as twice the area."""
        return environment.normals(self.vertices[self.triangles])

    @cached_property
    def areas(self) -> Array:
        return np.linalg.norm(self.normals, axis=1) / 2

    @cached_property
    def size(self) -> float:
        return float(np.ptp(self.vertices, axis=0).max())

    @cached_property
    def samples(self) -> Array:
        """Points [n, 3] that are spread evenly over the area, in no order."""
        random = np.random.default_rng(0)
        chosen = random.choice(len(self.areas), _SAMPLES, p=self.areas / self.areas.sum())
        return np.einsum("nc,ncx->nx", random.dirichlet(np.ones(3), _SAMPLES), self.vertices[self.triangles[chosen]])

    def only(self, kept: Array) -> "MeshSurface":
        """These triangles, and the vertices that they use."""
        triangles, used = self.triangles[kept], np.zeros(len(self.vertices), bool)
        used[triangles] = True
        return MeshSurface(self.vertices[used], (used.cumsum() - 1)[triangles])

    def welded(self, cell: float) -> "MeshSurface":
        """Merge the vertices that share a cell of a grid."""
        cells = np.rint((self.vertices - self.vertices.min(0)) / cell).astype(np.int64)
        merged = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(0) + 1), return_inverse=True)[1]
        sums = np.column_stack([np.bincount(merged, each) for each in self.vertices.T])
        triangles = merged[self.triangles]
        is_whole = (triangles != np.roll(triangles, 1, 1)).all(1)
        return MeshSurface(sums / np.bincount(merged)[:, None], triangles).only(is_whole)

    def thinned(self) -> "MeshSurface":
        """Enough triangles for all but the fingers, which bounds the time."""
        return self if len(self.triangles) <= _MOST_TRIANGLES else self.welded(self.size / _THINNED_CELLS)

    def depths(self, pixels: int, centre: Array, side: float) -> Array:
        """Seen from +Z, the nearest surface's z in a square about `centre`, or NaN. Both faces of a triangle show."""
        x, y, z = self.vertices.T
        points = np.c_[(0.5 + (x - centre[0]) / side) * pixels, (0.5 - (y - centre[1]) / side) * pixels, -z]
        step = max(float(np.ptp(z)), 1e-6) / _DEPTH_STEPS
        both = np.concatenate([self.triangles, self.triangles[:, ::-1]])
        drawn = draw(points, (z - z.min()) / step, both, (pixels, pixels))
        return np.where(drawn < 0, np.nan, z.min() + drawn * step)


def character_in(vertices: Array, triangles: Array) -> MeshSurface:
    """Leave out broken triangles, a ground plane, and small things far away."""
    surface = MeshSurface(np.asarray(vertices, float).reshape(-1, 3), np.asarray(triangles, np.int64).reshape(-1, 3))
    surface = surface.only(np.isfinite(surface.vertices).all(1)[surface.triangles].all(1))
    if not surface.areas.any():
        raise NoHumanoid("it has no faces")
    if (is_ground := _ground(surface)).any() and surface.areas[~is_ground].any():
        surface = surface.only(~is_ground)
    for _ in range(3):  # Each round has a finer grid, as the bounds shrink.
        if (is_near := _in_large_clumps(surface)).all() or not surface.areas[is_near].any():
            break
        surface = surface.only(is_near)
    if surface.areas.sum() > _MOST_AREA * surface.size**2:
        raise NoHumanoid("no body was found in its tangle of faces")
    return surface


def _ground(surface: MeshSurface) -> Array:
    """The triangles of one plane that has over a third of the area, with all the rest on one side of it."""
    most = surface.areas.argmax()
    normal, size = unit(surface.normals[most]), surface.size
    heights = (surface.vertices - surface.vertices[surface.triangles[most, 0]]) @ normal
    is_flat = (np.abs(heights) < 1e-4 * size)[surface.triangles].all(1)
    is_outermost = min(heights.max(), -heights.min()) < 0.05 * np.ptp(heights)
    return is_flat & (is_outermost and surface.areas[is_flat].sum() > surface.areas.sum() / 3)


def _in_large_clumps(surface: MeshSurface) -> Array:
    low, cell = surface.vertices.min(0), surface.size / _CLUMP_CELLS
    corners, samples = (tuple(((points - low) / cell).astype(int).T) for points in (surface.vertices, surface.samples))
    taken = np.zeros((_CLUMP_CELLS + 1,) * 3, bool)
    taken[corners] = taken[samples] = True
    clumps = ndimage.label(taken, np.ones((3, 3, 3)))[0][corners][surface.triangles[:, 0]]
    areas = np.bincount(clumps, surface.areas)
    return (areas >= _LEAST_CLUMP * areas.max())[clumps]
