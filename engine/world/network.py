"""A transformer over the rows of a window. bodies/capture/world/features.py says what its inputs and outputs are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from ...motion.rotations import Array
from ..cpu import native
from ..cpu.native_backend import NativeBackend
from ..cpu.numpy_backend import NumpyBackend
from ..layers import Linear
from ..ops import Resident
from ..weights.gguf_file import read_gguf
from ..weights.tensors import WeightFile

FORMAT = 1
WIDTH, WIDE, FEED_FORWARD, LAYERS, HEADS = 256, 512, 768, 6, 8
# How fast each head's attention fades, for each row into the past and into the future.
_FADING = np.array([(1, 0.25), (0.25, 1), (0.3, 0.3), (0.25, 0.06), (0.06, 0.25), (0.06, 0.06), (0.02, 0.02), (0, 0)])


@lru_cache(8)
def attention_bias(rows: int) -> Array:
    """[HEADS, rows, rows]. It is all that the network knows of time, so a window may have any length."""
    ahead = np.arange(rows) - np.arange(rows)[:, None]
    past, future = _FADING.T[..., None, None]
    return np.where(ahead < 0, past * ahead, -future * ahead).astype(np.float32)


@dataclass(frozen=True, eq=False)
class _Dense:
    """It runs in the engine. numpy's BLAS leaves its threads spinning, and some Blenders have none."""

    run: Callable[[Array], Resident]

    @classmethod
    def load(cls, file: WeightFile, name: str, inputs: int, outputs: int) -> "_Dense":
        backend = NumpyBackend() if native.problem() else NativeBackend(threads=1)
        return cls(backend.compile(Linear.load(file, f"{name}.", outputs, inputs)))

    def __call__(self, x: Array) -> Array:
        return np.asarray(self.run(x[None]))[0]


def _normed(x: Array) -> Array:
    return x / np.sqrt((x * x).mean(-1, keepdims=True) + np.float32(1e-5))


def _silu(x: Array) -> Array:
    half = x / 2
    return half + half * np.tanh(half)


def _with_neighbours(x: Array) -> Array:
    """A quarter of the channels come from the row before, and a quarter from the row after."""
    mixed, quarter = x.copy(), WIDTH // 4
    mixed[1:, :quarter], mixed[:-1, -quarter:] = x[:-1, :quarter], x[1:, -quarter:]
    return mixed


@dataclass(frozen=True, eq=False)
class _WorldBlock:
    attend: _Dense
    merge: _Dense
    up: _Dense
    down: _Dense

    @classmethod
    def load(cls, file: WeightFile, name: str) -> "_WorldBlock":
        sizes = {"attend": (WIDTH, 3 * WIDTH), "merge": (WIDTH, WIDTH)}
        sizes |= {"up": (WIDTH, FEED_FORWARD), "down": (FEED_FORWARD, WIDTH)}
        return cls(**{part: _Dense.load(file, f"{name}.{part}", *size) for part, size in sizes.items()})

    def __call__(self, x: Array) -> Array:
        q, k, v = self.attend(_normed(x)).reshape(len(x), 3, HEADS, -1).transpose(1, 2, 0, 3)
        scores = q @ k.swapaxes(1, 2) * np.float32(q.shape[-1] ** -0.5) + attention_bias(len(x))
        shares = np.exp(np.maximum(scores - scores.max(-1, keepdims=True), -40))  # Denormal numbers are slow.
        x = x + self.merge((shares @ v / shares.sum(-1, keepdims=True)).swapaxes(0, 1).reshape(x.shape))
        return x + self.down(_silu(self.up(_with_neighbours(_normed(x)))))


@dataclass(frozen=True, eq=False)
class WorldNetwork:
    widen: _Dense
    embed: _Dense
    blocks: tuple[_WorldBlock, ...]
    gather: _Dense
    answer: _Dense

    def __call__(self, features: Array) -> Array:
        """Map [rows, inputs] to [rows, outputs]."""
        x = self.embed(_silu(self.widen(features.astype(np.float32))))
        for block in self.blocks:
            x = block(x)
        return self.answer(_silu(self.gather(_normed(x))))


def load_world(path: Path, inputs: int, outputs: int) -> WorldNetwork:
    file = read_gguf(path, "kinemime-world")
    file.check_version("kinemime.format_version", FORMAT)
    network = WorldNetwork(
        _Dense.load(file, "widen", inputs, WIDE),
        _Dense.load(file, "embed", WIDE, WIDTH),
        tuple(_WorldBlock.load(file, f"blocks.{number}") for number in range(LAYERS)),
        _Dense.load(file, "gather", WIDTH, WIDE),
        _Dense.load(file, "answer", WIDE, outputs),
    )
    file.close()
    return network
