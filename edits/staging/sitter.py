"""Settles a body on a seat by its mesh: the hips, the thighs, the back and the arms."""

from dataclasses import replace

import numpy as np

from ...motion.rotations import Array, about, inverse, unit
from ...motion.warp import blurred
from ...retarget import fitting
from ...retarget.curves import cover
from ...retarget.figure import HumanoidRig
from ...retarget.flesh import Flesh
from ...retarget.pose import Pose
from ...retarget.rig import UP
from ...retarget.roles.anatomy import numbered
from . import footfalls
from .seat_shape import SeatShape
from .shot import StagedShot
from .sits import Sit

# Lengths are in legs.
_GRAIN = 0.02
_SINK = 0.004  # Into the seat, so that no gap shows.
TIGHT = 0.04  # A body that is further inside the arms or the back does not fit.
_BEARING = 0.1  # Before the hip joints, the body rests on the seat. Further on, the thighs only clear it.
_CALF, _PERCH = 0.17, 0.04  # The least room between the edge and the knees, and between it and the hip joints.
_DANGLING = 0.1  # From this far above the floor, a foot hangs.
_MOST_SQUEEZE = np.radians(20)
_MOST_LEAN = np.radians(25)
_HANGING = np.radians(22)
_EASE = 0.07  # s
_ROUNDS = 4
_DUCKING = 0.5  # Radians, of a trunk half way down.


def _stand_in(figure: HumanoidRig) -> Flesh:
    """Hips and thighs of the usual size, for a rig with no mesh."""
    angles, leg = np.linspace(0, 2 * np.pi, 16, endpoint=False), figure.leg_length
    ring, points, owners = np.column_stack([np.cos(angles), 0 * angles, np.sin(angles)]), [], []
    for number, role in enumerate(("left.thigh", "right.thigh"), 1):
        points += [figure.point(role) + 0.11 * leg * ring[:, [1, 0, 2]]]
        points += [
            figure.point(role) + x * figure.segment(role) + (0.1 - 0.04 * x) * leg * ring
            for x in np.linspace(0.1, 1, 16)
        ]
        owners += [0] + [number] * 16
    bones = tuple(figure.bones[role] for role in ("hips", "left.thigh", "right.thigh"))
    return Flesh(figure, np.concatenate(points), bones, np.eye(3)[np.repeat(owners, len(ring))], np.zeros((0, 3), int))


