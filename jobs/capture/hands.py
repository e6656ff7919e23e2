"""The stage that reads a person's wrists and fingers."""

import math
from dataclasses import replace

import numpy as np

from ...bodies.capture.hands import fitting, posing
from ...bodies.capture.hands.angles import RigHand
from ...bodies.capture.hands.fitting import FittedHand
from ...bodies.capture.hands.posing import SMALLEST
from ...bodies.capture.picture import Picture
from ...bodies.person import Body, Camera
from ...engine.mediapipe.detector import LEAST_SCORE
from ...engine.mediapipe.draft import NAMES, Landmarks
from ...engine.mediapipe.hands import HandLandmarks
from ...engine.mediapipe.regions import Region, angle_of
from ...motion.clip import noted
from ...motion.rotations import Array
from . import detection, loaded_networks, parts
from .parts import SIDES

_LENGTH = 0.19  # Of a hand, in metres.
_HOPELESS, _SURE_OF_SIDE = 0.1, 0.9  # The network's confidence in a hand, and in its side.
_MOST_CROPS = 3
_SEEN = 0.5  # The visibility of a wrist whose hand is worth a search.
_MOSTLY = 0.9  # Of the frames. A hand that is read in fewer gets a note.


class Hands:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._seen: list[list[FittedHand]] = []  # In each frame. Some may be other people's.
        self._last: dict[str, HandLandmarks] = {}
        self._photo: Picture | None = None

    def look(self, picture: Picture, person: Landmarks | None) -> None:
        self._photo = None if self._seen else picture
        if person:
            found = _of_person(picture, person, self._last)
        else:
            found = [(_side(hand), hand) for hand in parts.all_hands(picture, list(self._last.values()), 4)]
        self._last = dict(found)
        self._seen.append([_fitted(side, hand) for side, hand in found])

    def apply(self, body: Body) -> Body:
        arms = [posing.Arm(body, hand) for side in SIDES if (hand := RigHand.of(body.clip.skeleton, side))]
        frames = [posing.owned(arms, frame, seen) for frame, seen in enumerate(self._seen)]
        if self._photo:
            more = [_at_arm(self._photo, arm) for arm in arms if arm.hand.side not in frames[0]]
            frames = [posing.owned(arms, 0, [*frames[0].values(), *filter(None, more)])]
        clip, small, shares = body.clip, [], {}
        for arm in arms:
            found = posing.without_flickers([frame.get(arm.hand.side) for frame in frames], clip.fps)
            shares[arm.hand.side] = sum(map(bool, found)) / len(found)
            if any(found):
                clip = noted(arm.posed(clip, found), fingers=True)
            elif np.median(arm.sizes) < SMALLEST:
                small.append(arm.hand.side)
        self.notes = _notes(shares, small, "relaxed" if body.is_draft else "as SAM 3D Body guessed")
        return replace(body, clip=clip)


def _of_person(picture: Picture, person: Landmarks, last: dict[str, HandLandmarks]) -> list[tuple[str, HandLandmarks]]:
    """The hands near the person's wrists, each with its side."""
    size = _LENGTH * detection.sighting(person, Camera(picture.size, 1)).zoom
    if size < 0.7 * SMALLEST:
        return []
    centred = {side: _centred(picture, hand) for side, hand in parts.hands(picture, person, last).items()}
    found = [(_side(hand, side), hand) for side, hand in centred.items()]
    for side in SIDES:
        wrist = NAMES.index(f"{side}_wrist")
        if side not in dict(found) and person.visibility[wrist] > _SEEN:
            hand = _searched(picture, side, person.pixels[wrist], size, last.get(side))
            found += [(side, hand)] if hand else []
    return found


def _searched(
    picture: Picture, side: str, wrist: Array, size: float, last: HandLandmarks | None
) -> HandLandmarks | None:
    """Look where the hand last was, and then for a palm round the wrist."""
    if last and (hand := _read(picture, side, last.next_region)):
        return hand
    regions = loaded_networks.hands().detect(picture.pixels, Region(*wrist.tolist(), 3 * size))
    return next(filter(None, (_read(picture, side, region) for region in regions[:2])), None)


def _at_arm(photo: Picture, arm: posing.Arm) -> FittedHand | None:
    """A photo has time for another look, at the posed body's own wrist, which the user may have dragged."""
    if arm.sizes[0] < SMALLEST:
        return None
    side, knuckles = arm.hand.side, arm.pixels[0, 1:].mean(0)
    region = Region(*knuckles.tolist(), 1.5 * arm.sizes[0], angle_of(knuckles - arm.pixels[0, 0]) + math.pi / 2)
    hand = _read(photo, side, region)
    return _fitted(side, hand) if hand else None


def _read(picture: Picture, side: str, region: Region) -> HandLandmarks | None:
    hand = _centred(picture, loaded_networks.hands().landmarks(picture.pixels, region))
    return hand if hand.score >= LEAST_SCORE and _side(hand, side) == side else None


def _centred(picture: Picture, hand: HandLandmarks) -> HandLandmarks:
    """The network is accurate only on a hand that fills the middle of its crop, so follow its own advice."""
    for _ in range(_MOST_CROPS):
        was, now = hand.region, hand.next_region
        if hand.score < _HOPELESS or math.hypot(now.x - was.x, now.y - was.y, now.side - was.side) < 0.08 * was.side:
            break
        again = loaded_networks.hands().landmarks(picture.pixels, now)
        if again.score < hand.score - 0.1:
            break
        hand = again
    return hand


def _side(hand: HandLandmarks, of_wrist: str | None = None) -> str:
    """By the hand's own look, or where that leaves doubt, by the wrist at which it was found."""
    if of_wrist and max(hand.rightness, 1 - hand.rightness) < _SURE_OF_SIDE:
        return of_wrist
    return SIDES[hand.rightness > 0.5]


def _fitted(side: str, hand: HandLandmarks) -> FittedHand:
    return fitting.fit(side, hand.pixels, hand.depths, hand.metres)


def _notes(shares: dict[str, float], small: list[str], instead: str) -> list[str]:
    """`shares` has the share of the frames in which each hand was read."""
    hidden, notes = [side for side, share in shares.items() if not share and side not in small], []
    for sides, reason in ((small, f"too small to read (under {SMALLEST} pixels long)"), (hidden, "hidden or unclear")):
        if sides:
            subject, stays = ("The hands are", "they stay") if sides[1:] else (f"The {sides[0]} hand is", "it stays")
            notes.append(f"{subject} {reason}, so {stays} {instead}.")
    return notes + [
        f"The {side} hand was read in {share:.0%} of the frames. Short gaps are filled in, and in long ones it is"
        f" {instead}."
        for side, share in shares.items()
        if 0 < share < _MOSTLY
    ]
