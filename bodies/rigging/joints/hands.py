"""Finds a hand's fingers. Distance from the wrist is measured on the skin, so fingers that touch stay apart."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra, minimum_spanning_tree
from scipy.spatial import KDTree

from ....motion.rotations import Array, swing, unit
from ....retarget.rig import FORWARD, LEFT, UP
from ....retarget.roles.names import FINGERS
from .surface import MeshSurface

# Lengths are in those of the hand.
_FURTHEST = 1.7  # What reaches further from the wrist is no hand, but a thigh or a prop.
_LONGEST_EDGE, _TOUCHING = 0.05, 0.04
_LEAST_FINGER, _LEVEL = 0.11, 0.025  # How far it must stand free, and the step in which that is measured.
_MOST_TRIANGLES = 30_000
_FINGER_JOINTS, _THUMB_JOINTS = (0, 0.45, 0.74, 1), (0, 0.37, 0.69, 1)  # Shares of the way from its base to its tip.
_IN_PALM = 0.11  # How far a knuckle lies behind the web between two fingers.
_CUFF = 0.3  # How much of the forearm is looked at too.
_THUMB_BEHIND = 0.18  # How far its middle is behind those of the fingers, at least.
_LEAST_WEB = 0.27  # The thumb comes free no nearer to the wrist.
_THUMB_BASE = 0.35  # Of the way from the wrist to where the thumb comes free.


@dataclass(frozen=True, eq=False)
class FoundHand:
    """Its keys are roles without the side."""

    heads: dict[str, Array]
    tips: dict[str, Array]
    palm: Array


def fingertip(surface: MeshSurface, wrist: Array, along: Array, usual: float) -> Array | None:
    """The far end of a hand whose length is about `usual`, unless it is one with something else."""
    skin = _skin(surface, wrist, along, usual)
    return None if skin is None else _far_end(skin.vertices, wrist, along)


def hand_of(surface: MeshSurface, wrist: Array, along: Array, usual: float, sign: int) -> FoundHand:
    """`sign` is 1 for the left hand and -1 for the right. A mitten, even with a thumb, gets no fingers."""
    palm, forearm = swing(sign * LEFT, along) @ -UP, along
    cuff = wrist - _CUFF * usual * forearm  # The wrist may be misplaced, and the thumb must not be cut off.
    if (skin := _skin(surface, cuff, forearm, (1 + _CUFF) * usual)) is None:
        return FoundHand({}, {"hand": wrist + usual * along}, palm)
    if len(ring := skin.vertices[np.abs((skin.vertices - wrist) @ along) < _LONGEST_EDGE * usual]) > 3:
        plane = _across(ring, along)[1]  # The skin shows the middle better than voxels that touch a thigh.
        flat = (ring - wrist) @ plane.T
        wrist = wrist + (flat.min(0) + flat.max(0)) / 2 @ plane * (np.ptp(flat, axis=0).max() < 0.6 * usual)
    tip = _far_end(skin.vertices, wrist, along)
    length, along = max(float(np.linalg.norm(tip - wrist)), usual / 4), unit(tip - wrist)
    points = skin.vertices[(skin.vertices - wrist) @ along > 0.2 * length]
    if len(points) > 3:
        spreads, axes = _across(points, along)
        if spreads[1] > 2 * spreads[0]:  # It is flat, and faces down, inwards or ahead.
            palm = axes[0] * np.sign(axes[0] @ (palm + 0.5 * FORWARD) or 1)

    lines = [line for line in _digits(skin, cuff, forearm, length) if (line[-1] - wrist) @ along > 0]
    if not 3 <= len(lines) <= len(FINGERS):
        return FoundHand({"hand": wrist}, {"hand": tip}, palm)
    lines.sort(key=lambda line: np.linalg.norm(line[[0, -1]] - wrist, axis=1).sum())
    has_thumb = len(lines) == len(FINGERS) or _is_thumb(lines[0], lines[1:], along, length)
    fingers = lines[has_thumb:]
    bases = np.array([line[min(2, len(line) - 1)] for line in fingers])
    across = _across(bases, along)[1][1]
    across *= np.sign(across @ (lines[0].mean(0) - bases.mean(0) if has_thumb else sign * np.cross(palm, along)) or 1)
    palm = sign * unit(np.cross(along, across))

    chains = {}
    if has_thumb:
        wrist = wrist - forearm * np.clip(_LEAST_WEB * length - (lines[0][0] - wrist) @ along, 0, _CUFF * usual)
        chains["thumb"] = _spaced(np.vstack([wrist + _THUMB_BASE * (lines[0][0] - wrist), lines[0]]), _THUMB_JOINTS)
    for name, number in zip(FINGERS[1:], np.argsort(-bases @ across), strict=False):
        line = fingers[number]
        back = unit(unit(line[0] - line[len(line) // 2]) + unit(wrist - line[0]))
        chains[name] = _spaced(np.vstack([line[0] + _IN_PALM * length * back, line]), _FINGER_JOINTS)
    heads = {f"{name}.{number + 1}": chain[number] for name, chain in chains.items() for number in range(3)}
    tips = {f"{name}.3": chain[3] for name, chain in chains.items()}
    return FoundHand({"hand": wrist, **heads}, {"hand": tip, **tips}, palm)


def _is_thumb(line: Array, others: list[Array], along: Array, length: float) -> bool:
    """A thumb begins and ends well before the fingers."""
    ends = np.mean([(other[0] + other[-1]) / 2 for other in others], 0)
    return bool((ends - (line[0] + line[-1]) / 2) @ along > _THUMB_BEHIND * length)


def _across(points: Array, along: Array) -> tuple[Array, Array]:
    """The least and the greatest spread square to `along`, and their directions [2, 3]."""
    first = unit(np.cross(along, np.eye(3)[np.abs(along).argmin()]))
    plane = np.array([first, np.cross(along, first)])
    spreads, axes = np.linalg.eigh(np.cov(plane @ points.T))
    return spreads, axes.T @ plane


def _far_end(points: Array, wrist: Array, along: Array) -> Array:
    far = np.linalg.norm(points - wrist, axis=1) + (points - wrist) @ along
    direction = unit(points[far >= 0.8 * far.max()].mean(0) - wrist)
    return wrist + direction * ((points - wrist) @ direction).max()


def _skin(surface: MeshSurface, wrist: Array, along: Array, usual: float) -> MeshSurface | None:
    """The pieces of surface beyond the wrist that end within a hand's reach, welded and in small triangles."""
    offsets = surface.vertices - wrist
    is_near = (offsets @ along > 0) & (np.linalg.norm(offsets, axis=1) < _FURTHEST * usual)
    near = surface.only(is_near[surface.triangles].any(1))
    if not len(near.triangles):
        return None
    near = near.welded(usual * (1e-3 if len(near.triangles) < _MOST_TRIANGLES else 0.012))
    if not len(near.triangles):
        return None
    pieces = connected_components(_edges(near), directed=False)[1]
    offsets = near.vertices - wrist
    is_far = (offsets @ along > 0) & (np.linalg.norm(offsets, axis=1) >= _FURTHEST * usual)
    is_at_hand = np.linalg.norm(np.cross(offsets, along), axis=1) < 0.25 * usual + 0.4 * offsets @ along
    is_kept = np.isin(pieces, pieces[is_at_hand]) & ~np.isin(pieces, pieces[is_far])
    skin = near.only(is_kept[near.triangles[:, 0]])
    if not len(skin.triangles) or ((skin.vertices - wrist) @ along).max() < 0.4 * usual:
        return None
    skin = _divided(skin, _LONGEST_EDGE * usual)
    return skin.only(((skin.vertices - wrist) @ along > 0)[skin.triangles].any(1))


