"""Reads the output of MediaPipe's detectors, which all give a box and a few points at each place of a grid."""

from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array
from .convnet import ConvNet
from .layers import sigmoid
from .regions import FROM_ZERO, SIGNED, Region

LEAST_SCORE = 0.5
_SAME_THING = 0.3  # The overlap of two boxes, as intersection over union.


@dataclass(frozen=True, eq=False)
class Hit:
    score: float
    region: Region  # The square round the box, turned as the searched region is.
    points: Array  # [points, 2] in pixels.


def anchors(repeats: dict[int, int]) -> Array:
    """The places that a detector's rows belong to, from how many rows each grid has in a cell."""
    grids = []
    for cells, count in repeats.items():
        centres = (np.arange(cells) + 0.5) / cells
        grids.append(np.stack(np.meshgrid(centres, centres), -1).reshape(-1, 2).repeat(count, 0))
    return np.concatenate(grids)


def overlaps(boxes: Array, box: Array) -> Array:
    """Intersection over union, of boxes [..., 4] with one box."""
    shared = (np.minimum(boxes[..., 2:], box[2:]) - np.maximum(boxes[..., :2], box[:2])).clip(0).prod(-1)
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(-1) + (box[2:] - box[:2]).prod()
    return shared / np.maximum(areas - shared, 1e-12)


def find(
    network: ConvNet, image: Array, within: Region | None, places: Array, *, signed: bool, least: float = LEAST_SCORE
) -> list[Hit]:
    """The highest score first. Boxes that overlap are averaged. A `signed` network takes colours from -1 to 1."""
    square, size = within or Region.whole(image), network.size
    rows, logits = network(square.sample(image, size, repeat_edges=False, levels=SIGNED if signed else FROM_ZERO))
    scores = sigmoid(logits[:, 0])
    left = np.argsort(-scores)[: np.count_nonzero(scores >= least)]
    points, sizes = rows.reshape(len(rows), -1, 2) / size + places[:, None], rows[:, 2:4] / size
    boxes, found = np.hstack([points[:, 0] - sizes / 2, points[:, 0] + sizes / 2]), []
    while len(left):
        is_same = (overlaps(boxes[left], boxes[left[0]]) > _SAME_THING) | (left == left[0])
        same = left[is_same]
        pixels = square.to_pixels(np.average(points[same], 0, scores[same]))
        (x, y), side = pixels[0].tolist(), float(np.average(sizes[same], 0, scores[same]).max())
        found.append(Hit(float(scores[left[0]]), Region(x, y, side * square.side, square.angle), pixels[2:]))
        left = left[~is_same]
    return found
