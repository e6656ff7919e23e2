"""Heights and nearest points of surfaces, against shapes whose answers are known."""

import numpy as np
import pytest
from kinemime.motion.environment import Surface, cropped
from numpy.testing import assert_allclose
from support.sets import box


@pytest.mark.parametrize("seed", range(3))
def test_the_height_is_that_of_the_highest_face_below_the_limit(seed):
    random = np.random.default_rng(seed)
    lows = random.uniform(-3, 3, (40, 3))
    highs = lows + 10 ** random.uniform(-2, 1, (40, 3))
    surface = Surface.joined("Boxes", [box(*each) for each in zip(lows, highs, strict=True)])
    points = np.concatenate([random.uniform(-4, 4, (500, 3)), (lows + highs) / 2])

    found = surface.heights(points[:, ::2], below=points[:, 1])

    over = ((lows <= points[:, None]) & (points[:, None] <= highs))[..., ::2].all(-1)
    levels = np.r_[lows[:, 1], highs[:, 1]]
    wanted = np.where(np.tile(over, 2) & (levels <= points[:, 1:2]), levels, -np.inf).max(1)
    assert_allclose(np.nan_to_num(found, nan=-np.inf), wanted, atol=1e-9)


def test_the_distance_from_a_box_is_negative_inside():
    half, points = np.array([0.3, 0.05, 0.2]), np.random.default_rng(0).uniform(-0.4, 0.4, (2000, 3))

    _, distances = Surface("Box", box(-half, half)).nearest(points)

    beyond = np.abs(points) - half
    assert_allclose(distances, np.linalg.norm(beyond.clip(min=0), axis=-1) + beyond.max(1).clip(max=0), atol=1e-3)


def test_cropping_keeps_a_face_that_spans_the_box_and_drops_far_and_broken_ones():
    vertices = np.array([[-9, 0, -9], [9, 0, -9], [0, 0, 9], [20, 0, -9], [15, 0, 0], [np.nan, 0, 0]])

    kept = cropped(vertices, np.array([[0, 1, 2], [1, 3, 4], [0, 1, 5]]), np.array([[-1, -1], [1, 1]]))

    assert_allclose(kept, [vertices[:3]])
    assert np.isnan(Surface.joined("Nothing", []).heights(np.zeros((2, 2)))).all()
