"""The bones for a body's joints, with the names that the generated human's skeletons have."""

from dataclasses import dataclass

import numpy as np

from ...motion.rotations import Array, unit
from ...motion.skeleton import Skeleton
from ...retarget.roles.anatomy import SIDES
from ...retarget.roles.names import FINGERS
from .joints.layout import BodyJoints

MIXAMO_PREFIX = "mixamorig:"
_SKELETONS = ("mixamo", "unreal", "rigify")
_TRUNK = {
    "hips": ("Hips", "pelvis", "spine"),
    "spine.1": ("Spine", "spine_01", "spine.001"),
    "spine.2": ("Spine1", "spine_02", "spine.002"),
    "spine.3": ("Spine2", "spine_03", "spine.003"),
    "neck.1": ("Neck", "neck_01", "spine.004"),
    "head": ("Head", "head", "spine.006"),
}
_SIDED = {
    "shoulder": ("Shoulder", "clavicle", "shoulder"),
    "upper_arm": ("Arm", "upperarm", "upper_arm"),
    "forearm": ("ForeArm", "lowerarm", "forearm"),
    "hand": ("Hand", "hand", "hand"),
    "thigh": ("UpLeg", "thigh", "thigh"),
    "shin": ("Leg", "calf", "shin"),
    "foot": ("Foot", "foot", "foot"),
    "toe": ("ToeBase", "ball", "toe"),
} | {
    f"{role}.{part}": (f"Hand{name.title()}{part}", f"{name}_0{part}", f"{'f_' * (name != 'thumb')}{name}.0{part}")
    for role, name in zip(FINGERS, (*FINGERS[:-1], "pinky"), strict=True)
    for part in "123"
}
_SHORTEST = 0.002  # Of the body's size. Blender deletes a bone of no length.


@dataclass(frozen=True, eq=False)
class BoneLayout:
    skeleton: Skeleton
    heads: Array  # [bones, 3]
    tails: Array
    z_axes: Array


def bone_names(skeleton: str, prefix: str = "") -> dict[str, str]:
    """By role, with all fingers."""
    column = _SKELETONS.index(skeleton)
    names = {role: each[column] for role, each in _TRUNK.items()}
    for side in SIDES:
        pattern = (side.title() + "{}", "{}_" + side[0], "{}." + side[0].upper())[column]
        names |= {f"{side}.{part}": pattern.format(each[column]) for part, each in _SIDED.items()}
    return {role: prefix + name for role, name in names.items()}


def lay_out(joints: BodyJoints, skeleton: str, names: dict[str, str], floor: Array) -> BoneLayout:
    """Every joint bends its natural way about its X axis. `floor` is the point between the soles."""
    heads, up, size = joints.heads, joints.up, np.linalg.norm(joints.tips["head"] - floor)
    bones: dict[str, tuple[str, Array, Array, Array]] = {}  # The parent, the head, the tail and the X axis of each.
    if skeleton == "unreal":
        bones["root"] = "", floor, floor + 0.1 * size * up, joints.axes[:, 0]
    for role in ("hips", *joints.parents):
        parent = names[joints.parents[role]] if role != "hips" else next(iter(bones), "")
        tail, hinge = joints.tails[role], joints.hinges[role]
        if skeleton == "rigify" and role == "head":  # Its neck has two bones.
            above, start, _, axis = bones[parent]
            middle = (start + heads[role]) / 2
            bones |= {parent: (above, start, middle, axis), "spine.005": (parent, middle, heads[role], axis)}
            parent = "spine.005"
        is_long = np.linalg.norm(tail - heads[role]) > _SHORTEST * size
        bones[names[role]] = parent, heads[role], tail if is_long else heads[role] + _SHORTEST * size * up, hinge
    for side, outwards in zip(SIDES, (1, -1), strict=True) if skeleton == "rigify" else ():
        ankle, across = heads[f"{side}.foot"], 0.02 * size * outwards * joints.axes[:, 0]
        heel = ankle - 0.3 * (heads[f"{side}.toe"] - ankle)
        heel = heel - up * ((heel - floor) @ up)
        bones[f"heel.02.{side[0].upper()}"] = names[f"{side}.foot"], heel - across, heel + across, np.cross(across, up)
    order = tuple(bones)
    parents = tuple(order.index(parent) if parent else -1 for parent, *_ in bones.values())
    starts, tails, hinges = np.array([each[1:] for each in bones.values()]).swapaxes(0, 1)
    offsets = starts - starts[[0, *parents[1:]]]
    return BoneLayout(
        Skeleton(skeleton, order, parents, offsets), starts, tails, unit(np.cross(hinges, tails - starts))
    )


def label(role: str) -> str:
    """The joint at which a role's bone begins, as people call it."""
    side, _, part = role.partition(".") if role.startswith(SIDES) else ("", "", role)
    words = {"shoulder": "collarbone", "upper_arm": "shoulder", "forearm": "elbow", "hand": "wrist", "thigh": "hip"}
    words |= {"shin": "knee", "foot": "ankle", "neck.1": "neck"}
    return f"{side} {words.get(part, part).replace('.', ' ')}".strip()
