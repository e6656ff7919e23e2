"""Turns a solved pose into the places of the bones that take keys: root motion, FK and IK controls."""

from typing import Literal

import numpy as np

from ..motion.rotations import Array, about, from_two_columns, rotate
from .curves import smooth
from .heading import Facing, bones_of
from .pose import apply
from .rig import UP
from .roles.anatomy import IK_CONTROLS, LIMBS, POLES, SIDES, numbered
from .roles.bone_map import BoneMap
from .solve import Solution

RootMotion = Literal["hips", "root", "in_place"]
Place = tuple[Array, Array]  # A bone's turn from rest [frames, 3, 3] and its head [frames, 3].
# What an IK target follows if its own bone is absent.
_INSTEAD = {"toe": "foot", "foot": "shin", "hand": "forearm"}


def places(solution: Solution, bone_map: BoneMap, root_motion: RootMotion) -> tuple[dict[int, Place], set[int]]:
    """Return where bones must be in the rig's world, and which of those bones take keys."""
    figure, pose, rig = solution.figure, solution.pose, solution.figure.rig
    hips = figure.bones["hips"]
    # Bones that the source does not move, such as fingers, get no keys, unless they would be left behind.
    keyed = {bone for bone, parent in enumerate(pose.parents) if bone in pose.turns or parent != rig.parents[bone]}
    keyed |= figure.main_bones
    pose = pose.settle({*keyed, *figure.body.values()})
    found = {bone: (pose.turn(bone), pose.head(bone)) for bone in {*keyed, *figure.body.values()}}

    def follow(control: int, bone: int) -> None:
        found[control] = pose.turn(bone), pose.carry(bone, figure.heads[control])
        keyed.add(control)

    for role, name in bone_map.controls.items():
        if (bone := figure.bones.get(role, -1)) in keyed:
            keyed.remove(bone)
            follow(rig.index[name], bone)
    for side in SIDES:
        for part, leader in IK_CONTROLS.items():
            role = f"{side}.{leader}" if figure.has(f"{side}.{leader}") else f"{side}.{_INSTEAD.get(leader, leader)}"
            if figure.has(f"{side}.{part}", role):
                follow(figure.bones[f"{side}.{part}"], figure.bones[role])
        for part, upper in POLES.items():
            if figure.has(f"{side}.{part}", f"{side}.{upper}", f"{side}.{LIMBS[upper]}"):
                found[figure.bones[f"{side}.{part}"]] = _pole(solution, side, part)
                keyed.add(figure.bones[f"{side}.{part}"])
    if figure.has("torso"):
        found[figure.bones["torso"]] = _torso(solution, bone_map)
        keyed.add(figure.bones["torso"])

    path = pose.carry(hips, figure.pelvis) - figure.pelvis
    if root_motion == "in_place":  # The sway is what is left of the path when its trend is taken away.
        travel = smooth(path * [1, 0, 1], 0.4 * solution.source.fps, keep_ends=True)
        found = {bone: (turn, head - travel) for bone, (turn, head) in found.items()}
    world = {
        bone: (figure.to_world @ apply(turn, figure.to_stage), head @ figure.to_world.T)
        for bone, (turn, head) in found.items()
    }
    if root_motion == "root" and figure.has("root"):
        facing = Facing({part: pose.turn(bone) for part, bone in bones_of(figure).items()}, solution.source.fps)
        root, heading = figure.bones["root"], about(UP, facing.headings())
        head = rotate(heading, figure.heads[root] - figure.pelvis * [1, 0, 1]) + (path + figure.pelvis) * [1, 0, 1]
        world[root] = figure.to_world @ heading @ figure.to_stage, head @ figure.to_world.T
        keyed.add(root)
    if hips in keyed and hips in rig.connected:  # It cannot leave its parent, so the bone that can must carry it.
        carrier = next(bone for bone in reversed(rig.path(-1, hips)) if bone not in rig.connected)
        turn = world[carrier][0] if carrier in world else np.broadcast_to(np.eye(3), (pose.frames, 3, 3))
        world[carrier] = turn, world[hips][1] - rotate(turn, rig.heads[hips] - rig.heads[carrier])
        keyed.add(carrier)
    return world, keyed


def _pole(solution: Solution, side: str, part: str) -> Place:
    """A pole keeps its place relative to the plane of its limb."""
    figure, upper = solution.figure, f"{side}.{POLES[part]}"
    turn, head = plane(solution, side, POLES[part]), solution.pose.head(figure.bones[upper])
    return turn, head + rotate(turn, figure.point(f"{side}.{part}") - figure.point(upper))


def plane(solution: Solution, side: str, part: str) -> Array:
    """[frames, 3, 3]: how the plane of the limb that begins with this part has turned on the stage."""
    figure, pose = solution.figure, solution.pose
    upper, lower = f"{side}.{part}", f"{side}.{LIMBS[part]}"
    start, hinge = figure.point(upper), figure.limb_axes(upper)[:, 1]
    head = pose.head(figure.bones[upper])
    span = pose.carry(figure.bones[lower], figure.end(lower)) - head
    carrier = pose.parents[figure.bones[lower]]
    return from_two_columns(span, pose.turn(carrier) @ hinge) @ from_two_columns(figure.end(lower) - start, hinge).T


def _torso(solution: Solution, bone_map: BoneMap) -> Place:
    """A control for the whole trunk turns with the hips. Spine controls fan out from a pivot on it, both ways."""
    figure, pose, rig = solution.figure, solution.pose, solution.figure.rig
    hips = pivot = figure.bones["hips"]
    controls = {role: rig.index[name] for role, name in bone_map.controls.items()}
    for role in numbered(figure.bones, "spine") if "hips" in controls else ():
        if role in controls and rig.holds[controls[role], controls["hips"]]:
            pivot = figure.bones[role]
    point = figure.tails[pivot]
    return pose.turn(hips), pose.carry(pivot, point) + rotate(pose.turn(hips), figure.point("torso") - point)
