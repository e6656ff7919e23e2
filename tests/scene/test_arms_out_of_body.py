"""Arms are moved out of the body, measured on the mesh as Blender plays it."""

from dataclasses import replace

import bpy
import kinemime
import numpy as np
import pytest
from kinemime.edits.staging.volumes import BodyVolume
from kinemime.motion.rotations import about, from_rotation_vectors, unit
from kinemime.motion.splicing import part
from kinemime.retarget.pose import Pose
from kinemime.tools.benchmark_collisions import ArmDepths
from kinemime.tools.benchmark_scene import PlayedSkin, acceleration_ratio
from numpy.testing import assert_allclose
from support.walker import walk

FRAMES = range(1, 25)


def with_arms(lowered, forward=0, bent=0):
    """A walk whose arms are held still, by degrees from the T-pose."""
    clip = part(walk(frames=40), np.arange(len(FRAMES)))
    rotations, joint = clip.rotations.copy(), clip.skeleton.names.index
    for side, sign in (("Left", -1), ("Right", 1)):
        down, ahead, bend = sign * np.radians([lowered, forward, bent])
        rotations[:, joint(f"{side}Arm")] = about([0, 1, 0], ahead) @ about([0, 0, 1], down)
        rotations[:, joint(f"{side}ForeArm")] = about([0, 1, 0], bend)
    return replace(clip, rotations=rotations)


class HeavyPerson:
    def __init__(self):
        bpy.context.scene.render.fps = 30
        self.armature = kinemime.body(height=1.7, weight=130, sex="male", detail="low")
        self.skin = PlayedSkin(self.armature)
        self.depths = ArmDepths(self.skin)

    def playing(self, clip, **options):
        kinemime.animate(self.armature, kinemime.edit(clip, **options))
        return self.measured()

    def measured(self):
        vertices, joints = self.skin.play(FRAMES)
        return max(map(self.depths.deepest, vertices[::6])), joints


@pytest.fixture
def heavy(addon):
    return HeavyPerson()


def test_hands_come_out_of_a_belly_and_rest_on_it(heavy):
    clip = with_arms(75, 75, 70)
    inside, plain = heavy.playing(clip, collisions=False)

    depth, joints = heavy.playing(clip)

    assert inside > 0.08 and depth < 0.02
    assert acceleration_ratio(joints, plain) < 1.5
    vertices, parts = heavy.skin.play([12])[0][0], heavy.skin.parts()
    trunk = vertices[[each.startswith(("hips", "spine")) for each in parts]]
    arm = vertices[[each in ("left.forearm", "left.hand") or each.startswith("left.middle") for each in parts]]
    assert np.linalg.norm(arm[:, None] - trunk, axis=-1).min() < 0.03
    moved = np.linalg.norm(joints - plain, axis=-1).max(0) > 1e-5
    assert moved.sum() == 4  # The elbows and the wrists.


def test_a_take_with_no_overlap_is_unchanged(heavy):
    clip = with_arms(45, 20, 20)

    assert_allclose(heavy.playing(clip)[1], heavy.playing(clip, collisions=False)[1], atol=1e-7)


def test_the_button_clears_a_copy_of_any_action(heavy):
    inside, _ = heavy.playing(with_arms(75, 75, 70), collisions=False)
    action = heavy.armature.animation_data.action

    assert bpy.ops.kinemime.clear_arms() == {"FINISHED"}

    assert heavy.armature.animation_data.action != action and heavy.measured()[0] < 0.02
    heavy.armature.animation_data.action = action
    assert heavy.measured()[0] == pytest.approx(inside)


@pytest.mark.parametrize("seed", range(4))
def test_a_volume_gives_depths_and_ways_out_however_it_is_turned(seed):
    random = np.random.default_rng(seed)
    start, radius = random.normal(size=3), random.uniform(0.05, 0.3)
    end = start + 0.4 * unit(random.normal(size=3))
    rays = unit(random.normal(size=(20_000, 3)))
    along = (rays @ (end - start) > 0) * 1.0
    rays[::2], along[::2] = unit(np.cross(rays[::2], end - start)), random.uniform(size=10_000)
    feet = start + along[:, None] * (end - start)
    layers = np.concatenate([feet + radius * rays, feet + 0.5 * radius * rays])
    volume = BodyVolume.around(layers, start, end, [0], start[None])
    turn, depths = from_rotation_vectors(random.normal(size=3)), random.uniform(-0.02, 0.8 * radius, 200)
    points = (feet[:200] + (radius - depths[:, None]) * rays[:200]) @ turn.T

    near, found, ways = volume.depths(Pose(np.zeros((1, 3)), [-1], 1, {0: turn[None]}), points[None], 0.03)

    assert len(near[1]) == 200
    assert_allclose(found, depths, atol=0.002)
    assert (ways * (rays[:200] @ turn.T)).sum(-1).min() > 0.97
