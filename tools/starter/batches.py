"""Draw clips and their prompts from the library. All of it is on the device, so no draw waits for the host."""

import math
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from .edits import OTHER_SIDE
from .features import encode
from .library import FASTEST, LENGTHS, SLOWEST, Library

TEXT_NOISE = 0.8  # At most; the mapped vector's entries have a deviation of 1.


class TrainingBatch(NamedTuple):
    features: Tensor  # [clips, frames, 369]
    text: Tensor  # [clips, 384]
    heading: Tensor  # [clips]
    pins: Tensor  # [clips, frames]: see passages.py.


def resample(vectors: Tensor, first: Tensor, last: Tensor, times: Tensor) -> Tensor:
    """Read the rows from `first` to `last` at fractional frames [clips, frames], by Catmull-Rom."""
    whole = times.floor()
    t = (times - whole)[..., None, None]
    a, b, c, d = (vectors[(first + whole.long() + k).clamp(first, last)] for k in (-1, 0, 1, 2))
    return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def _mirrored(vectors: Tensor) -> Tensor:
    result = vectors[:, [0, *(1 + j for j in OTHER_SIDE), *(31 + 2 * j + k for j in OTHER_SIDE for k in (0, 1))]]
    result[..., 0] *= -1
    result[:, 31::2] *= -1
    return result


class Batches:
    """The library's rows, followed by their mirror images."""

    def __init__(self, library: Library, embeddings: Tensor) -> None:
        self.device = embeddings.device
        put = partial(torch.as_tensor, device=self.device)
        vectors = put(library.vectors)
        self.vectors = torch.cat([vectors, _mirrored(vectors)])
        self.frames, self.anchored = put(library.frames).repeat(2), put(library.anchored).repeat(2)
        self.in_time, self.pins = put(library.in_time).repeat(2), put(library.pins).repeat(2)
        self.first = self.frames.cumsum(0) - self.frames
        self.cumulative = (put(library.shares).repeat(1, 1, 2) / 2).cumsum(-1)
        self.prompt_ranges, self.embeddings = put(library.prompt_ranges).flatten(0, 1), embeddings
        self.text_map = self._whitening()
        self.resample, self.encode = resample, encode

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self.device)

    def _rows(self, length: int, prompted: Tensor, pinned: Tensor) -> Tensor:
        cumulative = self.cumulative[:, list(LENGTHS).index(length)].contiguous()
        rows = torch.searchsorted(cumulative, self.uniform(len(prompted)).double() * cumulative[:, -1:], right=True)
        return rows.gather(0, (2 * pinned + ~prompted)[None])[0]

    def _embedding(self, rows: Tensor) -> Tensor:
        first, count = self.prompt_ranges[rows].unbind(-1)
        return self.embeddings[first + (self.uniform(len(rows)) * count).long().minimum(count - 1)]

    def _whitening(self) -> Tensor:
        """Shrink the directions in which prompts for one clip differ. "Left" and "right" then lie far apart."""
        every = torch.ones(100_000, dtype=torch.bool, device=self.device)
        rows = self._rows(120, every, ~every)
        texts = self._embedding(rows)
        spread = texts - self._embedding(rows)
        values, axes = torch.linalg.eigh((spread.T @ spread).cpu())
        matrix = (axes * (values + 0.5 * values.mean()).rsqrt() @ axes.T).to(self.device)
        return matrix / (texts @ matrix).std()

    def draw(self, prompted: Tensor, pinned: Tensor, length: int) -> TrainingBatch:
        """Draw prompts, and clips that show them where `prompted` [clips] is true. The others show anything.

        Those that are `pinned` come with keys of their own.
        """
        count = len(prompted)
        named = self._rows(length, torch.ones_like(prompted), pinned)
        rows = torch.where(prompted, named, self._rows(length, torch.zeros_like(prompted), pinned))
        first, span = self.first[rows, None], self.frames[rows, None] - 1
        rate = SLOWEST + self.uniform(count, 1) * ((span / (length - 1)).clamp(SLOWEST, FASTEST) - SLOWEST)
        in_time = (self.in_time[rows] & prompted | pinned)[:, None]
        rate = torch.where(in_time | (span < SLOWEST * (length - 1)), 1.0, rate)
        latest = (span - rate * (length - 1)).clamp(min=0)
        early = torch.where(prompted[:, None], 4.0, latest * self.uniform(count, 1) ** 2)
        start = self.uniform(count, 1) * torch.where(self.anchored[rows, None], early, latest)
        times = start * ~in_time + rate * torch.arange(length, device=self.device)
        heading = (self.uniform(count) * 2 - 1) * math.pi * (self.uniform(count) < 0.5)
        text = self._embedding(named) @ self.text_map
        # A new wording matches the known ones less well: its vector is weaker along theirs, and has more besides.
        text = (
            text * (1.1 - 0.5 * self.uniform(count, 1)) + torch.randn_like(text) * self.uniform(count, 1) * TEXT_NOISE
        )
        features = self.encode(self.resample(self.vectors, first, first + span, times), heading)
        return TrainingBatch(features, text, heading, self.pins[first + times.long().minimum(span)])
