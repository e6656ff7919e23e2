"""Puts a take on the ground: footfalls land on it, swinging feet clear it, and the hips follow them."""

import numpy as np

from ...errors import Problem
from ...motion.rotations import Array, about, from_rotation_vectors, rotate, swing, to_rotation_vectors, unit
from ...motion.warp import Warp, blurred, runs
from ...retarget import fitting
from ...retarget.rig import UP
from ...retarget.roles.anatomy import numbered
from . import foot_push, footfalls, footholds, terrain
from .footfalls import LEVEL, StagedFoot
from .footholds import Foothold
from .shot import StagedShot
from .terrain import Terrain

# Lengths are in legs.
_HIGHEST_STEP = 0.62
_TOUCHING = 0.006  # A planted sole may be so far above the ground.
_CLEARANCE = 0.025  # Of a swinging foot, if it had as much over the flat floor.
_LAGS = (0.0, 0.12, -0.12, 0.24, -0.24)  # Shares of a step by which a foot may be held back or sent on in mid-swing.
_LEAN = 0.3  # Of the trunk, as a share of the angle of the climb.
_WARNINGS = {
    "hole": '"{}" has a hole at {}, so the character walks on over it. Close it, or lead the character round.',
    "edge": 'The character is beyond the edge of "{}" at {}, and keeps its height there. Make the ground larger.',
    "too high": '"{}" has a step that is too high for the character at {}. Add a step between, or use a jump.',
}


def fit(shot: StagedShot) -> None:
    if not (shot.asked("ground") or shot.goals.is_raised):
        return
    feet = footfalls.feet_of(shot)
    ground = terrain.under(shot, min((foot.lowest[0] for foot in feet), default=0.0))
    terrain.warn_of_walls(shot, ground)
    if holds := footholds.planned(shot, ground, feet):
        warn(shot, ground, holds)
        _walk(shot, ground, feet, holds)
    else:
        hips, floor = shot.figure.bones["hips"], min((foot.floor for foot in feet), default=0.0)
        shot.pose.heads[hips] = shot.pose.head(hips) + UP * blurred(ground.levels[:, None] - floor, 0.3 * shot.fps)
    if shot.goals and holds:
        contacts = np.zeros((shot.pose.frames, 2, 2), bool)
        for foot in feet:
            contacts[:, int(foot.side == "right")] = foot.planted[:, None]
        fitting.fit(shot.pose, shot.figure, shot.goals, contacts, shot.fps, shot.kept.tolist(), floor=False)
    for foot in footfalls.feet_of(shot) if holds else ():
        keep_out(shot, ground, foot)


def keep_out(shot: StagedShot, ground: Terrain, foot: StagedFoot) -> None:
    """Lift a foot that has ended up inside the ground: its leg was too short or folded, or a direction moved it."""
    frames = shot.pose.frames
    depths = np.nan_to_num(_depths(ground, foot, np.zeros((frames, 6)), np.arange(frames)), nan=-np.inf)
    if (low := depths - _TOUCHING * shot.figure.leg_length).max() > 0:
        lift = Warp(frames, 1, shot.fps, 0.1, 0.06).pin(foot.planted & (low <= 0)).pin(shot.keyed).solve_between(low)
        footfalls.place(shot, foot, foot.ankle + lift[:, None] * UP, foot.turn)


def _walk(shot: StagedShot, ground: Terrain, feet: list[StagedFoot], holds: list[Foothold]) -> None:
    changes, known = np.zeros((len(feet), shot.pose.frames, 6)), np.zeros((len(feet), shot.pose.frames), bool)
    for hold in holds:
        number, rows = feet.index(hold.foot), hold.fall.rows
        known[number, rows] = True
        if not any(rows.start <= row < rows.stop for row in shot.kept):
            changes[number, rows] = _landed(hold, shot.figure.leg_length)
    known[:, shot.kept] = True
    for end, onward in ((0, 1), (-1, -1)):  # A foot that is in the air at an end goes with the nearest footfall.
        nearest = np.flatnonzero(known.any(0))[::onward][0]
        changes[~known[:, end], end] = changes[known[:, nearest].argmax(), nearest]
    known[:, [0, -1]] = True
    carried = [foot.carried(changes[number], known[number]) for number, foot in enumerate(feet)]
    body = blurred(np.mean(carried, axis=0), 0.15 * shot.fps)
    shift = _lean(shot, feet, body)
    shift += Warp(len(shift), 3, shot.fps, 0.3).pin(shot.kept, -shift[shot.kept]).solve()
    cleared = [swung(shot, ground, foot, change) for foot, change in zip(feet, carried, strict=True)]
    pushes = [foot_push.pushes(shot, foot, holds) for foot in feet]
    footfalls.stand(shot, feet, list(map(foot_push.pushed, feet, cleared, pushes)), shift, shot.kept)
    for foot, turns in zip(feet, pushes, strict=True):
        foot_push.keep_toes(shot, foot, turns)


def _landed(hold: Foothold, leg: float) -> Array:
    """The change [rows, 6] that takes a footfall to its foothold. One that is tilted already stays so."""
    up = hold.foot.turn[hold.fall.flattest, :, 1]
    rests = np.abs(hold.place[1] - hold.was[1] - 0.1 * leg * np.hypot(*hold.normal[::2])) < 0.07 * leg
    is_tilted = rests and up @ hold.normal > up @ UP
    tilt, was = (np.eye(3), hold.was.copy()) if is_tilted else (swing(UP, hold.normal), hold.was)
    if is_tilted:
        was[1] = ((hold.foot.points[hold.fall.flattest] - was * LEVEL) @ hold.normal).min() / hold.normal[1]
    ankle = hold.place + (hold.foot.held(hold.fall) - was) @ tilt.T
    return np.hstack([ankle - hold.foot.ankle[hold.fall.rows], np.tile(to_rotation_vectors(tilt), (len(ankle), 1))])


