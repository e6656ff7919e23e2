"""A solid grid of voxels for any triangles: open, overlapping, in loose parts, or with flipped normals."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product

import numpy as np
from scipy import ndimage

from ...motion.rotations import Array

_MARGIN = 2  # Empty voxels around the mesh.
_SAMPLES_A_VOXEL = 2  # Along each edge of a triangle.
_BATCH = 500_000  # Points at once, which bounds the memory.
_MOST_WAYS_OUT = 2  # Of 26. An open sleeve has two. The gap under a lowered arm has four or more.


@dataclass(frozen=True, eq=False)
class Voxels:
    origin: Array  # [3]: the centre of the first voxel.
    size: float  # The edge of one.
    shell: Array  # [x, y, z], bool: the voxels that a triangle passes through.

    @classmethod
    def of(cls, vertices: Array, faces: Array, size: float) -> "Voxels":
        """`faces` are triangles. The grid is centred on the mesh, so a symmetric mesh has a symmetric grid."""
        low, high = vertices.min(0), vertices.max(0)
        shape = 2 * (np.ceil((high - low) / (2 * size)).astype(int) + _MARGIN) + 1
        voxels = cls((low + high - (shape - 1) * size) / 2, size, np.zeros(shape, bool))
        for points, _ in surface_points(vertices, faces, size / _SAMPLES_A_VOXEL):
            voxels.shell[voxels.cells(points)] = True
        return voxels

    @cached_property
    def solid(self) -> Array:
        """[x, y, z], bool: the shell, and all that it hides from nearly every direction."""
        ways_out = np.zeros(self.shell.shape, np.uint8)
        for step in product((-1, 0, 1), repeat=3):
            if any(step):
                ways_out += ~_shadow(self.shell, step)
        return ndimage.binary_fill_holes(self.shell | (ways_out <= _MOST_WAYS_OUT))

    @cached_property
    def depth(self) -> Array:
        """[x, y, z]: how far below the surface each voxel is, in the mesh's units. It is 0 outside."""
        return (ndimage.distance_transform_edt(self.solid) - 0.5).clip(min=0).astype(np.float32) * self.size

    def cells(self, points: Array) -> tuple[Array, ...]:
        """An index into the grids for points [..., 3]. One beyond the grid gets the nearest voxel, which is empty."""
        cells = np.rint((points - self.origin) / self.size).astype(np.int32).clip(0, np.array(self.shell.shape) - 1)
        return tuple(np.moveaxis(cells, -1, 0))

    def centres(self, mask: Array) -> Array:
        """[voxels, 3], for a mask such as `solid`."""
        return np.argwhere(mask) * self.size + self.origin


def surface_points(vertices: Array, faces: Array, spacing: float) -> Iterator[tuple[Array, Array]]:
    """Yield batches of points [n, 3] that cover the triangles at most `spacing` apart, with their triangles [n]."""
    for start in range(0, len(faces), _BATCH):
        corners = vertices[faces[start : start + _BATCH]].astype(np.float32)
        opposite = np.linalg.norm(np.roll(corners, 1, 1) - np.roll(corners, 2, 1), axis=2)
        # Rows run along the shortest edge, so that a sliver takes few points.
        order = (opposite.argmin(1)[:, None] + np.arange(3)) % 3
        corners = np.take_along_axis(corners, order[..., None], 1)
        steps = np.ceil(np.c_[opposite.max(1), opposite.min(1)] / spacing).clip(min=1).astype(np.int64)
        kinds = steps @ [1 << 32, 1]
        by_kind = np.argsort(kinds, kind="stable")
        for alike in np.split(by_kind, np.flatnonzero(np.diff(kinds[by_kind])) + 1):
            shares = _shares(*steps[alike[0]])
            for some in np.array_split(alike, min(len(alike), 1 + len(alike) * len(shares) // _BATCH)):
                yield (shares @ corners[some]).reshape(-1, 3), start + some.repeat(len(shares))


def _shares(rows: int, columns: int) -> Array:
    """Barycentric coordinates [n, 3], in rows from the first corner to the opposite edge."""
    down = np.linspace(0, 1, rows + 1)
    counts = np.ceil(down * columns).astype(int) + 1
    across = (np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts)) / (counts - 1).clip(1).repeat(counts)
    down = down.repeat(counts)
    return np.c_[1 - down, down * (1 - across), down * across].astype(np.float32)


def _shadow(shell: Array, step: tuple[int, ...]) -> Array:
    """The voxels that light does not reach when it travels by this step."""
    axis = int(np.flatnonzero(step)[0])
    shadow = shell.copy()
    layers = np.moveaxis(shadow, axis, 0)[:: step[axis]]
    spans = {-1: slice(None, -1), 0: slice(None), 1: slice(1, None)}
    sideways = [each for number, each in enumerate(step) if number != axis]
    to, come = (tuple(spans[sign * each] for each in sideways) for sign in (1, -1))
    for before, layer in pairwise(layers):
        layer[to] |= before[come]
    return shadow
