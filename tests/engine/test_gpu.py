"""The GPU's matrix cores, and the ways that a GPU fails. The `backend` fixture runs the references on it."""

import json
import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from conftest import PORTABLE, strictly_on
from kinemime.engine import devices
from kinemime.engine.cpu.numpy_backend import NumpyBackend
from kinemime.engine.gpu import adapters, shared, vulkan
from kinemime.engine.gpu.backend import GpuBackend
from kinemime.engine.gpu.device import COMPILED_SHADERS, Device
from kinemime.engine.kimodo.loading import load_kimodo
from kinemime.engine.kimodo.network import Denoiser
from kinemime.engine.kimodo.sampler import Conditions, sample, sample_together
from kinemime.engine.sampling import Guidance
from kinemime.engine.weights.gguf_file import read_gguf
from kinemime.engine.weights.tensors import STORAGES, MappedFile, Weight
from kinemime.jobs.models import doctor
from kinemime.progress import finish
from kinemime.tools import shaders, synthetic
from numpy.testing import assert_allclose, assert_array_equal

GOLDEN = np.load(PORTABLE / "text.npz")
STEPS = json.loads((PORTABLE / "index.json").read_text())["text"]["steps"]


@pytest.fixture(scope="module")
def adapter(gpu):
    return next(each for each in adapters.adapters() if each.name == gpu.adapter.name)


@pytest.fixture(scope="module")
def matrix_cores(adapter):
    if not adapter.matrices:
        pytest.skip("needs a driver with cooperative matrices")
    return Device(adapter)


@pytest.fixture(scope="module")
def plain(adapter):
    return Device(adapter.up_to(adapters.Matrices.NONE))


@pytest.fixture(params=["plain", "matrix_cores"])
def device(request):
    return request.getfixturevalue(request.param)


def matrix(tmp_path, values):
    tensor = {"name": "w", "shape": list(values.shape), "type": "F32", "values": values}
    inventory = {"architecture": "kimodo-motion", "seed": 0, "metadata": {}, "tensors": [tensor]}
    return read_gguf(synthetic.write(inventory, tmp_path / "w.gguf"), "kimodo-motion").weights[0]


def text_run(model, backend, steps=STEPS):
    noise = GOLDEN["noise"]
    conditions = Conditions(GOLDEN["embedding"], np.zeros_like(noise), np.zeros(noise.shape, bool))
    return sample(Denoiser(model, backend), noise, conditions, Guidance(), steps)


def joints(model, state):
    return model.layout.decode(model.scaling.restore(np.asarray(state))).positions


def test_the_compiled_shaders_are_those_of_the_sources():
    assert np.load(COMPILED_SHADERS)["sources"] == shaders.digest(), "run: python -m kinemime.tools.shaders"


@pytest.mark.parametrize("size", [1e-12, 1, 1e9])
def test_split_products_are_as_accurate_as_f32_at_any_size(tmp_path, matrix_cores, size):
    random = np.random.default_rng(0)
    weight, x = (
        matrix(tmp_path, random.uniform(size=(37, 4000))),
        size * random.uniform(size=(2, 35, 4000)).astype("f4"),
    )
    truth = x.astype(float) @ weight.rows().T

    exact, fast = (
        strictly_on(matrix_cores, fast).run_once(lambda ops, x: ops.linear(x, weight), x) for fast in (False, True)
    )

    assert_allclose(exact, truth, rtol=2e-6)
    assert 1e-5 < np.abs(fast / truth - 1).max() < 2e-4


