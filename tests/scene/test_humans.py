"""Add Human, its sliders, and its files."""

import io
import json
from dataclasses import replace

import bpy
import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.bodies.capture import files
from kinemime.cli import main
from kinemime.motion.face import ARKIT
from kinemime.motion.rotations import about
from kinemime.scene.arrays import read_all
from kinemime.scene.capture import body_rigs
from kinemime.scene.export import textured_obj
from kinemime.scene.files import gltf_files
from kinemime.scene.humans import looks, stored
from kinemime.scene.rigs import lookup, selection
from kinemime.tools import human_studio
from numpy.testing import assert_allclose
from PIL import Image
from support import layouts
from support.rig_builders import curves, play, walk

WALK = walk(24)


def add(**options):
    bpy.context.scene.render.fps = 30
    armature = kinemime.body(detail="low", **options)
    return armature, stored.body_of(armature)


def points(body, key="Basis"):
    return read_all(body.data.shape_keys.key_blocks[key].points, "co", 3)


def bones(armature):
    return read_all(armature.data.bones, "matrix_local", 16)


def assert_like_a_new_take(armature):
    """Planted feet are still, and as high as in a take that is made for this body."""
    roles = lookup.target(armature)[1].bones
    played = play(armature, roles, range(1, 25))
    kinemime.animate(armature, WALK)
    new = play(armature, roles, range(1, 25))
    for column, side in ((0, "left"), (2, "right")):
        foot, planted = played.head[f"{side}.foot"], WALK.contacts[:, column]
        assert_allclose(foot[planted, 1], new.head[f"{side}.foot"][planted, 1], atol=0.003)
        assert 30 * np.linalg.norm(np.diff(foot, axis=0), axis=-1)[planted[1:] & planted[:-1]].mean() < 0.005


@pytest.mark.parametrize("skeleton", ["mixamo", "soma"])
def test_hanging_hands_stay_outside_wide_hips(addon, skeleton):
    armature, body = add(skeleton=skeleton, sex="female", height=1.65, weight=125)
    roles, rest = lookup.target(armature)[1].bones, points(body)
    level = armature.data.bones[roles["left.thigh"]].head_local.z - 0.08
    width = rest[(np.abs(rest[:, 2] - level) < 0.07) & (rest[:, 0] < 0.33), 0].max()
    rotations = np.tile(np.eye(3), (*WALK.rotations.shape[:2], 1, 1))
    for name, angle in (("LeftArm", -1.5), ("RightArm", 1.5)):
        rotations[:, WALK.skeleton.names.index(name)] = about([0, 0, 1], angle)

    kinemime.animate(armature, kinemime.edit(replace(WALK, rotations=rotations), collisions=False))

    played = play(armature, roles, range(1, 3))
    for side in ("left", "right"):
        beside = np.abs(played.head[f"{side}.middle.1"] - played.head["hips"])[0, 0]
        assert width < beside < width + 0.04


def test_add_human_makes_the_character_with_what_was_asked_for(addon):
    from kinemime.panels.human import KINEMIME_PT_human

    bpy.context.scene.unit_settings.scale_length = 0.01

    bpy.ops.kinemime.add_human(height=1.35, sex="female")

    armature = selection.character(bpy.context)
    (body,) = armature.children
    assert list(body.data.shape_keys.key_blocks.keys()) == ["Basis", *ARKIT]
    assert np.ptp(points(body)[:, 2]) == pytest.approx(135, abs=0.1)
    assert len(body.data.loops) == 4 * len(body.data.polygons) == len(body.data.uv_layers[0].uv)
    assert "<height>" in layouts.draw(KINEMIME_PT_human)
    armature.kinemime_human.height = 1.8
    assert np.ptp(points(body)[:, 2]) == pytest.approx(180, abs=0.1)


@pytest.mark.parametrize("skeleton", ["mixamo", "unreal", "rigify", "soma"])
def test_a_take_stays_planted_while_the_sliders_move(addon, skeleton):
    armature, _ = add(skeleton=skeleton, height=1.5, sex="female")
    kinemime.animate(armature, WALK)

    armature.kinemime_human.sex = 1
    for height in (1.7, 2.1, 2.0):
        armature.kinemime_human.height = height

    assert_like_a_new_take(armature)


