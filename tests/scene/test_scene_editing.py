"""Edits of actions, generated and hand-made, on rigs of many builds."""

import bpy
import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError, animate, edit
from kinemime.edits.mirror import _swapped
from kinemime.motion import loops
from kinemime.motion.clip import noted
from kinemime.motion.splicing import part
from kinemime.scene.actions import fcurves, writer
from kinemime.scene.takes import take_list
from mathutils import Euler, Matrix
from numpy.testing import assert_allclose
from retarget.test_retarget_controls import DEFORM, rigify  # noqa: F401
from support.rig_builders import TO_BLENDER, empty_scene, humanoid, keyed_bones, play, walk
from support.sample_clips import sway

WALK = walk()
CYCLE = noted(loops.closed(part(WALK, slice(37)), cleanup=False), loop=True)
ops = bpy.ops.kinemime


@pytest.fixture(autouse=True)
def scene():
    return empty_scene()


def keys(action):
    return {(c.data_path, c.array_index): fcurves.column(c, "co").tolist() for c in fcurves.all_curves(action)}


def blocked(body, mode="XYZ", **options):
    """A rig with a few Bezier keys: it steps aside, turns, and lifts its left arm."""
    armature = body.armature(**options)
    for bone in armature.pose.bones:
        bone.rotation_mode = mode
    for frame, amount in ((1, 0.1), (17, 0.8), (45, -0.3)):
        for key in ("hips", "spine.2", "left.upper_arm", "left.forearm", "right.forearm", "right.thigh"):
            bone = armature.pose.bones[body.names[key]]
            bone.matrix_basis = Euler((0.5 * amount, 0.2 * amount, 0.3 * amount)).to_matrix().to_4x4()
            bone.keyframe_insert(
                {"QUATERNION": "rotation_quaternion", "AXIS_ANGLE": "rotation_axis_angle"}.get(mode, "rotation_euler"),
                frame=frame,
            )
        hips = armature.pose.bones[body.names["hips"]]
        hips.location.x = amount
        hips.keyframe_insert("location", index=0, frame=frame)
    return armature


def assert_mirrored(after, before):
    for key in before.head:
        assert_allclose(after.head[key], before.head[_swapped(key)] * [-1, 1, 1], atol=1e-4, err_msg=key)


@pytest.mark.parametrize(("mode", "rolls"), [("XYZ", None), ("QUATERNION", None), ("AXIS_ANGLE", None), ("ZXY", 3)])
def test_a_hand_made_action_is_mirrored_in_a_copy(mode, rolls):
    body = humanoid("A", twist="beside", extras=("hair",))
    armature = blocked(body, mode, rolls=rolls)
    own, before = writer.assigned(armature), play(armature, body.names)
    kept = keys(own)

    once = edit(armature, mirror=True)

    assert_mirrored(play(armature, body.names), before)
    assert rolls or max(map(len, keys(once).values())) == 3
    edit(armature, mirror=True)
    assert_allclose(play(armature, body.names).joints(), before.joints(), atol=1e-4)
    take_list.assign(armature, once)
    take_list.assign(armature, own)
    assert keys(own) == kept and own.use_fake_user
    assert_allclose(play(armature, body.names).joints(), before.joints(), atol=1e-6)


def test_the_objects_own_motion_is_mirrored_and_counts_as_travel():
    body = humanoid()
    armature = blocked(body)
    for frame, place in ((1, (0, 0, 0)), (45, (1, -2, 0))):
        armature.location, armature.rotation_euler.z = place, 0.01 * (frame - 1)
        armature.keyframe_insert("location", frame=frame)
        armature.keyframe_insert("rotation_euler", frame=frame)
    own, before = writer.assigned(armature), play(armature, body.names)

    edit(armature, mirror=True)
    assert_mirrored(play(armature, body.names), before)
    take_list.assign(armature, own)
    edit(armature, in_place=True)
    hips = play(armature, body.names).head["hips"]
    assert np.ptp(hips[:, 2]) < 0.4 and armature.location.length < 1e-6
    edit(armature, travel="hips")
    assert_allclose(play(armature, body.names).joints()[:, 1:], before.joints()[:, 1:], atol=1e-4)


def test_trimming_and_retiming_keep_the_users_keys_and_need_no_roles():
    body = humanoid()
    armature = blocked(body)
    before = play(armature, body.names)

    action = edit(armature, range=(9, 37), speed=2)

    assert action.frame_range[:] == (1, 15) and max(map(len, keys(action).values())) == 3
    assert_allclose(play(armature, body.names, range(1, 16)).joints(), before.joints()[8:37:2], atol=1e-4)


