"""A body as a few limbs, and a hand as a few fingers. Each is a chain of bones."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.spatial import cKDTree

from ...motion.rotations import Array, unit
from ...motion.warp import smoothstep
from ...retarget.roles.anatomy import SIDES
from ...retarget.roles.names import FINGERS
from .joints.layout import BodyJoints

_POINTS_A_LINE = 48
_UP = np.array([0, 1.0, 0])


@dataclass(frozen=True, eq=False)
class BoneChain:
    """The first of a list is the trunk or the palm, from which the others hang."""

    roles: tuple[str, ...]
    joints: Array  # [roles + 1, 3]: where each bone begins, and where the last one ends.
    core: Array  # [points, 3] that surely belong to it.
    parent: int = 0
    softness: float = 0.5  # How far it fades into its parent, in its own radii.
    onward: Array = field(default_factory=lambda: np.zeros(3))  # It owns nothing behind its first joint, seen this way.

    @property
    def is_arm(self) -> bool:
        return self.roles[0].endswith("upper_arm")

    def away(self, points: Array) -> Array:
        """From the nearest point of its bones to each of these."""
        bones = line(*self.joints)
        return points - bones[cKDTree(bones).query(points)[1]]


def line(*corners: Array) -> Array:
    return np.concatenate([np.linspace(start, end, _POINTS_A_LINE) for start, end in pairwise(corners)])


def of_body(joints: BodyJoints) -> list[BoneChain]:
    """`joints` has X to the left, Y up and Z forward. The order is trunk, neck, head, two arms, two legs."""
    heads, tails = joints.heads, joints.tails
    spine = ("hips", "spine.1", "spine.2", "spine.3")
    backbone = np.array([heads[role] for role in (*spine, "neck.1")])
    pelvis = (heads["left.thigh"] + heads["right.thigh"]) / 2
    chest = (heads["left.upper_arm"] + heads["right.upper_arm"]) / 2
    core = [line(pelvis, *backbone[1:-1], _between(backbone[-2], backbone[-1], 0.85))]
    arms, legs = [], []
    for side in SIDES:
        shoulder, hip = heads[f"{side}.upper_arm"], heads[f"{side}.thigh"]
        flank = _between(hip, _between(chest, shoulder, 0.55), 0.15)  # A trunk is wide, and its sides are its own.
        core += [line(chest, _between(chest, shoulder, 0.8)), line(flank, _between(chest, shoulder, 0.55))]
        core.append(line(pelvis, _between(pelvis, hip, 0.3)))
        arm = tuple(f"{side}.{part}" for part in ("upper_arm", "forearm", "hand"))
        places = np.array([*(heads[role] for role in arm), joints.tips[f"{side}.hand"]])
        fingers = [each.core for each in of_hand(joints, side)[1:]]
        arms.append(BoneChain(arm, places, np.concatenate([_from(places, 0.15), *fingers])))
        leg = tuple(f"{side}.{part}" for part in ("thigh", "shin", "foot", "toe"))
        places = _places(leg, heads, tails)
        legs.append(BoneChain(leg, places, _from(places, 0.1), onward=unit(0.5 * unit(hip - pelvis) - _UP)))
    neck, head = _places(("neck.1",), heads, tails), _places(("head",), heads, tails)
    return [
        BoneChain(spine, backbone, np.concatenate(core)),
        BoneChain(("neck.1",), neck, line(*(_between(neck[0], neck[1], at) for at in (0.2, 0.6))), softness=0.3),
        BoneChain(("head",), head, _from(head, 0.03), parent=1, softness=0.2),
        *arms,
        *legs,
    ]


def of_hand(joints: BodyJoints, side: str) -> list[BoneChain]:
    """The palm, and those fingers that it has."""
    fingers, palm = [], _places((f"{side}.hand",), joints.heads, joints.tails)
    for name in FINGERS:
        if roles := tuple(role for part in "123" if (role := f"{side}.{name}.{part}") in joints.heads):
            places = _places(roles, joints.heads, joints.tails)
            is_thumb = name == "thumb"
            onward = unit(places[1] - places[0])
            fingers.append(BoneChain(roles, places, _from(places, 0.4 if is_thumb else 0.15), onward=onward))
    core = [line(palm[0], _between(palm[0], each.joints[0], 0.92)) for each in fingers]
    return [BoneChain((f"{side}.hand",), palm, np.concatenate([palm[:1], *core])), *fingers]


def fade(values: Array, start: Array | float, end: Array | float) -> Array:
    """Smoothly from 0 at `start` to 1 at `end`."""
    return smoothstep((values - start) / (end - start))


def _places(roles: tuple[str, ...], heads: Mapping[str, Array], tails: Mapping[str, Array]) -> Array:
    return np.array([*(heads[role] for role in roles), tails[roles[-1]]])


def _from(places: Array, share: float) -> Array:
    """Along the bones, from this far into the first."""
    return line(_between(places[0], places[1], share), *places[1:])


def _between(start: Array, end: Array, share: float) -> Array:
    return start + share * (end - start)
