"""DINOv3 in PyTorch, as upstream runs it on a CPU: F32, with PyTorch's fused attention."""

import torch
from torch import Tensor
from torch.nn import functional

from ..engine.layers import LayerNorm, Linear
from ..engine.sam3d.dinov3 import Backbone
from ..motion.rotations import Array


class BackbonePeer:
    def __init__(self, backbone: Backbone, threads: int, device: str = "cpu") -> None:
        torch.set_num_threads(threads)
        self._backbone, self._device, self._tensors = backbone, device, dict[object, tuple[Tensor, Tensor]]()

    def _tensor(self, values: Array) -> Tensor:
        return torch.from_numpy(values).to(self._device)

    def _apply(self, layer: Linear | LayerNorm, x: Tensor) -> Tensor:
        if layer not in self._tensors:
            weight = layer.weight.rows() if isinstance(layer, Linear) else layer.gain
            self._tensors[layer] = self._tensor(weight), self._tensor(layer.bias)
        if isinstance(layer, Linear):
            return functional.linear(x, *self._tensors[layer])
        return functional.layer_norm(x, x.shape[-1:], *self._tensors[layer], layer.epsilon)

    @torch.inference_mode()
    def features(self, tokens: Array) -> Array:
        """From embedded tokens to the patches' features."""
        backbone, apply, x = self._backbone, self._apply, self._tensor(tokens)
        cos, sin = (self._tensor(table).repeat(1, 2) for table in (backbone.cos, backbone.sin))

        def rope(heads: Tensor) -> Tensor:
            first, second = heads.chunk(2, -1)
            return heads * cos + torch.cat([-second, first], -1) * sin

        for block in backbone.blocks:
            projected = apply(block.query_key_value, apply(block.attention_norm, x))
            q, k, v = projected.unflatten(2, (3, -1, cos.shape[1])).permute(2, 0, 3, 1, 4)
            mixed = functional.scaled_dot_product_attention(rope(q), rope(k), v).transpose(1, 2).flatten(2)
            x = x + apply(block.attention_output, mixed) * self._tensor(block.attention_scale)
            h = apply(block.feed_forward_norm, x)
            h = apply(block.down, functional.silu(apply(block.gate, h)) * apply(block.up, h))
            x = x + h * self._tensor(block.feed_forward_scale)
        return apply(backbone.final_norm, x)[:, backbone.extra_tokens.shape[1] :].cpu().numpy()
