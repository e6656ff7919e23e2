"""Moves a clip from one skeleton onto another: to a motion model's, and back."""

from dataclasses import replace

import numpy as np

from ..motion.cleanup import feet, hinges
from ..motion.cleanup.feet import at_rest
from ..motion.cleanup.limbs import SkeletonLimb
from ..motion.clip import Clip, with_fingers
from ..motion.rotations import Array, inverse
from ..motion.skeleton import BUILT_IN, Skeleton, built_in, table
from ..motion.splicing import joined, part
from .figure import HumanoidRig
from .rig import UP
from .roles.anatomy import SIDES
from .roles.bone_map import BoneMap
from .solve import solve
from .source import HUMAN_LEG, SourceMotion


def moved_onto(clip: Clip, skeleton: Skeleton) -> Clip:
    """Put a clip of any humanoid on a built-in skeleton. Places keep their directions, and scale by `size_ratio`."""
    if (same := same_body(clip, skeleton)) is not None:
        return same
    return hinges.fitted(_solved(SourceMotion(clip), at_rest(skeleton))[0])


def poses_onto(poses: Clip, skeleton: Skeleton) -> Clip:
    """The same for frames that do not follow one another. The floor is y = 0, so a pose in the air stays there."""
    if (same := same_body(poses, skeleton)) is not None:
        return same
    moved, rest = [], at_rest(skeleton)
    for frame in range(poses.frames):
        source = SourceMotion(part(poses, slice(frame, frame + 1)))
        if source.has_feet and source.lowest_level > 0.15 * source.figure.leg_length:
            source.toe_level = 0.03 * source.figure.leg_length
        moved.append(_solved(source, rest)[0])
    return hinges.fitted(joined(moved))


def moved_back(clip: Clip, like: Clip) -> tuple[Clip, Array]:
    """Undo `moved_onto(like, ...)`. Also return which joints [joints] the clip has motion for: no fingers, no tail."""
    if clip.skeleton is like.skeleton:
        return clip, np.ones(len(clip.skeleton), bool)
    if (same := same_body(clip, like.skeleton)) is not None:
        return same, np.isin(like.skeleton.names, clip.skeleton.names)
    moved, joints = _solved(SourceMotion(clip), like)
    if like.skeleton is built_in("g1"):
        return hinges.fitted(moved), np.ones_like(joints)
    return moved, joints


def replanted(clip: Clip, like: Clip, fixed: Array) -> Clip:
    """Plant the feet of any humanoid at the level at which they stand in `like`, but leave the `fixed` frames."""
    source = SourceMotion(like)
    figure, skeleton, floor = source.figure, clip.skeleton, source.toe_level if source.has_feet else 0
    chains = [[figure.bones.get(f"{side}.{name}", 0) for name in ("thigh", "shin", "foot")] for side in SIDES]
    upright = source.clip.skeleton is skeleton and figure.to_stage[1, 1] > 0.999
    if not (source.has_feet and upright and all(figure.rig.holds[each[:2], each[1:]].all() for each in chains)):
        return clip
    if skeleton.name in BUILT_IN:
        both = [replace(foot, ball_level=floor) for foot in feet.feet_of(skeleton)]
        return hinges.limited(feet.planted(clip, both, [fixed, fixed], fixed))
    scale, both = HUMAN_LEG / figure.leg_length, []
    for side, joints in zip(SIDES, chains, strict=True):
        leg = SkeletonLimb(joints, joints[0], joints[1], figure.limb_axes(f"{side}.thigh")[:, 1] @ figure.to_stage)
        both.append(feet.SkeletonFoot(leg, scale * source.toe_offset(side) @ figure.to_stage, scale * floor))
    human = replace(skeleton, offsets=scale * skeleton.offsets)
    scaled = replace(clip, skeleton=human, root_positions=scale * clip.root_positions)
    done = feet.planted(scaled, both, [fixed, fixed], fixed)
    return replace(done, skeleton=skeleton, root_positions=done.root_positions / scale)


def size_ratio(clip: Clip, skeleton: Skeleton) -> float:
    """What `moved_onto` multiplies the clip's distances by."""
    if same_body(part(clip, slice(1)), skeleton) is not None:
        return 1.0
    return leg_length(skeleton) / SourceMotion(clip).figure.leg_length


def leg_length(skeleton: Skeleton) -> float:
    """Of a built-in skeleton. Travel goes from one body to another in proportion to it."""
    return SourceMotion(at_rest(skeleton)).figure.leg_length


def same_body(clip: Clip, skeleton: Skeleton) -> Clip | None:
    """The clip on that skeleton, if the two differ in fingers at most."""
    if clip.skeleton is skeleton:
        return clip
    if clip.skeleton is built_in("soma77") and skeleton is built_in("soma30"):
        return replace(clip, skeleton=skeleton, rotations=clip.rotations[:, table("soma30")["to_soma77"]])
    return with_fingers(clip) if clip.skeleton is built_in("soma30") and skeleton is built_in("soma77") else None


def _solved(source: SourceMotion, like: Clip) -> tuple[Clip, Array]:
    """Solve for the skeleton of `like`, with its feet at the height at which they stand in that clip."""
    skeleton = like.skeleton
    target = SourceMotion(at_rest(skeleton) if skeleton.name in BUILT_IN else like)
    figure = _standing_figure(target)
    pose = solve(source, figure, BoneMap()).pose
    to_world, joints = source.figure.to_world, range(len(skeleton))
    world = to_world @ np.stack([pose.turn(joint) for joint in joints], 1) @ figure.to_stage
    hips = figure.bones["hips"]
    above = [joint for joint in joints if figure.rig.holds[joint, hips]]
    world[:, above] = world[:, [hips]]
    if target.clip.skeleton is not skeleton:  # It has no standing rest pose, so it was solved in a frame of its motion.
        world = world @ inverse(target.clip.world_rotations[0]) @ like.world_rotations[0]
    root = pose.carry(hips, figure.heads[0]) @ to_world.T
    rotations = skeleton.local_rotations(world)
    clip = replace(source.clip, skeleton=skeleton, rotations=rotations, root_positions=root, contacts=source.contacts)
    return clip, np.isin(joints, [*above, *pose.turns])


def _standing_figure(target: SourceMotion) -> HumanoidRig:
    """A skeleton rests with its root at zero, and the solver wants it standing on the floor."""
    figure, rig = target.figure, target.figure.rig
    lift = -figure.heads[:, 1].min()
    if target.has_feet:
        toes = [figure.point(f"{side}.foot")[1] + target.toe_offset(side)[1] for side in SIDES]
        lift = target.toe_level - min(toes)
    heads = rig.heads + (lift * UP - figure.pelvis * [1, 0, 1]) @ figure.to_stage
    names = {role: rig.names[bone] for role, bone in figure.bones.items()}
    return HumanoidRig(replace(rig, heads=heads, tails=heads), names)
