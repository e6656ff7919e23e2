"""Few Bezier keys, judged by what Blender itself makes of the curves."""

import json
from dataclasses import replace

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
import kinemime
import numpy as np
import pytest
from kinemime import cli
from kinemime.cli import retarget
from kinemime.edits.beziers import LimbChannels
from kinemime.errors import KinemimeError
from kinemime.motion import formats
from kinemime.scene.edits import reducing
from kinemime.scene.files import importing
from kinemime.scene.takes import take_list
from mathutils import Matrix
from numpy.testing import assert_allclose
from support.rig_builders import curves, empty_scene, humanoid, play, walk

FRAMES = range(1, 76)


@pytest.fixture(autouse=True)
def scene():
    return empty_scene()


def walking(clip=None, **options):
    body = humanoid(lacks=("fingers",))
    armature = body.armature(**options)
    return armature, body.names, kinemime.animate(armature, clip or walk(len(FRAMES)))


def keys(action):
    return {(c.data_path, c.array_index): [key.co[:] for key in c.keyframe_points] for c in curves(action)}


def count(action):
    return sum(map(len, keys(action).values()))


def gaps(first, second):
    """[frames, joints]"""
    return np.linalg.norm(first.joints() - second.joints(), axis=-1)


@pytest.mark.parametrize("seed", range(5))
def test_any_channels_stay_within_their_limits_and_keep_their_pins(seed):
    random = np.random.default_rng(seed)
    frames = int(random.integers(2, 90))
    values = random.normal(size=(frames, 3)).cumsum(0).cumsum(0) * 0.1
    levers, pinned = np.tile(random.normal(size=(4, 3, 3)), (frames, 1, 1, 1)), random.random(frames) < 0.05

    fitted = LimbChannels(values, levers, np.zeros((frames, 4, 3))).fit(pinned)

    assert np.linalg.norm(levers @ (fitted.samples - values)[:, None, :, None], axis=2).max() <= 1 + 1e-9
    assert {0, frames - 1, *np.flatnonzero(pinned)} <= set(fitted.frames)
    assert len(fitted.frames) <= 2 + frames / 3


@pytest.mark.parametrize("mode", ["QUATERNION", "ZXY", "AXIS_ANGLE"])
def test_a_quarter_of_the_keys_keep_every_joint_within_a_centimetre(mode):
    body = humanoid(twist="beside")
    armature = body.armature(Matrix.Rotation(1, 4, "Z"), rolls=3)
    for bone in armature.pose.bones:
        bone.rotation_mode = mode
    take = kinemime.animate(armature, walk(len(FRAMES)))
    halves = np.arange(1, len(FRAMES), 0.5)
    before, wanted = keys(take), play(armature, body.names, halves)

    reduced = kinemime.reduce(armature, 1)

    errors = gaps(play(armature, body.names, halves), wanted)
    assert 0.002 < errors[::2].max() <= 0.01
    assert errors.max() < 0.015  # Nor does it swing out between frames.
    assert count(reduced) <= count(take) / 4
    assert (armature.animation_data.action, keys(take), take.use_fake_user) == (reduced, before, True)
    assert tuple(reduced.frame_range) == tuple(take.frame_range)
    moving = [curve for curve in curves(reduced) if len(curve.keyframe_points) > 1]
    assert {key.interpolation for curve in moving for key in curve.keyframe_points} == {"BEZIER"}
    for limb in (("thigh", "shin", "foot"), ("upper_arm", "forearm", "hand")):
        names = [body.names[f"left.{part}"] for part in limb]
        assert len({tuple(k.co.x for k in c.keyframe_points) for c in moving if c.group.name in names}) == 1


def test_contacts_key_poses_and_marked_keys_stay_exact():
    clip = walk(len(FRAMES))
    entries = [{"type": "fullbody", "frame_indices": [12]}]
    armature, names, take = walking(
        replace(clip, origin=replace(clip.origin, settings={"constraint_entries": entries}))
    )
    max(curves(take), key=lambda curve: len(curve.keyframe_points)).keyframe_points[49].type = "EXTREME"
    wanted = play(armature, names, FRAMES)

    reducing.reduce(armature, 3, contacts=clip.contacts)

    played = play(armature, names, FRAMES)
    assert gaps(played, wanted)[[0, 12, 49, -1]].max() < 1e-5 < 0.01 < gaps(played, wanted).max()
    for column, foot in ((0, "left.foot"), (2, "right.foot")):
        errors, down = np.linalg.norm(played.head[foot] - wanted.head[foot], axis=-1), clip.contacts[:, column]
        assert errors[down & ~(np.roll(down, 1) & np.roll(down, -1))].max() < 1e-5
        assert errors[down].max() <= 0.001


def test_the_error_is_in_real_centimetres_whatever_the_scenes_unit(scene):
    scene.unit_settings.scale_length = 0.01
    armature, names, _ = walking(matrix=Matrix.Scale(100, 4))
    wanted = play(armature, names, FRAMES)

    done = reducing.reduce(armature, 0.5)

    assert 0.1 < gaps(play(armature, names, FRAMES), wanted).max() == pytest.approx(done.error_cm, abs=0.001)
    assert done.error_cm <= 0.5


