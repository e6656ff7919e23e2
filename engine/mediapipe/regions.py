"""The turned squares of an image that the networks are shown.

An image is uint8 [rows, columns, RGB]. Pixels count x to the right and y down, and a box is x0, y0, x1, y1.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...motion.rotations import Array
from ..cpu.crop import can_crop, crop
from . import threads

# What each value of a colour becomes in a sample.
AS_IS = np.arange(256, dtype=np.float32)
FROM_ZERO, SIGNED = AS_IS / np.float32(255), AS_IS / np.float32(127.5) - 1


@dataclass(frozen=True)
class Region:
    """The square of an image that a network is shown: its centre and side in pixels, and its clockwise turn."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def around(cls, box: Sequence[float], margin: float = 1.25) -> Self:
        x0, y0, x1, y1 = box
        return cls((x0 + x1) / 2, (y0 + y1) / 2, margin * max(x1 - x0, y1 - y0))

    @classmethod
    def of_person(cls, hips: Array, top: Array) -> Self:
        """`top` is the point above the head on a circle about the hips that holds the whole body."""
        right, down = map(float, top - hips)
        return cls(float(hips[0]), float(hips[1]), 2.5 * math.hypot(right, down), math.atan2(right, -down))

    @classmethod
    def whole(cls, image: Array) -> Self:
        return cls.around((0, 0, image.shape[1], image.shape[0]), 1)

    def raised(self, share: float, scale: float) -> Self:
        """Moved towards its own top by a share of its side, then enlarged."""
        x, y = self.to_pixels(np.array([0.5, 0.5 - share])).tolist()
        return replace(self, x=x, y=y, side=scale * self.side)

    def turn(self, vectors: Array) -> Array:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return vectors @ np.array([[cos, sin], [-sin, cos]])

    def to_pixels(self, shares: Array) -> Array:
        """From points [..., 2] that run from 0 to 1 across the square."""
        return self.turn(shares - 0.5) * self.side + (self.x, self.y)

    def to_shares(self, pixels: Array) -> Array:
        return replace(self, angle=-self.angle).turn(pixels - (self.x, self.y)) / self.side + 0.5

    def sample(self, image: Array, size: int, repeat_edges: bool, levels: Array = AS_IS) -> Array:
        """Return float32 [size, size, 3], rounded as OpenCV does. Only the pixels that are needed are read."""
        if (count := threads.for_network()) and can_crop(image):
            square = np.vstack([(self.x, self.y), self.turn(np.eye(2)) * self.side])
            return crop(image, square, size, repeat_edges, levels, count)
        steps = np.arange(size) / size - 0.5
        across, down = self.turn(np.eye(2))[..., None, None] * self.side
        x, y = np.rint(32 * (across * steps + down * steps[:, None] + [[[self.x]], [[self.y]]]))

        def neighbours(place: Array, count: int) -> Iterator[tuple[Array, Array]]:
            fixed = place.clip(-64, 32 * count).astype(np.int32)
            for index, share in ((fixed >> 5, 32 - (fixed & 31)), ((fixed >> 5) + 1, fixed & 31)):
                inside = index.clip(0, count - 1)
                yield inside, share if repeat_edges else share * (inside == index)

        (height, width), pixels = image.shape[:2], image.reshape(-1, 3)
        columns, planes = list(neighbours(x, width)), np.full((3, size, size), 512, np.int32)
        for row, row_share in neighbours(y, height):
            for column, column_share in columns:  # Channels come first, since numpy is slow over an axis of three.
                planes += pixels.take(row * width + column, 0).transpose(2, 0, 1).copy() * (row_share * column_share)
        return levels.take(np.stack(list(planes >> 10), -1))


def tiles(image: Array, split: int = 2) -> list[Region]:
    """Squares that overlap by a quarter or more. The picture's longer side is `split` times theirs."""
    side = max(image.shape[:2]) / split
    rows, columns = (
        np.linspace(side / 2, size - side / 2, math.ceil((size / side - 0.25) / 0.75)) if size > side else [size / 2]
        for size in image.shape[:2]
    )
    return [Region(float(x), float(y), side) for y in rows for x in columns]


def angle_of(vector: Array) -> float:
    """The clockwise turn of a region whose rows run along this vector."""
    return math.atan2(vector[1], vector[0])
