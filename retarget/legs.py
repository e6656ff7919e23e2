"""Places the hips, and keeps the feet on the floor and as still as the source's."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion.ik import Limb
from ..motion.rotations import Array, about, cross, from_rotation_vectors, rotate, unit
from .curves import cover, smooth
from .figure import HumanoidRig
from .pose import Pose
from .rig import FORWARD, UP
from .roles.anatomy import SIDES
from .soles import Sole
from .source import SourceMotion

_EASE = 0.08  # s, over which corrections come and go.
_USUAL_SOLE = 0.3  # Legs' lengths.
_SLIGHT = np.radians(20)
_SLACK = 0.4  # The share of a knee's remaining bend that IK may straighten. At 1 knees snap straight.


@dataclass(frozen=True)
class RigFoot:
    """One foot of a rig. A foot with no toe bone gets a point where the source has its toe."""

    side: str
    bone: int
    ankle: Array  # At rest.
    toe: Array
    lift: float  # How far the rest pose holds this foot above the floor.
    sole: Sole | None  # If it has a mesh.

    def clearance(self, pose: Pose) -> Array:
        """[frames]: how far the lowest point of its mesh is above the floor."""
        return self.sole.heights(pose).min(1) - self.floor if self.sole else np.full(pose.frames, np.inf)

    @property
    def floor(self) -> float:
        """Where the mesh stands at rest."""
        return float(self.sole.points[:, 1].min()) - self.lift if self.sole else 0.0

    def joints(self, pose: Pose) -> Array:
        """[frames, 2, 3]: the ankle and the toe."""
        return np.stack([pose.carry(self.bone, self.ankle), pose.carry(self.bone, self.toe)], 1)

    @property
    def levels(self) -> Array:
        """The heights of the ankle and the toe when the foot stands."""
        return np.array([self.ankle[1], self.toe[1]]) - self.lift

    @property
    def columns(self) -> slice:
        """Its place among a clip's contacts."""
        return slice(0, 2) if self.side == "left" else slice(2, 4)


def feet_of(source: SourceMotion, figure: HumanoidRig) -> list[RigFoot]:
    sides = figure.sides_with("thigh", "shin") if source.has_feet else []
    ankles = {side: figure.end(f"{side}.shin") for side in sides}
    feet = []
    for side, ankle in ankles.items():
        toe = ankle + source.toe_offset(side) * figure.leg_length / source.figure.leg_length
        toe = figure.point(f"{side}.toe") if figure.has(f"{side}.toe") else toe
        lift = ankle[1] - min(other[1] for other in ankles.values())
        bone = figure.bones.get(f"{side}.foot", figure.bones[f"{side}.shin"])
        toe, lift = toe if figure.has(f"{side}.foot") else ankle, lift if lift > 0.03 * figure.leg_length else 0.0
        feet.append(RigFoot(side, bone, ankle, toe, lift, Sole.of(figure, side)))
    return feet


def stand(pose: Pose, source: SourceMotion, figure: HumanoidRig) -> None:
    scale, hips = figure.leg_length / source.figure.leg_length, figure.bones["hips"]
    pelvis = scale * source.pelvis + figure.pelvis * [1, 0, 1]
    pose.heads[hips] = pelvis + rotate(pose.turn(hips), figure.point("hips") - figure.pelvis)
    feet = feet_of(source, figure)
    if not feet:
        pose.heads[hips] += UP * (figure.pelvis[1] - scale * np.median(source.pelvis[:, 1]))
        return
    for foot in feet:
        _flatten(pose, figure, foot)
        _steady(pose, source, foot, scale)
    placed = [foot.joints(pose) for foot in feet]
    shifts, clearances = np.zeros((len(feet), pose.frames, 3)), np.zeros((len(feet), pose.frames))
    for foot, joints, shift, clearance in zip(feet, placed, shifts, clearances, strict=True):
        # The ankle of a foot that is on its side or its back, as in kneeling, lies lower than that of one that stands.
        slack = np.outer(1 - pose.turn(foot.bone)[:, 1, 1].clip(0, 0.7) / 0.7, [0.05 * figure.leg_length, 0])
        clearance += (scale * _heights(source, foot.side) + slack).min(1).clip(min=0)
        shift += _hold(joints, scale * source.feet[:, foot.columns], source.contacts[:, foot.columns], source.fps)
        shift[:, 1] = clearance - (joints[..., 1] - foot.levels + slack).min(1)
        shift[:, 1] += _lift_for_sole(pose, figure, foot, shift[:, 1], source.fps)
    # The body goes with the feet that carry it, so that the knees bend as the source's do.
    grounded = np.exp(-clearances / (0.05 * figure.leg_length)) + 1e-9
    rise = smooth((shifts[..., 1] * grounded).sum(0) / grounded.sum(0), 2 * _EASE * source.fps)
    goals = [joints[:, 0] + shift for joints, shift in zip(placed, shifts, strict=True)]
    pose.heads[hips] += UP * rise[:, None]

    legs = [_Leg(pose, figure, foot) for foot in feet]
    weights = (2 * grounded).clip(max=1)
    needs = [leg.drop_to_reach(goal) * weight for leg, goal, weight in zip(legs, goals, weights, strict=True)]
    drop = UP * cover(np.max(needs, axis=0), _EASE * source.fps)[:, None]
    pose.heads[hips] -= drop
    for leg, goal in zip(legs, goals, strict=True):
        leg.reach(goal + drop)
    for foot in feet:
        _bend_toe(pose, figure, foot, source.fps)
        if foot.sole:  # The shin and the toes have turned since, and have taken skin along.
            leg = _Leg(pose, figure, foot)
            leg.reach(leg.end - UP * foot.clearance(pose).clip(max=0)[:, None])


