"""Finds the landmarks of a person's hands, and tells left from right."""

import math
from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np
from PIL import Image, ImageDraw

from ...bodies.capture.hands import posing
from ...bodies.capture.hands.posing import SMALLEST
from ...bodies.capture.landmarks import Sighting
from ...bodies.capture.picture import Picture
from ...bodies.person import Camera
from ...engine.mediapipe.detector import LEAST_SCORE
from ...engine.mediapipe.draft import NAMES, Landmarks
from ...engine.mediapipe.hands import HandLandmarks
from ...engine.mediapipe.regions import Region, angle_of
from ...motion.rotations import Array
from . import loaded_networks, parts
from .parts import SIDES

WRISTS = {side: NAMES.index(f"{side}_wrist") for side in SIDES}
_LENGTH = 0.19  # Of a hand, in metres.
_HOPELESS, _SURE_OF_HAND, _SURE_OF_SIDE = 0.1, 0.75, 0.9  # The network's confidence in a hand, and in its side.
_MOST_CROPS = 3
_SEEN = 0.5  # The visibility of a wrist whose hand is worth a search.


def hand_size(picture: Picture, person: Landmarks) -> float:
    """In pixels."""
    return _LENGTH * Sighting.of(Camera(picture.size, 1), person.pixels, person.metres, person.visibility).zoom


def of_person(
    picture: Picture,
    person: Landmarks,
    known: Mapping[str, HandLandmarks],
    glanced: Collection[str] = SIDES,
    searched: Collection[str] = SIDES,
) -> list[tuple[str, HandLandmarks]]:
    """The hands near the person's wrists, each with its side.

    Besides those `known`, the wrists of the sides `glanced` get a look, and those `searched` more, if that fails.
    """
    size, found = hand_size(picture, person), list[tuple[str, HandLandmarks]]()
    if size < 0.7 * SMALLEST:
        return []
    first = {**known, **{side: centred(picture, hand) for side, hand in parts.hands(picture, person, glanced).items()}}

    def is_new(hand: HandLandmarks) -> bool:
        return not any(posing.is_same(hand.pixels, other.pixels, size) for _, other in found)

    for side in sorted(first, key=lambda side: math.dist(first[side].pixels[0], person.pixels[WRISTS[side]])):
        if is_new(first[side]):
            found.append((_side(picture, first[side], side), first[side]))
    for side in searched:
        if side not in dict(found) and person.visibility[wrist := WRISTS[side]] > _SEEN:
            near, corner = _surroundings(picture, person.pixels[wrist], size, [hand for _, hand in found])
            hand = _searched(near, side, person.pixels[wrist : wrist + 5 : 2] - corner, size)
            if hand and is_new(hand := _shifted(hand, corner)):
                found.append((side, hand))
    return found


def _surroundings(picture: Picture, wrist: Array, size: float, known: list[HandLandmarks]) -> tuple[Picture, Array]:
    """The part of the picture round a wrist, and its corner. Known hands are painted out, or they are found again."""
    corner = np.rint(wrist - 2 * size).clip(0, np.subtract(picture.size, 1)).astype(int)
    (left, top), side = corner, round(4 * size)
    image = Image.fromarray(picture.pixels[top : top + side, left : left + side])
    for hand in known:
        for finger in hand.pixels[1:].reshape(5, 4, 2):
            line = np.vstack([hand.pixels[0], finger, 1.3 * finger[3] - 0.3 * finger[2]]) - corner
            ImageDraw.Draw(image).line(line.ravel().tolist(), "grey", round(0.15 * size), "curve")
    return Picture(np.asarray(image)), corner


def _shifted(hand: HandLandmarks, step: Array) -> HandLandmarks:
    region = replace(hand.region, x=hand.region.x + step[0], y=hand.region.y + step[1])
    return replace(hand, pixels=hand.pixels + step, region=region)


