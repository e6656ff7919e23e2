"""Lock Feet: plants the feet again where an edit by hand has made them slide, sink or float. The body stays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...errors import Problem
from ...motion.rotations import Array, about, from_rotation_vectors, inverse, swing, to_rotation_vectors
from ...motion.warp import Warp, blurred, runs, smoothstep
from ...retarget import fitting
from ...retarget.rig import UP
from ...retarget.roles.anatomy import SIDES
from ..editable import Editable
from . import footfalls, footholds, ground, terrain
from .footfalls import LEVEL, Footfall, StagedFoot
from .shot import StagedShot

# Lengths are in legs.
_MOST_DRIFT = 0.7  # A second. A foot that goes faster is in the air, or is meant to glide.
_STILL = 0.35  # A second, apart from the drift.
_BRIEFEST = 0.06  # s, for which a foot that is not the lower one must be still.
_WAVERING, _POP = 0.25, 0.09  # s. A slow foot, or any foot, that is off for less has not taken a step.
_SUNK, _AFLOAT = 0.5, 0.25  # A footfall that is further from the floor stands on something else.
_STEP = 0.1  # So does one that is this much higher or lower than the last.
_FLAT = np.radians([12, 22])  # A sole that tilts less than the first is laid flat, and more than the second is left.
_PIVOT = np.radians([25, 40])  # The same, for how far a planted foot turns.
_ROLLING = 0.3  # s at either end of a footfall, in which the foot rolls on its heel or its toes.
_GRIP = 0.004
_UNSEEN = 0.001


class _LevelTerrain:
    """Level, or with a height of NaN unknown."""

    name = "Floor"

    def __init__(self, height: float, frames: int) -> None:
        self.levels = np.full(frames, height)

    def heights(self, places: Array, rows: Array) -> Array:
        return np.full(places.shape[:-1], self.levels[0])


def lock(shot: StagedShot) -> bool:
    """Return whether the feet are on the shot's ground now. A take that was made for a flat floor is left on that."""
    if not shot.asked("lock_feet"):
        return False
    feet = footfalls.feet_of(replace(shot, contacts=_contacts(shot)))
    falls = sorted(((foot, fall) for foot in feet for fall in foot.falls), key=lambda each: each[1].rows.start)
    if not falls:
        text = "No foot stands still at any time, so none is locked. If the action is in place, give it travel first."
        shot.warn(Problem(text, code="no footfall"))
        return False
    floor, leg = min(foot.floor for foot in feet), shot.figure.leg_length
    heights = np.array([fall.level for _, fall in falls]) - floor
    is_level = bool(-_SUNK * leg < heights.min() and heights.max() < _AFLOAT * leg) and not _has_steps(falls, leg)
    under: terrain.Terrain = _LevelTerrain(floor if is_level else np.nan, shot.pose.frames)
    places = {
        (foot, fall.flattest): (floor if is_level else fall.level, UP if is_level else None) for foot, fall in falls
    }
    if is_on_ground := bool(shot.asked("ground")):
        scene = terrain.under(shot, min(foot.lowest[0] for foot in feet))
        holds = footholds.planned(shot, scene, feet)
        rises = np.array([hold.place[1] - floor for hold in holds])
        if is_on_ground := _misfit(heights - rises, leg) <= _misfit(heights, leg):
            under = scene
            ground.warn(shot, scene, holds)
    changes, known = np.zeros((len(feet), shot.pose.frames, 6)), np.zeros((len(feet), shot.pose.frames), bool)
    for number, (foot, fall) in enumerate(falls):
        level, normal = places[foot, fall.flattest]
        place, shift = level * UP, np.zeros(3)
        if is_on_ground:
            place, shift, normal = holds[number].place, holds[number].place - holds[number].was, holds[number].normal
        known[feet.index(foot), fall.rows] = True
        changes[feet.index(foot), fall.rows] = _planted(shot, foot, fall, shift, place, normal)
    for end, onward in ((0, 1), (-1, -1)):  # A foot that is in the air at an end rises with the nearest footfall.
        nearest = np.flatnonzero(known.any(0))[::onward][0]
        changes[~known[:, end], end, 1] = changes[known[:, nearest].argmax(), nearest, 1]
    changes[:, shot.kept], known[:, [0, -1, *shot.kept]] = 0, True
    carried = [foot.carried(*each) for foot, *each in zip(feet, changes, known, strict=True)]
    cleared = [ground.swung(shot, under, foot, change) for foot, change in zip(feet, carried, strict=True)]
    footfalls.stand(shot, feet, cleared, np.zeros((shot.pose.frames, 3)), shot.kept)
    for foot in footfalls.feet_of(shot):
        ground.keep_out(shot, under, foot)
    return is_on_ground


