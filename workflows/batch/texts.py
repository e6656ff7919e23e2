"""Encodes all the prompts of a batch in one pass of the encoder. Workers get the vectors, and never run it."""

import base64
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...engine.devices import Compute
from ...errors import KinemimeError
from ...jobs.generate.encode import Encoding
from ...models.catalogue import Model
from ...motion.rotations import Array
from ...progress import Job

Vectors = dict[str, str]  # By `Text.key`: float32, in base 64.


@dataclass(frozen=True)
class Text:
    prompt: str
    encoder: Model | Path
    compute: Compute

    @property
    def key(self) -> str:
        encoder = self.encoder if isinstance(self.encoder, Path) else self.encoder.name
        return f"{encoder} {self.compute.device} {self.compute.precision} {self.prompt}"


def encode(texts: Iterable[Text]) -> Job[dict[Text, Array]]:
    by_encoder, vectors = defaultdict(list), dict[Text, Array]()
    for text in dict.fromkeys(texts):
        by_encoder[text.encoder, text.compute].append(text)
    for (encoder, compute), alike in by_encoder.items():
        with suppress(KinemimeError):  # Each job then tries for itself, and reports the error.
            made = yield from Encoding([text.prompt for text in alike], encoder, compute).run()
            vectors.update(zip(alike, made, strict=True))
    return vectors


def packed(texts: Iterable[Text], vectors: dict[Text, Array]) -> Vectors:
    return {
        text.key: base64.b64encode(vectors[text].astype("<f4").tobytes()).decode() for text in texts if text in vectors
    }


def hand_over(texts: Iterable[Text], vectors: Vectors) -> None:
    for text in texts:
        if text.key in vectors:
            vector = np.frombuffer(base64.b64decode(vectors[text.key]), "<f4")
            Encoding([text.prompt], text.encoder, text.compute).remember(vector[None])
