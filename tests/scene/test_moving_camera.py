"""A camera that moves: its keys in the scene, and its path in a body's file."""

import bpy
import numpy as np
import pytest
from bpy_extras.object_utils import world_to_camera_view
from kinemime.bodies.capture import draft, files
from kinemime.bodies.person import Body, Camera
from kinemime.motion.clip import Clip
from kinemime.motion.rotations import about, from_rotation_vectors
from kinemime.motion.skeleton import built_in
from kinemime.scene.capture import cameras
from kinemime.scene.capture.backdrops import Backdrop
from kinemime.scene.capture.footage import Footage
from kinemime.scene.rigs.mannequin import TO_BLENDER
from mathutils import Vector
from numpy.testing import assert_allclose
from PIL import Image

FRAMES = 13


@pytest.fixture
def shaky():
    random = np.random.default_rng(0)
    axes = from_rotation_vectors(random.normal(0, 0.1, (FRAMES, 3)))
    return Camera((320, 180), 300).along(axes, random.normal((0, 1.4, 4), 0.3, (FRAMES, 3)))


@pytest.fixture
def body(shaky):
    rest, way = np.tile(np.eye(3), (FRAMES, 77, 1, 1)), np.linspace((0, 1, 0), (1, 1, 0), FRAMES)
    return Body(Clip(built_in("soma77"), rest, way, np.zeros((FRAMES, 4), bool)), draft.figure(), shaky, (0, 0, 9, 9))


def pixels(body):
    return [body.camera.at(frame).project(joints) for frame, joints in enumerate(body.clip.positions)]


def test_the_picture_stays_when_a_body_is_moved_scaled_and_stored(body, tmp_path):
    files.write([body.moved(about([0, 1.0, 0], 1.0), np.array([3, 0, 2])).scaled(1.2)], tmp_path / "body.npz")

    (read,) = files.read(tmp_path / "body.npz")

    assert_allclose(pixels(read), pixels(body), atol=0.01)  # Pixels
    assert np.ptp(read.camera.path.positions, axis=0).min() > 0.5


def test_a_camera_that_never_moves_has_no_path_and_no_keys(shaky):
    still = shaky.along(np.tile(shaky.axes, (5, 1, 1)), np.tile(shaky.position, (5, 1)))
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))

    cameras.place(bpy.context.scene, camera, still, 30)

    assert still.path is None and camera.animation_data is None
    assert_allclose(camera.location, TO_BLENDER @ shaky.position, atol=1e-6)


@pytest.mark.parametrize(("scene_rate", "metres"), [(30, 1), (24, 0.01), (60, 1)])
def test_the_keyed_camera_sees_what_its_background_shows(shaky, tmp_path, scene_rate, metres):
    bpy.ops.wm.read_homefile(use_empty=True)
    scene, point = bpy.context.scene, np.array([0.3, 1, -1])
    scene.render.fps, scene.unit_settings.scale_length = scene_rate, metres
    scene.render.resolution_x, scene.render.resolution_y = shaky.size
    Image.new("RGB", shaky.size).save(first := tmp_path / "0001.png")
    behind = Backdrop("Shot", footage=Footage(tmp_path, FRAMES, 30, (first,)))
    scene.collection.objects.link(camera := cameras.new(scene, "Camera", shaky, behind))

    cameras.place(scene, camera, shaky, 30)

    for frame in range(1, int((FRAMES - 1) * scene_rate / 30) + 2):
        scene.frame_set(frame)
        shown = frame - 1 + camera.data.background_images[0].image_user.frame_offset
        x, y, _ = world_to_camera_view(scene, camera, Vector(TO_BLENDER @ point / metres))
        assert_allclose(np.multiply((x, 1 - y), shaky.size), shaky.at(shown).project(point), atol=0.01)  # Pixels
