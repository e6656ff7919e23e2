"""Rigging the meshes of the open file, and of other files."""

import json

import bpy
import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError, cli
from kinemime.panels.character import KINEMIME_PT_character
from kinemime.scene.arrays import read_all
from kinemime.scene.directions.objects import select_only
from kinemime.scene.files import importing
from kinemime.scene.properties import status
from kinemime.scene.rigging import gathering
from kinemime.workflows.rig_objects import RigObjects
from numpy.testing import assert_allclose
from PIL import Image
from support.bare_bodies import add_mesh, bare_human
from support.layouts import draw
from support.walker import walk


def shown(item):
    bpy.context.view_layer.update()
    matrix = np.array(item.matrix_world)
    mesh = item.evaluated_get(bpy.context.evaluated_depsgraph_get()).data
    return read_all(mesh.vertices, "co", 3) @ matrix[:3, :3].T + matrix[:3, 3]


def rig_at_true_joints(item, **values):
    return RigObjects([item], values, bare_human()[2]).complete()


def said(board):
    return " ".join(text for _, text in status.messages[board])


def test_half_a_mesh_keeps_all_that_is_the_users_and_both_sides_move(addon):
    vertices, triangles, *_ = bare_human()
    left, faces = np.unique(triangles[(vertices[triangles, 0] > -1e-5).all(1)], return_inverse=True)
    body = add_mesh("Half", vertices[left] * 100, faces.reshape(-1, 3))
    twin = body.copy()
    body.parent = holder = bpy.data.objects.new("Holder", None)
    bpy.context.scene.collection.objects.link(holder)
    holder.scale = 0.01, 0.01, 0.01
    body.shape_key_add(name="Basis")
    body.vertex_groups.new(name="Head").add([0, 1], 0.5, "REPLACE")
    body.shape_key_add(name="Smile").vertex_group = "Head"
    for kind in ("MIRROR", "SOLIDIFY"):
        body.modifiers.new(kind, kind)
    before = shown(body)

    rigged = rig_at_true_joints(body)

    assert_allclose(shown(body), before, atol=1e-5)
    assert [each.type for each in body.modifiers] == ["MIRROR", "ARMATURE", "SOLIDIFY"] and body.parent == holder
    assert body.data.shape_keys.key_blocks["Smile"].vertex_group == "Head (kept)"
    assert body.vertex_groups["Head (kept)"].weight(1) == 0.5 and twin.vertex_groups.keys() == ["Head"]
    rigged.armature.pose.bones["RightForeArm"].rotation_quaternion = 1, 1, 0, 0
    moved = before[np.linalg.norm(shown(body) - before, axis=1) > 0.01]
    assert len(moved) > 100 and moved[:, 0].max() < -0.3
    with pytest.raises(KinemimeError, match="has a rig already"):
        kinemime.rig(body)


def test_generate_rigs_a_lying_mesh_with_its_hat_and_it_walks_upright(addon, one_thread):
    vertices, triangles, *_ = bare_human()
    body = add_mesh("Statue", 100 * vertices[:, [0, 2, 1]] * (1, 1, -1), triangles)
    bpy.ops.mesh.primitive_uv_sphere_add(radius=6, location=(0, 172, 2), segments=8, ring_count=6)
    hat = bpy.context.object
    bpy.ops.mesh.primitive_plane_add(size=1000)
    floor = bpy.context.object
    select_only(bpy.context, body)
    addon.fingers = False

    assert bpy.ops.kinemime.generate() == {"FINISHED"}

    assert "rigged first" in said("motion") and hat.find_armature() == body.find_armature() and not floor.modifiers
    assert len(body.find_armature().data.bones) == 22
    kinemime.animate(body, walk(frames=12))
    bpy.context.scene.frame_set(10)
    assert abs(shown(body)[:, 2].min()) < 2 and 150 < shown(hat)[:, 2].mean() < 180  # Centimetres.


def test_a_selected_cup_is_left_alone_and_can_be_marked_by_hand(addon, one_thread):
    bpy.ops.mesh.primitive_cylinder_add(radius=0.04, depth=0.1)
    cup = bpy.context.object

    assert bpy.ops.kinemime.generate() == {"FINISHED"}

    assert "Mannequin" in bpy.data.objects and not cup.modifiers and "Mark by Hand" in said("motion")
    select_only(bpy.context, cup)
    assert "[kinemime.rig] Mark by Hand" in draw(KINEMIME_PT_character)
    bpy.ops.kinemime.show_joints()
    assert "Left Elbow" in bpy.data.objects and "[kinemime.bind_joints]" in draw(KINEMIME_PT_character)


