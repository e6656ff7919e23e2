"""Shares a mesh's volume out among its limbs, so that all layers of clothing at one place get the same answer.

Each limb floods outwards from its bones. Thick parts are quick to cross, and thin ones, surfaces and air are slow. So
two floods meet where the body narrows, or where an arm only touches the trunk.
"""

from collections.abc import Sequence
from itertools import product

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ...motion.rotations import Array
from .limbs import BoneChain, fade
from .surface import WeldedSurface
from .voxels import Voxels

_MOST_VOXELS = 150_000  # Solid ones. A stout body gets larger voxels.
_SURFACE_COST, _AIR_COST = 3.0, 8.0  # To cross one voxel. Inside, it costs 1 over the depth in voxels.
_JOINED = (1.8, 2.6)  # A limb is one flesh with its parent up to about this many radii from its first joint.
_MOST_STEPS = 200


class FloodedVolume:
    def __init__(self, surface: WeldedSurface, limbs: Sequence[BoneChain], size: float) -> None:
        grid = Voxels.of(surface.points, surface.triangles, size)
        if (crowding := grid.solid.sum() / _MOST_VOXELS) > 1:
            grid = Voxels.of(surface.points, surface.triangles, size * crowding ** (1 / 3))
        self.size, self._grid, self._limbs = grid.size, grid, limbs
        used = grid.solid.copy()
        used[grid.cells(surface.points)] = True
        used = ndimage.binary_dilation(used)
        self._centres, self._numbers = grid.centres(used), np.full(used.shape, -1, np.int32)
        self._numbers[used] = np.arange(len(self._centres))
        self._pairs = _neighbours(self._numbers)
        self._owners = self._flood(used)
        self.radii = [self._radius(number) for number in range(len(limbs))]

    def shares(self, points: Array) -> Array:
        """[points, limbs]. A row sums to 1. The points must be within a voxel of the surface."""
        field, grid = self._softened(), self._grid
        nearest = self._numbers[grid.cells(points)]
        if (outside := nearest < 0).any():
            nearest[outside] = cKDTree(self._centres).query(points[outside])[1]
        own = field[nearest]
        sums, total = 1e-3 * own, np.full(len(points), 1e-3, np.float32)
        low = np.floor((points - grid.origin) / grid.size) * grid.size + grid.origin
        for corner in product((0, grid.size), repeat=3):
            numbers = self._numbers[grid.cells(low + corner)]
            is_alike = (numbers >= 0) & (np.abs(field[numbers] - own).max(1) < 0.5)  # Not across a contact.
            weight = is_alike * (1 - np.abs(points - low - corner) / grid.size).prod(1)
            sums += weight[:, None] * field[numbers]
            total += weight
        return sums / total[:, None]

    def _flood(self, used: Array) -> Array:
        """[voxels]: the limb that reaches each first."""
        grid, (a, b), count = self._grid, self._pairs, len(self._centres)
        depth = ndimage.distance_transform_edt(grid.solid & ~grid.shell)[used]
        costs = np.where(depth > 0, 1 / depth.clip(1), np.where(grid.shell[used], _SURFACE_COST, _AIR_COST))
        solid = np.flatnonzero(grid.solid[used]) if grid.solid.any() else np.arange(count)
        tree, owners = cKDTree(self._centres[solid], balanced_tree=False), np.full(count, -1)
        for number, limb in enumerate(self._limbs):
            owners[solid[tree.query(limb.core)[1]]] = number
        graph = sparse.csr_array((costs[a] + costs[b], (a, b)), shape=(count, count))
        seeds = np.flatnonzero(owners >= 0)
        sources = dijkstra(graph, directed=False, indices=seeds, return_predecessors=True, min_only=True)[2]
        owners = owners[sources.clip(0)]
        if (afloat := sources < 0).any():
            owners[afloat] = owners[~afloat][cKDTree(self._centres[~afloat]).query(self._centres[afloat])[1]]
        for number, limb in enumerate(self._limbs):
            is_behind = (self._centres - limb.joints[0]) @ limb.onward < 0
            is_near = np.linalg.norm(self._centres - limb.joints[0], axis=1) < np.linalg.norm(
                np.ptp(limb.joints[:2], axis=0)
            )
            owners[(owners == number) & is_behind & is_near] = limb.parent
        return owners

    def _radius(self, number: int) -> float:
        """How thick a limb is along its first bone."""
        limb = self._limbs[number]
        bone, places = limb.joints[1] - limb.joints[0], self._centres[self._owners == number] - limb.joints[0]
        along = places @ bone / max(bone @ bone, 1e-12)
        across = np.linalg.norm(places - along[:, None] * bone, axis=1)[(along > 0) & (along < 0.6)]
        return max(float(np.median(across)) * 2**0.5 - self.size if len(across) else 0, self.size)

    def _softened(self) -> Array:
        """[voxels, limbs]: each limb fades into its parent around the joint between them, and nowhere else."""
        (a, b), owners = self._pairs, self._owners
        field = np.eye(len(self._limbs), dtype=np.float32)[owners]
        for number, limb in list(enumerate(self._limbs))[1:]:
            radius = self.radii[number]
            far = np.linalg.norm(self._centres - limb.joints[0], axis=1) / radius
            is_near = (far < _JOINED[1] + 3 * limb.softness) & np.isin(owners, (number, limb.parent))
            near, kept = np.flatnonzero(is_near), is_near[a] & is_near[b]
            ends = np.searchsorted(near, a[kept]), np.searchsorted(near, b[kept])
            flow = np.where(owners[a[kept]] == owners[b[kept]], 1, 1 - fade(far[a[kept]], *_JOINED)) / 7
            links = sparse.csr_array((flow, ends), shape=(len(near),) * 2)
            links = links + links.T
            step, share = links + sparse.diags_array(1 - links.sum(1)), (owners[near] == number).astype(float)
            for _ in range(min(round(3.5 * (limb.softness * radius / self.size) ** 2), _MOST_STEPS)):
                share = step @ share
            is_own = owners[near] == number
            moved = np.where(is_own, (share - 1) * field[near, number], share * field[near, limb.parent])
            field[near, number] += moved
            field[near, limb.parent] -= moved
        return field


def _neighbours(numbers: Array) -> tuple[Array, Array]:
    """The pairs of voxels that share a face."""
    turned = [np.moveaxis(numbers, axis, 0) for axis in range(3)]
    pairs = [(each[:-1][both], each[1:][both]) for each in turned for both in [(each[:-1] >= 0) & (each[1:] >= 0)]]
    a, b = np.concatenate(pairs, 1)
    return a, b
