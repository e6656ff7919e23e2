"""Generate, from the panel and from scripts."""

import bpy
import pytest
from kinemime.scene.properties import status
from kinemime.scene.takes import take_list
from support.selected import origin, pose

pytestmark = pytest.mark.usefixtures("addon")
ops = bpy.ops.kinemime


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


def test_quick_holds_unless_a_script_gives_its_own_steps(addon):
    addon.quick = True

    ops.generate(frames=10)
    assert (origin().settings["sampler"], origin().settings["steps"]) == ("dpm", 13)
    ops.generate(frames=10, steps=2)
    assert origin().settings["steps"] == 2
