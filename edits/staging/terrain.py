"""The floor under a take: a surface of the scene, or the one that the heights of its directions imply."""

from typing import Protocol

import numpy as np

from ...errors import Problem
from ...motion.environment import Surface, level_floor
from ...motion.rotations import Array
from ...retarget.floors import FloorMark, MarkedFloor
from .shot import StagedShot

# Lengths are in legs.
CLIMB = 1.2  # What is higher than this is overhead, and what is lower is a hole.
_AROUND = 2.5  # How far from the hips' way the ground is read.
_NEAR = 1.2  # How far along that way a foot may be from the hips.
_STEP = 0.6
_ON = 0.12  # From a direction to what it stands on.


class Terrain(Protocol):
    name: str
    levels: Array  # [frames]: under the hips. Where there is no ground, the last that there was.

    def heights(self, places: Array, rows: Array) -> Array:
        """[...] for `places` [..., 2] near where the character is on these rows [...]. NaN where there is none."""


def under(shot: StagedShot, start: float) -> Terrain:
    """`start` is the height at which the take begins, which chooses the storey."""
    way = shot.pose.carry(shot.figure.bones["hips"], shot.figure.pelvis)[:, ::2]
    leg, props = shot.figure.leg_length, {cue.target for cue in shot.cues if cue.kind == "pick_up"}
    box = np.array([way.min(0) - _AROUND * leg, way.max(0) + _AROUND * leg])
    if cues := shot.asked("ground"):
        return SceneGround(shot.scenery.surface(cues[-1].target, shot.start, box, props), way, start, leg)
    implied, marks = ImpliedGround(shot.goals.floor, way), np.array([point for _, point in shot.goals.floor])
    if np.ptp(marks[:, 1]) < _ON * leg:
        return implied
    # Directions that stand on the set, with steps that lead to them, mean those steps.
    shown, floor = shot.scenery.around(props, shot.start, box), level_floor(box, marks[:, 1].min())
    surface = Surface.joined(implied.name, [shown.corners, floor])
    if not (surface.heights(marks[:, ::2], marks[:, 1] + _ON * leg) > marks[:, 1] - _ON * leg).all():
        return implied
    real, rows = SceneGround(surface, way, start, leg), np.clip([row for row, _ in shot.goals.floor], 0, len(way) - 1)
    misses = np.concatenate([np.diff(real.levels), real.levels[rows] - marks[:, 1]])
    return real if np.abs(misses).max() < _STEP * leg and not len(real.walls()) else implied


class ImpliedGround(MarkedFloor):
    name = "Directions"

    def __init__(self, marks: list[FloorMark], way: Array) -> None:
        super().__init__(marks)
        self.levels = self.heights(way, np.arange(len(way)))


class SceneGround:
    """Of several floors above one another, it has the one that the character's `way` [frames, 2] leads along."""

    def __init__(self, surface: Surface, way: Array, start: float, leg: float) -> None:
        self.name, self._surface, self._way, self._leg = surface.name, surface, way, leg
        self.levels = surface.followed(way, start, CLIMB * leg)
        gone = np.cumsum(np.linalg.norm(np.diff(way, axis=0, prepend=way[:1]), axis=-1))
        ends = zip(np.searchsorted(gone, gone - _NEAR * leg), np.searchsorted(gone, gone + _NEAR * leg), strict=True)
        low, high = np.array([(self.levels[a : b + 1].min(), self.levels[a : b + 1].max()) for a, b in ends]).T
        self._lowest, self._highest = low - CLIMB * leg, high + _STEP * leg

    def heights(self, places: Array, rows: Array) -> Array:
        found = self._surface.heights(places, self._highest[rows])
        return np.where(found >= self._lowest[rows], found, np.nan)

    def walls(self) -> Array:
        """The rows on which the way goes through something that is too high to climb."""
        line = np.insert(self._way, 1, self.levels + 1.05 * CLIMB * self._leg, axis=1)
        return np.flatnonzero(self._surface.blocked(line))


def warn_of_walls(shot: StagedShot, terrain: Terrain) -> None:
    if isinstance(terrain, SceneGround) and len(rows := terrain.walls()):
        text = '"{}" is too high to step onto at {}, so the character goes through it. Lead it round, or add steps.'
        shot.warn(Problem(text, terrain.name, shot.listed(rows), code="too high"))
