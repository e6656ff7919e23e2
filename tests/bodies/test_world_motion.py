"""The world stage with its real network, on the landmarks of motion that is known."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.bodies.capture.joint_angles import joint_angle_model
from kinemime.bodies.capture.world.equations import Equations
from kinemime.bodies.capture.world.observations import Filming, Observations, Subject
from kinemime.bodies.capture.world.solving import solve
from kinemime.bodies.person import FLIP
from kinemime.jobs.capture import loaded_networks
from kinemime.motion.clip import with_fingers, with_rotations
from kinemime.motion.rotations import about, angles_between, swing
from kinemime.motion.splicing import shifted
from kinemime.motion.warp import smoothstep
from numpy.testing import assert_allclose
from support import studio, walker

CAMERA = studio.camera((0, 0.9, 1), 5, pitch=12, turn=70, lens=32, size=(640, 480))
ANKLES, LEFT_WRIST = [69, 74], 14


def walk(frames=75, rise=0.0):
    clip = walker.walk(frames=frames, rise=rise)
    return with_rotations(clip, [11, 17], about([0, 0, 1.0], [-1.25, 1.25]))


def landmarks(clip, eyes=CAMERA.position, size=1.0):
    """As the camera sees a clip on SOMA's 30 joints from these places, with a pixel of noise."""
    marks = size * joint_angle_model().marks(clip.rotations, clip.root_positions) - np.reshape(eyes, (-1, 1, 3))
    pixels = CAMERA.project(marks + CAMERA.position) + np.random.default_rng(0).normal(0, 1, (clip.frames, 33, 2))
    hips = marks[:, 23:25].mean(1, keepdims=True)
    sight = swing(np.array([0, 0, -1.0]), hips[:, 0] @ CAMERA.axes)
    sure = np.full((clip.frames, 33), 0.9)
    return Observations(sure[:, 0] > 0, pixels, (marks - hips) / size @ CAMERA.axes @ sight * FLIP, sure, sure)


def solved(*people, rate=30.0, **known):
    filming = replace(Filming.still(CAMERA.size, CAMERA.focal, rate, len(people[0]), True), **known)
    subjects = [Subject(seen, studio.SOMA) for seen in people]
    return solve(loaded_networks.world(), subjects, filming)


def way(clip):
    return np.linalg.norm((clip.root_positions[-1] - clip.root_positions[0])[::2])


def test_a_walker_is_upright_under_a_tilted_camera_and_goes_as_far_on_planted_feet():
    true = walk()

    result = solved(landmarks(true), knows_lens=False)

    (clip,) = result.clips
    slides = np.linalg.norm(np.diff(clip.positions[:, ANKLES], axis=0), axis=-1)[true.contacts[1:, ::2]]
    assert np.degrees(np.arcsin(result.camera_axes[0, 1, 2])) == pytest.approx(12, abs=4)
    assert way(clip) == pytest.approx(way(true), rel=0.1) and 30 * slides.mean() < 0.05
    assert_allclose(clip.root_positions[:, 1], true.root_positions[:, 1], atol=0.06)
    assert not np.ptp(result.camera_positions, axis=0).any() and result.doubts[0].max() < 0.5


@pytest.mark.parametrize("stays", [False, True], ids=["seen to travel", "over a blank background"])
def test_a_camera_that_follows_goes_along(stays):
    true = walk()

    result = solved(landmarks(true, CAMERA.position + true.root_positions * (1, 0, 1) - (0, 0, 1)), stays=stays)

    assert way(result.clips[0]) == pytest.approx(way(true), rel=0.15)
    assert np.linalg.norm(np.ptp(result.camera_positions, axis=0)) == pytest.approx(way(true), rel=0.2)


def test_stairs_are_not_flattened():
    true = walk(rise=0.3)

    (clip,) = solved(landmarks(true)).clips

    assert np.ptp(clip.root_positions[:, 1]) == pytest.approx(np.ptp(true.root_positions[:, 1]), rel=0.2)


