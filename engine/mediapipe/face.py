"""MediaPipe's face networks: the detector, and the mesh of 468 landmarks with its closer look at lips, eyes and irises.

The regions are those of MediaPipe's `face_landmark` and `holistic_landmark` graphs. Sides are the person's own.
"""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...motion.rotations import Array
from ..weights.gguf_file import read_gguf
from .convnet import ConvNet
from .detector import anchors, find
from .layers import sigmoid
from .regions import FROM_ZERO, Region, angle_of

MESH_POINTS = 468
# The points that the network looks at more closely, in its order.
# fmt: off
LIPS = [
    61, 146, 91, 181, 84, 17, 314, 405, 321, 375, 291, 185, 40, 39, 37, 0, 267, 269, 270, 409,
    78, 95, 88, 178, 87, 14, 317, 402, 318, 324, 308, 191, 80, 81, 82, 13, 312, 311, 310, 415,
    76, 77, 90, 180, 85, 16, 315, 404, 320, 307, 306, 184, 74, 73, 72, 11, 302, 303, 304, 408,
    62, 96, 89, 179, 86, 15, 316, 403, 319, 325, 292, 183, 42, 41, 38, 12, 268, 271, 272, 407,
]
RIGHT_EYE = [
    33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173,
    130, 25, 110, 24, 23, 22, 26, 112, 243, 247, 30, 29, 27, 28, 56, 190,
    226, 31, 228, 229, 230, 231, 232, 233, 244, 113, 225, 224, 223, 222, 221, 189,
    35, 124, 46, 53, 52, 65, 143, 111, 117, 118, 119, 120, 121, 128, 245, 156, 70, 63, 105, 66, 107, 55, 193,
]
LEFT_EYE = [
    263, 249, 390, 373, 374, 380, 381, 382, 362, 466, 388, 387, 386, 385, 384, 398,
    359, 255, 339, 254, 253, 252, 256, 341, 463, 467, 260, 259, 257, 258, 286, 414,
    446, 261, 448, 449, 450, 451, 452, 453, 464, 342, 445, 444, 443, 442, 441, 413,
    265, 353, 276, 283, 282, 295, 372, 340, 346, 347, 348, 349, 350, 357, 465, 383, 300, 293, 334, 296, 336, 285, 417,
]
# fmt: on
RIGHT_LIDS, LEFT_LIDS = RIGHT_EYE[:16], LEFT_EYE[:16]  # The lower lid from the outer corner, then the upper lid.
RIGHT_IRIS, LEFT_IRIS = slice(468, 473), slice(473, 478)  # The centre, then four points on the rim.
_ANCHORS = anchors({16: 2, 8: 6})
_FOREHEAD, _CHIN = 10, 152


@dataclass(frozen=True, eq=False)
class FaceLandmarks:
    """One face's points, numbered as in MediaPipe's face mesh."""

    score: float  # The confidence that there is a face at all.
    region: Region  # The region that the network was shown.
    pixels: Array  # [478, 2]
    depths: Array  # [478] behind the middle of the head, in pixels.

    @property
    def size(self) -> float:
        """In pixels, from the top of the forehead to the chin."""
        points = np.column_stack([self.pixels, self.depths])
        return float(np.linalg.norm(points[_FOREHEAD] - points[_CHIN]))

    @property
    def next_region(self) -> Region:
        """Where to look in the next frame of a video."""
        return _around(self.pixels, self.pixels[LEFT_LIDS[0]] - self.pixels[RIGHT_LIDS[0]], 1.5)


def _around(points: Array, across: Array, margin: float) -> Region:
    return replace(Region.around([*points.min(0).tolist(), *points.max(0).tolist()], margin), angle=angle_of(across))


@dataclass(frozen=True)
class FaceNetworks:
    detector: ConvNet
    marker: ConvNet

    def detect(self, image: Array, within: Region | None = None) -> list[Region]:
        """The highest score first."""
        return [
            replace(face.region, side=1.5 * face.region.side, angle=angle_of(face.points[1] - face.points[0]))
            for face in find(self.detector, image, within, _ANCHORS, signed=True)
        ]

    def at_head(self, image: Array, head: Array) -> Region | None:
        """The face's region, from the pixels of a body's first 11 landmarks, which are rough."""
        faces = find(self.detector, image, _around(head, head[2] - head[5], 3), _ANCHORS, signed=True)
        if not faces:
            return None
        points = min(faces, key=lambda face: math.dist(face.points[2], head[0])).points  # By the nose.
        tight = _around(points, points[1] - points[0], 1)
        return tight.raised(0.1 * float(np.ptp(points[:, 1])) / tight.side, 2)

    def landmarks(self, image: Array, region: Region) -> FaceLandmarks:
        """Returns landmarks even if no face is there, so check the score."""
        size = self.marker.size
        mesh, *closer, logit = self.marker(region.sample(image, size, repeat_edges=True, levels=FROM_ZERO))
        rows = np.pad(mesh.reshape(-1, 3).astype(float), ((0, 10), (0, 0)))
        for numbers, points in zip((LIPS, RIGHT_EYE, LEFT_EYE, RIGHT_IRIS, LEFT_IRIS), closer, strict=True):
            rows[numbers, :2] = points.reshape(-1, 2)
        rows[RIGHT_IRIS, 2], rows[LEFT_IRIS, 2] = rows[RIGHT_LIDS, 2].mean(), rows[LEFT_LIDS, 2].mean()
        rows /= size
        return FaceLandmarks(sigmoid(logit).item(), region, region.to_pixels(rows[:, :2]), rows[:, 2] * region.side)


def load_face(path: Path) -> FaceNetworks:
    file = read_gguf(path, "kinemime-face")
    file.check_version("kinemime.format_version", 1)
    detector = ConvNet.load(file, "face_detector", (896, 16), (896, 1))
    marker = ConvNet.load(file, "face", *((1, 1, count) for count in (3 * MESH_POINTS, 160, 142, 142, 10, 10, 1)))
    file.close()
    return FaceNetworks(detector, marker)
