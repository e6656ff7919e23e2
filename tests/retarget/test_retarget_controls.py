"""Rigs that move through controls and constraints."""

from dataclasses import replace

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
import numpy as np
import pytest
from kinemime.motion.rotations import about, angles_between
from kinemime.retarget.roles.bone_map import BoneMap
from kinemime.retarget.roles.detect import detect
from kinemime.scene.rigs import armatures, lookup
from kinemime.scene.takes import add
from mathutils import Matrix
from numpy.testing import assert_allclose
from support.rig_builders import SIDES, assert_walks, empty_scene, humanoid, keyed_bones, play, walk

WALK = walk()
DEFORM = {
    f"{side}.{part}": f"DEF-{part}.{side[0].upper()}"
    for side in SIDES
    for part in ("upper_arm", "forearm", "hand", "thigh", "shin", "foot", "toe")
} | {"hips": "DEF-spine", "head": "DEF-spine.006"}


@pytest.fixture
def rigify():
    empty_scene()
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    rig = bpy.context.object
    rig_id = rig.data["rig_id"]
    yield rig
    for kind in bpy.types.Operator.__subclasses__() + bpy.types.Panel.__subclasses__():
        if rig_id in getattr(kind, "bl_idname", "") and kind.is_registered:
            bpy.utils.unregister_class(kind)


def switches(rig):
    return [rig.pose.bones[f"{limb}_parent.{side}"] for limb in ("thigh", "upper_arm") for side in "LR"]


@pytest.mark.parametrize("root_motion", ["hips", "root"])
def test_rigify_follows_through_its_controls_alone(rigify, root_motion):
    rigify.pose.bones["chest"].rotation_quaternion = (0.9, 0.4, 0, 0)  # Left over from the user's own posing.
    rigify.pose.bones["thigh_parent.L"]["FK_limb_follow"] = 1.0
    rigify.update_tag()

    take = add.add(rigify, WALK, root_motion=root_motion)

    played = play(rigify, DEFORM)
    assert_walks(played, WALK)
    assert_allclose(played.turn["head"], WALK.world_rotations[:, WALK.skeleton.names.index("Head")], atol=1e-3)
    assert take.report.warnings == ()
    assert not [name for name in keyed_bones(rigify, take.action) if name.startswith(("DEF-", "ORG-", "MCH-"))]
    assert [bone["IK_FK"] for bone in switches(rigify)] == [0.0] * 4

    rigify.animation_data.action = None
    for bone in rigify.pose.bones:
        bone.matrix_basis = Matrix()
    assert_allclose(play(rigify, DEFORM, [9]).joints()[0], list(played.rest.values()), atol=1e-4)


def test_rigifys_limbs_arrive_in_their_own_modes_with_the_same_pose(rigify):
    knee = WALK.skeleton.names.index("LeftShin")
    bowed = replace(WALK, rotations=WALK.rotations.copy())
    bowed.rotations[:, knee] = about(np.eye(3)[2], 0.2) @ bowed.rotations[:, knee]  # No hinge can do that.
    played, things = [], (len(bpy.data.scenes), len(bpy.data.objects), len(bpy.data.armatures))

    for modes, poles in (([1, 1, 1, 1], False), ([0, 0, 1, 0], False), ([0, 1, 0, 0], True)):
        bpy.context.view_layer.update()
        for bone, mode in zip(switches(rigify), modes, strict=True):
            bone["IK_FK"], bone["pole_vector"] = float(mode), poles
        rigify.update_tag()
        assert add.add(rigify, bowed).report.warnings == ()
        played.append(play(rigify, DEFORM))
        assert [bone["IK_FK"] for bone in switches(rigify)] == modes

    for each in played[1:]:
        assert_allclose(each.joints(), played[0].joints(), atol=1e-3)
        assert angles_between(each.turn["left.shin"], played[0].turn["left.shin"]).max() < np.radians(1)
    assert things == (len(bpy.data.scenes), len(bpy.data.objects), len(bpy.data.armatures))
    rigify.pose.bones["torso"].location.z -= 0.1
    bpy.context.view_layer.update()
    assert rigify.pose.bones["DEF-foot.L"].head.z == pytest.approx(played[2].head["left.foot"][-1, 1], abs=1e-3)


def test_rigify_keeps_the_size_of_its_head(rigify):
    rigify.pose.bones["head"].scale = 1.5, 1.5, 1.5

    assert add.add(rigify, WALK).report.warnings == ()

    assert_walks(play(rigify, DEFORM), WALK)
    assert_allclose(rigify.pose.bones["DEF-spine.006"].matrix.to_scale(), 1.5, atol=0.01)


def test_rigify_is_a_source(rigify):
    add.add(rigify, WALK)
    body = humanoid()

    add.add(armature := body.armature(), lookup.read_clip(rigify))

    ours, theirs = play(armature, body.names), play(rigify, DEFORM)
    for ends in (("left.upper_arm", "left.forearm"), ("right.forearm", "right.hand")):
        assert_allclose(ours.direction(*ends), theirs.direction(*ends), atol=1e-3)
    assert ours.head["hips"][-1, 2] == pytest.approx(1.08, abs=0.03)


