"""What each engine makes of an export: its root, its headings, its names and its import settings."""

import json
import re
from dataclasses import replace

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion.loops import steered
from kinemime.motion.rotations import about, twist_angles
from kinemime.motion.splicing import UP, part, shifted, turned
from kinemime.scene.export import game_engines, unity_meta
from kinemime.scene.export.unity_meta import UnityClip
from kinemime.scene.files import animations, importing
from kinemime.scene.files.output import NamedClip, Output
from numpy.testing import assert_allclose
from support.rig_builders import empty_scene, humanoid, play, walk


@pytest.fixture(autouse=True)
def scene():
    return empty_scene()


@pytest.fixture
def rig(scene, tmp_path):
    """A skinned character with no fingers. Blender's exporters take their time for each bone and frame."""
    body = humanoid(lacks=("root", "fingers"))
    body.names["hips"] = "Hips"
    skin = bpy.data.objects.new("Skin", bpy.data.meshes.new("Skin"))
    skin.data.from_pydata([(0, 0, 1), (0.1, 0, 1), (0, 0, 1.1)], [], [(0, 1, 2)])
    skin.vertex_groups.new(name="Hips").add([0, 1, 2], 1, "REPLACE")
    skin.modifiers.new("Armature", "ARMATURE").object = skin.parent = body.armature()
    scene.collection.objects.link(skin)
    bpy.ops.wm.save_as_mainfile(filepath=str(path := tmp_path / "rig.blend"), copy=True)
    return path


def loop():
    clip = walk(37)
    clip.rotations[-1], clip.contacts[-1] = clip.rotations[0], clip.contacts[0]
    return replace(clip, origin=replace(clip.origin, settings={"loop": True}))


def played(path, name):
    armature = importing.open_armature(path, 30)
    animations.choose(path, armature, name)
    first, last = map(round, armature.animation_data.action.frame_range)
    return play(armature, {"root": "root", "hips": "Hips"}, range(first, last + 1))


def headings(turns):
    return np.degrees(np.unwrap(twist_angles(turns, UP)))


def fbx_takes(path):
    """The start and the end of each take in seconds, and how many meshes the file has."""
    importing.enable_add_on(path)
    from io_scene_fbx import parse_fbx

    sections = {each.id: each for each in parse_fbx.parse(str(path))[0].elems}
    takes = {
        take.props[0].decode(): [time / 46186158000 for time in each.props]
        for take in sections[b"Takes"].elems
        for each in take.elems
        if each.id == b"LocalTime"
    }
    return takes, sum(each.id == b"Geometry" for each in sections[b"Objects"].elems)


def test_the_root_turns_with_the_body_and_every_clip_sets_out_facing_ahead(tmp_path, rig):
    turning = np.radians(100) * np.sin(np.linspace(0, np.pi / 2, 60)) ** 2
    sideways = walk(60)
    sideways.root_positions[:] = sideways.root_positions @ about(UP, np.pi / 2).T
    clips = {
        "turn": turned(part(walk(1), np.zeros(60, int)), turning),
        "filmed": shifted(steered(walk(60), np.full(60, -1.4)), [2, 0, 1]),
        "strafe": sideways,
        "filmed_strafe": steered(sideways, np.full(60, 2.5)),
    }

    kinemime.save(clips, path := tmp_path / "set.glb", rig=rig, engine="godot")

    listed = {clip["name"]: clip for clip in json.loads((tmp_path / "set.json").read_text())["clips"]}
    turn = played(path, "turn")
    assert_allclose(headings(turn.turn["root"]), np.degrees(turning), atol=8)
    assert_allclose(headings(turn.turn["root"])[[0, -1]], [0, 100], atol=1)
    assert (listed["turn"]["turn_deg"], listed["turn"]["root_motion"]) == (pytest.approx(100, abs=1), True)
    for name, direction, realigned in (("filmed", 0, 80), ("strafe", 90, 0), ("filmed_strafe", 90, -143)):
        assert listed[name]["direction_deg"] == pytest.approx(direction, abs=3)
        assert listed[name]["realigned_deg"] == pytest.approx(realigned, abs=3)
        motion, way = played(path, name), np.radians(direction)
        assert_allclose(
            motion.head["root"][[0, -1]], [[0, 0, 0], [1.47 * np.sin(way), 0, 1.47 * np.cos(way)]], atol=0.1
        )
        assert np.abs(headings(motion.turn["root"])).max() < 0.1 and abs(headings(motion.turn["hips"]).mean()) < 4


def in_godot(name):
    """The name and the looping of an animation after Godot 4's glTF parser and its scene importer."""
    loops = name.lower().startswith(("loop", "cycle")) or name.lower().endswith(("loop", "cycle"))
    for word in ("loop_mode", "loop", "cycle"):
        stem = name.rstrip("0123456789_ ")
        if stem.lower().endswith((f"-{word}", f"_{word}")):
            name, loops = stem[: -len(word) - 1] + name[len(stem) :], True
    return name, loops