def test_a_generated_take_is_slowed_onto_whole_frames():
    body = humanoid()
    animate(armature := body.armature(), WALK)
    before = play(armature, body.names)

    action = edit(armature, speed=0.5)

    assert all(frame == round(frame) for points in keys(action).values() for frame, _ in points)
    assert_allclose(play(armature, body.names, range(1, 90, 2)).joints(), before.joints(), atol=1e-5)


@pytest.mark.parametrize("first", ["hips", "root", "in_place"])
def test_travel_is_switched_afterwards(first):
    body = humanoid()
    armature, seen = body.armature(Matrix.Rotation(1.0, 4, "Z")), {}
    for travel in ("hips", "root", "in_place"):
        animate(armature, CYCLE, root_motion=travel)
        seen[travel] = play(armature, body.names, range(1, 60))
    take = animate(armature, CYCLE, root_motion=first)

    for travel, wanted in seen.items():
        take_list.assign(armature, take)
        assert edit(armature, travel=travel).use_cyclic
        now = play(armature, body.names, range(1, 60))  # Past the end, where it repeats.
        away = now.joints()[:, 1:] - wanted.joints()[:, 1:]
        assert np.ptp(away, axis=(0, 1)).max() < 0.005 and np.abs(away).max() < 0.03
        assert (np.ptp(now.head["root"], axis=0).max() > 0.5) == (travel == "root")


def test_an_action_becomes_a_loop_at_the_characters_own_speed():
    body = humanoid(legs=0.7)
    animate(armature := body.armature(), walk(70), root_motion="root")

    action = edit(armature, loop=True, loop_speed=0.6)

    first, last = action.frame_range
    played = play(armature, body.names, [first + 2, last + 2])
    assert action.use_cyclic and np.ptp(played.head["root"][:, 2]) > 0.3
    assert_allclose(
        np.diff(played.joints(), axis=0)[0] * 30 / (last - first), [[0, 0, 0.6]] * len(body.names), atol=0.01
    )


def test_a_loop_stays_one_unless_an_edit_parts_its_ends():
    body = humanoid()
    take = animate(armature := body.armature(), CYCLE)

    assert edit(armature, mirror=True, speed=1.5, hands="fist", layer=sway(frames=1), parts="head").use_cyclic
    joints = play(armature, body.names, [3, 27]).joints()[:, 1:]
    assert_allclose(joints[1] - joints[0], np.broadcast_to(joints[1, 0] - joints[0, 0], joints[0].shape), atol=1e-4)
    take_list.assign(armature, take)
    assert not edit(armature, hands="fist", hands_range=(1, 5)).use_cyclic


@pytest.mark.parametrize(("pose", "rolls"), [("T", None), ("relaxed", 1), ("bent", 2)])
def test_a_fist_closes_on_any_rig_with_few_keys(pose, rolls):
    body = humanoid(pose)
    armature = blocked(body, rolls=rolls)
    own, before = keys(writer.assigned(armature)), play(armature, body.names)

    action = edit(armature, right_hand="fist", hands_range=(15, 35))

    after = play(armature, body.names)
    reach = [np.linalg.norm(each.head["right.middle.3"] - each.head["right.hand"], axis=-1) for each in (before, after)]
    assert (reach[1] < 0.55 * reach[0])[14:35].all() and np.allclose(reach[1][[0, -1]], reach[0][[0, -1]], atol=1e-5)
    palm = after.turn["right.hand"][20] @ np.cross(
        *(after.rest[f"right.{x}.1"] - after.rest["right.hand"] for x in ("index", "little"))
    )
    assert (after.head["right.middle.3"] - after.head["right.hand"])[20] @ palm > 0
    assert own.items() <= keys(action).items() and max(map(len, keys(action).values())) < 20


@pytest.mark.parametrize("kept", [{"middle": "Fingers"}, {"thumb": "Thumb", "index": "IndexFinger", "ring": "Finger"}])
@pytest.mark.parametrize("has_hand_bone", [True, False])
def test_every_finger_closes_on_a_mitten_and_where_they_hang_from_the_forearm(kept, has_hand_bone):
    body = humanoid()
    for key in [key for key in body.bones if key.count(".") == 2]:
        side, finger, place = key.split(".")
        body.names[key] = f"{kept.get(finger)}_0{place}_{side[0].upper()}"
        if finger not in kept:
            del body.bones[key], body.names[key]
        elif place == "1" and not has_hand_bone and finger != list(kept)[-1]:
            body.hang(key, f"{side}.forearm")
    body.names |= {"left.hand": "Hand_L", "right.hand": "Hand_R"}
    armature = body.armature()
    kinemime.animate(armature, walk(5))

    edit(armature, hands="fist")

    after = play(armature, body.names, range(1, 6))
    for finger in kept.keys() - {"thumb"}:
        assert np.linalg.norm(after.head[f"left.{finger}.3"] - after.head["left.hand"], axis=-1).max() < 0.085


