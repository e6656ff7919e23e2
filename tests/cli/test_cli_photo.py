"""`kinemime photo`, and what its files hold."""

import json
import shutil

import bpy
import numpy as np
import pytest
from kinemime.cli import main
from kinemime.motion import formats
from kinemime.motion.clip import Origin
from kinemime.scene.export import exporters
from kinemime.scene.files import gltf_files, importing
from scipy.spatial import KDTree
from support.photo_scenes import before_camera, joints, landmarks, of_kind, seen, sequence, two_skiers, vertices, video
from support.rig_builders import humanoid

pytestmark = pytest.mark.usefixtures("store", "addon")


@pytest.fixture
def photo(capfd, tmp_path, monkeypatch):
    """Runs the command in a folder of its own, and returns the report, or with a status of 2 the message."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        capfd.readouterr()
        assert main(["photo", *map(str, arguments), "--threads", "1", "--json"]) == status
        printed = capfd.readouterr()
        return printed.err if status else json.loads(printed.out)

    return run


def test_a_blend_file_looks_through_the_camera_and_can_be_solved_again(photo, skier, tmp_path):
    report = photo(skier, "-o", "skier.blend", "--lens", 50)

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "skier.blend"))
    scene, (wanted, height) = bpy.context.scene, landmarks()
    assert report["model"] == "draft" and "draft" in report["notes"][0] and scene.camera.data.lens == pytest.approx(50)
    assert (scene.render.resolution_x, scene.render.resolution_y) == (640, 425)
    assert np.linalg.norm(seen(joints(bpy.context.object)) - wanted, axis=1).max() < 0.05 * height
    bpy.ops.kinemime.photo_solve(joint="left_wrist", pixel=(470, 120))
    assert np.abs(seen(joints(bpy.context.object))[4] - (470, 120)).max() < 3


def glb_vectors(path):
    """For each primitive, [vertices, vectors, 3]: the position, the normal, and both for each shape key."""
    document, chunks = gltf_files.split(path.read_bytes())

    def stored(holder, kind, count):
        return np.frombuffer(chunks, kind, count, 8 + document["bufferViews"][holder["bufferView"]]["byteOffset"])

    def read(accessor):
        if not (sparse := accessor.get("sparse")):
            return stored(accessor, "3f4", accessor["count"])
        values, kind = np.zeros((accessor["count"], 3)), {5121: "u1", 5123: "u2", 5125: "u4"}
        places = stored(sparse["indices"], kind[sparse["indices"]["componentType"]], sparse["count"])
        values[places] = stored(sparse["values"], "3f4", sparse["count"])
        return values

    for primitive in document["meshes"][0]["primitives"]:
        numbers = [
            each[key] for each in (primitive["attributes"], *primitive["targets"]) for key in ("POSITION", "NORMAL")
        ]
        yield np.stack([read(document["accessors"][number]) for number in numbers], 1)


def test_a_humans_glb_has_the_shape_keys_normals_that_blender_would_write(photo, skier, tmp_path):
    photo(skier, "-o", "skier.blend")
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "skier.blend"))
    (armature,) = of_kind("ARMATURE")
    armature.rotation_euler.z += 1  # As one of several people stands.

    for name, are_new in (("quick.glb", True), ("slow.glb", False)):
        exporters.write([armature], of_kind("MESH"), tmp_path / name, Origin(), is_still=True, are_new_humans=are_new)

    for quick, slow in zip(glb_vectors(tmp_path / "quick.glb"), glb_vectors(tmp_path / "slow.glb"), strict=True):
        assert quick.shape[1] == 2 + 2 * 52
        assert np.abs(quick - slow).max() < 1e-3


def test_every_format_holds_the_models_mesh(photo, skier, tiny_body_model, tmp_path):
    flags = "--model", shutil.copytree(tiny_body_model, tmp_path / "sam").name, "--box", 280.5, 43, 495, 390
    for ending in ("npz", "blend", "glb", "FBX", "obj"):
        photo(skier, "-o", f"body.{ending}", *flags)

    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "body.blend"))
    mesh, arrays = vertices(of_kind("MESH")[0]), np.load(tmp_path / "body.npz")
    assert np.abs(before_camera(mesh) - arrays["pred_vertices"] - arrays["pred_cam_t"]).max() < 0.001
    for name in ("body.glb", "body.FBX"):
        importing.open_armature(tmp_path / name)
        assert KDTree(mesh).query(vertices(of_kind("MESH")[0]))[0].max() < 0.001
    bpy.ops.wm.obj_import(filepath=str(tmp_path / "body.obj"))
    assert np.abs(vertices(bpy.context.object) - mesh).max() < 0.001


def test_a_rig_takes_the_pose_and_the_camera_lines_it_up(photo, skier, tmp_path):
    humanoid("A").armature(rolls=3)
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "hero.blend"))

    photo(skier, "--rig", "hero.blend", "-o", "posed.blend")
    photo(skier, "--rig", "hero.blend", "-o", "posed.glb")

    posed, (wanted, height) = joints(importing.open_armature(tmp_path / "posed.blend")), landmarks()
    assert np.linalg.norm(seen(posed) - wanted, axis=1).max() < 0.05 * height
    assert np.abs(joints(importing.open_armature(tmp_path / "posed.glb")) - posed).max() < 0.001


def test_everybody_goes_into_one_file(photo, skier, tmp_path):
    report = photo(two_skiers(skier, tmp_path / "two.png"), "--all", "-o", "two.glb")

    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "two.glb"))
    assert report["people"] == len(of_kind("ARMATURE")) == 2


def test_a_video_becomes_a_clip_or_a_moving_body(photo, skier, tmp_path):
    video(sequence(skier, tmp_path / "frames", 6, turn=1), tmp_path / "run.mp4", clockwise=1)

    reports = [photo("run.mp4", "-o", f"run.{ending}", "--step", 5) for ending in ("bvh", "glb", "blend")]

    assert [(each["frames"], each["fps"], each["image_size"]) for each in reports] == [(6, 25, [360, 424])] * 3
    assert formats.read(tmp_path / "run.bvh").frames == 6
    assert importing.open_armature(tmp_path / "run.glb", 25).animation_data.action.frame_range.length > 4.9
    importing.open_armature(tmp_path / "run.blend")
    scene = bpy.context.scene
    assert (scene.frame_end, scene.render.fps, scene.camera.data.background_images[0].image.source) == (6, 25, "MOVIE")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.jpg", "-o", "a.npz"], "missing.jpg"),
        (["missing.mp4", "-o", "a.npz"], "missing.mp4"),
        (["PHOTO", "-o", "a.stl"], "a.stl"),
        (["PHOTO", "-o", "a.csv"], "a.csv"),
        (["PHOTO", "-o", "a.npz", "--box", 10, 10, 5, 50], "--box"),
        (["PHOTO", "-o", "a.npz", "--person", 0], "from 1"),
        (["PHOTO", "-o", "a.npz", "--person", 3], "1 person was found"),
        (["PHOTO", "-o", "a.bvh", "--all"], "--person"),
        (["PHOTO", "-o", "a.npz", "--rig", "hero.fbx"], "--rig"),
        (["PHOTO", "-o", "a.obj", "--rig", "hero.fbx"], "hero.fbx"),
        (["PHOTO", "-o", "a.npz", "--range", 0, 5], "no frames"),
    ],
)
def test_bad_input_gets_one_message_and_no_file(photo, skier, tmp_path, arguments, message):
    said = photo(*(skier if each == "PHOTO" else each for each in arguments), status=2)

    assert message in said.splitlines()[-1] and not list(tmp_path.glob("a.*"))
