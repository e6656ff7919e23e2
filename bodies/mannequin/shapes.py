"""Smooth closed surfaces, drawn from a few cross-sections."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, unit
from ...motion.warp import smoothstep

SHELL, CORE = 0, 1  # The two materials: the light panels, and the dark joints between them.

# A cross-section: how far along the axis (0 at its start, 1 at its end), half the width, the front and the back.
Section = tuple[float, float, float, float]


@dataclass(frozen=True, eq=False)
class Piece:
    """One closed surface and the joints that move it."""

    vertices: Array  # [vertices, 3]
    faces: Array  # [faces, 4], anticlockwise from outside. A triangle repeats its last corner.
    material: int
    weights: dict[int, Array | float]  # For each joint, its share of each vertex.


@dataclass(frozen=True)
class Lathe:
    """Makes surfaces at one level of detail."""

    sides: int
    smoothing: int  # Each step doubles the number of rings.

    def loft(
        self, start: Array, end: Array, front: Array, sections: Sequence[Section], size: float, squareness: float = 2.0
    ) -> tuple[Array, Array]:
        """Return vertices and faces. `size` scales the sections, which are ellipses at a squareness of 2."""
        rows = np.array(sections, float)
        profile = np.stack([rows[:, 0], rows[:, 1], (rows[:, 2] - rows[:, 3]) / 2, (rows[:, 2] + rows[:, 3]) / 2], 1)
        poles = profile[[0, -1]] * [1, 0, 0, 1]
        profile = np.concatenate([poles[:1], profile, poles[1:]])
        for _ in range(self.smoothing):  # Chaikin's corner cutting.
            cuts = np.stack([3 * profile[:-1] + profile[1:], profile[:-1] + 3 * profile[1:]], 1).reshape(-1, 4) / 4
            profile = np.concatenate([poles[:1], cuts[1:-1], poles[1:]])

        axis = unit(end - start)
        across = np.cross(axis, front)
        across = unit(across if across.any() else np.cross(axis, np.roll(front, 1)))
        front = np.cross(across, axis)
        angles = np.linspace(0, 2 * np.pi, self.sides, endpoint=False)
        circle = np.stack([np.sin(angles), np.cos(angles)])
        sideways, forwards = circle / np.linalg.norm(circle, squareness, axis=0)
        along, width, depth, middle = profile.T[..., None, None]
        rings = start + along * (end - start)
        rings = rings + size * (width * sideways[:, None] * across + (middle + depth * forwards[:, None]) * front)
        return np.concatenate([rings[0, :1], *rings[1:-1], rings[-1, :1]]), _faces(len(rings) - 2, self.sides)

    def capsule(self, start: Array, end: Array, first: float, last: float) -> tuple[Array, Array]:
        """A rod with round ends about its two points, which have these radii."""
        length = max(float(np.linalg.norm(end - start)), 1e-9)
        sections = [
            (-first / length, 0.5 * first),
            (-0.4 * first / length, first),
            (1 + 0.4 * last / length, last),
            (1 + last / length, 0.5 * last),
        ]
        return self.loft(start, end, np.array([0.0, 0.0, 1.0]), [(t, r, r, -r) for t, r in sections], 1.0)

    def ball(self, centre: Array, radius: float) -> tuple[Array, Array]:
        angles = np.linspace(0, np.pi, self.sides // 2 + 1)[1:-1]
        sections = [(-np.cos(angle), np.sin(angle), np.sin(angle), -np.sin(angle)) for angle in angles]
        up = np.array([0.0, radius, 0.0])
        vertices, faces = Lathe(self.sides, 0).loft(centre, centre + up, np.array([0.0, 0.0, 1.0]), sections, radius)
        vertices[[0, -1]] = centre - up, centre + up
        return vertices, faces


def _faces(rings: int, sides: int) -> Array:
    """Join rings, and close both ends with a fan about the first and the last vertex."""
    here = 1 + np.arange(rings * sides).reshape(rings, sides)
    after = np.roll(here, -1, 1)
    first, last = np.zeros(sides, int), np.full(sides, rings * sides + 1)
    quads = np.stack([here[:-1], after[:-1], after[1:], here[1:]], -1).reshape(-1, 4)
    fans = np.stack([after[0], here[0], first, first], -1), np.stack([here[-1], after[-1], last, last], -1)
    return np.concatenate([fans[0], quads, fans[1]])


def blend(joints: Sequence[int], starts: Sequence[float], places: Array, reach: float) -> dict[int, Array | float]:
    """Share vertices out along a chain. Each joint but the first takes over within `reach` of its start."""
    passed = smoothstep((places - np.array([-np.inf, *starts, np.inf])[:, None]) / (2 * reach) + 0.5)
    return {joint: np.maximum(passed[link] - passed[link + 1], 0) for link, joint in enumerate(joints)}
