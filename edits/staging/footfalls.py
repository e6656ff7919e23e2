"""A character's feet as a pose has them: their soles, when they are planted, and how to move those footfalls."""

from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, from_rotation_vectors, inverse, rotate, unit
from ...motion.warp import Warp, blurred, runs, smoothstep
from ...retarget import fitting, floors
from ...retarget.figure import HumanoidRig, outwards
from ...retarget.flesh import Flesh
from ...retarget.rig import FORWARD, LEFT, UP
from ...retarget.roles.anatomy import SIDES
from .shot import StagedShot

LEVEL = np.array([1.0, 0, 1])
# Lengths are in legs.
_STILL = 0.25  # A second.
_BRIEFEST = 0.12  # s, for which a foot above the floor must be still to be standing on something.
_ON_FLOOR = 0.05
_SHUFFLE = 0.03  # A foot that comes down again so near has not taken a step.
_MOST_SLIDE = 0.2  # A foot that goes further while it is down is meant to glide.
_FOLDED = 0.45  # From a hip to its ankle.
_GRIP = 0.004
_CELLS = 12  # Along a sole.
_SLACK = 0.25  # The share of a knee's remaining bend that the hips' height may use up.
_OUTWARDS = unit(np.stack(np.meshgrid([-1.0, 0, 1], [-2, -1, -0.3, 0.5], [-2, -1, 0, 1, 2]), -1).reshape(-1, 3))


@dataclass(frozen=True)
class Footfall:
    rows: slice
    flattest: int  # The row on which the sole is most nearly level.
    level: float  # The height of what it stands on.


class StagedFoot:
    """One foot, as the pose had it when this was made."""

    def __init__(self, shot: StagedShot, side: str) -> None:
        pose, figure = shot.pose, shot.figure
        self.side, self.role, self._shot = side, f"{side}.foot", shot
        self.bone, self.sole = figure.bones[self.role], _sole(shot.scenery.flesh, figure, side)
        self.floor = float(self.sole.points[:, 1].min())  # Where it stands at rest.
        self.ankle, self.turn, self.points = pose.head(self.bone), pose.turn(self.bone), self.sole.posed(pose)
        usual = figure.point(self.role) + figure.leg_length * (0.15 * FORWARD - 0.06 * UP)
        ball = figure.point(f"{side}.toe") if figure.has(f"{side}.toe") else usual
        self.joints = np.stack([self.ankle, pose.carry(self.bone, ball)], 1)
        self.span = fitting.PosedLimb(pose, figure, self.role).span
        self.lowest = self.points[..., 1].min(1)
        self.contacts = self._contacts()  # [frames, 2]: of the heel and of the ball.
        self.falls = [self._fall(rows) for rows in self._stances()]

    def _contacts(self) -> Array:
        """The clip's own, and any others in which the foot is still, since one on a step may be missing from those."""
        shot, column = self._shot, 2 * SIDES.index(self.side)
        steps = np.linalg.norm(np.diff(self.joints, axis=0, append=self.joints[-1:]), axis=-1)
        steps[-1] = steps[-2:][0]
        still = steps * shot.fps < _STILL * shot.figure.leg_length
        found = np.zeros_like(still) if shot.contacts is None else shot.contacts[:, column : column + 2].copy()
        for rows in runs(still.any(1)):
            is_low = self.lowest[rows].min() < self.floor + _ON_FLOOR * shot.figure.leg_length
            if not found[rows].any() and (is_low or rows.stop - rows.start >= _BRIEFEST * shot.fps):
                found[rows] = still[rows]
        return found

    def _stances(self) -> list[slice]:
        found: list[slice] = []
        for rows in runs(self.contacts.any(1)):
            between = self.joints[found[-1].stop - 1 if found else 0 : rows.start + 1]
            if found and np.ptp(between, axis=0).max(1).min() < _SHUFFLE * self._shot.figure.leg_length:
                rows = slice(found.pop().start, rows.stop)
            found.append(rows)
        # A contact says that the foot stays until the next frame.
        return [slice(rows.start, min(rows.stop + 1, len(self.ankle))) for rows in found]

    def _fall(self, rows: slice) -> Footfall:
        flatness = self.turn[rows, 1, 1] + self.contacts[rows].all(1)
        flattest = rows.start + int(flatness.argmax())
        return Footfall(rows, flattest, float(self.lowest[flattest]))

    @property
    def planted(self) -> Array:
        """[frames]"""
        found = np.zeros(len(self.ankle), bool)
        for fall in self.falls:
            found[fall.rows] = True
        return found

    def held(self, fall: Footfall) -> Array:
        """The ankle [rows, 3] over a footfall, without the slide that it has there."""
        points = self.points[fall.rows]
        heights = np.maximum(points[1:, :, 1], points[:-1, :, 1]) / (_GRIP * self._shot.figure.leg_length)
        weights = np.exp(heights.min(1, keepdims=True) - heights)[..., None]  # What is lowest grips.
        steps = (np.diff(points, axis=0) * weights).sum(1) / weights.sum(1)
        slide = np.cumsum([np.zeros(3), *steps], axis=0)
        slide -= slide[fall.flattest - fall.rows.start]
        glides = np.ptp(slide * LEVEL, axis=0).max() > _MOST_SLIDE * self._shot.figure.leg_length
        return self.ankle[fall.rows] - slide * (UP if glides else 1)

    def carried(self, changes: Array, known: Array) -> Array:
        """Fill in `changes` [frames, n] between the `known` frames, as the foot gets from one place to the next."""
        rows, at = np.arange(len(known)), np.flatnonzero(known)
        if not len(at):
            return changes
        before, after = at[(np.searchsorted(at, rows, "right") - 1).clip(min=0)], at[np.searchsorted(at[:-1], rows)]
        steps = np.linalg.norm(np.diff(self.ankle * LEVEL, axis=0, prepend=self.ankle[:1] * LEVEL), axis=-1)
        way = np.cumsum(blurred(steps[:, None], 0.03 * self._shot.fps)[:, 0] + 1e-5)
        by_way = ((way - way[before]) / (way[after] - way[before]).clip(min=1e-9)).clip(0, 1)
        shares = (by_way + 2 * smoothstep((rows - before) / (after - before).clip(min=1))) / 3
        return changes[before] + shares[:, None] * (changes[after] - changes[before])


