"""What MHR's skeleton needs to be a rig: its limbs carry no skin themselves, and their twist bones must follow them.

Constraints do that, so it holds for posing by hand and for any take, with or without Kinemime.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from bpy.types import Object

from ...motion.rotations import Array, about, inverse, twist_angles, unit
from ...motion.skeleton import Skeleton
from .mannequin import tails_of


@dataclass(frozen=True)
class _Twist:
    limb: str  # The bone's parent.
    end: str  # The joint that the limb points at.
    leader: str  # Whose twist it takes a share of.
    share: float


def _table() -> dict[str, _Twist]:
    table = {f"c_neck_twist{place}_proc": _Twist("c_neck", "c_head", "c_neck", place / 2 - 1) for place in (0, 1)}
    for side in "lr":
        for names in (("uparm", "lowarm", "wrist"), ("upleg", "lowleg", "foot")):
            upper, lower, end = (f"{side}_{name}" for name in names)
            table |= {f"{upper}_twist{place}_proc": _Twist(upper, lower, upper, place / 4 - 1) for place in range(5)}
            table |= {f"{lower}_twist{place}_proc": _Twist(lower, end, end, place / 5) for place in range(1, 5)}
        table[f"{side}_wrist_twist"] = _Twist(f"{side}_lowarm", f"{side}_wrist", f"{side}_wrist", 1)
    return table


_TWISTS = _table()
_AIMS = {twist.limb: twist.end for twist in _TWISTS.values()} | {"l_foot": "l_ball", "r_foot": "r_ball"}
_TUCKED_AWAY = ("_null", "_talocrural", "_subtalar", "_transversetarsal", "c_teeth", "c_tongue")


def is_mhr(skeleton: Skeleton) -> bool:
    return _TWISTS.keys() <= set(skeleton.names)


def as_rig(skeleton: Skeleton) -> Skeleton:
    """Hang each hand from its forearm. The twist bone between them could not follow a child of its own."""
    if not is_mhr(skeleton):
        return skeleton
    parents, joints = list(skeleton.parents), skeleton.rest_positions
    for side in "lr":
        parents[skeleton.names.index(f"{side}_wrist")] = skeleton.names.index(f"{side}_lowarm")
    return replace(skeleton, parents=tuple(parents), offsets=joints - joints[np.maximum(parents, 0)])


def tails(rig: Skeleton, heads: Array) -> Array:
    found, index = tails_of(rig, heads), rig.names.index
    if is_mhr(rig):
        for name, end in _AIMS.items():
            found[index(name)] = heads[index(end)]
        for name, twist in _TWISTS.items():
            found[index(name)] = heads[index(name)] + 0.15 * (heads[index(twist.end)] - heads[index(twist.limb)])
    return found


def followers(rig: Skeleton) -> set[str]:
    return set(_TWISTS) if is_mhr(rig) else set()


def followed(rig: Skeleton, turns: Array) -> Array:
    """Take each joint's turn in the world [joints, 3, 3], and give the twist bones those that the constraints will."""
    turns, index = turns.copy(), rig.names.index
    for name in followers(rig):
        twist = _TWISTS[name]
        limb, leader = index(twist.limb), index(twist.leader)
        axis = unit(rig.rest_positions[index(twist.end)] - rig.rest_positions[limb])
        angle = twist_angles(inverse(turns[rig.parents[leader]]) @ turns[leader], axis)
        turns[index(name)] = turns[limb] @ about(axis, twist.share * angle)
    return turns


def constrain(armature: Object, rig: Skeleton) -> None:
    """The bones that the user need not touch go into a hidden bone collection."""
    if not is_mhr(rig):
        return
    for name, twist in _TWISTS.items():
        constraint = armature.pose.bones[name].constraints.new("TRANSFORM")
        constraint.name, constraint.target, constraint.subtarget = "Twist", armature, twist.leader
        constraint.owner_space, constraint.target_space = "LOCAL", "LOCAL_OWNER_ORIENT"
        constraint.map_from = constraint.map_to = "ROTATION"
        constraint.from_rotation_mode, constraint.mix_mode_rot = "SWING_TWIST_Y", "REPLACE"
        constraint.from_min_y_rot, constraint.from_max_y_rot = -math.pi, math.pi
        constraint.to_min_y_rot, constraint.to_max_y_rot = -math.pi * twist.share, math.pi * twist.share
    main, helpers = (armature.data.collections.new(name) for name in ("Body", "Twist and Helper Bones"))
    helpers.is_visible = False
    for bone in armature.data.bones:
        is_helper = bone.name in _TWISTS or any(word in bone.name for word in _TUCKED_AWAY)
        (helpers if is_helper else main).assign(bone)