def tilt_up(along: Array, rise: Array, share: Array | float = 1.0) -> Array:
    """`share` of the turn that leaves the end of `along` [frames, 3] at least `rise` above its start."""
    length = np.linalg.norm(along, axis=-1).clip(min=1e-9)
    now, lowest = np.arcsin(np.clip([along[:, 1] / length, rise / length], -1, 1))
    return about(unit(cross(along, UP)), share * (lowest - now).clip(min=0))


def _flatten(pose: Pose, figure: HumanoidRig, foot: RigFoot) -> None:
    """Reduce slight tilts of a long foot. They do not show on a person, but would prop a big boot on its edge."""
    if not foot.sole or not figure.has(f"{foot.side}.foot"):
        return
    excess = 1 - _USUAL_SOLE * figure.leg_length / max(np.ptp(foot.sole.points[:, 2]), 1e-9)
    if excess > 0:
        up = pose.turn(foot.bone)[..., 1]
        tilt = np.arccos(up[:, 1].clip(-1, 1))
        pose.rotate(foot.bone, about(unit(cross(up, UP)), excess * tilt * np.exp(-((tilt / _SLIGHT) ** 2))))


def _lift_for_sole(pose: Pose, figure: HumanoidRig, foot: RigFoot, shift: Array, fps: float) -> Array:
    """How much further [frames] a foot must rise so that its heel, edge and tip stay out of the floor."""
    if not foot.sole:
        return np.zeros(pose.frames)
    heads = {bone: head + UP * shift[:, None] for bone, head in pose.heads.items()}
    trial = replace(pose, turns=dict(pose.turns), heads=heads)
    _bend_toe(trial, figure, foot, fps)
    lift = needed = -foot.clearance(trial).clip(max=0)
    for _ in range(4):  # Peaks get slopes, or a straight knee would jerk. `cover` would leave a planted foot hovering.
        lift = np.maximum(needed, smooth(lift, 0.4 * _EASE * fps))
    return lift


def _bend_toe(pose: Pose, figure: HumanoidRig, foot: RigFoot, fps: float) -> None:
    """Toes that are longer than the source's must bend further to keep their tips out of the floor."""
    if not figure.has(f"{foot.side}.foot", f"{foot.side}.toe"):
        return
    toe = figure.bones[f"{foot.side}.toe"]
    if foot.sole and foot.sole.weights[:, 2].any():
        turn = pose.turn(toe)
        level = cross(turn[..., 0], UP)
        ahead = unit(level)
        pitch = np.arctan2(-turn[:, 1, 2], (turn[..., 2] * ahead).sum(-1))
        # They bend until they lie flat at most, and not on a foot that lies on its back or its side.
        most = np.radians(np.interp(np.degrees(pitch), [0, 75, 105, 160], [0, 75, 75, 0]))
        most *= np.interp(np.linalg.norm(level, axis=-1), [0.3, 0.7], [0, 1])
        angles = cover(foot.sole.toe_bend(pose, foot.floor, ahead), 0.5 * _EASE * fps)
        pose.rotate(toe, about(cross(ahead, UP), np.minimum(angles, most)))
        return
    ends = figure.heads[figure.rig.children[toe]] - foot.toe
    usual = 0.55 * (foot.toe - foot.ankle) * [1, 0, 1]  # For a toe with no end joint: its tail may point anywhere.
    tip, turn = next(iter(ends[unit(ends) @ FORWARD > 0.7]), usual), pose.turn(toe)
    along, floor = rotate(turn, tip), foot.levels[1] + tip[1]
    # Toes that point straight down or back, as in kneeling, are left: bending would flip them over.
    share = np.interp((unit(along) * cross(turn[..., 0], UP)).sum(-1), [0, 0.4], [0, 1])
    pose.rotate(toe, tilt_up(along, floor - pose.head(toe)[:, 1], share))


