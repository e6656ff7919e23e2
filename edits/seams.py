"""Joins two motions of one body: finds where their strides match, lines the second up, and blends the seam."""

from dataclasses import replace

import numpy as np

from ..motion.rotations import Array, about, continuous, from_quaternions, inverse, rotate, to_quaternions
from ..motion.splicing import LEVEL, wrapped
from ..motion.warp import runs
from ..retarget.figure import HumanoidRig
from ..retarget.fitting import part
from ..retarget.pose import Pose
from ..retarget.rig import UP
from ..retarget.roles.anatomy import main_roles
from . import footwork
from .footwork import STEP_SECONDS, Bearing, SteppingFoot, gone, yaws

# Lengths are in legs, and times in seconds.
SPARE = 1.2  # What the two motions may lose together, so that their strides match.
_LOSS = 0.03  # How much worse a match may be to save a second.
_BLEND, _BRAKING, _ROLLING = 0.5, 0.5, 0.3  # Of the body's pose, of its speed, and of a sole's tilt.
_PACES = (1.0, 1.5, 2.2, 3.2)  # The blend is slowed by these in turn, until it is no harsher than the motions.
_HARSHEST, _GENTLE = 1.15, 0.5  # Times the motions' own acceleration, which counts as at least so much.
_STRAIN = 0.04  # How far the hips may have to come down for the legs to reach.
_TRIES, _TRIED = 5, 2.0  # The best matches are blended on trial, with so much of either motion.
_FLAW = 0.3  # What a flaw in such a blend counts as, in a match.
_SAME_FLOOR = 0.06
_SHUFFLE = 0.015  # A foot that is no further from its place does not step.
_NEXT_STEP, _LONGER_STEP = 0.8, 0.3  # How long a foot may wait for a step of its own, and what it may add to that.
_GRIP, _LEAST_LIFT = 0.01, 0.035


