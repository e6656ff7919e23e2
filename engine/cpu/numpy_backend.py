"""The readable back end. It runs everywhere, always in F32, and is what the native one is tested against."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ...motion.rotations import Array
from ..ops import Network, Resident
from ..weights.tensors import F32, Weight

_ROWS_AT_ONCE = 512  # Of streamed weights: unpacking a whole Llama matrix would take 235 MB, several times over.


class NumpyOps:
    def __init__(self, keep_weights: bool) -> None:
        self._kept: dict[Weight, Array] | None = {} if keep_weights else None

    def constant(self, values: Array) -> Array:
        return np.array(values, np.float32, ndmin=3)

    def linear(self, x: Array, weight: Weight, bias: Array | None = None, *, exact: bool = False) -> Array:
        tokens = x.reshape(-1, x.shape[-1])
        if self._kept is None:
            starts = range(0, weight.shape[0], _ROWS_AT_ONCE)
            y = np.hstack([tokens @ weight.rows(slice(row, row + _ROWS_AT_ONCE)).T for row in starts])
        else:
            if weight not in self._kept:
                self._kept[weight] = weight.mapped().view("<f4") if weight.storage is F32 else weight.rows()
            y = tokens @ self._kept[weight].T
        return (y if bias is None else y + bias).reshape(*x.shape[:-1], -1)

    def layer_norm(self, x: Array, gain: Array, bias: Array, epsilon: float) -> Array:
        return self.rms_norm(x - x.mean(-1, keepdims=True), gain, epsilon) + bias

    def rms_norm(self, x: Array, gain: Array, epsilon: float) -> Array:
        return x / np.sqrt(np.square(x).mean(-1, keepdims=True) + np.float32(epsilon)) * gain

    def gelu(self, x: Array) -> Array:
        from scipy.special import ndtr  # Slow to import, and the native back end does not need it.

        return x * ndtr(x)

    def silu(self, x: Array) -> Array:
        return x * (1 + np.tanh(x / 2)) / 2

    def relu(self, x: Array) -> Array:
        return np.maximum(x, 0)

    def arctan2(self, y: Array, x: Array) -> Array:
        return np.arctan2(y, x)

    def rope(self, x: Array, cos: Array, sin: Array) -> Array:
        cos, sin = cos[:, :, None], sin[:, :, None]
        first, second = np.split(x.reshape(*x.shape[:2], -1, 2 * cos.shape[-1]), 2, -1)
        return np.concatenate([first * cos - second * sin, second * cos + first * sin], -1).reshape(x.shape)

    def attention(self, q: Array, k: Array, v: Array, head_size: int) -> Array:
        def heads(x: Array) -> Array:
            """[batch, key heads, heads that share each, tokens, head_size]"""
            return x.reshape(*x.shape[:2], k.shape[-1] // head_size, -1, head_size).transpose(0, 2, 3, 1, 4)

        scores = heads(q) @ heads(k).swapaxes(-1, -2) / np.float32(math.sqrt(head_size))
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = shares @ heads(v) / shares.sum(-1, keepdims=True)
        return mixed.transpose(0, 3, 1, 2, 4).reshape(q.shape)

    def join(self, *parts: Array, axis: int = 1) -> Array:
        return np.concatenate(parts, axis)


class NumpyBackend:
    name = "numpy"
    fast = False
    arithmetic = "f32"
    batch_tokens = 0

    def compile(self, network: Network) -> Callable[..., Array]:
        return partial(_run, NumpyOps(keep_weights=True), network)

    def run_once(self, network: Network, *inputs: Resident) -> Array:
        return _run(NumpyOps(keep_weights=False), network, *inputs)


def _run(ops: NumpyOps, network: Network, *inputs: Resident) -> Array:
    with np.errstate(all="ignore"):  # Callers check the result for NaN, and name the cause.
        return np.asarray(network(ops, *(ops.constant(np.asarray(values)) for values in inputs)))
