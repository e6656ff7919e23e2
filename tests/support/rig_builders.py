"""Humanoids of many builds, a walk to put on them, and a way to see what Blender makes of it."""

from dataclasses import dataclass, field
from itertools import pairwise

import bpy
import numpy as np
from kinemime.motion.clip import Clip, Origin
from kinemime.motion.ik import two_bone
from kinemime.motion.rotations import about, unit
from kinemime.motion.skeleton import built_in
from kinemime.retarget.rig import Rig

X, Y, Z = np.eye(3)
TO_BLENDER = np.array([[1.0, 0, 0], [0, 0, -1], [0, 1, 0]])
SIDES = {"left": 1, "right": -1}
SEGMENTS = {"upper_arm": "forearm", "forearm": "hand", "thigh": "shin", "shin": "foot"}
SOMA = {"upper_arm": "Arm", "forearm": "ForeArm", "hand": "Hand", "thigh": "Leg", "shin": "Shin", "foot": "Foot"}
# Degrees: arms down from level, elbows and knees bent.
POSES = {"T": (0, 0, 0), "A": (45, 0, 0), "relaxed": (50, 30, 8), "down": (80, 10, 0), "bent": (20, 80, 50)}
FINGERS = {"index": 0.025, "middle": 0.005, "ring": -0.015, "little": -0.033}


@dataclass
class Body:
    """Bones by key, in a Y-up world. A bone that plays a role has that role as its key."""

    bones: dict = field(default_factory=dict)  # (parent, head, tail)
    names: dict = field(default_factory=dict)
    roles: set = field(default_factory=set)

    def add(self, key, parent, head, tail, role=True):
        self.bones[key] = parent, np.array(head, float), np.array(tail, float)
        self.names[key] = f"Bone.{len(self.bones):03}"
        if role:
            self.roles.add(key)
        return key

    def chain(self, stem, parent, points, role=True):
        for place, (head, tail) in enumerate(pairwise(points), 1):
            parent = self.add(f"{stem}.{place}", parent, head, tail, role)
        return parent

    def hang(self, key, parent):
        self.bones[key] = parent, *self.bones[key][1:]

    def rig(self, turn=None):
        turn, keys = np.eye(3) if turn is None else turn, list(self.bones)
        parents, heads, tails = zip(*self.bones.values(), strict=True)
        return Rig(
            "Rig",
            tuple(self.names.values()),
            tuple(keys.index(parent) if parent else -1 for parent in parents),
            np.array(heads) @ turn.T,
            np.array(tails) @ turn.T,
            np.tile(turn, (len(keys), 1, 1)),
            turn,
        )

    def armature(self, matrix=None, rolls=None):
        """`matrix` is the object's. With a seed for `rolls`, bones point anywhere, as those from game engines do."""
        armature = bpy.data.objects.new("Rig", bpy.data.armatures.new("Rig"))
        bpy.context.scene.collection.objects.link(armature)
        bpy.context.view_layer.objects.active = armature
        bpy.ops.object.mode_set(mode="EDIT")
        random = np.random.default_rng(rolls)
        bones = {key: armature.data.edit_bones.new(name) for key, name in self.names.items()}
        for key, (parent, head, tail) in self.bones.items():
            bone = bones[key]
            bone.head, bone.tail, bone.parent = TO_BLENDER @ head, TO_BLENDER @ tail, bones.get(parent)
            if rolls is not None:
                bone.tail, bone.roll = TO_BLENDER @ head + 0.05 * unit(random.normal(size=3)), random.uniform(-3, 3)
        bpy.ops.object.mode_set(mode="OBJECT")
        if matrix is not None:
            armature.matrix_world = matrix
        return armature


