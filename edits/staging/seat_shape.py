"""Finds where to sit on a chair, a bench, a stool or a step: its surface, its open side and its back."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...errors import refusal
from ...motion.environment import Surface, normals
from ...motion.rotations import Array, about
from ...retarget.figure import HumanoidRig
from ...retarget.rig import UP

# Lengths are in legs.
_CELL, _FINE = 0.025, 0.008
_SEARCHED = 2.5  # Around the part of the object that is nearest.
_HALF_WIDTH, _DEEP, _BEHIND, _BEFORE = 0.28, 0.35, 1.0, 0.6  # Of the room that a sitter takes.
_EVEN = 0.07  # What differs by less in height is the same surface.
_EASIEST = 0.55  # The height of a seat.
_SLATS = 0.06  # Narrower gaps are bridged.
_AROUND = 1.0  # The reach of the maps of a seat's top and front.


@dataclass(frozen=True, eq=False)
class SeatShape:
    """Its own space has its origin in the middle of the front edge, Y up, and Z the way that the sitter faces."""

    surface: Surface
    edge: Array
    heading: float
    depth: float  # From the edge to its back, or to where it ends.
    has_back: bool
    leg: float

    @cached_property
    def axes(self) -> Array:
        return about(UP, self.heading)

    def own(self, points: Array) -> Array:
        return (points - self.edge) @ self.axes

    def tops(self, points: Array, with_arms: bool = False) -> Array:
        """[...]: how high it is at points [..., 3] of its own space. Very low where it is not."""
        return self._looked_up(self._tops[with_arms], points[..., ::2])

    def backs(self, points: Array) -> Array:
        """[...]: how far forward its back comes at those points' heights."""
        return self._looked_up(self._backs, points[..., :2])

    @property
    def widths(self) -> list[float]:
        """From its middle to its arm on the sitter's left, and on the right. Where it has none, a long way."""
        across = self.leg * np.arange(0, _AROUND, _FINE)
        lines = (np.outer(side * across, [1, 0, 0]) - [0, 0, min(self.depth / 2, 0.15 * self.leg)] for side in (1, -1))
        return [across[self.tops(line, with_arms=True) > 0.12 * self.leg].min(initial=self.leg) for line in lines]

    def squeezed(self, points: Array) -> Array:
        """[...]: how deep points [..., 3] of its own space are in its arms or its back."""
        (left, right), (x, y, z) = self.widths, np.moveaxis(points, -1, 0)
        in_arm = np.min([self.tops(points, with_arms=True) - y, np.maximum(x - left, -x - right), -z], axis=0)
        return np.maximum(in_arm, (self.backs(points) - z) * self.has_back).clip(min=0) * (y > 0)

    def _looked_up(self, values: Array, places: Array) -> Array:
        cells = np.rint((places / self.leg + _AROUND) / _FINE).astype(int)
        inside = ((cells >= 0) & (cells < len(values))).all(-1)
        return np.where(inside, values[tuple(np.moveaxis(cells.clip(0, len(values) - 1), -1, 0))], -1e3)

    @cached_property
    def _tops(self) -> list[Array]:
        own = Surface("", self.own(self.surface.corners))
        return [_raster(own, self.leg * _AROUND, self.leg * _FINE, self.leg * top, self.leg) for top in (0.12, 0.45)]

    @cached_property
    def _backs(self) -> Array:
        from_front = Surface("", self.own(self.surface.corners)[..., [0, 2, 1]])
        return _raster(from_front, self.leg * _AROUND, self.leg * _FINE, -self.depth / 2, self.leg)


def found(surface: Surface, near: Array, heading: float, figure: HumanoidRig, is_climbed: bool) -> SeatShape:
    """Of places that are as good, the one that is `near` a point and faces this `heading` wins.

    Unless the object `is_climbed` as part of the ground, the feet must have room on the floor before it.
    """
    if not len(surface):
        raise refusal('"{}" has no faces to sit on. Choose a mesh that has some.', surface.name)
    # A body with very short legs uses the furniture of its height.
    leg = max(figure.leg_length, 0.55 * float(np.ptp(figure.heads[list(figure.body.values()), 1])))
    corners = surface.corners.reshape(-1, 3)
    low, high = corners.min(0), corners.max(0)
    reach = min(_SEARCHED * leg, float(np.hypot(*(high - low)[::2])) / 2) + _BEFORE * leg
    middle = (low + high) / 2 if reach < (_SEARCHED + _BEFORE) * leg else surface.nearest(near)[0]
    middle[1] = low[1]
    squared, best = _squared(surface, heading), []
    own = Surface("", (surface.corners - middle) @ about(UP, squared))
    heights = _raster(own, reach, _CELL * leg, np.inf, leg) / leg
    for quarter in range(4):
        angle = squared + quarter * np.pi / 2
        cells, levels, depths, backs, scores = _edges(np.rot90(heights, quarter), is_climbed)
        places = (cells + np.array([0, 0.5]) - (len(heights) - 1) / 2) * _CELL
        edges = middle + leg * np.insert(places, 1, levels, axis=1) @ about(UP, angle).T
        scores += 0.15 * np.cos(angle - heading) - 0.05 * np.linalg.norm((edges - near)[:, ::2], axis=-1) / leg
        for row in np.argsort(scores)[-1:]:
            best.append((scores[row], SeatShape(surface, edges[row], angle, leg * depths[row], backs[row], leg)))
    if not best:
        raise refusal('"{}" has no level top with an edge to sit on. Choose a chair, a bench or a step.', surface.name)
    return max(best, key=lambda each: each[0])[1]