def test_godot_shows_each_name_as_listed_and_loops_only_the_cycles():
    rng, godot = np.random.default_rng(0), game_engines.ENGINES["godot"]
    words = ["Walk", "bi", "cycle", "Loop", "loop_mode", " ", "_", "-", "2", ".001", "x" * 44]
    for _ in range(500):
        names, loops = ["".join(rng.choice(words, rng.integers(5))) for _ in range(6)], (rng.random(6) < 0.5).tolist()

        found = game_engines.animation_names(godot, names, loops)

        written = [game_engines.name_in_file(godot, name, is_loop) for name, is_loop in zip(found, loops, strict=True)]
        assert list(map(in_godot, written)) == list(zip(found, loops, strict=True))
        assert len(set(map(str.casefold, found))) == 6 and max(map(len, written)) <= 63


def test_an_action_that_is_named_as_a_cycle_loops_if_its_ends_meet(tmp_path):
    armature = humanoid(lacks=("fingers",)).armature()
    takes = [kinemime.animate(armature, clip) for clip in (loop(), walk(9), walk(9), walk(9))]
    for take, name in zip(takes, ("Walk Cycle", "Walk", "bicycle", "runs a loop"), strict=True):
        take.name, take.use_cyclic = name, False

    report = kinemime.export(armature, tmp_path / "hero.glb", engine="godot", takes=takes)

    assert [(clip["name"], clip["name_in_file"], clip["loop"]) for clip in report["clips"]] == [
        ("Walk_2", "Walk_2-loop", True),
        ("Walk", "Walk", False),
        ("bicycle_once", "bicycle_once", False),
        ("runs_a_loop_once", "runs_a_loop_once", False),
    ]


def test_unreal_gets_one_animation_in_each_file(tmp_path, rig):
    output = Output(tmp_path / "hero.fbx", rig=rig, engine="unreal")
    (tmp_path / "hero_mine.fbx").write_text("the user's own")

    for names in (("walk", "run"), ("idle", "jog"), ("walk", "run")):
        report = output.write_all([NamedClip(names[0], walk(7)), NamedClip(names[1], walk(4))])

    assert [clip["animation"]["file"] for clip in report["clips"]] == ["hero.fbx", "hero_run.fbx"]
    assert report["reimport_error_cm"] < 0.1 and not report["warnings"]
    assert fbx_takes(tmp_path / "hero.fbx") == ({"walk": pytest.approx([0, 0.2])}, 1)
    assert fbx_takes(tmp_path / "hero_run.fbx") == ({"run": pytest.approx([0, 0.1])}, 0)
    hips = played(tmp_path / "hero_run.fbx", "1").head["hips"]
    assert hips[-1, 2] - hips[0, 2] == pytest.approx(0.075, abs=0.01)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    with pytest.raises(KinemimeError, match=r"hero_mine\.fbx: that file is no part of an earlier export"):
        output.write_all([NamedClip("walk", walk(3)), NamedClip("mine", walk(3))])
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def settings(text):
    """Each clip's name, take, last frame and Loop Time."""
    return re.findall(r"name: (.*)\n +takeName: (.*)\n +firstFrame: 0\n +lastFrame: (.*)\n +loopTime: (.)", text)


def test_unity_gets_loop_time_and_the_root_node_with_frames_that_fit_the_file(tmp_path):
    kinemime.save({"walk": loop(), "шаг": walk(7)}, tmp_path / "hero.fbx", engine="unity")

    text = (tmp_path / "hero.fbx.meta").read_text("utf-8")
    assert settings(text) == [("walk", "walk", "36", "1"), ('"шаг"', '"шаг"', "6", "0")]
    assert re.search(r"\nguid: [\da-f]{32}\n", text) and "    rootMotionBoneName: root\n" in text
    assert fbx_takes(tmp_path / "hero.fbx")[0] == {"walk": pytest.approx([0, 1.2]), "шаг": pytest.approx([0, 0.2])}


def test_unitys_clips_follow_a_new_export_and_the_users_settings_stay(tmp_path):
    (temp_folder := tmp_path / "temp_folder").mkdir()
    temp_path, output, meta = temp_folder / "hero.fbx", tmp_path / "hero.fbx", tmp_path / "hero.fbx.meta"
    before = [UnityClip("é", 30, False), UnityClip("cut", 30, False), UnityClip("gone", 9, False)]
    unity_meta.write(temp_path, output, "root", before, [])
    text = unity_meta.file_of(temp_path).read_text("utf-8").replace('"é"', r'"\xE9"').replace("Scale: 1", "Scale: 2")
    trimmed = "name: Jab\n      takeName: cut\n      firstFrame: 0\n      lastFrame: 12\n      loopTime: 1"
    meta.write_text(re.sub(r"name: cut(\n.*){4}", trimmed, text))
    now = [UnityClip("é", 40, True), UnityClip("cut", 40, False), UnityClip("new", 5, False)]

    assert unity_meta.write(temp_path, output, "root", now, before) == []

    text = unity_meta.file_of(temp_path).read_text("utf-8")
    assert settings(text) == [(r'"\xE9"', r'"\xE9"', "40", "1"), ("Jab", "cut", "12", "1"), ("new", "new", "5", "0")]
    assert text.split("  animations:")[0] == meta.read_text().split("  animations:")[0] and "Scale: 2" in text

    unity_meta.file_of(temp_path).unlink()
    meta.write_text(text.replace("userData: kinemime", "userData: "))
    (warning,) = unity_meta.write(temp_path, output, "root", before, now)
    assert "your own import settings" in warning and not unity_meta.file_of(temp_path).exists()
