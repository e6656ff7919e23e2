"""Picking up, looking and shaking hands, measured as Blender plays them."""

import bpy
import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.edits.staging.props.cloud import Cloud
from kinemime.errors import code_of
from kinemime.motion.rotations import unit
from kinemime.motion.splicing import part
from kinemime.scene.actions import faces
from kinemime.scene.directions import objects
from kinemime.scene.takes import take_list
from kinemime.scene.takes.play import play
from kinemime.tools.benchmark_looking import bone_track, eye_track
from kinemime.tools.benchmark_props import add_prop, distances
from kinemime.tools.benchmark_scene import PlayedSkin, add_boxes
from numpy.testing import assert_allclose
from support.walker import walk

STANDING = part(walk(frames=4), np.zeros(90, int))
QUICK = {"model": "starter", "steps": 3, "seed": 1, "threads": 1, "precision": "exact"}


@pytest.fixture
def skin(addon):
    bpy.context.scene.render.fps = 30
    return PlayedSkin(kinemime.body(detail="low"))


def staged(skin, clip=STANDING, **options):
    return play(skin.armature, kinemime.edit(clip, rig=skin.armature, **options), "hips")


def cup_on_table(x=-0.15, y=-0.5):
    table = add_boxes("Table", [((x - 0.5, y - 0.5, 0.7), (x + 0.5, y + 0.1, 0.75))])
    cup = add_prop("cup")
    cup.parent, cup.location = table, (x, y, 0.75)
    return cup, table


def places(item, frames):
    return np.array([bpy.context.scene.frame_set(frame) or item.matrix_world.translation[:] for frame in frames])


def test_a_cup_is_gripped_carried_put_back_and_given_back(skin):
    cup, table = cup_on_table()
    cup.keyframe_insert("location", frame=1)
    own, home, parts = cup.animation_data.action, cup.location[:], skin.parts()
    plain = staged(skin).action
    feet = skin.play([1], np.char.endswith(parts, "foot"))[0]
    take = staged(skin, pick_up="Prop", pick_up_range=(30, 75))
    assert not take.report.warnings
    assert_allclose(places(cup, [1, 31, 32, 76, 90]), [home] * 5, atol=0.002)
    assert places(cup, [54])[0, 2] > 0.8
    for frame in (31, 54):
        points = skin.play([frame])[0][0]
        for name in ("hand", "thumb.3", "index.3", "middle.3", "ring.3"):
            assert -0.004 < distances(cup, points[parts == f"right.{name}"]).min() < 0.01
        assert distances(table, points[np.char.startswith(parts, "right.")]).min() > -0.002
        assert_allclose(points[np.char.endswith(parts, "foot")], feet[0], atol=0.01)

    take_list.assign(skin.armature, plain)
    assert_allclose(places(cup, [54]), [home], atol=1e-6)
    take_list.assign(skin.armature, take.action)
    assert places(cup, [54])[0, 2] > 0.8
    again = staged(skin, pick_up="Prop", pick_up_range=(30, 30), pick_up_hand="left")  # While the cup is in the air.
    assert_allclose(places(cup, [31]), [home], atol=1e-4)
    assert places(cup, [90])[0, 0] > 0 and len(cup.constraints) == 2
    for action in (again.action, take.action):
        take_list.delete(skin.armature, action)
    assert_allclose(places(cup, [54]), [home], atol=1e-6)
    assert (cup.parent, cup.animation_data.action, len(cup.constraints)) == (table, own, 0)
    assert "Prop Grip" not in bpy.data.objects


def test_a_held_prop_survives_edits_and_is_exported(skin, tmp_path):
    cup, _ = cup_on_table()
    staged(skin)
    kinemime.edit(skin.armature, pick_up=cup, pick_up_range=(30, 30))
    held = places(cup, [80])
    bpy.context.scene.collection.objects.link(target := bpy.data.objects.new("Bird", None))
    target.location = 3, 0, 2
    kinemime.edit(skin.armature, look_at=target)
    assert_allclose(places(cup, [80]), held, atol=0.005)
    kinemime.edit(skin.armature, range=(51, 90))
    assert_allclose(places(cup, [30]), held, atol=0.005)
    kinemime.export(skin.armature, tmp_path / "cup.glb", engine="godot")
    bpy.data.batch_remove(list(bpy.data.objects))
    bpy.ops.import_scene.gltf(filepath=str(tmp_path / "cup.glb"))
    assert places(bpy.data.objects["Prop.001" if "Prop.001" in bpy.data.objects else "Prop"], [30])[
        0, 2
    ] == pytest.approx(held[0, 2], abs=0.01)
    assert "Table" not in bpy.data.objects