def feet_of(shot: StagedShot) -> list[StagedFoot]:
    """A foot that is held still in the air has no footfall there."""
    feet = [StagedFoot(shot, side) for side in shot.figure.sides_with("thigh", "shin", "foot")]
    pelvis = shot.pose.carry(shot.figure.bones["hips"], shot.figure.pelvis)
    leg = shot.figure.leg_length
    for foot, other in zip(feet, feet[::-1], strict=True):
        above = (foot.lowest - other.lowest) / leg
        is_under = np.linalg.norm((foot.ankle - pelvis) * LEVEL, axis=-1) < 0.4 * leg
        bears = (above < _ON_FLOOR) | (is_under & (foot.turn[:, 1, 1] > 0.8) & ~other.contacts.any(1))
        is_cut = (
            np.isin(np.arange(len(above)), (0, len(above) - 1)) & other.contacts.any(1) & (foot.turn[:, 1, 1] > 0.97)
        )
        foot.falls = [fall for fall in foot.falls if (bears | is_cut)[fall.rows].any()]
    return feet


def stand(shot: StagedShot, feet: list[StagedFoot], changes: list[Array], shift: Array, fixed: Array) -> None:
    """Move the hips by `shift` [frames, 3], or lower where a leg would be too short, and each foot by its `changes`.

    Those are [frames, 6]: a shift and a rotation vector, from where the foot was. The hips keep their `fixed` rows.
    """
    pose, figure, hips = shot.pose, shot.figure, shot.figure.bones["hips"]
    highest = np.full(pose.frames, np.inf)
    for foot, change in zip(feet, changes, strict=True):
        leg = fitting.PosedLimb(pose, figure, foot.role)
        down = leg.top + shift * LEVEL - foot.ankle - change[:, :3]
        across = np.linalg.norm(down * LEVEL, axis=-1).clip(max=0.85 * leg.limit(_SLACK))
        points_down = unit(leg.top - leg.end)[:, 1] > 0.5
        highest = np.minimum(
            highest, np.where(points_down, np.sqrt(leg.limit(_SLACK) ** 2 - across**2) - down[:, 1], np.inf)
        )
    room = (highest - shift[:, 1]).clip(min=-0.5 * figure.leg_length)
    drop = Warp(pose.frames, 1, shot.fps, 0.2).pin(fixed).solve_between(-room)
    pose.heads[hips] = pose.head(hips) + shift - drop[:, None] * UP
    for foot, change in zip(feet, changes, strict=True):
        ankle = foot.ankle + change[:, :3]
        place(shot, foot, ankle + _aside(shot, foot, ankle), from_rotation_vectors(change[:, 3:]) @ foot.turn)


