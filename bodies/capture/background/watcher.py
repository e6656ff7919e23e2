"""Follows points of the background through the frames of one shot."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy import ndimage

from ....motion.rotations import Array
from ...person import Box
from ..picture import Picture
from . import greys
from .features import LEVELS, REACH, Pyramid, Templates
from .tracks import FEWEST, SIDE, SLOTS, Tracks

# Distances are in pixels of the small picture.
_UNMOVED = 0.25
_DEFORMED = 4.0  # After moving this far, the points' surroundings look different, and are taken anew.
_APART = 8.0  # The least distance between two points.
_NEAR, _FAR = (1, 0, 0), (2, 2, 1, 0, 0)  # The levels at which a point is sought in turn, first and then further off.
_LOOSE = 0.1  # Of a box's shorter side: how far hair and clothes may reach out of it.
_THINNED = 0.75  # New points are sought once only this share is left.
_PATIENCE = 1.5  # Seconds for which a still camera waits for hidden points to show again.
_PROBATION, _UNLIKE = 0.25, 0.7  # For these seconds, a new point must move as its neighbours do, within this distance.
_BLINK = 0.15  # Seconds for which a moving one waits if none shows, as in a flash.


class Watcher:
    """Give it every frame of a shot, `interval` seconds apart. It keeps no picture but the last."""

    def __init__(self, interval: float) -> None:
        self._interval, self._size = interval, (1, 1)
        self._rows: list[tuple[Array, Array]] = []
        self._names: Array = np.full(SLOTS, -1, np.int32)
        self._is_seen: Array = np.zeros(SLOTS, bool)
        self._points: Array = np.zeros((SLOTS, 2))
        self._speeds: Array = np.zeros((SLOTS, 2))
        self._ages: Array = np.zeros(SLOTS)  # Seconds for which each point has been followed.
        self._templates: Templates | None = None
        self._last: Pyramid | None = None
        self._named, self._full = 0, 0  # How many points there were in all, and after the last search.
        self._waited, self._is_still = 0.0, True

    def add(self, picture: Picture | None, people: Iterable[Box] = ()) -> None:
        """What is in the people's boxes is no background. None stands for a frame that could not be read."""
        if picture is None:
            self._rows.append((np.full(SLOTS, -1, np.int32), np.zeros((SLOTS, 2), np.float32)))
            return
        grey, stride = greys.sampled(picture.pixels, 2 * SIDE)
        now, self._size = Pyramid(greys.halved(grey)), picture.size
        boxes = np.reshape(list(people), (-1, 2, 2)) / (2 * stride)
        boxes += _LOOSE * np.diff(boxes, axis=1).min(2, keepdims=True) * [[-1], [1]]
        if self._templates:
            self._follow(self._templates, now, boxes)
        self._renew(now, boxes)
        self._last = now
        pixels = (2 * self._points + 0.5) * stride + 0.5 - np.divide(picture.size, 2)
        self._rows.append((np.where(self._is_seen, self._names, -1), pixels.astype(np.float32)))

    def tracks(self) -> Tracks:
        """Of the frames so far, of which there must be one."""
        names, pixels = map(np.array, zip(*self._rows, strict=True))
        return Tracks(self._size, 1 / self._interval, names, pixels)

    def _follow(self, templates: Templates, now: Pyramid, boxes: Array) -> None:
        alive = self._names >= 0
        sought = alive & _outside(self._points, boxes)

        def search(guesses: Array, levels: Sequence[int]) -> tuple[Array, Array]:
            points, is_seen = templates.found_in(now, guesses, levels)
            return points, is_seen & alive & _outside(points, boxes)

        def unmoved(points: Array) -> Array:
            return np.hypot(*(points - templates.points).T) < _UNMOVED

        if self._is_still:  # One step is enough to confirm it.
            points, is_seen = search(templates.points, [0])
        if not self._is_still or 2 * (is_seen & unmoved(points)).sum() < sought.sum():
            points, is_seen = search(self._points + self._speeds, _NEAR)
        expected = (sought & self._is_seen).sum()
        if is_seen.sum() < _THINNED * expected:
            points, is_seen = max((points, is_seen), search(self._points + self._speeds, _FAR), key=_count)
        if 2 * is_seen.sum() < expected:  # A jolt, or the start of a fast pan.
            points, is_seen = max((points, is_seen), search(self._points + self._jolt(now), _FAR), key=_count)
        if is_seen.sum() >= FEWEST:
            is_seen[self._strangers(points, is_seen)] = False
            self._ages += self._interval * is_seen
            self._is_still = 2 * (is_seen & unmoved(points)).sum() > is_seen.sum()
            self._speeds = _of_neighbours(points - self._points, points, is_seen) * (not self._is_still)
        else:
            is_seen[:] = False
        self._points, self._is_seen = np.where(is_seen[:, None], points, self._points + self._speeds), is_seen

    def _strangers(self, points: Array, is_seen: Array) -> Array:
        """New points that move unlike the older ones near them. They are on something that has come into view."""
        is_new = is_seen & (self._ages < _PROBATION)
        is_old = is_seen & ~is_new
        if not is_new.any() or is_old.sum() < FEWEST:
            return np.zeros(SLOTS, bool)
        steps = points - self._points
        usual = _of_neighbours(steps, points, is_old)
        return is_new & (np.hypot(*(steps - usual).T) > _UNLIKE + 0.5 * np.hypot(*usual.T))

    def _jolt(self, now: Pyramid) -> Array:
        """The shift of the whole picture since the last frame."""
        assert self._last
        before, after = (each.level(LEVELS - 1) for each in (self._last, now))
        before, after = (each - ndimage.uniform_filter(each, 7) for each in (before, after))
        return 2 ** (LEVELS - 1) * greys.best_shift(before, after)

    def _renew(self, now: Pyramid, boxes: Array) -> None:
        """Take the templates anew once they are stale. Until then nothing can drift, and hidden points come back."""
        count = self._is_seen.sum()
        is_thin = count < max(_THINNED * self._full, FEWEST)
        self._waited = self._waited + self._interval if is_thin else 0.0
        if self._templates and (self._is_still or not count):
            if self._waited <= (_PATIENCE if self._is_still and self._full >= FEWEST else _BLINK):
                return
        elif self._templates and not is_thin:
            moved = np.hypot(*(self._points - self._templates.points)[self._is_seen].T)
            if 4 * (moved > _DEFORMED).sum() < count:
                return
        self._names = np.where(self._is_seen, self._names, -1)
        if is_thin:
            self._fill(now, boxes)
        self._templates, self._waited = Templates(now, self._points), 0.0

    def _fill(self, now: Pyramid, boxes: Array) -> None:
        """Give the free slots to corners that are strong, and far from the other points."""
        corners, strengths = now.corners
        worth = np.minimum(strengths, 8) * _outside(corners, boxes)
        places, points = corners @ (1, 1j), self._points.copy()
        gaps = np.abs(places[:, None] - points[self._is_seen] @ (1, 1j)).min(1, initial=SIDE)
        had_points = self._is_seen.copy()
        for slot in np.flatnonzero(~had_points):
            scores = worth * (gaps - _APART)
            if scores.max(initial=0) <= 0:
                break
            best = scores.argmax()
            points[slot], self._names[slot], self._named = corners[best], self._named, self._named + 1
            gaps = np.minimum(gaps, np.abs(places - places[best]))
        self._points, self._is_seen = points, self._names >= 0
        self._ages, self._full = self._ages * had_points, self._is_seen.sum()
        if had_points.any():
            self._speeds = _of_neighbours(self._speeds, points, had_points)


def _count(found: tuple[Array, Array]) -> int:
    return int(found[1].sum())


def _outside(points: Array, boxes: Array) -> Array:
    """Whether the patch of each point is clear of all boxes [n, 2, 2]."""
    inside = (points[:, None] > boxes[:, 0] - REACH) & (points[:, None] < boxes[:, 1] + REACH)
    return ~inside.all(2).any(1)


def _of_neighbours(speeds: Array, points: Array, is_known: Array) -> Array:
    """Each point's speed as the median of the three known points nearest to it, so that one slip does not last."""
    known = points[is_known]
    nearest = ((known**2).sum(1) - 2 * points @ known.T).argpartition(min(2, len(known) - 1), 1)[:, :3]
    return np.sort(speeds[is_known][nearest], 1)[:, nearest.shape[1] // 2]