def cut(before: Pose, after: Pose, figure: HumanoidRig, fps: float, keeps_before: bool = False) -> tuple[int, int]:
    """How many frames to keep of the first motion, and how many to skip of the second, so that the feet are in step."""
    most = round(SPARE * fps) // (1 if keeps_before else 2)
    ends = before.frames - 1 - np.arange(1 if keeps_before else min(most, before.frames // 3) + 1)
    starts = np.arange(min(most, after.frames // (2 if keeps_before else 3)) + 1)
    (ours, our_feet), (theirs, their_feet) = _states(before, figure, fps), _states(after, figure, fps)
    costs = np.sqrt(((ours[ends, None] - theirs[starts]) ** 2).sum(-1).mean(-1))
    costs += 0.03 * (our_feet[ends, None] != their_feet[starts]).sum(-1)
    costs += _LOSS * (before.frames - 1 - ends[:, None] + starts) / fps
    tried, near = list[tuple[float, int, int]](), round(_TRIED * fps)
    while len(tried) < _TRIES and np.isfinite(costs).any():
        end, start = np.unravel_index(costs.argmin(), costs.shape)
        # The two frames show one moment, so only one of them stays.
        kept, skipped = int(ends[end]) + 1, min(int(starts[start]) + 1, after.frames - 1)
        first, second = np.arange(kept)[-near:], np.arange(skipped, after.frames)[:near]
        trial = joined(part(before, first), part(after, second), figure)
        flaw = _blends(trial, figure, fps, len(first), None, keeps_before)[0]
        tried.append((costs[end, start] + _FLAW * flaw, kept, skipped))
        costs[(np.abs(ends - ends[end])[:, None] <= 0.1 * fps) & (np.abs(starts - starts[start]) <= 0.15 * fps)] = (
            np.inf
        )
        if min(tried)[0] <= costs.min():
            break
    return min(tried)[1:]


def joined(before: Pose, after: Pose, figure: HumanoidRig) -> Pose:
    """One after the other, as they are."""
    hips, found = figure.bones["hips"], Pose(before.rest, before.parents, before.frames + after.frames)
    found.turns = {bone: np.concatenate([before.turn(bone), after.turn(bone)]) for bone in before.turns | after.turns}
    found.heads[hips] = np.concatenate([before.head(hips), after.head(hips)])
    return found


def mend(
    pose: Pose, figure: HumanoidRig, fps: float, seam: int, contacts: Array | None = None, keeps_before: bool = False
) -> list[SteppingFoot]:
    """Line up the motion that begins on row `seam` with the one before it, and blend the two. Return the feet."""
    _, best, feet = _blends(pose, figure, fps, seam, contacts, keeps_before)
    pose.turns, pose.heads = best.turns, best.heads
    return feet


def _blends(
    pose: Pose, figure: HumanoidRig, fps: float, seam: int, contacts: Array | None, keeps_before: bool
) -> tuple[float, Pose, list[SteppingFoot]]:
    """The best blend, after its flaw: how much harsher it is than the motions, and how far it strains the legs."""
    bones = {*pose.turns, *(figure.bones[role] for role in main_roles(figure.bones))}
    pose.turns = {bone: pose.turn(bone) for bone in bones}
    _line_up(pose, figure, fps, seam)
    jolts = _jolts(pose, figure)
    own = np.delete(jolts, [row for row in (seam - 2, seam - 1) if 0 <= row < len(jolts)]).max(initial=_GENTLE / fps**2)
    tried = []
    for pace in _PACES:
        blended = replace(pose, turns=dict(pose.turns), heads=dict(pose.heads))
        feet, strain = _Seam(pose.frames, seam, fps * pace, keeps_before).blend(blended, figure, fps, contacts)
        harshness = max(_jolts(blended, figure).max(initial=0) / own - _HARSHEST, 0)
        tried.append((harshness + max(strain / _STRAIN - 1, 0), blended, feet))
        if not harshness:
            break
    return min(tried, key=lambda each: each[0])


def eased(curve: Array, seam: int, fps: float, keeps_before: bool = False) -> Array:
    """A curve [frames] that is no part of the pose, such as the face's, without its jump at the seam."""
    shares = gone(len(curve), _Seam(len(curve), seam, fps, keeps_before).around(_BLEND))
    return curve + (shares - (np.arange(len(curve)) >= seam)) * (curve[seam] - curve[seam - 1])


def _joints(pose: Pose, figure: HumanoidRig) -> Array:
    bones = [figure.bones[role] for role in main_roles(figure.bones)]
    settled = pose.settle(bones)
    return np.stack([settled.head(bone) for bone in bones], 1) / figure.leg_length


def _jolts(pose: Pose, figure: HumanoidRig) -> Array:
    return np.linalg.norm(np.diff(_joints(pose, figure), 2, axis=0), axis=-1).max(1)


def _states(pose: Pose, figure: HumanoidRig, fps: float) -> tuple[Array, Array]:
    """Each joint's place from the hips and its way in 1/15 s [frames, joints, 6], and which feet are planted."""
    legs = [role.endswith(("shin", "foot", "toe")) for role in main_roles(figure.bones)]
    joints, back = _joints(pose, figure), about(UP, -Bearing(pose, figure, fps).hips)[:, None]
    ways = np.gradient(joints, axis=0) * fps / 15 if pose.frames > 1 else 0 * joints
    places = joints - pose.head(figure.bones["hips"])[:, None] / figure.leg_length
    states = np.concatenate([rotate(back, places), rotate(back, ways)], -1) * np.where(legs, 1.5, 0.5)[:, None]
    planted = [foot.planted for foot in footwork.feet_of(pose, figure, fps)]
    return states, np.reshape(planted, (len(planted), pose.frames)).T


def _line_up(pose: Pose, figure: HumanoidRig, fps: float, seam: int) -> None:
    """Turn and move the second motion as a whole. A foot that stands in both stays on its spot."""
    hips, rows = figure.bones["hips"], np.arange(pose.frames)
    before, after = part(pose, rows[:seam]), part(pose, rows[seam:])
    turn = about(UP, Bearing(before, figure, fps).at(seam - 1) - Bearing(after, figure, fps).at(0))
    after.turns = {bone: turn @ each for bone, each in after.turns.items()}
    after.heads[hips] = after.head(hips) @ turn.T
    ours, theirs = (footwork.feet_of(each, figure, fps) for each in (before, after))
    steps = [*np.diff(before.head(hips)[-2:], axis=0), *np.diff(after.head(hips)[:2], axis=0)] or [np.zeros(3)]
    shift = before.head(hips)[-1] + np.mean(steps, axis=0) - after.head(hips)[0]
    standing = [(a, b) for a, b in zip(ours, theirs, strict=True) if a.planted[-1] and b.planted[0]]
    if shifts := [a.points()[-1].mean(0) - b.points()[0].mean(0) for a, b in standing]:
        shift = min(shifts, key=lambda each: float(np.linalg.norm((each - shift) * LEVEL)))
    rise = _level(ours, -1, fps) - _level(theirs, 1, fps)
    after.heads[hips] = after.head(hips) + shift * LEVEL + UP * rise * (abs(rise) > _SAME_FLOOR * figure.leg_length)
    whole = joined(before, after, figure)
    pose.turns, pose.heads = whole.turns, whole.heads


def _level(feet: list[SteppingFoot], onward: int, fps: float) -> float:
    """The height of the floor where a motion begins, or with an `onward` of -1 where it ends."""
    heights = np.array([np.where(foot.planted, foot.heights(), np.inf)[::onward] for foot in feet])
    standing = heights.min(0)[np.isfinite(heights.min(0))] if feet else []
    return float(min(standing[: round(0.1 * fps) + 1], default=0))


class _Seam:
    """`rate` is the frames in a second of the blend, so more than the motion's own make it slower."""

    def __init__(self, frames: int, seam: int, rate: float, keeps_before: bool) -> None:
        self._frames, self._seam, self._rate = frames, seam, rate
        self._first = seam if keeps_before else min(1, seam)  # The first row that may change.
        self._is_after = np.arange(frames) >= seam

    def around(self, seconds: float) -> slice:
        count = max(round(seconds * self._rate), 2)
        first = max(min(self._seam - count // 2, self._frames - 1 - count), self._first)
        return slice(first, max(min(first + count, self._frames - 1), self._seam))

    def blend(
        self, pose: Pose, figure: HumanoidRig, fps: float, contacts: Array | None
    ) -> tuple[list[SteppingFoot], float]:
        """Return the feet, and the strain of `footwork.stand`."""
        hips, rows = figure.bones["hips"], self.around(_BLEND)
        feet, turn = footwork.feet_of(pose, figure, fps, contacts), 0
        halves = (part(pose, np.flatnonzero(self._is_after == side)) for side in (False, True))
        for foot, *own in zip(feet, *(footwork.feet_of(half, figure, fps) for half in halves), strict=True):
            near = slice(max(self._seam - 3, 0), self._seam + 3)  # The jump at the seam says nothing of the foot.
            foot.planted[near] = np.concatenate([each.planted for each in own])[near]
        before = [(foot.ankle, foot.turn) for foot in feet]
        for foot in sorted(feet, key=lambda foot: -np.linalg.norm(foot.ankle[self._seam] - foot.ankle[self._seam - 1])):
            turn += self._carry(foot, figure.leg_length, fps, turn)
        toes = {figure.bones[f"{side}.toe"] for side in figure.sides_with("toe")}
        turns = {bone: pose.local(bone) for bone in pose.turns}
        for bone in sorted(turns, key=pose.depth):
            local = self._smooth_turns(turns[bone], self.around(_ROLLING) if bone in toes else rows)
            pose.turns[bone] = pose.turn(pose.parents[bone]) @ local
        pose.heads[hips] = self._smooth(pose.head(hips), rows)
        changed = np.zeros(self._frames, bool)
        changed[self.around(3 * _BLEND)] = True
        for foot, (ankle, sole) in zip(feet, before, strict=True):
            changed |= np.abs(foot.ankle - ankle).max(1) + np.abs(foot.turn - sole).max((1, 2)) > 1e-6
        return feet, footwork.stand(pose, figure, feet, ~changed, fps)

    def _jumps(self, values: Array) -> tuple[Array, Array]:
        """Of the values [frames, n] at the seam, and of their speed beyond what it was gaining anyway."""
        seam, steps = self._seam, np.diff(values, axis=0)
        coming, going = steps[seam - 2] * (seam > 1), steps[min(seam, len(steps) - 1)] * (seam < len(steps))
        gains = [*np.diff(steps[: seam - 1][-2:], axis=0), *np.diff(steps[seam:][:2], axis=0)]
        return steps[seam - 1] - (coming + going) / 2, going - coming - sum(gains)

    def _braking(self, jump: Array, rows: slice) -> Array:
        """The change that evens out a jump in speed, within these rows."""
        usual = self.around(_BRAKING)
        shares = gone(self._frames, slice(max(rows.start, usual.start), min(rows.stop, usual.stop)))
        return np.outer((shares - self._is_after) * (np.arange(self._frames) - self._seam + 0.5), jump)

    def _smooth(self, values: Array, rows: slice) -> Array:
        jump, speed = self._jumps(values)
        return values + np.outer(gone(self._frames, rows) - self._is_after, jump) + self._braking(speed, rows)

    def _smooth_turns(self, turns: Array, rows: slice) -> Array:
        return from_quaternions(self._smooth(continuous(to_quaternions(turns)), rows))

    def _carry(self, foot: SteppingFoot, leg: float, fps: float, turn: int) -> bool:
        """Take a foot across the seam. It changes its spot only in the air. Return whether it takes an extra step.

        `turn` counts the extra steps so far, since the feet take theirs one after the other.
        """
        seam, ankle, old, heights = self._seam, foot.ankle, foot.points(), foot.heights()
        yaw = np.unwrap(yaws(foot.turn))
        twist = float(wrapped(yaw[seam] - yaw[seam - 1]))
        gap = np.linalg.norm((old[seam] - old[seam - 1]) * LEVEL, axis=-1).mean()
        is_down = bool(foot.planted[seam - 1 : seam + 1].all())
        rows = self._across(foot, leg) if not is_down else self._swing(foot, fps) if gap < _LONGER_STEP * leg else None
        is_extra = rows is None and gap > _SHUFFLE * leg
        rows = rows or (self._extra_step(turn) if is_extra else self.around(4 * _BLEND))
        shares = gone(self._frames, rows, 0.12 * is_extra)

        rolling = self.around(_ROLLING) if is_down else rows
        untwisted = inverse(about(UP, twist * self._is_after)) @ foot.turn
        foot.turn = about(UP, twist * shares) @ self._smooth_turns(untwisted, rolling)
        wanted = self._smooth(heights[:, None], rolling)[:, 0].clip(
            min=np.minimum(heights, heights[rolling].min(initial=np.inf))
        )
        foot.ankle = foot.ankle + np.outer(wanted - foot.heights(), UP)
        if is_down:  # What is lowest grips.
            points = foot.points()
            lows = (points[1:, :, 1] + points[:-1, :, 1]) / (2 * _GRIP * leg)
            weights, slips = np.exp(lows.min(1, keepdims=True) - lows)[..., None], np.diff(points - old, axis=0)
            slips[seam - 1] = points[seam] - points[seam - 1]
            slips = (slips * weights).sum(1) / weights.sum(1)
            change = -np.cumsum([np.zeros(3), *slips], axis=0)
            foot.ankle = foot.ankle + (change - np.outer(shares, change[-1])) * LEVEL
        else:
            foot.ankle = foot.ankle * UP + self._smooth(foot.ankle, rows) * LEVEL
        if is_extra:
            foot.step(rows, max(gap / 2, _LEAST_LIFT * leg))
        elif not is_down and foot.planted[rows].any():
            foot.step(rows, np.linalg.norm((foot.ankle - ankle) * LEVEL, axis=-1).max())
        return is_extra

    def _swing(self, foot: SteppingFoot, fps: float) -> slice | None:
        """The nearest step that a standing foot takes by itself, if that is soon enough."""

        def wait(rows: slice) -> int:
            return int(max(rows.start - self._seam, self._seam - rows.stop))

        swings = (rows for rows in runs(~foot.planted) if rows.start >= self._first and rows.stop < self._frames)
        soon = (rows for rows in swings if wait(rows) < _NEXT_STEP * fps and rows.stop - rows.start >= 0.2 * fps)
        return min(soon, key=wait, default=None)

    def _across(self, foot: SteppingFoot, leg: float) -> slice:
        """The step that the seam falls into, made longer if it leaves too little time on either side."""
        own = next(rows for rows in runs(~foot.planted) if rows.start <= self._seam <= rows.stop)
        least, most = self.around(STEP_SECONDS / 2), self.around(3 * STEP_SECONDS)
        jump, speed = np.linalg.norm(self._jumps(foot.ankle), axis=-1)
        if jump + speed * STEP_SECONDS * self._rate / 4 < 3 * _SHUFFLE * leg:  # The two are in step.
            least = own
        elif foot.planted[self._seam - 1 : self._seam + 1].any():
            least = self.around(STEP_SECONDS)
        return slice(max(min(own.start, least.start), most.start), min(max(own.stop, least.stop), most.stop))

    def _extra_step(self, turn: int) -> slice:
        rows = self.around(STEP_SECONDS)
        later = min(turn * (rows.stop - rows.start), self._frames - 1 - rows.stop)
        return slice(rows.start + max(later, 0), rows.stop + max(later, 0))
