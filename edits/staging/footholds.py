"""Chooses where each footfall lands: on a tread and not on an edge, near where it was, and a step from the last."""

from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, unit
from ...motion.warp import blurred
from ...retarget.rig import UP
from .footfalls import LEVEL, Footfall, StagedFoot
from .shot import StagedShot
from .terrain import Terrain

# Lengths are in legs. A cost of 1 is that of a sole that is wholly over nothing.
_ALONG = np.concatenate([np.linspace(-0.9, -0.42, 13), np.linspace(-0.39, 0.39, 27), np.linspace(0.42, 0.9, 13)])
_ASIDE = (-0.1, -0.05, 0.05, 0.1)
_STEEPEST = np.tan(np.radians(40))
_GAP = 0.03  # Under a part of a sole that does not bear.
_ROOM = np.array([0.02, 0.06, 0.11])  # Before the toes and behind the heel, where a riser is in the way.
_ROOM_COSTS = np.array([0.25, 0.08, 0.04])
_FROM_PLACE, _FROM_END, _FROM_DIRECTION = 0.04, 0.5, 300.0  # For a square leg.
_SHORTER, _LONGER, _ACROSS = 0.5, 3.0, 3.0  # The same, for a change of the step.
_EASY_RISE, _RISING, _RISING_AT_ALL = 0.22, 3.0, 0.8


@dataclass(frozen=True)
class Foothold:
    foot: StagedFoot
    fall: Footfall
    was: Array  # The middle of the footprint.
    place: Array
    normal: Array
    support: float  # The share of the sole that has something under it.


class _Choices:
    """The places that one footfall could have."""

    def __init__(self, shot: StagedShot, terrain: Terrain, foot: StagedFoot, fall: Footfall, onward: Array) -> None:
        self.foot, self.fall, self._terrain, leg = foot, fall, terrain, shot.figure.leg_length
        ahead = unit(np.cross(foot.turn[fall.flattest, :, 0], UP))
        across, sole = np.cross(UP, ahead), foot.points[fall.flattest]
        (right, back), (left, front) = (each(sole @ np.transpose([across, ahead]), 0) for each in (np.min, np.max))
        self.was = (left + right) / 2 * across + (front + back) / 2 * ahead + fall.level * UP
        half, width = (front - back) / 2, 0.8 * (left - right) / 2
        bearing = [x * across + z * ahead for x in (-width, width) for z in np.linspace(-half, half, 7)]
        room = [sign * (half + leg * gap) * ahead for sign in (1, -1) for gap in _ROOM]
        self._print, self._count, self._leg = np.array([*bearing, *room])[:, ::2], len(bearing), leg
        way = onward if np.linalg.norm(onward) > 0.3 * leg else ahead
        self.shifts = leg * np.concatenate([np.outer(_ALONG, unit(way)), np.outer(_ASIDE, np.cross(UP, unit(way)))])
        self.levels, self.slopes, self.support, self.costs = self._judged()

    def _judged(self) -> tuple[Array, Array, Array, Array]:
        """A sole either lies along the ground under it, or level on the highest of it."""
        places = (self.was + self.shifts)[:, None, ::2] + self._print
        heights = self._terrain.heights(places, np.array(self.fall.flattest))
        under, bearing = heights[:, : self._count], self._print[: self._count]
        is_void = np.isnan(under)
        top = np.where(is_void.all(1), self._terrain.levels[self.fall.flattest], np.fmax.reduce(under, axis=1))
        slopes = np.where(is_void, top[:, None], under) @ np.linalg.pinv(bearing).T
        slopes *= (_STEEPEST / np.linalg.norm(slopes, axis=-1, keepdims=True).clip(min=1e-9)).clip(max=1)
        slopes = np.stack([np.zeros_like(slopes), slopes])
        above = heights - slopes @ self._print.T  # [2, choices, points]
        levels = np.where(is_void.all(1), top, np.fmax.reduce(above[..., : self._count], axis=-1))
        gaps = (levels[..., None] - above) / (_GAP * self._leg)
        unborne = np.nan_to_num(gaps[..., : self._count], nan=1).clip(max=1).mean(-1)
        costs = unborne + np.nan_to_num(-gaps[..., self._count :] - 1).clip(0, 1) @ np.tile(_ROOM_COSTS, 2)
        best = costs.argmin(0), np.arange(len(self.shifts))
        return levels[best], slopes[best], 1 - is_void.mean(1), costs[best] + 2 * is_void.all(1) * (not is_void.all())

    def chosen(self, number: int) -> Foothold:
        place, (x, z) = (self.was + self.shifts[number]) * LEVEL + self.levels[number] * UP, self.slopes[number]
        return Foothold(self.foot, self.fall, self.was, place, unit(np.array([-x, 1, -z])), self.support[number])


def planned(shot: StagedShot, terrain: Terrain, feet: list[StagedFoot]) -> list[Foothold]:
    """In the order of their landing. It is the cheapest chain of choices, by dynamic programming."""
    pelvis, leg = shot.pose.carry(shot.figure.bones["hips"], shot.figure.pelvis) * LEVEL, shot.figure.leg_length
    onward = shot.fps * blurred(np.diff(pelvis, axis=0, append=pelvis[-1:]), 0.5 * shot.fps)
    falls = sorted(((foot, fall) for foot in feet for fall in foot.falls), key=lambda each: each[1].rows.start)
    steps = [_Choices(shot, terrain, foot, fall, onward[fall.rows.start]) for foot, fall in falls]
    totals, origins = np.zeros(1), []
    for number, step in enumerate(steps):
        weight = _FROM_END if number < 2 or number >= len(steps) - 2 else _FROM_PLACE
        weight = _FROM_DIRECTION if shot.placed[step.fall.rows].any() else weight
        chains = totals[:, None] + (_step_costs(steps[number - 1], step, leg) if number else np.zeros(len(step.costs)))
        origins.append(chains.argmin(0))
        totals = chains.min(0) + step.costs + weight * (step.shifts**2).sum(-1) / leg**2
    choice, holds = int(totals.argmin()), []
    for step, origin in zip(steps[::-1], origins[::-1], strict=True):
        holds.append(step.chosen(choice))
        choice = origin[choice]
    return holds[::-1]


def _step_costs(before: _Choices, step: _Choices, leg: float) -> Array:
    """[choices before, choices]. A step is shortened more gladly than it is lengthened, and a high one most gladly."""
    stride, change = (step.was - before.was) * LEVEL / leg, (step.shifts - before.shifts[:, None]) / leg
    length = float(np.linalg.norm(stride))
    longer = change @ unit(stride)
    across = (change**2).sum(-1) - longer**2
    rise = np.abs(step.levels - before.levels[:, None]) / leg
    backwards = (-longer - 0.65 * length).clip(min=0)
    steep = (rise - max(_EASY_RISE, abs(step.was[1] - before.was[1]) / leg)).clip(min=0)
    costs = np.where(longer > 0, _LONGER, _SHORTER) * longer**2 + _ACROSS * (across + 5 * backwards**2)
    return costs + _RISING * steep**2 + _RISING_AT_ALL * steep
