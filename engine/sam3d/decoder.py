"""SAM 3D Body's promptable decoder. All its products are exact: rounding here moves the body by centimetres.

Its tokens are the estimate, the previous estimate, the prompts, two hands, and the keypoints in 2D and then in 3D.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from ...motion.rotations import Array
from ..layers import LayerNorm, Linear
from ..ops import Ops, Tensor
from ..weights.tensors import WeightFile, damaged
from .crop import GRID, RAY_WIDTH

KEYPOINTS, HANDS, ESTIMATE = 70, 2, 522
NO_PROMPT = -2  # As a prompt's label. -1 is "not a point", and the others are keypoints.
_EPSILON = 1e-6


def _heads(file: WeightFile, depth: int) -> int:
    """Check the file's setting for everything about this decoder that the tensors' shapes do not show."""
    settings = dict(each.partition("=")[::2] for each in file.setting("sam3d.decoder", str).split(";"))
    for key, ours in {"depth": str(depth), "repeat_pe": "1", "twoway": "0", "norm_eps": "1e-6"}.items():
        if settings.get(key) != ours:
            raise damaged(file.path, f"lacks {key}={ours} in its setting sam3d.decoder")
    if not settings.get("heads", "").isdecimal():
        raise damaged(file.path, "lacks the number of heads in its setting sam3d.decoder")
    return int(settings["heads"])


def _linear(file: WeightFile, name: str, inputs: int, outputs: int) -> Linear:
    return Linear.load(file, f"{name}.", outputs, inputs, exact=True)


def _norm(file: WeightFile, name: str, width: int) -> LayerNorm:
    return LayerNorm.load(file, f"{name}.", width, _EPSILON)


@dataclass(frozen=True)
class FeedForward:
    expand: Linear
    contract: Linear

    @classmethod
    def load(cls, file: WeightFile, name: str, inputs: int, outputs: int) -> Self:
        inner = file.shape(f"{name}.layers.0.0.weight")[0]
        return cls(
            _linear(file, f"{name}.layers.0.0", inputs, inner), _linear(file, f"{name}.layers.1", inner, outputs)
        )

    def __call__(self, ops: Ops, x: Tensor, activation: Callable[[Tensor], Tensor] | None = None) -> Tensor:
        return self.contract(ops, (activation or ops.relu)(self.expand(ops, x)))


@dataclass(frozen=True)
class Attention:
    query: Linear
    key: Linear
    value: Linear
    output: Linear
    head_size: int

    @classmethod
    def load(cls, file: WeightFile, name: str, width: int, source_width: int, heads: int) -> Self:
        inner = file.shape(f"{name}.q_proj.weight")[0]
        if heads < 1 or inner % heads:
            raise damaged(file.path, f"has {heads} heads, which do not divide the {inner} outputs of {name}")
        key, value = (_linear(file, f"{name}.{part}_proj", source_width, inner) for part in "kv")
        query, output = _linear(file, f"{name}.q_proj", width, inner), _linear(file, f"{name}.proj", inner, width)
        return cls(query, key, value, output, inner // heads)

    def __call__(self, ops: Ops, x: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """The keys and the values are projected already."""
        return self.output(ops, ops.attention(self.query(ops, x), keys, values, self.head_size))


@dataclass(frozen=True)
class DecoderLayer:
    place_norm: LayerNorm
    own_norm: LayerNorm
    own: Attention
    cross_norm: LayerNorm
    context_norm: LayerNorm
    context_place_norm: LayerNorm
    cross: Attention
    feed_forward_norm: LayerNorm
    feed_forward: FeedForward

    @classmethod
    def load(cls, file: WeightFile, prefix: str, width: int, context_width: int, heads: int) -> Self:
        return cls(
            _norm(file, f"{prefix}ln_pe_1", width),
            _norm(file, f"{prefix}ln1", width),
            Attention.load(file, f"{prefix}self_attn", width, width, heads),
            _norm(file, f"{prefix}ln2_1", width),
            _norm(file, f"{prefix}ln2_2", context_width),
            _norm(file, f"{prefix}ln_pe_2", context_width),
            Attention.load(file, f"{prefix}cross_attn", width, context_width, heads),
            _norm(file, f"{prefix}ln3", width),
            FeedForward.load(file, f"{prefix}ffn", width, width),
        )

    def memory(self, ops: Ops, context: Tensor, places: Tensor) -> Tensor:
        """The context's keys and then its values, side by side. Clicks do not change them."""
        m = self.context_norm(ops, context)
        keys = self.cross.key(ops, m + self.context_place_norm(ops, places))
        return ops.join(keys, self.cross.value(ops, m), axis=2)

    def __call__(self, ops: Ops, x: Tensor, places: Tensor, memory: Tensor, first: bool) -> Tensor:
        e, h = self.place_norm(ops, places), self.own_norm(ops, x)
        q = h if first else h + e
        x = x + self.own(ops, q, self.own.key(ops, q), self.own.value(ops, h))
        half = memory.shape[2] // 2
        x = x + self.cross(ops, self.cross_norm(ops, x) + e, memory[:, :, :half], memory[:, :, half:])
        return x + self.feed_forward(ops, self.feed_forward_norm(ops, x), ops.gelu)


