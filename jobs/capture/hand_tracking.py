"""Follows a person's hands through a video, with about one run of the network for each hand and frame."""

import math
from dataclasses import replace

import numpy as np

from ...bodies.capture.picture import Picture
from ...engine.mediapipe.detector import LEAST_SCORE
from ...engine.mediapipe.draft import Landmarks
from ...engine.mediapipe.hands import HandLandmarks
from ...motion.rotations import Array
from . import hand_search, loaded_networks
from .hand_search import WRISTS

_GLANCE, _SEARCH = 2, 8  # Frames from one look at a lost hand's wrist to the next, and from one search round it.
_WOBBLE = 0.1  # How far the body's wrist moves on a still hand, in sides of the hand's crop.


class HandTracker:
    """The first frame is searched like a photo."""

    def __init__(self) -> None:
        self._last: dict[str, HandLandmarks] = {}
        self._body: Array | None = None  # The person's pixels in the last frame.
        self._since_search = dict.fromkeys(WRISTS, _SEARCH)

    def look(self, picture: Picture, person: Landmarks | None) -> list[tuple[str, HandLandmarks]]:
        """Each hand with its side. With no person, some may be other people's."""
        found = self._of_person(picture, person) if person else hand_search.anywhere(picture, self._last)
        self._last, self._body = dict(found), person.pixels if person else None
        return found

    def _of_person(self, picture: Picture, person: Landmarks) -> list[tuple[str, HandLandmarks]]:
        size = hand_search.hand_size(picture, person)
        followed = {side: hand for side in self._last if (hand := self._followed(picture, person, side, size))}
        waits = {side: frames for side, frames in self._since_search.items() if side not in followed}
        searched = [side for side, frames in waits.items() if frames >= _SEARCH]
        glanced = {*searched, *(side for side, frames in waits.items() if side in self._last or frames % _GLANCE == 0)}
        self._since_search = {side: 1 if side in searched else n + 1 for side, n in self._since_search.items()}
        return hand_search.of_person(picture, person, followed, sorted(glanced), searched)

    def _followed(self, picture: Picture, person: Landmarks, side: str, size: float) -> HandLandmarks | None:
        """Look where the hand was, or, if the wrist has plainly moved, that much further."""
        region, wrist = self._last[side].next_region, WRISTS[side]
        step = np.zeros(2) if self._body is None else person.pixels[wrist] - self._body[wrist]
        if _WOBBLE * region.side < math.hypot(*step) < region.side:
            region = replace(region, x=region.x + step[0], y=region.y + step[1])
        hand = hand_search.centred(picture, loaded_networks.hands().landmarks(picture.pixels, region), is_tracked=True)
        return hand if hand.score >= LEAST_SCORE and math.dist(hand.pixels[0], person.pixels[wrist]) < size else None
