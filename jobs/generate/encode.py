"""From prompts to the vectors that a motion model is conditioned on."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from ...engine.cpu.native_backend import NativeBackend
from ...engine.cpu.numpy_backend import NumpyBackend
from ...engine.devices import Compute
from ...engine.ops import Backend
from ...engine.text.encoders import TextEncoder, fingerprint
from ...engine.text.minilm import MINILM_WIDTH
from ...engine.text.tokens import in_runs
from ...errors import KinemimeError
from ...models import store
from ...models.catalogue import MINILM, Model
from ...motion.rotations import Array
from ...options import Values
from ...progress import Job
from ..models import choose, loaded
from . import embedding_cache
from .embedding_cache import Embedding

LONGEST_PROMPT = 10_000  # Characters. The encoders read about a fifth of that.
_PASS_TOKENS = 8192  # Llama's states of these take 134 MB, and another reading of its file is little beside their work.


def check_prompt(prompt: str) -> None:
    if len(prompt) > LONGEST_PROMPT:
        raise KinemimeError(f"The prompt has {len(prompt):,} characters. Keep it to a sentence or two.")
    try:
        prompt.encode()
    except UnicodeEncodeError as error:
        raise KinemimeError("The prompt holds bytes that are not text. Type it again, or save it as UTF-8.") from error


class Encoding:
    """Making one checks the prompts, and asking its `width` checks the encoder's files. `run` does the work."""

    def __init__(
        self,
        prompts: Sequence[str],
        encoder: Model | Path,
        compute: Compute,
        chat_header: bool = True,
        cached: bool = True,
    ):
        """Without `cached`, the encoder runs even on prompts that it has read before, and nothing is kept."""
        for prompt in prompts:
            check_prompt(prompt)
        self._prompts, self._chosen, self.compute, self._chat_header = prompts, encoder, compute, chat_header
        self._cached = cached
        self.warnings: list[str] = []
        self.ran_on: str | None = None  # The back end's name, unless the cache had every prompt.
        # The zip has MiniLM. Installed with pip, Kinemime fetches it for the first prompt.
        self._fetch_first = encoder is MINILM and store.locate(MINILM) is None
        self.name = encoder.name

    @cached_property
    def width(self) -> int:
        if self._fetch_first:
            return MINILM_WIDTH
        keys = self._keys()
        if keys and len(known := self._known(keys)) == len(keys):
            return len(known.popitem()[1].vector)
        return loaded.encoder(choose.path_of(self._chosen)).width

    def remember(self, vectors: Array) -> None:
        """Take what `run` returned in another process, so that this one need not read the encoder."""
        keys = {} if self._fetch_first else self._keys()
        for text, vector in zip(self._prompts, vectors, strict=True):
            if text in keys and not embedding_cache.look_up(keys[text]):
                embedding_cache.hold(keys[text], Embedding(vector, False))

    def run(self) -> Job[Array]:
        """Return [prompts, width]. An empty prompt gives zeros, which is how the motion models are told of no text."""
        if self._fetch_first:
            from ..models.install import download

            yield from download(MINILM)
        keys = self._keys()
        known = self._known(keys)
        if new := {text: key for text, key in keys.items() if text not in known}:
            known |= yield from self._encode(new)
        self.warnings += [
            f"The prompt {text[:30]!r}... is too long for the encoder, so its end was not read. Shorten it."
            for text in keys
            if known[text].shortened
        ]
        vectors = [known[text].vector if text in known else np.zeros(self.width) for text in self._prompts]
        return np.array(vectors, np.float32)

    def _keys(self) -> dict[str, str]:
        """The device is part of a key too, so that a result never depends on what ran before it on another."""
        encoder, compute = fingerprint(choose.path_of(self._chosen)), self.compute
        settings = (encoder, self._chat_header, compute.precision, compute.device)
        return {text: embedding_cache.key_of(text, *settings) for text in self._prompts if text.strip()}

    def _known(self, keys: dict[str, str]) -> dict[str, Embedding]:
        return {text: entry for text, key in keys.items() if self._cached and (entry := embedding_cache.look_up(key))}

    def _encode(self, keys: dict[str, str]) -> Job[dict[str, Embedding]]:
        encoder = loaded.encoder(choose.path_of(self._chosen))
        tokens = [encoder.tokenize(text, self._chat_header) for text in keys]
        backend = self._backend(encoder, sum(len(each.ids) for each in tokens))
        texts, made = iter(keys), dict[str, Embedding]()
        for run in in_runs(tokens, _PASS_TOKENS):
            vectors = yield from encoder.encode(backend, run, apart=isinstance(backend, NumpyBackend))
            if not np.isfinite(vectors).all():
                raise KinemimeError(f"The encoder {self.name} gave values that are not numbers. Download it again.")
            done = {next(texts): Embedding(vector, each.shortened) for vector, each in zip(vectors, run, strict=True)}
            if self._cached:  # Now, so that a long job that is stopped loses little.
                embedding_cache.keep({keys[text]: entry for text, entry in done.items()})
            made |= done
        self.ran_on = backend.name
        return made

    def _backend(self, encoder: TextEncoder, tokens: int) -> Backend:
        """No self-check covers the encoder, so `auto` is fast only where that is accurate for any weights."""
        compute = self.compute
        backend = compute.backend(compute.precision == "fast", encoder.gigaflop(tokens), encoder.streamed_gigabytes)
        if compute.precision == "auto" and encoder.stays_close_when_fast and isinstance(backend, NativeBackend):
            return replace(compute, device="cpu").backend(fast=True)
        return backend


def encoding(prompt: str, encoder: choose.Choice, values: Values, chat_header: bool = True) -> Encoding:
    """For one prompt on its own; by default with the encoder of the default motion model."""
    compute = Compute.from_options(values)
    if not prompt.strip():
        raise KinemimeError('The prompt is empty. Describe a motion, such as "a person walks forward".')
    if encoder is not None:
        return Encoding([prompt], choose.resolve(encoder, "encoder"), compute, chat_header)
    kind = loaded.motion_model(choose.motion_file(None)).text_encoder
    return Encoding([prompt], choose.best_encoder(kind), compute, chat_header)
