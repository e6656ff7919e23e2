"""Makes a clip of an armature's sampled motion."""

from dataclasses import replace

import numpy as np

from ..errors import KinemimeError
from ..motion.clip import Clip, Origin
from ..motion.rotations import Array
from ..motion.skeleton import BUILT_IN, Skeleton, built_in
from .figure import HumanoidRig
from .pose import body_parents
from .rig import UP, Rig
from .roles.bone_map import BoneMap
from .roles.detect import detect
from .roles.find import NoHumanoidError
from .source import MappedSkeleton, SourceMotion


def to_clip(
    rig: Rig, bone_map: BoneMap | None, turns: Array, heads: Array, height: float, fps: float, origin: Origin
) -> Clip:
    """`turns` [frames, bones, 3, 3] and `heads` [frames, bones, 3] are in the rig's world, `height` above the floor.

    The clip is relative to where the rig stands and faces at rest.
    """
    if not (np.isfinite(turns).all() and np.isfinite(heads).all()):
        raise KinemimeError(f'The animation of "{rig.name}" holds NaN or infinity. Remove the broken keys.')
    try:
        figure = HumanoidRig(rig, (bone_map or detect(rig)).bones)
        skeleton, bones = _skeleton(figure)
        turns, heads = figure.to_world.T @ turns @ figure.to_stage.T, heads @ figure.to_world
    except NoHumanoidError:  # The motion may be a person's even if the rest pose does not stand.
        skeleton, bones = _largest_tree(rig)
    rotations, no_contacts = skeleton.local_rotations(turns[:, bones]), np.zeros((len(turns), 4), bool)
    clip = Clip(skeleton, rotations, heads[:, bones[0]] + height * UP, no_contacts, fps, origin)
    source = SourceMotion(clip)
    floor = source.lowest_level if source.has_feet else 0.0
    if abs(floor) > 0.15 * source.figure.leg_length:  # Some rigs have their hips at the origin.
        clip = replace(clip, root_positions=clip.root_positions - floor * UP)
    return replace(clip, contacts=source.contacts)


def _skeleton(figure: HumanoidRig) -> tuple[Skeleton, list[int]]:
    """Return the body's joints, and the bone of each. A built-in skeleton's own armature gives that skeleton."""
    rig, hips = figure.rig, figure.bones["hips"]
    for known in sorted(map(built_in, BUILT_IN), key=len, reverse=True):
        if all(name in rig.index for name in known.names):
            bones = [rig.index[name] for name in known.names]
            if np.allclose(figure.heads[bones] - figure.heads[bones[0]], known.rest_positions, atol=1e-4, rtol=0):
                return known, bones
    roles = figure.body
    parents, body = body_parents(figure), set(roles.values())
    bones, joint_parents = [hips], [-1]
    waiting = [(hips, 0)]
    for above, joint in waiting:
        for bone in (bone for bone, parent in enumerate(parents) if parent == above):
            if bone in body or bone not in rig.controls or hips in rig.controls:
                bones.append(bone)
                joint_parents.append(joint)
            waiting.append((bone, len(bones) - 1 if bones[-1] == bone else joint))
    names = [rig.names[bone] for bone in bones]
    joints = figure.heads[bones]
    offsets = joints - joints[np.maximum(joint_parents, 0)]
    named = {role: rig.names[bone] for role, bone in roles.items()}
    return MappedSkeleton("custom", tuple(names), tuple(joint_parents), offsets, named), bones


def _largest_tree(rig: Rig) -> tuple[Skeleton, list[int]]:
    """The largest tree of bones, from its first fork."""
    if not len(rig):
        raise KinemimeError(f'"{rig.name}" has no bones. Choose another source.')
    top = int(rig.holds.sum(1).argmax())
    while len(rig.children[top]) == 1:
        top = rig.children[top][0]
    bones = [top, *rig.below(top)]
    parents = [-1, *(bones.index(rig.parents[bone]) for bone in bones[1:])]
    offsets = rig.heads[bones] - rig.heads[bones][np.maximum(parents, 0)]
    return Skeleton("custom", tuple(rig.names[bone] for bone in bones), tuple(parents), offsets), bones
