"""The solve, judged by what Blender evaluates."""

from dataclasses import replace

import bpy
import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion.clip import Clip, with_fingers
from kinemime.motion.rotations import about, angles_between, inverse, twist_angles, unit
from kinemime.motion.skeleton import built_in
from kinemime.retarget.roles.bone_map import BoneMap
from kinemime.scene.rigs import lookup, mannequin
from kinemime.scene.takes import add
from mathutils import Matrix
from numpy.testing import assert_allclose
from support.rig_builders import (
    POSES,
    SIDES,
    X,
    Y,
    Z,
    assert_walks,
    degrees,
    empty_scene,
    humanoid,
    keyed_bones,
    play,
    walk,
)
from support.sample_clips import sway

WALK = walk()
pytestmark = pytest.mark.usefixtures("scene")


@pytest.fixture
def scene():
    return empty_scene()


def moved(body, clip=WALK, matrix=None, rolls=None, **options):
    armature = body.armature(matrix, rolls)
    add.add(armature, clip, **options)
    return play(armature, body.names, range(1, clip.frames + 1))


def source(name):
    return WALK.world_rotations[:, WALK.skeleton.names.index(name)]


def map_of(body, **changes):
    return BoneMap({role: body.names[role] for role in body.roles}, **changes)


@pytest.mark.parametrize("pose", POSES)
def test_the_rest_pose_and_the_bones_axes_do_not_change_the_motion(pose):
    plain, other = moved(humanoid()), moved(humanoid(pose), rolls=1)

    assert_walks(other, WALK)
    for key in ("left.shin", "right.forearm", "left.index.2", "right.thumb.3", "head"):
        assert_allclose(other.head[key], plain.head[key], atol=0.002, err_msg=key)  # 2 mm


@pytest.mark.parametrize("pose", ["T", "A", "bent"])
def test_elbows_and_knees_bend_only_about_their_hinges(pose):
    played = moved(humanoid(pose), rolls=2)

    elbow = about(Z, -np.radians(POSES[pose][0])) @ Y
    for upper, lower, hinge in (("left.upper_arm", "left.forearm", elbow), ("right.thigh", "right.shin", X)):
        assert degrees(played.turn[upper] @ hinge, played.turn[lower] @ hinge).max() < 1
        assert np.ptp(angles_between(played.turn[upper], played.turn[lower])) > 0.5


@pytest.mark.parametrize(
    "build",
    [
        {"legs": 0.45, "feet": 1.2, "spine": 1, "neck": 0, "lacks": ("shoulders", "fingers")},
        {"legs": 1.5, "arms": 1.3, "spine": 8, "neck": 3, "lacks": ("toes", "root")},
        {"twist": "in line", "extras": ("hair", "skirt", "tail", "ik", "ends")},
    ],
)
def test_any_build_walks_on_the_floor(build):
    assert_walks(moved(humanoid("A", **build)), WALK)


@pytest.mark.parametrize(
    ("matrix", "heading"),
    [
        (Matrix.Translation((3, -2, 1)) @ Matrix.Rotation(2, 4, "Z") @ Matrix.Scale(40, 4), 2),
        (Matrix.Rotation(np.pi, 4, "Z") @ Matrix.Scale(0.01, 4), np.pi),
    ],
)
def test_a_rig_walks_from_where_it_stands_the_way_it_faces(matrix, heading):
    played = moved(humanoid("A"), matrix=matrix)

    assert_walks(played, WALK, heading)
    assert np.linalg.norm((played.head["hips"][0] - played.rest["hips"])[::2]) < 0.05 * matrix.median_scale


def test_a_rig_on_its_back_stands_up_and_its_object_stays():
    body, matrix = humanoid(), Matrix.Rotation(np.pi / 2, 4, "X") @ Matrix.Scale(0.01, 4)

    assert_walks(moved(body, matrix=matrix), WALK, floor=0.0008)
    assert_allclose(bpy.context.object.matrix_world, matrix, atol=1e-8)


