"""The parts that several networks share."""

from dataclasses import dataclass
from typing import Self

from ..motion.rotations import Array
from .ops import Ops, Tensor
from .weights.tensors import Weight, WeightFile, damaged


@dataclass(frozen=True, eq=False)
class Linear:
    weight: Weight
    bias: Array
    exact: bool  # Input and output layers stay F32 in every precision.

    @classmethod
    def load(cls, file: WeightFile, prefix: str, outputs: int, inputs: int, exact: bool = False) -> Self:
        return cls(file.take(f"{prefix}weight", outputs, inputs), file.vector(f"{prefix}bias", outputs), exact)

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        return ops.linear(x, self.weight, self.bias, exact=self.exact)


@dataclass(frozen=True, eq=False)
class LayerNorm:
    gain: Array
    bias: Array
    epsilon: float

    @classmethod
    def load(cls, file: WeightFile, prefix: str, width: int, epsilon: float) -> Self:
        return cls(file.vector(f"{prefix}weight", width), file.vector(f"{prefix}bias", width), epsilon)

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        return ops.layer_norm(x, self.gain, self.bias, self.epsilon)


@dataclass(frozen=True)
class PostNormBlock:
    """One layer of the original Transformer's encoder, as Kimodo and BERT both have it."""

    query_key_value: Linear
    attention_output: Linear
    attention_norm: LayerNorm
    expand: Linear
    contract: Linear
    output_norm: LayerNorm
    head_size: int

    @classmethod
    def load(cls, file: WeightFile, prefix: str, width: int, inner: int, heads: int, epsilon: float) -> Self:
        """The tensors are named as in PyTorch's TransformerEncoderLayer."""
        if width % heads:
            raise damaged(file.path, f"has {heads} heads, which do not divide its width of {width}")
        return cls(
            Linear.load(file, f"{prefix}self_attn.in_proj_", 3 * width, width),
            Linear.load(file, f"{prefix}self_attn.out_proj.", width, width),
            LayerNorm.load(file, f"{prefix}norm1.", width, epsilon),
            Linear.load(file, f"{prefix}linear1.", inner, width),
            Linear.load(file, f"{prefix}linear2.", width, inner),
            LayerNorm.load(file, f"{prefix}norm2.", width, epsilon),
            width // heads,
        )

    def __call__(self, ops: Ops, h: Tensor, first: int = 0) -> Tensor:
        """The tokens before `first` are attended to, but left out of the result."""
        width, projected = h.shape[2], self.query_key_value(ops, h)
        q, k, v = (projected[:, :, part * width : (part + 1) * width] for part in range(3))
        if first:
            q, h = q[:, first:, :], h[:, first:, :]
        h = self.attention_norm(ops, h + self.attention_output(ops, ops.attention(q, k, v, self.head_size)))
        return self.output_norm(ops, h + self.contract(ops, ops.gelu(self.expand(ops, h))))
