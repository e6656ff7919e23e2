"""Two-bone IK, the rotation helpers beneath it, and estimated contacts."""

import numpy as np
import pytest
from kinemime.motion import contacts
from kinemime.motion.ik import two_bone
from kinemime.motion.retime import resample
from kinemime.motion.rotations import about, angles_between, blend, rotate, swing, twist_angles, unit
from kinemime.motion.skeleton import table
from numpy.testing import assert_allclose
from support.rig_builders import walk


@pytest.mark.parametrize("seed", range(3))
def test_a_limb_meets_its_goal_or_points_straight_at_it(seed):
    random = np.random.default_rng(seed)
    start, along, aside, towards = random.normal(size=(4, 200, 3))
    hinge = unit(np.cross(along, aside))
    upper = 0.45 * unit(along)
    lower = 0.4 * rotate(about(hinge, random.uniform(-0.2, 2.5, 200)), unit(along))
    distance = random.uniform(0.1, 1.2, (200, 1))

    first, second = two_bone(start, start + upper, start + upper + lower, hinge, start + distance * unit(towards))

    upper, lower = rotate(first, upper), rotate(second, lower)
    assert_allclose(upper + lower, np.minimum(distance, 0.85) * unit(towards), atol=1e-7)
    assert_allclose(rotate(first, hinge), rotate(second, hinge), atol=1e-9)  # It bends only about its hinge,
    assert (np.cross(upper, lower) * rotate(first, hinge)).sum(-1).min() > -1e-7  # and never backwards.


def test_a_swing_is_the_least_turn_even_between_opposites():
    start, end = unit(np.random.default_rng(0).normal(size=(2, 100, 3)))
    end[:3], end[3] = -start[:3], start[3]

    turns = swing(start, end)

    assert_allclose(rotate(turns, start), end, atol=1e-9)
    assert_allclose(np.cos(angles_between(turns, np.eye(3))), (start * end).sum(-1), atol=1e-9)


def test_twist_is_told_from_swing_and_blends_evenly():
    random = np.random.default_rng(1)
    (axes, ends), angles = unit(random.normal(size=(2, 100, 3))), random.uniform(-3, 3, 100)
    tilt = swing(axes, ends)

    assert_allclose(twist_angles(tilt @ about(axes, angles), axes), angles, atol=1e-9)
    assert_allclose(blend(tilt, tilt @ about(axes, angles), 0.25), tilt @ about(axes, angles / 4), atol=1e-9)


@pytest.mark.parametrize(("fps", "floor"), [(30, 0.0), (120, -0.9)])
def test_estimated_contacts_are_the_true_ones(fps, floor):
    clip = resample(walk(90), fps)
    feet = clip.positions[:, table("soma77")["contact_joints"]] + [0, floor, 0]

    assert (contacts.estimate(feet, fps) == clip.contacts).mean() > 0.92
    assert contacts.estimate(feet[:1], fps).shape == (1, 4)
