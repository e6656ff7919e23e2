"""Weight files are read as published, and refused by name when anything is amiss."""

import re
import shutil
import struct

import gguf
import kinemime
import numpy as np
import pytest
from kinemime import KinemimeError
from kinemime.engine.kimodo.loading import load_kimodo
from kinemime.engine.weights.gguf_file import read_gguf
from kinemime.jobs.models import install
from kinemime.motion.clip import RESEARCH_LICENCE
from kinemime.progress import finish
from kinemime.tools import synthetic
from numpy.testing import assert_array_equal
from support.checkpoints import write_checkpoint

WEIGHT = "root_model.seqTransEncoder.layers.0.linear1.weight"


def small(skeleton="soma30"):
    return synthetic.motion_inventory(skeleton, width=8, layers=1, heads=2, text_width=16)


def joints(model, **options):
    settings = {"embedding": np.arange(16.0), "frames": 6, "steps": 2, "precision": "exact", "cleanup": False}
    return kinemime.generate(model=model, **settings | options).positions


def test_the_header_reads_as_the_gguf_package_reads_it(tiny_model):
    ours, theirs = read_gguf(tiny_model, "kimodo-motion"), gguf.GGUFReader(tiny_model)

    assert ours.metadata == {key: field.contents() for key, field in theirs.fields.items() if key[:5] != "GGUF."}
    for weight, tensor in zip(ours.weights, theirs.tensors, strict=True):
        assert weight.name == tensor.name
        assert_array_equal(weight.rows().reshape(weight.shape), tensor.data)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda tensors, it: tensors.remove(it), f"lacks the tensor {WEIGHT}"),
        (lambda tensors, it: tensors.append(it | {"name": "extra.weight"}), "unknown tensor extra.weight"),
        (lambda tensors, it: it.update(shape=[8, 16]), f"{WEIGHT} in the shape [8, 16], where [16, 8] belongs"),
        (lambda tensors, it: tensors[-1].update(mean=np.nan), "stats.body.std that are not numbers"),
    ],
)
def test_a_tensor_that_has_no_place_is_refused_by_name(tmp_path, change, message):
    inventory = small()
    change(inventory["tensors"], next(tensor for tensor in inventory["tensors"] if tensor["name"] == WEIGHT))

    with pytest.raises(KinemimeError, match=re.escape(message)):
        load_kimodo(synthetic.write(inventory, tmp_path / "model.gguf"))


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("kimodo.heads", ["UINT64", 3], "3 heads, which do not divide"),
        ("kimodo.heads", ["UINT64", 0], "sets kimodo.heads to 0"),
        ("kimodo.heads", ["STRING", "two"], "kimodo.heads that is no int"),
        ("kimodo.layers", ["UINT64", 2], "lacks the tensor root_model.seqTransEncoder.layers.1"),
        ("kimodo.motion_dim", ["UINT64", 417], "kimodo.motion_dim to 417"),
        ("kimodo.skeleton", ["STRING", "horse"], "skeleton 'horse'"),
        ("kimodo.format_version", ["UINT64", 2], "Update Kinemime"),
    ],
)
def test_settings_that_do_not_fit_are_refused(tmp_path, key, value, message):
    inventory = small()
    inventory["metadata"][key] = value

    with pytest.raises(KinemimeError, match=re.escape(message)):
        load_kimodo(synthetic.write(inventory, tmp_path / "model.gguf"))


def test_overlapping_tensors_are_refused(tmp_path):
    path = synthetic.write(small(), tmp_path / "model.gguf")
    data = bytearray(path.read_bytes())
    offset = data.index(WEIGHT.encode()) + len(WEIGHT) + 4 + 2 * 8 + 4
    struct.pack_into("<Q", data, offset, struct.unpack_from("<Q", data, offset)[0] + 32)
    path.write_bytes(data)

    with pytest.raises(KinemimeError, match=f"{WEIGHT} and .* overlapping"):
        load_kimodo(path)


@pytest.mark.parametrize("kept", [0, 3, 20, 1000, 10_000, -100])
def test_a_cut_file_is_refused(tmp_path, kept):
    path = synthetic.write(small(), tmp_path / "model.gguf")
    path.write_bytes(path.read_bytes()[:kept])

    with pytest.raises(KinemimeError, match=r"model\.gguf is (empty|cut short).*download it again"):
        load_kimodo(path)


@pytest.mark.parametrize("form", ["gguf", "safetensors"])
def test_an_altered_header_gives_our_own_error_or_a_model_that_runs(tmp_path, form):
    if form == "gguf":
        path = synthetic.write(small(), tmp_path / "model.gguf")
    else:
        path = write_checkpoint(small(), tmp_path / "model") / "model.safetensors"
    original, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for number in range(300):
        data = bytearray(original)
        data[random.integers(4000)] = random.choice([0, 1, 45, 57, 127, 255])
        (altered := path.with_stem(f"altered-{number}")).write_bytes(data)
        try:
            assert np.isfinite(joints(altered, steps=1)).all()
        except KinemimeError:
            refused += 1
    assert refused > 150


def test_weights_that_are_not_numbers_give_an_error_and_no_clip(tmp_path):
    inventory = small()
    next(tensor for tensor in inventory["tensors"] if tensor["name"] == WEIGHT)["mean"] = np.nan
    path = synthetic.write(inventory, tmp_path / "model.gguf")

    for precision in ("exact", "fast"):
        with pytest.raises(KinemimeError, match="not numbers"):
            joints(path, precision=precision)


@pytest.mark.filterwarnings("ignore:.*research only")
@pytest.mark.parametrize(("skeleton", "prefix"), [("soma30", "denoiser.backbone."), ("g1skel34", ""), ("smplx22", "")])
def test_a_checkpoint_and_its_conversion_move_as_the_gguf_file_does(tmp_path, skeleton, prefix):
    expected = joints(synthetic.write(small(skeleton), tmp_path / "model.gguf"))
    folder = write_checkpoint(small(skeleton), tmp_path / "Модели 模型", prefix)

    converted = finish(install.convert_to_file(folder, tmp_path / "converted.gguf"))

    for model in (folder, folder / "model.safetensors", converted):
        assert_array_equal(joints(model), expected)
        assert (load_kimodo(model).licence == RESEARCH_LICENCE) == (skeleton == "smplx22")


def test_nvidias_own_configuration_is_read(shared, tmp_path):
    folder = write_checkpoint(small(), tmp_path / "model")
    shutil.copyfile(shared / "reference" / "motion" / "config.yaml", folder / "config.yaml")

    with pytest.raises(KinemimeError, match=re.escape("where [1024, 4096] belongs")):
        load_kimodo(folder)


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"motion_rep": "kimodo.ArdyMotionRep"}, "motion_rep: ArdyMotionRep"), ({"norm_first": True}, "norm_first: True")],
)
def test_a_checkpoint_of_another_design_is_refused(tmp_path, changes, message):
    with pytest.raises(KinemimeError, match=message):
        load_kimodo(write_checkpoint(small(), tmp_path / "model", **changes))


@pytest.mark.parametrize("name", ["config.yaml", "stats/motion/body/std.npy", "model.safetensors"])
@pytest.mark.parametrize("fault", ["missing", "cut"])
def test_an_incomplete_checkpoint_is_refused_by_the_files_name(tmp_path, name, fault):
    folder = write_checkpoint(small(), tmp_path / "model")
    data = (folder / name).read_bytes()
    (folder / name).unlink()
    if fault == "cut":
        (folder / name).write_bytes(data[: len(data) // 2])

    with pytest.raises(KinemimeError, match=re.escape(name)):
        load_kimodo(folder)
