"""The draft model: MediaPipe's person detector and its network of 33 landmarks.

An image is uint8 [rows, columns, RGB]. Pixels count x to the right and y down, and a box is x0, y0, x1, y1.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from ...motion.rotations import Array
from ..weights.gguf_file import read_gguf
from .convnet import ConvNet, sigmoid

Box = tuple[float, float, float, float]

LEAST_SCORE = 0.5
_SIDES = ("left", "right")
_PAIRS = (
    "ear",
    "mouth",
    "shoulder",
    "elbow",
    "wrist",
    "little",
    "index",
    "thumb",
    "hip",
    "knee",
    "ankle",
    "heel",
    "toe",
)
NAMES = (
    "nose",
    *(f"{side}_eye{part}" for side in _SIDES for part in ("_inner", "", "_outer")),
    *(f"{side}_{part}" for part in _PAIRS for side in _SIDES),
)
_TRUNK = [NAMES.index(name) for name in ("nose", "left_shoulder", "right_shoulder", "left_hip", "right_hip")]
_TWINS = [0, 4, 5, 6, 1, 2, 3, *(number + side for number in range(7, len(NAMES), 2) for side in (1, 0))]
_MOST_SHIFT, _MOST_DISSENT = 0.02, 0.06  # In shares of the longer side of a person's box.
_SAME_FACE = 0.3  # The overlap of two boxes, as intersection over union.
_SAME_PERSON = 0.06  # The mean distance between two trunks, in sides of the smaller region.
_HEAT_RADIUS = 4
_STEADY = 0.02  # How far landmarks move between two looks, in sides of their region.
_TURNS = (0, math.pi / 2, -math.pi / 2, math.pi)  # The landmark network knows upright people only.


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

    def turn(self, vectors: Array) -> Array:
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return vectors @ np.array([[cos, sin], [-sin, cos]])

    def to_pixels(self, shares: Array) -> Array:
        """From points [..., 2] that run from 0 to 1 across the square."""
        return self.turn(shares - 0.5) * self.side + (self.x, self.y)

    def sample(self, image: Array, size: int, repeat_edges: bool) -> Array:
        """Return float32 [size, size, 3], rounded as OpenCV does. Only the pixels that are needed are read."""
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
        return np.stack(list(planes >> 10), -1, dtype=np.float32)


@dataclass(frozen=True)
class Detection:
    region: Region
    score: float


@dataclass(frozen=True, eq=False)
class Landmarks:
    """One person's points, in the order of NAMES."""

    score: float  # The confidence that there is a person at all.
    region: Region  # The region that the network was shown.
    pixels: Array  # [33, 2]
    metres: Array  # [33, 3] from the hips: x right, y down, z away.
    visibility: Array  # [33]: the confidence that nothing hides the point.
    box: Box
    next_region: Region  # Where to look in the next frame of a video.

    def is_same_person(self, other: "Landmarks") -> bool:
        apart = np.linalg.norm(self.pixels[_TRUNK] - other.pixels[_TRUNK], axis=1).mean()
        return bool(apart < _SAME_PERSON * min(self.next_region.side, other.next_region.side))


def _anchors() -> Array:
    grids = []
    for cells, repeats in ((28, 2), (14, 2), (7, 6)):
        centres = (np.arange(cells) + 0.5) / cells
        grids.append(np.stack(np.meshgrid(centres, centres), -1).reshape(-1, 2).repeat(repeats, 0))
    return np.concatenate(grids)


def overlaps(boxes: Array, box: Array) -> Array:
    """Intersection over union, of boxes [..., 4] with one box."""
    shared = (np.minimum(boxes[..., 2:], box[2:]) - np.maximum(boxes[..., :2], box[:2])).clip(0).prod(-1)
    areas = (boxes[..., 2:] - boxes[..., :2]).prod(-1) + (box[2:] - box[:2]).prod()
    return shared / np.maximum(areas - shared, 1e-12)