def _divided(skin: MeshSurface, longest: float) -> MeshSurface:
    """Halve each triangle across its longest edge until that is short."""
    corners = skin.vertices[skin.triangles]
    while len(corners) < _MOST_TRIANGLES:
        edges = np.linalg.norm(corners - np.roll(corners, -1, 1), axis=2)
        if not (is_long := edges.max(1) > longest).any():
            break
        order = (edges[is_long].argmax(1)[:, None] + np.arange(3)) % 3
        first, second, third = np.take_along_axis(corners[is_long], order[..., None], 1).swapaxes(0, 1)
        halves = [np.stack([end, (first + second) / 2, third], 1) for end in (first, second)]
        corners = np.concatenate([corners[~is_long], *halves])
    return MeshSurface(corners.reshape(-1, 3), np.arange(3 * len(corners)).reshape(-1, 3)).welded(longest / 100)


def _edges(skin: MeshSurface) -> sparse.csr_matrix:
    return _graph(skin.vertices, skin.triangles.ravel(), np.roll(skin.triangles, 1, 1).ravel())


def _graph(points: Array, starts: Array, ends: Array) -> sparse.csr_matrix:
    starts, ends = np.divmod(np.unique(starts * len(points) + ends), len(points))
    lengths = np.linalg.norm(points[starts] - points[ends], axis=1) + 1e-9
    return sparse.csr_matrix((lengths, (starts, ends)), (len(points),) * 2)


