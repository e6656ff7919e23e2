"""Measures whether the `fast` arithmetic is accurate enough for a model, and stores the answer.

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
from ..motion.clip import Clip
from ..progress import Job, Progress, map_progress
from .families import MotionModel
from .ops import Backend
from .sampling import Guidance, SamplerSettings, Segment

LIMIT_MM = 2.0
_FRAMES, _STEPS = 41, 20
_FORMAT = 1
_unsaved: dict[Path, float] = {}  # What a read-only store could not take.


def trial(model: MotionModel, backend: Backend, frames: int, settings: SamplerSettings) -> Job[Clip]:
    """Sample a made-up prompt, always the same one."""
    random = np.random.RandomState(0)
    noise, embedding = random.standard_normal((frames, model.noise_width)), random.standard_normal(model.text_width)
    # As large as real ones: LLM2Vec's entries spread by 2, and MiniLM's vectors have length 1.
    embedding *= 1 / np.linalg.norm(embedding) if model.text_encoder == "minilm" else 2
    return model.prepare(backend).sample([Segment(embedding, noise)], [], settings)


def measure_drift(model: MotionModel, exact: Backend, fast: Backend) -> Job[float]:
    """Return the mean distance between the joints of the two runs, in millimetres."""
    clips: list[Clip] = []

    def of_both(progress: Progress) -> Progress:
        return Progress("Checking precision, once for this model", len(clips) * _STEPS + progress.done, 2 * _STEPS)

    for backend in (exact, fast):
        run = trial(model, backend, _FRAMES, SamplerSettings(Guidance(), _STEPS))
        clips.append((yield from map_progress(run, of_both)))
    return 1000 * float(np.linalg.norm(clips[1].positions - clips[0].positions, axis=-1).mean())


def drift(model: MotionModel, exact: Backend, fast: Backend, folders: Sequence[Path]) -> Job[float]:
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
        with written_whole(path) as temp_path:
            temp_path.write_text(json.dumps({"format": _FORMAT, "model": name, "drift_mm": measured}), "utf-8")
    except KinemimeError:
        _unsaved[path] = measured
    return measured