def _heights(source: SourceMotion, side: str) -> Array:
    """[frames, 2]: how far the source's ankle and toe are above where they stand."""
    toe_drop = np.mean([(source.sole(each).T @ source.toe_offset(each))[1] for each in SIDES])
    column = 2 * SIDES.index(side)
    return source.feet[:, column : column + 2, 1] - source.toe_level + [toe_drop, 0]


def _steady(pose: Pose, source: SourceMotion, foot: RigFoot, scale: float) -> None:
    """While both ends of a foot are planted, its toe may move about its ankle no further than the source's does.

    So a foot that is longer must rock less, and one that is steeper must not swing out as the source's rolls.
    """
    if pose.frames == 1 or not (length := float(np.linalg.norm(foot.toe - foot.ankle))):
        return
    turn, flat = pose.turn(foot.bone), source.contacts[:, foot.columns].all(1)
    ours, theirs = turn @ unit(foot.toe - foot.ankle), unit(np.diff(source.feet[:, foot.columns], axis=1)[:, 0])
    share = min(scale * float(np.linalg.norm(source.toe_offset(foot.side))) / length, 1)
    held = flat[1:] & flat[:-1]
    steps = held[:, None] * cross(ours[:-1], np.diff(share * theirs - ours, axis=0))
    pose.turns[foot.bone] = from_rotation_vectors(_pile(steps, held, source.fps)) @ turn


def _hold(joints: Array, wanted: Array, contacts: Array, fps: float) -> Array:
    """Return the level shift [frames, 3] that lets a foot's planted joints move just as `wanted` does."""
    held = contacts[1:] & contacts[:-1]
    weights = held * [1.0, 2.0] / (held @ [1.0, 2.0]).clip(min=1)[:, None]
    steps = (np.diff(wanted - joints, axis=0) * weights[..., None]).sum(1)
    return _pile(steps * [1, 0, 1], held.any(1), fps)


def _pile(steps: Array, held: Array, fps: float) -> Array:
    """Add up steps [frames - 1, 3], and let the sum decay only between frames that are not held."""
    if not len(steps):
        return np.zeros((1, 3))
    piled = np.concatenate([np.zeros((1, 3)), np.cumsum(steps, axis=0)])
    free_time = np.concatenate([[0], np.cumsum(~held)])
    totals = np.zeros((free_time[-1] + 1, 4))
    np.add.at(totals, free_time, np.column_stack([piled, np.ones(len(piled))]))
    return piled - smooth(totals[:, :3] / totals[:, 3:], 0.5 * _EASE * fps)[free_time]


class _Leg(Limb):
    """A leg as the pose has it before IK."""

    def __init__(self, pose: Pose, figure: HumanoidRig, foot: RigFoot) -> None:
        self.pose = pose
        self.thigh, self.shin = (figure.bones[f"{foot.side}.{part}"] for part in ("thigh", "shin"))
        super().__init__(pose.head(self.thigh), pose.head(self.shin), pose.carry(self.shin, foot.ankle))
        self.hinge = pose.turn(self.thigh) @ figure.limb_axes(f"{foot.side}.thigh")[:, 1]
        # Near this span, a thigh that is much shorter than its shin would whip round.
        folded = np.abs(self.upper_length - self.lower_length)
        self.least = np.minimum(self.span - _SLACK * (self.span - folded), 2 * folded)
        if foot.bone != self.shin:
            pose.turns[foot.bone] = pose.turn(foot.bone)

    def drop_to_reach(self, goal: Array) -> Array:
        """How far the hips must come down for the ankle to get there. That helps only if the leg points down."""
        down = self.top - goal
        distance = np.linalg.norm(down, axis=-1)
        upright = down[:, 1] / distance.clip(min=1e-9)
        return (distance - self.limit(_SLACK)).clip(min=0) / upright.clip(min=0.5) * (2 * upright).clip(0, 1)

    def reach(self, goal: Array) -> None:
        distance = np.linalg.norm(goal - self.top, axis=-1).clip(min=1e-9)
        goal = self.top + (goal - self.top) * (distance.clip(min=self.least) / distance)[:, None]
        upper, lower = self.turns_to(goal, self.hinge, _SLACK)
        thigh, shin = self.pose.turn(self.thigh), self.pose.turn(self.shin)
        self.pose.turns |= {self.thigh: upper @ thigh, self.shin: lower @ shin}
