"""Retakes, continuations and loops on real actions."""

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
import numpy as np
import pytest
from kinemime.motion import formats
from kinemime.operators.generate import from_panel
from kinemime.progress import finish
from kinemime.scene.actions import fcurves, writer
from kinemime.scene.properties import status
from kinemime.scene.takes import add, take_list
from kinemime.scene.takes.take_settings import TakeSettings
from kinemime.workflows.generate import Generate
from kinemime.workflows.to_character import ToTake
from mathutils import Matrix
from numpy.testing import assert_allclose, assert_array_equal
from support.rig_builders import humanoid, play, walk

pytestmark = pytest.mark.usefixtures("addon", "one_thread")
ops = bpy.ops.kinemime
ELSEWHERE = Matrix.Translation((3, -2, 0)) @ Matrix.Rotation(2.0, 4, "Z")


def character(**build):
    body = humanoid("A", **build)
    return body.armature(ELSEWHERE, rolls=1), body.names


def joints(armature, names, frames):
    """Without the root, which is not on the body."""
    return play(armature, {key: name for key, name in names.items() if key != "root"}, frames).joints()


def values(action, times):
    curves = fcurves.all_curves(action)
    return {(curve.data_path, curve.array_index): [curve.evaluate(time) for time in times] for curve in curves}


def assert_seamless(played, seams):
    """No joint changes its speed more at a seam than joints do elsewhere. Seams are rows of `played`."""
    jolts = np.linalg.norm(np.diff(played, 2, axis=0), axis=-1).max(1)
    near = [row for seam in seams for row in (seam - 2, seam - 1)]
    assert jolts[near].max() <= np.delete(jolts, near).max()


def edit_by_hand(armature, names):
    """Sparse Bezier keys on a mapped and an unmapped bone, a modifier, and a property."""
    for curve in fcurves.curves_of(armature):
        if names["head"] in curve.data_path:
            curve.keyframe_points.clear()
    head, tail = armature.pose.bones[names["head"]], armature.pose.bones[names["left.tail.2"]]
    armature["mood"] = 0.0
    for frame, nod in ((1, 0), (9, 0.1), (17, 0.15), (30, 0.3), (55, -0.2), (63, -0.25), (72, 0)):
        head.rotation_quaternion = tail.rotation_quaternion = (1, nod, 0, 0)
        armature["mood"] = nod * 1.0
        for owner, path in ((head, "rotation_quaternion"), (tail, "rotation_quaternion"), (armature, '["mood"]')):
            owner.keyframe_insert(path, frame=frame)
    fcurves.curves_of(armature)[2].modifiers.new("NOISE").strength = 0.002


@pytest.mark.parametrize("root_motion", ["hips", "root"])
def test_a_retake_changes_only_its_range_and_keeps_the_take_it_started_from(root_motion):
    armature, names = character(extras=("tail",), twist="beside")
    for key, mode in (("hips", "ZXY"), ("left.forearm", "XYZ"), ("right.thigh", "AXIS_ANGLE")):
        armature.pose.bones[names[key]].rotation_mode = mode
    old = add.add(armature, walk(90), root_motion=root_motion).action
    edit_by_hand(armature, names)
    times, outside = np.arange(-5, 80, 0.25), np.r_[-5:24.1:0.25, 51:80:0.25]
    before, kept, played = values(old, times), values(old, outside), joints(armature, names, range(1, 73))

    ops.generate(prompt="a person waves", range=(25, 50), steps=10, seed=1)

    new, again = writer.assigned(armature), joints(armature, names, range(1, 73))
    assert new != old and old.use_fake_user and values(old, times) == before and new.frame_range[:] == (1, 72)
    for channel, now in values(new, outside).items():
        assert_allclose(now, kept.get(channel, now[0]), atol=1e-6, err_msg=str(channel))
    for channel, now in values(new, times).items():
        assert now == before[channel] or not ("mood" in channel[0] or names["left.tail.2"] in channel[0])
    assert_allclose(again[np.r_[:24, 50:72]], played[np.r_[:24, 50:72]], atol=1e-5)
    assert np.abs(again - played).max() > 0.1
    assert_seamless(again, [24, 50])
    between = joints(armature, names, [24.5, 50.5])
    steps = np.linalg.norm(again[[24, 50]] - again[[23, 49]], axis=-1).max(1)
    assert (np.linalg.norm(between - again[[23, 49]], axis=-1).max(1) < steps).all()  # No swing between frames.

    ops.take_again(same_seed=True)
    assert_allclose(joints(armature, names, range(1, 73)), again, atol=1e-4)


