"""Each native operation against the numpy back end, on shapes that fill no vector and no tile."""

import numpy as np
import pytest
from conftest import KERNELS
from kinemime.engine.cpu.native_backend import NativeBackend
from kinemime.engine.cpu.numpy_backend import NumpyBackend
from kinemime.engine.weights.gguf_file import read_gguf
from kinemime.tools import synthetic
from numpy.testing import assert_allclose, assert_array_equal

needs_native = pytest.mark.skipif(not KERNELS, reason="needs the native library")


def matrix(tmp_path, values, kind="F32"):
    tensor = {"name": "w", "shape": list(values.shape), "type": kind, "values": values}
    inventory = {"architecture": "kimodo-motion", "seed": 0, "metadata": {}, "tensors": [tensor]}
    return read_gguf(synthetic.write(inventory, tmp_path / "w.gguf"), "kimodo-motion").weights[0]


def random_product(tmp_path, seed, kind):
    random = np.random.default_rng(seed)
    batch, tokens, rows, depth = random.integers(1, (4, 90, 230, 300))
    depth = depth if kind != "Q8_0" else 32 * (depth % 9 + 1)
    weight = matrix(tmp_path, random.normal(size=(rows, depth)) / np.sqrt(depth), kind)
    x, bias = random.normal(size=(batch, tokens, depth)).astype("f4"), random.normal(size=rows).astype("f4")
    return (lambda ops, x: ops.linear(x, weight, bias)), x, x.astype(float) @ weight.rows().T + bias


@pytest.mark.parametrize("kind", ["F32", "F16", "BF16", "Q8_0"])
@pytest.mark.parametrize("seed", range(6))
def test_products_are_as_accurate_as_f32(tmp_path, backend, seed, kind):
    network, x, truth = random_product(tmp_path, seed, kind)

    assert_allclose(backend.run_once(network, x), truth, atol=1e-5)
    assert_allclose(backend.compile(network)(x), truth, atol=1e-5)


@pytest.mark.parametrize("kind", ["F32", "F16", "BF16", "Q8_0"])
@pytest.mark.parametrize("seed", range(6))
def test_fixed_point_products_are_close_and_the_same_streamed_or_kept(tmp_path, fast_backend, seed, kind):
    network, x, truth = random_product(tmp_path, seed, kind)

    kept = fast_backend.compile(network)(x)

    assert_allclose(kept, truth, atol=1.5e-3)
    assert_array_equal(fast_backend.run_once(network, x), kept)
    assert np.abs(kept - truth).max() > 1e-5  # Or it did not run in fixed point at all.


@pytest.mark.parametrize("depth", [1, 2, 7, 1024, 14336])
def test_fixed_point_cannot_overflow_on_rows_that_are_alike(tmp_path, fast_backend, depth):
    """Cauchy-Schwarz is tight for parallel rows, and 16 bits are tight for a row with one large value."""
    rows = np.array([np.ones(depth), -np.ones(depth), 7000 * np.eye(1, depth)[0], np.zeros(depth)])
    weight = matrix(tmp_path, rows)

    result = fast_backend.run_once(lambda ops, x: ops.linear(x, weight), rows[None])[0]

    assert_allclose(result, rows @ rows.T, rtol=3e-3)


def test_input_and_output_layers_stay_exact_in_the_fast_mode(tmp_path, fast_backend):
    weight = matrix(tmp_path, np.random.default_rng(0).normal(size=(9, 40)))
    x = np.random.default_rng(1).normal(size=(1, 3, 40)).astype("f4")

    result = fast_backend.run_once(lambda ops, x: ops.linear(x, weight, exact=True), x)

    assert_allclose(result, x @ weight.rows().T, atol=1e-5)


def test_values_that_are_not_numbers_are_not_hidden_by_rounding(tmp_path, fast_backend):
    weight = matrix(tmp_path, np.ones((3, 20)))
    x = np.ones((1, 3, 20))
    x[0, 0, 4], x[0, 1, 5] = np.nan, np.inf

    result = fast_backend.run_once(lambda ops, x: ops.linear(x, weight), x)[0]

    assert np.isfinite(result).all(1).tolist() == [False, False, True]


