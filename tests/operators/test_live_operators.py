"""A character that follows the camera, and gets its own pose back. The real buttons are in window_journey.py."""

import gc
import threading
import urllib.request
from dataclasses import replace

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.bodies.capture.picture import Picture
from kinemime.jobs.capture.live.frames import CameraFrame
from kinemime.operators import live, workers
from kinemime.panels.capture import KINEMIME_PT_capture
from kinemime.scene.capture.puppet import Puppet
from kinemime.scene.properties import status
from kinemime.scene.rigs import borrowed
from kinemime.scene.takes import add, take_list
from kinemime.tools.fake_camera import FakePage
from kinemime.workflows.live import Live
from kinemime.workflows.live_character import LiveCharacter
from retarget.test_retarget_controls import rigify  # noqa: F401
from scene.test_faces import BODY, add_mesh
from support import live_scenes, photo_scenes, studio
from support.layouts import draw
from support.live_scenes import wait_for

pytestmark = pytest.mark.usefixtures("addon", "one_thread")
FACE = {"jawOpen": np.array([0.7]), "eyeLookOutLeft": np.array([0.5])}
POSE = replace(studio.pose(LeftArm=(0, 0, 40), Spine1=(20, 10, 0), RightLeg=(-40, 0, 0)), face=FACE)


@pytest.fixture
def hero():
    """It has bones in every rotation mode, an action that keys one, another posed by hand, and a face."""
    armature = BODY.armature(rolls=1)
    for bone, mode in zip(armature.pose.bones, ("ZXY", "AXIS_ANGLE", "QUATERNION") * 99, strict=False):
        bone.rotation_mode = mode
    hips, _, other = armature.pose.bones[:3]
    for frame in (1, 11):
        hips.rotation_euler.x = frame / 10
        hips.keyframe_insert("rotation_euler", frame=frame)
    other.rotation_quaternion, other.scale = (0.9, 0.1, 0.3, 0), (1, 1.1, 1)
    add_mesh(armature, "jawOpen")["jawOpen"].value = 0.1
    bpy.context.scene.frame_set(1)
    return armature


def state():
    """All that is stored of the pose."""
    rig, keys = bpy.data.objects["Rig"], bpy.data.shape_keys[0]
    channels = ("location", "rotation_euler", "rotation_quaternion", "rotation_axis_angle", "scale")
    bones = [([getattr(bone, name)[:] for name in channels], bone.rotation_mode) for bone in rig.pose.bones]
    marks = [name for each in (rig, keys, *rig.pose.bones) for name in each.keys() if "borrowed" in name]  # noqa: SIM118
    return bones, rig.animation_data.action.name, keys.key_blocks["jawOpen"].value, marks


def shown(armature):
    bpy.context.view_layer.update()
    return np.array([bone.matrix for bone in armature.pose.bones if bone.bone.use_deform])


def show(armature):
    puppet = Puppet(armature)
    for earlier in (studio.pose(LeftLeg=(-60, 0, 0)), studio.pose(RightLeg=(-40, 0, 0))):  # The second has its legs.
        puppet.stream.channels(earlier)
    puppet.show(armature, puppet.stream.channels(POSE))


@pytest.mark.parametrize("rig", ["hero", "rigify"])
def test_a_live_pose_is_what_a_take_would_show(request, rig):
    armature = request.getfixturevalue(rig)
    own = shown(armature)

    show(armature)
    followed = shown(armature)
    borrowed.give_back(armature)
    assert np.array_equal(shown(armature), own) and np.abs(followed - own).max() > 0.5

    add.add(armature, POSE)
    bpy.context.scene.frame_set(1)
    np.testing.assert_allclose(followed, shown(armature), atol=0.01)


@pytest.mark.parametrize("event", ["undo", "save", "autosave", "frame", "take"])
def test_a_live_pose_is_never_kept_as_the_characters_own(hero, event, tmp_path):
    own, path = state(), str(tmp_path / "shot.blend")
    bpy.ops.ed.undo_push()
    show(hero)
    assert state()[2] == pytest.approx(0.7)

    if event == "undo":  # To a step that was made while Live was on.
        bpy.ops.ed.undo_push()
        borrowed.give_back(hero)
        bpy.ops.ed.undo_push()
        bpy.ops.ed.undo()
    elif event == "save":
        bpy.ops.wm.save_as_mainfile(filepath=path)
    elif event == "autosave":  # No handler runs for that.
        bpy.data.libraries.write(path, {bpy.context.scene})
        bpy.ops.wm.open_mainfile(filepath=path)
    elif event == "frame":
        bpy.context.scene.frame_set(1)
    else:
        action = hero.animation_data.action
        add.add(hero, replace(POSE, face={}))
        take_list.assign(hero, action)
        bpy.context.scene.frame_set(1)

    assert state() == own


