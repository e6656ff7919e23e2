"""A surface as evenly spread points. Distances to it have no sign, so open meshes and flipped faces do no harm."""

import numpy as np

from ....motion import environment
from ....motion.rotations import Array

_MOST_POINTS = 80_000


class Cloud:
    def __init__(self, points: Array) -> None:
        from scipy.spatial import cKDTree  # It takes a while to load.

        self.points, self._tree = points, cKDTree(points, balanced_tree=False, compact_nodes=False)

    @classmethod
    def of(cls, corners: Array, spacing: float, middle: Array, radius: float) -> "Cloud":
        """Of triangles [n, 3, 3], within a cube. A large area gets a wider spacing."""
        corners = _within(corners.astype(float), middle, radius)
        area = np.linalg.norm(environment.normals(corners), axis=-1).sum() / 2
        spacing = max(spacing, float(np.sqrt(area / _MOST_POINTS)))
        owners, shares = environment.scattered(corners, spacing)
        points = np.einsum("nc,ncx->nx", shares, corners[owners])
        return cls(thinned(points[np.abs(points - middle).max(1, initial=0) <= radius], spacing / 2))

    def gaps(self, points: Array, most: float) -> Array:
        """[...]: how far `points` [..., 3] are from it, up to `most`."""
        return np.minimum(self._tree.query(points, distance_upper_bound=most)[0], most)


def thinned(points: Array, spacing: float) -> Array:
    """One point for each cube of this size."""
    return points[environment.one_a_cube(points, spacing)[0]]


def _within(corners: Array, middle: Array, radius: float) -> Array:
    """The triangles that may reach into the cube. Large ones are halved until little of them is outside."""
    kept = [np.zeros((0, 3, 3))]
    while len(corners := corners[((corners.max(1) >= middle - radius) & (corners.min(1) <= middle + radius)).all(1)]):
        edges = np.linalg.norm(corners - np.roll(corners, -1, 1), axis=-1)
        is_small = edges.max(1) < radius / 2
        kept.append(corners[is_small])
        order = (edges[~is_small].argmax(1)[:, None] + np.arange(3)) % 3
        a, b, c = np.take_along_axis(corners[~is_small], order[..., None], 1).swapaxes(0, 1)
        corners = np.concatenate([np.stack([a, (a + b) / 2, c], 1), np.stack([(a + b) / 2, b, c], 1)])
    return np.concatenate(kept)
