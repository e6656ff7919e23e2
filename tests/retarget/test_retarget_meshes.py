"""Characters with meshes: which way they face, and where their soles are."""

import itertools
from dataclasses import replace

import bpy
import numpy as np
import pytest
from kinemime.motion import formats
from kinemime.motion.rotations import about
from kinemime.retarget.roles.bone_map import BoneMap
from kinemime.retarget.source import SourceMotion
from kinemime.scene.files import importing
from kinemime.scene.rigs import lookup, mapping
from kinemime.scene.takes import add
from mathutils import Matrix
from numpy.testing import assert_allclose
from support.rig_builders import SIDES, TO_BLENDER, X, assert_walks, empty_scene, humanoid, play, walk

WALK = walk()
pytestmark = pytest.mark.usefixtures("scene")


@pytest.fixture
def scene():
    return empty_scene()


def shoes(body, armature, *, rigid=False, length=0.25):
    """A box around each foot, from 8 cm behind the ankle."""
    made = []
    for side, sign in SIDES.items():
        corners = np.array([*itertools.product((0.04 * sign, 0.14 * sign), (0, 0.06), (-0.08, length))])
        mesh = bpy.data.meshes.new(side)
        mesh.from_pydata(corners @ TO_BLENDER.T, [], [(0, 1, 3, 2), (4, 5, 7, 6)])
        bpy.context.scene.collection.objects.link(shoe := bpy.data.objects.new(side, mesh))
        shoe.parent, foot = armature, body.names[f"{side}.foot"]
        if rigid:
            bone, shoe.parent_type, shoe.parent_bone = armature.data.bones[foot], "BONE", foot
            shoe.matrix_basis = (bone.matrix_local @ Matrix.Translation((0, bone.length, 0))).inverted()
        else:
            shoe.modifiers.new("Armature", "ARMATURE").object = armature
            toe = body.names.get(f"{side}.toe", foot)
            for vertex, corner in enumerate(corners):
                name = toe if corner[2] > 0 else foot
                (shoe.vertex_groups.get(name) or shoe.vertex_groups.new(name=name)).add([vertex], 1, "REPLACE")
        made.append(shoe)
    return made


def vertices(item):
    item = item.evaluated_get(bpy.context.evaluated_depsgraph_get())
    return np.array([item.matrix_world @ vertex.co for vertex in item.data.vertices])


def lowest(meshes, frames):
    found = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        found.append(min(vertices(mesh)[:, 2].min() for mesh in meshes))
    return np.array(found)


def named_by_a_viewer(pose="T"):
    body = humanoid(pose, lacks=("toes", "fingers"))
    for key in body.names:
        side, _, part = key.partition(".")
        if side in SIDES:
            body.names[key] = f"{part}.{'R' if side == 'left' else 'L'}"
    return body


@pytest.mark.parametrize("heading", [0, np.pi])
@pytest.mark.parametrize("sign", ["feet", "knees", "skin", "rigid parts"])
def test_the_shape_decides_the_front_of_a_rig_that_is_named_by_a_viewer(sign, heading):
    body = named_by_a_viewer("relaxed" if sign == "knees" else "T")
    armature = body.armature(Matrix.Rotation(heading, 4, "Z"), rolls=None if sign == "feet" else 3)
    if sign in ("skin", "rigid parts"):
        shoes(body, armature, rigid=sign == "rigid parts")

    assert add.add(armature, WALK).report.warnings == ()

    assert_walks(play(armature, body.names), WALK, heading)


def test_a_map_with_the_sides_swapped_is_followed_and_named():
    body = named_by_a_viewer("relaxed")
    shoes(body, armature := body.armature())
    bones = {role: body.names[role].translate(str.maketrans("LR", "RL")) for role in body.roles if "." in role}

    report = add.add(armature, WALK, bone_map=BoneMap(bones | {"hips": body.names["hips"]})).report

    assert any("left and right swapped" in warning for warning in report.warnings)


def test_the_knees_of_a_clip_without_toes_show_its_front():
    body = named_by_a_viewer()
    add.add(armature := body.armature(), WALK)
    clip = lookup.read_clip(armature)
    bare = type(WALK.skeleton)("custom", clip.skeleton.names, clip.skeleton.parents, clip.skeleton.offsets)

    assert bare.names[SourceMotion(replace(clip, skeleton=bare)).figure.bones["left.thigh"]] == "thigh.R"


