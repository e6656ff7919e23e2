"""A mesh stood upright and filled, with the measurements that find its limbs.

Here x is left, y up and z forward. The mesh is 1 tall, stands on y = 0, and has its mirror plane at x = 0.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from ....motion.rotations import Array, unit
from ..voxels import Voxels
from .orientation import Upright
from .surface import MeshSurface

ROUGH, FINE = 80, 150  # Voxels to the height.
_MOST_VOXELS = 1_500_000
_HIGHEST_PLINTH, _NARROWEST_PLINTH = 0.35, 0.075  # The latter is a radius, which two feet together stay under.
_PEELS = (0.0, 0.3, 0.5, 0.7, 0.85)  # Shares of a limb's radius that are peeled off until it comes free.


@dataclass(frozen=True)
class Slice:
    """A cut across a limb."""

    centre: Array
    radius: float  # Of the largest ball inside.
    girth: float  # The radius of a circle with the cut's spread. It is infinite if the limb touches something.


@dataclass(frozen=True, eq=False)
class Volume:
    source: MeshSurface  # In the mesh's own space.
    upright: Upright
    floor: float  # Along up, in the mesh's own space.
    detail: int = ROUGH
    is_cut: bool = False  # Off a plinth, which leaves the soles open.

    @classmethod
    def of(cls, source: MeshSurface, upright: Upright) -> "Volume":
        """Without the plinth that it may stand on."""
        whole = cls(source, upright, float((source.vertices @ upright.axes[:, 1]).min()))
        plinth = whole._plinth_top()
        return replace(whole, floor=whole.floor + plinth * whole.height, is_cut=True) if plinth else whole

    @cached_property
    def height(self) -> float:
        tallest = float((self.source.vertices @ self.upright.axes[:, 1]).max())
        return max(tallest - self.floor, 1e-3 * self.source.size)

    def turned_round(self) -> "Volume":
        upright = replace(self.upright, axes=self.upright.axes * (-1, 1, -1), middle=-self.upright.middle)
        return replace(self, upright=upright)

    def to_mesh(self, point: Array) -> Array:
        return self.upright.axes @ (point * self.height + (self.upright.middle, self.floor, 0))

    def from_mesh(self, points: Array) -> Array:
        return (points @ self.upright.axes - (self.upright.middle, self.floor, 0)) / self.height

    def stood(self, surface: MeshSurface) -> MeshSurface:
        """A surface of the mesh's space in this one, without what is below the floor."""
        vertices = self.from_mesh(surface.vertices)
        is_above = (vertices[:, 1] > 0.002)[surface.triangles].any(1) | (vertices[:, 1].min() > -1e-6)
        vertices[:, 1] = vertices[:, 1].clip(min=0)
        return MeshSurface(vertices, surface.triangles).only(is_above)

    @cached_property
    def surface(self) -> MeshSurface:
        return self.stood(self.source)

    @cached_property
    def voxels(self) -> Voxels:
        vertices = self.surface.vertices
        extent = np.ptp(vertices, axis=0)
        size = max(1 / self.detail, extent.max() / (4 * self.detail), np.cbrt(extent.prod() / _MOST_VOXELS))
        voxels = Voxels.of(vertices, self.surface.triangles, float(size))
        if self.is_cut:
            soles = voxels.cells(np.zeros(3))[1]
            voxels.shell[:, soles] = ndimage.binary_fill_holes(voxels.shell[:, soles : soles + 2].any(1))
        return voxels

    @property
    def footing(self) -> float:
        """Up to 1 if the bottom is flatter than the top, as soles are. Down to -1 if it is the other way round."""
        heights = self.surface.samples[:, 1]
        bottom, top = (heights < 0.01).sum(), (heights > 0.99).sum()
        return 0.5 if self.is_cut else float((bottom - top) / max(bottom + top, 1))

    @cached_property
    def _thickness(self) -> Array:
        return self.voxels.depth.max(2)

    def thickness(self, x: Array | float, y: Array | float) -> Array:
        """Seen from the front, the radius of the largest ball behind each point. A cape has next to none."""
        places = np.stack(np.broadcast_arrays(x, y), -1)
        return self._read(self._thickness, places)

    def area(self, y: float) -> float:
        """Of the level cut at this height."""
        return float(self.voxels.solid[:, self.voxels.cells(np.array([0, y, 0]))[1]].sum() * self.voxels.size**2)

    def depth(self, points: Array) -> Array:
        """How far below the surface the points [..., 3] are."""
        return self._read(self.voxels.depth, points)

    def _read(self, grid: Array, points: Array) -> Array:
        cells = (points - self.voxels.origin[: grid.ndim]) / self.voxels.size
        return ndimage.map_coordinates(grid, cells.reshape(-1, grid.ndim).T, order=1).reshape(points.shape[:-1])

    def behind(self, place: Array, near: float | None = None) -> Array:
        """The point in the flesh behind a place [2] in the front view. Flesh at a z `near` this one is preferred."""
        zs = self.voxels.origin[2] + self.voxels.size * np.arange(self.voxels.shell.shape[2])
        depths = self.depth(np.c_[np.tile(place[:2], (len(zs), 1)), zs])
        if near is not None:
            depths = depths / (1 + ((zs - near) / 0.1) ** 2)
        if not depths.any():
            return np.append(place[:2], zs.mean() if near is None else near)
        runs = ndimage.label(depths > 0.6 * depths.max())[0]
        return np.append(place[:2], zs[runs == runs[depths.argmax()]].mean())

    def cut(self, point: Array, along: Array, reach: float) -> Slice | None:
        """Across the limb at this point, if one of a radius under `reach` can be told from what is around it."""
        first = unit(np.cross(along, np.eye(3)[np.abs(along).argmin()]))
        steps = np.arange(-np.ceil(2 * reach / self.voxels.size), np.ceil(2 * reach / self.voxels.size) + 1)
        flat = np.stack(np.meshgrid(steps, steps, indexing="ij"), -1) * self.voxels.size
        points = point + flat @ np.array([first, np.cross(unit(along), first)])
        depths, apart = self.depth(points), np.linalg.norm(flat, axis=-1)
        peaks = (depths == ndimage.maximum_filter(depths, 3)) * (apart < reach) * depths / (0.25 + apart / reach)
        if not peaks.any():
            return None
        peak = np.unravel_index(peaks.argmax(), peaks.shape)
        for peel in _PEELS:
            pieces = ndimage.label(depths > max(peel * depths[peak], 0.25 * self.voxels.size))[0]
            limb = pieces == pieces[peak]
            if pieces[peak] and limb[1:-1, 1:-1].sum() == limb.sum() and depths[limb].max() < 1.25 * depths[peak]:
                girth = np.inf if peel else np.sqrt(2 * points[limb].var(0).sum())
                return Slice(np.average(points[limb], 0, depths[limb]), float(depths[peak]), float(girth))
        return None

    def _plinth_top(self) -> float:
        """A plinth is a wide slab that narrows at once to the ankles. Without one, this is 0."""
        shell, size, bottom = self.voxels.shell, self.voxels.size, self.voxels.origin[1]
        layers = np.moveaxis(shell, 1, 0)[: int((_HIGHEST_PLINTH - bottom) / size)]
        radii = np.array([_widest_circle(layer) for layer in layers])
        radii, above = radii[:-3] * size, radii[3:] * size
        tops = np.flatnonzero((radii > _NARROWEST_PLINTH + size) & (above < 0.5 * radii))
        if not len(tops):
            return 0.0
        heights = self.surface.samples[:, 1]
        near = heights[np.abs(heights - bottom - tops[-1] * size) < 1.5 * size]
        return float(np.median(near)) + size / 4 if len(near) else 0.0


def _widest_circle(outline: Array) -> float:
    """Its radius in voxels, within the outlines of a layer."""
    filled = ndimage.binary_fill_holes(outline[ndimage.find_objects(outline * 1)[0]]) if outline.any() else outline
    return float(ndimage.distance_transform_edt(np.pad(filled, 1)).max())