def _lean(shot: StagedShot, feet: list[StagedFoot], body: Array) -> Array:
    """A body that stands leans into a climb, and one that lies or crawls tilts with the ground. Return its shift."""
    pose, figure, hips = shot.pose, shot.figure, shot.figure.bones["hips"]
    offset = pose.head(hips) - np.mean([foot.ankle for foot in feet], axis=0)
    height = pose.carry(hips, figure.pelvis)[:, 1] - np.min([foot.lowest for foot in feet], axis=0)
    low = blurred(np.interp(height / figure.leg_length, [0.35, 0.6], [1, 0])[:, None], 0.15 * shot.fps)
    tilt = from_rotation_vectors(low * body[:, 3:])
    shift = body[:, :3] + rotate(tilt, offset) - offset
    way = blurred(np.diff(pose.head(hips) * LEVEL + body[:, :3], axis=0, prepend=np.nan)[1:], 0.3 * shot.fps)
    pose.rotate(hips, tilt)
    if (spine := numbered(figure.bones, "spine")) and len(way):
        way = np.concatenate([way[:1], way]) * shot.fps
        climb = np.arctan2(way[:, 1].clip(min=0), np.linalg.norm(way * LEVEL, axis=-1) + 0.2 * figure.leg_length)
        pose.rotate(figure.bones[spine[0]], about(unit(np.cross(UP, way)), _LEAN * climb * (1 - low[:, 0])))
    return shift


def swung(shot: StagedShot, ground: Terrain, foot: StagedFoot, change: Array) -> Array:
    """Raise a foot over what is in its way. Each swing gets the timing that jolts it least."""
    frames, swings = len(change), runs(~foot.planted)
    bulge = np.zeros((frames, 6))
    for rows in (each for each in swings if each.start and each.stop < frames):
        step = np.diff((foot.ankle + change[:, :3])[[rows.start - 1, rows.stop]], axis=0) * LEVEL
        bulge[rows, :3] = -(np.sin(np.linspace(0, np.pi, rows.stop - rows.start + 2)[1:-1, None]) ** 2) * step
    bulge[shot.kept] = 0
    depths = _depths(ground, foot, change, np.arange(frames))
    best, usual = _lifted(shot, foot, change, depths), _jolts(foot.ankle).max(initial=0)
    for lag in _LAGS[1:]:
        jolts = _jolts(foot.ankle + best[:, :3])
        rough = [rows for rows in swings if jolts[max(rows.start - 1, 0) : rows.stop + 1].max() > usual]
        if not rough:
            break
        tried, trial, at = change.copy(), depths.copy(), np.r_[tuple(rough)]
        tried[at] += lag * bulge[at]
        trial[at] = _depths(ground, foot, tried, at)
        tried = _lifted(shot, foot, tried, trial)
        new = _jolts(foot.ankle + tried[:, :3])
        for rows in rough:
            around = slice(max(rows.start - 1, 0), rows.stop + 1)
            if new[around].max() < jolts[around].max():
                best[rows] = tried[rows]
    return best


def _depths(ground: Terrain, foot: StagedFoot, change: Array, rows: Array) -> Array:
    """[rows]: how far the sole is inside the ground, or minus its gap. NaN where there is no ground under it."""
    points = footfalls.moved_points(foot, change, rows)
    return np.fmax.reduce(ground.heights(points[..., ::2], rows[:, None]) - points[..., 1], axis=1)


def _lifted(shot: StagedShot, foot: StagedFoot, change: Array, depths: Array) -> Array:
    leg, planted = shot.figure.leg_length, foot.planted
    levels = np.zeros((len(change), 1))
    for fall in foot.falls:
        levels[fall.rows] = fall.level
    margin = (foot.lowest - foot.carried(levels, planted)[:, 0]).clip(0, _CLEARANCE * leg) * ~planted
    low = np.nan_to_num(depths + margin, nan=-np.inf)
    is_near = planted & (np.abs(np.nan_to_num(depths, nan=np.inf)) < 0.06 * leg)
    high = np.where(is_near, low + _TOUCHING * leg, np.inf)
    warp = Warp(len(change), 1, shot.fps, 0.15, 0.06).pin(planted & np.isnan(depths)).pin(shot.kept)
    lift = warp.solve_between(low, high).clip(low - 0.003 * leg, high + 0.003 * leg)
    return change + np.outer(lift, np.eye(6)[1])


def _jolts(places: Array) -> Array:
    return np.pad(np.linalg.norm(np.diff(places, 2, axis=0), axis=-1), 1)[: len(places)]


def warn(shot: StagedShot, ground: Terrain, holds: list[Foothold]) -> None:
    void, steep = np.zeros((2, shot.pose.frames), bool)
    for before, hold in zip(holds[:1] + holds, holds, strict=False):
        void[hold.fall.rows] |= not hold.support
        rise = abs(hold.place[1] - before.place[1] - (hold.was[1] - before.was[1]))
        steep[hold.fall.rows.start] |= rise > _HIGHEST_STEP * shot.figure.leg_length
    last = max((hold.fall.rows.start for hold in holds if hold.support), default=-1)
    first = min((hold.fall.rows.start for hold in holds if hold.support), default=0)
    inside = (first < np.arange(len(void))) & (np.arange(len(void)) < last)
    for rows in runs(void):
        inside[rows] = inside[rows.start]
    for code, rows in (("hole", void & inside), ("edge", void & ~inside), ("too high", steep)):
        if rows.any():
            shot.warn(Problem(_WARNINGS[code], ground.name, shot.listed(rows), code=code))
