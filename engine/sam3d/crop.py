"""The square of a photo that SAM 3D Body sees, and the camera's rays through it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ...errors import KinemimeError
from ...motion.rotations import Array

SIZE, PATCH = 512, 16
GRID = SIZE // PATCH
RAY_WIDTH = 99
_BAND = 32  # Rows of the crop that are made at once, few enough to stay in the cache.
_FARTHEST = 1e7  # Pixels. It keeps the fixed-point positions far from overflowing.
# Upstream shrinks a map of rays with a triangle filter, which the border cuts off.
_RAY_PLACES = np.array([9.0267857, *(PATCH * np.arange(1, GRID - 1) + 7.5), 501.9732143])


@dataclass(frozen=True)
class Intrinsics:
    """A pinhole camera, in pixels."""

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def of(cls, width: int, height: int, focal: float | None = None) -> Self:
        """With no focal length, the image's diagonal: a 43 mm lens on a full-frame camera."""
        focal = focal or math.hypot(width, height)
        return cls(focal, focal, width / 2, height / 2)

    def project(self, points: Array) -> Array:
        """From [..., 3] in camera axes to pixels."""
        return points[..., :2] / points[..., 2:] * (self.fx, self.fy) + (self.cx, self.cy)


def _neighbours(places: Array, count: int) -> tuple[Array, Array]:
    """The two pixels on each side of places in 1/32 pixel, and their shares of 32. Outside the image it is black."""
    whole, part = np.divmod(places.astype(np.int64), 32)
    wanted = np.stack([whole, whole + 1])
    inside = wanted.clip(0, count - 1)
    return inside, np.stack([32 - part, part]) * (inside == wanted)


@dataclass(frozen=True)
class Crop:
    """The centre and the side are in pixels."""

    x: float
    y: float
    side: float
    camera: Intrinsics

    @classmethod
    def around(cls, box: Sequence[float], camera: Intrinsics) -> Self:
        x0, y0, x1, y1 = map(float, box)
        if not (-_FARTHEST < x0 < x1 < _FARTHEST and -_FARTHEST < y0 < y1 < _FARTHEST):
            raise KinemimeError(f"The box {x0:g} {y0:g} {x1:g} {y1:g} has no area. Give left, top, right and bottom.")
        return cls((x0 + x1) / 2, (y0 + y1) / 2, 1.25 * max(y1 - y0, (x1 - x0) / 0.75), camera)

    def pixels(self, image: Array) -> Array:
        """Return uint8 [SIZE, SIZE, 3], rounded exactly as upstream's OpenCV does. The network is sensitive to that."""
        steps, left, top = np.arange(SIZE) * self.side / SIZE, self.x - self.side / 2, self.y - self.side / 2
        columns, across = _neighbours((np.rint(1024 * steps) + np.rint(1024 * left) + 16) // 32, image.shape[1])
        rows, down = _neighbours((np.rint(1024 * (steps + top)) + 16) // 32, image.shape[0])
        first = columns.min()
        strip = image[:, first : columns.max() + 1]
        # The channels lie one after another, since numpy is slow over an axis of three.
        places = (3 * (columns - first)[:, None] + np.arange(3)[:, None]).reshape(2, -1)
        down, across = down.astype(np.uint16)[..., None], np.tile(across.astype(np.uint32), 3)
        planes = np.empty((SIZE, 3 * SIZE), np.uint8)
        for band in (slice(start, start + _BAND) for start in range(0, SIZE, _BAND)):
            upper, lower = strip[rows[:, band]].reshape(2, _BAND, -1)
            mixed = upper * down[0, band] + lower * down[1, band]
            total = mixed.take(places[0], 1, mode="clip") * across[0]  # "clip" spares numpy a check of each index.
            total += mixed.take(places[1], 1, mode="clip") * across[1]
            total += 512
            total >>= 10
            planes[band] = total
        return planes.reshape(SIZE, 3, SIZE).swapaxes(1, 2)

    def condition(self) -> Array:
        return np.array([self.x - self.camera.cx, self.y - self.camera.cy, self.side]) / self.camera.fx

    def ray_features(self) -> Array:
        """Return [patches, RAY_WIDTH]: each patch's ray, and sines and cosines of it."""
        places, camera = (_RAY_PLACES / SIZE - 0.5) * self.side, self.camera
        x, y = (self.x + places - camera.cx) / camera.fx, (self.y + places - camera.cy) / camera.fy
        features = np.empty((GRID, GRID, RAY_WIDTH), np.float32)
        for axis, ray in enumerate((x[None, :, None], y[:, None, None], np.ones((1, 1, 1)))):
            angles, start = np.pi * ray * np.linspace(1, 32, 16), 3 + 16 * axis
            features[..., axis : axis + 1] = ray
            features[..., start : start + 16], features[..., start + 48 : start + 64] = np.sin(angles), np.cos(angles)
        return features.reshape(-1, RAY_WIDTH)

    def shares(self, pixels: Array) -> Array:
        """From the image's pixels [..., 2] to places that run from -0.5 to 0.5 across the crop."""
        return (pixels - (self.x, self.y)) / self.side

    def translation(self, scale: float, x: float, y: float) -> Array:
        """Where the body is in front of the camera, in metres, from the last three numbers of an estimate."""
        size, camera = -self.side * scale + 1e-8, self.camera
        return np.array([x, -y, 0]) + 2 * np.array([self.x - camera.cx, self.y - camera.cy, camera.fx]) / size