def squash(take: Editable) -> dict[str, Array]:
    """By role [frames, 3]: how far an ankle is from where the pose has it, since IK shortens and stretches legs."""
    roles = [f"{side}.foot" for side in take.figure.sides_with("thigh", "shin", "foot")]
    gaps = {role: take.place(role)[1] - fitting.tip(take.pose, take.figure, role) for role in roles}
    return {role: gap for role, gap in gaps.items() if np.abs(gap).max() > _UNSEEN * take.figure.leg_length}


@contextmanager
def as_played(shot: StagedShot, squash: dict[str, Array]) -> Iterator[None]:
    """Meanwhile, the pose has its ankles where the rig has them."""

    def move(sign: int) -> None:
        for role, gap in squash.items():
            leg = fitting.PosedLimb(shot.pose, shot.figure, role)
            leg.reach(leg.end + sign * gap, 1.0)

    move(1)
    yield
    move(-1)


def _contacts(shot: StagedShot) -> Array:
    """[frames, 4]. An edit of the body drags both feet alike, so a foot is planted if it moves only by that drift."""
    found = np.zeros((shot.pose.frames, 2, 2), bool)
    if shot.contacts is not None:
        found |= shot.contacts.reshape(found.shape)
    sides = shot.figure.sides_with("thigh", "shin", "foot")
    if not sides or shot.pose.frames < 2:
        return found.reshape(-1, 4)
    joints = np.concatenate([StagedFoot(shot, side).joints for side in sides], axis=1)
    steps = np.diff(joints, axis=0) * shot.fps / shot.figure.leg_length
    steps = np.concatenate([steps, steps[-1:]])
    heights = (joints[..., 1] - joints[..., 1].min(1, keepdims=True)) / shot.figure.leg_length
    slowest = steps[np.arange(len(steps)), (np.linalg.norm(steps, axis=-1) + heights).argmin(1)]
    weights = np.exp(-((np.linalg.norm(slowest, axis=-1, keepdims=True) / (0.5 * _MOST_DRIFT)) ** 2)) + 1e-12
    weights *= np.where(np.linalg.norm(slowest, axis=-1, keepdims=True) < _MOST_DRIFT, 1, 1e-6)
    drift = blurred(weights * slowest, 0.12 * shot.fps) / blurred(weights, 0.12 * shot.fps)
    speeds = np.linalg.norm(steps - drift[:, None], axis=-1)
    speeds[np.linalg.norm(drift, axis=-1) > _MOST_DRIFT] = np.inf
    for number, side in enumerate(sides):
        speed, height = (each[:, 2 * number : 2 * number + 2] for each in (speeds, heights))
        own, slower = found[:, SIDES.index(side)], speed == speed.min(1, keepdims=True)
        own |= speed < _STILL
        for rows in runs(~own.any(1)):
            longest = _WAVERING if speed[rows].min(1).max() < _MOST_DRIFT else _POP
            if rows.start > 0 and rows.stop < len(own) and rows.stop - rows.start < longest * shot.fps:
                own[rows] = slower[rows]
        for rows in runs(own.any(1)):
            if rows.stop - rows.start < _BRIEFEST * shot.fps and height[rows].min() > 0:
                own[rows] = False
    return found.reshape(-1, 4)