def test_a_mirrored_object_does_not_mirror_the_motion():
    plain, mirrored = moved(humanoid("A")), moved(humanoid("A"), matrix=Matrix.Scale(-1, 4, (1, 0, 0)))

    assert_allclose(mirrored.head["right.index.3"], plain.head["left.index.3"], atol=1e-4)


def test_toes_bend_out_of_the_floor_and_droop_in_the_air():
    rotations = WALK.rotations.copy()
    rotations[:, WALK.skeleton.names.index("LeftToeBase")] = about(X, 0.5)

    played = moved(humanoid(), replace(WALK, rotations=rotations), rolls=3)

    along = played.turn["left.toe"] @ (0.06 * Z)
    heights = (played.head["left.toe"] + along - played.rest["left.toe"])[:, 1]
    assert heights.min() > -0.001  # 1 mm
    assert degrees(along[heights.argmax()], Z) == pytest.approx(np.degrees(0.5), abs=0.5)


def test_a_steeper_foot_stays_planted_while_the_clips_rolls():
    rotations, joint = WALK.rotations.copy(), WALK.skeleton.names.index
    roll = about(unit(WALK.skeleton.offsets[joint("LeftToeBase")]), 0.3 * np.sin(np.arange(WALK.frames) / 3))
    rotations[:, joint("LeftFoot")] = rotations[:, joint("LeftFoot")] @ roll

    played = moved(humanoid(feet=0.6), replace(WALK, rotations=rotations))

    held = WALK.contacts[1:, 0] & WALK.contacts[:-1, 0]
    for key in ("left.foot", "left.toe"):
        assert np.linalg.norm(np.diff(played.head[key], axis=0), axis=-1)[held].max() < 1e-4  # 0.1 mm a frame
    assert angles_between(played.turn["left.foot"][:-1][held], np.eye(3)).max() > 0.2


def test_the_floor_is_the_rest_poses_and_not_the_first_frames():
    lifted = WALK.root_positions + np.outer(np.arange(WALK.frames) < 5, 0.3 * Y)
    contacts = WALK.contacts & (np.arange(WALK.frames) >= 5)[:, None]

    played = moved(humanoid(), replace(WALK, root_positions=lifted, contacts=contacts))

    heights = played.head["left.foot"][:, 1] - played.rest["left.foot"][1]
    assert heights[0] == pytest.approx(0.3, abs=0.01)
    assert np.abs(heights[contacts[:, 0]]).max() < 0.002


def test_palms_and_fingers_follow_the_source():
    played = moved(humanoid("relaxed"), rolls=3)

    joints = dict(zip(WALK.skeleton.names, WALK.positions.swapaxes(0, 1), strict=True))
    for side in SIDES:
        hand = f"{side.title()}Hand"
        assert degrees(played.direction(f"{side}.little.1", f"{side}.index.1"), source(hand) @ Z).max() < 5
        for ours, theirs, first in (("thumb", "Thumb", 1), ("index", "Index", 2), ("little", "Pinky", 2)):
            for place in (0, 1):
                wanted = joints[f"{hand}{theirs}{first + place + 1}"] - joints[f"{hand}{theirs}{first + place}"]
                found = played.direction(f"{side}.{ours}.{place + 1}", f"{side}.{ours}.{place + 2}")
                assert degrees(found, wanted).max() < 0.2


def test_fingers_stay_unkeyed_when_the_source_has_none():
    body = humanoid()
    armature = body.armature()

    take = add.add(armature, sway("smplx"))

    assert body.names["left.hand"] in keyed_bones(armature, take.action)
    assert body.names["left.index.1"] not in keyed_bones(armature, take.action)
    assert take.report.at_rest == ("left fingers", "right fingers")


