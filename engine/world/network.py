"""A transformer over the rows of a window. bodies/capture/world/features.py says what its inputs and outputs are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from ...motion.rotations import Array
from ..cpu import native
from ..cpu.native_backend import NativeBackend
from ..cpu.numpy_backend import NumpyBackend
from ..layers import Linear
from ..ops import Backend, Network, Ops, Resident, Tensor
from ..weights.gguf_file import read_gguf

Compiled = Callable[..., Resident]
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


def _normed(ops: Ops, x: Tensor) -> Tensor:
    return ops.rms_norm(x, np.ones(WIDTH, np.float32), 1e-5)


def _with_neighbours(ops: Ops, x: Tensor) -> Tensor:
    """A quarter of the channels come from the row before, and a quarter from the row after."""
    if x.shape[1] == 1:
        return x
    quarter = WIDTH // 4
    before = ops.join(x[:, :1, :quarter], x[:, :-1, :quarter])
    after = ops.join(x[:, 1:, -quarter:], x[:, -1:, -quarter:])
    return ops.join(before, x[:, :, quarter:-quarter], after, axis=2)


def _embedded(widen: Linear, embed: Linear, ops: Ops, features: Tensor) -> Tensor:
    return embed(ops, ops.silu(widen(ops, features)))


def _projected(attend: Linear, ops: Ops, x: Tensor) -> Tensor:
    return attend(ops, _normed(ops, x))


def _mixed(merge: Linear, up: Linear, down: Linear, ops: Ops, x: Tensor, attended: Tensor) -> Tensor:
    x = x + merge(ops, attended)
    return x + down(ops, ops.silu(up(ops, _with_neighbours(ops, _normed(ops, x)))))


def _answered(gather: Linear, answer: Linear, ops: Ops, x: Tensor) -> Tensor:
    return answer(ops, ops.silu(gather(ops, _normed(ops, x))))


@dataclass(frozen=True, eq=False)
class _WorldBlock:
    """The engine's attention takes no bias, so that part alone is numpy's."""

    project: Compiled
    mix: Compiled

    def __call__(self, x: Resident) -> Resident:
        rows = x.shape[1]
        q, k, v = np.asarray(self.project(x)).reshape(rows, 3, HEADS, -1).transpose(1, 2, 0, 3)
        scores = q @ k.swapaxes(1, 2) * np.float32(q.shape[-1] ** -0.5) + attention_bias(rows)
        shares = np.exp(np.maximum(scores - scores.max(-1, keepdims=True), -40))  # Denormal numbers are slow.
        return self.mix(x, (shares @ v / shares.sum(-1, keepdims=True)).swapaxes(0, 1).reshape(x.shape))


@dataclass(frozen=True, eq=False)
class WorldNetwork:
    """It runs in the engine. numpy's BLAS leaves its threads spinning, and some Blenders have none."""

    steps: tuple[Compiled, ...]

    def __call__(self, features: Array) -> Array:
        """Map [rows, inputs] to [rows, outputs]."""
        x: Resident = features[None].astype(np.float32)
        for step in self.steps:
            x = step(x)
        return np.asarray(x)[0]


def load_world(path: Path, inputs: int, outputs: int) -> WorldNetwork:
    file = read_gguf(path, "kinemime-world")
    file.check_version("kinemime.format_version", FORMAT)
    backend: Backend = NumpyBackend() if native.problem() else NativeBackend(threads=1)

    def compiled(step: Network, prefix: str = "", **sizes: tuple[int, int]) -> Compiled:
        """`sizes` has the inputs and the outputs of each layer that the step takes."""
        layers = (Linear.load(file, f"{prefix}{name}.", out, into) for name, (into, out) in sizes.items())
        return backend.compile(partial(step, *layers))

    steps = [compiled(_embedded, widen=(inputs, WIDE), embed=(WIDE, WIDTH))]
    for prefix in (f"blocks.{number}." for number in range(LAYERS)):
        project = compiled(_projected, prefix, attend=(WIDTH, 3 * WIDTH))
        mix = compiled(_mixed, prefix, merge=(WIDTH, WIDTH), up=(WIDTH, FEED_FORWARD), down=(FEED_FORWARD, WIDTH))
        steps.append(_WorldBlock(project, mix))
    steps.append(compiled(_answered, gather=(WIDTH, WIDE), answer=(WIDE, outputs)))
    file.close()
    return WorldNetwork(tuple(steps))
