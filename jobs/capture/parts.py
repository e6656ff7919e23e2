"""Finds a person's outline, hands and face. All coordinates are pixels of the whole picture, at full resolution.

In a video, pass what the frame before gave as `last`. Left and right are the person's own.
"""

import math
from collections.abc import Collection, Sequence
from typing import TypeVar

import numpy as np
from PIL import Image

from ...bodies.capture.picture import Picture
from ...engine.mediapipe.detector import LEAST_SCORE
from ...engine.mediapipe.draft import NAMES, Landmarks
from ...engine.mediapipe.face import FaceLandmarks
from ...engine.mediapipe.hands import HandLandmarks
from ...engine.mediapipe.layers import sigmoid
from ...engine.mediapipe.regions import Region
from ...motion.rotations import Array
from . import loaded_networks

Part = TypeVar("Part", HandLandmarks, FaceLandmarks)

SIDES = ("left", "right")
_LEAST_VISIBILITY = 0.1  # Of a wrist.
_SAME_PART = 0.08  # The mean distance between two sets of landmarks, in sides of their region.
_HEAD = slice(11)


def outline(picture: Picture, person: Landmarks, reduced_by: float = 1) -> Array:
    """Float32 [rows, columns], as in `picture.reduced`: the probability that each pixel shows this person."""
    width, height = (max(round(side / max(reduced_by, 1)), 1) for side in picture.size)
    # Pillow counts from the corner of a pixel, and regions count from its centre.
    corners = np.array([(0, 0), (picture.size[0] / width, 0), (0, picture.size[1] / height)]) - 0.5
    origin, *steps = person.region.to_shares(corners) * len(person.mask) + 0.5
    matrix = np.column_stack([*(steps - origin), origin]).ravel().tolist()
    mask = Image.fromarray(sigmoid(person.mask.astype(np.float32)))
    return np.asarray(mask.transform((width, height), Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR))


def hands(picture: Picture, person: Landmarks, sides: Collection[str] = SIDES) -> dict[str, HandLandmarks]:
    """The person's hands that can be seen at their wrists, by side."""
    networks, image, found, gaps = loaded_networks.hands(), picture.pixels, {}, {}
    for side in sides:
        numbers = [NAMES.index(f"{side}_{name}") for name in ("wrist", "little", "index")]
        if person.visibility[numbers[0]] > _LEAST_VISIBILITY:
            region = networks.at_wrist(image, *person.pixels[numbers])
            if (hand := networks.landmarks(image, region)).score >= LEAST_SCORE:
                found[side], gaps[side] = hand, math.dist(hand.pixels[0], person.pixels[numbers[0]])
    if len(found) < len(SIDES) or found["left"].rightness < 0.5 < found["right"].rightness:
        return found
    if _is_same(*found.values()):  # One hand hides the other, and both wrists led to it.
        del found[max(gaps, key=lambda side: gaps[side])]
    return found


def face(picture: Picture, person: Landmarks, last: FaceLandmarks | None = None) -> FaceLandmarks | None:
    """The person's face, if it can be seen. The last frame's region is steadier, and is kept if it is near."""
    networks, image = loaded_networks.face(), picture.pixels
    if not (region := networks.at_head(image, person.pixels[_HEAD])):
        return None
    found = networks.landmarks(image, last.next_region if last and _frames(region, last) else region)
    return found if found.score >= LEAST_SCORE else None


def followed_face(picture: Picture, last: FaceLandmarks) -> FaceLandmarks | None:
    """The same face without a search, unless it has moved far."""
    found = loaded_networks.face().landmarks(picture.pixels, last.next_region)
    return found if found.score >= LEAST_SCORE and _frames(found.region, found) else None


def all_hands(picture: Picture, last: Sequence[HandLandmarks] = (), most: int = 2) -> list[HandLandmarks]:
    """Hands that are found without a body, as in a close-up. Those of `last` come first, then the surest."""
    networks, image = loaded_networks.hands(), picture.pixels
    found = _distinct([networks.landmarks(image, hand.next_region) for hand in last])
    if len(found) < most:
        found = _distinct(found + [networks.landmarks(image, region) for region in networks.detect(image)[:most]])
    return found[:most]


def all_faces(picture: Picture, last: Sequence[FaceLandmarks] = (), most: int = 1) -> list[FaceLandmarks]:
    """Faces that are found without a body, as in a close-up. Those of `last` come first, then the surest."""
    networks, image = loaded_networks.face(), picture.pixels
    found = _distinct([networks.landmarks(image, face.next_region) for face in last])
    if len(found) < most:
        found = _distinct(found + [networks.landmarks(image, region) for region in networks.detect(image)[:most]])
    return found[:most]


def _distinct(parts: list[Part]) -> list[Part]:
    kept: list[Part] = []
    for part in parts:
        if part.score >= LEAST_SCORE and not any(_is_same(part, other) for other in kept):
            kept.append(part)
    return kept


def _is_same(first: Part, second: Part) -> bool:
    return bool(np.linalg.norm(first.pixels - second.pixels, axis=1).mean() < _SAME_PART * first.region.side)


def _frames(region: Region, face: FaceLandmarks) -> bool:
    """Whether the face lies well inside the region, and its own is much the same. The limits are MediaPipe's."""
    own = face.next_region
    return bool(
        abs(math.remainder(own.angle - region.angle, math.tau)) <= math.radians(15)
        and np.abs(region.to_shares(np.array([own.x, own.y])) - 0.5).max() <= 0.1
        and abs(own.side - region.side) <= 0.3 * region.side
        and np.abs(region.to_shares(face.pixels) - 0.5).max() < 0.4
    )
