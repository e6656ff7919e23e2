"""The draft's fit and the levelling, on landmarks whose true pose is known."""

from dataclasses import replace

import numpy as np
import pytest
from kinemime.bodies.capture import draft, gravity
from kinemime.bodies.capture.fitting import Fit
from kinemime.bodies.capture.joint_angles import joint_angle_model
from kinemime.bodies.capture.landmarks import Sighting
from kinemime.bodies.person import FLIP, Body, Camera
from kinemime.motion.rotations import about, angles_between, swing, to_rotation_vectors
from support import studio

CAMERA = Camera((1200, 1200), 1200.0)


def sighted(seed, shake=0.0, hidden=()):
    """A random pose, any way up, as a faultless network would see it."""
    random, joints = np.random.default_rng(seed), joint_angle_model()
    angles = (joints.rest + 0.7 * joints.usual * random.normal(size=len(joints.rest))).clip(joints.low, joints.high)
    root = about([0, 0, 1.0], random.uniform(-3, 3)) @ about([0, 1.0, 0], random.uniform(-3, 3))
    place = np.array([random.uniform(-0.5, 0.5), 0, -4])
    marks = joints.marks(joints.rotations(angles, root), place)
    metres = (marks - marks[23:25].mean(0)) @ swing(np.array([0, 0, -1.0]), place) * FLIP
    visibility = np.where(np.isin(np.arange(33), hidden), 0.0, 1.0)
    pixels = CAMERA.project(marks + random.normal(0, shake / 3, marks.shape))
    seen = Sighting.of(CAMERA, pixels, metres + random.normal(0, shake, marks.shape), visibility)
    return seen, marks, joints.skeleton.world_rotations(joints.rotations(angles, root))


@pytest.mark.parametrize("seed", range(12))
def test_a_pose_is_found_again_with_its_head_hands_and_feet(seed):
    seen, marks, turns = sighted(seed)

    fit = Fit(seen)

    assert np.linalg.norm(fit.marks - fit.marks[23] - (marks - marks[23]), axis=1).max() < 0.08
    for name, degrees in (("Head", 15), ("LeftFoot", 30), ("RightFoot", 30), ("LeftHand", 50), ("RightHand", 50)):
        found = fit.clip.world_rotations[0, studio.SOMA.names.index(name)]
        assert np.degrees(angles_between(found, turns[joint_angle_model().skeleton.names.index(name)])) < degrees


@pytest.mark.parametrize("seed", range(8))
def test_elbows_and_knees_bend_one_way_whatever_the_landmarks(seed):
    clip = Fit(sighted(seed, shake=0.2)[0]).clip

    for joint, bends_towards in ((13, [0, 0, 1]), (41, [0, 0, 1]), (68, [0, 0, -1]), (73, [0, 0, -1])):
        straight = np.round(studio.SOMA.offsets[joint + 1] / np.linalg.norm(studio.SOMA.offsets[joint + 1]))
        bone = clip.rotations[0, joint] @ straight
        assert -3 < np.degrees(np.arctan2(bone @ bends_towards, bone @ straight)) < 158
        assert abs(bone @ np.cross(straight, bends_towards)) < 1e-6


def test_a_skeleton_of_another_size_takes_the_same_pose_at_its_own_distance():
    seen, small = sighted(1)[0], replace(studio.SOMA, offsets=0.8 * studio.SOMA.offsets)

    clip = Fit(seen, small).clip

    assert clip.skeleton is small
    np.testing.assert_allclose(clip.positions, 0.8 * Fit(seen).clip.positions, atol=0.005)


def test_an_unseen_arm_hangs_at_rest():
    clip = Fit(sighted(0, hidden=[13, 15, 17, 19, 21])[0]).clip

    assert np.degrees(to_rotation_vectors(clip.rotations[0, 12]))[2] == pytest.approx(-76, abs=3)
    assert np.degrees(np.linalg.norm(to_rotation_vectors(clip.rotations[0, 13]))) < 15