def heel_room(height: float, leg: float) -> float:
    """Between a seat's edge and the heels. Before a low one the legs stretch out, and a high one is behind the hips."""
    return leg * float(np.interp(height / leg, [0.2, 0.5, 0.7, 0.9], [0.3, 0.1, 0.1, 0.14]))


def _squared(surface: Surface, otherwise: float) -> float:
    """An angle that its sides are square to, if it is not round."""
    x, _, z = normals(surface.corners).T
    sizes = np.hypot(x, z)
    mean = (sizes * np.exp(4j * np.arctan2(x, z))).sum() / max(sizes.sum(), 1e-12)
    return float(np.angle(mean)) / 4 if abs(mean) > 0.25 else otherwise


def _raster(surface: Surface, reach: float, cell: float, below: float, leg: float) -> Array:
    """Its heights on a square grid around the origin."""
    from scipy import ndimage  # It takes a while to load.

    line = cell * np.arange(-round(reach / cell), round(reach / cell) + 1)
    heights = surface.heights(np.stack(np.meshgrid(line, line, indexing="ij"), -1), below)
    return ndimage.grey_closing(np.nan_to_num(heights, nan=-1e3), 1 + 2 * round(_SLATS * leg / cell / 2))


def _edges(heights: Array, is_climbed: bool) -> tuple[Array, ...]:
    """The cells [n, 2] at which the `heights` fall away along their second axis, and how good each is to sit at.

    Also return each one's level, its depth, and whether it has a back.
    """
    half, deep, behind, before = (round(each / _CELL) for each in (_HALF_WIDTH, _DEEP, _BEHIND, _BEFORE))
    padded = np.pad(heights, behind, constant_values=-1e3)
    x, z = np.nonzero((heights > -1e2) & (heights - padded[behind:-behind, behind + 1 : 1 - behind] > _EVEN))
    lines = padded[x[:, None] + behind, z[:, None] + behind + np.arange(-behind, before + 1)]
    levels = np.median(lines[:, behind - 8 : behind - 1], axis=1)  # Past a cushion's rounded rim.
    is_open = (lines[:, behind + 1 :].max(1) < levels - _EVEN) & (np.abs(lines[:, behind - 3] - levels) < _EVEN)
    is_open &= (levels > -1e2) & (lines[:, behind - 8 : behind + 1].max(1) < levels + _EVEN)  # Not over its back.
    x, z, lines, levels = x[is_open], z[is_open], lines[is_open], levels[is_open]
    across = x[:, None, None] + behind + np.arange(-half, half + 1)[:, None]
    patches = padded[across, z[:, None, None] + behind + np.arange(-deep, 1)] - levels[:, None, None]
    is_wall = lines[:, behind::-1] > levels[:, None] + 2 * _EVEN
    is_seat = np.abs(lines[:, behind::-1] - levels[:, None]) < 2 * _EVEN
    depths = _CELL * np.pad(is_seat[:, 3:], ((0, 0), (0, 1))).argmin(1) + 3 * _CELL
    backs = is_wall.any(1) & (_CELL * is_wall.argmax(1) < depths + 0.2)
    depths = np.where(backs, _CELL * is_wall.argmax(1), depths)
    shares = np.hanning(2 * half + 3)[1:-1] + 0.5  # The middle counts most.
    bearing = (np.abs(patches) < _EVEN).mean(2) - (patches > _EVEN).mean(2)
    scores = bearing @ shares / shares.sum() + 0.5 * backs - 0.3 * np.abs(levels - _EASIEST)
    beside = padded[x[:, None] + behind + np.arange(-behind, behind + 1), z[:, None] + behind - 3] - levels[:, None]
    scores += 0.5 * (np.abs(beside) < _EVEN).mean(1)  # A bench is sat on along its length.
    scores -= 0.5 * (lines[:, behind + before // 2] > _EVEN) * (not is_climbed)
    return np.column_stack([x, z]), levels, depths, backs, scores
