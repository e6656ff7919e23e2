"""Promises that hold across several parts, from the button or the command to what the user is left with."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
import kinemime
import numpy as np
import pytest
from kinemime.jobs.generate import Generation
from kinemime.jobs.generate.request import Request
from kinemime.motion.clip import Origin
from kinemime.operators import workers
from kinemime.scene.actions import writer
from kinemime.scene.rigs import lookup
from numpy.testing import assert_allclose
from support.rig_builders import humanoid, play
from support.sample_clips import stranger, sway

ops = bpy.ops.kinemime
pytestmark = pytest.mark.usefixtures("one_thread")


def test_blenders_file_add_ons_may_all_be_off(addon, file_add_ons_off, tmp_path):
    ops.generate(prompt="a person waves", frames=6, steps=1)

    for ending in (".bvh", ".fbx", ".glb"):
        assert ops.export_clip(filepath=str(path := tmp_path / f"wave{ending}")) == {"FINISHED"}
        assert kinemime.load(path).frames == lookup.read_clip(bpy.context.object).frames
    assert not any(addon_utils.check(name)[1] for name in file_add_ons_off)


def test_the_first_of_two_takes_plays_again_and_is_a_source_at_once(addon):
    body = humanoid("A")
    hero = body.armature()
    ops.generate(prompt="a person walks", frames=12, steps=2)
    first, before = writer.assigned(hero), play(hero, body.names, [8]).joints()
    ops.generate(prompt="a person jumps", frames=12, steps=2)
    assert np.abs(play(hero, body.names, [8]).joints() - before).max() > 0.01

    addon.take = list(bpy.data.actions).index(first)
    kinemime.animate(double := body.armature(rolls=3), lookup.read_clip(hero))

    assert_allclose(play(hero, body.names, [8]).joints(), before, atol=1e-6)
    assert_allclose(play(double, body.names, [8]).joints(), before, atol=0.02)
    assert (len(bpy.data.actions), len(bpy.data.objects), len(bpy.data.armatures)) == (3, 2, 2)


def test_a_jump_right_after_a_cancelled_walk_is_the_only_take_and_as_if_made_alone(addon):
    def jump():
        ops.generate(prompt="a person jumps", frames=10, steps=2, seed=4)
        return lookup.read_clip(bpy.context.object).positions

    workers.Worker("motion", Generation(Request(["a person walks"], steps=1000)).run(), threaded=True)
    ops.cancel(lane="motion")
    at_once = jump()

    assert [action.name for action in bpy.data.actions] == ["a person jumps"]
    bpy.ops.wm.read_homefile(use_empty=True)
    assert np.array_equal(at_once, jump())


@pytest.mark.parametrize(("fps", "base", "character"), [(24, 1, ".fbx"), (30, 1.001, ".glb"), (60, 1, ".blend")])
def test_five_seconds_stay_five_through_a_scene_and_into_any_file(addon, tmp_path, fps, base, character):
    render = bpy.context.scene.render
    render.fps, render.fps_base = fps, base
    kinemime.save(sway(stranger(), 150), tmp_path / "five.npz")

    ops.import_clip(filepath=str(tmp_path / "five.npz"))

    for ending in (".npz", ".bvh", character):
        ops.export_clip(filepath=str(path := tmp_path / f"out{ending}"))
        back = kinemime.load(path)
        assert back.frames / back.fps == pytest.approx(5, abs=base / fps), ending


def test_a_60_fps_fbx_leaves_the_scene_at_24(addon, tmp_path):
    kinemime.save(sway(stranger(), 30, fps=60), tmp_path / "fast.fbx")
    render = bpy.context.scene.render

    ops.import_clip(filepath=str(tmp_path / "fast.fbx"))

    assert (render.fps, render.fps_base) == (24, 1)
    assert tuple(writer.assigned(bpy.context.object).frame_range) == (1, 12)


def test_a_card_too_small_even_to_stream_the_encoder_leaves_it_to_the_cpu_and_says_so(gpu, tiny_pair, tmp_path):
    encoder = tiny_pair[1]
    wanted = kinemime.encode("a person walks", encoder=encoder, device="numpy", precision="exact")
    command = [sys.executable, "-m", "kinemime.cli", "encode", "a person walks", "--encoder", encoder, "--json"]
    command += ["--device", "gpu", "--precision", "exact", "-o", tmp_path / "text.npy"]
    card = {"KINEMIME_GPU_MEMORY": str(encoder.stat().st_size / 100e9), "KINEMIME_HOME": str(tmp_path)}

    run = subprocess.run(command, env=os.environ | card, capture_output=True, check=True)

    assert_allclose(np.load(tmp_path / "text.npy"), wanted, atol=1e-4)
    report = json.loads(run.stdout)
    assert "too little video memory" in report["warnings"][0] and "vulkan" not in report["backend"]


def test_a_path_that_begins_with_a_tilde_may_be_a_plain_name(addon, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kinemime.save(sway(stranger(), 2), "~take one.bvh")

    assert ops.import_clip(filepath="~take one.bvh") == {"FINISHED"}


def test_an_imported_take_with_half_a_record_is_not_made_again(addon, tmp_path):
    origin = Origin(settings={"steps": 2, "lengths": {}})
    kinemime.save(replace(sway(stranger(), 2), origin=origin), tmp_path / "clip.npz")
    ops.import_clip(filepath=str(tmp_path / "clip.npz"))

    with pytest.raises(RuntimeError, match="does not record how it was made"):
        ops.take_again()
