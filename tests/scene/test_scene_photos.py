"""A dropped photo, with the draft: the body, its camera, correcting it, and using its pose."""

import json
import shutil

import bpy
import numpy as np
import pytest
from kinemime.jobs.capture import detection, parts
from kinemime.operators.photo.base import viewport
from kinemime.operators.photo.picking import Question
from kinemime.panels.capture import KINEMIME_PT_capture
from kinemime.scene.capture import views
from kinemime.scene.directions import objects
from kinemime.scene.humans import looks
from kinemime.scene.rigs import lookup
from numpy.testing import assert_allclose
from PIL import Image
from support.layouts import draw
from support.photo_scenes import joints, landmarks, limbs, of_kind, photo_camera, reopen, seen, two_skiers, vertices
from support.rig_builders import curves, degrees, humanoid

pytestmark = pytest.mark.usefixtures("store", "addon", "one_thread")
ops = bpy.ops.kinemime


@pytest.fixture
def body(skier, addon, store):
    ops.photo(filepath=str(skier))
    return bpy.context.object


@pytest.fixture
def hero(addon):
    """A short character in an A-pose, with bones that point anywhere. It is not selected."""
    armature = humanoid("A", legs=0.9).armature(rolls=1)
    armature.scale = 0.7, 0.7, 0.7
    armature.select_set(False)
    bpy.context.view_layer.objects.active = None
    return armature


def miss(armature):
    """The worst limb joint, as a share of the person's height."""
    wanted, height = landmarks()
    return np.linalg.norm(seen(joints(armature)) - wanted, axis=-1).max() / height


@pytest.mark.parametrize("metres", [1, 0.01])
def test_the_body_stands_on_the_floor_and_covers_the_photo(skier, metres):
    scene = bpy.context.scene
    scene.unit_settings.scale_length, scene.cursor.location = metres, (2 / metres, 1 / metres, 0)

    assert ops.photo_open(filepath=str(skier)) == {"FINISHED"}

    armature, mesh = bpy.context.object, vertices(of_kind("MESH")[0]) * metres
    assert armature.name == "skier (draft)" and photo_camera().name == "skier (draft) Camera" and not bpy.data.actions
    assert miss(armature) < 0.05
    assert abs(mesh[:, 2].min()) < 0.002 and 1.2 < mesh[:, 2].max() < 1.9
    assert_allclose(armature.location, scene.cursor.location, atol=1e-4 / metres)
    assert (
        photo_camera().data.clip_start
        < (photo_camera().location - armature.location).length
        < photo_camera().data.clip_end
    )
    assert "skier (draft)" in draw(KINEMIME_PT_capture) and "[kinemime.photo_joints]" in draw(KINEMIME_PT_capture)


def test_the_body_covers_mediapipes_landmarks_on_a_real_photo(shared):
    photos = shared / "bodies" / "photos"
    label = json.loads((photos / "labels.json").read_bytes())["skier"]
    wanted = np.array(label["mediapipe_landmarks"])[np.r_[11:17, 23:29], :2] * label["size"]

    ops.photo(filepath=str(photos / label["file"]))

    misses = np.linalg.norm(seen(joints(bpy.context.object)) - wanted, axis=-1)
    assert misses.max() < 0.05 * (label["box"][3] - label["box"][1])


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_the_background_is_the_upright_photo_and_stays_in_the_file(skier, tmp_path, mode):
    upright, exif = Image.open(skier).convert("RGB"), Image.Exif()
    exif[0x0112] = 6
    upright.convert(mode).rotate(90, expand=True).save(path := tmp_path / "лыжи.jpg", exif=exif, quality=95)

    ops.photo(filepath=str(path))
    path.unlink()
    reopen(tmp_path)

    image = photo_camera().data.background_images[0].image
    shown = np.array(image.pixels[:]).reshape(image.size[1], image.size[0], 4)[::-1, :, :3]
    assert np.abs(255 * shown - np.array(upright)).mean() < 3
    assert miss(bpy.context.object) < 0.05