def test_limbs_that_the_network_made_up_stand_and_hang():
    """It calls them visible, but gives them no heat. The trunk leans 20 degrees sideways."""
    joints, made_up = joint_angle_model(), [13, 15, 17, 19, 21, *range(25, 33)]
    angles = joints.rest.copy()
    angles[[joints.index[name] for name in ("Leftarm_up", "Leftleg_out", "Rightleg_out")]] = 0.9
    marks = joints.marks(joints.rotations(angles, about([0, 0, 1.0], -0.35)), np.array([0, 0, -4]))
    is_made_up = np.isin(np.arange(33), made_up)
    seen = Sighting.of(CAMERA, CAMERA.project(marks), marks * FLIP, 1 - 0.25 * is_made_up, 0.9 - 0.7 * is_made_up)

    found = Fit(seen).marks

    for top, end in ((11, 15), (23, 27), (24, 28)):
        assert (found[top] - found[end])[1] > 0.85 * np.linalg.norm(found[top] - found[end])
    assert np.linalg.norm(found[27] - found[28]) < 0.3
    np.testing.assert_allclose(CAMERA.project(found[~is_made_up]), seen.pixels[~is_made_up], atol=8)


def before(camera, clip):
    """The body as a network would give it: in the axes of the camera."""
    return Body(clip, draft.figure(), camera, (0, 0, 1, 1)).moved(camera.axes.T, -camera.position @ camera.axes)


POINTED = {"LeftFoot": (35, 0, 0), "RightFoot": (35, 0, 0)}
SEATED = {"LeftLeg": (-88, 0, 0), "RightLeg": (-88, 0, 0), "LeftShin": (88, 0, 0), "RightShin": (88, 0, 0)}


@pytest.mark.parametrize(
    ("pitch", "turn", "joints"),
    [
        pytest.param(45, 0, {}, id="from above"),
        pytest.param(60, 120, {}, id="from above and behind"),
        pytest.param(-20, 30, {}, id="from below"),
        pytest.param(25, 0, {"Hips": (0, 0, 20)}, id="leaning sideways"),
        pytest.param(0, 0, {"Hips": (-38, 0, 0), "LeftFoot": (38, 0, 0), "RightFoot": (38, 0, 0)}, id="leaning back"),
        pytest.param(0, 0, SEATED, id="sitting"),
        pytest.param(30, 0, SEATED, id="sitting, from above"),
        pytest.param(0, 0, {"LeftShin": (120, 0, 0), "RightShin": (100, 0, 0)}, id="jumping"),
        pytest.param(30, 0, {"LeftShin": (90, 0, 0), "RightShin": (70, 0, 0)}, id="kneeling, from above"),
        pytest.param(0, 90, {"Hips": (-90, 0, 0), **POINTED}, id="lying, from the side"),
        pytest.param(40, 70, {"Hips": (-90, 0, 0), **POINTED}, id="lying, from above"),
        pytest.param(35, 0, {"Hips": (-90, 0, 0), **POINTED}, id="lying, from the feet"),
        pytest.param(0, 0, {"Hips": (0, 0, 180)}, id="upside down"),
    ],
)
def test_the_camera_is_tilted_and_the_person_stays_as_before(pitch, turn, joints):
    clip = studio.pose(**joints)
    camera = studio.camera(clip.root_positions[0], 2.2, pitch, turn, lens=20)
    seen = before(camera, clip)

    (body,) = gravity.on_floor([seen], gravity.pitch_of([seen]))

    assert np.degrees(np.arcsin(body.camera.axes[1, 2])) == pytest.approx(pitch, abs=6)
    assert body.vertices[:, 1].min() == pytest.approx(0, abs=1e-4)
    np.testing.assert_allclose(body.camera.project(body.clip.positions), camera.project(clip.positions), atol=0.01)


def test_a_child_is_small_and_not_far_away():
    camera = studio.camera(pitch=12, distance=4)
    adult, child = (before(camera, studio.pose(place=(x, 0))) for x in (-0.5, 0.5))
    # A child of 0.6 times the size, on the same floor, looks like an adult that much further along the line of sight.
    hips = camera.axes.T @ (np.array([0.5, 0.6 * studio.pose().root_positions[0, 1], 0]) - camera.position) / 0.6
    child = replace(child, clip=replace(child.clip, root_positions=hips[None]))

    bodies = gravity.on_floor([adult, child], gravity.pitch_of([adult, child]))

    assert [body.vertices[:, 1].min() for body in bodies] == pytest.approx([0, 0], abs=1e-3)
    assert bodies[1].vertices[:, 1].max() / bodies[0].vertices[:, 1].max() == pytest.approx(0.6, abs=0.03)
    np.testing.assert_allclose(
        bodies[0].camera.project(bodies[1].vertices), child.camera.project(child.vertices), atol=0.1
    )