@pytest.mark.parametrize("twist", ["beside", "in line"])
def test_twist_bones_take_their_share(twist):
    played = moved(humanoid(twist=twist))

    def roll(first, second):
        return twist_angles(inverse(played.turn[first]) @ played.turn[second], X)

    assert np.ptp(roll("left.forearm", "left.hand")) > 2.3
    assert_allclose(roll("left.forearm", "left.forearm.twist"), roll("left.forearm", "left.hand") / 2, atol=0.01)
    whole = twist_angles(inverse(source("LeftShoulder")) @ source("LeftArm"), X)
    share = 1 if twist == "in line" else 0.5  # In line, it carries the elbow, and the bone above it does not roll.
    assert np.ptp(whole) > 0.5
    assert_allclose(roll("left.shoulder", "left.upper_arm.twist"), share * whole, atol=0.01)


def test_twist_bones_turn_when_the_source_is_the_same_skeleton_without_them():
    add.add(plain := humanoid().armature(), WALK)
    body = humanoid(twist="beside")
    body.names |= {key: key for key in body.names} | humanoid().names

    played = moved(body, lookup.read_clip(plain))

    whole, half = (
        twist_angles(inverse(played.turn["left.forearm"]) @ played.turn[key], X)
        for key in ("left.hand", "left.forearm.twist")
    )
    assert np.ptp(whole) > 2.3
    assert_allclose(half, whole / 2, atol=0.01)


@pytest.mark.parametrize("bones", [2, 3, 7])
def test_a_bow_is_spread_over_the_whole_spine(bones):
    played = moved(humanoid(spine=bones))

    keys = ["hips", *(f"spine.{place + 1}" for place in range(bones))]
    leans = np.array([degrees(played.turn[key][-1] @ Y, Y) for key in keys])
    assert_allclose(played.turn[keys[-1]], source("Chest"), atol=1e-4)
    assert_allclose(played.turn["head"], source("Head"), atol=1e-4)
    assert np.diff(leans).min() > -0.01
    assert np.diff(leans).max() < 0.85 * leans[-1]


def test_every_hinge_of_g1_counts():
    g1 = built_in("g1")
    rotations = np.tile(np.eye(3), (2, len(g1), 1, 1))
    for name, axis in (("left_hip_yaw", Y), ("left_ankle_pitch", X), ("waist_yaw", Y), ("left_wrist_yaw", Y)):
        rotations[1, g1.names.index(f"{name}_skel")] = about(axis, 0.4)
    clip = Clip(g1, rotations, np.tile(1.2 * Y, (2, 1)), np.zeros((2, 4), bool))

    played = moved(humanoid(), clip)

    for key, joint in (("left.foot", "left_ankle_roll"), ("head", "waist_pitch"), ("left.hand", "left_wrist_yaw")):
        turn = played.turn[key][1] @ played.turn[key][0].T
        assert_allclose(turn, clip.world_rotations[1, g1.names.index(f"{joint}_skel")], atol=1e-4)
    assert np.degrees(twist_angles(played.turn["left.thigh"][1], Y)) == pytest.approx(23, abs=4)


@pytest.mark.parametrize("skeleton", ["soma30", "soma77", "g1", "smplx"])
def test_the_mannequin_does_exactly_what_the_clip_says_and_gives_it_back(scene, skeleton):
    clip = sway(skeleton) if skeleton != "soma30" else with_fingers(sway(skeleton))
    armature = mannequin.add(scene, built_in(skeleton))

    add.add(armature, clip)

    played = play(armature, {name: name for name in clip.skeleton.names}, range(1, clip.frames + 1))
    assert_allclose(played.joints(), clip.positions, atol=2e-5)
    again = lookup.read_clip(armature)
    assert again.skeleton is clip.skeleton
    assert_allclose(again.rotations, clip.rotations, atol=1e-4)
    assert_allclose(again.root_positions, clip.root_positions, atol=2e-5)


def test_feet_on_the_root_and_arms_on_nothing_stay_on_the_body():
    body = humanoid(extras=())
    body.add("breast", "root", [0.1, 1.3, 0.1], [0.1, 1.3, 0.2], role=False)
    for side in SIDES:
        for part in ("foot", "thigh", "shoulder", "upper_arm"):
            body.hang(f"{side}.{part}", "root")

    played = moved(body)

    assert_allclose(played.joints()[:, :-1], moved(humanoid()).joints(), atol=1e-4)
    assert np.ptp(np.linalg.norm(played.head["breast"] - played.head["spine.3"], axis=-1)) < 0.01


