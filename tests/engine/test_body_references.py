"""SAM 3D Body and MHR against what upstream's code computes with the same synthetic weights."""

import os
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from conftest import strictly_on
from kinemime.engine.cpu.numpy_backend import NumpyBackend
from kinemime.engine.devices import Compute
from kinemime.engine.mhr.points import Mesh
from kinemime.engine.sam3d.crop import Crop, Intrinsics
from kinemime.engine.sam3d.decoder import NO_PROMPT
from kinemime.engine.sam3d.dinov3 import patches_of
from kinemime.engine.sam3d.loading import load_body_model
from kinemime.engine.sam3d.network import Click, Estimator
from kinemime.motion.rotations import from_quaternions
from kinemime.progress import finish
from kinemime.tools import synthetic
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from support.body_models import tiny_reference

UNPROMPTED = np.array([[0, 0, NO_PROMPT]])
RESULTS = {  # Our name, the reference's, and its tolerance.
    "parameters": ("model_parameters", 5e-5),
    "identity": ("identity", 5e-5),
    "joint_rotations": ("joint_rotations", 5e-5),
    "vertices": ("vertices", 2e-5),
    "joints": ("joints", 2e-5),
    "keypoints": ("keypoints_3d", 2e-5),
    "translation": ("camera_translation", 2e-5),
    "pixels": ("keypoints_2d", 2e-2),
}


def close(found, expected, tolerance):
    assert_allclose(np.asarray(found).reshape(expected.shape), expected, rtol=0, atol=tolerance)


@pytest.fixture(scope="module")
def folder(shared):
    return shared / "reference" / "body"


@pytest.fixture(scope="module")
def model(shared, tmp_path_factory):
    return load_body_model(tiny_reference(shared, tmp_path_factory.mktemp("body")))


def case(folder, name):
    """The golden arrays, and the arguments of `look`."""
    golden = np.load(folder / f"{name}.npz")
    image = np.asarray(Image.open(folder / f"image-{name[-1]}.png").convert("RGB"))
    return golden, (image, golden["box"], Intrinsics(*golden["intrinsics"].tolist()))


def check(estimate, golden):
    for ours, (theirs, tolerance) in RESULTS.items():
        close(getattr(estimate, ours), golden[theirs], tolerance)


def check_hands(estimate, crop, golden):
    low, high = np.hsplit(estimate.hand_boxes, 2)
    close(np.hstack([crop.shares((low + high) / 2) + 0.5, (high - low) / crop.side]), golden["hand_boxes"], 1e-4)
    close(estimate.hand_logits, golden["hand_logits"], 1e-4)


@pytest.mark.parametrize("name", ["tiny-a", "tiny-b"])
def test_the_crop_is_opencvs_to_the_bit(folder, name):
    golden, (image, box, camera) = case(folder, name)

    assert_array_equal(Crop.around(box, camera).pixels(image), golden["crop"])


def test_every_stage_matches(folder, model, backend):
    golden, arguments = case(folder, "tiny-a")
    backbone, estimator, rows = model.backbone, Estimator(model, backend), golden["token_rows"]

    x = backend.run_once(backbone.embed, patches_of(golden["crop"]))
    close(x[0, rows], golden["embedded"], 2e-4)
    for block, expected in zip(backbone.blocks, golden["blocks"], strict=True):
        x = backend.run_once(lambda ops, x, block=block: backbone.through([block], ops, x), x)
        close(x[0, rows], expected, 2e-4)
    close(backend.run_once(backbone.features, x), golden["features"], 2e-4)

    view = finish(estimator.look(*arguments))
    rays = view.crop.ray_features().reshape(32, 32, -1)
    close(view.crop.condition(), golden["condition"], 1e-5)
    close(rays[..., :2], golden["rays"], 1e-5)
    close(rays[::4, ::4], golden["ray_features"], 2e-4)
    close(model.decoder.context_places.reshape(32, 32, -1)[::4, ::4], golden["context_pe"], 2e-4)
    close(view.context, golden["context"], 2e-4)
    tokens, estimates = zip(*estimator.layers(view, UNPROMPTED), strict=True)
    close(tokens, golden["layer_tokens"], 1e-3)
    close(estimates, golden["layer_estimate"], 2e-5)

    first = estimator.estimate(view)
    check(first, golden)
    check_hands(first, view.crop, golden)

    one, two = (np.load(folder / f"tiny-a-click-{number}.npz") for number in (1, 2))
    ((*place, keypoint),) = one["clicks"].tolist()
    pixel = (np.array(place) - 0.5) * view.crop.side + (view.crop.x, view.crop.y)
    second = estimator.estimate(view, [Click(int(keypoint), *pixel)], first)
    check(second, one)
    check(estimator.prompted(view, two["clicks"], second.raw), two)