def _aside(shot: StagedShot, foot: StagedFoot, ankle: Array) -> Array:
    """[frames, 3]: a swinging foot that would come up to its hip goes round it, or the knee would whip over."""
    leg = fitting.PosedLimb(shot.pose, shot.figure, foot.role)
    least, out = np.minimum(_FOLDED * shot.figure.leg_length, foot.span), outwards(foot.side)
    offsets = rotate(inverse(turn := shot.pose.turn(shot.figure.bones["hips"])), ankle - leg.top)
    needs = np.sqrt((least**2 - (offsets[:, 1:] ** 2).sum(-1)).clip(min=0)) - offsets @ out
    needs[np.linalg.norm(offsets, axis=-1) > 0.99 * least] = -np.inf
    warp = Warp(len(ankle), 1, shot.fps, 0.15).pin(foot.planted).pin(shot.kept)
    return warp.solve_between(needs)[:, None] * (turn @ out) * LEVEL


def place(shot: StagedShot, foot: StagedFoot, ankle: Array, turn: Array) -> None:
    """A leg that is too short stops before its knee locks."""
    fitting.PosedLimb(shot.pose, shot.figure, foot.role).reach(ankle, 0.8)
    shot.pose.rotate(foot.bone, turn @ inverse(shot.pose.turn(foot.bone)))


def moved_points(foot: StagedFoot, change: Array, rows: Array | slice = slice(None)) -> Array:
    """The sole [rows, points, 3] after a change as `stand` takes it."""
    ankle, turn = foot.ankle[rows, None], from_rotation_vectors(change[rows, None, 3:])
    return ankle + change[rows, None, :3] + rotate(turn, foot.points[rows] - ankle)


def _sole(flesh: Flesh, figure: HumanoidRig, side: str) -> Flesh:
    """The underside and the outline of a foot's mesh. A foot with no mesh gets a plate of the usual size."""
    ankle, leg = figure.point(f"{side}.foot"), figure.leg_length
    is_own = flesh.shares([f"{side}.foot", f"{side}.toe"]) > 0.3
    if is_own.sum() < 4:
        plate = [x * LEFT + z * FORWARD for x in (-0.04, 0.04) for z in np.linspace(-0.06, 0.22, _CELLS)]
        points, bone = ankle * LEVEL + floors.at_rest(figure) * UP + leg * np.array(plate), figure.bones[f"{side}.foot"]
        return Flesh(figure, points, (bone,), np.ones((len(points), 1)), np.zeros((0, 3), int))
    foot = flesh.part(is_own)
    cell = np.ptp(foot.points[:, 2]) / _CELLS
    foot = foot.filled(cell / 2)
    order = np.argsort(foot.points[:, 1])
    cells = np.floor(foot.points[order][:, ::2] / [1.5 * cell, cell]).astype(int) @ [1, 1 << 16]
    lowest = order[np.unique(cells, return_index=True)[1]]
    return foot.part(np.union1d(lowest, (_OUTWARDS @ foot.points.T).argmax(1)))
