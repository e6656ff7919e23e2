"""How much each point of a surface belongs to each limb: as the volume has it, corrected along the surface."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu
from scipy.spatial import cKDTree

from ...motion.rotations import Array, unit
from .limbs import BoneChain, fade
from .patches import Patches
from .surface import WeldedSurface, means
from .volume import FloodedVolume

_GRAIN = 0.8  # In voxels: a denser surface is solved at this size.
_SMOOTHING = 1.0  # In voxels.
_LEAST_TRUST = 1e-3
_MOST_PASSES = 30


class LimbShares:
    """It works on a coarse copy of a dense surface, which `refined` leads back from."""

    def __init__(self, surface: WeldedSurface, limbs: Sequence[BoneChain], size: float) -> None:
        self._fine, self.limbs = surface, limbs
        self.surface, self._groups = surface.coarse(_GRAIN * size)
        volume, points = FloodedVolume(surface, limbs, size), self.surface.points
        self.radii = volume.radii
        # A point of the surface asks just below itself, since what touches it from outside is another's.
        normals = self._outward_normals()
        found = volume.shares(points - 0.8 * volume.size * normals)
        owners = Patches(self.surface, limbs, volume.radii).without_strays(found.argmax(1))
        is_stray = owners != found.argmax(1)
        found[is_stray] = np.eye(len(limbs))[owners[is_stray]]
        away = np.zeros_like(points)
        for number, limb in enumerate(limbs):
            own = owners == number
            away[own] = points[own] - limb.core[cKDTree(limb.core).query(points[own])[1]]
        # A surface that faces a limb is not that limb's skin. It follows its own neighbours.
        trust = fade((unit(away) * normals).sum(1), -0.1, 0.5)
        trust = np.maximum(trust, fade(found.max(1), 0.98, 0.8) * 0.3)
        trust = np.where(is_stray, _LEAST_TRUST**2, trust + _LEAST_TRUST)
        self.values = self._spread(found, trust / (_SMOOTHING * volume.size) ** 2)

    def _spread(self, values: Array, hold: Array) -> Array:
        """Smooth values [points, n] along the surface, as far as 1 over the root of `hold` [points]."""
        links, held = self.surface.links.astype(float), hold * self.surface.areas
        system = (sparse.diags_array(links.sum(1) + held) - links).tocsc()
        solver = splu(system, "MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})
        return solver.solve(held[:, None] * values).clip(0, 1).astype(np.float32)

    def refined(self) -> Array:
        """[points, limbs], for the surface that was given."""
        values, members = self.values[self._groups], np.bincount(self._groups)[self._groups]
        mixed = np.flatnonzero((members > 2) & (values.max(1) < 0.999))
        if len(mixed):
            links = self._fine.links[mixed]
            for _ in range(min(int(np.median(members[mixed])), _MOST_PASSES)):
                values[mixed] = (links @ values + 1e-6 * values[mixed]) / (links.sum(1)[:, None] + 1e-6)
        return values / values.sum(1, keepdims=True)

    def fine_pieces(self) -> Array:
        """[points]: the piece of the coarse surface that each point of the given one is in."""
        return self.surface.pieces[self._groups]

    def _outward_normals(self) -> Array:
        """A loose part may be inside out. One whose triangles disagree has no normals to go by."""
        surface, cores = self.surface, np.concatenate([limb.core for limb in self.limbs])
        normals = means(self._fine.normals, self._groups, self._fine.areas)
        away = unit(surface.points - cores[cKDTree(cores).query(surface.points)[1]])
        votes = means((away * normals).sum(1, keepdims=True), surface.pieces, surface.areas)
        return normals * np.where(votes < -0.2, -1, 1)[surface.pieces]