def _searched(picture: Picture, side: str, marks: Array, size: float) -> HandLandmarks | None:
    """Look along the body's wrist and knuckles `marks`, and then for a palm near them."""
    if hand := at_wrist(picture, side, marks, size):
        return hand
    regions = loaded_networks.hands().detect(picture.pixels, Region(marks[0, 0], marks[0, 1], 3 * size))
    return _read(picture, side, regions[0]) if regions else None


def at_wrist(picture: Picture, side: str, marks: Array, size: float) -> HandLandmarks | None:
    """A hand of this side and size, from the pixels of a wrist and two knuckles."""
    x, y = knuckles = marks[1:].mean(0)
    return _read(picture, side, Region(x, y, 1.5 * size, angle_of(knuckles - marks[0]) + math.pi / 2))


def anywhere(picture: Picture, last: dict[str, HandLandmarks]) -> list[tuple[str, HandLandmarks]]:
    """Anybody's hands, each with its side."""
    return [(side_of(hand), hand) for hand in parts.all_hands(picture, list(last.values()), 4)]


def in_close_up(picture: Picture) -> list[HandLandmarks]:
    """Hands with no body, the surest first. The palm detector may miss one that fills the picture."""
    found = parts.all_hands(picture, parts.all_hands(picture))  # A second look tells left from right better.
    whole = Region.whole(picture.pixels)
    if any(hand.region.side > whole.side / 2 for hand in found):
        return found
    regions = (replace(whole, side=min(picture.size), angle=turn * math.pi / 2) for turn in range(4))
    tries = (centred(picture, loaded_networks.hands().landmarks(picture.pixels, region)) for region in regions)
    best = max(tries, key=lambda hand: hand.score)
    if best.score < _SURE_OF_HAND:
        return found
    low, high = best.pixels.min(0), best.pixels.max(0)
    # Curled fingers can pass for a small hand of their own.
    return [best, *(hand for hand in found if not ((low < hand.pixels[9]) & (hand.pixels[9] < high)).all())]


def _read(picture: Picture, side: str, region: Region) -> HandLandmarks | None:
    hand = centred(picture, loaded_networks.hands().landmarks(picture.pixels, region))
    return hand if hand.score >= LEAST_SCORE and _side(picture, hand, side) == side else None


def centred(picture: Picture, hand: HandLandmarks, is_tracked: bool = False) -> HandLandmarks:
    """The network is accurate only on a hand that fills the middle of its crop, so follow its own advice."""
    slack = 0.2 if is_tracked else 0.08  # Of the crop's side. A tracked hand is centred again in the next frame.
    for _ in range(_MOST_CROPS):
        was, now = hand.region, hand.next_region
        if hand.score < _HOPELESS or math.hypot(now.x - was.x, now.y - was.y, now.side - was.side) < slack * was.side:
            break
        again = loaded_networks.hands().landmarks(picture.pixels, now)
        if again.score < hand.score - 0.1:
            break
        hand = again
    return hand


def _side(picture: Picture, hand: HandLandmarks, of_wrist: str) -> str:
    """That of the wrist at which it was found, unless it is plainly the other hand, in a mirror too."""
    sureness = max(hand.rightness, 1 - hand.rightness)
    if side_of(hand) == of_wrist or (sureness + 1) / 2 <= _SURE_OF_SIDE:  # No mirror could make it plain.
        return of_wrist
    networks = loaded_networks.hands()
    mirrored = hand.region.sample(picture.pixels, networks.marker.size, repeat_edges=True)[:, ::-1].astype(np.uint8)
    rightness = (hand.rightness + 1 - networks.landmarks(mirrored, Region.whole(mirrored)).rightness) / 2
    return side_of(hand) if max(rightness, 1 - rightness) > _SURE_OF_SIDE else of_wrist


def side_of(hand: HandLandmarks) -> str:
    """By its look alone."""
    return SIDES[hand.rightness > 0.5]