@pytest.mark.parametrize("ik", [False, True])
def test_rigifys_controls_are_reduced_and_its_deform_bones_follow(ik):
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    armature = bpy.context.object
    for bone in (each for each in armature.pose.bones if "IK_FK" in each):
        bone["IK_FK"] = float(not ik)
    armature.update_tag()
    take = kinemime.animate(armature, walk())
    names = {bone.name: bone.name for bone in armature.data.bones if bone.use_deform}
    wanted = play(armature, names)

    reduced = kinemime.reduce(armature, 1)

    assert gaps(play(armature, names), wanted).max() <= 0.01
    assert keys(reduced).keys() == keys(take).keys() and count(reduced) < count(take) / (3 if ik else 4)


def test_a_creature_with_no_roles_and_flipped_quaternions_is_reduced_too():
    bpy.ops.object.armature_add()
    armature, names = bpy.context.object, {"bone": "Bone"}
    bone = armature.pose.bones["Bone"]
    for frame in range(10, 60):
        bone.rotation_quaternion = np.array([np.cos(frame / 20), np.sin(frame / 20), 0, 0]) * (-1) ** frame
        bone.location.x = np.sin(frame / 8)
        for path in ("rotation_quaternion", "location"):
            bone.keyframe_insert(path, frame=frame)
    own, wanted = armature.animation_data.action, play(armature, names, range(10, 60))

    reduced = kinemime.reduce(armature, 1)

    played = play(armature, names, range(10, 60))
    assert gaps(played, wanted).max() <= 0.01 and count(reduced) < count(own) / 8
    assert_allclose(played.turn["bone"], wanted.turn["bone"], atol=0.07)


def test_keys_that_are_few_already_stay_as_they_are():
    armature, names, _ = walking()
    take_list.assign(armature, None)
    for frame, angle in ((1, 0), (20, 0.8), (40, -0.5), (60, 0)):
        armature.pose.bones[names["hips"]].location.x = angle
        armature.pose.bones[names["hips"]].keyframe_insert("location", index=0, frame=frame)
    own = armature.animation_data.action
    for key in curves(own)[0].keyframe_points:
        key.interpolation = "CONSTANT"

    assert keys(kinemime.reduce(armature, 1)) == keys(own)


def test_a_loop_still_repeats():
    clip = walk(37)
    clip.rotations[-1] = clip.rotations[0]
    armature, names, _ = walking(replace(clip, origin=replace(clip.origin, settings={"loop": True})))
    wanted = play(armature, names, range(30, 80))

    assert kinemime.reduce(armature, 1).use_cyclic
    assert gaps(play(armature, names, range(30, 80)), wanted).max() <= 0.01


@pytest.mark.parametrize("error", [0, -1, float("nan"), float("inf")])
def test_a_bad_error_is_refused_and_the_take_stays(error, tmp_path, capsys):
    armature, _, take = walking(walk(5))

    with pytest.raises(KinemimeError, match="more than 0"):
        kinemime.reduce(armature, error)
    assert (list(bpy.data.actions), armature.animation_data.action) == ([take], take)
    assert cli.main(["convert", "walk.npz", "-o", str(tmp_path / "walk.blend"), f"--reduce={error}"]) == 2
    assert "--reduce" in capsys.readouterr().err


def test_the_button_reduces_by_the_panels_error_and_needs_an_action(addon):
    armature = walking()[0]
    bpy.context.scene.kinemime_delivery.reduce = 2

    bpy.ops.kinemime.reduce()

    assert armature.animation_data.action.name == "a person walks, 2 cm"
    with pytest.raises(RuntimeError, match="more than 0"):
        bpy.ops.kinemime.reduce(reduce=0)
    take_list.assign(armature, None)
    assert not bpy.ops.kinemime.reduce.poll()
    with pytest.raises(KinemimeError, match="plays no action"):
        kinemime.reduce(armature)


def test_the_command_line_assigns_few_keys_and_keeps_the_take(tmp_path, capfd):
    humanoid().armature()
    bpy.ops.wm.save_as_mainfile(filepath=str(rig := tmp_path / "hero.blend"))
    formats.write(walk(), clip := tmp_path / "walk.npz")
    command = ["retarget", str(clip), "--rig", str(rig), "--reduce", "1", "--json", "-o"]
    capfd.readouterr()

    assert cli.main([*command, str(tmp_path / "walk.blend")]) == 0

    report = json.loads(capfd.readouterr().out)
    action = importing.open_armature(tmp_path / "walk.blend").animation_data.action
    assert (action.name, count(action)) == (report["action"], report["reduced"]["keys"])
    assert count(bpy.data.actions["a person walks (all keys)"]) == report["reduced"]["keys_before"] > 4 * count(action)
    assert f"has {count(action)} keys in place of" in retarget.describe(report)
    assert cli.main([*command, str(tmp_path / "walk.glb")]) == 0
    assert "a key on every frame" in capfd.readouterr().err