def humanoid(pose="T", *, spine=3, neck=1, legs=1.0, arms=1.0, feet=1.0, twist=None, lacks=(), extras=()):
    """`twist` is "beside" or "in line". It can lack shoulders, fingers, toes and a root. Extras are in the code."""
    body, (droop, elbow, knee) = Body(), np.radians(POSES[pose])
    hip = 0.08 + 0.84 * legs * np.cos(knee / 2)
    root = None if "root" in lacks else body.add("root", None, [0, 0, 0], [0, 0, -0.3])
    body.add("hips", root, [0, hip + 0.05, 0], [0, hip + 0.13, 0])
    chest = body.chain("spine", "hips", np.linspace([0, hip + 0.13, 0], [0, hip + 0.54, -0.02], spine + 1))
    top = body.chain("neck", chest, np.linspace([0, hip + 0.54, -0.02], [0, hip + 0.64, 0], neck + 1))
    body.add("head", top, [0, hip + 0.64, 0], [0, hip + 0.82, 0])

    def limb(side, parts, parent, joints, tip):
        for part, head, tail in zip(parts, joints, [*joints[1:], tip], strict=True):
            parent = body.add(f"{side}.{part}", parent, head, tail)
            if twist and part in SEGMENTS:
                bone = body.add(f"{parent}.twist", parent, (head + tail) / 2, tail, role=False)
                parent = bone if twist == "in line" else parent

    for side, sign in SIDES.items():
        out, start = X * sign, np.array([0.17 * sign, hip + 0.48, -0.02])
        parent = chest
        if "shoulders" not in lacks:
            parent = body.add(f"{side}.shoulder", chest, [0.03 * sign, hip + 0.49, 0.01], start)
        upper = about(Z, -sign * droop)
        lower = upper @ about(Y, -sign * elbow)
        wrist = (bend := start + upper @ out * 0.28 * arms) + lower @ out * 0.26 * arms
        limb(side, ("upper_arm", "forearm", "hand"), parent, [start, bend, wrist], wrist + lower @ out * 0.09)
        if "fingers" not in lacks:
            thumb = np.linspace([0.025 * sign, -0.01, 0.025], [0.1 * sign, -0.03, 0.08], 4)
            body.chain(f"{side}.thumb", f"{side}.hand", wrist + thumb @ lower.T)
            for finger, ahead in FINGERS.items():
                points = np.linspace([0.09 * sign, 0, ahead], [0.18 * sign, -0.02, 1.3 * ahead], 4)
                body.chain(f"{side}.{finger}", f"{side}.hand", wrist + points @ lower.T)
        joints = [[0.09 * sign, hip, 0], [0.09 * sign, (hip + 0.08) / 2, 0.42 * legs * np.sin(knee / 2)]]
        joints = np.array([*joints, [0.09 * sign, 0.08, 0]])
        ball = np.array([0.09 * sign, 0.02, 0.13 * feet])
        limb(side, ("thigh", "shin", "foot"), "hips", joints, ball)
        if "toes" not in lacks:
            body.add(f"{side}.toe", f"{side}.foot", ball, ball + 0.06 * Z)
        _add_extras(body, side, extras, chest, hip)
    return body


def _add_extras(body, side, extras, chest, hip):
    sign = SIDES[side]

    def strand(name, parent, start, end, bones):
        body.chain(f"{side}.{name}", parent, np.linspace(start, end, bones + 1) * [sign, 1, 1], role=False)

    if "hair" in extras:
        strand("hair", "head", [0.1, hip + 0.78, -0.05], [0.25, 0.3, -0.15], 6)
    if "face" in extras:
        strand("eye", "head", [0.03, hip + 0.71, 0.08], [0.03, hip + 0.71, 0.1], 1)
    if "skirt" in extras:
        for name, depth in (("skirt_front", 0.12), ("skirt_back", -0.12)):
            strand(name, "hips", [0.1, hip + 0.05, depth], [0.22, 0.3 * hip, 2 * depth], 4)
    if "wings" in extras:
        strand("wing", chest, [0.07, hip + 0.45, -0.14], [0.9, hip + 0.8, -0.5], 3)
    if "tail" in extras and side == "left":
        strand("tail", "hips", [0, hip, -0.1], [0.1, 0.1, -0.4], 4)
    if "sword" in extras and side == "right":
        body.add("sword", "right.hand", grip := body.bones["right.hand"][2] - 0.03 * Y, grip + 0.8 * Z, role=False)
    if "ik" in extras:
        for part in ("foot", "hand"):
            body.add(f"{side}.{part}.target", None, *body.bones[f"{side}.{part}"][1:], role=False)
        body.add(f"{side}.pole", None, knee := body.bones[f"{side}.shin"][1] + 0.5 * Z, knee + 0.1 * Z, role=False)
    if "ends" in extras:
        parents = {parent for parent, _, _ in body.bones.values()}
        for key, (_, head, tail) in list(body.bones.items()):
            if key not in parents and not key.endswith(".end"):
                body.add(f"{key}.end", key, tail, 2 * tail - head, role=False)


