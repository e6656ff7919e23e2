"""Thins a symmetric mesh by collapsing edges. The vertices that are left keep their UVs, weights and shapes."""

import heapq
from collections import defaultdict
from itertools import combinations

import numpy as np

from .makehuman import Array
from .mesh import Faces

_EVENNESS = 0.004  # The cost of sliding a vertex along the surface, against that of leaving it.
_BORDER = 3.0  # The same for leaving a UV seam or a material's edge.
Corner = tuple[int, float, float]  # A vertex and its UV.


def thinned(faces: Faces, mirror: Array, poses: Array, importance: Array, triangles: int) -> Faces:
    """Leave this many triangles, paired into quads where they can be. The error is summed over all `poses`."""
    by_vertices = {frozenset(corners): face for face, corners in enumerate(faces.corners.tolist())}
    left = faces.where(poses[0][faces.corners, 0].mean(1) > 0)
    mirrored: dict[Corner, Corner] = {}
    quads = [
        [(vertex, *uv) for vertex, uv in zip(*face, strict=True)]
        for face in zip(left.corners.tolist(), left.uvs.tolist(), strict=True)
    ]
    for quad, images in zip(quads, mirror[left.corners].tolist(), strict=True):
        twin = by_vertices[frozenset(images)]
        uvs = dict(zip(faces.corners[twin].tolist(), faces.uvs[twin].tolist(), strict=True))
        mirrored |= {corner: (image, *uvs[image]) for corner, image in zip(quad, images, strict=True)}

    half = _Half(quads, left.materials, poses, importance)
    half.collapse_to(triangles // 2)
    kept = half.paired()
    kept += [([mirrored[corner] for corner in (face[0], *face[:0:-1])], material) for face, material in kept]
    corners = np.array([[*face, face[-1]][:4] for face, _ in kept])
    return Faces(corners[..., 0].astype(int), corners[..., 1:], np.array([material for _, material in kept]))


class _Half:
    def __init__(self, quads: list[list[Corner]], materials: Array, poses: Array, importance: Array) -> None:
        self.triangles = dict(enumerate([quad[k] for k in split] for quad in quads for split in ((0, 1, 2), (0, 2, 3))))
        self.materials, self.rest = materials.repeat(2).tolist(), poses[0]
        self.around: dict[int, set[int]] = defaultdict(set)
        for number in self.triangles:
            for vertex in self._vertices(number):
                self.around[vertex].add(number)
        self.borders = {a: {b for b in self._neighbours(a) if self._is_border(a, b)} for a in self.around}

        self.places = np.dstack([poses, np.ones(poses.shape[:2])]).transpose(1, 0, 2)
        corners = np.array([self._vertices(number) for number in self.triangles])
        normals = _normals(self.places[corners, :, :3].transpose(0, 2, 1, 3))
        self.quadrics = np.zeros(
            (*self.places.shape, 4)
        )  # The squared distance from the planes that a vertex stands for.
        for vertices in corners.T:
            self._add_planes(vertices, normals)
            for axis in np.eye(3):
                self._add_planes(vertices, np.broadcast_to(_EVENNESS**0.5 * axis, normals.shape))
        for a, others in self.borders.items():
            for b in sorted(others):
                across = np.cross(
                    self.places[b, :, :3] - self.places[a, :, :3], normals[min(self.around[a] & self.around[b])]
                )
                self._add_planes(np.array([a]), _BORDER**0.5 * _unit(across)[None])
        self.quadrics *= importance[:, None, None, None]

    def _add_planes(self, vertices: Array, normals: Array) -> None:
        planes = np.dstack([normals, -(normals * self.places[vertices, :, :3]).sum(-1)])
        np.add.at(self.quadrics, vertices, planes[..., None] * planes[..., None, :])

    def _vertices(self, triangle: int) -> list[int]:
        return [corner[0] for corner in self.triangles[triangle]]

    def _neighbours(self, vertex: int) -> set[int]:
        return {corner[0] for triangle in self.around[vertex] for corner in self.triangles[triangle]} - {vertex}

    def _is_border(self, a: int, b: int) -> bool:
        if len(shared := self.around[a] & self.around[b]) != 2:
            return True
        one, other = shared
        return (
            self.materials[one] != self.materials[other] or len({*self.triangles[one]} & {*self.triangles[other]}) != 2
        )

    def _moves(self, vertex: int) -> list[tuple[float, int]]:
        """Where a vertex may go, cheapest first. One on a border stays on it, and one where borders meet stays."""
        borders = self.borders[vertex]
        targets = sorted(borders if len(borders) == 2 else () if borders else self._neighbours(vertex))
        places = self.places[targets]
        costs = np.einsum("tpi,pij,tpj->t", places, self.quadrics[vertex], places)
        # Rounded, so that every machine builds the same mesh.
        return sorted(zip(np.round(np.log(costs + 1e-9), 2).tolist(), targets, strict=True))

    def _can_move(self, vertex: int, target: int) -> bool:
        """Not if that pinches the surface, or leaves a sliver, or folds a triangle over in space or in the UVs."""
        gone = self.around[vertex] & self.around[target]
        if len(self._neighbours(vertex) & self._neighbours(target)) != len(gone):
            return False
        moved = self._moved(vertex, target)
        if not moved or (self.borders[vertex] - {target}) & self.borders[target]:
            return False
        old, new = np.array([[self.triangles[number] for number in moved], list(moved.values())])
        before, after = (self.rest[each[..., 0].astype(int)] for each in (old, new))
        flat_before, flat_after = (_normals(each * (0, 1, 1))[:, 0] for each in (old, new))
        upright = ((_normals(before) * _normals(after)).sum(-1) > 0.4) & (flat_before * flat_after > 0)
        return bool((upright & (_plumpness(after) > np.minimum(0.12, 0.8 * _plumpness(before)))).all())

    def _moved(self, vertex: int, target: int) -> dict[int, list[Corner]]:
        gone, becomes = self.around[vertex] & self.around[target], {}
        for number in gone:
            corners = {corner[0]: corner for corner in self.triangles[number]}
            becomes[corners[vertex]] = corners[target]
        return {
            number: [becomes.get(each, each) for each in self.triangles[number]]
            for number in self.around[vertex] - gone
        }

    def collapse_to(self, count: int) -> None:
        versions = dict.fromkeys(self.around, 0)
        queue = [(cost, vertex, target, 0) for vertex in self.around for cost, target in self._moves(vertex)]
        heapq.heapify(queue)
        while len(self.triangles) > count:
            _, vertex, target, version = heapq.heappop(queue)
            if version != versions[vertex] or not self._can_move(vertex, target):
                continue
            neighbours, moved = self._neighbours(vertex), self._moved(vertex, target)
            for number in self.around[vertex] - moved.keys():
                for corner in self.triangles.pop(number):
                    self.around[corner[0]].discard(number)
            self.triangles |= moved
            self.around[target] |= moved.keys()
            self.quadrics[target] += self.quadrics[vertex]
            for other in self.borders[vertex]:
                self.borders[other] = (self.borders[other] | self.borders[vertex]) - {vertex, other}
            versions[vertex] = -1
            for other in neighbours:
                versions[other] += 1
                for cost, place in self._moves(other):
                    heapq.heappush(queue, (cost, other, place, versions[other]))

    def paired(self) -> list[tuple[list[Corner], int]]:
        """The faces and their materials, with the squarest pairs of triangles joined first."""
        pairs = []
        for a, b in {edge for number in self.triangles for edge in combinations(sorted(self._vertices(number)), 2)}:
            if not self._is_border(a, b):
                one, other = sorted(self.around[a] & self.around[b])
                (apex,), (far,) = (
                    [corner for corner in self.triangles[number] if corner[0] not in (a, b)] for number in (one, other)
                )
                at = self.triangles[one].index(apex)
                quad = [self.triangles[one][at - 1], apex, self.triangles[one][at - 2], far]
                places = self.rest[[corner[0] for corner in quad]]
                sides = _unit(np.roll(places, -1, 0) - places)
                turns = _unit(np.cross(sides, np.roll(sides, -1, 0)))
                skew = float(np.abs((sides * np.roll(sides, -1, 0)).sum(-1)).max())
                if skew < 0.9 and (turns @ turns.T).min() > 0.6:
                    pairs.append((round(skew, 3), one, other, quad))
        single, faces = dict(self.triangles), []
        for _, one, other, quad in sorted(pairs):
            if one in single and other in single:
                del single[one], single[other]
                faces.append((quad, self.materials[one]))
        return faces + [(triangle, self.materials[number]) for number, triangle in single.items()]


def _unit(vectors: Array) -> Array:
    return vectors / (np.sqrt((vectors**2).sum(-1, keepdims=True)) + 1e-30)


def _areas(triangles: Array) -> Array:
    """Twice the area of each [..., 3, 3], along its normal. np.cross takes three times as long on so few."""
    a, b = triangles[..., 1, :] - triangles[..., 0, :], triangles[..., 2, :] - triangles[..., 0, :]
    return a[..., [1, 2, 0]] * b[..., [2, 0, 1]] - a[..., [2, 0, 1]] * b[..., [1, 2, 0]]


def _normals(triangles: Array) -> Array:
    return _unit(_areas(triangles))


def _plumpness(triangles: Array) -> Array:
    """Height over longest side."""
    return np.sqrt((_areas(triangles) ** 2).sum(-1)) / ((triangles - triangles[:, [1, 2, 0]]) ** 2).sum(-1).max(-1)
