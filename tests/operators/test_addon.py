"""The operators, as scripts call them, and the workers behind the buttons."""

import tempfile
import threading

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.cli import main
from kinemime.jobs.models import loaded
from kinemime.motion.skeleton import built_in
from kinemime.operators import lifetime, workers
from kinemime.progress import Progress
from kinemime.scene.actions import writer
from kinemime.scene.files.output import NamedClip
from kinemime.scene.properties import status
from kinemime.scene.rigs import mannequin
from kinemime.scene.takes import take_list
from kinemime.workflows.base import ToCaller
from kinemime.workflows.generate import Generate
from kinemime.workflows.to_character import ToCharacter
from numpy.testing import assert_allclose

pytestmark = pytest.mark.usefixtures("addon")
ops = bpy.ops.kinemime


def character():
    return take_list.character(bpy.context)


def pose(frame):
    bpy.context.scene.frame_set(frame)
    return np.array([character().matrix_world @ bone.head for bone in character().pose.bones])


def origin():
    return writer.origin(take_list.active(bpy.context))


def test_with_nothing_selected_the_panels_prompt_moves_a_new_mannequin(addon):
    addon.prompt, addon.seconds, addon.steps = "a person walks forward", 3, 20

    assert ops.generate() == {"FINISHED"}

    assert (pose(72) - pose(1))[0, 1] < -1.5  # Forward is -Y, and the scene has 24 frames a second.
    assert (origin().prompts, origin().model, origin().seed) == ((addon.prompt,), "starter", addon.seed)
    assert origin().licence and origin().settings["steps"] == 20


def test_a_real_mixamo_character_walks_and_keeps_its_own_action(shared):
    bpy.ops.import_scene.fbx(filepath=str(shared / "rigs" / "characters" / "mixamo_fbx.fbx"))
    mesh = next(item for item in bpy.data.objects if item.type == "MESH")
    bpy.context.view_layer.objects.active = mesh
    objects, own = set(bpy.data.objects), set(bpy.data.actions)

    ops.generate(prompt="a person walks forward", seconds=3, steps=20, seed=1)

    assert set(bpy.data.objects) == objects and len(set(bpy.data.actions) - own) == 1 and own <= set(bpy.data.actions)
    last = round(take_list.active(bpy.context).frame_range[1])
    assert (pose(last) - pose(1))[0, 1] < -1.5
    assert min(pose(frame)[:, 2].min() for frame in range(1, last, 3)) > -0.02


def test_arguments_override_the_panel_for_one_call_only(addon):
    addon.new_seed, addon.seed = False, 5

    ops.generate(prompt="a person jumps", frames=12, seed=9, guidance=(3, 1), precision="exact", no_cleanup=True)
    given = origin()
    ops.generate()

    assert (given.prompts, given.seed, given.settings["frames"]) == (("a person jumps",), 9, [12])
    assert (given.settings["guidance"], given.settings["cleanup"]) == ([3, 1], False)
    assert (origin().prompts, origin().seed, origin().settings["frames"]) == ((addon.prompt,), 5, [30])


def test_bad_input_is_reported_and_changes_nothing():
    for arguments, message in (({"prompt": " "}, "prompt is empty"), ({"model": "g1-rp"}, "not installed")):
        with pytest.raises(RuntimeError, match=message):
            ops.generate(**arguments)
        assert not bpy.data.objects and not bpy.data.actions and not status.running
        assert [level for level, text in status.messages["motion"] if message in text] == ["ERROR"]


def test_an_armature_that_is_no_humanoid_is_refused():
    bpy.ops.object.armature_add()

    with pytest.raises(RuntimeError, match="hips"):
        ops.generate()

    assert not bpy.data.actions


def test_a_long_take_is_made_as_a_sequence_and_the_scene_grows_to_show_it():
    ops.generate(seconds=12, steps=1, as_sequence=True)

    assert origin().settings["frames"] == [180, 180]
    assert bpy.context.scene.frame_end == pytest.approx(12 * 24, abs=1)


def test_variations_can_be_switched_deleted_and_reopened_without_the_add_on(addon, tmp_path):
    ops.generate(seed=3, variations=3)
    assert len([item for item in bpy.data.objects if item.type == "ARMATURE"]) == 1
    poses = []
    for index in range(3):
        addon.take = index
        assert addon.take == index and origin().seed == 3 + index
        poses.append(pose(10))
    assert np.abs(poses[0] - poses[1]).max() > 0.01

    addon.take = 0
    ops.take_delete()
    assert origin().seed == 4
    bpy.ops.wm.save_as_mainfile(filepath=str(tmp_path / "takes.blend"))
    kinemime.unregister()
    bpy.ops.wm.open_mainfile(filepath=str(tmp_path / "takes.blend"))
    reopened = pose(10)
    kinemime.register()

    assert_allclose(reopened, poses[1], atol=1e-5)
    assert [writer.origin(action).seed for action in bpy.data.actions] == [4, 5]
    assert bpy.context.scene.kinemime.steps == 4