def test_a_flip_off_a_ledge_turns_over_and_lands_lower():
    share = ((np.arange(70) - 25) / 26).clip(0, 1)
    bend = np.exp(-(((np.arange(70)[:, None] - (20, 38, 55)) / 5) ** 2)).sum(1)[:, None]
    true = replace(walk(70), rotations=np.repeat(walk(1).rotations, 70, 0))
    true = with_rotations(true, [22, 26, 23, 27, 24, 28], about([1.0, 0, 0], bend * (-0.8, -0.8, 1.5, 1.5, -0.7, -0.7)))
    true = shifted(true, (0, 0.07, 0) - true.positions[:, 24])
    true = with_rotations(true, 0, about([1.0, 0, 0], 2 * np.pi * smoothstep(share)))
    true = shifted(true, np.column_stack([0 * share, 1 - share + 3.7 * share * (1 - share), 1.4 * share]))

    (clip,) = solved(landmarks(true)).clips

    assert clip.world_rotations[:, 0, 1, 1].min() < -0.8 and not clip.contacts[30:46].any()
    assert_allclose(clip.root_positions[:, 1], true.root_positions[:, 1], atol=0.2)


def test_swapped_legs_a_borrowed_arm_and_a_gap_change_little():
    seen = landmarks(walk())
    spoilt = seen[np.arange(len(seen))]
    for each in (spoilt.pixels, spoilt.metres):
        each[15:19, 25:] = each[15:19, np.arange(25, 33).reshape(-1, 2)[:, ::-1].ravel()]
    spoilt.pixels[30:35, 15:23:2] += (60, -50)
    spoilt.heat[30:35, 15:23:2] = 0.3
    spoilt.seen[50:62] = False

    clean, result = solved(seen), solved(spoilt)

    apart = np.linalg.norm(result.clips[0].positions - clean.clips[0].positions, axis=-1)
    assert apart[:48, [*ANKLES, LEFT_WRIST]].max() < 0.15 and apart[:, studio.LIMBS].mean(1).max() < 0.15
    assert result.doubts[0][55] > 0.5 > result.doubts[0][:10].max()


def test_a_small_person_who_enters_late_stands_on_the_same_floor():
    true, late = walk(), np.arange(30, 75)
    child = landmarks(shifted(true, np.array([1.2, 0, 0])), size=0.75)[late].spread(late, 75)

    result = solved(landmarks(true), child)

    assert result.scales[0] == pytest.approx(1) and result.scales[1] == pytest.approx(0.75, abs=0.08)
    assert all(abs(clip.positions[40:, 70, 1].min() - 0.02) < 0.02 for clip in result.clips)


def test_sam_3d_bodys_own_poses_are_kept_and_put_in_the_world():
    true = with_fingers(with_rotations(walk(), 13, about([1.0, 0, 0], 1.2)))  # No landmark shows a wrist so well.
    poses = with_rotations(true, 0, CAMERA.axes.T @ true.rotations[:, 0])
    poses = replace(poses, root_positions=(true.root_positions - CAMERA.position) @ CAMERA.axes)
    subject = Subject(replace(landmarks(walk()), is_exact=True), studio.SOMA, poses)

    (clip,) = solve(loaded_networks.world(), [subject], Filming.still(CAMERA.size, CAMERA.focal, 30, 75, True)).clips

    assert angles_between(clip.rotations[:, 1:67], true.rotations[:, 1:67]).max() < 0.01
    assert way(clip) == pytest.approx(way(true), rel=0.1) and clip.world_rotations[:, 0, 1, 1].min() > 0.99


@pytest.mark.parametrize(("rows", "rate"), [(1, 30), (2, 240), (3, 0.1), (7, 6), (9, 120)])
def test_any_length_at_any_rate_gives_a_body_on_the_floor(rows, rate):
    (clip,) = solved(landmarks(walk(1))[np.zeros(rows, int)], rate=rate, knows_lens=False).clips

    assert clip.frames == rows and np.abs(clip.root_positions - (0, 0.95, 0)).max() < 0.12


@pytest.mark.parametrize("seed", range(3))
def test_equations_agree_with_dense_least_squares(seed):
    random, equations = np.random.default_rng(seed), Equations()
    own, common = equations.unknowns(np.arange(6), 2), equations.unknowns(np.arange(6) // 3, 1)
    rows, factors, goals = random.integers(0, 6, 60), random.normal(size=(60, 3)), random.normal(size=60)
    errors, dense = np.where(np.arange(60) % 7, random.uniform(0.5, 2, 60), np.inf), np.zeros((60, 14))
    np.put_along_axis(dense, np.hstack([own, common])[rows], factors, 1)

    equations.require([(own[rows], factors[:, :2]), (common[rows, 0], factors[:, 2])], goals, errors)

    assert_allclose(
        equations.solve(), np.linalg.lstsq(dense / errors[:, None], goals / errors, rcond=None)[0], atol=1e-4
    )