def test_sliders_give_the_human_that_the_same_settings_make(addon):
    (armature, body), (other, wanted) = add(), add(height=1.9, weight=100, sex=1, age=60, muscle=0.8)

    for name, value in {"weight": 100, "height": 1.9, "sex": 1, "age": 60, "muscle": 0.8}.items():
        setattr(armature.kinemime_human, name, value)

    assert_allclose(points(body, "jawOpen"), points(wanted, "jawOpen"), atol=1e-4)
    assert_allclose(bones(armature), bones(other), atol=2e-3)


def test_sliders_keep_the_users_own_work(addon):
    (armature, body), (plain, wanted) = add(), add()
    bpy.context.view_layer.objects.active = armature
    bpy.ops.object.mode_set(mode="EDIT")
    hat = armature.data.edit_bones.new("Hat")
    hat.head, hat.tail = (0, 0, 1.75), (0, 0, 1.85)
    armature.data.edit_bones["mixamorig:LeftHand"].name = "Glove"
    bpy.ops.object.mode_set(mode="OBJECT")
    for key in body.data.shape_keys.key_blocks:
        key.points[7].co.x += 0.02
    body.shape_key_add(name="Own", from_mix=False).points.foreach_set("co", (points(body) + 0.01).ravel())
    body.vertex_groups.new(name="Hat").add([7], 0.5, "REPLACE")
    (hips := armature.pose.bones[0]).keyframe_insert("rotation_quaternion", frame=3)
    keys = [curve.keyframe_points[0].co[:] for curve in curves(armature.animation_data.action)]

    armature.kinemime_human.height = plain.kinemime_human.height = 2

    assert_allclose((points(body) - points(wanted))[6:8], [[0, 0, 0], [0.02, 0, 0]], atol=1e-4)
    assert_allclose(points(body, "Own") - points(body), 0.01, atol=1e-5)
    assert body.vertex_groups["Hat"].weight(7) == 0.5 and hips.name in armature.data.bones
    assert armature.data.bones["Hat"].head_local.z == pytest.approx(2.05, abs=0.03)
    assert_allclose(armature.data.bones["Glove"].head_local, plain.data.bones["mixamorig:LeftHand"].head_local, 0, 1e-4)
    assert keys == [curve.keyframe_points[0].co[:] for curve in curves(armature.animation_data.action)]


def test_a_changed_mesh_follows_after_its_transform_was_applied(addon):
    import bmesh

    armature, body = add(height=1.6)
    (mesh := bmesh.new()).from_mesh(body.data)
    bmesh.ops.subdivide_edges(mesh, edges=mesh.edges[:300], cuts=1)
    mesh.to_mesh(body.data)
    count, armature.scale = len(body.data.vertices), (2, 2, 2)
    body.select_set(True)
    bpy.ops.object.transform_apply()

    armature.kinemime_human.height = 1.7
    armature.kinemime_human.height = 1.9

    assert len(body.data.vertices) == count and np.ptp(points(body)[:, 2]) == pytest.approx(3.8, abs=0.005)


def test_a_duplicate_and_another_humans_takes_stay_as_they_are(addon):
    other, _ = add()
    spare = kinemime.animate(other, WALK)
    other.animation_data.action = None
    armature, body = add()
    take = kinemime.animate(armature, WALK)
    body.select_set(True)
    bpy.ops.object.duplicate(linked=True)
    twin = bpy.context.object
    twin.animation_data.action = take

    def state():
        return [
            bones(twin),
            points(twin.children[0]),
            *(read_all(each.keyframe_points, "co", 2) for action in (spare, take) for each in curves(action)),
        ]

    before = state()
    armature.kinemime_human.height = 2

    assert all(map(np.array_equal, before, state())) and twin.kinemime_human.height < 1.8
    assert_like_a_new_take(armature)


def test_rigify_generates_controls_that_move_the_mesh_and_follow_the_sliders(addon):
    metarig, body = add(skeleton="rigify")

    bpy.ops.kinemime.rigify_human()
    rig = selection.character(bpy.context)
    rig.kinemime_human.height = 1.95

    bpy.context.view_layer.update()
    assert body.find_armature() == rig != metarig and "hand_ik.L" in rig.data.bones
    assert all(rig.data.bones[group.name].use_deform for group in body.vertex_groups)
    shown = read_all(body.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices, "co", 3)
    assert_allclose(shown, points(body), atol=0.002)
    assert_allclose(rig.data.bones["ORG-hand.L"].head_local, metarig.data.bones["hand.L"].head_local, atol=1e-4)