def test_fingers_take_the_shown_pose_or_stay_unkeyed():
    body = humanoid()
    animate(armature := body.armature(), WALK)
    finger = armature.pose.bones[body.names["left.index.1"]]

    free = edit(armature, left_hand="none")
    assert finger.name not in keyed_bones(armature, free) and body.names["right.index.1"] in keyed_bones(armature, free)
    assert finger.rotation_quaternion.angle == 0
    finger.rotation_quaternion = wanted = Euler((0.7, 0, 0.2)).to_quaternion()
    edit(armature, left_hand="pose")
    finger.rotation_quaternion = 1, 0, 0, 0
    bpy.context.scene.frame_set(30)
    assert_allclose(finger.rotation_quaternion, wanted, atol=1e-4)


def prop_along(places):
    prop = bpy.data.objects.new("Prop", None)
    bpy.context.scene.collection.objects.link(prop)
    for frame, place in enumerate(places, 1):
        prop.location, prop.rotation_euler.z = TO_BLENDER @ place, 0.01 * frame
        prop.keyframe_insert("location", frame=frame)
        prop.keyframe_insert("rotation_euler", frame=frame)
    return prop


def test_a_hand_follows_a_prop_on_a_turned_and_scaled_rig():
    body = humanoid("A", twist="in line")
    armature = body.armature(Matrix.Translation((2, 1, 0)) @ Matrix.Rotation(2, 4, "Z") @ Matrix.Scale(1.5, 4), rolls=1)
    take, before = animate(armature, WALK), play(armature, body.names)
    places = 0.6 * before.head["left.hand"] + 0.4 * before.head["left.upper_arm"] + [0, 0.1, 0]
    prop = prop_along(places)
    prop.hide_viewport = True

    action = edit(armature, pin_left=prop, pin_range=(20, 30))

    after = play(armature, body.names)
    assert_allclose(after.head["left.hand"][19:30], places[19:30], atol=0.002)
    earlier = keys(take)
    changed = {path for (path, index), points in keys(action).items() if points != earlier.get((path, index))}
    assert changed and all(
        body.names["left.upper_arm"] in path or body.names["left.forearm"] in path for path in changed
    )
    take_list.assign(armature, take)
    edit(armature, pin_left=prop, pin_range=(20, 22), keep_offset=True)
    gaps = np.linalg.norm(play(armature, body.names).head["left.hand"] - places, axis=-1)[19:22]
    assert np.ptp(gaps) < 0.002 < 0.1 < gaps[0]


def test_rigify_in_ik_is_edited_through_its_own_controls(rigify):  # noqa: F811
    for frame, amount in ((1, 0.0), (20, 1.0), (45, 0.4)):
        for name, way in (("torso", (0.1, 0, -0.15)), ("hand_ik.L", (-0.3, -0.3, 0)), ("hand_ik.R", (0.3, -0.2, 0))):
            bone = rigify.pose.bones[name]
            bone.location = (
                (0.5 + amount / 2)
                * np.array(way)
                @ np.array(bone.bone.matrix_local.to_3x3() if bone.bone.use_local_location else np.eye(3))
            )
            bone.keyframe_insert("location", frame=frame)
        rigify.pose.bones["chest"].rotation_quaternion = Euler((0.3 * amount, 0, 0.2)).to_quaternion()
        rigify.pose.bones["chest"].keyframe_insert("rotation_quaternion", frame=frame)
    own, before = writer.assigned(rigify), play(rigify, DEFORM)

    edit(rigify, mirror=True)
    assert_mirrored(play(rigify, DEFORM), before)

    take_list.assign(rigify, own)
    places = before.head["left.upper_arm"] + [0.05, -0.1, 0.35]
    edit(rigify, pin_left=prop_along(places), pin_range=(20, 30))
    after = play(rigify, DEFORM)
    assert_allclose(after.head["left.hand"][19:30], places[19:30], atol=0.01)
    assert_allclose(after.head["right.hand"], before.head["right.hand"], atol=1e-5)

    take_list.assign(rigify, own)
    wanted = animate(rigify, layer := part(WALK, slice(9, 10))) and play(rigify, DEFORM, [1])
    take_list.assign(rigify, own)
    edit(rigify, layer=layer, parts="upper_body hips")
    after = play(rigify, DEFORM, [1])
    for ends in (("left.upper_arm", "left.forearm"), ("right.forearm", "right.hand")):
        assert abs(after.direction(*ends)[0, 1] - wanted.direction(*ends)[0, 1]) < 0.1

    take_list.assign(rigify, own)
    edit(rigify, stance=own, stance_frame=20)
    assert_allclose(play(rigify, DEFORM, [1, 45]).joints(), before.joints()[[19, 19]], atol=0.005)


