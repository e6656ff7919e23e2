"""Finds the person's landmarks in the newest frame.

A video searches each frame until it has the hands. Here a frame gets one look at each part, and a search goes on in
the next frame, so that every frame takes about the same time. The hands cost the most, so one that is still is read in
every second frame, and so are both on a slow computer.
"""

import math
import time
from dataclasses import dataclass, replace

import numpy as np

from ....bodies.capture.hands import posing
from ....bodies.capture.picture import Picture
from ....bodies.person import Camera
from ....engine.mediapipe.detector import LEAST_SCORE
from ....engine.mediapipe.draft import NAMES, Landmarks
from ....engine.mediapipe.face import FaceLandmarks
from ....engine.mediapipe.hands import HandLandmarks
from ....engine.mediapipe.regions import Region
from ....motion.rotations import Array
from .. import detection, hand_search, loaded_networks, parts
from ..parts import SIDES
from ..tracking import PersonTracker
from .frames import CameraFrame, Glimpse

_WRISTS = {side: NAMES.index(f"{side}_wrist") for side in SIDES}
_KNEES = [NAMES.index(f"{side}_knee") for side in SIDES]
_SEEN = 0.5  # A landmark's visibility.
_HAND = 0.19  # A hand's length in metres.
_FAINT = 0.1  # The network's confidence in a hand that is worth a closer look.
_SURE_OF_SIDE = 0.9
_RETRY = 3  # Frames from one search for a hidden hand or face to the next.
_FORGET = 1.0  # Seconds of an empty picture, after which anybody is followed.
_SLOW, _QUICK = 0.030, 0.018  # Seconds for a look. The hands are read in turns from the first until the second.
_STILL = 0.04  # The most that a still hand's landmarks move from one reading to the next, in its lengths.
_BODY_LINES = ([15, 13, 11, 12, 14, 16], [11, 23, 24, 12], [23, 25, 27, 29, 31], [24, 26, 28, 30, 32])
_HAND_LINES = [[0, *range(first, first + 4)] for first in range(1, 21, 4)]
_FACE_LINES = (
    [33, 160, 158, 133, 153, 144, 33],  # The eyes, the brows and the mouth.
    [263, 387, 385, 362, 380, 373, 263],
    [70, 63, 105, 66, 107],
    [300, 293, 334, 296, 336],
    [78, 81, 13, 311, 308, 402, 14, 178, 78],
)


@dataclass(frozen=True, eq=False)
class Sight:
    frame: CameraFrame
    picture: Picture
    camera: Camera
    person: Landmarks | None
    hands: dict[str, HandLandmarks]
    face: FaceLandmarks | None

    @property
    def glimpse(self) -> Glimpse:
        return Glimpse(self.frame.time, bool(self.person), bool(self._shown[_KNEES].any()))

    @property
    def lines(self) -> list[list[float]]:
        """To draw over the picture."""
        found = [hand.pixels[line] for hand in self.hands.values() for line in _HAND_LINES]
        found += [self.face.pixels[line] for line in _FACE_LINES] if self.face else []
        if self.person:
            bones = np.concatenate([np.column_stack([line[:-1], line[1:]]) for line in _BODY_LINES])
            found += list(self.person.pixels[bones[self._shown[bones].all(1)]])
        return [(line / self.picture.size).round(4).ravel().tolist() for line in found]

    @property
    def _shown(self) -> Array:
        if not self.person:
            return np.zeros(len(NAMES), bool)
        pixels = self.person.pixels
        return (self.person.visibility > _SEEN) & ((pixels >= 0) & (pixels <= self.picture.size)).all(1)


