"""Lock Feet, after edits by hand."""

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.errors import KinemimeError
from kinemime.motion.splicing import part
from kinemime.scene.actions import writer
from kinemime.scene.takes import take_list
from kinemime.tools.benchmark_planting import nudge
from kinemime.tools.benchmark_scene import acceleration_ratio, add_boxes
from numpy.testing import assert_allclose
from retarget.test_retarget_controls import DEFORM, rigify  # noqa: F401
from support.rig_builders import empty_scene, humanoid
from support.rig_builders import play as play_frames
from support.walker import walk

WALK = walk(frames=70)
STEPS = [((-2, -1, -0.1), (2, 2, 0)), ((-2, -9, -0.1), (2, -0.9, 0.17))]


@pytest.fixture
def character():
    empty_scene()
    body = humanoid()
    return body.armature(), body.names


def play(armature, names):
    return play_frames(armature, names, range(1, WALK.frames + 1))


def dragged(armature, name, down=0.0):
    """It drifts sideways at 15 cm/s, sinks and turns."""
    seconds = np.arange(WALK.frames)[:, None] / 30
    nudge(armature, armature.pose.bones[name], seconds * [0.15, 0, -down / 2] - [0.15, 0, down], seconds * [0, 0, 0.05])


def toes(played):
    return np.stack([played.head[f"{side}.toe"] for side in ("left", "right")], 1)


def slide(played):
    """Of planted toes, in m/s."""
    planted = WALK.contacts[1:, 1::2] & WALK.contacts[:-1, 1::2]
    return 30 * np.linalg.norm(np.diff(toes(played), axis=0), axis=-1)[planted].mean()


@pytest.mark.parametrize("ground", [None, "Steps"])
def test_feet_are_planted_again_in_a_copy_and_the_body_keeps_its_edit(character, ground):
    (armature, names), planted = character, WALK.contacts[:, 1::2]
    add_boxes("Steps", STEPS)
    take = kinemime.animate(armature, kinemime.edit(WALK, rig=armature, ground=ground) if ground else WALK)
    first = play(armature, names)
    dragged(armature, names["hips"], down=0.06)
    edited = play(armature, names)

    assert kinemime.edit(armature, lock_feet=True, ground=ground) != take

    locked = play(armature, names)
    assert slide(locked) < 0.02 < 0.1 < slide(edited)
    assert_allclose(toes(locked)[planted, 1], toes(first)[planted, 1], atol=0.015)
    assert_allclose(locked.head["hips"], edited.head["hips"], atol=0.01)
    assert acceleration_ratio(locked.joints(), edited.joints()) < 1.5
    take_list.assign(armature, take)
    assert_allclose(play(armature, names).joints(), edited.joints(), atol=1e-6)


def test_a_take_on_steps_stays_on_them_without_its_ground(character):
    armature, names = character
    add_boxes("Steps", STEPS)
    kinemime.animate(armature, kinemime.edit(WALK, rig=armature, ground="Steps"))
    before = toes(play(armature, names))

    kinemime.edit(armature, lock_feet=True)

    assert np.ptp(before[..., 1].min(1)) > 0.15
    assert_allclose(toes(play(armature, names)), before, atol=0.02)


def test_the_button_plants_a_leg_in_ik_and_one_in_fk(addon, rigify):  # noqa: F811
    rigify.pose.bones["thigh_parent.R"]["IK_FK"] = 1.0
    rigify.update_tag()
    kinemime.animate(rigify, WALK)
    dragged(rigify, "torso", down=0.1)
    dragged(rigify, "foot_ik.L")
    assert slide(play(rigify, DEFORM)) > 0.1

    bpy.ops.kinemime.lock_feet()

    assert slide(play(rigify, DEFORM)) < 0.02 and writer.assigned(rigify).name.endswith("lock feet")
    assert [rigify.pose.bones[f"thigh_parent.{side}"]["IK_FK"] for side in "LR"] == [0, 1]


def test_it_says_when_there_is_nothing_to_plant(character):
    armature, names = character
    with pytest.raises(KinemimeError, match=r"lock_feet.*rig"):
        kinemime.edit(WALK, lock_feet=True)
    kinemime.animate(armature, part(WALK, slice(30)))
    nudge(armature, armature.pose.bones[names["hips"]], np.arange(30)[:, None] * [0.1, 0, 0], np.zeros((30, 3)))

    with pytest.warns(UserWarning, match="No foot stands still"):
        kinemime.edit(armature, lock_feet=True)