def test_a_human_with_no_take_exports_to_an_engine(addon, tmp_path):
    report = kinemime.export(add(skeleton="unreal")[0], tmp_path / "a.glb", engine="godot")

    assert [clip["name"] for clip in report["clips"]] == ["Pose"] and not report["warnings"]
    assert gltf_files.document_of(tmp_path / "a.glb")["meshes"][0]["extras"]["targetNames"] == list(ARKIT)


def test_the_command_writes_a_rigged_file_with_its_face_shapes(tmp_path, capsys):
    path = tmp_path / "a.glb"

    assert main(["body", "-o", str(path), "--detail", "low", "--sex", "male", "--json"]) == 0

    report, document = json.loads(capsys.readouterr().out), gltf_files.document_of(path)
    assert report["triangles"] < 6000 and report["sex"] == 1 and not report["warnings"]
    assert document["meshes"][0]["extras"]["targetNames"] == list(ARKIT)
    assert len(document["skins"][0]["joints"]) == report["bones"]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"height": 180}, "height must be from 1.35 to 2.15 m"),
        ({"age": float("nan")}, "age must be from 18 to 90"),
        ({"height": 1.5, "weight": 190}, "weight must be from 33 to 113 kg"),
        ({"sex": "tall"}, "sex takes female, male or a number"),
        ({"seed": -1}, "seed must be from 0"),
        ({"skeleton": "biped"}, "Choose from mixamo"),
        ({"output": "a.bvh"}, r"ends in one of \.blend"),
    ],
)
def test_a_bad_value_is_refused_with_its_range(tmp_path, given, message):
    with pytest.raises(KinemimeError, match=message):
        kinemime.body(**given | {"output": tmp_path / given.get("output", "a.obj")})

    assert not list(tmp_path.iterdir())


def test_a_photos_human_keeps_its_texture_and_its_expression(addon, tmp_path):
    Image.new("RGB", (8, 8), "red").save(picture := io.BytesIO(), "PNG")
    person = replace(human_studio.subject(1, face={"jawOpen": 0.7}), texture=picture.getvalue())

    _, body = body_rigs.add(bpy.context.scene, bpy.context.collection, person, "Pat")
    body_rigs.pose(bpy.context.scene, body.parent, body, person)
    files.write([person], tmp_path / "direct.obj")
    textured_obj.write(body.parent, tmp_path / "shown.obj", person.clip.origin)

    assert body.data.shape_keys.key_blocks["jawOpen"].value == pytest.approx(0.7)
    assert looks.packed_image(body).pixels[:3] == (1, 0, 0)
    for name in ("direct", "shown"):
        bpy.ops.wm.obj_import(filepath=str(tmp_path / f"{name}.obj"))
        assert_allclose(read_all(bpy.context.object.data.vertices, "co", 3), person.vertices, atol=1e-4)
        assert looks.image_of(bpy.context.object.data.materials[0]).pixels[:3] == (1, 0, 0)


def test_a_list_of_seeds_makes_a_crowd(tmp_path):
    (jobs := tmp_path / "jobs.toml").write_text(
        '[defaults]\nformat = ["obj", "bvh"]\nfor = "unity"\n[[job]]\nbody = true\ndetail = "low"\nseed = [1, 2]\n'
    )

    rows, again = kinemime.bake(jobs)["jobs"], kinemime.bake(jobs)

    assert [row["status"] for row in rows] == ["done"] * 2 and rows[0]["height"] != rows[1]["height"]
    assert again["skipped"] == 2 and (tmp_path / "out/human-seed2.mtl").exists()


def test_a_sheets_own_age_and_details_are_no_keys(tmp_path):
    (jobs := tmp_path / "jobs.csv").write_text("prompt,Age,Details,frames,steps,format\na person waves,old,x,8,1,npz\n")

    report = kinemime.bake(jobs)

    assert report["done"] == 1 and "'Age', 'Details'" in report["warnings"][0]