def walk(frames=45):
    """SOMA walks at 0.75 m/s on planted feet. It swings its arms, rolls its hands, curls its fingers and bows."""
    soma, seconds = built_in("soma77"), np.arange(frames) / 30
    joint, rest, sway = soma.names.index, soma.rest_positions, np.sin(2 * np.pi * seconds / 1.2)
    local = np.tile(np.eye(3), (frames, len(soma), 1, 1))
    local[:, 0] = about(Y, 0.12 * sway)
    for name in ("Spine1", "Spine2", "Chest"):
        local[:, joint(name)] = about(X, 0.1 * seconds) @ about(Y, -0.08 * sway)
    local[:, joint("Head")] = about(Y, 0.4 * sway)
    for side, sign in (("Left", 1), ("Right", -1)):
        local[:, joint(f"{side}Arm")] = about(X, 0.5 * sign * sway) @ about(Z, -1.2 * sign)
        local[:, joint(f"{side}ForeArm")] = about(Y, -sign * (0.8 + 0.4 * sway))
        local[:, joint(f"{side}Hand")] = about(X, 1.2 * sway)
        for finger, curl in (("Index", 0.1), ("Middle", 0.3), ("Ring", 0.5), ("Pinky", 0.7)):
            for place in "234":
                local[:, joint(f"{side}Hand{finger}{place}")] = about(Z, -sign * curl * seconds)
    root = np.column_stack([0.02 * sway, np.full(frames, 0.95), 0.75 * seconds])
    world, contacts = soma.world_rotations(local), []
    positions = soma.positions(world, root)
    for side, phase in (("Left", 0.0), ("Right", 0.5)):
        thigh, shin, foot = (joint(side + name) for name in ("Leg", "Shin", "Foot"))
        steps, part = np.divmod(seconds / 1.2 + phase, 1)
        air = np.clip((part - 0.6) / 0.4, 0, 1)
        ahead = 0.9 * (steps - phase + 0.3 + air**2 * (3 - 2 * air))
        goal = np.column_stack([np.full(frames, rest[foot, 0]), 0.08 + 0.1 * np.sin(np.pi * air) ** 2, ahead])
        upper, lower = two_bone(*positions[:, [thigh, shin, foot]].swapaxes(0, 1), world[:, 0, :, 0], goal)
        world[:, thigh], world[:, shin], world[:, foot : foot + 3] = upper @ world[:, 0], lower @ world[:, 0], np.eye(3)
        contacts += [air == 0] * 2
    origin = Origin(model="test", prompts=("a person walks",), seed=7)
    return Clip(soma, soma.local_rotations(world), root, np.column_stack(contacts), origin=origin)


def empty_scene(fps=30):
    bpy.ops.wm.read_homefile(use_empty=True)
    bpy.context.scene.render.fps = fps
    return bpy.context.scene


@dataclass
class Played:
    """What Blender evaluates, in a Y-up world, by key: heads at rest and in motion, and turns from rest."""

    rest: dict
    head: dict
    turn: dict

    def direction(self, start, end):
        return unit(self.head[end] - self.head[start])

    def joints(self):
        return np.stack(list(self.head.values()), 1)


def play(armature, names, frames=range(1, 46)):
    matrices = []
    for frame in frames:
        bpy.context.scene.frame_set(int(frame), subframe=frame % 1)
        matrices.append([armature.matrix_world @ armature.pose.bones[name].matrix for name in names.values()])
    rest = [armature.matrix_world @ armature.data.bones[name].matrix_local for name in names.values()]
    posed, rest = TO_BLENDER.T @ np.array(matrices)[..., :3, :], TO_BLENDER.T @ np.array(rest)[:, :3]
    turns = posed[..., :3] @ np.linalg.inv(rest[..., :3])
    columns = rest[..., 3], posed[..., 3].swapaxes(0, 1), turns.swapaxes(0, 1)
    return Played(*(dict(zip(names, column, strict=True)) for column in columns))


def degrees(first, second):
    return np.degrees(np.arccos(np.clip((unit(first) * unit(second)).sum(-1), -1, 1)))


def assert_walks(played, clip, heading=0.0, floor=None):
    """The promises of a retarget, at the clip's size: limbs point as its do, feet stay planted, and it travels."""
    source = dict(zip(clip.skeleton.names, (clip.positions @ about(Y, heading).T).swapaxes(0, 1), strict=True))
    rest = played.rest
    leg = np.linalg.norm(rest["left.thigh"] - rest["left.shin"]) + np.linalg.norm(rest["left.shin"] - rest["left.foot"])
    size = leg / 0.855
    for column, side in ((0, "left"), (2, "right")):
        for part, end in SEGMENTS.items():
            wanted = source[side.title() + SOMA[end]] - source[side.title() + SOMA[part]]
            errors = degrees(played.direction(f"{side}.{part}", f"{side}.{end}"), wanted)
            assert errors.mean() < (0.2 if "arm" in part else 8), f"{side} {part}"
        foot, planted = played.head[f"{side}.foot"], clip.contacts[:, column]
        level = rest[f"{side}.foot"][1] if floor is None else floor
        assert np.abs(foot[planted, 1] - level).max() < 0.002 * size
        assert 30 * np.linalg.norm(np.diff(foot, axis=0), axis=-1)[planted[1:] & planted[:-1]].mean() < 0.005 * size
    pelvis = (played.head["left.thigh"] + played.head["right.thigh"]) / 2
    travel = (pelvis[-1] - pelvis[0]) / size - (source["Hips"][-1] - source["Hips"][0])
    assert np.linalg.norm(travel[::2]) < 0.02


def curves(action):
    return list(action.fcurves if bpy.app.version < (4, 4) else action.layers[0].strips[0].channelbags[0].fcurves)


def keyed_bones(armature, action):
    paths = {curve.data_path for curve in curves(action)}
    return {bone.name for bone in armature.pose.bones if any(path.startswith(bone.path_from_id()) for path in paths)}