class LiveWatcher:
    def __init__(self, lens: float | None) -> None:
        self._lens, self._looks, self._source = lens, 0, (0, (0, 0))
        self._looked_at, self._pace, self._takes_turns = 0.0, _QUICK, False
        self._forget()

    def _forget(self) -> None:
        self._tracker, self._seen_at = PersonTracker(None, None, 0), math.inf
        self._leads: dict[str, HandLandmarks] = {}
        self._still: set[str] = set()
        self._face: FaceLandmarks | None = None
        self._person: Landmarks | None = None

    def look(self, frame: CameraFrame) -> Sight:
        began, picture = time.perf_counter(), frame.picture()
        if (frame.camera, picture.size) != self._source or frame.taken - self._seen_at > _FORGET:
            self._forget()
        self._source, self._looks = (frame.camera, picture.size), self._looks + 1
        seconds, self._looked_at = min(max(frame.taken - self._looked_at, 1e-3), _FORGET), frame.taken
        camera, person = detection.camera_for(picture, self._lens), self._tracker.find(picture, seconds)
        if not person:
            self._leads, self._face = {}, None
            return Sight(frame, picture, camera, None, {}, None)
        self._seen_at, size = frame.taken, _HAND * detection.sighting(person, camera).zoom
        self._leads = self._hands(picture, person, size) if size > 0.7 * posing.SMALLEST else {}
        self._face, self._person = self._next_face(picture, person), person
        self._pace += 0.1 * (min(time.perf_counter() - began, 2 * _SLOW) - self._pace)
        self._takes_turns = self._pace > (_QUICK if self._takes_turns else _SLOW)
        hands = {side: hand for side, hand in self._leads.items() if hand.score >= LEAST_SCORE}
        return Sight(frame, picture, camera, person, hands, self._face)

    def _hands(self, picture: Picture, person: Landmarks, size: float) -> dict[str, HandLandmarks]:
        def gap(side: str, hand: HandLandmarks) -> float:
            return math.dist(hand.pixels[0], person.pixels[_WRISTS[side]])

        for side, last in self._leads.items():  # A quick hand would leave its crop, so that goes with the wrist.
            assert self._person
            step = person.pixels[_WRISTS[side]] - self._person.pixels[_WRISTS[side]]
            self._leads[side] = replace(last, pixels=last.pixels + step)
        found = {}
        for side in SIDES:
            lead = self._leads.get(side)
            can_wait = side in self._still or (self._takes_turns and len(self._leads) == len(SIDES))
            if lead and can_wait and side == SIDES[self._looks % 2]:
                found[side] = lead
            elif region := self._hand_region(picture, person, side, size):
                hand = loaded_networks.hands().landmarks(picture.pixels, region)
                is_other = hand_search.side_of(hand) != side and abs(hand.rightness - 0.5) > _SURE_OF_SIDE - 0.5
                is_at_other = min(SIDES, key=lambda each: gap(each, hand)) != side
                if hand.score > _FAINT and gap(side, hand) < size and not (is_other and is_at_other):
                    found[side] = hand
                is_still = lead and np.abs(hand.pixels - lead.pixels).max() < _STILL * size
                self._still = self._still | {side} if is_still else self._still - {side}
        if len(found) == len(SIDES) and posing.is_same(found["left"].pixels, found["right"].pixels, size):
            del found[max(found, key=lambda side: gap(side, found[side]))]
        return found

    def _hand_region(self, picture: Picture, person: Landmarks, side: str, size: float) -> Region | None:
        """Where the hand was. For one that is lost, the body's wrist and the palm detector take turns."""
        lead, networks, wrist = self._leads.get(side), loaded_networks.hands(), _WRISTS[side]
        search, wait = divmod(self._looks + SIDES.index(side), _RETRY)
        if lead and (lead.score >= LEAST_SCORE or wait):
            return lead.next_region
        if wait or person.visibility[wrist] < _SEEN:
            return None
        if search % 2:
            return networks.at_wrist(picture.pixels, *person.pixels[wrist : wrist + 5 : 2])
        x, y = person.pixels[wrist + 4]
        palms = networks.detect(picture.pixels, Region(x, y, 3 * size))
        return min(palms, key=lambda palm: math.dist((palm.x, palm.y), (x, y)), default=None)

    def _next_face(self, picture: Picture, person: Landmarks) -> FaceLandmarks | None:
        if not self._face:
            return parts.face(picture, person) if self._looks % _RETRY == 1 else None
        face = loaded_networks.face().landmarks(picture.pixels, self._face.next_region)
        is_theirs = math.dist(face.pixels.mean(0), person.pixels[0]) < face.size
        return face if face.score >= LEAST_SCORE and is_theirs else None