def test_a_take_runs_again_the_same_or_with_a_new_seed(addon):
    ops.generate(prompt="a person waves", frames=20, steps=3, seed=2_000_000)
    first = pose(8)

    ops.take_again(same_seed=True)
    assert_allclose(pose(8), first, atol=1e-5)
    ops.take_again()

    assert len(bpy.data.actions) == 3 and origin().seed != 2_000_000
    assert (addon.prompt, addon.steps, origin().settings["frames"]) == ("a person waves", 3, [20])


def test_quick_holds_unless_a_script_gives_its_own_steps(addon):
    addon.quick = True

    ops.generate(frames=10)
    assert (origin().settings["sampler"], origin().settings["steps"]) == ("dpm", 13)
    ops.generate(frames=10, steps=2)
    assert origin().settings["steps"] == 2


def test_a_pushed_take_plays_from_the_playhead_and_cannot_be_deleted_unawares():
    ops.generate()
    action, expected = take_list.active(bpy.context), pose(11)
    bpy.context.scene.frame_set(100)

    ops.take_push()

    assert_allclose(pose(110), expected, atol=1e-4)
    take_list.assign(character(), action)
    with pytest.raises(RuntimeError, match="used in the NLA"):
        ops.take_delete()


def test_a_take_that_is_being_tweaked_runs_again():
    ops.generate()
    ops.take_push()
    animation = character().animation_data
    track = animation.nla_tracks.active = animation.nla_tracks[0]
    area = bpy.context.screen.areas[0]
    area.type = "NLA_EDITOR"
    with bpy.context.temp_override(area=area):
        bpy.ops.nla.tweakmode_enter()
    assert animation.use_tweak_mode

    ops.take_again()

    assert len(bpy.data.actions) == 2 and animation.action != track.strips[0].action


def test_a_missing_texture_that_blender_cannot_pack_does_not_stop_an_export(tmp_path):
    ops.generate(frames=4, steps=1)
    image = bpy.data.images.new("Skin", 1, 1)
    image.source, image.filepath, image.use_fake_user = "FILE", str(tmp_path / "gone.png"), True
    bpy.data.use_autopack = True

    ops.export_game(filepath=str(tmp_path / "hero.glb"), engine="godot")

    assert (tmp_path / "hero.glb").stat().st_size > 1000


def test_no_folder_for_temporary_files_is_a_message(tmp_path, monkeypatch, capsys):
    kinemime.save(kinemime.generate("a person waves", frames=4, steps=1), clip := tmp_path / "wave.npz")
    ops.import_clip(filepath=str(clip))
    (tmp_path / "rig.glb").write_bytes(b"glTF")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "gone"))

    assert main(["convert", str(clip), "-o", str(tmp_path / "wave.glb")]) == 2
    assert "gone" in capsys.readouterr().err
    with pytest.raises(RuntimeError, match=r"^Error: \[.*gone.*try again"):
        ops.import_clip(filepath=str(tmp_path / "rig.glb"))


@pytest.mark.parametrize("ending", [".npz", ".bvh"])
def test_an_exported_take_can_be_dropped_back_in(tmp_path, ending):
    bpy.context.scene.render.fps = 30
    ops.generate(seed=1)
    expected = pose(20)
    ops.export_clip(filepath=str(tmp_path / f"take{ending}"))
    bpy.data.batch_remove([*bpy.data.objects, *bpy.data.actions])

    ops.import_clip(directory=str(tmp_path), files=[{"name": f"take{ending}"}])

    assert_allclose(pose(20), expected, atol=1e-3)
    with pytest.raises(RuntimeError, match="gone"):
        ops.import_clip(filepath=str(tmp_path / "gone.bvh"))


def test_a_cancelled_job_frees_the_panel_at_once_and_leaves_the_next_one_alone():
    release, closed = threading.Event(), []

    def slow_walk():
        try:
            yield Progress("Generating", 0, 2)
            release.wait()  # In the midst of a long step.
            yield from Generate({"prompt": "a person walks", "frames": 10, "steps": 50}, ToCaller()).run()
        finally:
            closed.append(True)

    def jump():
        return Generate({"prompt": "a person jumps", "frames": 10, "steps": 2}, ToCaller()).run()

    walk = workers.Worker("motion", slow_walk(), threaded=True)
    assert not ops.generate.poll()
    ops.cancel(lane="motion")
    assert walk.is_over and ops.generate.poll()

    after = workers.Worker("motion", jump(), threaded=True)
    release.set()
    after.wait()

    assert closed and walk.collect() is None
    alone = workers.Worker("motion", jump(), threaded=False).collect()
    assert np.array_equal(after.collect()[0].positions, alone[0].positions)


