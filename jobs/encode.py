"""From prompts to the vectors that a motion model is conditioned on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..engine.devices import Compute
from ..errors import KinemimeError
from ..models import store
from ..models.catalogue import MINILM, Model
from ..motion.rotations import Array
from ..progress import Job
from . import choose, loaded

LONGEST_PROMPT = 10_000  # Characters. The encoders read about a fifth of that.


def check_prompt(prompt: str) -> None:
    if len(prompt) > LONGEST_PROMPT:
        raise KinemimeError(f"The prompt has {len(prompt):,} characters. Keep it to a sentence or two.")
    try:
        prompt.encode()
    except UnicodeEncodeError as error:
        raise KinemimeError("The prompt holds bytes that are not text. Type it again, or save it as UTF-8.") from error


class Encoding:
    """Making one checks the prompts and the encoder's files, which is quick. `run` does the work."""

    def __init__(self, prompts: Sequence[str], encoder: Model | Path, compute: Compute, chat_header: bool = True):
        for prompt in prompts:
            check_prompt(prompt)
        self._prompts, self._chosen, self._compute, self._chat_header = prompts, encoder, compute, chat_header
        self.warnings: list[str] = []
        # The zip has MiniLM. Installed with pip, Kinemime fetches it for the first prompt.
        self._fetch_first = encoder is MINILM and store.locate(MINILM) is None
        self.width = choose.MINILM_WIDTH if self._fetch_first else loaded.encoder(choose.path_of(encoder)).width
        self.name = encoder.name

    def run(self) -> Job[Array]:
        """Return [prompts, width]. An empty prompt gives zeros, which is how the motion models are told of no text."""
        if self._fetch_first:
            from .install import download

            yield from download(MINILM)
        encoder = loaded.encoder(choose.path_of(self._chosen))
        tokens = {text: encoder.tokenize(text, self._chat_header) for text in self._prompts if text.strip()}
        self.warnings += [
            f"The prompt {text[:30]!r}... is too long for the encoder, so its end was not read. Shorten it."
            for text, each in tokens.items()
            if each.shortened
        ]
        # No self-check covers the encoder, so it is only fast when that is asked for by name.
        backend = self._compute.backend(fast=self._compute.precision == "fast")
        by_text = loaded.embeddings(encoder, backend.name, backend.fast, self._chat_header)
        if new := [text for text in tokens if text not in by_text]:
            vectors = yield from encoder.encode(backend, [tokens[text] for text in new])
            if not np.isfinite(vectors).all():
                raise KinemimeError(f"The encoder {self.name} gave values that are not numbers. Download it again.")
            by_text.update(zip(new, vectors, strict=True))
        return np.array([by_text.get(text, np.zeros(self.width)) for text in self._prompts], np.float32)


def encoding(prompt: str, encoder: choose.Choice, compute: Compute, chat_header: bool = True) -> Encoding:
    """For one prompt on its own; by default with the encoder of the default motion model."""
    if not prompt.strip():
        raise KinemimeError('The prompt is empty. Describe a motion, such as "a person walks forward".')
    if encoder is not None:
        return Encoding([prompt], choose.resolve(encoder, "encoder"), compute, chat_header)
    width = loaded.motion_model(choose.path_of(store.best_motion_model())).text_width
    return Encoding([prompt], choose.best_encoder(width), compute, chat_header)
