"""MediaPipe's face networks: the detector, the mesh of 468 landmarks, and the eyelids and irises.

The regions are those of MediaPipe's `face_landmark`, `holistic_landmark` and `iris_landmark` graphs. Left and right are
the person's own.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...motion.rotations import Array
from ..weights.gguf_file import read_gguf
from .convnet import ConvNet, sigmoid
from .detector import anchors, find
from .regions import Region, angle_of

MESH_POINTS = 468
# The lower lid from the outer corner to the inner, then the upper lid between them.
RIGHT_LIDS = [33, 7, 163, 144, 145, 153, 154, 155, 133, 246, 161, 160, 159, 158, 157, 173]
LEFT_LIDS = [263, 249, 390, 373, 374, 380, 381, 382, 362, 466, 388, 387, 386, 385, 384, 398]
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


def around_head(head: Array) -> Region:
    """Where to search for a face, from the pixels of a body's first 11 landmarks."""
    return _around(head, head[2] - head[5], 3)


@dataclass(frozen=True)
class FaceNetworks:
    detector: ConvNet
    marker: ConvNet
    iris: ConvNet

    def detect(self, image: Array, within: Region | None = None) -> list[Region]:
        """The highest score first."""
        return [
            replace(face.region, side=1.5 * face.region.side, angle=angle_of(face.points[1] - face.points[0]))
            for face in find(self.detector, image, within, _ANCHORS, signed=True)
        ]

    def mesh(self, image: Array, region: Region) -> FaceLandmarks:
        """The first 468 landmarks, even if no face is there, so check the score."""
        size = self.marker.size
        flat, logit = self.marker(region.sample(image, size, repeat_edges=True) / np.float32(255))
        rows = flat.reshape(-1, 3).astype(float) / size
        return FaceLandmarks(sigmoid(logit).item(), region, region.to_pixels(rows[:, :2]), rows[:, 2] * region.side)

    def with_eyes(self, image: Array, mesh: FaceLandmarks) -> FaceLandmarks:
        """Look closely at each eye, which corrects its lids and adds its iris."""
        pixels, depths = np.pad(mesh.pixels, ((0, 10), (0, 0))), np.pad(mesh.depths, (0, 10))
        size = self.iris.size
        for lids, iris, way in ((RIGHT_LIDS, RIGHT_IRIS, 1), (LEFT_LIDS, LEFT_IRIS, -1)):
            corners = mesh.pixels[[lids[0], lids[8]]]
            region = _around(corners, way * (corners[1] - corners[0]), 2.3)
            crop = region.sample(image, size, repeat_edges=True)[:, ::way]  # The network knows right eyes only.
            contours, rim = (rows.reshape(-1, 3)[:, :2] / size for rows in self.iris(crop / np.float32(255)))
            pixels[lids], pixels[iris] = (
                region.to_pixels(0.5 + (shares - 0.5) * (way, 1)) for shares in (contours[: len(lids)], rim)
            )
            depths[iris] = depths[lids].mean()
        return replace(mesh, pixels=pixels, depths=depths)


def load_face(path: Path) -> FaceNetworks:
    file = read_gguf(path, "kinemime-face")
    file.check_version("kinemime.format_version", 1)
    detector = ConvNet.load(file, "face_detector", (896, 16), (896, 1))
    marker = ConvNet.load(file, "face", (1, 1, 3 * MESH_POINTS), (1, 1, 1))
    iris = ConvNet.load(file, "iris", (213,), (15,))
    file.close()
    return FaceNetworks(detector, marker, iris)
