"""What is worn but is no second skin: skirts, and loose parts such as hats, packs and buttons."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ...motion.rotations import Array, unit
from .limbs import fade
from .shares import LimbShares
from .surface import WeldedSurface, means
from .voxels import surface_points

# Lengths are in heights of the body.
_SMALL, _LARGEST_PROP = 0.1, 0.45
_SNUG = 0.012  # A part that is on average this close to the body is clothing.
_ALL_ROUND = 0.4  # The mean of the directions from a bone to a part around it is shorter than this.
_MAJORITY = 0.6
_SKIRT_BLEND = 0.09


def join_skirt(shares: LimbShares) -> None:
    """Cloth that spans the two legs goes gradually from one to the other. Legs that only touch do not."""
    surface, (left, right), values = shares.surface, shares.limbs[-2:], shares.values
    a, b = surface.links.nonzero()
    lead, on_legs = values[:, -2] - values[:, -1], values[:, -2:].sum(1)
    crossing = (lead[a] > 0) & (lead[b] <= 0) & (np.minimum(on_legs[a], on_legs[b]) > 0.5)
    a, b = a[crossing], b[crossing]
    middles, radius = (surface.points[a] + surface.points[b]) / 2, np.mean(shares.radii[-2:])
    offsets = (left.away(middles) + right.away(middles)) / 2
    is_cloth = (np.abs(offsets[:, 2]) > 0.6 * radius) & (middles[:, 1] < left.joints[0, 1] - 1.5 * radius)
    if not is_cloth.any():
        return
    rows, columns = surface.links.nonzero()
    lengths = np.linalg.norm(surface.points[rows] - surface.points[columns], axis=1)
    graph = sparse.csr_array((lengths, (rows, columns)), shape=surface.links.shape)
    far = dijkstra(graph, indices=np.unique([a[is_cloth], b[is_cloth]]), min_only=True, limit=2 * _SKIRT_BLEND)
    cloth = np.flatnonzero(np.isfinite(far))
    points = surface.points[cloth]
    across = points[:, 0] - (points - left.away(points) + points - right.away(points))[:, 0] / 2
    to_left = fade(across, -_SKIRT_BLEND, _SKIRT_BLEND)
    blended = on_legs[cloth, None] * np.c_[to_left, 1 - to_left]
    values[cloth, -2:] += fade(far[cloth], 2 * _SKIRT_BLEND, _SKIRT_BLEND)[:, None] * (blended - values[cloth, -2:])


def settle_props(shares: LimbShares) -> Array:
    """Give each loose part that stands off the body to one limb. Return [pieces]: whether each is rigid."""
    surface, values = shares.surface, shares.values
    pieces, numbers = surface.pieces, np.arange(surface.pieces.max() + 1)
    ends = [
        [extreme(axis, pieces, numbers) for axis in surface.points.T] for extreme in (ndimage.minimum, ndimage.maximum)
    ]
    sizes = np.ptp(ends, axis=0).max(0)
    is_body = _surrounds_a_bone(shares)
    body = surface.part(is_body[pieces])
    if not len(body.triangles):
        return np.zeros(len(numbers), bool)
    stands_off = means(_gaps(surface.points, body)[:, None], pieces, surface.areas)[:, 0] > _SNUG
    owned = means(values, pieces, surface.areas)
    is_prop = ~is_body & stands_off & (owned.max(1) > _MAJORITY)
    values[is_prop[pieces]] = np.eye(len(shares.limbs))[owned.argmax(1)[pieces[is_prop[pieces]]]]
    return ~is_body & (sizes < np.where(is_prop, _LARGEST_PROP, _SMALL))


def _surrounds_a_bone(shares: LimbShares) -> Array:
    """[pieces]. The head does not count, since hair and hats surround it too."""
    surface = shares.surface
    found, areas = np.zeros(surface.pieces.max() + 1, bool), np.bincount(surface.pieces, surface.areas)
    for number, limb in enumerate(shares.limbs):
        own = np.flatnonzero(shares.values[:, number] > 0.5)
        if len(own) and limb.roles != ("head",):
            pieces, groups = np.unique(surface.pieces[own], return_inverse=True)
            lean = np.linalg.norm(means(unit(limb.away(surface.points[own])), groups, surface.areas[own]), axis=1)
            found[pieces] |= (lean < _ALL_ROUND) & (np.bincount(groups, surface.areas[own]) > 0.02 * areas[pieces])
    return found


def _gaps(points: Array, body: WeldedSurface) -> Array:
    samples = np.concatenate([each for each, _ in surface_points(body.points, body.triangles, _SNUG)])
    return cKDTree(samples, balanced_tree=False).query(points, distance_upper_bound=4 * _SNUG)[0].clip(max=4 * _SNUG)
