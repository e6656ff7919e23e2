"""Finds the cuts in footage, as its frames go by.

A cut changes the picture between two frames far more than the frames around them do. A whip pan or somebody who passes
the lens changes it in several frames running, and after a flash the same view comes back.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from scipy import ndimage

from ....motion.rotations import Array
from ..picture import Picture
from . import greys

Frame = TypeVar("Frame")

_SIDE = 64  # Cells along the longer edge.
_AROUND = 0.2  # Seconds before and after a cut, with which it is compared. No shot is shorter.
_FEWEST, _MOST = 2, 12  # Frames in that time.
_GRAIN = 2.5  # Of 255: detail that is fainter than this may be noise.
_BLANK = 0.1  # A frame with less detail than this shows nothing.
_NEW_VIEW = 0.3  # By how much a cut's loss of correlation exceeds that of the frames around it, at least.
_STIRRED, _REPLACED = 3.0, 12.0  # Of 255: the change in a cell where something moves, and where it is something else.
_JUMP = 8.0  # In a jump cut, the squared change of what moves is this many times that in any frame around it.
_SMALLEST_SUBJECT = 0.01  # As a share of the picture.


@dataclass(frozen=True, eq=False)
class _Change:
    """From one frame to the next."""

    loss: float  # Of correlation between their details, at the best shift: 0 for one view, about 1 for two.
    cells: Array  # How much the grey of each cell changed.
    details: tuple[Array, Array]  # Of the two frames.


def marked(frames: Iterable[Frame], interval: float) -> Iterator[tuple[Frame, bool]]:
    """Yield each frame, and whether a new shot starts with it. Frames are `interval` seconds apart.

    It reads a few frames ahead. What is no `Picture` is passed through, and starts nothing.
    """
    reach = int(np.clip(round(_AROUND / interval), _FEWEST, _MOST))
    waiting: deque[tuple[Frame, _Change | None]] = deque()
    before: deque[_Change] = deque(maxlen=reach)

    def oldest() -> tuple[Frame, bool]:
        frame, change = waiting.popleft()
        after = [later for _, later in waiting if later]
        is_cut = bool(change and before and after and _is_cut(change, list(before), after))
        before.extend([change] if change else [])
        return frame, is_cut

    for pair in _with_changes(frames):
        waiting.append(pair)
        if len(waiting) > reach:
            yield oldest()
    while waiting:
        yield oldest()


def _with_changes(frames: Iterable[Frame]) -> Iterator[tuple[Frame, _Change | None]]:
    """Blank frames are left out of the comparison, so a cut through black is found, and a white flash is none."""
    last: tuple[Array, Array] | None = None
    for frame in frames:
        change = None
        if isinstance(frame, Picture):
            grey = greys.halved(greys.halved(greys.sampled(frame.pixels, 4 * _SIDE)[0]))
            if np.abs(detail := _detail(grey)).mean() > _BLANK:
                if last and last[0].shape == grey.shape:
                    change = _Change(_loss(last[1], detail), np.abs(grey - last[0]), (last[1], detail))
                last = grey, detail
        yield frame, change


def _detail(grey: Array) -> Array:
    """From -1 to 1. Faint detail counts as much as a horizon does, and a change of light hardly counts."""
    detail = grey - ndimage.uniform_filter(grey, 5)
    return detail / (np.abs(detail) + _GRAIN)


def _loss(before: Array, after: Array) -> float:
    """Only where both have detail, since a flash burns some of it out."""

    def disagreement(products: Array) -> float:
        return float(1 - products.sum() / (np.abs(products).sum() + 1e-9))

    if (loss := disagreement(before * after)) < _NEW_VIEW / 2:
        return loss
    return disagreement(np.roll(before, greys.best_shift(before, after), (1, 0)) * after)


def _is_cut(change: _Change, before: list[_Change], after: list[_Change]) -> bool:
    usual = max(each.loss for each in before + after)
    if change.loss > max(usual + _NEW_VIEW, 1.5 * usual) and not _comes_back(change, before, after, usual):
        return True
    return _is_jump_cut(change, before + after)


def _comes_back(change: _Change, before: list[_Change], after: list[_Change], usual: float) -> bool:
    """Whether the view on one side of the change is found again further along on the other."""
    old, new = change.details
    pairs = [(old, each.details[1]) for each in after] + [(each.details[0], new) for each in before]
    return any(_loss(a, b) < min(usual + _NEW_VIEW / 2, _NEW_VIEW) for a, b in pairs if a.shape == b.shape)


def _is_jump_cut(change: _Change, around: list[_Change]) -> bool:
    """The view stays, and what moves in it is elsewhere at once. A title or a lamp changes what does not move."""
    replaced = change.cells > _REPLACED
    if not _SMALLEST_SUBJECT < replaced.mean() < 0.5 or any(each.cells.shape != replaced.shape for each in around):
        return False
    cells = np.array([each.cells for each in around])
    if change.cells.sum() < cells.sum((1, 2)).max():
        return False
    moving = cells.max(0) > _STIRRED
    subject = ndimage.binary_closing(moving, iterations=2) | moving  # Of something slow, only the edges stir.
    overlap = (subject & replaced).sum() / (subject | replaced).sum()
    return bool(overlap > 1 / 3 and (change.cells[subject] ** 2).sum() > _JUMP * (cells[:, subject] ** 2).sum(1).max())
