"""Floors that are not at zero: the one that directions imply, and the one that a clip's own feet show."""

from collections.abc import Sequence

import numpy as np

from ..motion.clip import Clip
from ..motion.rotations import Array
from ..motion.warp import runs
from .figure import HumanoidRig
from .roles.anatomy import SIDES
from .soles import Sole
from .source import SourceMotion

FloorMark = tuple[int, list[float]]  # A frame, and a point of the floor that the character is near then.
_NEIGHBOURS = np.arange(-6, 6)  # The stretches between marks that are looked at for one frame.
_TOE, _LOW, _STILL = 0.025, 0.06, 0.25  # In legs: a toe joint's height, a negligible one, and a speed a second.
_BRIEFEST = 0.1  # s
_FLAT = np.cos(np.radians(20))
_HASTE = 1e-5  # Square metres for a frame. Where the way comes back over itself, the time decides.


class MarkedFloor:
    """It slopes evenly from each mark to the next, is level across that line, and stays level beyond the ends."""

    def __init__(self, marks: Sequence[FloorMark]) -> None:
        self._frames, self._points = (np.array([each[0], *each], float) for each in zip(*marks, strict=True))

    def heights(self, places: Array, rows: Array) -> Array:
        frames = np.broadcast_to(rows, places.shape[:-1])[..., None]
        near = (np.searchsorted(self._frames, frames) + _NEIGHBOURS).clip(0, len(self._frames) - 2)
        start, along = self._points[near], np.diff(self._points, axis=0)[near]
        offsets, level = places[..., None, :] - start[..., ::2], along[..., ::2]
        shares = ((offsets * level).sum(-1) / (level**2).sum(-1).clip(min=1e-12)).clip(0, 1)
        late = np.maximum(self._frames[near] - frames, frames - self._frames[near + 1]).clip(min=0)
        best = (((offsets - shares[..., None] * level) ** 2).sum(-1) + _HASTE * late).argmin(-1)
        return np.take_along_axis(start[..., 1] + shares * along[..., 1], best[..., None], -1)[..., 0]


def at_rest(figure: HumanoidRig) -> float:
    """The height at which a rig stands on its stage: that of its soles, or with no mesh a little under its toes."""
    sides, leg = figure.sides_with("thigh", "shin"), figure.leg_length
    if soles := [sole for side in sides if (sole := Sole.of(figure, side))]:
        return min(float(sole.points[:, 1].min()) for sole in soles)
    lowest = float(figure.heads[list(figure.body.values()), 1].min())
    return lowest - _TOE * leg if abs(lowest) > 0.15 * leg else 0.0


def of_clip(clip: Clip) -> Array:
    """[frames]: how high the floor under a clip is, going by the feet that stand flat on it. A flat one is at zero."""
    source = SourceMotion(clip)
    if not source.has_feet:
        return np.zeros(clip.frames)
    leg, toes = source.figure.leg_length, source.feet[:, 1::2]
    speeds = np.linalg.norm(np.diff(toes, axis=0, prepend=toes[:1]), axis=-1) * clip.fps
    speeds[0] = speeds[:2][-1]
    is_flat = np.stack([source.turn(f"{side}.foot")[:, 1, 1] > _FLAT for side in SIDES], 1)
    stands = (speeds < _STILL * leg) & is_flat & (toes[..., 1] < toes[..., 1].min(1, keepdims=True) + _LOW * leg)
    stands &= toes[..., 1] < source.pelvis[:, 1:2] - 0.2 * leg
    for column in stands.T:  # A foot that only pauses does not stand.
        for rows in runs(column):
            column[rows] = rows.stop - rows.start >= min(_BRIEFEST * clip.fps, clip.frames)
    levels = np.where(stands, toes[..., 1], np.inf).min(1) - _TOE * leg
    if not len(known := np.flatnonzero(np.isfinite(levels))) or np.abs(levels[known]).max() < _LOW * leg:
        return np.zeros(clip.frames)
    return np.interp(np.arange(clip.frames), known, levels[known])


def under_rig(figure: HumanoidRig, clip: Clip, origin: float) -> Array:
    """`of_clip` above `at_rest`, for a rig's own clip whose zero is at this height. It knows how high the toes are."""
    levels, leg = of_clip(clip), figure.leg_length
    if not levels.any():
        return levels
    toe = figure.point("left.foot")[1] + SourceMotion(clip).toe_offset("left")[1]
    return levels + _TOE * leg + origin - toe
