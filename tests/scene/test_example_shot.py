"""The shot of examples/shot.py, measured on the mesh as Blender plays it."""

import runpy
import warnings
from functools import partial
from pathlib import Path

import kinemime
import numpy as np
import pytest
from kinemime.motion.rotations import unit
from kinemime.tools.benchmark_scene import PlayedSkin


def distances(item, points):
    """From the box round an object. Negative inside it."""
    corners = np.array(item.bound_box) + np.array(item.matrix_world.translation)
    beyond = np.abs(points - corners.mean(0)) - np.ptp(corners, axis=0) / 2
    return np.linalg.norm(beyond.clip(min=0), axis=-1) + beyond.max(-1).clip(max=0)


def head_of(skin):
    bone = skin.armature.pose.bones[skin.roles["head"]]
    matrix = skin.armature.matrix_world @ bone.matrix
    return np.array(matrix.translation), np.array((matrix @ bone.bone.matrix_local.inverted()).to_3x3()) @ [0, -1, 0]


def test_the_example_climbs_passes_the_table_sits_takes_the_cup_and_looks(addon, monkeypatch):
    monkeypatch.setattr(kinemime, "generate", partial(kinemime.generate, steps=3, threads=1))
    with warnings.catch_warnings(action="error", category=UserWarning):
        shot = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "shot.py"))
    skin, cup = PlayedSkin(shot["hero"]), shot["cup"]
    parts, stood = skin.parts(), np.array(cup.location)

    points = skin.play([*range(1, 250, 8), *range(262, 310, 2), 450])[0]

    for item in (shot[name] for name in ("floor", "chair", "table")):
        assert min(distances(each, points).min() for each in (item, *item.children)) > -0.02, item.name
    head, hips = (points[:20, parts == part].mean(1) for part in ("head", "hips"))
    assert unit(head - hips)[:, 2].min() > np.cos(np.radians(25))  # It walks, and does not sneak.
    assert points[-1, :, 2].min() == pytest.approx(shot["TOP"], abs=0.015)
    assert distances(shot["chair"], points[-1]).min() == pytest.approx(0, abs=0.02)
    assert np.linalg.norm(np.array(cup.matrix_world.translation) - stood) > 0.15
    held = points[-1, parts == "right.hand"] - np.array(cup.matrix_world.translation)
    assert np.linalg.norm(held, axis=-1).min() == pytest.approx(0.035, abs=0.015)
    (head, ahead), (other, _) = head_of(skin), head_of(PlayedSkin(shot["friend"]))
    assert ahead @ unit(other - head) > np.cos(np.radians(8))
