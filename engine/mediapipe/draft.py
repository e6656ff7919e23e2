"""The draft model: MediaPipe's person detector and its network of 33 landmarks.

An image is uint8 [rows, columns, RGB]. Pixels count x to the right and y down, and a box is x0, y0, x1, y1.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...motion.rotations import Array
from ..weights.gguf_file import read_gguf
from .convnet import ConvNet
from .detector import LEAST_SCORE, anchors, find, overlaps
from .layers import sigmoid
from .regions import FROM_ZERO, Region, tiles

Box = tuple[float, float, float, float]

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
_PARTS = [[*range(13), 23, 24], *([*range(top + side, end, 2)] for top, end in ((13, 23), (25, 33)) for side in (0, 1))]
_HEAD_START = 1.2  # The first run wins a near tie, so that both legs follow it if the others swap left and right.
_ALONE = 0.6  # The share of its heat that a limb keeps if no other run agrees.
_ANCHORS = anchors({28: 2, 14: 2, 7: 6})
_SAME_PERSON = 0.06  # The mean distance between two trunks, in sides of the smaller region.
_HEAT_RADIUS = 4
_STEADY = 0.02  # How far landmarks move between two looks, in sides of their region.
_TURNS = (0, math.pi / 2, -math.pi / 2, math.pi)  # The landmark network knows upright people only.


@dataclass(frozen=True)
class Detection:
    region: Region  # Round the whole person.
    score: float
    face: tuple[float, float]


@dataclass(frozen=True, eq=False)
class Landmarks:
    """One person's points, in the order of NAMES."""

    score: float  # The confidence that there is a person at all.
    region: Region  # The region that the network was shown.
    pixels: Array  # [33, 2]
    metres: Array  # [33, 3] from the hips: x right, y down, z away.
    visibility: Array  # [33]: the confidence that nothing hides the point.
    heat: Array  # [33], from 0 to 1: how much the picture there looks like that point. It is low for a guess.
    box: Box
    next_region: Region  # Where to look in the next frame of a video.
    mask: Array  # [256, 256] across `region`: above 0 on the person, as logits.

    def is_same_person(self, other: "Landmarks") -> bool:
        apart = np.linalg.norm(self.pixels[_TRUNK] - other.pixels[_TRUNK], axis=1).mean()
        return bool(apart < _SAME_PERSON * min(self.next_region.side, other.next_region.side))


def _sharpened(points: Array, heat_logits: Array) -> tuple[Array, Array]:
    """Move each point, given from 0 to 1, to the centre of the heat near it, if there is enough. Also give its peak."""
    cells, own = len(heat_logits), np.arange(len(points))
    places = (points * cells).clip(-1, cells).astype(int)
    near = places[..., None] + np.arange(-_HEAT_RADIUS, _HEAT_RADIUS + 1)
    counts = (near >= 0) & (near < cells) & ((places >= 0) & (places < cells)).all(1)[:, None, None]
    columns, rows = near.clip(0, cells - 1).swapaxes(0, 1)
    heat = sigmoid(heat_logits[rows[:, :, None], columns[:, None], own[:, None, None]]).astype(float)
    heat *= counts[:, 1, :, None] & counts[:, 0, None]
    peaks, totals = heat.max((1, 2)), np.maximum(heat.sum((1, 2)), 1e-9)
    centres = np.column_stack([(heat.sum(1) * columns).sum(1), (heat.sum(2) * rows).sum(1)]) / totals[:, None] / cells
    return np.where(peaks[:, None] >= 0.5, centres, points), peaks


def _extent(points: Array, image: Array) -> Box | None:
    """Of the points that lie in the image."""
    x, y = points.T
    is_inside = (x >= 0) & (y >= 0) & (x <= image.shape[1]) & (y <= image.shape[0])
    x, y = x[is_inside], y[is_inside]
    if not len(x) or np.ptp(x) == 0 or np.ptp(y) == 0:
        return None
    return float(x.min()), float(y.min()), float(x.max()), float(y.max())


def _whole(image: Array) -> Box:
    return 0.0, 0.0, float(image.shape[1]), float(image.shape[0])


