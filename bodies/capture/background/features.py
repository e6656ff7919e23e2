"""Finds corners in a small grey picture, and finds them again in another, by Lucas and Kanade's method."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy import ndimage

from ....motion.rotations import Array
from . import greys

LEVELS = 3  # Each is half the size of the one before.
REACH = 4  # Pixels from the middle of a patch to its edge.
_PATCH = 2 * REACH + 1
_FAINTEST = 0.8  # The least gradient across a corner's weaker direction, in greys of 255 for each pixel.
_CELL = 14  # Pixels. Each cell of a grid offers its best corner.
_ALIKE = 0.8  # The least correlation of two patches that show the same thing.


class Pyramid:
    """A picture at several sizes. Points are (column, row) in the largest, with 0 at the first pixel's middle."""

    def __init__(self, grey: Array) -> None:
        self._levels = [grey]

    def level(self, number: int) -> Array:
        while len(self._levels) <= number:
            self._levels.append(greys.halved(self._levels[-1]))
        return self._levels[number]

    def patches(self, level: int, points: Array, side: int = _PATCH) -> Array:
        """[side, side, points] around these points, between the pixels of a level. numpy is quickest in that order."""
        grey, corners = self.level(level), (points.T + 0.5) / 2**level - side / 2
        whole = np.floor(corners)
        across, down = (corners - whole).astype(np.float32)
        places = np.maximum(whole.astype(int)[:, None] + np.arange(side + 1)[:, None], 0)
        height, width = grey.shape
        block = grey.take(np.minimum(places[1], height - 1)[:, None] * width + np.minimum(places[0], width - 1))
        rows = block[:-1] + down * (block[1:] - block[:-1])
        return rows[:, :-1] + across * (rows[:, 1:] - rows[:, :-1])

    def holds(self, points: Array) -> Array:
        height, width = self._levels[0].shape
        return ((points >= REACH) & (points < (width - REACH - 1, height - REACH - 1))).all(-1)

    @cached_property
    def corners(self) -> tuple[Array, Array]:
        """Shi and Tomasi's, one at most in each cell of a grid: their points and their strengths."""
        grey = self._levels[0]
        across, down = grey[1:-1, 2:] - grey[1:-1, :-2], grey[2:, 1:-1] - grey[:-2, 1:-1]
        products = np.array([greys.halved(each) for each in (across**2, across * down, down**2)])
        xx, xy, yy = ndimage.uniform_filter(products, (0, 3, 3)) / 4
        weaker = (xx + yy) / 2 - np.hypot((xx - yy) / 2, xy)
        weaker *= weaker > 0.05 * (xx + yy)  # An edge has a little of both directions, from its steps.
        side = _CELL // 2
        rows, columns = (length // side for length in weaker.shape)
        cells = weaker[: rows * side, : columns * side].reshape(rows, side, columns, side).swapaxes(1, 2)
        cells = cells.reshape(rows * columns, side**2)
        (row, column), (down, across) = divmod(np.arange(len(cells)), max(columns, 1)), divmod(cells.argmax(1), side)
        points = 2 * np.column_stack([side * column + across, side * row + down]) + 1.5
        good = (cells.max(1) > _FAINTEST**2) & self.holds(points)
        return points[good], np.sqrt(cells.max(1)[good])


class Templates:
    """What the surroundings of some points look like in one picture."""

    def __init__(self, picture: Pyramid, points: Array) -> None:
        self.points, self._picture = points, picture
        self._levels: dict[int, tuple[Array, Array]] = {}

    def found_in(self, picture: Pyramid, guesses: Array, levels: Sequence[int]) -> tuple[Array, Array]:
        """The points after one step at each of these levels, which end with 0, and whether each looks the same."""
        points = guesses
        for level in levels:
            look, to_step = self._level(level)
            seen, _ = _plain(picture.patches(level, points))
            step = np.einsum("kpn,pn->nk", to_step, seen - look)
            points = points - 2**level * np.minimum(np.maximum(step, -2), 2)
        is_settled = (step**2).sum(1) < 0.25
        return points, is_settled & (np.einsum("pn,pn->n", seen, look) > _ALIKE) & picture.holds(points)

    def _level(self, level: int) -> tuple[Array, Array]:
        """The patches [pixels, points], and what turns a difference from them into a step [2, pixels, points]."""
        if level not in self._levels:
            wide = self._picture.patches(level, self.points, _PATCH + 2)
            look, contrast = _plain(wide[1:-1, 1:-1])
            slopes = np.stack([wide[1:-1, 2:] - wide[1:-1, :-2], wide[2:, 1:-1] - wide[:-2, 1:-1]])
            slopes = slopes.reshape(2, _PATCH**2, -1) / (2 * contrast)
            slopes -= slopes.mean(1, keepdims=True)
            inverse = np.linalg.inv(np.einsum("jpn,kpn->njk", slopes, slopes) + 1e-3 * np.eye(2, dtype=np.float32))
            self._levels[level] = look, np.einsum("jkn,kpn->jpn", inverse.T.copy(), slopes)
        return self._levels[level]


def _plain(patches: Array) -> tuple[Array, Array]:
    """Flat, about zero and of length 1, so that a change of exposure changes nothing. Also their length before."""
    flat = patches.reshape(_PATCH**2, -1)
    flat = flat - flat.sum(0) / _PATCH**2
    lengths = np.sqrt(np.einsum("pn,pn->n", flat, flat)) + 1e-3
    return flat / lengths, lengths