def _has_steps(falls: list[tuple[StagedFoot, Footfall]], leg: float) -> bool:
    """Whether a foot lands well above or below the other, as their soles lie. An edit moves and tilts both alike."""
    for (foot, fall), (other, onto) in pairwise(falls):
        up = foot.turn[fall.flattest, :, 1] + other.turn[onto.flattest, :, 1]
        left, landed = foot.points[min(fall.rows.stop - 1, onto.rows.start)], other.points[onto.rows.start]
        rises = [(landed @ each).min() - (left @ each).min() for each in (UP, up / max(np.linalg.norm(up), 1e-9))]
        if np.abs(rises).min() > _STEP * leg:
            return True
    return False


def _misfit(heights: Array, leg: float) -> float:
    """How ill footfalls at these heights over a surface suit it. An edit may have sunk them all alike."""
    beyond = np.abs(heights - heights.clip(-_SUNK * leg, _AFLOAT * leg)).max()
    return float(np.abs(np.diff(heights, prepend=heights[0])).mean() + 0.05 * abs(heights.mean()) + beyond)


def _planted(
    shot: StagedShot, foot: StagedFoot, fall: Footfall, shift: Array, place: Array, normal: Array | None
) -> Array:
    """The change [rows, 6] that holds a foot `shift` away, on a plane. With no normal it keeps its tilt."""
    rows, middle = fall.rows, fall.flattest - fall.rows.start
    # The action's first and last frame stay, so that a cycle still closes.
    anchor = 0 if rows.start == 0 else -1 if rows.stop == shot.pose.frames else middle
    turns = _steadying(shot, foot, fall, anchor, normal)
    points = footfalls.moved_points(foot, np.pad(turns, ((rows.start, shot.pose.frames - rows.stop), (3, 0))), rows)
    normal = UP if normal is None else normal
    heights = points @ normal
    heights = (heights - heights.min(1, keepdims=True)) / (_GRIP * shot.figure.leg_length)
    heights = np.maximum(heights[1:], heights[:-1])
    weights = np.exp(heights.min(1, keepdims=True) - heights)[..., None]  # What is lowest grips.
    slide = np.cumsum([np.zeros(3), *((np.diff(points, axis=0) * weights).sum(1) / weights.sum(1))], axis=0)
    moves = shift * LEVEL - (slide - slide[anchor])
    moves -= np.outer(((points + moves[:, None] - place) @ normal).min(1) / normal[1], UP)
    return np.hstack([moves, turns])


def _steadying(shot: StagedShot, foot: StagedFoot, fall: Footfall, anchor: int, normal: Array | None) -> Array:
    """Rotation vectors [rows, 3] that lay a nearly flat sole flat, and keep it from turning with the body."""
    turn, count = foot.turn[fall.rows], fall.rows.stop - fall.rows.start
    normal = foot.turn[fall.flattest, :, 1] if normal is None else normal
    flattest = int((turn[:, :, 1] @ normal + foot.contacts[fall.rows].all(1)).argmax())
    tilts = swing(turn[:, :, 1], np.broadcast_to(normal, (count, 3)))
    turned = to_rotation_vectors(tilts @ turn @ inverse(tilts[anchor] @ turn[anchor])) @ normal
    holds = 1 - smoothstep(np.interp(np.abs(turned).max(), _PIVOT, [0, 1]))
    angles = np.arccos((turn[:, :, 1] @ normal).clip(-1, 1))
    lays = 1 - smoothstep(np.interp(angles[flattest], _FLAT, [0, 1]))
    frames, margin = np.arange(fall.rows.start, fall.rows.stop), _ROLLING * shot.fps
    rests = (frames >= frames[0] + margin) | (frames[0] == 0)
    rests &= (frames <= frames[-1] - margin) | (fall.rows.stop == shot.pose.frames)
    rests &= (angles < _FLAT[0]) & (count > 3 * margin)
    rests[flattest] = True
    laying = Warp(count, 3, shot.fps, 10.0).pull(rests, lays * to_rotation_vectors(tilts[rests]), 1e4).solve()
    return to_rotation_vectors(about(normal, -holds * turned) @ from_rotation_vectors(laying))
