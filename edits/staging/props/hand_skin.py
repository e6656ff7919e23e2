"""A character's hand in its own space: from the wrist, X to the knuckles, Y to the thumb and Z out of the palm."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from ....motion.environment import one_a_cube
from ....motion.rotations import Array, about, rotate, swing, unit
from ....retarget.figure import HumanoidRig
from ....retarget.flesh import Flesh
from ....retarget.roles.anatomy import numbered
from ....retarget.roles.names import FINGERS
from .cloud import thinned

ACROSS, OUT = np.eye(3)[1:]
# Lengths are in hands, from the wrist to the fingertips.
_GRAIN, _CELL = 0.03, 0.04
_SOFT = 0.025  # By which the ball of the thumb gives way.
_USUAL_SIZE = 0.75  # Of a forearm.
_THUMB_BENDS = np.array([0.3, -1, 0.6])  # Which way its tip goes from rest.
_THUMB_ASIDE = np.radians([10, 50, 0])


@dataclass(frozen=True, eq=False)
class Finger:
    """Its angles are the curls of its first and its later joints, and its spread.

    A thumb's are how far it has gone round to the front of the palm, how far it stands from the fingers, and its curl.
    """

    bones: list[int]
    joints: Array  # [bones + 1, 3], with the tip.
    points: Array  # [points, 3]: the skin, and a line along the bones.
    weights: Array  # [points, 1 + bones], the hand first.
    is_thumb: bool

    def turns(self, angles: Array) -> list[Array]:
        """[..., 3, 3] for each bone, from rest, for angles [..., 3]."""
        lines, (first, second, third) = unit(np.diff(self.joints, axis=0)), np.moveaxis(angles, -1, 0)
        if self.is_thumb:
            aim = np.stack([np.cos(second), np.sin(second) * np.cos(first), np.sin(second) * np.sin(first)], -1)
            base, hinge = swing(unit(self.joints[-1] - self.joints[0]), aim), unit(np.cross(lines[0], _THUMB_BENDS))
            return [base @ about(hinge, third * number) for number in range(len(lines))]
        ahead = unit(lines[0] * [1, 1, 0])
        hinge, spread = np.cross(ahead, OUT), about(OUT, third)
        rests = np.arctan2(lines @ OUT, lines @ ahead)
        curls = first, first + second, first + 1.7 * second
        return [spread @ about(hinge, curl - rest) for curl, rest in zip(curls, rests, strict=False)]

    def posed(self, angles: Array) -> Array:
        """[..., points, 3]"""
        head, found = self.joints[0], self.weights[:, :1] * self.points
        for number, turn in enumerate(self.turns(angles)):
            moved = head[..., None, :] + (self.points - self.joints[number]) @ np.swapaxes(turn, -1, -2)
            found = found + self.weights[:, number + 1, None] * moved
            head = head + rotate(turn, self.joints[number + 1] - self.joints[number])
        return found

    def past(self, number: int, share: float) -> Array:
        """[points]: which lie beyond this share of a bone."""
        start, step = self.joints[number], self.joints[number + 1] - self.joints[number]
        is_past = (self.weights[:, number + 1] > 0.5) & ((self.points - start) @ step > share * step @ step)
        return is_past | (self.weights[:, number + 2 :].sum(1) > 0.5)

    @property
    def tip(self) -> Array:
        return self.past(len(self.bones) - 1, 0.55)

    @property
    def flat(self) -> Array:
        """The angles that lay it in the plane of the palm."""
        return _THUMB_ASIDE if self.is_thumb else np.zeros(3)


class HandSkin:
    """What the hand holds already, such as a sword on a bone, is no part of it."""

    def __init__(self, figure: HumanoidRig, flesh: Flesh, side: str) -> None:
        self.side, self.bone = side, figure.bones[f"{side}.hand"]
        self.axes = figure.hand_axes(side) * [1, 1, 1 if side == "left" else -1]  # At rest on the stage.
        wrist, chains = figure.point(f"{side}.hand"), [numbered(figure.bones, f"{side}.{name}") for name in FINGERS]
        roles = [f"{side}.hand", f"{side}.palm", *(role for chain in chains for role in chain)]
        usual = _USUAL_SIZE * float(np.linalg.norm(figure.segment(f"{side}.forearm")))
        skin = _own_skin(flesh, roles, wrist) or _stand_in(figure, side, chains, self.axes, usual)
        self.size = float(((skin.points - wrist) @ self.axes[:, 0]).max())
        skin = skin.filled(_GRAIN * self.size)
        points, is_finger = (skin.points - wrist) @ self.axes, np.zeros(len(skin), bool)
        self.fingers, hard = [], []
        for chain in filter(None, chains):
            weights = np.column_stack([skin.shares([role]) for role in chain])
            if (own := weights.sum(1) > 0.5).any():
                joints = np.array([figure.point(role) - wrist for role in chain]) @ self.axes
                finger = self._finger([figure.bones[role] for role in chain], joints, points[own], weights[own])
                self.fingers.append(finger := replace(finger, is_thumb=".thumb." in chain[0]))
                hard.append(finger.posed(finger.flat) - _SOFT * self.size * finger.is_thumb * OUT)
                is_finger |= own
        self.palm = points[~is_finger]
        knuckles = [finger.joints[0] for finger in self.fingers if not finger.is_thumb]
        self.middle = 0.85 * np.mean(knuckles, 0) if len(knuckles) > 1 else self.palm.mean(0)
        self.flat = np.concatenate([self.palm, *hard])
        self.outline = thinned(self.flat, 0.16 * self.size)
        self._heights = [self._height_map(each) for each in (self.flat, self.palm)]

    def _finger(self, bones: list[int], joints: Array, points: Array, weights: Array) -> Finger:
        last = points[weights[:, -1] >= weights[:, -1].max() / 2]
        way = unit(last.mean(0) - joints[-1])
        joints = np.array([*joints, joints[-1] + way * max(((last - joints[-1]) @ way).max(), _GRAIN * self.size)])
        rows, steps = one_a_cube(points, 1.2 * _GRAIN * self.size)[0], np.linspace(0, 0.85, 7)
        line = joints[:-1, None] + steps[:, None] * np.diff(joints, axis=0)[:, None]
        weights = np.concatenate([weights[rows], np.repeat(np.eye(len(bones)), len(steps), 0)])
        weights = np.column_stack([1 - weights.sum(1), weights])
        return Finger(bones, joints, np.concatenate([points[rows], *line]), weights, False)

    def _cells(self, points: Array) -> tuple[Array, Array]:
        """Those beyond the hand fall into the empty rim."""
        cells = (np.floor(points[..., :2] / (_CELL * self.size)).astype(int) + 32).clip(0, 63)
        return cells[..., 0], cells[..., 1]

    def _height_map(self, points: Array) -> Array:
        heights = np.full((64, 64), -np.inf)
        np.maximum.at(heights, self._cells(points), points[:, 2])
        heights[[0, -1]] = heights[:, [0, -1]] = -np.inf
        return heights

    def room(self, points: Array) -> list[Array]:
        """How far [...] the flat hand can go along Z before it meets `points` [..., n, 3], and how far its palm can."""
        cells = self._cells(points)
        return [(points[..., 2] - heights[cells]).min(-1) for heights in self._heights]

    def local_turns(self, shape: list[Array]) -> dict[int, Array]:
        """For each finger's angles: its bones' turns from their parents on the stage."""
        found = {}
        for finger, angles in zip(self.fingers, shape, strict=True):
            turns = [np.eye(3), *finger.turns(angles)]
            for bone, above, turn in zip(finger.bones, turns, turns[1:], strict=False):
                found[bone] = self.axes @ above.T @ turn @ self.axes.T
        return found


def _own_skin(flesh: Flesh, roles: list[str], wrist: Array) -> Flesh:
    skin = flesh.part(flesh.shares(roles) > 0.5)
    if not len(skin):
        return skin
    is_named = np.isin(skin.bones, [skin.figure.bones.get(role, -1) for role in roles])
    owners, far = skin.weights.argmax(1), np.linalg.norm(skin.points - wrist, axis=-1)
    reach = far[is_named[owners]].max(initial=0) or far.max()
    return skin.part(~np.isin(owners, owners[far > 1.2 * reach]))


def _stand_in(figure: HumanoidRig, side: str, chains: list[list[str]], axes: Array, size: float) -> Flesh:
    """A slab and round fingers, for a rig with no mesh."""
    reach = 0.5 if any(chains) else 1
    slab = np.mgrid[0:reach:_GRAIN, -0.21:0.22:_GRAIN, -0.07:0.08:0.14].reshape(3, -1).T
    points, bones = [figure.point(f"{side}.hand") + size * slab @ axes.T], [figure.bones[f"{side}.hand"]]
    ball = 0.045 * size * np.concatenate([np.eye(3), -np.eye(3)])
    for chain in filter(None, chains):
        joints = [figure.point(role) for role in chain]
        joints.append(joints[-1] + 0.11 * size * unit(joints[-1] - (joints[-2] if chain[1:] else points[0][0])))
        points += [(np.linspace(start, end, 8)[:, None] + ball).reshape(-1, 3) for start, end in pairwise(joints)]
        bones += [figure.bones[role] for role in chain]
    weights = np.repeat(np.eye(len(bones)), [len(each) for each in points], 0)
    return Flesh(figure, np.concatenate(points), tuple(bones), weights, np.zeros((0, 3), int))