def test_takes_on_another_body_share_their_stance_exactly():
    bpy.context.scene.render.fps = 24
    body = humanoid("A", legs=0.6, feet=1.5)
    armature, ends = body.armature(), []
    for clip in (WALK, sway(frames=40)):
        action = animate(armature, edit(clip, stance=WALK, stance_frame=9))
        joints = play(armature, body.names, action.frame_range).joints()[:, 1:]
        ends.extend(joints - joints[:, :1] * [1, 0, 1])

    assert_allclose(ends, np.broadcast_to(ends[0], np.shape(ends)), atol=1e-4)


def test_scripts_may_give_a_mesh_for_a_character_and_an_action_for_a_clip():
    body = humanoid()
    armature = body.armature()
    skin = bpy.data.objects.new("Skin", bpy.data.meshes.new("Skin"))
    skin.parent = armature

    take = animate(skin, WALK, name="Walk")

    assert (take.name, writer.assigned(armature)) == ("Walk", take)
    for source in (take, armature):
        assert np.ptp(kinemime.load(source).root_positions[:, 2]) == pytest.approx(
            np.ptp(WALK.root_positions[:, 2]), 0.1
        )
    settled = edit(WALK, stance=take, stance_frame=10)
    assert_allclose(settled.rotations[0], settled.rotations[-1], atol=1e-5)
    assert edit(skin, mirror=True) == writer.assigned(armature) != take
    with pytest.raises(TypeError, match="armature object, not Clip"):
        kinemime.reduce(WALK)


def test_a_pose_goes_onto_parts_of_a_rig_with_no_action():
    body = humanoid("down")
    armature = body.armature()

    edit(armature, layer=sway(frames=1), parts="left_arm")

    now = play(armature, body.names, [1])
    assert now.head["left.hand"][0, 1] > now.rest["left.hand"][1] + 0.3
    assert_allclose(now.head["right.hand"][0], now.rest["right.hand"], atol=1e-5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"range": (0, 20)}, "does not fit the take, whose frames are 1 to 45"),
        ({"speed": 0}, "must be more than 0"),
        ({"mirror": True, "hands": "fist"}, '"Rig" has no fingers on its left hand'),
        ({"range": (5, 30), "pin_left": "Cup"}, 'no object named "Cup"'),
        ({"stance": "Wag"}, 'No pose can be read from "Wag", which moves "Tail"'),
        ({"stance": "Nothing"}, 'no action named "Nothing"'),
        ({"travel": "feet"}, 'Travel cannot be "feet"'),
    ],
)
def test_bad_input_leaves_the_take_as_it_was(arguments, message):
    tail = type(body := humanoid(lacks=("fingers",)))()
    tail.chain("tail", None, np.linspace([0, 0, 0], [0, 0, 1], 4))
    tail.names = {key: key for key in tail.names}
    (other := tail.armature()).name = "Tail"
    other.pose.bones[0].keyframe_insert("rotation_quaternion")
    writer.assigned(other).name = "Wag"
    take = animate(armature := body.armature(), WALK)
    kept = keys(take), set(bpy.data.actions), set(bpy.data.objects)

    with pytest.raises(KinemimeError, match=message):
        edit(armature, **arguments)

    assert writer.assigned(armature) == take and (keys(take), set(bpy.data.actions), set(bpy.data.objects)) == kept


def test_each_button_adds_a_take_from_the_panels_settings(addon):
    body, options = humanoid(), bpy.context.scene.kinemime_editing
    armature = body.armature()
    options.layer = options.stance = animate(armature, sway(frames=20))
    take, before = animate(armature, WALK), play(armature, body.names).joints()
    options.first, options.last, options.use_range, options.target = 10, 13, True, "other"
    addon.root_motion = "in_place"

    for button in (
        ops.mirror,
        ops.trim,
        ops.retime,
        ops.set_travel,
        ops.layer,
        ops.apply_stance,
        ops.shape_hands,
        ops.pin_hand,
    ):
        take_list.assign(armature, take)
        assert button() == {"FINISHED"} and take_list.active(bpy.context) not in (take, None)
        assert np.abs(play(armature, body.names).joints() - before).max() > 0.01, button
    with pytest.raises(RuntimeError, match="must be more than 0"):
        ops.retime(speed=-1)