@pytest.mark.parametrize("kind", ["linked", "packed", "painted"])
def test_an_image_of_the_file_will_do(skier, tmp_path, kind):
    image = loaded = bpy.data.images.load(shutil.copy(skier, tmp_path))
    if kind == "packed":
        image.pack()
        (tmp_path / "skier.png").unlink()
    elif kind == "painted":
        image = bpy.data.images.new("Sketch", *loaded.size)
        image.pixels = loaded.pixels[:]
    bpy.context.scene.kinemime_photo.image = image

    ops.photo_open(again=True)

    assert miss(bpy.context.object) < 0.05


def test_it_is_one_undo_step(skier):
    bpy.ops.ed.undo_push()
    ops.photo("EXEC_DEFAULT", True, filepath=str(skier))
    assert len(bpy.data.objects) == 3

    bpy.ops.ed.undo()

    assert not bpy.data.objects and not bpy.data.images and bpy.context.scene.render.resolution_x == 1920


def test_the_viewport_looks_through_the_photos_camera_and_the_scene_keeps_its_own(skier):
    bpy.ops.object.camera_add()
    scene, own, space = bpy.context.scene, bpy.context.object, viewport(bpy.context).spaces.active
    render = scene.render
    scene.camera, render.resolution_percentage = own, 50
    ops.photo(filepath=str(skier))
    ops.photo(filepath=str(skier))

    assert len(of_kind("ARMATURE")) == 2
    assert len([image for image in bpy.data.images if "Colours" not in image.name]) == 1  # Each body has a texture.
    assert scene.camera == own
    assert (render.resolution_x, render.resolution_y, render.resolution_percentage) == (1920, 1080, 50)
    assert views.seen_through(scene, space) == photo_camera()
    before = seen(joints(bpy.context.object))
    for render.resolution_x in (500, 4000):
        assert_allclose(seen(joints(bpy.context.object)), before, atol=0.01)
    ops.photo_view()
    assert not views.seen_through(scene, space) and not space.use_local_camera and space.camera == own


def test_an_older_file_gets_its_own_camera_back(body):
    bpy.ops.object.camera_add()
    scene, own = bpy.context.scene, bpy.context.object
    scene.camera, scene.kinemime_photo.own_camera, scene.kinemime_photo.own_size = photo_camera(), own, (800, 600, 50)

    ops.photo_view()

    assert (scene.camera, scene.render.resolution_x, scene.render.resolution_percentage) == (own, 800, 50)


@pytest.mark.parametrize("kind", ["body", "older body", "character", "older character", "keyed character"])
def test_a_drag_keeps_what_was_posed_by_hand_but_for_its_own_limb(hero, skier, kind):
    ops.photo(filepath=str(skier), rig="" if "body" in kind else hero.name)
    person = photo_camera().data.kinemime_photo.people[0]
    armature, roles = person.armature, lookup.target(person.armature)[1].bones
    head, forearm = (armature.pose.bones[roles[role]] for role in ("head", "right.forearm"))
    before = seen(joints(armature))
    head.rotation_quaternion = forearm.rotation_quaternion = turned = 0.8, 0, 0.6, 0
    if "older" in kind:
        person.posed = ""
    if "keyed" in kind:
        head.keyframe_insert("rotation_quaternion")

    ops.photo_solve(joint="right_wrist", pixel=before[5] - [0, 50])
    ops.photo_solve(joint="left_ankle", pixel=before[10] + [30, -10])

    bpy.context.scene.frame_set(2)
    assert_allclose(np.abs(head.rotation_quaternion), turned, atol=1e-5)
    wanted = [before[5] - [0, 50], before[10] + [30, -10]]
    assert_allclose(seen(joints(armature))[[5, 10]], wanted, atol=3 if "body" in kind else 20)


def test_bad_input_leaves_nothing_and_nobody_offers_the_box(tmp_path):
    Image.new("RGB", (300, 400), "grey").save(wall := tmp_path / "wall.png")
    (tmp_path / "broken.jpg").write_bytes(b"\xff\xd8\xff nothing")
    for arguments, message in (
        ({"filepath": str(wall)}, "Nobody was found in wall.png.*box"),
        ({"filepath": str(tmp_path / "broken.jpg")}, "broken.jpg.*damaged"),
        ({"filepath": str(wall), "rig": "Hero"}, 'no armature "Hero"'),
        ({"filepath": str(wall), "step": 2}, "has no frames"),
        ({}, "There is no photo"),
    ):
        with pytest.raises(RuntimeError, match=message):
            ops.photo(**arguments)
    assert not bpy.data.objects and not bpy.data.collections

    ops.photo(filepath=str(wall), box=(50, 20, 250, 380))

    assert len(of_kind("ARMATURE")) == 1 and "the pose is a guess" in draw(KINEMIME_PT_capture)


