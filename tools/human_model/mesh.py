"""The human's mesh: MakeHuman's skin and tongue, with eyes, teeth, brows and lashes that follow them.

The suit is a material of the skin's own faces, so no skin can show through it in any shape or pose.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from .makehuman import SKIN, Array, MakeHuman, Mix, mixed

MATERIALS = ("Skin", "Suit", "Lips", "Mouth", "Teeth", "Eyes", "Iris", "Pupil", "Hair")
REGIONS = ("suit", "head", "hands", "feet", "sockets", "mouth", "tongue", "eyes", "teeth", "brows", "lashes")
# A place in each of the skin's UV islands. The others mirror these.
_ISLANDS = {
    "suit": (0.38, 0.6),
    "head": (0.8, 0.5),
    "hands": (0.47, 0.08),
    "feet": (0.1, 0.08),
    "sockets": (0.04, 0.59),
    "mouth": (0.84, 0.07),
}
_COLLAR = 815  # At the front of the edge loop around the base of the neck.
_NIPPLE = list(range(8434, 8466))
_UPPER_LID = (6847, 6844, 6841, 6838, 6785, 6784, 6790, 6793, 6796, 6799, 6802)
# In millimetres, from the middle outwards: the gaps between the upper teeth; the brow's x, y and half its width.
_ARCH = ((0, 660, 146.6), (8, 660.3, 145.4), (14.3, 661.3, 142.3), (19.3, 662.6, 136.8), (22.3, 664, 130.5))
_ARCH_BACK = ((24.5, 665.5, 124), (27, 667.3, 115), (29, 669.5, 105))
_BROW = ((12, 744.4, 1.2), (15.5, 745, 2.4), (22, 746, 2.4), (29, 746.8, 2.3), (36, 747.1, 2.1), (43, 746.6, 1.8))
_BROW_TAIL = ((48, 745.2, 1.4), (51.5, 743.4, 1), (54, 741.2, 0.3))


@dataclass(frozen=True)
class Faces:
    """A triangle repeats its last corner."""

    corners: Array  # [faces, 4]
    uvs: Array  # [faces, 4, 2]
    materials: Array  # [faces]

    def where(self, chosen: Array) -> "Faces":
        return Faces(self.corners[chosen], self.uvs[chosen], self.materials[chosen])

    @classmethod
    def joined(cls, parts: Sequence["Faces"]) -> "Faces":
        return cls(*(np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])))


@dataclass(frozen=True)
class _Grid:
    """A part on the left side. Seen from outside, its rows run downwards and its columns to the right."""

    region: str
    points: list[list[Mix]]
    uvs: Array  # [rows, columns, 2], within the unit square.
    materials: Sequence[str]  # Of the faces under each row.
    low_rows: Sequence[int]
    low_columns: Sequence[int]


class HumanMesh:
    def __init__(self, source: MakeHuman) -> None:
        self.source = source
        quads = np.concatenate([_without_nipples(source), source.faces["helper-tongue"]])
        self.kept = np.unique(quads[..., 0])  # MakeHuman's numbers for our first vertices.
        self.points: list[Mix] = [{int(vertex): 1.0} for vertex in self.kept]
        self.mirror: list[int] = np.searchsorted(self.kept, source.mirror[self.kept]).tolist()
        corners, uvs, regions = (
            np.searchsorted(self.kept, quads[..., 0]),
            source.uvs[quads[..., 1]],
            self._regions(quads),
        )

        of_region = {"suit": "Suit", "sockets": "Lips", "mouth": "Mouth", "tongue": "Mouth"}
        materials = np.array([MATERIALS.index(of_region.get(region, "Skin")) for region in REGIONS])[regions]
        lips = source.painted("lips", uvs.mean(1)) & (source.vertices[quads[..., 0], 0].mean(1) > 0)
        lips_corners = np.union1d(corners[lips], np.take(self.mirror, corners[lips]))
        materials[np.isin(corners, lips_corners).all(1) & (materials == 0)] = MATERIALS.index("Lips")
        self.skin = Faces(corners, uvs, materials)
        vertex_regions = np.full(len(self.kept), len(REGIONS))
        np.minimum.at(vertex_regions, corners, regions[:, None])
        self.regions: list[int] = vertex_regions.tolist()

        self.parts, self.low_parts = list[Faces](), list[Faces]()
        self._numbers: dict[tuple[str, int, bytes], int] = {}
        for slot, grid in enumerate([self._eye(), *self._teeth(), self._brow(), self._lashes()]):
            self._add(grid, slot)

    def _regions(self, quads: Array) -> Array:
        """Each quad's region, which is its UV island, except that the neck belongs to the head."""
        uv_numbers, islands = quads[..., 1], np.arange(len(self.source.uvs))
        while (np.ptp(islands[uv_numbers], axis=1) > 0).any():
            np.minimum.at(islands, uv_numbers, islands[uv_numbers].min(1, keepdims=True))
            islands = islands[islands]
        islands, centres = islands[uv_numbers[:, 0]], self.source.uvs[uv_numbers].mean(1)
        regions = np.full(len(quads), REGIONS.index("tongue"))
        for region, place in _ISLANDS.items():
            quad = np.linalg.norm(centres - place, axis=1).argmin()
            twin = np.isin(quads[..., 0], self.source.mirror[quads[quad, :, 0]]).all(1).argmax()
            regions[np.isin(islands, islands[[quad, twin]])] = REGIONS.index(region)
        above = _above_loop(self.source, quads[..., 0], _COLLAR)
        return np.where(above & (regions == REGIONS.index("suit")), REGIONS.index("head"), regions)

    def _add(self, grid: _Grid, slot: int) -> None:
        """Add a part and its mirror image, side by side in the free corner of the UV square."""
        left = np.array([[self._vertex(point, grid.region, slot) for point in row] for row in grid.points])
        for side, numbers in enumerate((left, np.take(self.mirror, left))):
            uvs = (0.68 + 0.062 * slot, 0.925 - 0.065 * side) + 0.056 * np.abs(grid.uvs - (side, 0))
            every = range(len(left)), range(left.shape[1])
            for parts, (rows, columns) in ((self.parts, every), (self.low_parts, (grid.low_rows, grid.low_columns))):
                quads = []
                for top, bottom in pairwise(rows):
                    if len(set(left[top])) == 1:  # A pole: kites meet there.
                        spans = zip(columns[::2], columns[1::2], columns[2::2], strict=False)
                        quads += [((top, bottom, bottom, bottom), (b, a, b, c)) for a, b, c in spans]
                    else:
                        quads += [((top, bottom, bottom, top), (a, a, b, b)) for a, b in pairwise(columns)]
                row, column = np.array(quads).transpose(1, 0, 2)[..., [0, 3, 2, 1] if side else [0, 1, 2, 3]]
                materials = np.array([MATERIALS.index(grid.materials[each]) for each in row[:, 0]])
                parts.append(Faces(numbers[row, column], uvs[row, column], materials))

    def _vertex(self, point: Mix, region: str, slot: int) -> int:
        """Number a point and its mirror image. Points of a part that coincide are one vertex."""
        numbers = []
        for mix in (point, {int(self.source.mirror[vertex]): weight for vertex, weight in point.items()}):
            key = (region, slot, (self.source.place(mix) * 1e5 + 0.123).round().astype(int).tobytes())
            numbers.append(self._numbers.setdefault(key, len(self.points)))
            if numbers[-1] == len(self.points):
                self.points.append(mix)
                self.regions.append(REGIONS.index(region))
                self.mirror.append(0)
        self.mirror[numbers[0]], self.mirror[numbers[1]] = numbers[::-1]
        return numbers[0]

    def _held_by(self, group: str, places: Array) -> list[list[Mix]]:
        """Points [rows, columns, 3] that move, turn and stretch with one of the helpers."""
        vertices = self.source.group(group)
        centre = self.source.vertices[vertices].mean(0)
        weights = 1 / len(vertices) + (places - centre) @ np.linalg.pinv(self.source.vertices[vertices] - centre)
        return [[dict(zip(vertices.tolist(), point, strict=True)) for point in row] for row in weights.tolist()]

    def _shifted(self, point: Mix, millimetres: Sequence[float]) -> Mix:
        """The shift is measured against the skull, so it grows with the head."""
        head, *others = map(self.source.joint, ("head", "head-2", "l-eye", "r-eye"))
        steps = [mixed((1, other), (-1, head)) for other in others]
        shares = np.linalg.solve(np.array([self.source.place(step) for step in steps]).T, np.divide(millimetres, 1000))
        return mixed((1, point), *zip(shares, steps, strict=True))

    def _eye(self) -> _Grid:
        tilt, turn = np.radians([0, 8.5, 23, 38, 56, 80, 115])[:, None], np.linspace(0, 2 * np.pi, 17)
        around = np.stack([np.cos(turn), np.sin(turn)], -1)
        ball = np.dstack([np.sin(tilt)[..., None] * around, np.cos(tilt) + 0 * turn])
        centre = self.source.vertices[self.source.group("helper-l-eye")].mean(0)
        uvs = 0.5 + 0.5 * tilt[..., None] / tilt.max() * around
        points = self._held_by("helper-l-eye", centre + 0.0148 * ball)
        return _Grid("eyes", points, uvs, ["Pupil", "Iris", *["Eyes"] * 4], (0, 1, 2, 4, 6), range(0, 17, 2))

    def _teeth(self) -> Iterator[_Grid]:
        gaps = np.array(_ARCH + _ARCH_BACK)
        steps = np.append((np.arange(7)[:, None] + (0, 0.14, 0.86)).ravel(), 7)
        arch = np.stack([np.interp(steps, range(8), axis) for axis in gaps.T], -1)
        outwards = (arch - (0, 0, 112)) * (1, 0, 1)
        outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
        gap, thick = steps % 1 == 0, np.interp(steps, (0, 2, 5), (1.5, 2, 7))
        # From the gum's outer rim, over the biting edge, to its inner rim: how far from that edge, and how far out.
        rise = np.broadcast_arrays(17, 9 - 2.5 * gap, 4.5, 0.7 * gap, 0.7 * gap, 8, 13)
        out = np.broadcast_arrays(1, 0.9 - 0.5 * gap, 0.9 - 1.1 * gap, -0.8 * gap, -thick, -thick - 3, -thick - 7)
        section = np.array(out)[..., None] * outwards
        heights = np.array(rise)[..., None] * (0, 1, 0)
        lower = (arch * (0.92, 1, 1) + (0, -0.2, -3.4) + section - heights)[::-1]
        materials = ["Mouth", *["Teeth"] * 4, "Mouth"]
        for jaw, places, low_rows in (
            ("upper", arch + section + heights, (0, 1, 3, 5)),
            ("lower", lower, (1, 3, 5, 6)),
        ):
            points = self._held_by(f"helper-{jaw}-teeth", places / 1000)
            yield _Grid("teeth", points, _flat(points), materials, low_rows, (0, 5, 11, 21))

    def _brow(self) -> _Grid:
        skin = self.source.faces["body"][..., 0]
        triangles = np.concatenate([skin[:, :3], skin[:, [0, 2, 3]]])
        corners = self.source.vertices[triangles] * 1000
        near = (corners[..., 1:] > (725, 100)).all((1, 2))
        triangles, corners = triangles[near], corners[near]
        to_shares = np.linalg.pinv(np.dstack([corners[..., :2], np.ones((len(corners), 3))]))

        def on_skin(x: float, y: float, lift: float) -> Mix:
            shares = np.array([x, y, 1]) @ to_shares
            front = np.where(shares.min(1) > -1e-9, (shares * corners[..., 2]).sum(1), 0).argmax()
            point = dict(zip(triangles[front].tolist(), shares[front], strict=True))
            return self._shifted(point, (lift * x / 60, 0, lift))

        rows = ((1, 0.5), (0, 1.3), (-1, 0.5))
        points = [[on_skin(x, y + side * half, lift) for x, y, half in _BROW + _BROW_TAIL] for side, lift in rows]
        return _Grid("brows", points, _flat(points), ["Hair"] * 2, (0, 1, 2), (0, 1, 3, 5, 7, 8))

    def _lashes(self) -> _Grid:
        roots = [{vertex: 1.0} for vertex in _UPPER_LID]
        lengths, sideways = (0.3, 0.5, 0.7, 0.9, 1, 1, 1, 1, 0.9, 0.7, 0.4), np.linspace(-0.5, 2.5, len(roots))
        points = [
            [
                self._shifted(root, length * np.array([side * reach, up, forward]))
                for root, length, side in zip(roots, lengths, sideways, strict=True)
            ]
            for reach, up, forward in ((0, 1, -0.2), (1, 0.9, 4), (0, -0.4, -0.4))
        ]
        return _Grid("lashes", points, _flat(points), ["Hair"] * 2, (0, 1, 2), range(0, 11, 2))


