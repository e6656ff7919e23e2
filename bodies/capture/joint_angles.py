"""A body as a list of joint angles with human ranges, and with the draft's landmarks attached."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ...motion.rotations import Array, from_rotation_vectors, rotate
from ...motion.skeleton import Skeleton, built_in, table


class Angle(NamedTuple):
    """Given for the left side, in degrees from the T-pose. A joint first twists about its bone, then swings."""

    joints: str  # They share the angle equally.
    axis: str  # In capitals for a twist.
    low: float
    rest: float
    high: float
    usual: float  # How far from rest it commonly is.


_SPINE, _NECK = "Spine1 Spine2 Chest", "Neck1 Neck2 Head"
_MIDDLE = {
    "bow": Angle(_SPINE, "x", -35, 0, 70, 9),
    "lean": Angle(_SPINE, "z", -40, 0, 40, 12),
    "turn": Angle(_SPINE, "y", -55, 0, 55, 20),
    "nod": Angle(_NECK, "x", -55, 0, 55, 18),
    "tilt": Angle(_NECK, "z", -40, 0, 40, 18),
    "look": Angle(_NECK, "Y", -80, 0, 80, 40),
}
_SIDE = {
    "shrug": Angle("Shoulder", "z", -12, -2, 35, 7),
    "hunch": Angle("Shoulder", "y", -25, 0, 20, 6),
    "arm_back": Angle("Arm", "y", -140, 0, 60, 70),
    "arm_up": Angle("Arm", "z", -115, -76, 110, 90),
    "arm_roll": Angle("Arm", "X", -115, 5, 85, 45),
    "elbow": Angle("ForeArm", "y", -150, -12, 0, 70),
    "forearm_roll": Angle("ForeArm", "X", -95, 0, 95, 30),
    "wrist_up": Angle("Hand", "z", -70, 0, 70, 20),
    "wrist_back": Angle("Hand", "y", -20, 0, 35, 10),
    "leg_back": Angle("Leg", "x", -140, 0, 45, 60),
    "leg_out": Angle("Leg", "z", -35, 2, 90, 30),
    "leg_roll": Angle("Leg", "Y", -45, 6, 65, 20),
    "knee": Angle("Shin", "x", 0, 2, 155, 50),
    "foot_down": Angle("Foot", "x", -35, 0, 55, 20),
    "foot_roll": Angle("Foot", "z", -25, 0, 20, 8),
    "foot_out": Angle("Foot", "Y", -25, 0, 25, 10),
}
# The left side's landmarks: the number, the right side's number, the joint, and the offset from it in metres.
MARKS = (
    (0, 0, "Head", (0, 0.022, 0.118)),
    (1, 4, "Head", (0.018, 0.056, 0.090)),
    (2, 5, "Head", (0.032, 0.056, 0.088)),
    (3, 6, "Head", (0.045, 0.056, 0.080)),
    (7, 8, "Head", (0.075, 0.040, 0.005)),
    (9, 10, "Head", (0.025, -0.012, 0.092)),
    (11, 12, "{}Arm", (0, 0, 0)),
    (13, 14, "{}ForeArm", (0, 0, 0)),
    (15, 16, "{}Hand", (0, 0, 0)),
    (17, 18, "{}Hand", (0.085, -0.01, -0.028)),
    (19, 20, "{}Hand", (0.095, -0.01, 0.018)),
    (21, 22, "{}Hand", (0.055, -0.025, 0.035)),
    (23, 24, "{}Leg", (0, 0, 0)),
    (25, 26, "{}Shin", (0, 0, 0)),
    (27, 28, "{}Foot", (0, 0, 0)),
    (29, 30, "{}Foot", (0, -0.045, -0.04)),
    (31, 32, "{}Foot", (0, -0.068, 0.155)),
)
SIDES = ("Left", "Right")


class JointAngleModel:
    """Angles are [..., count], in radians."""

    def __init__(self, person: Skeleton, marks: Array | None = None) -> None:
        """`person` has SOMA's 77 joints. `marks` [33, 3] are its landmarks at rest, relative to the root."""
        plain = built_in("soma30")
        rest = person.rest_positions[table("soma30")["to_soma77"]]
        self.skeleton = replace(plain, offsets=rest - rest[np.maximum(plain.parents, 0)])
        self.size = float(np.ptp(rest[:, 1]) / np.ptp(plain.rest_positions[:, 1]))  # The mannequin's is 1.
        joint = self.skeleton.names.index
        listed = [("", name, angle) for name, angle in _MIDDLE.items()]
        listed += [(side, name, angle) for side in SIDES for name, angle in _SIDE.items()]
        self.index = {side + name: place for place, (side, name, _) in enumerate(listed)}
        self.low, self.rest, self.high, self.usual = np.radians([angle[2:] for *_, angle in listed]).T
        self._axes = np.zeros((len(listed), 2, len(self.skeleton), 3))  # Swings, then twists.
        for place, (side, _, angle) in enumerate(listed):
            axis, joints = "xyz".index(angle.axis.lower()), [joint(side + name) for name in angle.joints.split()]
            mirror = -1 if side == "Right" and axis else 1
            self._axes[place, int(angle.axis.isupper()), joints, axis] = mirror / len(joints)

        self.carriers, self._offsets = np.zeros(33, int), np.zeros((33, 3))
        for *numbers, name, offset in MARKS:
            for number, side, sign in zip(numbers, SIDES, (1, -1), strict=True):
                self.carriers[number] = joint(name.format(side))
                self._offsets[number] = self.size * np.multiply(offset, (sign, 1, 1))
        if marks is not None:
            self._offsets = marks - rest[self.carriers]

    def rotations(self, angles: Array, root: Array) -> Array:
        """The local rotations [..., joints, 3, 3], given the root's own."""
        turns = from_rotation_vectors(np.tensordot(angles, self._axes, 1))
        rotations = turns[..., 0, :, :, :] @ turns[..., 1, :, :, :]
        rotations[..., 0, :, :] = root
        return rotations

    def marks(self, rotations: Array, position: Array) -> Array:
        """The landmarks [..., 33, 3], given the root's position."""
        world = self.skeleton.world_rotations(rotations)
        joints = self.skeleton.positions(world, position)
        return joints[..., self.carriers, :] + rotate(world[..., self.carriers, :, :], self._offsets)


@cache
def joint_angle_model() -> JointAngleModel:
    """The mannequin's."""
    return JointAngleModel(built_in("soma77"))