def test_same_seed_says_when_the_retaken_action_is_gone(addon):
    ops.generate(frames=20, steps=1)
    source = writer.assigned(bpy.context.object)
    ops.generate(range=(5, 10), steps=1)
    for is_gone in (False, True):
        if is_gone:
            bpy.data.actions.remove(source)
        ops.take_again(same_seed=True)
        assert any("may differ" in text for _, text in status.messages["motion"]) == is_gone


@pytest.mark.parametrize("interpolation", ["BEZIER", "LINEAR", "CONSTANT", "BOUNCE"])
@pytest.mark.parametrize("extrapolation", ["CONSTANT", "LINEAR"])
def test_a_curve_is_the_same_outside_a_splice_wherever_that_falls(interpolation, extrapolation):
    item, random = bpy.data.objects.new("Empty", None), np.random.default_rng(0)
    for first, last in ((2, 5), (5, 15), (11, 19), (13, 17), (14, 33), (35, 55), (41, 45), (50, 55), (2, 55)):
        item.animation_data_clear()
        for frame in (10, 20, 24, 31, 40):
            item.location.x = frame / 20 + random.normal()
            item.keyframe_insert("location", index=0, frame=frame)
        (curve,) = fcurves.curves_of(item)
        curve.extrapolation = extrapolation
        for key in curve.keyframe_points:
            key.interpolation = interpolation
        curve.update()
        step = 1 if interpolation == "BOUNCE" else 0.25
        outside = np.r_[-10 : first - 0.9 : step, last + 1 : 70 : step]
        before, new = [curve.evaluate(time) for time in outside], np.float32(random.normal(size=last + 1 - first))

        fcurves.splice(curve, first, new, before=True, after=True)

        assert_allclose([curve.evaluate(time) for time in outside], before, atol=2e-5, err_msg=f"{first} to {last}")
        assert_array_equal([curve.evaluate(frame) for frame in range(first, last + 1)], new)


def test_two_poses_and_a_gap_are_in_betweened_while_the_object_itself_travels():
    armature, names = character()
    for frame, ahead in ((0, 0), (40, 1.2)):
        armature.location.x = ahead
        armature.keyframe_insert("location", frame=frame)
    ends, directing = joints(armature, names, [0, 40]), bpy.context.scene.kinemime_directing
    directing.retake_first, directing.retake_last = 1, 39

    ops.retake(prompt="", steps=10, seed=1)

    assert_allclose(joints(armature, names, [0, 40]), ends, atol=1e-5)
    played = play(armature, names, range(41))
    assert np.linalg.norm(np.diff(played.joints(), axis=0), axis=-1).max() < 0.25
    assert max(np.ptp(played.head[f"{side}.foot"][:, 1]) for side in ("left", "right")) > 0.03  # The feet take steps.
    assert take_list.fits(take_list.active(bpy.context), armature)
    assert not writer.report(armature)["warnings"]


def test_a_retake_meets_the_directions_inside_its_range():
    armature, names = character(arms=0.8)
    add.add(armature, walk(90))
    for frame, kind in ((5, "waypoint"), (36, "left.hand")):
        bpy.context.scene.frame_set(frame)
        ops.direction_add(kind=kind)
    target = bpy.context.object
    target.location.z += 0.5

    ops.generate(range=(20, 55), seed=1)

    bpy.context.scene.frame_set(36)
    assert_allclose(armature.matrix_world @ armature.pose.bones[names["left.hand"]].head, target.location, atol=0.01)


def test_continuing_keeps_every_frame_and_carries_the_root_bone_on():
    armature, names = character()
    add.add(armature, walk(60), root_motion="root")
    before = joints(armature, names, range(1, 49))

    ops.continue_take(prompt="a person walks forward", seconds=2, steps=10, seed=1)

    played = play(armature, names, range(1, 97))
    assert writer.assigned(armature).frame_range[:] == (1, 96) and len(bpy.data.actions) == 2
    assert_allclose(played.joints()[:48, 1:], before, atol=1e-5)
    assert_seamless(played.joints(), [48])
    assert np.linalg.norm(played.head["root"][-1] - played.head["root"][47]) > 0.5
    assert np.abs(played.head["root"] - played.head["hips"])[:, ::2].max() < 0.15
    ops.take_again()
    assert writer.assigned(armature).frame_range[:] == (1, 96)


