import numpy as np
import pytest
from kinemime.motion import rotations, skeleton
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation


@pytest.mark.parametrize("angle", [0, 1e-9, 1e-4, 1, np.pi - 1e-7])
def test_conversions_agree_with_scipy_at_every_angle(angle):
    vectors = angle * rotations.unit(np.random.default_rng(0).normal(size=(50, 3)))
    truth = Rotation.from_rotvec(vectors)

    assert_allclose(rotations.from_rotation_vectors(vectors), truth.as_matrix(), atol=1e-12)
    assert_allclose(rotations.to_rotation_vectors(truth.as_matrix()), vectors, atol=1e-9)
    assert_allclose(rotations.to_quaternions(truth.as_matrix()), truth.as_quat(canonical=True), atol=1e-9)


@pytest.mark.parametrize("name", skeleton.BUILT_IN)
def test_posing_keeps_bone_lengths_and_can_be_undone(name):
    body = skeleton.built_in(name)
    local = rotations.from_quaternions(np.random.default_rng(1).normal(size=(5, len(body), 4)))

    world = body.world_rotations(local)
    joints = body.positions(world, np.ones((5, 3)))

    assert_allclose(body.local_rotations(world), local, atol=1e-12)
    lengths = np.linalg.norm(joints[:, 1:] - joints[:, body.parents[1:]], axis=-1)
    assert_allclose(lengths - np.linalg.norm(body.offsets[1:], axis=-1), 0, atol=1e-12)
