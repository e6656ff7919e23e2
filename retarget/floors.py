"""Floors that are not at zero: the one that directions imply, and the one that a clip's own feet show."""

from collections.abc import Sequence

import numpy as np

from ..motion.rotations import Array

FloorMark = tuple[int, list[float]]  # A frame, and a point of the floor that the character is near then.
_NEIGHBOURS = np.arange(-6, 6)  # The stretches between marks that are looked at for one frame.
_HASTE = 1e-5  # Square metres for a frame. Where the way comes back over itself, the time decides.


class MarkedFloor:
    """It slopes evenly from each mark to the next, is level across that line, and stays level beyond the ends."""

    name = "the directions' floor"

    def __init__(self, marks: Sequence[FloorMark], way: Array) -> None:
        """`way` [frames, 2] is where the hips are."""
        self._frames, self._points = (np.array([each[0], *each], float) for each in zip(*marks, strict=True))
        self.levels = self.heights(way, np.arange(len(way)))

    def heights(self, places: Array, rows: Array) -> Array:
        frames = np.broadcast_to(rows, places.shape[:-1])[..., None]
        near = (np.searchsorted(self._frames, frames) + _NEIGHBOURS).clip(0, len(self._frames) - 2)
        start, along = self._points[near], np.diff(self._points, axis=0)[near]
        offsets, level = places[..., None, :] - start[..., ::2], along[..., ::2]
        shares = ((offsets * level).sum(-1) / (level**2).sum(-1).clip(min=1e-12)).clip(0, 1)
        late = np.maximum(self._frames[near] - frames, frames - self._frames[near + 1]).clip(min=0)
        best = (((offsets - shares[..., None] * level) ** 2).sum(-1) + _HASTE * late).argmin(-1)
        return np.take_along_axis(start[..., 1] + shares * along[..., 1], best[..., None], -1)[..., 0]