def test_markers_are_mirrored_and_bound_again_and_painted_weights_and_takes_stay(addon):
    body = add_mesh("Body", *bare_human()[:2])
    armature = rig_at_true_joints(body, skeleton="unreal").armature
    take, groups = kinemime.animate(armature, walk(frames=4)), set(body.vertex_groups.keys())
    body.vertex_groups["head"].add([0], 0.3, "REPLACE")
    knee = armature.matrix_world @ armature.data.bones["calf_r"].head_local
    select_only(bpy.context, armature)

    bpy.ops.kinemime.show_joints()
    bpy.data.objects["Left Knee"].location.z += 0.05
    bpy.ops.kinemime.mirror_joints()
    bpy.ops.kinemime.bind_joints()

    assert_allclose(armature.matrix_world @ armature.data.bones["calf_r"].head_local - knee, (0, 0, 0.05), atol=1e-4)
    assert set(body.vertex_groups.keys()) == groups | {"head (kept)"} and '"head"' in said("rig")
    assert armature.animation_data.action == take and armature.data.pose_position == "POSE"
    assert set(bpy.data.objects) == {body, armature}


def test_a_file_is_rigged_by_the_command_by_a_batch_and_on_the_way_to_a_clip(tmp_path, capfd):
    vertices, triangles, *_ = bare_human()
    with (mesh := tmp_path / "bare.obj").open("w") as file:
        np.savetxt(file, vertices[:, [0, 2, 1]] * (1, 1, -1), "v %f %f %f")
        np.savetxt(file, triangles + 1, "f %d %d %d")
    (tmp_path / "jobs.toml").write_text('[[job]]\nrig_mesh = "bare.obj"\nskeleton = "unreal"\nformat = "blend"')
    rigged = tmp_path / "a.blend"

    assert cli.main(["rig", str(mesh), "-o", str(rigged), "--json"]) == 0
    assert json.loads(capfd.readouterr().out)["bones"] == 52
    assert not kinemime.bake(tmp_path / "jobs.toml")["failed"] and (tmp_path / "out" / "bare.blend").exists()
    assert "rigged first" in kinemime.save(walk(frames=4), tmp_path / "walk.blend", rig=mesh)["warnings"][0]
    with pytest.raises(KinemimeError, match=r"has a rig already.*again"):
        kinemime.rig(rigged, tmp_path / "b.glb")


def test_two_people_in_a_file_are_refused_and_in_the_open_file_the_given_one_is_rigged(tmp_path):
    vertices, triangles, *_ = bare_human()
    anna, ben = add_mesh("Anna", vertices + 3, triangles), add_mesh("Ben", 0.9 * vertices - 3, triangles)
    select_only(bpy.context, ben)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "two.blend"), copy=True)

    with pytest.raises(KinemimeError, match=r'two people, "Anna".* "Ben"'):
        kinemime.rig(tmp_path / "two.blend", tmp_path / "rigged.blend")
    assert gathering.around([ben]) == [ben] and not anna.modifiers and not (tmp_path / "rigged.blend").exists()


def test_textures_with_another_computers_paths_are_found_and_a_point_cloud_is_named(tmp_path):
    (tmp_path / "maps").mkdir()
    for name in ("maps/skin.png", "cloth.png"):
        Image.new("RGB", (2, 2)).save(tmp_path / name)
    (tmp_path / "a.mtl").write_text("newmtl a\nmap_Kd maps\\skin.png\nnewmtl b\nmap_Kd C:\\Users\\Al\\cloth.png\n")
    (tmp_path / "points.obj").write_text(points := "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\n")
    (tmp_path / "a.obj").write_text(f"mtllib a.mtl\n{points}usemtl a\nf 1 2 3\nusemtl b\nf 1 2 4\n")

    importing.open_file(tmp_path / "a.obj")

    assert [tuple(image.size) for image in bpy.data.images] == [(2, 2)] * 2
    with pytest.raises(KinemimeError, match="points but no faces"):
        kinemime.rig(tmp_path / "points.obj", tmp_path / "rigged.blend")