def test_generate_heeds_the_gait_the_stance_the_hands_and_the_parts(addon, one_thread):
    bpy.context.scene.render.fps = 30
    body, options = humanoid(legs=0.6), bpy.context.scene.kinemime_editing
    armature = blocked(body)
    own, stance = writer.assigned(armature), play(armature, body.names, [1]).joints()[:, 1:]

    ops.generate(prompt="a person walks", loop=True, speed=0.5, direction="right", hands="none", seed=1)
    hips = play(armature, body.names, [1, 30]).head["hips"]
    assert_allclose((hips[1] - hips[0]) * 30 / 29, [-0.5, 0, 0], atol=0.01)
    assert body.names["left.index.1"] not in keyed_bones(armature, writer.assigned(armature))

    options.use_stance, options.stance = True, own
    ops.generate(prompt="a person waves", seed=1)
    first = play(armature, body.names, range(1, 31)).joints()[:, 1:]
    assert_allclose(
        first[[0, -1]] - first[[0, -1], :1] * [1, 0, 1], stance[[0, 0]] - stance[0, 0] * [1, 0, 1], atol=1e-3
    )
    ops.take_again(same_seed=True)
    assert_allclose(play(armature, body.names, range(1, 31)).joints()[:, 1:], first, atol=2e-3)

    take_list.assign(armature, own)
    options.use_parts, options.parts = True, {"right_arm"}
    ops.generate(prompt="a person waves with the right hand", seed=1)
    new = keys(writer.assigned(armature))
    earlier = keys(own)
    changed = {path for (path, index), points in new.items() if points != earlier.get((path, index))}
    arm = [body.names[f"right.{name}"] for name in ("shoulder", "upper_arm", "forearm", "hand")]
    assert {path.split('"')[1] for path in changed} == set(arm)


def test_a_retake_of_an_arm_can_close_its_hand(addon, one_thread):
    body = humanoid()
    armature = blocked(body)
    finger, own = body.names["right.index.1"], writer.assigned(armature)

    with pytest.raises(RuntimeError, match='"Only Some Frames" 1 99 does not fit'):
        ops.generate(prompt="a person punches", parts="right_arm", right_hand="fist", hands_range=(1, 99))
    assert list(bpy.data.actions) == [own]
    ops.generate(prompt="a person punches", parts="right_arm", right_hand="fist", seed=1)

    assert finger in keyed_bones(armature, writer.assigned(armature)) - keyed_bones(armature, own)
    assert armature.pose.bones[finger].matrix_basis.to_quaternion().angle > 1


def test_a_transfer_takes_the_flags_of_the_command(addon, tmp_path):
    bpy.context.scene.render.fps, body = 30, humanoid()
    armature = body.armature()
    kinemime.save(WALK, path := tmp_path / "walk.npz")
    animate(armature, edit(WALK, range=(10, 30), mirror=True))
    wanted = play(armature, body.names, range(1, 22)).joints()

    ops.retarget(clip=str(path), range=(10, 30), mirror=True)
    assert tuple(writer.assigned(armature).frame_range) == (1, 21)
    assert_allclose(play(armature, body.names, range(1, 22)).joints(), wanted, atol=1e-4)

    ops.retarget(clip=str(path), speed=2, pin_right="-0.2 1.3 0.3", pin_range=(0, 4))
    assert tuple(writer.assigned(armature).frame_range) == (1, 23)
    assert_allclose(play(armature, body.names, range(1, 6)).head["right.hand"], [[-0.2, 1.3, 0.3]] * 5, atol=2e-3)


def test_the_command_line_pins_and_shapes_on_the_rig_itself(tmp_path):
    from kinemime.cli import main

    body = humanoid("A", arms=0.8)
    body.armature()
    places = np.linspace([0.2, 1.2, 0.3], [0.2, 1.2, 1.4], 45)
    prop_along(places)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "rig.blend"))
    kinemime.save(WALK, tmp_path / "walk.npz")
    flags = ["--rig", str(tmp_path / "rig.blend"), "--pin-left", "Prop", "--hands", "none"]

    assert main(["convert", str(tmp_path / "walk.npz"), "-o", str(tmp_path / "out.blend"), *flags]) == 0

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "out.blend"))
    armature = bpy.data.objects["Rig"]
    assert_allclose(play(armature, body.names).head["left.hand"], places, atol=0.002)
    assert body.names["left.index.1"] not in keyed_bones(armature, writer.assigned(armature))
