"""The bundled starter follows prompts that it has not seen, and the judge that says so can fail."""

from functools import cache
from random import Random

import kinemime
import numpy as np
import pytest
from kinemime.models.store import BUNDLED
from kinemime.tools.starter import edits, evaluation, library, measures, performances, wording
from kinemime.tools.starter.cases import Case, joints_of, through_engine
from kinemime.tools.starter.judge import RULES, shows
from numpy.testing import assert_allclose
from support import walker

PROMPTS = {
    "walk": "a lady walks on at her usual speed",
    "run": "A woman is running to make her flight.",
    "sideways_right": "strafe over right",
    "turn_left": "she turns herself a quarter left",
    "jump": "one good jump",
    "kick": "a black belt snaps out a kick",
    "punch": "She fires off two quick jabs.",
    "wave": "give us a wave",
}


@cache
def made(action, precision="exact"):
    (clip,) = through_engine("starter", precision, threads=1)([Case([PROMPTS[action]], seed=0, frames=90)])
    return joints_of(clip)


def test_the_file_is_small_enough_to_commit():
    assert (BUNDLED / "starter.gguf").stat().st_size <= 25e6


@pytest.mark.parametrize("action", PROMPTS)
def test_an_unseen_prompt_gives_its_action_on_the_floor(action):
    assert PROMPTS[action] in wording.unseen_prompts("tuning")[action]
    assert shows(action, made(action))
    assert abs(measures.clearance(made(action)).min() - evaluation.FLAT_FOOT) < 0.02  # 2 cm


def test_a_walk_is_neither_frozen_nor_jittery():
    recorded = 4.6  # m/s², over the recordings of "walk forward".
    assert 0.7 < measures.acceleration(made("walk")).mean() / recorded < 1.5


def test_fast_stays_within_two_millimetres_of_exact():
    apart = [measures.length(made(action, "fast") - made(action)).mean() for action in ("walk", "kick")]
    assert np.mean(apart) < 0.002


def test_the_model_alone_reaches_a_waypoint():
    waypoint = {"type": "root2d", "frame_indices": [80], "smooth_root_2d": [[1.2, 2.4]]}

    (clip,) = through_engine("starter", "exact", threads=1)([Case(["a person walks"], 0, 90, [waypoint])])

    assert measures.length(clip.root_positions[80, ::2] - [1.2, 2.4]) < 0.15


def test_the_judge_takes_a_statue_for_standing_and_nothing_else():
    statue = np.tile(measures.SOMA.rest_positions + np.array([0, 1, 0]), (90, 1, 1))
    assert [action for action in RULES if shows(action, statue)] == ["stand"]


@pytest.mark.parametrize("velocity", [(0, 0, 1.2), (0, 0, 3.5), (0, 0, -1), (0.7, 0, 0)])
def test_the_judge_takes_a_gliding_statue_for_nothing(velocity):
    path = np.outer(np.arange(90) / measures.FPS, velocity) + np.array([0, 1, 0])
    assert not any(shows(action, measures.SOMA.rest_positions + path[:, None]) for action in RULES)


@pytest.mark.parametrize("action", PROMPTS)
def test_the_judge_does_not_take_one_action_for_another(action):
    assert [rule for rule in PROMPTS if shows(rule, made(action))] == [action]


def test_the_judge_knows_left_from_right_and_forward_from_back():
    reflected = made("turn_left")[:, edits.OTHER_SIDE] * [-1, 1, 1]

    assert shows("turn_right", reflected) and not shows("turn_left", reflected)
    assert shows("backward", made("walk")[::-1]) and not shows("walk", made("walk")[::-1])


def test_an_evaluation_prompt_is_kept_out_of_training_however_it_is_typed():
    assert wording.without_unseen(["ONE good jump!", "one fine jump"]) == ["one fine jump"]


def test_every_pattern_makes_plain_prompts():
    for name in performances.actions():
        for prompts in library.topic_prompts(name, 0.05):
            assert prompts and not set("".join(prompts)) & set("{}|<>~@"), name


def test_the_mirror_image_gets_the_other_side():
    left, right = wording.action_wordings(["wave~ leftward", "wave~"], [], 50, Random(0))

    assert all("leftward" in prompt for prompt in left)
    assert any("rightward" in prompt for prompt in right) and not any("leftward" in prompt for prompt in right)


@pytest.mark.parametrize("action", ["backward", "sideways_right", "jump", "punch"])
def test_the_judge_accepts_recordings_of_their_own_action_only(shared, action):
    clips = evaluation.real_clips(shared / "mocap", action)

    assert np.mean([shows(action, joints) for joints in clips]) > 0.9
    assert not any(shows("walk", joints) for joints in clips)


def test_steering_turns_a_walk_and_keeps_its_feet_planted():
    clip = walker.walk(frames=360, stride_frames=40)
    planted = measures.length(measures.velocity(clip.positions[:, measures.FEET])) < 0.15
    angles = np.linspace(0, 2 * np.pi, clip.frames)

    steered = edits.steered(clip, angles).positions

    assert_allclose(measures.heading(steered) - measures.heading(clip.positions), angles, atol=1e-6)
    assert measures.slide(steered, planted) < measures.slide(clip.positions, planted) + 0.01  # 1 cm/s


@pytest.mark.parametrize("seed", range(2))
def test_the_character_sets_off_when_told_to_walk_after_standing(seed):
    clip = kinemime.generate(["a person stands still", "a person walks forward"], seconds=[1, 2.5], seed=seed)

    assert clip.root_positions[-1, 2] - clip.root_positions[30, 2] > 1.5  # m


def test_an_elbow_that_passes_under_its_arm_stays_out_of_the_floor():
    clip = kinemime.generate("a person falls down", seconds=3, seed=1)

    assert clip.positions[..., 1].min() > -0.005