def _flat(points: list[list[Mix]]) -> Array:
    return np.dstack(np.meshgrid(np.linspace(0, 1, len(points[0])), np.linspace(1, 0, len(points))))


def _above_loop(source: MakeHuman, quads: Array, start: int) -> Array:
    """The quads above the edge loop that runs around the body through a vertex on its middle line."""
    touching = quads[(quads == start).any(1)]
    beside = np.concatenate([touching[np.roll(touching == start, step, 1)] for step in (-1, 1)])
    loop = [start, beside[source.vertices[beside, 0].argmax()]]
    while loop[-1] != start:
        around = quads[(quads == loop[-1]).any(1)]
        ahead = around[~(around == loop[-2]).any(1)]
        loop += set(ahead[0]) & set(ahead[1]) - {loop[-1]}
    reached = np.arange(len(source.vertices)) == source.vertices[:SKIN, 1].argmax()
    above = np.zeros(len(quads), bool)
    while (new := reached[quads].any(1) & ~above).any():
        above |= new
        reached[quads[new]], reached[loop] = True, False
    return above


def _without_nipples(source: MakeHuman) -> Array:
    """The skin's quads, with a ladder of quads across the ring around each nipple."""
    quads = source.faces["body"]
    cut = np.isin(quads[..., 0], _NIPPLE).any(1)
    edges = [(a, b) for quad in quads[cut, :, 0].tolist() for a, b in pairwise([*quad, quad[0]])]
    following = {a: b for a, b in edges if a not in _NIPPLE and b not in _NIPPLE}
    ring = [min(following)]
    while len(ring) < len(following):
        ring.append(following[ring[-1]])
    cap = np.array([[ring[k], ring[k + 1], ring[-2 - k], ring[-1 - k]] for k in range(len(ring) // 2 - 1)])
    caps = np.concatenate([cap, source.mirror[cap[:, [0, 3, 2, 1]]]])
    uv_of = np.zeros(SKIN, int)
    uv_of[quads[..., 0]] = quads[..., 1]
    cut |= np.isin(quads[..., 0], source.mirror[_NIPPLE]).any(1)
    return np.concatenate([quads[~cut], np.dstack([caps, uv_of[caps]])])
