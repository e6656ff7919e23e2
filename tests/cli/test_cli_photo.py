"""`kinemime photo`, and what its files hold."""

import json
import shutil

import bpy
import numpy as np
import pytest
from kinemime.cli import main
from kinemime.motion import formats
from kinemime.scene.files import importing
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
