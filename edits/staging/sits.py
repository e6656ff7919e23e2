"""Finds when a take sits, and leads it to the place where it must do so."""

from dataclasses import dataclass

import numpy as np

from ...errors import Problem
from ...motion.rotations import Array, about, rotate, unit
from ...motion.splicing import wrapped
from ...motion.warp import Warp, blurred, runs, smoothstep
from ...retarget.rig import UP
from ..cues import Cue
from . import footfalls
from .footfalls import LEVEL, StagedFoot
from .seat_shape import SeatShape
from .shot import StagedShot

# Lengths are in legs.
_THIGH_RAISED = np.cos(np.radians(42))
_STILL = 0.2  # A second.
_BRIEFEST, _LOWERING, _SLOWEST = 0.25, 0.9, 2.0  # s: of a sit, and of the way down to it or up from it.
_SAME_PLACE = 0.5
_STRETCH, _SIDESTEP, _TURN = 0.25, 0.08, 0.45  # What a walk can make up: of its length, and in each of its steps.
_TURNING_STEPS = 4
_ON_THE_SPOT = 0.12  # What a second of steps that go nowhere counts for.
_MOST_NUDGE = 0.25  # A foot that is further under a seat was not on its way to the front of it.


@dataclass(frozen=True)
class Sit:
    seated: Array  # [frames], flags.
    shares: Array  # [frames]: from 0 where it stands to 1 where it sits.
    is_acted: bool  # The take has this sit itself.

    @property
    def middle(self) -> int:
        return int(np.median(np.flatnonzero(self.seated)[: 1 + (self.seated.sum() - 1) // 2 * 2]))


def pelvis_of(shot: StagedShot) -> Array:
    return shot.pose.carry(shot.figure.bones["hips"], shot.figure.pelvis)


def headings_of(shot: StagedShot) -> Array:
    """[frames], of the hips."""
    ahead = np.cross(shot.pose.turn(shot.figure.bones["hips"])[..., 0], UP)
    return np.unwrap(np.arctan2(ahead[:, 0], ahead[:, 2]))


def found(shot: StagedShot, cue: Cue, feet: list[StagedFoot]) -> Sit | None:
    """The take's own sit at the cue's frames. Where it only stands through all of those, it is made to sit."""
    pose, figure, fps, pelvis = shot.pose, shot.figure, shot.fps, pelvis_of(shot)
    leg, rows, (first, last) = figure.leg_length, np.arange(pose.frames), shot.rows(cue)
    thighs = [unit(pose.turn(figure.bones[role]) @ figure.segment(role)) for role in (f"{f.side}.thigh" for f in feet)]
    ahead = about(UP, headings_of(shot))[..., 2]
    behind = ((np.mean([foot.ankle for foot in feet], axis=0) - pelvis) * ahead).sum(-1) / leg
    speeds = fps * np.linalg.norm(blurred(np.diff(pelvis, axis=0, prepend=pelvis[:1]), 0.07 * fps), axis=-1) / leg
    is_sitting = (np.max([-thigh[:, 1] for thigh in thighs], axis=0) < _THIGH_RAISED) & (behind > 0.05)
    sits = []
    for run in runs(is_sitting & (pose.turn(figure.bones["hips"])[:, 1, 1] > 0.3)):
        rests = rows[run][(speeds[run] < _STILL) & (pelvis[run, 1] < pelvis[run, 1].min() + 0.06 * leg)]
        if len(rests) >= _BRIEFEST * fps or np.isin(rests, (0, pose.frames - 1)).any():
            sits.append(slice(rests[0], rests[-1] + 1))
    slack = _LOWERING * fps * (first == last)
    sits = [each for each in sits if each.start <= last + slack and each.stop > first - slack]
    seated = np.zeros(pose.frames, bool)
    if sits:
        longest = max(sits, key=lambda each: each.stop - each.start)
        for each in sits:
            seated[each] = np.linalg.norm(pelvis[each.start] - pelvis[longest.start]) < _SAME_PLACE * leg
    else:
        seated[max(first, 0) : last + 1 if last > first else None] = cue.span is not None
        if not seated.any() or np.ptp(pelvis[seated] * LEVEL, axis=0).max() > _SAME_PLACE * leg:
            return None
    shares = seated.astype(float)
    for run in runs(seated):
        for end, step in ((run.start, -1), (run.stop - 1, 1)):
            way = rows[end::step][: round(_SLOWEST * fps)]
            shares[way] = np.maximum(shares[way], _rising(pelvis[way, 1] / leg, fps))
    return Sit(seated, shares, bool(sits))


def _rising(heights: Array, fps: float) -> Array:
    """How much of the sit is left on each frame away from it. It goes by the hips' own height, if that changes."""
    risen = np.maximum.accumulate(heights) - heights[0]
    if risen[-1] < 0.12:
        return 1 - smoothstep(np.arange(len(heights)) / (_LOWERING * fps))
    top = int((risen > 0.93 * risen[-1]).argmax())
    return 1 - smoothstep(0.5 * risen / risen[top] + 0.5 * np.arange(len(heights)) / max(top, 0.5 * fps))


def lead(shot: StagedShot, sit: Sit, feet: list[StagedFoot], shift: Array, turn: float, name: str) -> None:
    """Move the sit by `shift` [3], and turn it about the hips. The steps before it make that up, if they can."""
    pose, leg, pelvis, rows = shot.pose, shot.figure.leg_length, pelvis_of(shot) * LEVEL, np.arange(shot.pose.frames)
    begins, ends = np.flatnonzero(sit.shares > 0.2)[[0, -1]]
    held = np.flatnonzero(shot.placed)
    before, after = held[held < begins][-1:], held[held > ends][:1]
    since, turn = int(before.max(initial=0)), float(wrapped(turn))
    stepping = np.sum([~foot.planted for foot in feet], axis=0)
    strides = stepping * np.linalg.norm(np.diff(pelvis, axis=0, prepend=pelvis[:1]), axis=-1)
    efforts = strides + _ON_THE_SPOT * leg * stepping / shot.fps
    effort = np.cumsum(blurred(efforts[:, None], 0.12 * shot.fps)[:, 0] + 1e-9)
    landings = sorted(fall.rows.start for foot in feet for fall in foot.falls if since < fall.rows.start <= begins)
    room = _STRETCH * strides[since:begins].sum() + _SIDESTEP * leg * len(landings)
    distance = float(np.linalg.norm(shift))
    is_near = distance <= room and abs(turn) <= _TURN * min(len(landings), _TURNING_STEPS)
    is_walked = is_near or bool(len(before))

    def made_up(start: int) -> Array:
        """[frames]: the share of the change that each has, if it grows with the steps from this row."""
        shares = np.interp(effort, effort[[start, begins]], [0, 1]) if start < begins and is_walked else 1
        return shares * (np.interp(effort, effort[[ends, after[0]]], [1, 0]) if len(after) else np.ones(len(rows)))

    turning = [since, *landings][max(len(landings) - _TURNING_STEPS, 0)]
    shifts, angles = made_up(since)[:, None] * shift, made_up(turning) * turn
    pivots = np.where((rows < begins)[:, None] & is_walked, pelvis, pelvis[begins])
    if len(after):
        pivots[ends:] += pelvis[ends:] - pelvis[ends]
    shifts += made_up(turning)[:, None] * ((lever := pelvis[sit.middle] - pelvis[begins]) - about(UP, turn) @ lever)
    if not is_near and distance > 0.15 * leg and begins:
        cure = "Its steps are stretched to get there" if len(before) else "The whole take was moved there"
        text = '"{}" is out of reach, {:.1f} m from where the take sits at {}. {}. Move it, or allow more time.'
        shot.warn(Problem(text, name, distance, shot.listed(sit.seated), cure, code="out of reach"))

    def moved(points: Array, at: Array) -> Array:
        return pivots[at] + shifts[at] + rotate(about(UP, angles[at]), points - pivots[at]) - points

    changes = []
    for foot in feet:
        at, ankle = rows.copy(), foot.ankle.copy()
        for fall in foot.falls:  # A planted foot keeps the change of one moment.
            at[fall.rows] = np.median(rows[fall.rows][sit.shares[fall.rows] == sit.shares[fall.rows].max()])
            at[fall.rows] = next((row for row in held if fall.rows.start <= row < fall.rows.stop), at[fall.rows.start])
            ankle[fall.rows] = foot.held(fall)
        own = np.hstack([moved(foot.ankle, rows), angles[:, None] * UP])
        planted = np.hstack([moved(ankle, at) + ankle - foot.ankle, angles[at, None] * UP])
        changes.append(own + foot.carried(planted - own, foot.planted))
    hips = shot.figure.bones["hips"]
    body = moved(pose.head(hips), rows)
    pose.rotate(hips, about(UP, angles))
    footfalls.stand(shot, feet, changes, body, shot.kept)
    shot.placed[begins : ends + 1] = True


def step_clear(shot: StagedShot, sit: Sit, shape: SeatShape) -> None:
    """Keep the steps just before and after a sit out of the front of the seat."""
    feet, leg, changes = footfalls.feet_of(shot), shot.figure.leg_length, []
    is_near = blurred(sit.shares[:, None], 0.5 * shot.fps)[:, 0] > 0
    for foot in feet:
        points = shape.own(foot.points)
        depths = np.where(shape.tops(points, with_arms=True) > -0.1 * leg, 0.03 * leg - points[..., 2], 0).max(1)
        depths *= is_near & (depths < _MOST_NUDGE * leg)
        nudges = np.zeros((len(depths), 1))
        for fall in foot.falls:
            nudges[fall.rows] = depths[fall.rows].max() * (not np.isin(shot.keyed, np.r_[fall.rows]).any())
        nudges = foot.carried(nudges, foot.planted)[:, 0]
        nudges = Warp(len(depths), 1, shot.fps, 0.15).pin(foot.planted).solve_between(depths - nudges) + nudges
        changes.append(np.outer(nudges, [*shape.axes[:, 2], 0, 0, 0]))
    if np.any(changes):
        footfalls.stand(shot, feet, changes, blurred(np.mean(changes, axis=0)[:, :3], 0.2 * shot.fps), shot.kept)
