"""all-MiniLM-L6-v2, the starter's text encoder: a small BERT, from the GGUF file that models/minilm.py writes."""

from collections.abc import Sequence

import numpy as np

from ...motion.rotations import Array, unit
from ...progress import Job, Progress
from ..layers import LayerNorm, PostNormBlock
from ..ops import Backend, Ops, Tensor
from ..weights.tensors import I8, Weight, WeightFile, damaged
from .tokens import Tokens, WordPieceTokenizer

ARCHITECTURE = "kinemime-minilm"
MINILM_WIDTH = 384
_EPSILON = 1e-12
_DIGITS = ".digits"


class _FixedPoint:
    """A matrix of format 2: whole numbers, as planes of signed bytes from the highest down, times each row's step."""

    def __init__(self, file: WeightFile, name: str) -> None:
        shape = file.sizes(name + _DIGITS, 3)
        self.name, self.digits = name, file.take(name + _DIGITS, *shape, whole_numbers=I8)
        self.steps = file.vector(f"{name}.steps", shape[1])

    def rows(self, which: slice | Array = slice(None)) -> Array:
        highest, *lower = self.digits.mapped(briefly=True).view(np.int8).reshape(self.digits.shape)[:, which]
        values = highest.astype(np.float32)
        for digit in lower:
            values *= 256
            values += digit
        values *= self.steps[which, None]
        return values


def _words(file: WeightFile, count: int, width: int) -> Weight | _FixedPoint:
    """Only the rows of a prompt's words are ever read."""
    if file.count("kinemime.format_version") == 1:
        return file.take("words", count, width)
    words = _FixedPoint(file, "words")
    if words.digits.shape[1:] != (count, width):
        raise damaged(
            file.path, f"has words in the shape {list(words.digits.shape[1:])}, where {[count, width]} belongs"
        )
    return words


def _expand_layers(file: WeightFile) -> None:
    for weight in file.weights:
        if weight.name.startswith("layers.") and weight.name.endswith(_DIGITS):
            matrix = _FixedPoint(file, weight.name.removesuffix(_DIGITS))
            file.put(weight.derived(matrix.name, matrix.rows()))


class MiniLMEncoder:
    stays_close_when_fast = False
    streamed_gigabytes = 0.0

    def __init__(self, file: WeightFile) -> None:
        file.check_version("kinemime.format_version", 2)
        _expand_layers(file)
        self.name, self.tokenizer = file.setting("general.name", str), WordPieceTokenizer(file)
        inner, self.width = file.shape("layers.0.linear1.weight")
        self.words = _words(file, self.tokenizer.size, self.width)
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