@pytest.mark.parametrize("storage", [each for each in STORAGES if each.values > 1], ids=lambda storage: storage.name)
def test_quantised_weights_are_unpacked_as_gguf_does(tmp_path, gpu, storage):
    (path := tmp_path / "bytes").write_bytes(np.random.default_rng(0).bytes(9 * 512 // storage.values * storage.size))
    blocks = np.memmap(path, np.uint8, "r+").reshape(-1, storage.size)
    blocks[:, [-1] if storage.name == "Q6_K" else [1, 3]] &= 0xBF  # The scales must be numbers.
    weight = Weight("w", (9, 512), storage, MappedFile(path), 0)

    result = strictly_on(gpu).run_once(lambda ops, x: ops.linear(x, weight), np.eye(512)[None])

    assert_allclose(result[0].T, weight.rows(), atol=1e-6 * np.abs(weight.rows()).max())


@pytest.mark.parametrize("seed", range(3))
def test_every_operation_agrees_with_numpy(tmp_path, device, seed):
    random = np.random.default_rng(seed)
    batch, tokens, key_heads, sharing, half = random.integers(1, (4, 140, 3, 4, 20)).tolist()
    size, narrow = 2 * half, 2 * half * key_heads
    width = narrow * sharing
    (gain, bias), angles = random.normal(size=(2, width)).astype("f4"), random.normal(size=(tokens, half))
    weight = matrix(tmp_path, random.normal(size=(width, width)) / np.sqrt(width))

    def network(ops, x):
        x, cos, sin = x[1:, 1:, :], ops.constant(np.cos(angles)), ops.constant(np.sin(angles))
        q, k, v = x[:, :, :width], x[:, :, width : width + narrow], x[:, :, width + narrow :]
        mixed = ops.attention(ops.rope(q, cos, sin), ops.rope(k, cos, sin), v, size)
        crossed = ops.attention(q, k[:, :3, :], v[:, :3, :], size)
        normed = ops.layer_norm(q + mixed, gain, bias, 1e-5) + ops.rms_norm(q + ops.constant(gain), gain, 1e-5)
        activated = [ops.gelu(q * q), ops.silu(q), ops.relu(q), ops.silu(mixed) * crossed, ops.silu(q) * mixed]
        scaled = ops.linear(q, weight, bias) * ops.constant(gain)
        rows = ops.join(
            mixed + scaled,
            scaled + q,
            mixed * ops.constant(gain),
            crossed,
            normed,
            *activated,
            *(ops.linear(each, weight, bias) for each in activated),
        )
        return ops.join(ops.join(rows, rows, axis=2), ops.join(rows, rows, axis=2)[:1, :, :], axis=0)

    x = random.normal(size=(batch + 1, tokens + 1, width + 2 * narrow)).astype("f4")
    assert_allclose(strictly_on(device).run_once(network, x), NumpyBackend().run_once(network, x), atol=5e-5, rtol=1e-5)


@pytest.mark.parametrize(("tokens", "keys", "size"), [(64, 3, 64), (200, 131, 128), (333, 320, 64)])
def test_group_matrices_agree_with_subgroup_ones(tmp_path, adapter, matrix_cores, tokens, keys, size):
    if adapter.matrices < adapters.Matrices.GROUP:
        pytest.skip("needs NVIDIA's driver, 575 or newer")
    random, width = np.random.default_rng(0), 4 * size
    weight = matrix(tmp_path, random.normal(size=(width + 8, width)) / np.sqrt(width))
    x, (bias, gain) = random.normal(size=(3, tokens, width)), random.normal(size=(2, width + 8)).astype("f4")

    def network(ops, x):
        mixed = ops.attention(x, x[:, :keys, : 2 * size], x[:, :keys, 2 * size :], size)
        return ops.linear(x, weight) + ops.linear(mixed, weight, bias) * ops.constant(gain)

    subgroups = Device(adapter.up_to(adapters.Matrices.SUBGROUP))
    ours, theirs = (strictly_on(each, fast=True).run_once(network, x) for each in (matrix_cores, subgroups))

    assert_allclose(ours, theirs, atol=5e-3)
    assert_allclose(ours, NumpyBackend().run_once(network, x), atol=2e-2)


@pytest.mark.parametrize(("fast", "metres"), [(False, 5e-5), (True, 2e-3)])
def test_a_run_on_matrix_cores_matches_upstream(tiny_model, matrix_cores, fast, metres):
    model = load_kimodo(tiny_model)

    *_, last = text_run(model, strictly_on(matrix_cores, fast))

    assert np.abs(joints(model, last) - GOLDEN["posed_joints"]).max() < metres


def test_a_run_is_the_same_alone_and_in_a_batch(tiny_model, device):
    denoiser, random = Denoiser(load_kimodo(tiny_model), strictly_on(device, fast=True)), np.random.default_rng(0)
    noises = random.normal(size=(3, *GOLDEN["noise"].shape))
    runs = [(noise, Conditions(random.normal(size=4096), noise, noise > 9, random.normal())) for noise in noises]

    *_, together = sample_together(denoiser, runs, Guidance(), 2)
    *_, alone = sample(denoiser, *runs[1], Guidance(), 2)

    assert_array_equal(np.asarray(together)[1], np.asarray(alone))


def test_values_that_are_not_numbers_are_not_hidden(tmp_path, device):
    weight, x = matrix(tmp_path, np.ones((3, 20))), np.ones((1, 3, 20))
    x[0, 0, 4], x[0, 1, 5] = np.nan, np.inf

    result = strictly_on(device, fast=True).run_once(lambda ops, x: ops.linear(x, weight), x)[0]

    assert np.isfinite(result).all(1).tolist() == [False, False, True]


@pytest.mark.parametrize("submission", [1, 30, 45, "the last"])
def test_a_device_that_is_lost_in_mid_job_leaves_the_same_motion(tiny_model, gpu, monkeypatch, submission):
    model, causes, calls = load_kimodo(tiny_model), [], []
    backend = GpuBackend(Device(gpu.adapter), False, NumpyBackend(), causes.append)
    submit, lost = vulkan.library().vkQueueSubmit, []

    def losing(*arguments):
        calls.append(1)
        return -4 if lost or len(calls) == submission else submit(*arguments)

    monkeypatch.setattr(vulkan.library(), "vkQueueSubmit", losing)
    *_, last = text_run(model, backend)
    lost.append(True)

    assert np.abs(joints(model, last) - GOLDEN["posed_joints"]).max() < 5e-5
    assert set(causes) == {"the device was lost"} and backend.name == "numpy"


def test_too_little_video_memory_is_given_back_and_the_cpu_runs(tiny_model, gpu):
    model, causes, small = load_kimodo(tiny_model), [], Device(gpu.adapter, most_bytes=2e6)

    *_, last = text_run(model, GpuBackend(small, False, NumpyBackend(), causes.append))

    assert np.abs(joints(model, last) - GOLDEN["posed_joints"]).max() < 5e-5
    assert set(causes) == {"there is too little video memory"} and small.bytes_taken == 0


def test_a_network_that_runs_once_keeps_no_video_memory(tmp_path, gpu):
    weight, device = matrix(tmp_path, np.ones((300, 300))), Device(gpu.adapter, most_bytes=1e6)

    for _ in range(4):
        result = strictly_on(device).run_once(lambda ops, x: ops.linear(x, weight), np.ones((1, 2, 300)))

    assert_allclose(result, 300)
    assert device.bytes_taken == 0


def test_work_that_the_shaders_cannot_do_goes_to_the_cpu(gpu):
    causes, x = [], np.ones((1, 1, 40_000))

    backend = GpuBackend(gpu, False, NumpyBackend(), causes.append)
    result = backend.run_once(lambda ops, x: ops.rms_norm(x, np.ones(40_000), 0.0), x)

    assert_allclose(result, x)
    assert "do not take rows" in causes[0]


def test_a_wrong_shape_never_reaches_a_shader(gpu):
    with pytest.raises(ValueError, match="cannot take the shapes"):
        strictly_on(gpu).run_once(lambda ops, x: x + x[:, :, :3], np.ones((1, 4, 6)))


def generate(tiny_model, tmp_path, **environment):
    np.save(tmp_path / "text.npy", GOLDEN["embedding"])
    command = [sys.executable, "-m", "kinemime.cli", "generate", "--json", "--frames", "8", "--steps", "2"]
    command += ["--model", tiny_model, "--embedding", tmp_path / "text.npy", "-o", tmp_path / "clip.npz"]
    run = subprocess.run([*command, "--device", "gpu"], env=os.environ | environment, capture_output=True, check=True)
    return json.loads(run.stdout)


def test_the_report_names_the_gpu(tiny_model, tmp_path, gpu):
    report = generate(tiny_model, tmp_path)

    assert report["backend"] == f"vulkan ({gpu.adapter.name})" and not report["warnings"]


def test_a_fallback_in_mid_job_is_reported(tiny_model, tmp_path, gpu):
    report = generate(tiny_model, tmp_path, KINEMIME_GPU_MEMORY="0.001")

    assert "vulkan" not in report["backend"] and "too little video memory" in report["warnings"][0]


def test_with_no_driver_the_cpu_runs_and_says_so(tiny_model, tmp_path):
    report = generate(tiny_model, tmp_path, VK_DRIVER_FILES="none.json", VK_ICD_FILENAMES="none.json")

    assert "vulkan" not in report["backend"] and "no Vulkan driver" in report["warnings"][0]


@pytest.mark.skipif(sys.platform != "linux", reason="builds a driver for Linux")
def test_a_driver_that_crashes_takes_only_the_trial_down(tiny_model, tmp_path, gpu):
    source = b"#include <stdlib.h>\n__attribute__((constructor)) void start(void) { abort(); }"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", tmp_path / "bad.so"], input=source, check=True)
    driver = {"library_path": str(tmp_path / "bad.so"), "api_version": "1.3.0"}
    (tmp_path / "bad.json").write_text(json.dumps({"file_format_version": "1.0.0", "ICD": driver}))

    report = generate(tiny_model, tmp_path, VK_DRIVER_FILES=str(tmp_path / "bad.json"))

    assert "vulkan" not in report["backend"] and "crashed in a trial" in report["warnings"][0]


@pytest.mark.parametrize(
    ("device", "work", "gigaflops", "chosen"),
    [
        ("auto", (5000, 0), 1e9, True),
        ("auto", (5000, 0), 1e-3, False),
        ("auto", (50, 0), 1e9, False),
        ("auto", (5000, 1e6), 1e9, False),
        ("cpu", (5000, 0), 1e9, False),
    ],
)
def test_auto_takes_a_faster_gpu_for_large_work(gpu, monkeypatch, device, work, gigaflops, chosen):
    found = replace(shared.finding(), gigaflops=gigaflops)
    monkeypatch.setattr(shared, "finding", lambda: found)

    assert devices.Compute(device).backend(False, *work).name.startswith("vulkan") == chosen


def test_doctor_names_the_gpu_that_large_models_would_take(gpu, monkeypatch):
    found = replace(shared.finding(), gigaflops=1e9)
    monkeypatch.setattr(shared, "finding", lambda: found)
    monkeypatch.setattr(doctor, "MODELS", {})

    report = finish(doctor.examine({}))["devices"]

    assert report["for large models"].startswith("vulkan") and not report["in use"].startswith("vulkan")


def test_the_cpu_device_never_loads_vulkan(tiny_pair):
    model, encoder = map(str, tiny_pair)
    script = f"""import kinemime, sys
kinemime.generate("a", model={model!r}, encoder={encoder!r}, frames=8, steps=1, device="cpu")
sys.exit(any(name.startswith("kinemime.engine.gpu") for name in sys.modules))"""

    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
