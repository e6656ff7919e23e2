"""The video benchmark's scorer forgives only a turn about the vertical, a shift and a scale."""

import numpy as np
import pytest
from kinemime.motion.rotations import about
from kinemime.tools.video_shots import scoring

PLANTED = np.ones((31, 2), bool)


@pytest.fixture
def true():
    """A figure that goes 3 m in a second, and trembles."""
    random = np.random.default_rng(0)
    joints = random.normal(0, 0.3, (13, 3)) + random.normal(0, 0.01, (31, 13, 3))
    joints[:, :2] = (0.1, 0, 0), (-0.1, 0, 0)
    return joints + np.linspace((0, 1, 0), (3, 1, 0), 31)[:, None]


def test_the_truth_scores_no_error_however_it_is_placed(true):
    found = 1.3 * true @ about([0, 1.0, 0], 2.0) + (4, 0, -1)

    scores = scoring.motion_scores(true, found, PLANTED, 30)

    assert [scores[key] for key in ("joints_cm", "travel_%", "jitter")] == pytest.approx([0, 0, 1], abs=1e-6)
    assert scoring.difference(true, found) == pytest.approx((0, 0), abs=1e-6)


def test_lost_travel_a_drop_and_a_lean_are_all_scored(true):
    short = scoring.motion_scores(true, true - np.linspace(0, (0.6, 0.5, 0), 31)[:, None], PLANTED, 30)
    leaning = scoring.motion_scores(true, true @ about([1.0, 0, 0], 0.35), PLANTED, 30)

    assert (short["travel_%"], short["worst_height_cm"]) == pytest.approx((20, 50))
    assert leaning["joints_cm"] > 5
