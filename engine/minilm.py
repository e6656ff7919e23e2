"""all-MiniLM-L6-v2, the starter's text encoder: a small BERT, from the GGUF file that models/minilm.py writes."""

from collections.abc import Sequence

import numpy as np

from ..motion.rotations import Array, unit
from ..progress import Job, Progress
from .layers import LayerNorm, PostNormBlock
from .ops import Backend, Ops, Tensor
from .tokens import Tokens, WordPieceTokenizer
from .weights import WeightFile

ARCHITECTURE = "kinemime-minilm"
_EPSILON = 1e-12


class MiniLMEncoder:
    stays_close_when_fast = False
    streamed_gigabytes = 0.0

    def __init__(self, file: WeightFile) -> None:
        file.check_version("kinemime.format_version", 1)
        self.name, self.tokenizer = file.setting("general.name", str), WordPieceTokenizer(file)
        inner, self.width = file.shape("layers.0.linear1.weight")
        self.words = file.take("words", self.tokenizer.size, self.width)
        self.positions = file.take("positions", 512, self.width)
        self.norm = LayerNorm.load(file, "norm.", self.width, _EPSILON)
        self.blocks = [
            PostNormBlock.load(file, f"layers.{number}.", self.width, inner, file.count("kinemime.heads"), _EPSILON)
            for number in range(file.count("kinemime.layers"))
        ]
        file.close()

    def gigaflop(self, tokens: int) -> float:
        return 0  # Each prompt is done before a GPU would have its weights.

    def tokenize(self, prompt: str, chat_header: bool = True) -> Tokens:
        """The prompt is read as it was typed. BERT has no chat header."""
        return self.tokenizer(prompt)

    def encode(self, backend: Backend, prompts: Sequence[Tokens], apart: bool = True) -> Job[Array]:
        """Return vectors [prompts, width] of length 1. Its prompts are always `apart`: the weights are few."""
        means = []
        for number, tokens in enumerate(prompts):
            yield Progress("Reading the prompt", number, len(prompts))
            x = self.words.rows(np.array(tokens.ids)) + self.positions.rows(slice(len(tokens.ids)))
            means.append(np.asarray(backend.run_once(self._network, x[None]))[0].mean(0))
        return unit(np.stack(means))

    def _network(self, ops: Ops, x: Tensor) -> Tensor:
        h = self.norm(ops, x)
        for block in self.blocks:
            h = block(ops, h)
        return h
