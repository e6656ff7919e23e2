"""Gives a whole person's landmarks for a picture that shows only a face, or only hands.

The rest of the body stands in a plain pose, and has no visibility.
"""

from functools import cache

import numpy as np

from ...bodies.capture.joint_angles import joint_angle_model
from ...bodies.capture.landmarks import FACE, HIPS, SHOULDERS
from ...bodies.capture.picture import Picture
from ...bodies.person import FLIP
from ...engine.mediapipe.draft import Landmarks
from ...engine.mediapipe.face import FaceLandmarks
from ...engine.mediapipe.hands import HandLandmarks
from ...engine.mediapipe.regions import Region
from ...motion.rotations import Array, about, from_two_columns, unit
from ...motion.splicing import LEVEL, UP
from . import hand_search, parts

# For each of the body's landmarks on the face, the two of the face mesh that it lies between.
_ON_MESH = [(1, 4), (362, 362), (362, 263), (263, 263), (133, 133), (133, 33), (33, 33)]
_ON_MESH += [(454, 454), (234, 234), (291, 291), (61, 61)]
_EARS = [7, 8]
_ON_HAND = [0, 17, 5, 2]  # The wrist, and the knuckles of the little finger, the index finger and the thumb.
_LEFT_HAND = np.array([15, 17, 19, 21])
_MOST_FACES, _MASK_SIDE = 4, 256
_NECK_TILT = 0.45  # Radians. A head that tilts further takes the trunk with it.
_TO_CAMERA = np.array([0, 0, 1.0])


def is_close_up(person: Landmarks) -> bool:
    return not person.visibility[SHOULDERS].any()


def of_faces(picture: Picture) -> list[Landmarks]:
    return [_with_face(picture, face) for face in parts.all_faces(picture, most=_MOST_FACES)]


def of_hands(picture: Picture, last: Landmarks | None = None) -> list[Landmarks]:
    """A left and a right hand are taken to be one person's. A single hand keeps its `last` side, if in doubt."""
    centred = hand_search.in_close_up(picture)
    left, right = last.visibility[_LEFT_HAND[0] :][:2] if last and len(centred) == 1 else (0, 0)
    hands = {int(hand.rightness > 0.5 + 0.45 * (left - right)): hand for hand in reversed(centred)}
    return [_with_hands(picture, hands)] if hands else []


@cache
def _standing() -> Array:
    """[33, 3], facing the camera."""
    model = joint_angle_model()
    return model.marks(model.rotations(model.rest, np.eye(3)), np.zeros(3))


def _in_depth(part: FaceLandmarks | HandLandmarks) -> Array:
    """In pixels, along the camera's axes."""
    return np.column_stack([part.pixels, part.depths]) * FLIP


def _matched(marks: Array, seen: Array) -> tuple[Array, float]:
    """The rotation, and the pixels to the metre, that best take these marks to the points seen."""
    marks, seen = marks - marks.mean(0), seen - seen.mean(0)
    left, _, right = np.linalg.svd(seen.T @ marks)
    turn = left * (1, 1, np.linalg.det(left @ right)) @ right
    return turn, float(np.linalg.norm(seen) / np.linalg.norm(marks))


def _with_face(picture: Picture, face: FaceLandmarks) -> Landmarks:
    """The trunk follows half of the head's turn."""
    seen, rest = _in_depth(face)[_ON_MESH].mean(1), _standing()
    features = np.delete(FACE, _EARS)  # The mesh ends in front of the ears.
    head, zoom = _matched(rest[features], seen[features])
    tilt = np.arctan2(-head[0, 1], head[1, 1])
    lean = about(_TO_CAMERA, tilt - np.clip(tilt, -_NECK_TILT, _NECK_TILT))
    trunk = lean @ about(UP, np.arcsin(np.clip(head[:, 2] @ lean[:, 0], -1, 1)) / 2)
    points = seen[features].mean(0) + zoom * (rest - rest[features].mean(0)) @ head.T
    points[11:] = points[_EARS].mean(0) + zoom * (rest[11:] - rest[_EARS].mean(0)) @ trunk.T
    points[features] = seen[features]
    return _person(picture, points, zoom, dict.fromkeys(FACE, 1.0), [face])


def _with_hands(picture: Picture, hands: dict[int, HandLandmarks]) -> Landmarks:
    """By side, where 0 is left. Each forearm is in line with its hand, and the trunk faces the way that they point."""
    rest, seen = _standing(), {side: _in_depth(hand)[_ON_HAND] for side, hand in hands.items()}
    zoom = float(np.mean([_matched(rest[_LEFT_HAND[:3] + side], hand[:3])[1] for side, hand in seen.items()]))
    aims = {side: unit(hand[1:3].mean(0) - hand[0]) for side, hand in seen.items()}
    front = unit(np.mean([*aims.values()], 0) * LEVEL + 0.5 * _TO_CAMERA)
    points = zoom * rest @ from_two_columns(np.cross(UP, front), UP).T
    upper, lower = np.linalg.norm(np.diff(points[11:16:2], axis=0), axis=1)
    elbows = {side: seen[side][0] - lower * aim for side, aim in aims.items()}
    arms = {side: upper * unit(0.5 * (1 + aim[1]) * front - UP) for side, aim in aims.items()}
    points += np.mean([elbows[side] - arms[side] - points[11 + side] for side in hands], 0)
    visibility: dict[int, float] = {}
    for side, hand in seen.items():
        points[13 + side], points[_LEFT_HAND + side] = elbows[side], hand
        visibility |= dict(zip((_LEFT_HAND + side).tolist(), (1, 1, 1, 0.2), strict=True))  # A thumb moves by itself.
    return _person(picture, points, zoom, visibility, [*hands.values()])


def _person(
    picture: Picture,
    points: Array,
    zoom: float,
    visible: dict[int, float],
    shown: list[FaceLandmarks] | list[HandLandmarks],
) -> Landmarks:
    """`points` are in pixels, along the camera's axes."""
    pixels = np.concatenate([part.pixels for part in shown])
    (left, top), (right, bottom) = np.clip([pixels.min(0), pixels.max(0)], 0, picture.size).tolist()
    region, visibility = Region.around((left, top, right, bottom)), np.zeros(33)
    visibility[[*visible]] = [*visible.values()]
    return Landmarks(
        score=min(part.score for part in shown),
        region=region,
        pixels=(points * FLIP)[:, :2],
        metres=(points - points[HIPS].mean(0)) * FLIP / zoom,
        visibility=visibility,
        heat=np.ones(33),
        box=(left, top, right, bottom),
        next_region=region,
        mask=_mask(region, pixels),
    )


def _mask(region: Region, pixels: Array) -> Array:
    """A rough outline: how far each cell is inside a polygon of 16 sides round the landmarks."""
    angles = np.arange(16) * np.pi / 8
    normals, cells = np.array([np.cos(angles), np.sin(angles)]), np.indices((_MASK_SIDE, _MASK_SIDE)).T
    edges = (_MASK_SIDE * region.to_shares(pixels) @ normals).max(0)
    return (edges - cells @ normals).min(-1).astype(np.float16)
