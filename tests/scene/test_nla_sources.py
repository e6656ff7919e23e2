"""A source armature is read as Blender plays it."""

from dataclasses import replace

import bpy
import kinemime
import pytest
from kinemime.motion import formats
from kinemime.motion.clip import RESEARCH_LICENCE, Origin
from kinemime.scene.files import reading
from kinemime.scene.rigs import lookup
from kinemime.scene.takes import take_list
from numpy.testing import assert_allclose
from support.rig_builders import empty_scene, humanoid, play, walk


@pytest.fixture
def layered():
    """A slowed walk plays twice over on frames 11 to 71, and the assigned action nods on 21 to 30."""
    empty_scene()
    armature = (body := humanoid(lacks=["fingers"])).armature()
    take = kinemime.animate(armature, replace(walk(21), origin=Origin("smplx-rp", RESEARCH_LICENCE)), name="Walk")
    strip = take_list.push_to_nla(armature, take, 11)
    strip.repeat, strip.scale = 2, 1.5
    head = armature.pose.bones[body.names["head"]]
    for frame, turn in ((21, (1, 0, 0, 0)), (30, (0.9, 0.4, 0, 0))):
        head.rotation_quaternion = turn
        head.keyframe_insert("rotation_quaternion", frame=frame)
    armature.animation_data.action_blend_type, armature.animation_data.action_influence = "COMBINE", 0.7
    return armature, body


def assert_read_as_played(clip, armature, body, first, last):
    played = play(armature, body.names, range(first, last + 1))
    assert clip.frames == last - first + 1
    for role in ("head", "left.hand", "right.foot"):
        joint = clip.skeleton.names.index(body.names[role])
        assert_allclose(clip.positions[:, joint], played.head[role], atol=1e-4)
        assert_allclose(clip.world_rotations[:, joint], played.turn[role], atol=1e-4)


def test_all_layers_are_read_over_all_their_frames_with_their_licence(layered, tmp_path):
    bpy.ops.wm.save_as_mainfile(filepath=str(path := tmp_path / "shot.blend"), copy=True)

    assert_read_as_played(clip := kinemime.load(layered[0]), *layered, 11, 71)
    assert clip.origin.licence == RESEARCH_LICENCE

    assert not reading.read(str(path), str(tmp_path / "all.npz"), None, None)["warnings"]
    assert_allclose(formats.read(tmp_path / "all.npz").positions, clip.positions, atol=1e-5)
    reading.read(str(path), str(tmp_path / "walk.npz"), "Walk", None)
    assert_allclose(formats.read(tmp_path / "walk.npz").positions[:20:2], clip.positions[:30:3], atol=1e-4)


@pytest.mark.parametrize(
    ("state", "first", "last"),
    [("muted", 21, 30), ("off", 21, 30), ("solo", 11, 71), ("tweaked", 11, 71), ("replaced", 1, 8), ("pushed", 1, 8)],
)
def test_only_the_layers_that_show_set_the_range(layered, state, first, last):
    armature = layered[0]
    animation, track = armature.animation_data, armature.animation_data.nla_tracks[0]
    if state in ("replaced", "pushed", "solo"):
        take = kinemime.animate(armature, walk(8))
        if state == "pushed":
            take_list.push_to_nla(armature, take, 1).extrapolation = "HOLD"
    track.mute, animation.use_nla = state == "muted", state != "off"
    if state == "solo":
        track.is_solo = True
    if state == "tweaked":
        animation.nla_tracks.active, track.strips[0].select = track, True
        animation.use_tweak_mode = True

    assert_read_as_played(lookup.read_clip(armature), *layered, first, last)


def test_a_driver_that_needs_the_files_scripts_is_named(layered, tmp_path):
    armature, body = layered
    for axis, expression in enumerate(("frame % 2 * 0.01", "wobble(frame)")):
        armature.pose.bones[body.names["hips"]].driver_add("location", axis).driver.expression = expression
        bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / f"{axis}.blend"), copy=True)

    safe, scripted = (reading.read(str(tmp_path / f"{n}.blend"), str(tmp_path / "a.npz"), None, None) for n in (0, 1))

    assert not safe["warnings"] and "needs the file's scripts" in scripted["warnings"][0]


def test_a_take_is_exported_and_looped_over_its_own_frames_above_a_longer_strip(tmp_path, addon):
    empty_scene()
    body = humanoid(lacks=["fingers"])
    body.chain("tail", "hips", [[0, 0.9, -0.1], [0, 0.9, -0.3], [0, 0.9, -0.5]])
    (armature := body.armature()).select_set(True)
    tail = next(armature.pose.bones[name] for key, name in body.names.items() if "tail" in key)
    for frame in (-20, 200):
        tail.location.x = frame / 1000
        tail.keyframe_insert("location", frame=frame)
    take_list.push_to_nla(armature, armature.animation_data.action, -20)
    take = kinemime.animate(armature, walk(45))

    bpy.ops.kinemime.export_clip(filepath=str(tmp_path / "take.npz"))
    clip = formats.read(tmp_path / "take.npz")

    assert (clip.frames, clip.origin.prompts, kinemime.load(armature).frames) == (45, walk().origin.prompts, 221)
    assert kinemime.edit(armature, loop=True).frame_range[1] <= take.frame_range[1] + 1