def test_of_several_people_the_user_takes_one_or_all(skier, tmp_path):
    photo, middles = str(two_skiers(skier, tmp_path / "two.png")), []
    for arguments in ({}, {"person": 2}, {"box": (350, 40, 600, 380)}):
        ops.photo(filepath=photo, **arguments)
        middles.append(seen(joints(bpy.context.object)).mean(0))
    assert middles[0][0] < 320 < middles[1][0] and np.abs(middles[2] - middles[1]).max() < 15

    ops.photo(filepath=photo, all=True)

    both = [bpy.data.objects[f"two (draft) {number}"] for number in (1, 2)]
    assert_allclose([seen(joints(each)).mean(0) for each in both], middles[:2], atol=8)
    camera, first, wrist = photo_camera().matrix_world.copy(), joints(both[0]), seen(joints(both[1]))[4]

    ops.photo_solve(body=both[1].name, joint="left_wrist", pixel=wrist - [0, 35])

    assert np.linalg.norm(seen(joints(both[1]))[4] - wrist - [0, -35]) < 4
    assert photo_camera().matrix_world == camera and (joints(both[0]) == first).all()


def test_a_click_takes_a_person_and_a_drag_gives_a_box_inside_the_picture():
    question = Question((640, 400), None, [(0, 0, 300, 400), (250, 0, 500, 400)], {}, True)

    assert question.answer((290, 200), (291, 201), 4) == {"person": 2}
    assert question.answer((600, 200), (600, 200), 4) == question.answer((700, 0), (900, 300), 4) == {}
    assert question.answer((700, 300), (100, -20), 4) == {"box": (100, 0, 640, 300)}


def test_a_drag_does_not_read_the_face_again_and_gives_what_a_fresh_look_gives(body, monkeypatch):
    def dragged():
        ops.photo_solve(joint="right_wrist", pixel=(320, 140))
        (skin,) = of_kind("MESH")
        return vertices(skin), looks.packed_image(skin).packed_file.data

    with monkeypatch.context() as patch:
        patch.delattr(parts, "face")
        mesh, texture = dragged()
    detection.free()
    fresh_mesh, fresh_texture = dragged()

    assert_allclose(mesh, fresh_mesh, atol=1e-5)
    assert texture == fresh_texture


@pytest.mark.parametrize("mesh", ["human", "mannequin"])
def test_the_panels_body_and_height_outlast_a_dragged_joint(skier, mesh):
    options = bpy.context.scene.kinemime_photo
    options.mesh, options.height = mesh, 1.35
    ops.photo(filepath=str(skier))
    options.mesh, options.height = "human", 0

    ops.photo_solve(joint="right_wrist", pixel=(320, 140))

    (skin,) = of_kind("MESH")
    assert len(of_kind("ARMATURE")) == 1 and bool(skin.data.uv_layers) == (mesh == "human")
    assert max(vertex.co.z for vertex in skin.data.vertices) == pytest.approx(1.35, abs=1e-3)


def test_joints_are_dragged_one_after_another_also_after_reopening(body, tmp_path):
    before = seen(joints(body))
    wrist, ankle = before[5] + [10, -50], before[10] + [30, -10]
    body.location.x += 1  # The user has moved it out of the way.

    ops.photo_solve(joint="right_wrist", pixel=wrist)
    reopen(tmp_path)
    ops.photo_solve(joint="left_ankle", pixel=ankle)

    (body,) = of_kind("ARMATURE")
    assert_allclose(seen(joints(body))[[5, 10]], [wrist, ankle], atol=3)
    assert abs(vertices(of_kind("MESH")[0])[:, 2].min()) < 0.002 and body.location.x == pytest.approx(1)
    with pytest.raises(RuntimeError, match="no joint 'tail'"):
        ops.photo_solve(joint="tail", pixel=(1, 1))
    ops.photo_solve(reset=True)
    assert_allclose(seen(joints(body)), before, atol=0.1)


