"""The buttons under the list of takes."""

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.scene.actions import writer
from kinemime.scene.takes import take_list
from numpy.testing import assert_allclose
from support.selected import character, origin, pose

pytestmark = pytest.mark.usefixtures("addon")
ops = bpy.ops.kinemime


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
