"""A hand's shape as angles that mean the same on every skeleton.

A hand's axes are X from the wrist to the middle knuckle, Y out of its back, and Z towards the thumb. A right hand is
mirrored in Z, so that it is a left one.

The angles are [..., 5, 5], in radians, with a row for each finger from the thumb: its spread towards the thumb's side,
its roll, and the bend of its three joints. At zero, a finger lies straight along X with its nail up.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from ....motion.rotations import Array, from_two_columns, inverse, swing, unit
from ....motion.skeleton import Skeleton

SPREAD, ROLL, BENDS = 0, 1, slice(2, 5)
# The thumb's first joint is at the wrist, and its bend lifts the thumb off the palm's plane.
LOW = np.radians([[5, 30, -10, -20, -25], *([spread, 0, -20, -3, -5] for spread in (-8, -15, -25, -40))])
HIGH = np.radians([[65, 120, 60, 60, 80], *([spread, 0, 95, 110, 80] for spread in (28, 15, 8, 8))])
_THUMB_ROLL = np.radians(80)  # At rest. Joints do not show it, and it is much the same in every rig.
_FINGERS = ("Thumb", "Index", "Middle", "Ring", "Pinky")


def bone_axes(angles: Array) -> Array:
    """[..., 5, 3, 3, 3]: each bone's axes in the hand's, with X along the bone and Z its hinge."""
    spread, roll, first, second, third = np.moveaxis(angles, -1, 0)
    spreading, bending = _about(1, -spread), _about(2, -first)
    # A finger spreads in its own plane, so that those of a fist can meet. The thumb swings over the palm.
    base = np.where(np.arange(5)[:, None, None] == 0, spreading @ bending, bending @ spreading) @ _about(0, roll)
    return np.stack([base, base @ _about(2, -second), base @ _about(2, -second - third)], -3)


def _about(axis: int, angles: Array) -> Array:
    """Like `rotations.about`, and several times as fast."""
    turns, first, second = np.zeros((*angles.shape, 3, 3)), (axis + 1) % 3, (axis + 2) % 3
    turns[..., axis, axis] = 1
    turns[..., first, first] = turns[..., second, second] = np.cos(angles)
    turns[..., second, first] = np.sin(angles)
    turns[..., first, second] = -turns[..., second, first]
    return turns


def mirror(side: str) -> Array:
    return np.diag([1.0, 1.0, 1.0 if side == "left" else -1.0])


@dataclass(frozen=True, eq=False)
class RigHand:
    """One hand of SOMA's 77 joints or of MHR, with any proportions."""

    skeleton: Skeleton
    side: str
    wrist: int
    fingers: Array  # [5, 4]: each finger's three joints, and its tip.

    @classmethod
    def of(cls, skeleton: Skeleton, side: str) -> Self | None:
        """None if the skeleton has no such hand."""
        if (wrist := f"{side.title()}Hand") in skeleton.names:
            names = [
                [f"{wrist}{finger}{joint}" for joint in ((1, 2, 3, "End") if finger == "Thumb" else (2, 3, 4, "End"))]
                for finger in _FINGERS
            ]
        else:
            wrist = f"{side[0]}_wrist"
            names = [[f"{side[0]}_{finger.lower()}{joint}" for joint in (1, 2, 3, "_null")] for finger in _FINGERS]
        if not {wrist}.union(*names) <= set(skeleton.names):
            return None
        index = skeleton.names.index
        return cls(skeleton, side, index(wrist), np.array([list(map(index, line)) for line in names]))

    @cached_property
    def axes(self) -> Array:
        """The hand's axes at rest, in columns. A right hand's are left-handed."""
        rest = self.skeleton.rest_positions
        index, middle, ring = rest[self.fingers[1:4, 0]]
        x, z, down = from_two_columns(middle - rest[self.wrist], index - ring).T
        return np.column_stack([x, -down * mirror(self.side)[2, 2], z])

    @cached_property
    def joints(self) -> list[int]:
        """Those that `rotations` gives, parents first: the fingers' own, and any in the palm."""
        lines = (self.skeleton.lineage(line[2]) for line in self.fingers.tolist())
        return [joint for line in lines for joint in line[line.index(self.wrist) + 1 :]]

    @cached_property
    def _rest(self) -> Array:
        """Like `bone_axes`, for the skeleton at rest."""
        along = unit(np.diff(self.skeleton.rest_positions[self.fingers], axis=1)) @ self.axes
        rest = swing(np.array([1.0, 0, 0]), along)
        rest[0] = swing(along[0, 0], along[0]) @ rest[0, 0] @ _about(0, np.array(_THUMB_ROLL))
        return rest

    def rotations(self, angles: Array) -> Array:
        """The local rotations [..., joints, 3, 3] that give the hand this shape."""
        turns = self.axes @ bone_axes(angles) @ inverse(self._rest) @ self.axes.T
        turns[..., 1:, :, :] = inverse(turns[..., :-1, :, :]) @ turns[..., 1:, :, :]
        local = np.tile(np.eye(3), (*angles.shape[:-2], len(joints := self.joints), 1, 1))
        local[..., [list(map(joints.index, line[:3])) for line in self.fingers.tolist()], :, :] = turns
        return local
