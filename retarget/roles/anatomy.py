"""The roles that bones play, and which hangs from which.

A role is "root", "hips", "spine.1" and so on upwards, "neck.1" likewise, "head", or a side and a part, such as
"left.forearm" and "right.index.2".
"""

import re
from collections.abc import Collection, Mapping

from .names import FINGERS

SIDES = ("left", "right")
ARM = ("shoulder", "upper_arm", "forearm", "hand", "palm")
LEG = ("thigh", "shin", "foot", "toe")
LIMBS = {"upper_arm": "forearm", "forearm": "hand", "thigh": "shin", "shin": "foot"}  # Each segment, and its end.
# Controls of a rig's own IK, each with the part that it must follow.
IK_CONTROLS = {"hand_ik": "hand", "upper_arm_ik": "upper_arm", "foot_ik": "foot", "toe_ik": "toe", "thigh_ik": "thigh"}
POLES = {"elbow_pole": "upper_arm", "knee_pole": "thigh"}

_PARTS = "|".join((*ARM, *LEG, *IK_CONTROLS, *POLES, *(rf"{finger}\.[123]" for finger in FINGERS)))
ROLE = re.compile(rf"root|torso|hips|head|(spine|neck)\.[1-9][0-9]*|(left|right)\.({_PARTS})")

_SOMA = "Hips; Spine1 Spine2 Chest; Neck1 Neck2; Head; {S}Shoulder {S}Arm {S}ForeArm {S}Hand; " + (
    "{S}Leg {S}Shin {S}Foot {S}ToeBase"
)
# Hips; spine; neck; head; ARM; LEG. Of G1's hinges, each role has the one that lies where a person's joint would.
_BUILT_IN = {
    "soma30": _SOMA,
    "smplx": "pelvis; spine1 spine2 spine3; neck; head; {s}_collar {s}_shoulder {s}_elbow {s}_wrist; "
    "{s}_hip {s}_knee {s}_ankle {s}_foot",
    "g1": "pelvis_skel; waist_pitch_skel; ; ; - {s}_shoulder_roll_skel {s}_elbow_skel {s}_wrist_pitch_skel "
    "{s}_wrist_yaw_skel; {s}_hip_roll_skel {s}_knee_skel {s}_ankle_roll_skel {s}_toe_base",
}


def built_in_roles(index: Mapping[str, int]) -> dict[str, int]:
    """Return the roles of a rig that has all the joints of one of the motion models' skeletons, or else none."""
    from ...motion.skeleton import built_in  # The panel needs this module's roles, and must not wait for numpy.

    for skeleton, joints in _BUILT_IN.items():
        if all(name in index for name in built_in(skeleton).names):
            roles: dict[str, str] = {}
            for side in SIDES:
                hips, spine, neck, head, arm, leg = map(str.split, joints.format(s=side, S=side.title()).split(";"))
                roles |= dict(zip(("hips", "head"), hips + head, strict=False))
                roles |= {f"spine.{place}": name for place, name in enumerate(spine, 1)}
                roles |= {f"neck.{place}": name for place, name in enumerate(neck, 1)}
                roles |= {f"{side}.{part}": name for part, name in zip(ARM, arm, strict=False)}
                roles |= {f"{side}.{part}": name for part, name in zip(LEG, leg, strict=True)}
            return {role: index[name] for role, name in roles.items() if name != "-"}
    return {}


def other_side(role: str) -> str:
    """The same role on the other side. One in the middle is its own."""
    side, _, part = role.partition(".")
    return f"{SIDES[side == 'left']}.{part}" if side in SIDES else role


def numbered(roles: Collection[str], stem: str) -> list[str]:
    """The roles of a spine, neck or finger, from its base outwards."""
    prefix = f"{stem}."
    found = [role for role in roles if role.startswith(prefix)]
    return sorted(found, key=lambda role: int(role.rpartition(".")[2]))


def chains(roles: Collection[str]) -> dict[str, list[str]]:
    """Group the body's roles by a name for the user. A chain that the rig lacks is empty."""
    groups = {"hips": ["hips"], "spine": numbered(roles, "spine"), "neck": numbered(roles, "neck"), "head": ["head"]}
    for side in SIDES:
        groups[f"{side} shoulder"] = [f"{side}.shoulder"]
        groups[f"{side} arm"] = [f"{side}.{part}" for part in ARM[1:]]
        groups[f"{side} fingers"] = [role for finger in FINGERS for role in numbered(roles, f"{side}.{finger}")]
        groups[f"{side} leg"] = [f"{side}.{part}" for part in LEG[:-1]]
        groups[f"{side} toes"] = [f"{side}.toe"]
    return {name: [role for role in group if role in roles] for name, group in groups.items()}


def trunk_roles(roles: Collection[str]) -> list[str]:
    """The hips and the spine, from the bottom up. The last is the chest."""
    return ["hips", *numbered(roles, "spine")]


def main_roles(roles: Collection[str]) -> list[str]:
    """The body's roles without the fingers, parents first."""
    return [role for role in ("hips", *parent_roles(roles)) if role.count(".") < 2]


def parent_roles(roles: Collection[str]) -> dict[str, str]:
    """Say which role each of the body's hangs from, parents first. The hips hang from none and are left out."""
    trunk = trunk_roles(roles)
    lines = [[*trunk, *numbered(roles, "neck"), "head"]]
    for side in SIDES:
        arm = [trunk[-1], *(f"{side}.{part}" for part in ARM)]
        lines += [["hips", *(f"{side}.{part}" for part in LEG)]]
        lines += [arm + numbered(roles, f"{side}.{finger}") for finger in FINGERS]
    parents: dict[str, str] = {}
    for line in lines:
        present = [role for role in line if role in roles]
        parents |= dict(zip(present[1:], present, strict=False))
    return parents