@needs_native
@pytest.mark.parametrize("kernels", KERNELS)
@pytest.mark.parametrize("seed", range(8))
def test_the_other_operations_agree_with_numpy(kernels, seed):
    random = np.random.default_rng(seed)
    batch, tokens, key_heads, sharing, half = random.integers(1, (4, 140, 4, 4, 24)).tolist()
    size, shared = 2 * half, 2 * half * key_heads
    width = shared * sharing
    gain, bias = random.normal(size=(2, width)).astype("f4")
    angles = random.normal(size=(tokens, half))

    def network(ops, x):
        x, cos, sin = x[1:, 1:, :], ops.constant(np.cos(angles)), ops.constant(np.sin(angles))
        q, k, v = x[:, :, :width], x[:, :, width : width + shared], x[:, :, width + shared :]
        mixed = ops.attention(ops.rope(q, cos, sin), ops.rope(k, cos, sin), v, size)
        plain = ops.attention(q, k, v, size)
        normed = ops.layer_norm(q, gain, bias, 1e-5) + ops.rms_norm(q, gain, 1e-5)
        crossed = (
            ops.attention(q[:, : tokens // 3 + 1, :], k, v, size),
            ops.attention(q, k[:, :3, :], v[:, :3, :], size),
        )
        rows = ops.join(mixed, plain, normed, *crossed, ops.gelu(q * q * q), ops.silu(q) * ops.constant(gain))
        wide = ops.join(rows, ops.relu(rows), axis=2)
        return ops.join(wide, wide[:1, :, :], axis=0)

    x = random.normal(size=(batch + 1, tokens + 1, width + 2 * shared)).astype("f4")
    result = NativeBackend(3, kernels=kernels).run_once(network, x)
    assert_allclose(result, NumpyBackend().run_once(network, x), atol=5e-5, rtol=1e-5)


@needs_native
@pytest.mark.parametrize("fast", [False, True])
def test_fusion_changes_no_result(tmp_path, monkeypatch, fast):
    weight = matrix(tmp_path, np.random.default_rng(0).normal(size=(37, 37)) / 6)
    x = np.random.default_rng(1).normal(size=(2, 9, 37))

    def network(ops, x):
        shared = ops.linear(ops.rms_norm(x, np.ones(37), 1e-5), weight)
        h = x + ops.silu(ops.linear(x, weight)) * ops.gelu(shared) * x[:1, :, :1] + ops.linear(x[:, :1, :], weight)
        for _ in range(5):  # More steps than one operation takes.
            h = ops.relu(h * x[:, :1, :]) + shared
        return ops.join(*[h * h] * 11)

    fused = NativeBackend(2, fast).run_once(network, x)
    monkeypatch.setattr("kinemime.engine.cpu.fusion._MOST_STEPS", 0)

    assert_array_equal(NativeBackend(2, fast).run_once(network, x), fused)
    assert_allclose(fused, NumpyBackend().run_once(network, x), rtol=0.01 if fast else 1e-4, atol=0.1 if fast else 1e-4)


def test_an_outlier_costs_q8_0_products_only_its_own_block(tmp_path, fast_backend):
    """Llama has a few activations that are a thousand times as large as the rest."""
    values, x = np.random.default_rng(0).normal(size=(2, 20, 1024))
    values[:, :32], x[:, 5] = 0, 3000
    weight = matrix(tmp_path, values / 32, "Q8_0")

    result = fast_backend.run_once(lambda ops, x: ops.linear(x, weight), x[None])[0]

    assert_allclose(result, x @ weight.rows().T, atol=1e-4)


def test_arctan2_knows_its_quadrants(backend):
    x = np.random.default_rng(0).normal(size=(2, 9, 6))
    x[0, 0] = 0

    result = backend.run_once(lambda ops, x: ops.arctan2(x[:, :, :3], x[:, :, 3:]), x)

    assert_allclose(result, np.arctan2(x[..., :3], x[..., 3:]), atol=1e-6)


@needs_native
@pytest.mark.parametrize("fast", [False, True])
def test_results_depend_neither_on_threads_nor_on_the_rest_of_the_batch(tmp_path, fast):
    weight = matrix(tmp_path, np.random.default_rng(0).normal(size=(120, 64)) / 8)
    x = np.random.default_rng(1).normal(size=(3, 77, 64))

    def network(ops, x):
        h = ops.linear(x, weight)
        return ops.attention(h[:, :, :40], h[:, :, 40:80], h[:, :, 80:], 20)

    together = NativeBackend(1, fast).compile(network)(x)
    replayed = NativeBackend(3, fast).compile(network)
    for _ in range(3):
        assert_array_equal(replayed(x), together)
        assert_array_equal(replayed(x[2:]), together[2:])


@needs_native
@pytest.mark.parametrize(
    "network",
    [
        lambda ops, x: x + x[:, :, :3],
        lambda ops, x: ops.join(x, x[:, :, :3]),
        lambda ops, x: x[:, 9:, :],
        lambda ops, x: ops.rope(x, x[:, :, :2], x[:, :, :2]),
        lambda ops, x: ops.arctan2(x, x[:, :, :2]),
        lambda ops, x: ops.join(x, x[:, :2, :], axis=2),
        lambda ops, x: ops.attention(x, x, x, 5),
        lambda ops, x: ops.layer_norm(x, np.ones(2), np.ones(2), 1e-5),
    ],
)
def test_a_wrong_shape_raises_before_it_reaches_the_kernels(network):
    with pytest.raises(ValueError, match="cannot take the shapes"):
        NativeBackend(1).run_once(network, np.ones((1, 4, 6)))