@dataclass(frozen=True)
class Draft:
    detector: ConvNet
    marker: ConvNet

    @cached_property
    def _marker_without_mask(self) -> ConvNet:
        return self.marker.only(0, 1, 3, 4)

    def detect(self, image: Array, within: Region | None = None, least: float = LEAST_SCORE) -> list[Detection]:
        """Find people by their faces, the highest score first."""
        found = find(self.detector, image, within, _ANCHORS, signed=True, least=least)
        return [
            Detection(Region.of_person(*each.points[:2]), each.score, (each.region.x, each.region.y)) for each in found
        ]

    def landmarks(self, image: Array, region: Region, *, with_mask: bool = True) -> Landmarks:
        """Returns landmarks even if nobody is there, so check the score.

        The mask takes a quarter of the time. Without it, it is empty, and the box is that of the landmarks.
        """
        size, marker = self.marker.size, self.marker if with_mask else self._marker_without_mask
        flat, score, *masks, heat, metric = marker(region.sample(image, size, repeat_edges=True, levels=FROM_ZERO))
        mask = masks[0][..., 0] if with_mask else np.full((1, 1), -np.inf)
        rows, metres = flat.reshape(-1, 5).astype(float), metric.reshape(-1, 3)[: len(NAMES)].astype(float)
        shares, peaks = _sharpened(rows[:, :2] / size, heat)
        pixels = region.to_pixels(shares)
        body, (hips, top) = pixels[: len(NAMES)], pixels[len(NAMES) : len(NAMES) + 2]
        outline = region.to_pixels(np.array(np.divmod(np.flatnonzero(mask > 0), size)[::-1]).T / size)
        return Landmarks(
            score=float(score[0]),
            region=region,
            pixels=body,
            metres=np.column_stack([region.turn(metres[:, :2]), metres[:, 2]]),
            visibility=sigmoid(rows[: len(NAMES), 3]),
            heat=peaks[: len(NAMES)],
            box=_extent(outline, image) or _extent(body, image) or _whole(image),
            next_region=Region.of_person(hips, top),
            mask=mask.astype(np.float16),
        )

    def mirrored(self, image: Array, region: Region) -> Landmarks:
        """A second opinion: the landmarks in the mirror image, mirrored back. They have no mask."""
        last = image.shape[1] - 1

        def across(region: Region) -> Region:
            return replace(region, x=last - region.x, angle=-region.angle)

        twin = self.landmarks(image[:, ::-1], across(region), with_mask=False)
        left, top, right, bottom = twin.box
        return Landmarks(
            score=twin.score,
            region=region,
            pixels=twin.pixels[_TWINS] * (-1, 1) + (last, 0),
            metres=twin.metres[_TWINS] * (-1, 1, 1),
            visibility=twin.visibility[_TWINS],
            heat=twin.heat[_TWINS],
            box=(last + 1 - right, top, last + 1 - left, bottom),
            next_region=across(twin.next_region),
            mask=twin.mask,
        )

    def steadied(self, image: Array, first: Landmarks) -> Landmarks:
        """Average four runs, since JPEG noise alone moves one run's joints by centimetres.

        A run may take something else for a limb, so for each limb only the runs that agree are averaged.
        """
        looks = [first, self.landmarks(image, first.next_region, with_mask=False)]
        looks += [self.mirrored(image, region) for region in (first.region, first.next_region)]
        size = np.subtract(first.box[2:], first.box[:2]).max()
        pixels, heat = np.array([look.pixels for look in looks]), np.array([look.heat for look in looks])
        apart = np.linalg.norm(pixels[:, None] - pixels, axis=-1) / size
        shares, leaders = np.zeros_like(heat), first.pixels.copy()
        for part in _PARTS:
            agree = apart[..., part].mean(-1) < _MOST_DISSENT
            leader = (agree @ heat[:, part].mean(1) * (_HEAD_START, 1, 1, 1)).argmax()
            shares[:, part], leaders[part] = agree[leader, :, None] / agree[leader].sum(), pixels[leader, part]

        def mean(name: str) -> Array:
            return np.einsum("lp,lp...->p...", shares, [getattr(look, name) for look in looks])

        shifts = mean("pixels") - leaders
        taken = _MOST_SHIFT / np.maximum(np.linalg.norm(shifts, axis=1, keepdims=True) / size, _MOST_SHIFT)
        support = np.where(shares.max(0) < 1, 1, _ALONE)
        steady = replace(first, pixels=leaders + taken * shifts, metres=mean("metres"))
        return replace(steady, visibility=mean("visibility"), heat=support * mean("heat"))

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
