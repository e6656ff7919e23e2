"""Kimodo's denoiser: one Transformer predicts the root's path, and a second the body along it."""

from dataclasses import dataclass

import numpy as np

from ..motion.rotations import Array
from .features import ROOT, Layout, Scaling
from .layers import Linear, PostNormBlock
from .ops import Backend, Ops, Tensor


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

    def tokens(self, ops: Ops, frames: Tensor, text: Tensor, time: Tensor, heading: Tensor) -> Tensor:
        """The text, its padding (which is attended to like any token), the timestep, the heading, then the frames."""
        parts = [self.embed_text(ops, text)]
        if self.text_tokens > 1:
            parts.append(ops.constant(np.tile(self.embed_text.bias, (frames.shape[0], self.text_tokens - 1, 1))))
        parts.append(self.embed_time[1](ops, ops.silu(self.embed_time[0](ops, time))))
        h = ops.join(*parts, self.embed_heading(ops, heading), self.embed_frames(ops, frames))
        return h + ops.constant(sinusoids(np.arange(h.shape[1]), h.shape[2]))

    def __call__(self, ops: Ops, frames: Tensor, text: Tensor, time: Tensor, heading: Tensor) -> Tensor:
        h = self.tokens(ops, frames, text, time, heading)
        for block in self.blocks:
            h = block(ops, h)
        return self.output(ops, h[:, self.text_tokens + 2 :, :])


@dataclass(frozen=True, eq=False)
class MotionModel:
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
    lead_in_guidance: float | None  # See `sampler.guided`. Kimodo has none.

    @property
    def text_width(self) -> int:
        return self.root.embed_text.weight.shape[1]

    @property
    def width(self) -> int:
        return self.root.embed_text.weight.shape[0]


class Denoiser:
    """A model, ready to run on a back end."""

    def __init__(self, model: MotionModel, backend: Backend) -> None:
        self.model, self._root, self._body = model, backend.compile(model.root), backend.compile(model.body)

    def __call__(self, x: Array, text: Array, mask: Array, timestep: int, heading: float) -> Array:
        """Predict clean features from noisy ones, for a batch of passes.

        `x` and `mask` are [passes, frames, width], with observed values already in `x`; `text` is [passes, width].
        """
        model, each = self.model, (len(x), 1, 1)
        time = np.tile(sinusoids(np.array([timestep]), model.width), each)
        conditions = text[:, None], time, np.tile([np.cos(heading), np.sin(heading)], each)

        root = self._root(np.concatenate([x, mask], -1), *conditions)
        local_root = model.local_root_scaling.normalise(model.layout.local_root(model.scaling.restore(root)))
        body = self._body(np.concatenate([local_root, x[..., ROOT:], mask], -1), *conditions)
        return np.concatenate([root, body], -1)