@pytest.mark.parametrize("event", ["load", "disable"])
def test_loading_a_file_or_disabling_stops_the_job(event):
    def endless():
        while True:
            yield Progress("Generating", 0, 0)

    worker = workers.Worker("motion", endless(), threaded=True)
    if event == "load":
        bpy.ops.wm.read_homefile(use_empty=True)
    else:
        kinemime.unregister()
        kinemime.register()

    assert worker.cancelled and not status.running
    worker.wait()


@pytest.mark.parametrize("event", ["undo", "delete"])
def test_the_take_is_not_lost_when_the_rig_changes_during_the_job(event):
    clip = kinemime.generate("a person waves", frames=8, steps=2)
    armature = mannequin.add(bpy.context.scene, built_in("soma30"))
    armature.name, bpy.context.view_layer.objects.active = "Hero", armature
    bpy.ops.ed.undo_push()
    armature.location.x = 1
    bpy.ops.ed.undo_push()
    to = ToCharacter(armature)

    bpy.ops.ed.undo() if event == "undo" else bpy.data.objects.remove(armature)
    warnings = to.deliver_clips([NamedClip(None, clip)]).warnings

    assert to.character.armature().animation_data.action
    assert (to.character.armature().name == "Hero") == (event == "undo")
    assert any("deleted" in warning for warning in warnings) == (event == "delete")


def test_the_model_is_kept_until_a_button_idleness_or_a_render_frees_it(tmp_path, monkeypatch):
    def idle():
        lifetime.free_when_idle()
        assert loaded._denoiser.cache_info().currsize == 1
        monkeypatch.setattr(workers._latest["motion"], "ended_at", workers._latest["motion"].ended_at - 601)
        lifetime.free_when_idle()

    def render():
        scene = bpy.context.scene
        scene.render.engine, scene.cycles.samples, scene.render.resolution_percentage = "CYCLES", 1, 1
        scene.cycles.use_denoising = False
        scene.camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
        scene.collection.objects.link(scene.camera)
        bpy.ops.render.render()

    for free in (ops.free_memory, idle, render):
        ops.generate(frames=4, steps=1)
        assert loaded._denoiser.cache_info().currsize == 1
        free()
        assert loaded._denoiser.cache_info().currsize == 0


def test_downloading_respects_blenders_online_setting(store):
    assert not bpy.app.online_access

    with pytest.raises(RuntimeError, match="Allow Online Access"):
        ops.model_download(model="soma-rp")

    assert not store.exists()


def test_the_model_buttons_and_doctor(store, tmp_path, tiny_model):
    (tmp_path / "kimodo-soma-seed-v1.1-f32.gguf").symlink_to(tiny_model)

    ops.model_use(directory=str(tmp_path))
    assert "soma-seed" in status.shelf.installed
    ops.model_verify(model="soma-seed")
    ops.doctor()
    ops.model_remove(model="soma-seed")

    assert "soma-seed: ok" in bpy.data.texts["Kinemime Doctor"].as_string()
    assert "soma-seed" not in status.shelf.installed and tiny_model.exists()
    with pytest.raises(RuntimeError, match="not installed"):
        ops.model_verify(model="soma-seed")


def test_time_left_follows_the_pace_of_the_present_phase(monkeypatch):
    clock = iter([0.0, 50.0, 52.0])
    monkeypatch.setattr(status.time, "monotonic", lambda: next(clock))
    running = status.Running()

    for progress in (
        Progress("Reading the prompt", 0, 32),
        Progress("Generating", 0, 20),
        Progress("Generating", 4, 20),
    ):
        running.advance(progress)

    monkeypatch.undo()
    assert running.text == "Generating, 8 s left"


def test_the_take_is_made_for_the_scene_that_the_job_began_in(monkeypatch):
    begun, other, wait = bpy.context.scene, bpy.data.scenes.new("Other"), workers.Worker.wait
    other.render.fps = 60
    ops.generate(frames=4, steps=1)
    armature = character()

    def go_elsewhere(worker):
        bpy.context.window.scene = other
        wait(worker)

    monkeypatch.setattr(workers.Worker, "wait", go_elsewhere)  # A job first waits for the one before it.
    ops.generate(frames=20, steps=1)

    assert bpy.context.scene == other and begun.render.fps == 24
    assert armature.animation_data.action.frame_range[1] == 16