def test_what_cannot_be_picked_up_stays(skin):
    cup, _ = cup_on_table(y=-2)
    assert [code_of(each) for each in staged(skin, pick_up="Prop").report.warnings] == ["out of reach"]
    assert not cup.constraints
    with pytest.raises(KinemimeError, match=r'no object or collection named "Mug".*"Prop"'):
        staged(skin, pick_up="Mug")
    with pytest.raises(KinemimeError, match="part of a character"):
        staged(skin, pick_up=skin.meshes[0].name)
    with pytest.raises(KinemimeError, match="is no character"):
        staged(skin, shake_hands="Prop")
    with pytest.raises(KinemimeError, match="its own target"):
        staged(skin, look_at=skin.armature.name)


def test_a_generated_take_walks_round_the_table_to_its_prop(skin):
    cup, table = cup_on_table(x=0.3, y=-1.9)
    cup.location.y -= 0.4  # At the far edge.
    objects.new(bpy.context.scene, skin.armature, "pick_up", 150, 150).kinemime_direction.target = cup
    bpy.context.scene.kinemime.prompt, bpy.context.scene.kinemime.seconds = "a person walks forward", 6
    bpy.context.view_layer.objects.active = skin.armature
    assert bpy.ops.kinemime.generate(**QUICK) == {"FINISHED"}
    hips = bone_track(skin, "hips", range(1, 181, 5))[1]
    assert distances(table, hips * [1, 1, 0] + [0, 0, 0.73]).min() > 0.15
    assert_allclose(places(cup, [150]), [cup.location], atol=1e-4)
    assert places(cup, [180])[0, 2] > 0.8
    assert bpy.ops.kinemime.continue_take(seconds=1, **QUICK) == {"FINISHED"}
    assert places(cup, [205])[0, 2] > 0.8


def test_a_look_follows_its_target_round_the_front(skin):
    bpy.context.scene.collection.objects.link(target := bpy.data.objects.new("Bird", None))
    for frame, angle in enumerate(np.linspace(0.5, 2 * np.pi - 0.5, 90), 1):
        target.location = 3 * np.sin(angle), -3 * np.cos(angle), 2
        target.keyframe_insert("location", frame=frame)
    staged(skin)
    frames = range(1, 91)
    hand = bone_track(skin, "left.hand", frames)[1]
    assert [code_of(each) for each in staged(skin, look_at="Bird").report.warnings] == ["out of reach"]
    ahead, ends = bone_track(skin, "head", frames)[0], range(5, 90, 80)
    assert (unit(places(target, ends) - eye_track(skin, ends)) * ahead[[4, 84]]).sum(-1).min() > np.cos(np.radians(5))
    assert ahead[:, 1].max() < 0.4 and np.linalg.norm(np.diff(ahead, axis=0), axis=-1).max() < 0.25
    assert np.abs(bone_track(skin, "left.hand", frames)[1] - hand).max() < 0.02
    assert faces.keyed(skin.armature, range(35, 36))["eyeLookOutLeft"] > 0.8


def test_two_characters_shake_hands_and_one_looks_at_the_other(skin):
    other = PlayedSkin(kinemime.body(detail="low", height=1.55))
    other.armature.location, other.armature.rotation_euler.z = (0.1, -0.9, 0), np.pi
    offer = staged(other, shake_hands=skin.armature.name, shake_hands_range=(40, 60))
    assert [code_of(each) for each in offer.report.warnings] == ["offered"]
    staged(skin)
    kinemime.edit(skin.armature, pin_right=other.armature, pin_range=(41, 61), look_at=other.meshes[0])
    ours, theirs = (each.play([50], each.parts() == "right.hand")[0][0] for each in (skin, other))
    assert np.linalg.norm(ours[:, None] - theirs, axis=-1).min() < 0.015 and ours[:, 2].mean() > 0.9
    now = range(50, 51)
    sight = unit(eye_track(other, now) - eye_track(skin, now))
    assert (sight * bone_track(skin, "head", now)[0]).sum() > np.cos(np.radians(5))


def test_a_cloud_covers_only_its_cube_of_a_huge_floor():
    random = np.random.default_rng(0)
    floor = 1e4 * np.array([[(-1, 0, -1), (-1, 0, 3), (3, 0, -1)]])
    cloud = Cloud.of(floor, 0.01, np.array([5, 0, 5.0]), 0.5)
    points = random.uniform((4.6, -0.3, 4.6), (5.4, 0.3, 5.4), (200, 3))
    assert len(cloud.points) < 30_000
    assert_allclose(cloud.gaps(points, 1), np.abs(points[:, 1]), atol=0.012)
