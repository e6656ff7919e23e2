"""Feet and headings as joins and turns need them. It takes no mesh, so it serves clips and rigs alike."""

from collections.abc import Sequence

import numpy as np

from ..motion.rotations import Array, angles_of, inverse, rotate, unit
from ..motion.splicing import LEVEL, wrapped
from ..motion.warp import Warp, runs
from ..retarget import fitting
from ..retarget.figure import HumanoidRig
from ..retarget.heading import Facing, bones_of
from ..retarget.pose import Pose
from ..retarget.rig import FORWARD, UP
from ..retarget.roles.anatomy import SIDES

# Lengths are in legs.
STEP_SECONDS, _HIGHEST = 0.45, 0.055  # Of a step that is added.
_STILL = 0.25  # A second.
_BRIEFEST_SWING = 0.13  # s
_STRIDE = 1.1  # s, within which sway evens out.
_TRAVELLING = 0.4  # A second.
_SWAY, _ASKEW = np.radians(30), np.radians(15)
_SLACK = 0.3  # The share of a knee's remaining bend that the hips' height may use up.


class SteppingFoot:
    """One foot of a pose. Change its `ankle`, `turn` and `planted`, and then `stand` on it."""

    def __init__(self, pose: Pose, figure: HumanoidRig, side: str, fps: float, contacts: Array | None) -> None:
        self.side, self.role, self._leg = side, f"{side}.foot", figure.leg_length
        self.ankle, self.turn = fitting.tip(pose, figure, self.role), pose.turn(figure.bones[self.role])
        rest, ball = figure.point(self.role), self._leg * (0.15 * FORWARD - 0.06 * UP)
        ball = figure.point(f"{side}.toe") - rest if figure.has(f"{side}.toe") else ball
        self._sole, self._floor = np.array([ball * UP, ball]), rest[1] + ball[1]
        joints = np.stack([self.ankle, self.points()[:, 1]], 1)
        still = np.linalg.norm(np.diff(joints, axis=0), axis=-1).min(1) * fps < _STILL * self._leg
        self.planted = np.r_[still, False] | np.r_[False, still] | (pose.frames == 1)
        if contacts is not None:
            self.planted |= contacts.reshape(-1, 2, 2)[:, SIDES.index(side)].any(1)
        for rows in runs(~self.planted):
            self.planted[rows] = rows.start > 0 and rows.stop < pose.frames and _count(rows) < _BRIEFEST_SWING * fps

    def points(self) -> Array:
        """[frames, 2, 3]: the heel and the ball."""
        return self.ankle[:, None] + rotate(self.turn[:, None], self._sole)

    def heights(self) -> Array:
        """[frames]: of the sole, above where it stands at rest."""
        return self.points()[..., 1].min(1) - self._floor

    def step(self, rows: slice, height: float = np.inf) -> None:
        """Lift the foot over these rows, but no higher than a small step does."""
        arc = np.zeros(len(self.ankle))
        arc[rows] = np.sin(np.linspace(0, np.pi, _count(rows) + 2)[1:-1]) ** 2
        self.ankle = self.ankle + np.outer(arc, UP) * min(height, _HIGHEST * self._leg)
        self.planted[rows] = False


def feet_of(pose: Pose, figure: HumanoidRig, fps: float, contacts: Array | None = None) -> list[SteppingFoot]:
    return [SteppingFoot(pose, figure, side, fps, contacts) for side in figure.sides_with("thigh", "shin", "foot")]


def gone(frames: int, rows: slice, wait: float = 0.0) -> Array:
    """[frames]: from 0 before the rows to 1 after them, at an ease. It stays for a share `wait` at either end."""
    shares = (np.arange(frames) - rows.start + 1) / (_count(rows) + 1)
    shares = ((shares - wait) / (1 - 2 * wait)).clip(0, 1)
    return (1 - np.cos(np.pi * shares)) / 2


def stand(pose: Pose, figure: HumanoidRig, feet: Sequence[SteppingFoot], kept: Array, fps: float) -> float:
    """Put the legs on these feet. The hips come down where a leg is too short, but not on the `kept` rows [frames].

    Return the strain in legs' lengths: how far they came down, and many times what a planted foot still misses.
    """
    hips, needs = figure.bones["hips"], np.full(pose.frames, -np.inf)
    for foot in feet:
        leg = fitting.PosedLimb(pose, figure, foot.role)
        down, most = leg.top - foot.ankle, leg.limit(_SLACK)
        across = np.linalg.norm(down * LEVEL, axis=-1).clip(max=0.85 * most)
        points_down = unit(leg.top - leg.end)[:, 1] > 0.5
        needs = np.maximum(needs, np.where(points_down, down[:, 1] - np.sqrt(most**2 - across**2), -np.inf))
    drop = Warp(pose.frames, 1, fps, 0.2).pin(kept).solve_between(needs.clip(max=0.25 * figure.leg_length))
    pose.heads[hips] = pose.head(hips) - np.outer(drop * ~kept, UP)
    for foot in feet:
        bone = figure.bones[foot.role]
        fitting.PosedLimb(pose, figure, foot.role).reach(foot.ankle, 0.9, ~kept)
        pose.rotate(bone, foot.turn @ inverse(pose.turn(bone)))
    misses = [np.abs(fitting.tip(pose, figure, foot.role) - foot.ankle)[foot.planted].max(initial=0) for foot in feet]
    return float(drop.max() + 10 * max(misses, default=0)) / figure.leg_length


def without_steps(contacts: Array, feet: Sequence[SteppingFoot]) -> Array:
    """The contacts [frames, 4], but for the frames on which a foot now steps."""
    found = np.array(contacts, bool).reshape(-1, 2, 2)
    for foot in feet:
        found[:, SIDES.index(foot.side)] &= foot.planted[:, None]
    return found.reshape(-1, 4)


def yaws(turns: Array) -> Array:
    """The heading of a part by its left, which no bow or nod changes."""
    return angles_of(-turns[..., 2, 0], turns[..., 0, 0])


class Bearing:
    """Which way a body faces. Angles are to the left of +Z on the stage, and count whole turns."""

    def __init__(self, pose: Pose, figure: HumanoidRig, fps: float) -> None:
        turns = {part: pose.turn(bone) for part, bone in bones_of(figure).items()}
        swivel = Facing(turns, fps).hips
        self.hips = swivel + wrapped(yaws(turns["hips"]) - swivel) * (turns["hips"][:, 1, 1] > 0.5)
        self._way = pose.carry(figure.bones["hips"], figure.pelvis) / figure.leg_length
        self._fps = fps

    def at(self, row: int) -> float:
        """That of the hips, but in a steady walk or run without their sway."""
        count = min(round(_STRIDE * self._fps), len(self.hips))
        first = int(np.clip(row - count // 2, 0, len(self.hips) - count))
        way, angles = self._way[first : first + count], self.hips[first : first + count]
        around = self._way[max(row - 2, 0) : row + 3]
        speeds = [np.hypot(*(each[-1] - each[0])[::2]) * self._fps / len(each) for each in (way, around)]
        if min(speeds) < _TRAVELLING or np.ptp(angles) > _SWAY:
            return float(self.hips[row])
        x, _, z = way[-1] - way[0]
        aside = float(wrapped(4 * (np.arctan2(x, z) - angles.mean()))) / 4  # From straight ahead, back or sideways.
        return float(angles.mean()) + aside * (abs(aside) < _ASKEW)


def _count(rows: slice) -> int:
    return int(rows.stop - rows.start)