@dataclass(frozen=True, eq=False)
class Decoder:
    no_mask: Array
    ray_projection: Linear
    ray_norm: LayerNorm
    frequencies: Array  # [2, half the context's width]
    labels: Array  # The embedding of each prompt's label, from NO_PROMPT on.
    initial: Array  # The estimate that every layer's heads add to.
    from_condition: Linear
    from_previous: Linear
    from_prompt: Linear
    learnt_tokens: Array  # Hands and keypoints.
    layers: tuple[DecoderLayer, ...]
    final_norm: LayerNorm
    pose_head: FeedForward
    camera_head: FeedForward
    from_sample: Linear
    from_2d: FeedForward
    from_3d: FeedForward
    hand_box: tuple[Linear, ...]
    hand_class: Linear

    @classmethod
    def load(cls, file: WeightFile, context_width: int) -> Self:
        prefixes = file.numbered("decoder.layers.")
        heads = _heads(file, len(prefixes))
        width, c = file.shape("keypoint_embedding.weight")[1], context_width
        labels = ["invalid_point_embed", "not_a_point_embed", *(f"point_embeddings.{k}" for k in range(KEYPOINTS))]
        learnt = {"hand_box": HANDS, "keypoint": KEYPOINTS, "keypoint3d": KEYPOINTS}
        rays = file.take("ray_cond_emb.conv.weight", c, c + RAY_WIDTH, 1, 1).as_matrix()
        hand_sizes = enumerate(pairwise((width, width, width, 4)))
        return cls(
            file.array("prompt_encoder.no_mask_embed.weight", 1, c),
            Linear(rays, np.zeros(c, np.float32), exact=True),
            _norm(file, "ray_cond_emb.norm", c),
            file.array("prompt_encoder.pe_layer.positional_encoding_gaussian_matrix", 2, c // 2),
            np.vstack([file.array(f"prompt_encoder.{name}.weight", 1, c) for name in labels]),
            np.append(file.array("init_pose.weight", 1, ESTIMATE - 3), file.array("init_camera.weight", 1, 3)),
            _linear(file, "init_to_token_mhr", 3 + ESTIMATE, width),
            _linear(file, "prev_to_token_mhr", ESTIMATE, width),
            _linear(file, "prompt_to_token", c, width),
            np.vstack([file.array(f"{name}_embedding.weight", rows, width) for name, rows in learnt.items()]),
            tuple(DecoderLayer.load(file, prefix, width, c, heads) for prefix in prefixes),
            _norm(file, "decoder.norm_final", width),
            FeedForward.load(file, "head_pose.proj", width, ESTIMATE - 3),
            FeedForward.load(file, "head_camera.proj", width, 3),
            _linear(file, "keypoint_feat_linear", c, width),
            FeedForward.load(file, "keypoint_posemb_linear", 2, width),
            FeedForward.load(file, "keypoint3d_posemb_linear", 3, width),
            tuple(_linear(file, f"bbox_embed.layers.{number}", *sizes) for number, sizes in hand_sizes),
            _linear(file, "hand_cls_embed", width, 2),
        )

    def encode_places(self, points: Array) -> Array:
        """The points [n, 2] run from 0 to 1 across the crop."""
        angles = 2 * np.pi * (2 * points - 1) @ self.frequencies
        return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)

    @cached_property
    def context_places(self) -> Array:
        centres = (np.arange(GRID) + 0.5) / GRID
        return self.encode_places(np.stack(np.meshgrid(centres, centres), -1).reshape(-1, 2))

    def encode_prompts(self, prompts: Array) -> Array:
        """Each row is x, y and a label."""
        labels = prompts[:, 2].astype(int)
        return self.encode_places(prompts[:, :2]) * (labels >= 0)[:, None] + self.labels[labels - NO_PROMPT]

    def context(self, ops: Ops, features: Tensor, rays: Tensor) -> Tensor:
        joined = ops.join(features + ops.constant(self.no_mask), rays, axis=2)
        return self.ray_norm(ops, self.ray_projection(ops, joined))

    def memories(self, ops: Ops, context: Tensor) -> Tensor:
        """Each layer's, one after another."""
        places = ops.constant(self.context_places)
        return ops.join(*(layer.memory(ops, context, places) for layer in self.layers))

    def tokens(self, ops: Ops, condition: Tensor, previous: Tensor, prompts: Tensor) -> Tensor:
        first = self.from_condition(ops, ops.join(condition, ops.constant(self.initial), axis=2))
        given = self.from_previous(ops, previous), self.from_prompt(ops, prompts)
        return ops.join(first, *given, ops.constant(self.learnt_tokens))

    def first_layer(self, ops: Ops, tokens: Tensor, memories: Tensor) -> Tensor:
        places = ops.join(self._fixed_places(ops, tokens), self._zeros(ops, 2 * KEYPOINTS))
        return self._layer(0, ops, tokens, places, memories)

    def later_layer(self, number: int, ops: Ops, x: Tensor, tokens: Tensor, memories: Tensor, found: Tensor) -> Tensor:
        """`found` has a row for each keypoint: whether it is in the crop, where there, where in 3D, and the context."""
        valid, in_crop, in_space, sample = found[:, :, :1], found[:, :, 1:3], found[:, :, 3:6], found[:, :, 6:]
        seen = x[:, -2 * KEYPOINTS : -KEYPOINTS, :] + self.from_sample(ops, sample)
        x = ops.join(x[:, : -2 * KEYPOINTS, :], seen, x[:, -KEYPOINTS:, :])
        keypoint_places = self.from_2d(ops, in_crop) * valid, self.from_3d(ops, in_space)
        return self._layer(number, ops, x, ops.join(self._fixed_places(ops, tokens), *keypoint_places), memories)

    def heads(self, ops: Ops, x: Tensor) -> Tensor:
        z = self.final_norm(ops, x[:, :1, :])
        return ops.join(self.pose_head(ops, z), self.camera_head(ops, z), axis=2) + ops.constant(self.initial)

    def hands(self, ops: Ops, x: Tensor) -> Tensor:
        """For each hand, the logits of its box's centre and size, and two of its class."""
        z = self.final_norm(ops, x[:, -len(self.learnt_tokens) : -2 * KEYPOINTS, :])
        first, second, third = self.hand_box
        box = third(ops, ops.relu(second(ops, ops.relu(first(ops, z)))))
        return ops.join(box, self.hand_class(ops, z), axis=2)

    def _layer(self, number: int, ops: Ops, x: Tensor, places: Tensor, memories: Tensor) -> Tensor:
        memory = memories[:, number * GRID * GRID : (number + 1) * GRID * GRID, :]
        return self.layers[number](ops, x, places, memory, first=number == 0)

    def _fixed_places(self, ops: Ops, tokens: Tensor) -> Tensor:
        """Of the rows before the keypoints. The previous estimate and the prompts are their own places."""
        return ops.join(self._zeros(ops, 1), tokens[:, 1 : -len(self.learnt_tokens), :], self._zeros(ops, HANDS))

    def _zeros(self, ops: Ops, rows: int) -> Tensor:
        return ops.constant(np.zeros((rows, self.learnt_tokens.shape[1]), np.float32))
