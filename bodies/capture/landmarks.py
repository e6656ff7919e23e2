"""The draft's landmarks of one person, and how reliable each is."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, swing
from ..person import FLIP, POINTS, Camera, Pixel

FACE, SHOULDERS, HIPS = list(range(11)), [11, 12], [23, 24]
# The landmarks that follow when a joint is dragged.
_CARRIED = {0: FACE, 15: [15, 17, 19, 21], 16: [16, 18, 20, 22], 27: [27, 29, 31], 28: [28, 30, 32]}


@dataclass(frozen=True, eq=False)
class Sighting:
    camera: Camera  # At the origin, looking along -Z.
    pixels: Array  # [33, 2]
    points: Array  # [33, 3], in metres from the hips. The network's axes are those of the line of sight.
    trust: Array  # [33], from 0 to 1.
    dragged: Array  # [33], bool

    @classmethod
    def of(cls, camera: Camera, pixels: Array, metres: Array, visibility: Array) -> "Sighting":
        """A hidden landmark still counts a little. One outside the picture does not."""
        inside = ((pixels >= 0) & (pixels <= camera.size)).all(1)
        trust = np.where(inside, (visibility - 0.15) / 0.35, (visibility - 0.4) / 0.3).clip(0, 1)
        trust[SHOULDERS + HIPS] = trust[SHOULDERS + HIPS].clip(min=0.4)
        for elbow_or_knee, beyond in ((13, 15), (14, 16), (25, 27), (26, 28)):
            trust[elbow_or_knee] = max(trust[elbow_or_knee], 0.5 * trust[beyond])
            trust[_CARRIED[beyond]] = trust[_CARRIED[beyond]].clip(max=trust[beyond])
        return cls(camera, np.array(pixels, float), metres * FLIP, trust, np.zeros(33, bool))

    @property
    def zoom(self) -> float:
        """Pixels to the metre, at the person."""
        flat = (self.pixels, self.points[:, :2])
        pixels, metres = (self.trust @ (each - np.average(each, 0, self.trust)) ** 2 for each in flat)
        return max(float(np.sqrt(pixels.sum() / max(metres.sum(), 1e-6))), 1.0)

    def ray(self, pixel: Array) -> Array:
        """The point that is seen at this pixel, at a depth of 1."""
        return np.append((pixel - np.divide(self.camera.size, 2)) / self.camera.focal, 1) * FLIP

    @property
    def in_camera(self) -> Array:
        """The points in the camera's axes. Through a wide lens, someone near the edge is seen from the side."""
        return self.points @ swing(np.array([0, 0, -1.0]), self.ray(np.average(self.pixels, 0, self.trust))).T

    def with_moved(self, moved: Mapping[str, Pixel]) -> "Sighting":
        pixels, points, trust, dragged = (each.copy() for each in (self.pixels, self.points, self.trust, self.dragged))
        for name in filter(moved.__contains__, POINTS):  # In this order, an ankle comes before its toe.
            mark = POINTS[name][1]
            carried, step = _CARRIED.get(mark, [mark]), moved[name] - pixels[mark]
            pixels[carried] += step
            points[carried, :2] += step * FLIP[:2] / self.zoom
            if np.linalg.norm(step) > 0.15 * self.zoom:  # The network mistook something else for this joint.
                trust[carried] = 0
            trust[mark], dragged[mark] = 1, True
        return Sighting(self.camera, pixels, points, trust, dragged)
