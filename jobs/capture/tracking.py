"""Follows one person from frame to frame, by position and by the colours of their clothes."""

import math
from collections.abc import Sequence

import numpy as np

from ...bodies.capture.picture import Picture
from ...engine.mediapipe.detector import LEAST_SCORE
from ...engine.mediapipe.draft import Landmarks
from ...motion.rotations import Array
from .close_ups import is_close_up
from .detection import Finder, checked_box

_CLOTHES = np.array([(11, 23), (12, 24), (11, 24), (12, 23), (11, 13), (12, 14), (23, 25), (24, 26)])  # Landmarks.
_SURELY, _HARDLY = 0.4, 0.7  # Limits on the difference in colours, from 0 to 1.
_RELAXING = 0.2  # The limit grows by this much for each second that the person is unseen.
_SPEED = 2.5  # Body heights per second: the fastest that the person can move while unseen.


class PersonTracker:
    def __init__(self, box: Sequence[float] | None, person: int | None, interval: float) -> None:
        """The box or the number chooses the person in the first frame. Frames are `interval` seconds apart."""
        self._box, self._person, self._interval = box, person, interval
        self._last: Landmarks | None = None
        self._colours, self._unlike, self._unseen = np.zeros(0), 0.0, 0.0
        self._rivals: list[Array] = []  # The colours of the other people in the first frame.

    def find(self, picture: Picture) -> Landmarks | None:
        # A number counts the people as a photo does. Otherwise small tiles would take too long in each empty frame.
        finder = Finder(picture) if self._person and not self._last else Finder(picture, (1, 2))
        self._unseen += self._interval
        if found := self._again(finder, self._last) if self._last else self._first(finder):
            colours = _colours(picture, found)
            if not self._last:
                others = (_colours(picture, person) for person in finder.obvious)
                self._rivals = [other for other in others if _distance(other, colours) > _SURELY]
            self._colours = 0.9 * self._colours + 0.1 * colours if self._last else colours
            self._unlike = _distance(self._colours, colours)
            self._last, self._unseen = found, 0.0
        return found

    def _first(self, finder: Finder) -> Landmarks | None:
        if self._box is None:
            return finder.chosen(self._person) if finder.obvious else None
        found = finder.in_box(checked_box(self._box, finder.picture))
        return found if found.score >= LEAST_SCORE else None

    def _again(self, finder: Finder, last: Landmarks) -> Landmarks | None:
        def unlike(person: Landmarks) -> float:
            return _distance(self._colours, _colours(finder.picture, person))

        def is_rival(person: Landmarks) -> bool:
            return any(_distance(rival, _colours(finder.picture, person)) < unlike(person) for rival in self._rivals)

        def away(person: Landmarks) -> float:
            """1 is the furthest that the person can have moved."""
            now, then = person.next_region, last.next_region
            moved = np.hypot(now.x - then.x, now.y - then.y) / then.side + abs(np.log(now.side / then.side)) / 2
            return float(moved / (0.35 + 0.8 * _SPEED * self._unseen))

        if is_close_up(last):  # It shows no clothes, and the landmark network cannot follow it.
            return min(finder.like(last), key=lambda person: math.dist(person.box, last.box), default=None)
        tracked = finder.at(last.next_region)
        if tracked.score >= LEAST_SCORE and _slipped(tracked):
            tracked = finder.at(tracked.next_region)
        likely = [tracked] if tracked.score >= LEAST_SCORE and tracked.next_region.side > 8 else []
        if likely and unlike(tracked) < _SURELY and away(tracked) < 1 and not is_rival(tracked):
            return tracked
        allowed = min(_SURELY + self._unlike + _RELAXING * self._unseen, _HARDLY)
        likely = [each for each in likely + finder.people if unlike(each) < allowed and away(each) < 1]
        likely = [each for each in likely if not is_rival(each)]
        return min(likely, key=lambda person: unlike(person) + 0.3 * away(person), default=None)


def _slipped(person: Landmarks) -> bool:
    """The network is accurate only when the person is in the middle of its crop."""
    was, now = person.region, person.next_region
    return bool(np.hypot(now.x - was.x, now.y - was.y) + abs(now.side - was.side) / 2 > 0.08 * was.side)


def _distance(first: Array, second: Array) -> float:
    """The Hellinger distance between two histograms."""
    return float(np.sqrt(max(1 - np.sqrt(first * second).sum(), 0)))


def _colours(picture: Picture, person: Landmarks) -> Array:
    """A histogram along the trunk and limbs. Each colour is spread over near bins, to allow for changing light."""
    starts, ends = person.pixels[_CLOTHES.T]
    places = (starts + np.linspace(0.1, 0.9, 24)[:, None, None] * (ends - starts)).reshape(-1, 2)
    columns, rows = places.clip(0, np.subtract(picture.size, 1)).astype(int).T
    shares = (1 - np.abs(picture.pixels[rows, columns, :, None] / 85 - np.arange(4))).clip(min=0)
    return np.einsum("ni,nj,nk->ijk", *shares.swapaxes(0, 1)).ravel() / len(places)
