"""What is worn but is no second skin: skirts, and loose parts such as hats, packs and buttons."""

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import cKDTree

from ...motion.rotations import Array, unit
from ...retarget.roles.anatomy import SIDES
from .limbs import fade
from .shares import LimbShares
from .surface import WeldedSurface, bounds, linked_groups, means
from .voxels import surface_points

# Lengths are in heights of the body.
_SMALL, _LARGEST_PROP = 0.1, 0.45
_SNUG = 0.012  # A part that is on average this close to the body is clothing.
_ALL_ROUND = 0.4  # The mean of the directions from a bone to a part around it is shorter than this.
_MAJORITY = 0.6
_CROTCH = 0.08  # Below the hip joints.
_SKIRT_BLEND = 0.09  # To either side of the middle.
_FUSED_EDGES = 12
_BELOW_ARMPIT = 0.8  # From the shoulder, in lengths of the upper arm.
_PROUD = 0.75


def join_skirt(shares: LimbShares) -> None:
    """Cloth that spans the two legs goes gradually from one to the other. Legs that only touch do not."""
    surface, (left, right), values = shares.surface, shares.limbs[-2:], shares.values
    a, b = surface.links.nonzero()
    middle = (2 * surface.points - left.away(surface.points) - right.away(surface.points)) / 2
    across, ahead = (surface.points - middle)[:, 0], (surface.points - middle)[:, 2]
    below = left.joints[0, 1] - surface.points[:, 1]
    is_low = (below > _CROTCH) & (values[:, [0, -2, -1]].sum(1) > 0.5)
    a, b = a[is_low[a] & is_low[b]], b[is_low[a] & is_low[b]]
    parts = linked_groups(a, b, len(values))
    on_both = np.minimum(*(np.bincount(parts, values[:, leg] > 0.5) for leg in (-2, -1))) > 0  # A tail is on neither.
    crossing = (across[a] > 0) & (across[b] <= 0) & on_both[parts[a]]
    seam = np.unique([a[crossing], b[crossing]])
    if not len(seam) or not len(seam := seam[_stands_proud(surface, seam, ahead)]):
        return
    a, b = surface.links.nonzero()
    graph = sparse.csr_array(
        (np.linalg.norm(surface.points[a] - surface.points[b], axis=1), (a, b)), surface.links.shape
    )
    far = dijkstra(graph, indices=seam, min_only=True, limit=2 * _SKIRT_BLEND)
    to_left, wanted = fade(across, -_SKIRT_BLEND, _SKIRT_BLEND), values.copy()
    wanted[:, 0] *= fade(below, 2 * _CROTCH, 0)
    wanted[:, -2:] = (values[:, [0, -2, -1]].sum(1) - wanted[:, 0])[:, None] * np.c_[to_left, 1 - to_left]
    values += fade(far, 2 * _SKIRT_BLEND, _SKIRT_BLEND)[:, None] * (wanted - values)


def fused_arms(shares: LimbShares) -> list[str]:
    """The sides on which the skin of an arm runs on into the body, well below the armpit."""
    owners, points, (a, b) = shares.values.argmax(1), shares.surface.points, shares.surface.links.nonzero()
    found = []
    for number, side in enumerate(SIDES, 3):
        shoulder, elbow = shares.limbs[number].joints[:2]
        border = points[a[(owners[a] == number) & (owners[b] != number)]]
        if (
            np.linalg.norm(border - shoulder, axis=1) > _BELOW_ARMPIT * np.linalg.norm(elbow - shoulder)
        ).sum() > _FUSED_EDGES:
            found.append(side)
    return found


def settle_props(shares: LimbShares) -> Array:
    """Give each loose part that stands off the body to one limb. Return [pieces]: whether each is rigid."""
    surface, values = shares.surface, shares.values
    pieces, sizes = surface.pieces, np.ptp(bounds(surface.points, surface.pieces), axis=0).max(1)
    is_body = _surrounds_a_bone(shares)
    body = surface.part(is_body[pieces])
    if not len(body.triangles):
        return np.zeros(len(sizes), bool)
    stands_off = means(_gaps(surface.points, body)[:, None], pieces, surface.areas)[:, 0] > _SNUG
    owned = means(values, pieces, surface.areas)
    is_prop = ~is_body & stands_off & (owned.max(1) > _MAJORITY)
    values[is_prop[pieces]] = np.eye(len(shares.limbs))[owned.argmax(1)[pieces[is_prop[pieces]]]]
    return ~is_body & (sizes < np.where(is_prop, _LARGEST_PROP, _SMALL))


def _stands_proud(surface: WeldedSurface, seam: Array, ahead: Array) -> Array:
    """[seam]: whether a point is about as far out from the legs as its part is there. In a crease it is not."""
    levels = np.unique(np.rint(surface.points[:, 1] / _SKIRT_BLEND), return_inverse=True)[1]
    bands = np.unique((surface.pieces * (levels.max() + 1) + levels) * 2 + (ahead > 0), return_inverse=True)[1]
    furthest = ndimage.maximum(np.abs(ahead), bands, bands[seam])
    return np.abs(ahead[seam]) > _PROUD * furthest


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
