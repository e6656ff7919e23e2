"""The draft's landmarks of one person, and how reliable each is."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, swing
from ..person import FLIP, POINTS, Camera, Pixel

FACE, SHOULDERS, HIPS = list(range(11)), [11, 12], [23, 24]
ROUGH_TRUNK = 0.4  # The least trust in the trunk's direction, seen or not.
_LIMBS, _MIDDLES = [*range(13, 23), *range(25, 33)], np.array([13, 14, 25, 26])  # The latter are elbows and knees.
# The landmarks that follow when a joint is dragged.
_CARRIED = {0: FACE, 15: [15, 17, 19, 21], 16: [16, 18, 20, 22], 27: [27, 29, 31], 28: [28, 30, 32]}


def ramp(values: Array | float, none: Array | float, full: Array | float) -> Array:
    """From 0 at `none` to 1 at `full`."""
    return np.clip((np.asarray(values) - none) / (full - none), 0, 1)


@dataclass(frozen=True, eq=False)
class Sighting:
    camera: Camera  # At the origin, looking along -Z.
    pixels: Array  # [33, 2]
    points: Array  # [33, 3], in metres from the hips. The network's axes are those of the line of sight.
    trust: Array  # [33], from 0 to 1.
    dragged: Array  # [33], bool

    @classmethod
    def of(cls, camera: Camera, pixels: Array, metres: Array, visibility: Array, heat: Array | float = 1) -> "Sighting":
        """A hidden landmark still counts a little. One outside the picture, or one that is a guess, does not.

        The network often calls a limb visible that it has made up, but then gives it little heat.
        """
        inside = ((pixels >= 0) & (pixels <= camera.size)).all(1)
        trust = np.where(inside, ramp(visibility, 0.15, 0.5), ramp(visibility, 0.4, 0.7))
        trust[_LIMBS] *= np.maximum(ramp(heat, 0.25, 0.5), inside * ramp(visibility, 0.85, 0.95))[_LIMBS]
        if trust[SHOULDERS].any():
            trust[SHOULDERS + HIPS] = trust[SHOULDERS + HIPS].clip(min=ROUGH_TRUNK)
            trust[_MIDDLES] = np.maximum(trust[_MIDDLES], trust[_MIDDLES + 2] - 0.5)
        for beyond in (15, 16, 27, 28):
            trust[_CARRIED[beyond]] = trust[_CARRIED[beyond]].clip(max=trust[beyond])
        return cls(camera, np.array(pixels, float), metres * FLIP, trust, np.zeros(33, bool))

    @property
    def is_close_up(self) -> bool:
        """Only a face or hands are seen. The other landmarks are those of a plain pose."""
        return not self.trust[SHOULDERS].any()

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
