"""Inverse kinematics for arms and legs."""

import numpy as np

from .rotations import Array, about, cross, rotate, swing, unit


class Limb:
    """Two bones, by the places [frames, 3] of their three joints.

    `slack` is how much of the bend that is left in the limb may be used up. At 1 knees snap straight.
    """

    def __init__(self, top: Array, middle: Array, end: Array) -> None:
        self.top, self.middle, self.end = top, middle, end
        sides = [middle - top, end - middle, end - top]
        self.upper_length, self.lower_length, self.span = np.linalg.norm(sides, axis=-1)

    def normal(self) -> Array:
        """Of the plane that the limb bends in. It shrinks to nothing as the limb straightens."""
        return cross(unit(self.middle - self.top), unit(self.end - self.middle))

    def limit(self, slack: float) -> Array:
        """How far from its top the limb may reach."""
        return self.span + slack * (self.upper_length + self.lower_length - self.span)

    def shortfall(self, goal: Array, slack: float) -> Array:
        """How the top would have to move for the goal to be within reach."""
        excess = np.linalg.norm(goal - self.top, axis=-1) - self.limit(slack)
        return unit(goal - self.top) * excess.clip(min=0)[:, None]

    def turns_to(self, goal: Array, hinge: Array, slack: float) -> tuple[Array, Array]:
        """As `two_bone`, to the goal or as near as the slack allows."""
        return two_bone(self.top, self.middle, self.end, hinge, goal - self.shortfall(goal, slack))


def two_bone(start: Array, middle: Array, end: Array, hinge: Array, goal: Array) -> tuple[Array, Array]:
    """Bend a limb about its hinge and swing it, so that its end meets the goal or comes as near as it can.

    All are [..., 3], in one space. A positive turn about `hinge` bends the limb, and it never ends up bent the other
    way. Return the rotations of the upper and of the lower bone, to be put before their present ones in that space.
    """
    upper, lower, hinge = middle - start, end - middle, unit(hinge)
    along = _dot(upper, hinge) * _dot(lower, hinge)
    cosine: Array = _dot(upper, lower) - along
    sine = _dot(cross(upper, lower), hinge)
    wanted = (_dot(goal - start, goal - start) - _dot(upper, upper) - _dot(lower, lower)) / 2 - along
    angle = np.arccos(np.clip(wanted / np.maximum(np.hypot(cosine, sine), 1e-12), -1, 1))
    bend = about(hinge, angle - np.arctan2(sine, cosine))
    aim = swing(upper + rotate(bend, lower), goal - start)
    return aim, aim @ bend


def _dot(first: Array, second: Array) -> Array:
    return (first * second).sum(-1)
