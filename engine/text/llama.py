"""LLM2Vec, Kimodo's text encoder: Llama 3 with no causal mask, a LoRA adapter, and the mean of the last layer."""

import math
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise

import numpy as np

from ...motion.rotations import Array
from ...progress import Job, Progress
from ..ops import Backend, Ops, Resident, Tensor
from ..weights import read_ahead
from ..weights.tensors import Weight
from .prompts import sanitise
from .tokens import LlamaTokenizer, Tokens, in_runs

_EPSILON = 1e-5
_LORA_SCALE = np.array([2.0])  # Alpha 32 over rank 16. Neither constant is in the files.
_GROUP_TOKENS = 512  # These share each product. More would be no quicker, and each takes 0.3 MB while it does.


@dataclass(frozen=True)
class Projection:
    base: Weight
    lora_down: Weight
    lora_up: Weight

    def __call__(self, ops: Ops, x: Tensor) -> Tensor:
        low_rank = ops.linear(x, self.lora_down, exact=True) * ops.constant(_LORA_SCALE)
        return ops.linear(x, self.base) + ops.linear(low_rank, self.lora_up, exact=True)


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

    @property
    def projections(self) -> tuple[Projection, ...]:
        return self.query, self.key, self.value, self.output, self.gate, self.up, self.down

    @property
    def weights(self) -> list[Weight]:
        return [weight for each in self.projections for weight in (each.base, each.lora_down, each.lora_up)]

    def __call__(self, ops: Ops, x: Tensor, lengths: Sequence[int]) -> Tensor:
        """`x` holds prompts of these lengths one after another. Each attends only to itself."""
        positions = np.concatenate([np.arange(length) for length in lengths])
        angles = positions[:, None] * self.theta ** (-np.arange(0, self.head_size, 2) / self.head_size)
        cos, sin = ops.constant(np.cos(angles)), ops.constant(np.sin(angles))

        h = ops.rms_norm(x, self.attention_gain, _EPSILON)
        q, k, v = ops.rope(self.query(ops, h), cos, sin), ops.rope(self.key(ops, h), cos, sin), self.value(ops, h)
        mixed = [ops.attention(q[:, own, :], k[:, own, :], v[:, own, :], self.head_size) for own in _spans(lengths)]
        x = x + self.output(ops, ops.join(*mixed))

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

    @property
    def stays_close_when_fast(self) -> bool:
        """On the CPU, Q8_0 weights are multiplied as they are, and only the tokens are rounded, finely."""
        return all(each.base.storage.name == "Q8_0" for block in self.blocks for each in block.projections)

    @property
    def streamed_gigabytes(self) -> float:
        return sum(weight.size for block in self.blocks for weight in block.weights) / 1e9

    def gigaflop(self, tokens: int) -> float:
        return 2 * tokens * sum(math.prod(weight.shape) for block in self.blocks for weight in block.weights) / 1e9

    def tokenize(self, prompt: str, chat_header: bool = True) -> Tokens:
        return self.tokenizer(sanitise(prompt), chat_header)

    def encode(self, backend: Backend, prompts: Sequence[Tokens], apart: bool = False) -> Job[Array]:
        """Return [prompts, width]. One layer is in memory at a time, and all prompts pass it before the next.

        With `apart` they share no product: for a back end whose rounding depends on the size of one.
        """
        groups = list(in_runs(prompts, 0 if apart else _GROUP_TOKENS))
        lengths = [[len(tokens.ids) for tokens in group] for group in groups]
        ids = [np.concatenate([tokens.ids for tokens in group]).astype(np.intp) for group in groups]
        states: list[Resident] = [self.token_table.rows(each)[None] for each in ids]
        with closing(read_ahead.in_turn([block.weights for block in self.blocks])) as numbers:
            for number in numbers:
                for place, own in enumerate(lengths):
                    yield Progress("Reading the prompt", number * len(groups) + place, len(self.blocks) * len(groups))
                    states[place] = backend.run_once(partial(self.blocks[number], lengths=own), states[place])

        means = []
        for group, own, x in zip(groups, lengths, states, strict=True):
            normed = np.asarray(backend.run_once(self._final_norm, x))[0]
            means += [normed[span][each.pooled_from :].mean(0) for span, each in zip(_spans(own), group, strict=True)]
        return np.stack(means)

    def _final_norm(self, ops: Ops, x: Tensor) -> Tensor:
        return ops.rms_norm(x, self.final_gain, _EPSILON)


def _spans(lengths: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(lengths, initial=0))]