def with_leg_ik(pole_angle):
    empty_scene()
    body = humanoid("relaxed", extras=("ik",))
    armature = body.armature()
    for side in SIDES:
        for key in ("foot.target", "hand.target", "pole"):
            armature.data.bones[body.names[f"{side}.{key}"]].use_deform = False
        ik = armature.pose.bones[body.names[f"{side}.shin"]].constraints.new("IK")
        ik.target, ik.subtarget, ik.chain_count = armature, body.names[f"{side}.foot.target"], 2
        ik.pole_target, ik.pole_subtarget, ik.pole_angle = armature, body.names[f"{side}.pole"], pole_angle
    return body, armature


def test_live_ik_is_driven_through_its_targets_and_poles():
    body, armature = with_leg_ik(-np.pi / 2)

    take = add.add(armature, WALK)

    assert detect(armatures.read(armature)).bones["left.knee_pole"] == body.names["left.pole"]
    assert_walks(play(armature, body.names), WALK)
    assert take.report.warnings == ()
    assert armature.pose.bones[body.names["left.shin"]].constraints[0].influence == 1


def test_ik_that_would_spoil_the_motion_is_keyed_off_with_a_warning():
    body, armature = with_leg_ik(0.0)

    (warning,) = add.add(armature, WALK).report.warnings

    assert_walks(play(armature, body.names), WALK)
    assert "IK constraints" in warning and body.names["left.shin"] in warning


def test_a_constraint_that_overrides_the_keys_is_named():
    empty_scene()
    body = humanoid()
    armature = body.armature()
    limit = armature.pose.bones[body.names["left.forearm"]].constraints.new("LIMIT_ROTATION")
    limit.name, limit.owner_space = "Stiff Elbow", "LOCAL"
    limit.use_limit_x = limit.use_limit_y = limit.use_limit_z = True

    (warning,) = add.add(armature, WALK).report.warnings

    assert f'The constraint "Stiff Elbow" of "{body.names["left.forearm"]}" overrides' in warning
    assert limit.influence == 1


@pytest.mark.parametrize("space", ["WORLD", "LOCAL"])
def test_fk_controls_take_the_keys_of_the_bones_that_copy_them(space):
    empty_scene()
    body, parent = humanoid("A"), "left.shoulder"
    arm = ["left.upper_arm", "left.forearm", "left.hand"]
    for key in arm:
        parent = body.add(f"{key}.fk", parent, *body.bones[key][1:], role=False)
    armature = body.armature()
    for key in arm:
        armature.data.bones[body.names[f"{key}.fk"]].use_deform = False
        copy = armature.pose.bones[body.names[key]].constraints.new("COPY_ROTATION")
        copy.target, copy.subtarget, copy.owner_space, copy.target_space = (
            armature,
            body.names[f"{key}.fk"],
            space,
            space,
        )

    take = add.add(armature, WALK)

    assert_walks(play(armature, body.names), WALK)
    assert keyed_bones(armature, take.action).isdisjoint(body.names[key] for key in arm)
    assert take.report.warnings == ()


@pytest.mark.parametrize("mode, target", [(0.0, "foot.target"), (1.0, "foot.target"), (1.0, "hand.target")])
def test_another_control_rig_keeps_its_mode_unless_that_spoils_the_motion(mode, target):
    empty_scene()
    body, leg = humanoid("relaxed", extras=("ik",)), ["left.thigh", "left.shin", "left.foot"]
    for kind in ("fk", "ik"):
        parent = "hips"
        for key in leg:
            parent = body.add(f"{key}.{kind}", parent, *body.bones[key][1:], role=False)
    armature, names = body.armature(), body.names
    bones = {key: armature.pose.bones[name] for key, name in names.items() if name in armature.pose.bones}

    def constrain(key, kind, other):
        constraint = bones[key].constraints.new(kind)
        constraint.target, constraint.subtarget = armature, names[other]
        return constraint

    ik = constrain("left.shin.ik", "IK", "left.foot.target")
    ik.chain_count, ik.pole_target, ik.pole_subtarget, ik.pole_angle = 2, armature, names["left.pole"], -1.2
    constrain("left.foot.ik", "COPY_ROTATION", "left.foot.target")
    bones["hips"]["leg_ik"] = mode
    for key in leg:
        constrain(key, "COPY_ROTATION", f"{key}.fk")
        driver = constrain(key, "COPY_ROTATION", f"{key}.ik").driver_add("influence").driver
        driver.type, source = "SUM", driver.variables.new().targets[0]
        source.id, source.data_path = armature, bones["hips"].path_from_id() + '["leg_ik"]'
    roles = {role: names[role] for role in body.roles}
    roles |= {"left.foot_ik": names[f"left.{target}"], "left.knee_pole": names["left.pole"]}
    chosen = BoneMap(roles, {key: names[f"{key}.fk"] for key in leg}, switches={names["hips"]: {"leg_ik": 0}})

    warnings = add.add(armature, WALK, bone_map=chosen).report.warnings

    assert_walks(play(armature, names), WALK)
    assert bones["hips"]["leg_ik"] == (mode if target == "foot.target" else 0)
    assert ['"leg_ik"' in warning for warning in warnings] == [True] * (target != "foot.target")
