"""The threads that run the jobs of buttons, and what ends them."""

import threading

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.jobs.models import loaded
from kinemime.motion.skeleton import built_in
from kinemime.operators import lifetime, workers
from kinemime.progress import Progress
from kinemime.scene.files.output import NamedClip
from kinemime.scene.properties import status
from kinemime.scene.rigs import mannequin
from kinemime.workflows.base import ToCaller
from kinemime.workflows.generate import Generate
from kinemime.workflows.to_character import ToCharacter
from support.selected import character

pytestmark = pytest.mark.usefixtures("addon")
ops = bpy.ops.kinemime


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
        assert loaded._sampler.cache_info().currsize == 1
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
        assert loaded._sampler.cache_info().currsize == 1
        free()
        assert loaded._sampler.cache_info().currsize == 0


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