def _sharpened(points: Array, heat_logits: Array) -> Array:
    """Move each point, given from 0 to 1, to the centre of the heat near it, if there is enough."""
    points, cells = points.copy(), len(heat_logits)
    for number, cell in enumerate((points * cells).astype(int)):
        if cell.min() >= 0 and cell.max() < cells:
            columns, rows = (np.arange(max(at - _HEAT_RADIUS, 0), min(at + _HEAT_RADIUS + 1, cells)) for at in cell)
            heat = sigmoid(heat_logits[rows[:, None], columns, number])
            if heat.max() >= 0.5:
                points[number] = np.array([heat.sum(0) @ columns, heat.sum(1) @ rows]) / heat.sum() / cells
    return points


def _extent(points: Array, image: Array) -> Box | None:
    """Of the points that lie in the image."""
    inside = points[((points >= 0) & (points <= image.shape[1::-1])).all(1)]
    if not len(inside) or np.ptp(inside, axis=0).min() == 0:
        return None
    (x0, y0), (x1, y1) = inside.min(0).tolist(), inside.max(0).tolist()
    return x0, y0, x1, y1


def _whole(image: Array) -> Box:
    return 0.0, 0.0, float(image.shape[1]), float(image.shape[0])


def tiles(image: Array) -> list[Region]:
    """Overlapping squares, each half as wide as the whole."""
    side = max(image.shape[:2]) / 2
    rows, columns = (
        np.linspace(side / 2, size - side / 2, math.ceil(2 * size / side) - 1) if size > side else [size / 2]
        for size in image.shape[:2]
    )
    return [Region(float(x), float(y), side) for y in rows for x in columns]