def _joined(skin: MeshSurface, reach: float) -> sparse.csr_matrix:
    """The edges, with links between loose pieces where they touch most. A robot's finger then hangs on its knuckle."""
    points, graph = skin.vertices, _edges(skin)
    count, pieces = connected_components(graph, directed=False)
    if count == 1:
        return graph
    starts, ends = KDTree(points).query_pairs(reach, output_type="ndarray").T
    is_between = pieces[starts] != pieces[ends]
    starts, ends = starts[is_between], ends[is_between]
    pairs = tuple(np.sort([pieces[starts], pieces[ends]], 0))
    nearness = reach - np.linalg.norm(points[starts] - points[ends], axis=1)
    tree = minimum_spanning_tree(sparse.csr_matrix((-nearness, pairs), (count, count))).tocoo()
    is_kept = np.isin(pairs[0] * count + pairs[1], tree.row * count + tree.col)
    return graph + _graph(points, starts[is_kept], ends[is_kept])


def _digits(skin: MeshSurface, wrist: Array, along: Array, length: float) -> list[Array]:
    """The centre line [n, 3] of each part that stands free, from where it leaves the palm to its tip."""
    points, graph = skin.vertices, _joined(skin, _TOUCHING * length)
    ahead = (points - wrist) @ along
    sources = np.flatnonzero(ahead <= max(0.1 * length, ahead.min() + 0.05 * length))
    far = dijkstra(graph, False, sources, min_only=True) / length
    far[~np.isfinite(far)] = 0

    # Lower a level from the tips to the wrist. Each finger is an island until it meets another.
    islands: dict[int, Array] = {}  # By the vertex at its tip.
    ended: set[int] = set()
    for level in np.arange(min(far.max(), 2) - _LEVEL, _CUFF / 2, -_LEVEL):
        above = np.flatnonzero(far > level)
        labels = np.full(len(points), -1)
        labels[above] = connected_components(graph[above][:, above], directed=False)[1]
        by_height = above[np.argsort(-far[above])]
        tips = by_height[np.unique(labels[by_height], return_index=True)[1]]
        for tip in tips[far[tips] > level + _LEAST_FINGER]:
            if sum(labels[other] == labels[tip] for other in {*islands, tip}) > 1:
                ended.add(tip)
            elif tip not in ended:
                islands[tip] = np.flatnonzero(labels == labels[tip])
    return [_line(points[island], far[island]) for tip, island in islands.items() if far[tip] > 0.25 + _CUFF]


def _line(points: Array, far: Array) -> Array:
    rings = ((far - far.min()) / (2 * _LEVEL)).astype(int)
    centres = [points[rings == ring].mean(0) for ring in np.unique(rings)]
    return np.array([*centres, points[far > far.max() - _LEVEL].mean(0)])


def _spaced(line: Array, shares: tuple[float, ...]) -> Array:
    lengths = np.append(0, np.linalg.norm(np.diff(line, axis=0), axis=1).cumsum())
    return np.column_stack([np.interp(np.multiply(shares, lengths[-1]), lengths, each) for each in line.T])