def test_limbs_that_end_without_hands_and_feet_work():
    body = humanoid(lacks=("fingers", "toes"))
    for key in ("left.hand", "right.hand", "left.foot", "right.foot"):
        del body.bones[key], body.names[key]

    played = moved(body)

    tips = played.head["left.shin"] + played.turn["left.shin"] @ (-0.42 * Y)
    assert np.abs(tips[WALK.contacts[:, 0], 1] - 0.08).max() < 0.002
    assert degrees(played.turn["left.forearm"] @ X, source("LeftForeArm") @ X).max() < 0.2


def test_root_motion_moves_the_root_and_not_the_body():
    on_hips, on_root = moved(humanoid()), moved(humanoid(), root_motion="root")

    assert_allclose(on_root.joints()[:, 1:], on_hips.joints()[:, 1:], atol=1e-4)
    assert_allclose(on_hips.head["root"], 0, atol=1e-6)
    assert_allclose(on_root.head["root"], on_root.head["hips"] * [1, 0, 1], atol=0.01)


def test_the_root_stays_level_and_keeps_its_heading_through_a_forward_roll():
    rotations = WALK.rotations.copy()
    rotations[:, 0] = about(Y, 0.7) @ about(X, np.linspace(0, 2 * np.pi, WALK.frames)) @ about(Z, 0.05)

    root = moved(humanoid(), replace(WALK, rotations=rotations), root_motion="root").turn["root"]

    assert_allclose(root @ Y, np.tile(Y, (WALK.frames, 1)), atol=1e-5)
    assert degrees(root @ Z, about(Y, 0.7) @ Z).max() < 5


def test_root_motion_without_a_root_says_so():
    report = add.add(humanoid(lacks=("root",)).armature(), WALK, root_motion="root").report

    assert "no root bone" in report.warnings[0]


def test_in_place_takes_the_travel_away_and_keeps_the_pose():
    travelling, still = moved(humanoid()), moved(humanoid(), root_motion="in_place")

    assert np.abs(still.head["hips"][:, ::2]).max() < 0.04
    assert np.ptp(still.head["hips"][:, 0]) > 0.02  # The sway.
    assert_allclose(*(each.head["left.hand"] - each.head["hips"] for each in (still, travelling)), atol=1e-5)


def test_hips_that_are_connected_to_the_root_still_travel():
    body = humanoid()
    body.bones["root"] = None, np.zeros(3), body.bones["hips"][1]
    armature = body.armature()
    bpy.ops.object.mode_set(mode="EDIT")
    armature.data.edit_bones[body.names["hips"]].use_connect = True
    bpy.ops.object.mode_set(mode="OBJECT")

    add.add(armature, WALK)

    assert_walks(play(armature, body.names), WALK)


def test_bones_that_do_not_inherit_rotation_or_local_location_work():
    body = humanoid("A")
    armature = body.armature(rolls=4)
    for key in ("hips", "head", "left.upper_arm", "right.foot"):
        bone = armature.data.bones[body.names[key]]
        bone.use_inherit_rotation = bone.use_local_location = False

    add.add(armature, WALK, root_motion="root")

    assert_allclose(play(armature, body.names).joints()[:, 1:], moved(body).joints()[:, 1:], atol=1e-4)


def test_an_offset_turns_a_bone_about_its_own_axes():
    body = humanoid()
    plain, tilted = moved(body), moved(body, bone_map=map_of(body, offsets={"head": (0, 20, 0)}))

    assert_allclose(tilted.turn["head"], plain.turn["head"] @ about(Y, np.radians(20)), atol=1e-4)


