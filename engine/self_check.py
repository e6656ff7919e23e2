"""Measures whether a model bears the `fast` arithmetic, and remembers the answer.

Rounding that is harmless in one pass can grow from step to step, so the check is a whole run in each precision.
"""

import contextlib
import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from ..errors import KinemimeError
from ..files import written_whole
from ..motion.rotations import Array
from ..progress import Job, Progress
from .kimodo.network import MINILM_WIDTH, Denoiser, KimodoNetwork
from .kimodo.sampler import Conditions, Guidance, sample
from .ops import Backend

LIMIT_MM = 2.0
_FRAMES, _STEPS = 41, 20
_FORMAT = 1
_unsaved: dict[Path, float] = {}  # What a read-only store could not take.


def measure_drift(model: KimodoNetwork, exact: Backend, fast: Backend) -> Job[float]:
    """Return the mean distance between the joints of the two runs, in millimetres."""
    random = np.random.RandomState(0)
    noise = random.standard_normal((_FRAMES, model.layout.width))
    embedding = random.standard_normal(model.text_width)
    # As large as real ones: LLM2Vec's entries spread by 2, and MiniLM's vectors have length 1.
    embedding *= 1 / np.linalg.norm(embedding) if model.text_width == MINILM_WIDTH else 2
    conditions = Conditions(embedding, np.zeros_like(noise), np.zeros(noise.shape, bool))

    def joints(backend: Backend, done: int) -> Job[Array]:
        states = sample(Denoiser(model, backend), noise, conditions, Guidance(), _STEPS)
        for step in range(_STEPS):
            yield Progress("Checking precision, once for this model", done + step, 2 * _STEPS)
            x = next(states)
        return model.layout.decode(model.scaling.restore(np.asarray(x))).positions

    reference = yield from joints(exact, 0)
    rounded = yield from joints(fast, _STEPS)
    return 1000 * float(np.linalg.norm(rounded - reference, axis=-1).mean())


def drift(model: KimodoNetwork, exact: Backend, fast: Backend, folders: Sequence[Path]) -> Job[float]:
    return remembered(model.fingerprint, model.name, fast, folders, measure_drift(model, exact, fast))


def remembered(fingerprint: str, name: str, fast: Backend, folders: Sequence[Path], measure: Job[float]) -> Job[float]:
    """Look a drift up in the folders, or else measure it and keep it in the last of them."""
    file = f"{fingerprint[:32]}-{fast.arithmetic}.json"
    for folder in folders:
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):  # Measuring again mends a bad file.
            verdict = json.loads((folder / file).read_bytes())
            if verdict["format"] == _FORMAT:
                return float(verdict["drift_mm"])
    path = folders[-1] / file
    measured = _unsaved[path] if path in _unsaved else (yield from measure)
    if not fast.fast:  # The GPU failed on the way, and the CPU's exact arithmetic was measured.
        return math.inf
    try:
        with written_whole(path) as draft:
            draft.write_text(json.dumps({"format": _FORMAT, "model": name, "drift_mm": measured}), "utf-8")
    except KinemimeError:
        _unsaved[path] = measured
    return measured
