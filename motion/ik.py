"""Inverse kinematics for arms and legs."""

import numpy as np

from .rotations import Array, about, rotate, swing, unit


def two_bone(start: Array, middle: Array, end: Array, hinge: Array, goal: Array) -> tuple[Array, Array]:
    """Bend a limb about its hinge and swing it, so that its end meets the goal or comes as near as it can.

    All are [..., 3], in one space. A positive turn about `hinge` bends the limb, and it never ends up bent the other
    way. Return the rotations of the upper and of the lower bone, to be put before their present ones in that space.
    """
    upper, lower, hinge = middle - start, end - middle, unit(hinge)
    along = _dot(upper, hinge) * _dot(lower, hinge)
    cosine: Array = _dot(upper, lower) - along
    sine = _dot(np.cross(upper, lower), hinge)
    wanted = (_dot(goal - start, goal - start) - _dot(upper, upper) - _dot(lower, lower)) / 2 - along
    angle = np.arccos(np.clip(wanted / np.maximum(np.hypot(cosine, sine), 1e-12), -1, 1))
    bend = about(hinge, angle - np.arctan2(sine, cosine))
    aim = swing(upper + rotate(bend, lower), goal - start)
    return aim, aim @ bend


def _dot(first: Array, second: Array) -> Array:
    return (first * second).sum(-1)