@pytest.mark.parametrize("kind", ["toes", "no toes", "rigid", "mirrored"])
def test_soles_stay_on_the_floor_while_the_feet_rock(kind):
    rotations = WALK.rotations.copy()
    for foot in ("LeftFoot", "RightFoot"):
        rotations[:, WALK.skeleton.names.index(foot)] @= about(X, 0.5 * np.sin(np.arange(45) / 4))
    body = humanoid() if kind == "toes" else named_by_a_viewer()
    meshes = shoes(body, armature := body.armature(), rigid=kind == "rigid", length=0.35)
    if kind == "mirrored":
        bpy.data.objects.remove(meshes.pop())
        meshes[0].vertex_groups.new(name="foot.L")
        meshes[0].modifiers.new("Mirror", "MIRROR")
        meshes[0].modifiers.move(1, 0)

    report = add.add(armature, replace(WALK, rotations=rotations)).report

    heights = lowest(meshes, range(1, 46))
    assert_allclose([heights.min(), report.lowest_toe_cm / 100], 0, atol=0.001)  # 1 mm
    assert np.median(heights) < 0.005


def test_a_hem_that_goes_with_the_shins_does_not_lift_the_feet():
    body = humanoid()
    shoes(body, armature := body.armature(), length=0.2)
    for side, hem in zip(SIDES, shoes(body, armature, length=0.4), strict=True):
        hem.location.z = 0.02
        hem.vertex_groups.clear()
        hem.vertex_groups.new(name=body.names[f"{side}.shin"]).add(range(8), 1, "REPLACE")

    add.add(armature, WALK)

    assert_walks(play(armature, body.names), WALK)


def test_the_report_counts_a_sole_that_sinks():
    body = humanoid()
    add.add(source := body.armature(), WALK)
    clip = lookup.read_clip(source)  # It plays on the same skeleton as it is.
    rotations = clip.rotations.copy()
    rotations[:, clip.skeleton.names.index(body.names["left.toe"])] = about(X, 0.5)
    meshes = shoes(body, armature := body.armature())

    report = add.add(armature, replace(clip, rotations=rotations)).report

    assert report.lowest_toe_cm == pytest.approx(100 * lowest(meshes, range(1, 46)).min(), abs=0.1)
    assert report.lowest_toe_cm < -3


def test_rigid_parts_of_a_scaled_gltf_armature_are_where_the_file_has_them(tmp_path):
    body = humanoid()
    meshes = shoes(body, body.armature(Matrix.Scale(3, 4)), rigid=True)
    wanted = vertices(meshes[0])
    importing.enable_add_on(path := tmp_path / "robot.glb")
    bpy.ops.export_scene.gltf(filepath=str(path))

    importing.open_armature(path)

    found = vertices(bpy.data.objects["left"])
    assert_allclose([found.min(0), found.max(0)], [wanted.min(0), wanted.max(0)], atol=1e-4)
    assert add.add(bpy.data.objects["Rig"], WALK).report.warnings == ()
    empty_scene()
    bpy.ops.import_scene.gltf(filepath=str(path))
    is_misplaced = not np.allclose(vertices(bpy.data.objects["left"]).min(0), wanted.min(0), atol=1e-3)
    assert ("misplaced" in str(add.add(bpy.data.objects["Rig"], WALK).report.warnings)) == is_misplaced


def test_arms_that_reach_under_the_floor_are_reported_and_arm_spacing_lifts_them():
    armature = humanoid(legs=0.4, arms=2).armature()
    spaced = replace(mapping.read(armature)[1], arm_spacing=45)

    assert "Arm Spacing" in str(add.add(armature, WALK).report.warnings)
    assert add.add(armature, WALK, bone_map=spaced).report.warnings == ()


def test_the_expressive_robot_walks_forwards_on_the_floor_that_its_file_shows(shared):
    path = shared / "rigs" / "troublesome" / "robot_expressive.glb"
    armature = importing.open_armature(path)

    report = add.add(armature, formats.read(shared / "clips" / "smplx_walk.npz")).report

    assert [each[:20] for each in report.warnings] == ["The arms are so long"]
    assert mapping.read(armature)[1].bones["left.foot"] == "Foot.L"
    assert_allclose(lowest([bpy.data.objects[f"Foot.{side}"] for side in "LR"], range(1, 60, 5)), 0, atol=0.03)
    foot = vertices(bpy.data.objects["Foot.L"]).mean(0) - armature.matrix_world @ armature.pose.bones["Foot.L"].head
    assert foot[1] < -0.1
    empty_scene()
    bpy.ops.import_scene.gltf(filepath=str(path))
    armature = bpy.data.objects["RobotArmature"]
    assert ("misplaced" in str(add.add(armature, WALK).report.warnings)) == (armature.data.bones["Neck"].length < 1e-4)