@dataclass(frozen=True)
class Draft:
    detector: ConvNet
    marker: ConvNet

    def detect(self, image: Array, within: Region | None = None) -> list[Detection]:
        """Find people by their faces, the highest score first."""
        square, size = within or Region.around(_whole(image), 1), self.detector.size
        rows, logits = self.detector(square.sample(image, size, repeat_edges=False) / np.float32(127.5) - 1)
        scores = sigmoid(logits[:, 0])
        left = np.argsort(-scores)[: np.count_nonzero(scores >= LEAST_SCORE)]
        points = rows.reshape(-1, 6, 2) / size + _anchors()[:, None]
        halves = rows[:, 2:4] / size / 2
        faces, found = np.hstack([points[:, 0] - halves, points[:, 0] + halves]), []
        while len(left):
            same = (overlaps(faces[left], faces[left[0]]) > _SAME_FACE) | (left == left[0])
            hips, top = square.to_pixels(np.average(points[left[same], 2:4], 0, scores[left[same]]))
            found.append(Detection(Region.of_person(hips, top), float(scores[left[0]])))
            left = left[~same]
        return found

    def landmarks(self, image: Array, region: Region) -> Landmarks:
        """Returns landmarks even if nobody is there, so check the score."""
        size = self.marker.size
        flat, score, mask, heat, metric = self.marker(region.sample(image, size, repeat_edges=True) / np.float32(255))
        rows, metres = flat.reshape(-1, 5).astype(float), metric.reshape(-1, 3)[: len(NAMES)].astype(float)
        pixels = region.to_pixels(_sharpened(rows[:, :2] / size, heat))
        body, (hips, top) = pixels[: len(NAMES)], pixels[len(NAMES) : len(NAMES) + 2]
        outline = region.to_pixels(np.argwhere(mask[..., 0] > 0)[:, ::-1] / size)
        return Landmarks(
            score=float(score[0]),
            region=region,
            pixels=body,
            metres=np.column_stack([region.turn(metres[:, :2]), metres[:, 2]]),
            visibility=sigmoid(rows[: len(NAMES), 3]),
            box=_extent(outline, image) or _extent(body, image) or _whole(image),
            next_region=Region.of_person(hips, top),
        )

    def steadied(self, image: Array, first: Landmarks) -> Landmarks:
        """Average four runs, since JPEG noise alone moves one run's joints by centimetres.

        Runs that disagree have found different limbs, and their mean would be wrong. Then the first is used.
        """
        mirrored, last = np.ascontiguousarray(image[:, ::-1]), image.shape[1] - 1
        looks = [(each.pixels, each.metres) for each in (first, self.landmarks(image, first.next_region))]
        for region in (first.region, first.next_region):
            twin = self.landmarks(mirrored, replace(region, x=last - region.x, angle=-region.angle))
            looks.append((twin.pixels[_TWINS] * (-1, 1) + (last, 0), twin.metres[_TWINS] * (-1, 1, 1)))
        pixels, metres = (np.mean(each, 0) for each in zip(*looks, strict=True))
        shifts = np.linalg.norm(pixels - first.pixels, axis=1) / np.subtract(first.box[2:], first.box[:2]).max()
        if (shifts[first.visibility > LEAST_SCORE] > _MOST_DISSENT).any():
            return first
        taken = _MOST_SHIFT / np.maximum(shifts, _MOST_SHIFT)
        return replace(first, pixels=first.pixels + taken[:, None] * (pixels - first.pixels), metres=metres)

    def people(self, image: Array) -> list[Landmarks]:
        """Everybody, the highest score first. The detector misses small people, so it tries tiles before giving up."""
        return self._distinct(image, self.detect(image)) or self._distinct(
            image, [found for tile in tiles(image) for found in self.detect(image, tile)]
        )

    def in_box(self, image: Array, box: Sequence[float], known: Sequence[Landmarks] = ()) -> Landmarks:
        """The person who fills the box best, of those `known` in the whole image and those found in the box.

        With no face in the box, the landmarks find their own region. Their first looks see a body that fills the box,
        however loose that is, so they must not compete with a person who is really there.
        """
        square = Region.around(box)

        def fit(person: Landmarks) -> float:
            return person.score * float(overlaps(np.array(person.box), np.array(box, float)))

        def is_new(person: Landmarks) -> bool:
            return all(
                math.dist(person.pixels[0], other.pixels[0]) > _SAME_PERSON * other.region.side for other in known
            )

        best = max([*known, *filter(is_new, self._distinct(image, self.detect(image, square)))], key=fit, default=None)
        if best and fit(best) >= 0.5:
            return best
        guesses = (self._settled(image, replace(square, angle=angle)) for angle in _TURNS)
        guess, drift = max(guesses, key=lambda each: fit(each[0]) / (_STEADY / 2 + each[1]))
        return best if best and fit(best) > fit(guess) / 2 * (drift < _STEADY) else guess

    def _settled(self, image: Array, region: Region) -> tuple[Landmarks, float]:
        """Look again where the landmarks say, and return how far they still move. Wrong ones never come to rest."""
        person = self.landmarks(image, region)
        for _ in range(3):
            before, person = person, self.landmarks(image, person.next_region)
        return person, float(np.linalg.norm(person.pixels - before.pixels, axis=1).mean() / max(person.region.side, 1))

    def _distinct(self, image: Array, detections: list[Detection]) -> list[Landmarks]:
        people: list[Landmarks] = []
        for detection in sorted(detections, key=lambda detection: -detection.score):
            person = self.landmarks(image, detection.region)
            if person.score >= LEAST_SCORE and not any(map(person.is_same_person, people)):
                people.append(person)
        return people


def load_draft(path: Path) -> Draft:
    file = read_gguf(path, "kinemime-draft")
    file.check_version("kinemime.format_version", 1)
    detector = ConvNet.load(file, "detector", (2254, 12), (2254, 1))
    marker = ConvNet.load(file, "landmarks", (195,), (1,), (256, 256, 1), (64, 64, 39), (117,))
    file.close()
    return Draft(detector, marker)
