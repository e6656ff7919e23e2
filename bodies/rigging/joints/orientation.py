"""The ways that a mesh may be standing: a body is its own mirror image, and is long from head to foot."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import ConvexHull, KDTree, QhullError

from ....motion.rotations import Array, unit
from .surface import MeshSurface

SYMMETRIC = 0.6  # With less symmetry, the body is posed, and its mirror plane is only rough.
_PLAIN = 0.76  # With less, more planes are tried.
_MOST = 8
_TRIED, _ROUNDS = 500, 12  # The points that are mirrored, and how often the plane is moved.
_MATCH = 0.012  # Of the mesh's size: a mirrored point this near the surface has found its twin.
_ON_SOLE = 0.003  # Of the height.
_RIVAL = 0.8  # A plane with this share of the best one's symmetry is tried too.
_ALIGNED, _ALIKE, _SOLE_TILT, _ROUGHLY = np.cos(np.radians([2.5, 10, 30, 25]))


@dataclass(frozen=True, eq=False)
class Upright:
    """Which of its two ways the character faces is left open."""

    axes: Array  # [3, 3], in columns: left, up and forward.
    middle: float  # The place of the mirror plane along left.
    symmetry: float  # The share of the surface that has a twin.


def uprights(surface: MeshSurface, likely: Array) -> list[Upright]:
    """The likeliest first. `likely` has the usual left, up and forward."""
    points = surface.samples
    tree, found = KDTree(points), list[Upright]()
    main = np.linalg.eigh(np.cov(points.T))[1].T
    planes = [_mirror(tree, surface.size, start, likely) for start in (*likely.T, *main)]
    if max(plane[2] for plane in planes) < _PLAIN:  # A prop or a pose has turned the main axes.
        starts = [unit(main[k] + lean * main[k - 1]) for k in range(3) for lean in (-1, 1)]
        planes += [_mirror(tree, surface.size, start, likely) for start in (*starts, *(each[0] for each in planes))]
    planes.sort(key=lambda plane: -plane[2])
    for left, middle, symmetry in planes:
        if symmetry >= _RIVAL * planes[0][2] and all(abs(left @ each.axes[:, 0]) < _ALIKE for each in found):
            ups = _ups(points, left, likely)
            found += [Upright(np.c_[left, up, np.cross(left, up)], middle, symmetry) for up in ups]

    def promise(each: Upright) -> float:
        up = each.axes[:, 1]
        return each.symmetry + 0.2 * (up @ likely[:, 1] > _ALIGNED) + 0.1 * np.ptp(points @ up) / surface.size

    found = sorted(found, key=promise, reverse=True)[:_MOST]
    if all(np.abs(each.axes.T @ likely).diagonal().min() < _ALIKE for each in found):  # A pose can hide all symmetry.
        found.append(Upright(likely, float(np.median(points @ likely[:, 0])), 0))
    return found


def _mirror(tree: KDTree, size: float, normal: Array, likely: Array) -> tuple[Array, float, float]:
    """Move a plane until the points' mirror images lie on the surface. Give its normal, its place and their share."""
    points = tree.data[:_TRIED]
    place = float(np.median(tree.data @ normal))
    for reach in size * _MATCH * np.geomspace(5, 1, _ROUNDS):
        gaps, nearest = tree.query(points - 2 * np.outer(points @ normal - place, normal), eps=0.5)
        twins, weights = tree.data[nearest], 1 / (1 + (gaps / reach) ** 2) ** 2
        centre = np.average(points + twins, 0, weights) / 2
        pairs = (weights[:, None] * (points - centre)).T @ (twins - centre)
        normal = np.linalg.eigh(pairs + pairs.T)[1][:, 0]
        place = float(centre @ normal)
    symmetry = float(np.exp(-((gaps / (size * _MATCH)) ** 2)).mean())
    nearest_axis = likely[:, np.abs(normal @ likely).argmax()]
    if abs(normal @ nearest_axis) > (_ALIGNED if symmetry > SYMMETRIC else _ALIKE):
        normal, place = nearest_axis, float(centre @ nearest_axis)
    return normal, place, symmetry


def _ups(points: Array, left: Array, likely: Array) -> list[Array]:
    """Four directions in the mirror plane: along the space's own axes if the body is, or else square to the soles."""
    flat: Array = points - np.outer(points @ left, left)
    longest = np.linalg.eigh(np.cov(flat.T))[1][:, -1]
    ups = []
    for rough in (longest, -longest, np.cross(left, longest), np.cross(longest, left)):
        cosines = rough @ likely
        axis = likely[:, np.abs(cosines).argmax()] * np.sign(cosines[np.abs(cosines).argmax()])
        in_plane = axis - left * (axis @ left)
        is_aligned = np.linalg.norm(in_plane) > _ALIGNED and axis @ rough > _ROUGHLY
        ups.append(unit(in_plane) if is_aligned else _on_soles(points, left, rough))
    return ups


def _on_soles(points: Array, left: Array, up: Array) -> Array:
    """Seen from the side, the soles are the edge under the body that most of the surface lies on."""
    plane = np.c_[np.cross(left, up), up]
    try:
        hull = ConvexHull(points @ plane)
    except QhullError:  # The mesh is flat.
        return up
    edges = hull.equations[-hull.equations[:, 1] > _SOLE_TILT]
    touching = (hull.points @ edges[:, :2].T + edges[:, 2] > -_ON_SOLE * np.ptp(hull.points[:, 1])).sum(0)
    touching = touching * edges[:, 1] ** 8  # The more an edge is tilted, the more must lie on it.
    return -plane @ edges[touching.argmax(), :2] if len(edges) else up
