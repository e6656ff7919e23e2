"""SAM 3D Body on weights that the tests make: its files, its clicks and its precision."""

import shutil

import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.bodies.capture.picture import Picture
from kinemime.engine.cpu.numpy_backend import NumpyBackend
from kinemime.engine.devices import Compute
from kinemime.engine.gpu import shared, vulkan
from kinemime.engine.mhr.points import Keypoints, Mesh
from kinemime.engine.sam3d import precision_check
from kinemime.engine.sam3d.crop import Crop, Intrinsics
from kinemime.engine.sam3d.loading import load_body_model
from kinemime.engine.sam3d.network import Click, Estimator
from kinemime.jobs.capture import loaded_networks
from kinemime.jobs.capture.photo import Posing
from kinemime.jobs.capture.request import CaptureRequest
from kinemime.progress import finish
from kinemime.tools import synthetic, synthetic_body
from numpy.testing import assert_allclose, assert_array_equal

BACKBONE, BRANCH, RIG = synthetic_body.inventories()
CAMERA = Intrinsics.of(512, 512)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return synthetic_body.write_body_model(tmp_path_factory.mktemp("Модели"))


@pytest.fixture(scope="module")
def photo():
    return precision_check.drawn_person(), precision_check.BOX, CAMERA


@pytest.fixture
def copy(folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


def run(folder, backend, photo):
    estimator = Estimator(load_body_model(folder), backend)
    view = finish(estimator.look(*photo))
    return estimator, view, estimator.estimate(view)


def test_back_ends_agree_and_the_mesh_is_mhrs(folder, backend, photo):
    estimator, _, found = run(folder, backend, photo)
    mhr = estimator.model.mhr

    rest = mhr.shaped(found.identity) + (mhr.corrective_weight.rows() @ mhr.pose(found.parameters)[1]).reshape(-1, 3)

    assert_allclose(found.vertices, run(folder, NumpyBackend(), photo)[2].vertices, atol=2e-5)
    assert_allclose(found.vertices, mhr.skin(rest, mhr.states(found.parameters)) * (0.01, -0.01, -0.01), atol=2e-6)
    assert np.abs(found.vertices * (100, -100, -100) - rest).max() > 1  # Centimetres: it is posed.


@pytest.mark.parametrize("share", [0, 0.02, 1])
def test_keypoints_without_the_mesh_are_those_of_the_mesh(folder, share):
    mhr, random = load_body_model(folder).mhr, np.random.default_rng(0)
    mapping = random.normal(0, 0.1, (70, 200 + 127)).astype(np.float32)
    mapping[:, :200] *= random.random((70, 200)) < share
    identity, (states, activations) = random.normal(size=45), mhr.pose(random.normal(0, 0.4, 204))

    keypoints = Keypoints(mhr, NumpyBackend(), mapping)

    vertices, _ = Mesh(mhr, NumpyBackend())(identity, states, activations)
    for found in (keypoints(identity, states, activations), keypoints.of_mesh(vertices, states)):
        assert_allclose(found, mapping @ np.vstack([vertices, states.translations]), atol=1e-4)  # Centimetres.


@pytest.fixture(scope="module")
def like_trained(tmp_path_factory, photo):
    """Files with what noise lacks and training makes, and their vertices.

    Two channels of the stream reach tens of thousands, two gains are large, and some rows of weights are dead.
    """
    folder, inventories = tmp_path_factory.mktemp("trained"), synthetic_body.inventories()
    for file, name, rows, factor in [
        (BACKBONE, "blocks.0.mlp.w3.weight", slice(2), 3000),
        (BACKBONE, "blocks.0.ls2.gamma", slice(2), 50),
        (BACKBONE, "blocks.1.norm1.weight", slice(2, None), 1000),
        (BACKBONE, "norm.weight", slice(2, None), 1000),
        (BACKBONE, "blocks.1.mlp.w1.weight", slice(20), 0),
        (BACKBONE, "blocks.1.mlp.w2.weight", slice(10, 30), 1e-38),
        (RIG, "pose.dense.weight", slice(300), 0),
    ]:
        (tensor,) = (each for each in inventories[file]["tensors"] if each["name"] == name)
        tensor["values"] = synthetic.values_of(inventories[file], tensor)
        tensor["values"][rows] *= np.float32(factor)
    for file, inventory in inventories.items():
        synthetic.write(inventory, folder / file)
    return folder, run(folder, NumpyBackend(), photo)[2].vertices


def test_huge_activations_and_dead_rows_change_no_back_ends_answer(like_trained, backend, photo):
    folder, expected = like_trained

    assert_allclose(run(folder, backend, photo)[2].vertices, expected, atol=2e-5)


def test_a_view_serves_clicks_after_another_photo_was_seen(folder, photo):
    estimator, view, first = run(folder, Compute(threads=1).backend(fast=False), photo)
    estimator.estimate(finish(estimator.look(255 - photo[0], *photo[1:])))

    clicked = estimator.estimate(view, [Click(5, 200, 140), Click(13, -900, 440)], first)

    assert np.abs(clicked.vertices - first.vertices).max() > 1e-4
    assert_array_equal(estimator.estimate(view).vertices, first.vertices)
    with pytest.raises(KinemimeError, match="keypoint from 0 to 69"):
        estimator.estimate(view, [Click(70, 1, 1)], first)


def test_a_crop_at_full_size_is_the_image_with_black_around_it():
    image = np.random.default_rng(0).integers(0, 256, (300, 200, 3), np.uint8)

    assert_array_equal(Crop(246, 236, 512, CAMERA).pixels(image), np.pad(image, ((20, 192), (10, 302), (0, 0))))
    assert not Crop(-5000, 100, 512, CAMERA).pixels(image).any()


@pytest.mark.parametrize("box", [(5, 5, 5, 9), (9, 5, 5, 9), (0, 0, np.nan, 9), (0, 0, 9, np.inf)])
def test_a_box_must_be_an_area(box):
    with pytest.raises(KinemimeError, match="has no area"):
        Crop.around(box, CAMERA)


@pytest.mark.parametrize(
    ("file", "name", "change", "fault"),
    [
        (BACKBONE, "blocks.1.ls2.gamma", None, "lacks the tensor blocks.1.ls2.gamma"),
        (BACKBONE, "blocks.1.mlp.w3.weight", {"shape": [64, 128]}, "w3.weight in the shape"),
        (BACKBONE, "norm.bias", {"type": "I32", "values": [0] * 64}, "stores norm.bias as I32"),
        (BACKBONE, "blocks.0.mlp.w1.weight", {"mean": np.nan}, "gave invalid values"),
        (BACKBONE, "sam3d.source.checkpoint_sha256", ["STRING", "other"], "was not made for body-dinov3"),
        (BRANCH, "sam3d.schema_version", ["UINT32", 2], "Update Kinemime"),
        (BRANCH, "sam3d.decoder", ["STRING", "depth=2;heads=0;repeat_pe=1;twoway=0;norm_eps=1e-6"], "0 heads"),
        (BRANCH, "sam3d.decoder", ["STRING", "depth=2;heads=1;repeat_pe=1;twoway=1"], "lacks twoway=0"),
        (BACKBONE, "sam3d.norm_epsilon", ["STRING", "nan"], "norm_epsilon that is no small number"),
        (BRANCH, "head_pose.hand_joint_idxs_left", {"values": [204] * 27}, "idxs_left that are out of range"),
        (RIG, "sam3d.source.asset_sha256", ["STRING", "other"], "was not made for mhr-lod1"),
        (RIG, "skeleton.parents", {"values": range(127)}, "skeleton.parents that are out of range"),
        (RIG, "skin.joints", {"values": [-1] * 400}, "skin.joints that are out of range"),
        (RIG, "mesh.faces", {"type": "F32"}, "stores mesh.faces as F32"),
    ],
)
def test_a_wrong_file_is_refused_by_name(copy, photo, file, name, change, fault):
    inventory = synthetic_body.inventories()[file]
    if name in inventory["metadata"]:
        inventory["metadata"][name] = change
    else:
        (tensor,) = (each for each in inventory["tensors"] if each["name"] == name)
        tensor.update(change) if change else inventory["tensors"].remove(tensor)
    synthetic.write(inventory, copy / file)

    with pytest.raises(KinemimeError, match=fault):
        run(copy, NumpyBackend(), photo)


def test_files_are_known_by_their_content_and_a_cut_one_is_named(copy, tiny_model):
    (copy / RIG).rename(copy / "rig.gguf")
    shutil.copy(tiny_model, copy / "a motion model.gguf")
    assert len(load_body_model(copy).mhr.base) == 200

    (copy / BRANCH).write_bytes((copy / BRANCH).read_bytes()[:-100])
    with pytest.raises(KinemimeError, match=f"{BRANCH} is cut short"):
        load_body_model(copy)


@pytest.mark.parametrize(("limit", "fast"), [(precision_check.LIMIT_MM, True), (0, False)])
def test_auto_is_fast_only_where_the_self_check_allows_and_checks_once(folder, store, monkeypatch, limit, fast):
    compute = Compute(threads=1)
    if not compute.backend(fast=True).fast:
        pytest.skip("this processor has no fast arithmetic")
    monkeypatch.setattr(precision_check, "LIMIT_MM", limit)
    for checks in (True, False):
        loaded_networks.free()
        labels = []

        estimator = finish(loaded_networks.estimator(folder, compute), labels.append)

        assert estimator.backend.fast == fast
        assert any("Checking precision" in progress.label for progress in labels) == checks
    assert finish(loaded_networks.estimator(folder, compute)) is estimator
    loaded_networks.free()


def test_a_photo_says_that_the_gpu_could_not_be_used(folder, photo, monkeypatch):
    monkeypatch.setattr(shared, "finding", lambda: vulkan.GpuError("its driver did not answer"))
    compute = Compute("gpu", "exact", threads=1)
    posing = Posing(CaptureRequest(Picture(photo[0]), model=folder, box=photo[1], compute=compute))

    finish(posing.run())

    assert any("its driver did not answer" in warning for warning in posing.warnings)
    assert not any("GPU" in warning for warning in compute.warnings())  # Nothing is left for the next job.
    loaded_networks.free()
