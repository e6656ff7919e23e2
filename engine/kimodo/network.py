"""Kimodo's denoiser: one Transformer predicts the root's path, and a second the body along it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from ...motion.rotations import Array
from ..layers import Linear, PostNormBlock
from ..ops import Backend, Network, Ops, Resident, Tensor
from .features import ROOT, Layout, Scaling


def sinusoids(positions: Array, width: int) -> Array:
    """Encode positions or timesteps [n] as [n, width]. The angles are rounded to F32, as upstream's are."""
    rates = (10000.0 ** (-np.arange(0, width, 2) / width)).astype(np.float32)
    angles = positions.astype(np.float32)[:, None] * rates
    return np.stack([np.sin(angles), np.cos(angles)], -1).reshape(len(positions), width)


@dataclass(frozen=True)
class Stage:
    embed_text: Linear
    embed_time: tuple[Linear, Linear]
    embed_heading: Linear
    embed_frames: Linear
    blocks: tuple[PostNormBlock, ...]
    output: Linear
    text_tokens: int

    def conditions(self, ops: Ops, text: Tensor, heading: Tensor) -> Tensor:
        """The two tokens that stay the same through a run."""
        return ops.join(self.embed_text(ops, text), self.embed_heading(ops, heading))

    def time(self, ops: Ops, timesteps: Tensor) -> Tensor:
        return self.embed_time[1](ops, ops.silu(self.embed_time[0](ops, timesteps)))

    def tokens(self, ops: Ops, frames: Tensor, conditions: Tensor, time: Tensor) -> Tensor:
        """The text, its padding (which is attended to like any token), the timestep, the heading, then the frames."""
        passes, _, width = conditions.shape
        parts = [conditions[:, :1, :]]
        if self.text_tokens > 1:
            parts.append(ops.constant(np.tile(self.embed_text.bias, (passes, self.text_tokens - 1, 1))))
        parts.append(ops.constant(np.zeros((passes, 1, width))) + time)
        h = ops.join(*parts, conditions[:, 1:, :], self.embed_frames(ops, frames))
        return h + ops.constant(sinusoids(np.arange(h.shape[1]), width))

    def __call__(self, ops: Ops, frames: Tensor, conditions: Tensor, time: Tensor) -> Tensor:
        h = self.tokens(ops, frames, conditions, time)
        for block in self.blocks[:-1]:
            h = block(ops, h)
        return self.output(ops, self.blocks[-1](ops, h, first=self.text_tokens + 2))


@dataclass(frozen=True, eq=False)
class KimodoNetwork:
    """A loaded file. The matrices stay on disk until a `Denoiser` runs them."""

    name: str
    licence: str
    fingerprint: str
    layout: Layout
    root: Stage
    body: Stage
    scaling: Scaling
    local_root_scaling: Scaling
    base_steps: int
    step_power: float | None  # How closely the sampler's steps crowd under heavy noise. Kimodo's are even.
    joint_guidance: float | None  # See `sampler.passes`. Kimodo has none.

    @property
    def text_width(self) -> int:
        return self.root.embed_text.weight.shape[1]

    @property
    def width(self) -> int:
        return self.root.embed_text.weight.shape[0]

    def gigaflop(self, frames: int = 150, steps: int = 20) -> float:
        """The work of a clip, in two guidance passes."""
        blocks = (*self.root.blocks, *self.body.blocks)
        weights = sum(4 * self.width**2 + 2 * self.width * len(block.expand.bias) for block in blocks)
        return 2 * weights * 2 * (self.root.text_tokens + 2 + frames) * steps / 1e9

    def conditions(self, ops: Ops, text: Tensor, heading: Tensor) -> Tensor:
        return ops.join(self.root.conditions(ops, text, heading), self.body.conditions(ops, text, heading))

    def times(self, ops: Ops, timesteps: Tensor) -> Tensor:
        return ops.join(self.root.time(ops, timesteps), self.body.time(ops, timesteps), axis=2)

    def predict(self, ops: Ops, x: Tensor, mask: Tensor, conditions: Tensor, time: Tensor) -> Tensor:
        """From noisy features [passes, frames, width], with the observed values already in them, to clean ones."""
        root = self.root(ops, ops.join(x, mask, axis=2), conditions[:, :2, :], time[:, :, : self.width])
        frames = ops.join(self._local_root(ops, root), x[:, :, ROOT:], mask, axis=2)
        return ops.join(root, self.body(ops, frames, conditions[:, 2:, :], time[:, :, self.width :]), axis=2)

    def _local_root(self, ops: Ops, root: Tensor) -> Tensor:
        """The rate of turn, the velocity in x and z, and the height. The last frame repeats the rates before it."""
        root = root * ops.constant(self.scaling.deviation[:ROOT]) + ops.constant(self.scaling.mean[:ROOT])
        before, after, minus = root[:, :-1, :], root[:, 1:, :], ops.constant(np.array([-1]))
        cos, sin, next_cos, next_sin = (part[:, :, n : n + 1] for part in (before, after) for n in (3, 4))
        turn = ops.arctan2(next_sin * cos + next_cos * sin * minus, next_cos * cos + next_sin * sin)
        moved = after + before * minus
        steps = ops.join(turn, moved[:, :, :1], moved[:, :, 2:3], axis=2)
        local = ops.join(ops.join(steps, steps[:, -1:, :]), root[:, :, 1:2], axis=2)
        rates, scaling = np.array([self.layout.fps] * 3 + [1]), self.local_root_scaling
        return local * ops.constant(rates / scaling.deviation) + ops.constant(-scaling.mean / scaling.deviation)


class Denoiser:
    """A model, ready to run on a back end."""

    def __init__(self, model: KimodoNetwork, backend: Backend) -> None:
        self.model, self.backend = model, backend
        self._compiled: dict[Network, Callable[..., Resident]] = {}

    def run(self, network: Network, *inputs: Resident) -> Resident:
        """`network` takes the model, then the operations and its inputs."""
        if network not in self._compiled:
            self._compiled[network] = self.backend.compile(partial(network, self.model))
        return self._compiled[network](*inputs)

    def conditions(self, texts: Array, headings: Array) -> Resident:
        """Embed each pass's text [passes, width] and heading [passes]."""
        facing = np.stack([np.cos(headings), np.sin(headings)], -1)
        return self.run(KimodoNetwork.conditions, texts[:, None], facing[:, None])

    def times(self, timesteps: Array) -> Array:
        """Embed timesteps [steps] as [steps, 1, 1, twice the width]."""
        return np.asarray(self.run(KimodoNetwork.times, sinusoids(timesteps, self.model.width)[None]))[0, :, None, None]

    def __call__(self, x: Array, text: Array, mask: Array, timestep: int, heading: float) -> Array:
        """One batch of passes, outside any sampler."""
        conditions, (time,) = self.conditions(text, np.full(len(x), heading)), self.times(np.array([timestep]))
        return np.asarray(self.run(KimodoNetwork.predict, x, mask, conditions, time))