class Sitter:
    """Works on some rows of the pose, and measures in the seat's own space."""

    def __init__(self, shot: StagedShot, shape: SeatShape, sit: Sit, rows: Array) -> None:
        self._figure, self._shape, self._fps, self._leg = shot.figure, shape, shot.fps, shot.figure.leg_length
        self._pose, self._hips = fitting.part(shot.pose, rows), shot.figure.bones["hips"]
        self._seated, self._shares, self._is_acted = sit.seated[rows], sit.shares[rows], sit.is_acted
        self._middle, feet = int(sit.middle - rows[0]), footfalls.feet_of(shot)
        self.floor = min(foot.floor for foot in feet)
        self.height = float(shape.edge[1] - min(foot.lowest[sit.middle] for foot in feet))
        self._flesh = shot.scenery.flesh if len(shot.scenery.flesh) else _stand_in(shot.figure)
        self._spine = numbered(self._figure.bones, "spine")
        self._seat = self._part("hips", "left.thigh", "right.thigh", *self._spine[:1])
        neck = numbered(self._figure.bones, "neck")
        self._trunk = self._part(*self._spine, *neck, "head", "left.shoulder", "right.shoulder")
        self._thighs = {side: self._part(f"{side}.thigh") for side in ("left", "right")}

    def _part(self, *roles: str) -> Flesh:
        return self._flesh.part(self._flesh.shares(roles) > 0.5).filled(_GRAIN * self._leg).thinned(_GRAIN * self._leg)

    def settled(self) -> Pose:
        """As deep as the seat allows, or else so near the edge that the body fits and the feet reach the floor."""
        one = fitting.part(self._pose, np.array([self._middle]))
        deepest = self._deepest(one)
        insets = np.linspace(deepest, min(deepest, _PERCH * self._leg), 9)
        trial, ones = fitting.part(one, np.zeros(len(insets), int)), np.ones(len(insets))
        trial, lifts = self._fitted(trial, self._way_to(trial, insets), ones, ones > 0, smooth=False)
        points = self._shape.own(self._seat.posed(trial))
        squeezes = self._shape.squeezed(points) * (points[..., 2] < self._pelvis(trial)[:, 2:] + _BEARING * self._leg)
        fits = squeezes.max(1, initial=0) < TIGHT * self._shape.leg
        inset = insets[(fits * (1 + (lifts < 0.01 * self._leg))).argmax() if fits.any() else squeezes.sum(1).argmin()]
        way = self._way_to(self._pose, np.full(self._pose.frames, inset))
        pose, _ = self._fitted(self._pose, self._slow(way), self._shares, self._seated, smooth=True)
        self._close_knees(pose)
        self._lean(pose)
        self._rest_arms(pose)
        return pose

    def squeeze(self, pose: Pose) -> float:
        """How many metres the seated body is inside the arms or the back of the seat."""
        one = fitting.part(pose, np.array([self._middle]))
        points = np.concatenate([each.posed(one)[0] for each in (self._seat, self._trunk)])
        return float(self._shape.squeezed(self._shape.own(points)).max(initial=0))

    def _pelvis(self, pose: Pose) -> Array:
        return self._shape.own(pose.carry(self._hips, self._figure.pelvis))

    def _deepest(self, pose: Pose) -> float:
        """How far behind the edge the hip joints can be."""
        shape, leg = self._shape, self._leg
        points = shape.own(self._seat.posed(pose)[0]) - self._pelvis(pose)
        room = shape.depth + points[:, 2].min() * (1 if shape.has_back else 0.8) - 0.01 * leg
        return max(min(room, float(np.linalg.norm(self._figure.segment("left.thigh"))) - _CALF * leg), _PERCH * leg)

    def _way_to(self, pose: Pose, insets: Array) -> Array:
        """[frames, 3]: from the hip joints to their place over the seat. Its height is a first guess."""
        return np.column_stack([0 * insets, 0 * insets + 0.12 * self._leg, -insets]) - self._pelvis(pose)

    def _slow(self, values: Array, seconds: float = 0.5) -> Array:
        """Values [frames, n] of the seated frames without their quick changes, and held beyond those frames."""
        at = np.flatnonzero(self._seated)
        slow = blurred(values[at], min(seconds * self._fps, len(at)))
        return np.column_stack([np.interp(np.arange(len(values)), at, column) for column in slow.T])

    def _eased(self, needs: Array, most: float) -> Array:
        """A smooth correction [frames] that meets the `needs` [frames, points] while it sits."""
        return cover(needs.max(1).clip(0, most) * self._shares, 2 * _EASE * self._fps)

    def _fitted(self, start: Pose, way: Array, shares: Array, seated: Array, smooth: bool) -> tuple[Pose, Array]:
        """Also return how far [frames] the feet had to leave the floor."""
        shape, leg = self._shape, self._leg
        ankles = {side: fitting.tip(start, self._figure, f"{side}.foot") for side in self._thighs}
        is_above = way[seated, 1].mean() > 0.15 * leg  # The body then rises before it moves back.
        shift = way * np.column_stack([shares, shares, shares ** (2 if is_above else 1)])
        for _ in range(_ROUNDS):
            pose, _ = self._posed(start, shift, ankles, shares, smooth)
            points = shape.own(self._seat.posed(pose))
            bears = points[..., 2] < np.minimum(self._pelvis(pose)[:, 2:] + _BEARING * leg, -3 * _SINK * leg)
            depths = np.where(bears, shape.tops(points) - points[..., 1], -np.inf)
            sunk = np.where(seated, depths.max(1) - _SINK * leg, 0) * (depths.max(1) > -leg)
            if not smooth:
                shift[:, 1] += sunk
                continue
            shift[:, 1] += (rise := shares * self._slow(sunk[:, None], _EASE)[:, 0])
            # On the way there, a point that is inside leaves by the top or by the front, whichever is nearer.
            up, out = depths - rise[:, None] - 2 * _SINK * leg, -points[..., 2]
            for axis, need in ((1, np.where(up <= out, up, 0)), (2, np.where(up > out, out, 0))):
                shift[:, axis] += cover(need.max(1).clip(min=0) * ~seated, _EASE * self._fps / 2)
        return self._posed(start, shift, ankles, shares, smooth)

    def _posed(
        self, start: Pose, shift: Array, ankles: dict[str, Array], shares: Array, smooth: bool
    ) -> tuple[Pose, Array]:
        """With the hips moved. A thigh that would be inside the seat rises, and its foot hangs."""
        figure, shape = self._figure, self._shape
        pose = replace(start, turns=dict(start.turns), heads=dict(start.heads))
        pose.heads[self._hips] = start.head(self._hips) + shift @ shape.axes.T
        lifts, sideways = np.zeros(pose.frames), shape.axes[:, 0]
        for side, ankle in ankles.items():
            role = f"{side}.foot"
            thigh, shin, foot = (figure.bones[f"{side}.{each}"] for each in ("thigh", "shin", "foot"))
            fitting.PosedLimb(pose, figure, role).reach(ankle, 0.85)
            points = shape.own(self._thighs[side].posed(pose))
            angles = self._raising(points, shape.own(pose.head(thigh)))
            angles = cover(angles, _EASE * self._fps) if smooth else angles
            pose.rotate(thigh, about(sideways, -angles))
            pose.rotate(shin, about(sideways, angles))
            lift = fitting.tip(pose, figure, role)[:, 1] - ankle[:, 1]
            hangs = np.clip(lift / (_DANGLING * self._leg) - 0.3, 0, 1) * shares
            hangs = blurred(hangs[:, None], 2 * _EASE * self._fps)[:, 0] if smooth else hangs
            down = unit(fitting.tip(pose, figure, role) - pose.head(shin)) @ shape.axes
            swing = hangs * (np.arctan2(down[:, 2], -down[:, 1]) - 0.15)
            pose.rotate(shin, about(sideways, swing))
            droop = hangs * _HANGING * np.clip(lift / (2 * _DANGLING * self._leg), 0, 1)
            pose.rotate(foot, about(sideways, droop - swing))
            lifts = np.maximum(lifts, lift)
        return pose, lifts

    def _raising(self, points: Array, hip: Array) -> Array:
        """The angle [frames] by which a thigh must swing up to be out of the seat."""
        offsets, angles, rows = points - hip[:, None], np.zeros(len(points)), np.arange(len(points))
        levers = np.linalg.norm(offsets[..., 1:], axis=-1).clip(min=1e-6)
        for _ in range(2 * _ROUNDS):
            turned = offsets[rows] @ about([1, 0, 0], angles[rows])
            placed = hip[rows, None] + turned
            depths = np.minimum(self._shape.tops(placed) - placed[..., 1], -placed[..., 2]) - 3 * _SINK * self._leg
            counts = (levers[rows] > 2 * _BEARING * self._leg) & (turned[..., 2] > 0.5 * _BEARING * self._leg)
            needs = (depths * counts / levers[rows]).max(1, initial=0)
            angles[rows] += needs
            if not len(rows := rows[needs > 1e-3]):
                break
        return angles

    def _close_knees(self, pose: Pose) -> None:
        """A knee swings in, about the line from its hip to its ankle, if the thigh is in an arm of the seat."""
        for (side, thigh), outwards, room in zip(self._thighs.items(), (1, -1), self._shape.widths, strict=True):
            leg, points = fitting.PosedLimb(pose, self._figure, f"{side}.foot"), thigh.posed(pose)
            own, axis = self._shape.own(points), unit(leg.end - leg.top)
            depths = (outwards * own[..., 0] - room) * (self._shape.tops(own, with_arms=True) > own[..., 1])
            gains = np.cross(axis[:, None], points - leg.top[:, None]) @ self._shape.axes[:, 0]
            needs = (depths / np.abs(gains).clip(min=0.1 * self._leg)).max(1, initial=0).clip(max=_MOST_SQUEEZE)
            angles = cover(needs * (self._shares > 0), 3 * _EASE * self._fps)
            turn = about(axis, -outwards * np.sign(gains.sum()) * angles)
            pose.rotate(leg.upper, turn)
            pose.rotate(self._figure.bones[f"{side}.foot"], inverse(turn))

    def _lean(self, pose: Pose) -> None:
        """Forward, out of the seat's back. A take with no sit of its own also leans as it goes down and up."""
        if not self._spine:
            return
        waist, sideways = self._figure.bones[self._spine[0]], self._shape.axes[:, 0]
        if not self._is_acted:
            pose.rotate(waist, about(sideways, _DUCKING * np.sin(np.pi * self._shares) ** 2))
        for _ in range(2 * (self._shape.has_back and len(self._trunk) > 0)):
            points = self._shape.own(self._trunk.posed(pose))
            levers = points[..., 1] - self._shape.own(pose.head(waist))[:, 1:2]
            counts = (levers > 0.08 * self._leg) & (np.abs(points[..., 0]) < 0.2 * self._leg)
            needs = np.where(counts, (self._shape.backs(points) - points[..., 2]) / levers.clip(min=1e-6), 0)
            pose.rotate(waist, about(sideways, self._eased(needs, _MOST_LEAN / 2)))

    def _rest_arms(self, pose: Pose) -> None:
        """Hands and forearms lie on the seat and on its arms, and stay before its back."""
        for side in self._figure.sides_with("upper_arm", "forearm", "hand"):
            fingers = [role for role in self._figure.bones if role.startswith(side) and role.count(".") == 2]
            arm = self._part(f"{side}.forearm", f"{side}.hand", f"{side}.palm", *fingers)
            for _ in range(2 * bool(len(arm))):
                points = self._shape.own(arm.posed(pose))
                is_before = points[..., 2] > 0.05 * self._leg - self._shape.depth
                depths = (self._shape.tops(points, with_arms=True) - points[..., 1]) * is_before
                lift = self._eased(depths, 0.3 * self._leg)
                behind = (self._shape.backs(points) - points[..., 2]) * (points[..., 1] > 0) * self._shape.has_back
                push = np.outer(self._eased(behind, 0.2 * self._leg), self._shape.axes[:, 2])
                wrist = fitting.tip(pose, self._figure, f"{side}.hand")
                fitting.reach_all(pose, self._figure, {f"{side}.hand": wrist + np.outer(lift, UP) + push})
