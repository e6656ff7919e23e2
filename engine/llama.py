"""LLM2Vec, Kimodo's text encoder: Llama 3 with no causal mask, a LoRA adapter, and the mean of the last layer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..motion.rotations import Array
from ..progress import Job, Progress
from .ops import Backend, Ops, Resident, Tensor
from .prompts import sanitise
from .tokens import LlamaTokenizer, Tokens
from .weights import Weight

_EPSILON = 1e-5
_LORA_SCALE = np.array([2.0])  # Alpha 32 over rank 16. Neither constant is in the files.


@dataclass(frozen=True)
class Projection:
    base: Weight
    lora_down: Weight
    lora_up: Weight

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        low_rank = ops.linear(x, self.lora_down) * ops.constant(_LORA_SCALE)
        return ops.linear(x, self.base) + ops.linear(low_rank, self.lora_up)


@dataclass(frozen=True, eq=False)
class LlamaBlock:
    attention_gain: Array
    query: Projection
    key: Projection
    value: Projection
    output: Projection
    feed_forward_gain: Array
    gate: Projection
    up: Projection
    down: Projection
    head_size: int
    theta: float

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        h = ops.rms_norm(x, self.attention_gain, _EPSILON)
        angles = np.arange(x.shape[1])[:, None] * self.theta ** (-np.arange(0, self.head_size, 2) / self.head_size)
        cos, sin = ops.constant(np.cos(angles)), ops.constant(np.sin(angles))
        q, k = (ops.rope(project(ops, h), cos, sin) for project in (self.query, self.key))
        x = x + self.output(ops, ops.attention(q, k, self.value(ops, h), self.head_size))

        h = ops.rms_norm(x, self.feed_forward_gain, _EPSILON)
        return x + self.down(ops, ops.silu(self.gate(ops, h)) * self.up(ops, h))


@dataclass(frozen=True, eq=False)
class LlamaEncoder:
    name: str
    tokenizer: LlamaTokenizer
    token_table: Weight
    blocks: tuple[LlamaBlock, ...]
    final_gain: Array

    @property
    def width(self) -> int:
        return self.token_table.shape[1]

    def tokenize(self, prompt: str, chat_header: bool = True) -> Tokens:
        return self.tokenizer(sanitise(prompt), chat_header)

    def encode(self, backend: Backend, prompts: Sequence[Tokens]) -> Job[Array]:
        """Return [prompts, width]. One layer is in memory at a time, and all prompts pass it before the next."""
        states: list[Resident] = [self.token_table.rows(np.array(tokens.ids))[None] for tokens in prompts]
        for number, block in enumerate(self.blocks):
            yield Progress("Reading the prompt", number, len(self.blocks))
            states = [backend.run_once(block, x) for x in states]
        normed = [np.asarray(backend.run_once(self._final_norm, x)) for x in states]
        return np.stack([x[0, tokens.pooled_from :].mean(0) for x, tokens in zip(normed, prompts, strict=True)])

    def _final_norm(self, ops: Ops, x: Tensor) -> Tensor:
        return ops.rms_norm(x, self.final_gain, _EPSILON)
