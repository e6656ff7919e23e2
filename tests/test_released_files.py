"""What each release stored opens whole. `releases.py` made the files, with that release's own code."""

import json
import shutil

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.bodies.capture import files
from numpy.testing import assert_allclose
from support import releases

pytestmark = pytest.mark.parametrize("folder", sorted(releases.RELEASES.iterdir()), ids=lambda folder: folder.name)


@pytest.fixture
def stored(addon, one_thread, folder):
    bpy.ops.wm.open_mainfile(filepath=str(folder / "shot.blend"))
    return json.loads((folder / "shot.json").read_bytes())


def play(name):
    animation = bpy.data.objects["Hero"].animation_data
    animation.action = bpy.data.actions[name]
    if hasattr(animation, "action_slot"):
        animation.action_slot = animation.action.slots[0]
    return releases.joints(bpy.data.objects["Hero"])


def test_settings_and_directions_keep_their_values(stored):
    groups = [(getattr(bpy.context.scene, name), before) for name, before in stored["settings"].items()]
    groups += [(bpy.data.objects[name].kinemime_direction, before) for name, before in stored["directions"].items()]

    for group, before in groups:
        now = releases.values(group)
        kept = before.keys() - {"take", "direction"}  # These two point into lists, and are not stored.
        assert {name: now[name] for name in kept} == {name: before[name] for name in kept}


def test_a_take_plays_as_it_did_and_gets_its_travel_back(stored):
    for name in ("Walk", "In Place"):
        assert_allclose(play(name), stored["takes"][name], atol=1e-4)

    bpy.ops.kinemime.set_travel(travel="hips")

    assert_allclose(releases.joints(bpy.data.objects["Hero"]), stored["takes"]["Walk"], atol=1e-3)


def test_a_take_is_made_again_with_its_directions(stored):
    before = play("Walk")

    bpy.ops.kinemime.take_again(same_seed=True)

    hero = bpy.data.objects["Hero"]
    assert hero.animation_data.action.name not in stored["takes"]
    assert_allclose(releases.joints(hero)[0], before[0], atol=0.01)  # The key pose, whatever the starter has become.


def test_deleting_the_takes_gives_the_users_own_action_back(stored):
    for _ in range(2):
        bpy.ops.kinemime.take_delete()

    hero = bpy.data.objects["Hero"]
    assert hero.animation_data.action.name == "Blocking"
    assert_allclose(releases.joints(hero), stored["takes"]["Blocking"], atol=1e-4)


def test_a_bone_map_is_kept_on_its_armature_and_loads_from_its_file(stored, folder, tmp_path):
    before = json.loads((folder / "map.json").read_bytes())

    bpy.ops.kinemime.save_map(filepath=str(tmp_path / "kept.json"))
    bpy.ops.kinemime.clear_map()
    bpy.ops.kinemime.load_map(filepath=str(folder / "map.json"))
    bpy.ops.kinemime.save_map(filepath=str(tmp_path / "loaded.json"))

    for name in ("kept.json", "loaded.json"):
        now = json.loads((tmp_path / name).read_bytes())
        assert all(now[key] == before[key] for key in before.keys() - {"version"})


def test_a_clip_keeps_its_motion_and_its_origin(folder):
    from kinemime.jobs.generate import request_of

    clip = kinemime.load(folder / "clip.npz")

    with np.load(folder / "clip.npz") as arrays:
        assert_allclose(clip.positions, arrays["posed_joints"], atol=1e-5)
    request = request_of(clip.origin)
    assert (list(request.prompts), request.seed, request.steps) == (["a person waves"], 3, 4)
    assert request.edits.hands == {"left": "fist", "right": "fist"}


def test_a_body_keeps_its_mesh_and_its_pose_and_is_written_with_the_same_keys(folder, tmp_path):
    (body,) = files.read(folder / "body.npz")
    files.write([body], tmp_path / "again.npz")

    with np.load(folder / "body.npz") as before, np.load(tmp_path / "again.npz") as now:
        assert set(before) <= set(now)
        for key in (key for key in before if before[key].dtype.kind == "f"):
            assert_allclose(now[key], before[key], atol=1e-5, err_msg=key)
        assert_allclose(kinemime.load(folder / "body.npz").positions, before["posed_joints"], atol=1e-5)


def test_a_finished_batch_has_nothing_to_redo_and_knows_its_outputs(folder, tmp_path):
    jobs = shutil.copytree(folder, tmp_path / "project") / "jobs.toml"
    assert [row["status"] for row in kinemime.bake(jobs)["jobs"]] == ["skipped", "skipped"]

    assert [row["status"] for row in kinemime.bake(jobs, mirror=True)["jobs"]] == ["done", "done"]