@pytest.mark.parametrize("event", ["stop", "undo", "delete", "load", "disable"])
def test_whatever_ends_live_closes_the_page_and_gives_the_pose_back(hero, event):
    own = state()
    bpy.ops.ed.undo_push()
    bpy.ops.ed.undo_push()
    live.current = on = LiveCharacter(hero, {"model": "draft", "no_browser": True})
    worker = workers.Worker("motion", on.workflow.run(), threaded=True)
    page = FakePage(address := wait_for(lambda: on.workflow.address))
    page.send(live_scenes.frame(35))
    wait_for(lambda: live._tick() and on.shown_taken)
    shoulder, wrist = photo_scenes.joints(hero, ["left.upper_arm", "left.hand"])
    assert wrist[2] > shoulder[2] + 0.1 and "[kinemime.live_record]" in draw(KINEMIME_PT_capture)
    on.workflow.session.page_knows.set()

    if event == "stop":
        bpy.ops.kinemime.live_stop()
    elif event == "undo":
        bpy.ops.ed.undo()
    elif event == "delete":
        bpy.data.objects.remove(hero)
    elif event == "load":
        bpy.ops.wm.read_homefile(use_empty=True)
    else:
        kinemime.unregister()
        kinemime.register()
    live._tick()
    worker.wait()

    assert worker.collect() is None and (event in ("delete", "load") or state() == own)
    assert all(keys.key_blocks["jawOpen"].value == own[2] for keys in bpy.data.shape_keys)
    with pytest.raises(OSError, match="refused"):
        urllib.request.urlopen(address)


def test_a_live_takes_doubtful_frames_are_marked_on_the_timeline(hero, monkeypatch):
    def follow(self):
        for number in range(7):
            jpeg = live_scenes.frame(None if number in (3, 4) else 0)
            self.session.recording.add(CameraFrame(jpeg, number / 8, 0, 1))
        yield from ()

    monkeypatch.setattr(Live, "_follow", follow)
    markers = bpy.context.scene.timeline_markers
    markers.new("Mine", frame=3)
    bpy.ops.kinemime.live(model="draft", no_browser=True)

    assert [(each.frame, each.name) for each in markers] == [(3, "Mine"), (10, "¿ Lost to 13")]
    bpy.context.scene.kinemime_photo.mark_doubts = False
    assert [each.name for each in markers] == ["Mine"]


@pytest.mark.parametrize("model", ["draft", "sam"])
def test_somebody_at_a_desk_is_recorded_with_calm_legs_until_the_tab_closes(hero, request, model):
    sent = [live_scenes.frame(degrees, live_scenes.DESK) for degrees in (-20, 0, 20)]

    def perform():
        on = wait_for(lambda: live.current)
        page = FakePage(wait_for(lambda: on.workflow.address))
        try:
            page.send(sent[0])
            page.ask("record", countdown=0)
            for jpeg in sent:
                page.send(jpeg, 0.1)
            wait_for(lambda: on.workflow.session.recording.glimpses and on.newest.take())
        finally:
            page.ask("fault", camera=page.camera, fault="closed")
            on.workflow.session.end()

    model = str(request.getfixturevalue("tiny_body_model")) if model == "sam" else model
    (performer := threading.Thread(target=perform)).start()
    bpy.ops.kinemime.live(model=model, no_browser=True)
    performer.join()

    take, frames = hero.animation_data.action, []
    for frame in take.frame_range:
        bpy.context.scene.frame_set(round(frame))
        frames.append(photo_scenes.joints(hero, ["left.hand", "left.foot", "right.foot", "left.thigh"]))
    moves = np.subtract(*frames[::-1])
    assert take.name == "Live" and take.frame_range[1] == pytest.approx(1 + 0.2 * 24, abs=1)
    assert "page was closed" in str(status.messages["photo"]) and not bpy.data.images
    kept = [each for each in gc.get_objects() if type(each) in (Picture, CameraFrame)]
    assert not [each for each in kept if getattr(each, "name", "") == "Live" or getattr(each, "jpeg", 0) in sent]
    assert model != "draft" or (moves[0, 2] > 0.1 and np.abs(moves[1:]).max() < 0.001)
