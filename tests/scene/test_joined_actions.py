"""Append, Push to NLA and exact turns, on actions."""

import math
from dataclasses import replace

import bpy
import numpy as np
import pytest
from kinemime import animate, edit
from kinemime.motion.splicing import part
from kinemime.scene.actions import fcurves, travel
from kinemime.scene.takes import take_list
from kinemime.scene.takes.add import add
from numpy.testing import assert_allclose
from retarget.test_retarget_controls import DEFORM, rigify  # noqa: F401
from support.rig_builders import humanoid, play, walk

WALK = walk(60)
ops = bpy.ops.kinemime


@pytest.fixture(autouse=True)
def at_the_clips_rate(addon):
    bpy.context.scene.render.fps = 30


def character(**options):
    body = humanoid("A", extras=("hair",))
    bpy.context.view_layer.objects.active = armature = body.armature(**options)
    armature.select_set(True)
    return armature, body.names


def hardest(played):
    joints = [places for key, places in played.head.items() if key.endswith(("hips", "foot", "hand", "shin"))]
    return np.linalg.norm(np.diff(joints, 2, axis=1), axis=-1).max()


def assert_flows(played, own):
    ankles = np.stack([played.head["left.foot"], played.head["right.foot"]], 1)
    down = ankles[..., 1] < own.head["left.foot"][:, 1].min() + 0.002
    assert np.linalg.norm(np.diff(ankles, axis=0), axis=-1)[down[1:] & down[:-1]].mean() * 30 < 0.02
    assert hardest(played) < 1.5 * hardest(own)


def heading(played):
    x, _, z = (played.head["left.thigh"] - played.head["right.thigh"]).T
    return np.degrees(np.unwrap(np.arctan2(-z, x)))


def test_a_control_rig_is_joined_through_its_controls(rigify):  # noqa: F811
    second = add(rigify, edit(WALK[9:], turn=60)).action
    first = add(rigify, WALK, root_motion="root").action
    own, prints = play(rigify, DEFORM, range(1, 61)), list(map(fcurves.fingerprint, (first, second)))

    last = round(edit(rigify, append=second).frame_range[1])

    assert_flows(played := play(rigify, DEFORM, range(1, last + 1)), own)
    assert last > 75 and heading(played)[-1] > 45
    assert list(map(fcurves.fingerprint, (first, second))) == prints


def test_all_that_the_second_action_keys_is_kept():
    armature, _ = character()
    second, bone = animate(armature, WALK), armature.pose.bones[-1]
    bone["glow"] = 0.0
    for frame, bone["glow"] in ((1, 0.0), (60, 1.0)):
        bone.keyframe_insert('["glow"]', frame=frame)
    bone.scale = 2, 2, 2
    bone.keyframe_insert("scale", frame=1)
    animate(armature, WALK)
    bpy.context.scene.kinemime_editing.appended = second

    ops.append()

    bpy.context.scene.frame_set(round(armature.animation_data.action.frame_range[1]))
    curve = fcurves.channels_of(armature).fcurves.find(bone.path_from_id("scale"))
    assert bone.scale.x == 2 and 0 < np.diff([curve.evaluate(frame) for frame in range(1, 90)]).max() < 0.15
    assert bone["glow"] == pytest.approx(1) and len(bpy.data.actions) == 3


def test_a_take_in_place_stays_so_and_remembers_its_travel():
    armature, names = character()
    add(armature, WALK, root_motion="in_place")

    action = edit(armature, append=WALK)

    played = play(armature, names, range(1, round(action.frame_range[1]) + 1))
    assert np.ptp(played.head["hips"][:, 2]) < 0.1 and travel.stored(action).offsets[-1, 2] > 2
    assert len(bpy.data.actions) == 2


@pytest.mark.parametrize(("root_motion", "frame"), [("hips", 45), ("in_place", 61)])
def test_a_pushed_take_carries_on_from_the_strips_before_it(root_motion, frame):
    armature, names = character()
    second = add(armature, WALK[5:], root_motion=root_motion).action
    first = add(armature, edit(WALK, turn=40, turn_range=(0, 30)), root_motion=root_motion).action
    own, prints = play(armature, names, range(1, 61)), list(map(fcurves.fingerprint, (first, second)))
    bpy.context.scene.frame_set(1)
    ops.take_push()
    take_list.assign(armature, second)
    bpy.context.scene.frame_set(frame)

    ops.take_push()

    strips = [track.strips[0] for track in armature.animation_data.nla_tracks]
    played = play(armature, names, range(1, round(strips[1].frame_end) + 1))
    assert hardest(played) < 1.5 * hardest(own) and heading(played)[-20:].mean() > 25
    if root_motion == "hips":
        assert_flows(played, own)
    assert_allclose(played.head["hips"][: frame - 1], own.head["hips"][: frame - 1], atol=1e-5)
    assert strips[0].action == first and strips[1].frame_start == frame
    assert list(map(fcurves.fingerprint, (first, second))) == prints


def test_an_action_for_one_arm_is_pushed_as_it_is():
    armature, names = character()
    animate(armature, WALK)
    ops.take_push()
    armature.pose.bones[names["left.upper_arm"]].keyframe_insert("rotation_quaternion", frame=1)
    layer = armature.animation_data.action
    bpy.context.scene.frame_set(20)

    ops.take_push()

    assert armature.animation_data.nla_tracks[-1].strips[0].action == layer


def test_an_action_turns_by_the_panels_angle():
    armature, names = character()
    animate(armature, replace(part(WALK, np.full(60, 2)), contacts=np.ones((60, 4), bool)))
    bpy.context.scene.kinemime_editing.turn_angle = math.radians(-135)

    ops.turn()

    assert heading(play(armature, names, range(1, 61)))[[0, -1]] @ [-1, 1] == pytest.approx(-135, abs=0.5)


def test_a_turn_is_a_direction_that_a_take_remembers():
    armature, names = character()
    bpy.context.scene.frame_set(1)
    ops.direction_add(kind="turn")
    found = bpy.context.object.kinemime_direction
    found.angle, found.hold = math.radians(120), 59
    ops.generate(prompt="a person stands", seconds=2)
    found.enabled = False

    ops.take_again()

    assert heading(play(armature, names, range(1, 61)))[[0, -1]] @ [-1, 1] == pytest.approx(120, abs=2)
