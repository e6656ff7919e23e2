"""MediaPipe's hand networks: the palm detector, the one that centres a crop on a hand, and 21 landmarks.

The regions are those of MediaPipe's `hand_landmark` and `holistic_landmark` graphs, which the networks were trained on.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...motion.rotations import Array
from ..weights.gguf_file import read_gguf
from .convnet import ConvNet
from .detector import anchors, find
from .regions import FROM_ZERO, Region, angle_of

_FINGERS = ("thumb", "index", "middle", "ring", "little")
NAMES = ("wrist", *(f"{finger}_{joint}" for finger in _FINGERS for joint in ("1", "2", "3", "tip")))
_STEADY = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # The palm and the first joints, which move least.
_ANCHORS = anchors({24: 2, 12: 6})
_DEPTH_SCALE = 0.4
_LENGTH = [0, 9, 10, 11, 12]  # From the wrist along the middle finger.


@dataclass(frozen=True, eq=False)
class HandLandmarks:
    """One hand's points, in the order of NAMES."""

    score: float  # The confidence that there is a hand at all.
    rightness: float  # The confidence that it is a right hand, in a picture that is not mirrored.
    region: Region  # The region that the network was shown.
    pixels: Array  # [21, 2]
    depths: Array  # [21] behind the wrist, in pixels.
    metres: Array  # [21, 3] from the hand's middle: x right, y down, z away.

    @property
    def size(self) -> float:
        """In pixels: the length that the hand would have if it were flat and faced the camera."""
        seen, true = (np.linalg.norm(points - points.mean(0)) for points in (self.pixels, self.metres[:, :2]))
        return float(np.linalg.norm(np.diff(self.metres[_LENGTH], axis=0), axis=1).sum() * seen / true)

    @property
    def next_region(self) -> Region:
        """Where to look in the next frame of a video."""
        knuckles = np.average(self.pixels[[5, 9, 13]], 0, (1, 2, 1))
        upright = Region(0, 0, 1, angle_of(knuckles - self.pixels[0]) + math.pi / 2)
        points = upright.to_shares(self.pixels[_STEADY])
        x, y = upright.to_pixels((points.min(0) + points.max(0)) / 2).tolist()
        width, height = np.ptp(points, axis=0).tolist()
        side = max(width, height, 1)
        return Region(x, y, side, upright.angle).raised(0.1 * height / side, 2)


@dataclass(frozen=True)
class HandNetworks:
    detector: ConvNet
    cropper: ConvNet
    marker: ConvNet

    def detect(self, image: Array, within: Region | None = None) -> list[Region]:
        """Find hands by their palms, the highest score first."""
        return [
            replace(palm.region, angle=angle_of(palm.points[2] - palm.points[0]) + math.pi / 2).raised(0.5, 2.6)
            for palm in find(self.detector, image, within, _ANCHORS, signed=False)
        ]

    def at_wrist(self, image: Array, wrist: Array, little: Array, index: Array) -> Region:
        """The hand's region, from the pixels of a body's wrist and two knuckles, which are rough."""
        knuckles, size = (2 * index + little) / 3, self.cropper.size
        side, angle = 2 * math.dist(knuckles, wrist), angle_of(knuckles - wrist) + math.pi / 2
        rough = Region(float(knuckles[0]), float(knuckles[1]), side, angle).raised(0.1, 2.7)
        (flat,) = self.cropper(rough.sample(image, size, repeat_edges=True, levels=FROM_ZERO))
        centre, edge = rough.to_pixels(flat.reshape(2, 2) / size)
        angle = angle_of(edge - centre) - math.pi / 2
        return Region(float(centre[0]), float(centre[1]), 2 * math.dist(centre, edge), angle).raised(0.1, 1)

    def landmarks(self, image: Array, region: Region) -> HandLandmarks:
        """Returns landmarks even if no hand is there, so check the score."""
        size = self.marker.size
        flat, score, rightness, metric = self.marker(region.sample(image, size, repeat_edges=True, levels=FROM_ZERO))
        rows, metres = flat.reshape(-1, 3).astype(float) / size, metric.reshape(-1, 3).astype(float)
        return HandLandmarks(
            score=float(score[0]),
            rightness=float(rightness[0]),
            region=region,
            pixels=region.to_pixels(rows[:, :2]),
            depths=rows[:, 2] * region.side / _DEPTH_SCALE,
            metres=np.column_stack([region.turn(metres[:, :2]), metres[:, 2]]),
        )


def load_hands(path: Path) -> HandNetworks:
    file = read_gguf(path, "kinemime-hands")
    file.check_version("kinemime.format_version", 1)
    detector = ConvNet.load(file, "palm_detector", (2016, 18), (2016, 1))
    cropper = ConvNet.load(file, "hand_crop", (1, 1, 4))
    marker = ConvNet.load(file, "hand", (63,), (1,), (1,), (63,))
    file.close()
    return HandNetworks(detector, cropper, marker)