def test_arm_spacing_holds_both_arms_out():
    body = humanoid()
    plain, bulky = moved(body), moved(body, bone_map=map_of(body, arm_spacing=15))

    for side, sign in SIDES.items():
        ends = f"{side}.upper_arm", f"{side}.forearm"
        assert degrees(bulky.direction(*ends), plain.direction(*ends)).mean() == pytest.approx(12, abs=2)
        assert (sign * (bulky.head[f"{side}.hand"] - plain.head[f"{side}.hand"])[:, 0]).min() > 0.03


@pytest.mark.parametrize(("arms", "spacing"), [(0.7, 0), (1.5, 0), (1, 25)])
def test_hands_that_touch_in_the_clip_touch_on_other_proportions(arms, spacing):
    rotations, closing = WALK.rotations.copy(), np.interp(np.arange(45), [10, 30], [0, 1])
    for side, sign in (("Left", 1), ("Right", -1)):
        upper, lower, hand = (WALK.skeleton.names.index(side + name) for name in ("Arm", "ForeArm", "Hand"))
        rotations[:, upper] = about(X, 0.7) @ about(Y, -sign * 1.3)
        rotations[:, lower], rotations[:, hand] = about(Y, -sign * 0.88 * closing), np.eye(3)
    clip, body = replace(WALK, rotations=rotations), humanoid(arms=arms)
    left, right = (clip.positions[-1, clip.skeleton.names.index(f"{side}HandMiddle2")] for side in ("Left", "Right"))

    report = add.add(armature := body.armature(), clip, bone_map=map_of(body, arm_spacing=spacing)).report

    played = play(armature, body.names)
    assert np.linalg.norm(left - right) < 0.1
    assert_allclose(played.head["left.middle.1"][-1] - played.head["right.middle.1"][-1], left - right, atol=0.02)
    assert angles_between(played.turn["left.forearm"][1:], played.turn["left.forearm"][:-1]).max() < np.radians(8)
    assert report.warnings == ()


def test_wide_arm_spacing_is_no_fault():
    body = humanoid()

    report = add.add(body.armature(), WALK, bone_map=map_of(body, arm_spacing=40)).report

    assert report.limb_match < 0.92
    assert report.warnings == ()


def test_a_rig_that_is_no_humanoid_moves_by_a_map_made_by_hand():
    body = humanoid()
    body.bones = {key: bone for key, bone in body.bones.items() if not key.startswith(("left", "right"))}
    body.names = {key: body.names[key] for key in body.bones}
    body.roles &= body.bones.keys()
    armature = body.armature()
    with pytest.raises(KinemimeError, match="not a humanoid"):
        lookup.check(armature)

    take = add.add(armature, WALK, bone_map=map_of(body))

    played = play(armature, body.names)
    assert_allclose(played.turn["head"], source("Head"), atol=1e-4)
    assert unit(played.head["hips"][-1] - played.head["hips"][0]) @ Z > 0.99
    assert "left arm is not mapped" in take.report.warnings[0]


def test_the_report_has_the_figures_that_blender_shows():
    body = humanoid("A", legs=0.6)
    armature = body.armature()

    report = add.add(armature, WALK).report

    played = play(armature, body.names)
    pelvis = (played.head["left.thigh"] + played.head["right.thigh"])[:, ::2] / 2
    assert report.distance_m == pytest.approx(np.linalg.norm(np.diff(pelvis, axis=0), axis=-1).sum(), abs=0.001)
    assert report.rest_correction_deg == pytest.approx(45, abs=0.1)
    assert abs(report.lowest_toe_cm) < 0.1 and report.foot_slide_cm_s < 0.1 and report.limb_match > 0.99
    assert (report.warnings, report.at_rest, len(report.mapped)) == ((), (), 14)


def test_the_report_warns_of_a_limb_that_is_off():
    body = humanoid()

    report = add.add(body.armature(), WALK, bone_map=map_of(body, offsets={"left.forearm": (50, 0, 0)})).report

    assert report.warnings == (
        "left.forearm is about 50 degrees off the source. Check its bone and its offset in the map.",
    )