def test_a_selected_character_is_posed_at_once_and_the_camera_finds_it(hero, skier):
    hero.location, hero.rotation_euler.z = (3, -2, 0), 1
    hero.pose.bones[0].keyframe_insert("location")
    own, bpy.context.view_layer.objects.active = hero.animation_data.action, hero

    ops.photo(filepath=str(skier))

    assert of_kind("ARMATURE") == [hero] and miss(hero) < 0.07  # It has its own proportions.
    wrist = seen(joints(hero))[5]
    ops.photo_solve(joint="right_wrist", pixel=wrist - [0, 60])
    assert seen(joints(hero))[5, 1] < wrist[1] - 35
    assert {action.name for action in bpy.data.actions} == {own.name, "skier (draft)"} and own.use_fake_user
    curves(hero.animation_data.action)[0].keyframe_points[0].co.y += 0.1  # Now it is the user's work, and must stay.
    ops.photo_solve(reset=True)
    assert len(bpy.data.actions) == 3
    ops.take_delete()
    assert len(bpy.data.actions) == 2


def test_generate_plays_on_the_body(body):
    ops.generate(prompt="a person walks forward", seconds=2, steps=8, seed=1)

    start = joints(body)
    bpy.context.scene.frame_set(48)
    assert of_kind("ARMATURE") == [body] and (joints(body) - start)[:, 1].max() < -0.5


def test_one_click_puts_the_pose_on_the_character_with_the_users_changes(hero, body):
    body.pose.bones["LeftArm"].rotation_quaternion = 0.8, 0, 0, 0.6

    ops.photo_pose()

    assert degrees(limbs(hero), limbs(body)).max() < 6 and not bpy.data.actions and not hero.animation_data
    assert 0 < joints(hero, ["left.toe", "right.toe"])[:, 2].min() < 0.04


def test_posing_an_animated_character_keeps_its_action_and_its_place(hero, body):
    ops.photo_key_pose()  # It selects the character.
    objects.remove(objects.of(bpy.context.scene, hero))
    ops.generate(prompt="a person walks forward", seconds=2, steps=8, seed=1)
    bpy.context.scene.frame_set(40)
    take, place = hero.animation_data.action, joints(hero, ["hips"])[0]
    keys = [[key.co[:] for key in curve.keyframe_points] for curve in curves(take)]

    ops.photo_pose()

    assert degrees(limbs(hero), limbs(body)).max() < 6 and np.abs(joints(hero, ["hips"])[0] - place)[:2].max() < 0.06
    assert bpy.data.actions[:] == [take] == [hero.animation_data.action]
    assert keys == [[key.co[:] for key in curve.keyframe_points] for curve in curves(take)]
    ops.photo_pose(key=True)
    bpy.context.scene.frame_set(1)
    bpy.context.scene.frame_set(40)
    assert degrees(limbs(hero), limbs(body)).max() < 6


@pytest.mark.parametrize("arguments", [{"parts": "right_arm"}, {}], ids=["script", "panel"])
def test_only_the_chosen_parts_take_the_pose(hero, body, arguments):
    rest, scene = limbs(hero), bpy.context.scene
    scene.kinemime_photo.use_parts, scene.kinemime_editing.parts = not arguments, {"right_arm"}

    ops.photo_pose(**arguments)

    assert (degrees(limbs(hero), rest) > 5).tolist() == [False, True, False, True] + [False] * 4


def test_generated_motion_passes_through_the_pose(hero, body):
    bpy.context.scene.frame_set(20)

    ops.photo_key_pose()
    ops.generate(prompt="a person crouches down", seconds=1.5, steps=8, seed=1)

    bpy.context.scene.frame_set(20)
    assert not body.animation_data and degrees(limbs(hero), limbs(body)).max() < 8


def test_the_pose_library_gets_an_asset_for_the_rig(hero, body):
    rest = limbs(hero)

    ops.photo_library()

    (asset,) = bpy.data.actions
    assert asset.asset_data and asset.name == "skier (draft)" and max(asset.preview.image_size) == 256
    assert_allclose(limbs(hero), rest, atol=1e-5)
    hero.pose.apply_pose_from_action(asset, evaluation_time=1)
    assert degrees(limbs(hero), limbs(body)).max() < 6