def test_a_wide_box_and_an_odd_camera_match(folder, model):
    golden, arguments = case(folder, "tiny-b")

    for backend in (NumpyBackend(), Compute(threads=1).backend(fast=False)):
        estimator = Estimator(model, backend)
        check(estimator.estimate(finish(estimator.look(*arguments))), golden)


@pytest.mark.parametrize("name", ["tiny-a", "tiny-b"])
def test_fast_keeps_the_vertices_within_6_mm_and_the_joints_within_2(folder, model, fast_backend, name):
    golden, arguments = case(folder, name)
    estimator = Estimator(model, fast_backend)

    estimate = estimator.estimate(finish(estimator.look(*arguments)))

    assert np.linalg.norm(estimate.vertices - golden["vertices"], axis=1).max() < 6e-3
    assert np.linalg.norm(estimate.joints - golden["joints"], axis=1).max() < 2e-3


def test_mhr_alone_matches(folder, model):
    golden, mhr = np.load(folder / "tiny-mhr.npz"), model.mhr
    mesh = Mesh(mhr, NumpyBackend())
    together, expected = mhr.states(golden["model_parameters"]), golden["skeleton_state"]

    close(mhr.joint_parameters(golden["model_parameters"]), golden["joint_parameters"], 1e-3)
    close(together.translations, expected[..., :3], 1e-3)
    close(together.rotations, from_quaternions(expected[..., 3:7]), 1e-3)
    close(together.scales, expected[..., 7], 1e-3)
    for number, parameters in enumerate(golden["model_parameters"]):
        shaped = mhr.shaped(golden["identity"][number], golden["expression"][number])
        states, activations = mhr.pose(parameters)
        correctives = mesh(golden["identity"][number], states, activations)[1]
        close(shaped, golden["shaped"][number], 1e-3)
        close(correctives, golden["correctives"][number], 1e-3)
        close(mhr.skin(shaped, states), golden["vertices_no_correctives"][number], 1e-3)
        close(mhr.skin(shaped + correctives, states), golden["vertices"][number], 1e-3)


@pytest.mark.parametrize("person", range(4))
def test_real_estimates_get_their_joints_back(shared, model, person):
    real = np.load(shared / "bodies" / "estimates" / f"person-{person}.npz")

    joints = model.mhr.states(real["mhr_model_params"]).translations * (0.01, -0.01, -0.01)

    close(joints, real["pred_joint_coords"], 2e-6)


@pytest.mark.skipif("KINEMIME_FULL_BODY" not in os.environ, reason="needs 4.3 GB in the folder KINEMIME_FULL_BODY")
@pytest.mark.parametrize(("device", "fast"), [("numpy", False), *product(("cpu", "gpu"), (False, True))])
def test_the_full_size_matches(request, folder, device, fast):
    on_gpu = strictly_on(request.getfixturevalue("real_gpu"), fast) if device == "gpu" else None
    weights = Path(os.environ["KINEMIME_FULL_BODY"])
    weights.mkdir(parents=True, exist_ok=True)
    for part in ("backbone", "branch", "mhr"):
        if not (weights / f"{part}.gguf").exists():
            synthetic.write(synthetic.read_inventory(folder / f"full-{part}.json"), weights / f"{part}.gguf")
    golden, arguments = case(folder, "full-a")
    estimator = Estimator(load_body_model(weights), on_gpu or Compute(device, threads=1).backend(fast))

    view = finish(estimator.look(*arguments))
    estimate = estimator.estimate(view)

    apart = np.linalg.norm(estimate.vertices - golden["vertices"], axis=1).max()
    print(f"Vertices within {apart:.1e} m")
    assert apart < 6e-3
    if not fast:
        close(view.context[::8, ::8], golden["context"], 2e-4)
        check(estimate, golden)
        check_hands(estimate, view.crop, golden)