@pytest.mark.parametrize(("fps", "travel"), [(24, "hips"), (60, "root"), (30, "in_place")])
def test_a_loop_closes_on_the_rig_and_plays_on(addon, fps, travel):
    bpy.context.scene.render.fps, addon.root_motion = fps, travel
    armature, names = character(legs=0.7)

    ops.generate(loop=True, seconds=1.2, steps=10, seed=1)

    action = writer.assigned(armature)
    period = round(action.frame_range[1]) - 1
    played = joints(armature, names, range(1, 2 * period + 2))
    way = played[period, 0] - played[0, 0]
    assert action.use_cyclic and period == round(35 * fps / 30)
    assert_allclose(played[period:], played[: period + 1] + way, atol=1e-4)
    assert np.linalg.norm(way) < 1e-4 if travel == "in_place" else np.linalg.norm(way) > 0.4
    assert_seamless(played, [period + 1])

    if travel == "hips":
        ops.take_again(same_seed=True)
    ops.continue_take(seconds=1, steps=1)
    assert_allclose(joints(armature, names, range(1, period + 2)), played[: period + 1], atol=1e-4)
    assert writer.assigned(armature).frame_range[1] == period + 1 + fps


def test_blocking_on_rigifys_ik_controls_is_met_and_retaken_without_switching_them(addon):
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    rig, ends = bpy.context.object, {name: f"DEF-{name}" for name in ("spine.006", "hand.L", "foot.L", "foot.R")}
    for frame, effort in ((1, 0), (15, 1), (30, 0.2)):
        for name, way in (("hand_ik.L", (-0.2, -0.2, 0.4)), ("torso", (0, 0, -0.15))):
            rig.pose.bones[name].location = np.multiply(way, effort)
            rig.pose.bones[name].keyframe_insert("location", frame=frame)
    blocking, posed = writer.assigned(rig), joints(rig, ends, [1, 15, 30])

    ops.generate(prompt="", range=(16, 29), seed=1)
    assert_allclose(joints(rig, ends, [1, 15, 30]), posed, atol=1e-5)
    assert rig.pose.bones["thigh_parent.L"]["IK_FK"] == 0 and joints(rig, ends, range(1, 31))[:, 2:, 1].min() > 0.06

    take_list.assign(rig, blocking)
    ops.poses_from_keys()
    ops.generate(seed=1)
    assert_allclose(joints(rig, ends, [1, 15, 30]), posed, atol=0.005)


def test_a_clip_file_is_retaken_with_the_command_lines_flags(tmp_path):
    formats.write(walk(30), tmp_path / "walk.npz")

    ops.generate(redo=str(tmp_path / "walk.npz"), range=(10, 20), steps=1)

    assert writer.origin(take_list.active(bpy.context)).settings["redo"] == [10, 20]


def test_keys_beyond_an_actions_own_frame_range_stay():
    armature, names = character()
    action = add.add(armature, walk(45)).action
    action.use_frame_range, action.frame_range = True, (10, 25)
    before = joints(armature, names, [*range(1, 10), *range(26, 37)])

    ops.generate(range=(10, 25), steps=1)

    assert_allclose(joints(armature, names, [*range(1, 10), *range(26, 37)]), before, atol=1e-5)


def test_an_action_that_leaves_the_body_to_the_nla_is_refused():
    armature, names = character()
    add.add(armature, walk(30))
    ops.take_push()
    for frame in (1, 20):
        armature.pose.bones[names["head"]].keyframe_insert("rotation_quaternion", frame=frame)

    with pytest.raises(RuntimeError, match="Mute the track"):
        ops.generate(range=(5, 15))


def test_a_range_outside_the_action_is_refused_in_the_scenes_frames():
    armature, _ = character()
    assert not ops.retake.poll() and not ops.continue_take.poll()
    add.add(armature, walk(30))

    with pytest.raises(RuntimeError, match=r"Frames 20 to 40 cannot be retaken: the action has frames 1 to 24"):
        ops.generate(range=(20, 40))

    assert len(bpy.data.actions) == 1


@pytest.mark.parametrize("event", ["undo", "action", "rig"])
def test_a_retake_is_not_lost_when_things_change_during_the_job(event):
    armature, _ = character()
    old = add.add(armature, walk(30)).action
    bpy.ops.ed.undo_push()
    armature.location.x += 1
    bpy.ops.ed.undo_push()
    workflow = Generate(from_panel(bpy.context, {"steps": 1}), ToTake(armature, TakeSettings("retake", 8, 16)))
    clips = finish(workflow.run())

    bpy.ops.ed.undo() if event == "undo" else bpy.data.batch_remove([old if event == "action" else armature])
    warnings = workflow.finish(clips).warnings

    assert "redo" in writer.origin(take_list.active(bpy.context)).settings
    assert bool(warnings) == (event != "undo")
