"""What takes write over, and give back."""

import bpy
import pytest
from kinemime.retarget.roles.bone_map import BoneMap
from kinemime.scene.takes import add, take_list
from mathutils import Matrix
from numpy.testing import assert_allclose
from support.rig_builders import assert_walks, empty_scene, humanoid, play, walk

WALK, BODY = walk(), humanoid("A")


@pytest.fixture
def armature():
    empty_scene()
    return BODY.armature()


def bone(armature, role):
    return armature.pose.bones[BODY.names[role]]


def joints(armature, frame=1):
    return play(armature, BODY.names, [frame]).joints()


def own_action(armature):
    arm = bone(armature, "left.upper_arm")
    arm.rotation_quaternion = 0.9, 0.3, 0, 0
    arm.keyframe_insert("rotation_quaternion", frame=1)
    bone(armature, "right.thigh").rotation_quaternion = 0.9, 0, 0.2, 0
    bone(armature, "spine.1").location.x = 0.05
    return armature.animation_data.action


def test_deleting_the_last_take_gives_back_the_users_action_and_pose(armature, tmp_path):
    own, pose = own_action(armature), joints(armature)
    for _ in range(2):
        add.add(armature, WALK)
        assert_walks(play(armature, BODY.names), WALK)
    own.name = "Renamed"
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "rig.blend"))
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "rig.blend"))
    armature = bpy.data.objects["Rig"]

    take_list.delete(armature, armature.animation_data.action)
    assert_walks(play(armature, BODY.names), WALK)
    take_list.delete(armature, armature.animation_data.action)

    assert armature.animation_data.action.name == "Renamed"
    assert_allclose(joints(armature), pose, atol=1e-6)


@pytest.mark.parametrize("record", [None, "", '{"version": 2}'])
def test_a_character_goes_back_to_rest_and_not_to_another_characters_take(armature, record):
    rest, take = joints(armature), add.add(armature, WALK).action
    add.add(BODY.armature(), WALK)
    if record is not None:
        take["kinemime_earlier"] = record
    joints(armature, 40)

    take_list.delete(armature, take)

    assert armature.animation_data.action is None
    assert_allclose(joints(armature), rest, atol=1e-6)


def test_an_action_that_keys_few_bones_gives_its_old_poses_and_switches(armature):
    own, pose, hips = own_action(armature), joints(armature), bone(armature, "hips")
    hips["IK.FK"] = 0.25
    roles = {role: BODY.names[role] for role in BODY.roles}
    add.add(armature, WALK, bone_map=BoneMap(roles, switches={hips.name: {"IK.FK": 1}}))
    joints(armature, 40)
    assert hips["IK.FK"] == 1

    take_list.assign(armature, own)

    assert hips["IK.FK"] == 0.25
    assert_allclose(joints(armature), pose, atol=1e-6)


def test_live_ik_is_off_in_each_take_and_on_again_after_the_last(armature):
    constraint = bone(armature, "left.shin").constraints.new("IK")
    constraint.target, constraint.chain_count = bpy.data.objects.new("Target", None), 2
    bpy.context.scene.collection.objects.link(constraint.target)
    made = [add.add(armature, WALK).action for _ in range(2)]

    for take in reversed(made):
        joints(armature)
        assert constraint.influence == 0
        take_list.delete(armature, take)

    assert constraint.influence == 1


def test_a_pose_scale_stays_on_end_bones_and_elsewhere_is_named_and_comes_back(armature):
    sizes = {"head": 1.25, "left.hand": 1.5, "hips": 0.5}
    for role, size in sizes.items():
        bone(armature, role).scale = (size,) * 3

    for _ in range(2):
        (warning,) = add.add(armature, WALK).report.warnings
        joints(armature, 2)
        assert f'scale of "{BODY.names["hips"]}" would' in warning
        assert [bone(armature, role).scale.x for role in sizes] == [1.25, 1.5, 1]
    for _ in range(2):
        take_list.delete(armature, armature.animation_data.action)

    assert {role: bone(armature, role).scale.x for role in sizes} == sizes


def test_a_scale_that_the_users_own_action_animates_is_not_kept(armature):
    head = bone(armature, "head")
    head.scale = 2, 2, 2
    head.keyframe_insert("scale", frame=1)

    assert add.add(armature, WALK).report.warnings == ()

    joints(armature, 2)
    assert head.scale.x == 1


@pytest.mark.parametrize(("size", "warns"), [((1, 1, 1.25), True), ((2, 2, 2.01), False), ((-1, 1, 1), False)])
def test_an_uneven_object_scale_is_warned_of(armature, size, warns):
    armature.matrix_world = Matrix.Diagonal((*size, 1))

    assert any("Apply the scale" in warning for warning in add.add(armature, WALK).report.warnings) == warns
