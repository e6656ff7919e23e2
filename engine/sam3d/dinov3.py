"""DINOv3, SAM 3D Body's backbone: a vision Transformer with rotary positions, giving a vector for each patch."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from ...motion.rotations import Array
from ..layers import LayerNorm, Linear
from ..ops import Ops, Tensor
from ..weights.tensors import WeightFile, damaged
from .crop import GRID, PATCH

_MEAN, _SPREAD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])


def patches_of(pixels: Array) -> Array:
    """Cut a crop into float32 [1, patches, values], each in the order channel, row, column."""
    patches = pixels.reshape(GRID, PATCH, GRID, PATCH, 3).transpose(0, 2, 4, 1, 3)
    return np.ascontiguousarray(patches, np.float32).reshape(1, GRID * GRID, -1)


def _epsilon(file: WeightFile) -> float:
    with suppress(ValueError):
        if 0 < (epsilon := float(file.setting("sam3d.norm_epsilon", str))) < 1:
            return epsilon
    raise damaged(file.path, "has a setting sam3d.norm_epsilon that is no small number")


@dataclass(frozen=True, eq=False)
class VisionBlock:
    attention_norm: LayerNorm
    query_key_value: Linear
    attention_output: Linear
    attention_scale: Array
    feed_forward_norm: LayerNorm
    gate: Linear
    up: Linear
    down: Linear
    feed_forward_scale: Array

    @classmethod
    def load(cls, file: WeightFile, prefix: str, width: int, epsilon: float) -> Self:
        inner, projection = file.shape(f"{prefix}mlp.w1.weight")[0], f"{prefix}attn.qkv."
        unmasked = Linear.load(file, projection, 3 * width, width)
        return cls(
            LayerNorm.load(file, f"{prefix}norm1.", width, epsilon),
            replace(unmasked, bias=unmasked.bias * file.vector(f"{projection}bias_mask", 3 * width)),
            Linear.load(file, f"{prefix}attn.proj.", width, width),
            file.vector(f"{prefix}ls1.gamma", width),
            LayerNorm.load(file, f"{prefix}norm2.", width, epsilon),
            Linear.load(file, f"{prefix}mlp.w1.", inner, width),
            Linear.load(file, f"{prefix}mlp.w2.", inner, width),
            Linear.load(file, f"{prefix}mlp.w3.", width, inner),
            file.vector(f"{prefix}ls2.gamma", width),
        )

    def __call__(self, ops: Ops, x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        width, projected = x.shape[2], self.query_key_value(ops, self.attention_norm(ops, x))
        q, k, v = (projected[:, :, part * width : (part + 1) * width] for part in range(3))
        mixed = ops.attention(ops.rope(q, cos, sin), ops.rope(k, cos, sin), v, 2 * cos.shape[2])
        x = x + self.attention_output(ops, mixed) * ops.constant(self.attention_scale)

        h = self.feed_forward_norm(ops, x)
        return x + self.down(ops, ops.silu(self.gate(ops, h)) * self.up(ops, h)) * ops.constant(self.feed_forward_scale)


@dataclass(frozen=True, eq=False)
class Backbone:
    patch_projection: Linear
    extra_tokens: Array  # [1, 5, width]. They come first, and have no place in the picture.
    cos: Array  # [tokens, half a head]
    sin: Array
    blocks: tuple[VisionBlock, ...]
    final_norm: LayerNorm

    @classmethod
    def load(cls, file: WeightFile) -> Self:
        epsilon = _epsilon(file)
        _, stored, width = file.sizes("storage_tokens", 3)
        extra = np.hstack([file.array("cls_token", 1, 1, width), file.array("storage_tokens", 1, stored, width)])
        file.take("mask_token", 1, width)  # For training only.
        weight = file.take("patch_embed.proj.weight", width, 3, PATCH, PATCH).as_matrix()

        periods = file.vector("rope_embed.periods", *file.sizes("rope_embed.periods", 1))
        if width % (4 * len(periods)) or periods.min() <= 0:
            raise damaged(file.path, f"has rope_embed.periods that do not fit its width of {width}")
        along = 2 * np.pi * ((2 * np.arange(GRID) + 1) / GRID - 1)[:, None] / periods
        angles = np.pad(np.hstack([along.repeat(GRID, 0), np.tile(along, (GRID, 1))]), ((1 + stored, 0), (0, 0)))

        return cls(
            Linear(weight, file.vector("patch_embed.proj.bias", width), exact=True),
            extra,
            np.cos(angles).astype(np.float32),
            np.sin(angles).astype(np.float32),
            tuple(VisionBlock.load(file, prefix, width, epsilon) for prefix in file.numbered("blocks.")),
            LayerNorm.load(file, "norm.", width, epsilon),
        )

    @property
    def width(self) -> int:
        return self.extra_tokens.shape[2]

    @property
    def gigaflop(self) -> float:
        tokens, inner = len(self.cos), len(self.blocks[0].gate.bias)
        return 2e-9 * len(self.blocks) * tokens * self.width * (4 * self.width + 3 * inner + 2 * tokens)

    def embed(self, ops: Ops, patches: Tensor) -> Tensor:
        """The patches' values run from 0 to 255."""
        scale, shift = (ops.constant(each.repeat(PATCH**2)) for each in (1 / 255 / _SPREAD, -_MEAN / _SPREAD))
        return ops.join(ops.constant(self.extra_tokens), self.patch_projection(ops, patches * scale + shift))

    def through(self, blocks: Sequence[VisionBlock], ops: Ops, x: Tensor) -> Tensor:
        cos, sin = ops.constant(self.cos), ops.constant(self.sin)
        for block in blocks:
            x = block(ops, x, cos, sin)
        return x

    def features(self, ops: Ops, x: Tensor) -> Tensor:
        return self.final_norm(ops, x[:, self.extra_tokens.shape[1] :, :])
