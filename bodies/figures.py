"""Fits the mannequin to a skeleton that is not built in, using the bone roles that retargeting finds."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ..errors import KinemimeError
from ..motion.clip import Clip, with_fingers
from ..motion.names import distinct, one_line
from ..motion.skeleton import Skeleton
from ..retarget.rig import Rig
from ..retarget.roles.find import find_roles
from ..retarget.source import MappedSkeleton, SourceMotion
from .mannequin.anatomy import Anatomy, Side, known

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


def fitted(clip: Clip) -> tuple[Clip, Anatomy | None]:
    """Return the clip with names and a rest pose that suit the mannequin, and an anatomy whose soles meet its floor."""
    if known(clip.skeleton):
        return with_fingers(clip), None
    if not roles_of(clip.skeleton):  # Or else its names come from Blender.
        names = distinct(one_line(name) or "Bone" for name in clip.skeleton.names)
        clip = replace(clip, skeleton=replace(clip.skeleton, names=names))
    with suppress(KinemimeError):
        clip = SourceMotion(clip).clip
    if found := anatomy(clip.skeleton):
        planted = float(np.percentile(clip.positions[:, [found.left.ankle, found.right.ankle], 1].min(1), 20))
        if planted < 0.3:  # Or else it is not on its feet.
            found = replace(found, ankle_height=(height := planted if 0.04 < planted < 0.14 else 0.076))
            clip = replace(clip, root_positions=clip.root_positions + np.array([0, height - planted, 0]))
    return clip, found


def roles_of(skeleton: Skeleton) -> dict[str, str]:
    """The roles that a skeleton brings from its armature, which clip files do not store."""
    return skeleton.roles if isinstance(skeleton, MappedSkeleton) else {}


def with_roles(clip: Clip, roles: dict[str, str]) -> Clip:
    old = clip.skeleton
    if not roles or known(old):
        return clip
    return replace(clip, skeleton=MappedSkeleton(old.name, old.names, old.parents, old.offsets, roles))
