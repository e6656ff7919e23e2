"""Gives the mannequin what retargeting knows about a skeleton that is not built in. It needs no bpy."""

from dataclasses import replace

from ..errors import KinemimeError
from ..motion.clip import Clip
from ..motion.mannequin.anatomy import Anatomy, Side, known
from ..motion.skeleton import Skeleton
from ..retarget.rig import Rig
from ..retarget.roles import find_roles
from ..retarget.source import MappedSkeleton, Source

_LIMBS = ("upper_arm", "forearm", "hand", "thigh", "shin", "foot")


def anatomy(skeleton: Skeleton) -> Anatomy | None:
    """Find the limbs, or return None for a skeleton that lacks one."""
    if built_in := known(skeleton):
        return built_in
    try:
        roles = roles_of(skeleton) or find_roles(Rig.of(skeleton))
    except KinemimeError:
        return None
    joints = {role: skeleton.names.index(name) for role, name in roles.items()}
    sides = []
    for side in ("left", "right"):
        if not all(f"{side}.{part}" in joints for part in _LIMBS):
            return None
        shoulder, elbow, wrist, hip, knee, ankle = (joints[f"{side}.{part}"] for part in _LIMBS)
        sides.append(Side(shoulder, elbow, wrist, hip, knee, ankle, joints.get(f"{side}.toe")))
    return Anatomy(sides[0], sides[1], joints.get("head"))


def with_standing_rest(clip: Clip) -> Clip:
    """The mannequin is built in the rest pose, so replace one that is no standing figure."""
    if known(clip.skeleton):
        return clip
    try:
        return Source(clip).clip
    except KinemimeError:
        return clip


def roles_of(skeleton: Skeleton) -> dict[str, str]:
    """The roles that a skeleton brings from its armature, which clip files do not store."""
    return skeleton.roles if isinstance(skeleton, MappedSkeleton) else {}


def with_roles(clip: Clip, roles: dict[str, str]) -> Clip:
    old = clip.skeleton
    if not roles or known(old):
        return clip
    return replace(clip, skeleton=MappedSkeleton(old.name, old.names, old.parents, old.offsets, roles))
