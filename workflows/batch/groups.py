"""Sorts jobs into groups, and estimates the memory that baking them takes."""

import os
from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path

from ...models import catalogue
from ...motion import formats
from ...progress import Job
from ...scene.files.output import CHARACTER_ENDINGS
from . import receipts, texts
from .baking import JobGroup
from .batch_jobs import BatchJob, targets_of
from .making import Needs

_WORKER, _BLENDER = 0.5e9, 0.5e9  # Bytes, without models and characters.
_UNPACKED = 10  # How much larger a character is in memory than in its file.


def deal(jobs: list[BatchJob], known: dict[str, Needs], workers: int) -> Job[Iterator[JobGroup]]:
    """Jobs of a kind follow each other, so that a model is loaded once, and the engine keeps its graph."""
    needs = {job: known.get(job.targets[0].path, Needs()) for job in jobs}
    vectors = yield from texts.encode(text for each in needs.values() for text in each.texts)
    by_model: dict[Hashable, dict[Hashable, list[BatchJob]]] = defaultdict(lambda: defaultdict(list))
    for job in jobs:
        model = tuple(map(job.values.get, ("model", "encoder", "device", "precision", "threads")))
        by_model[model][needs[job].kind].append(job)

    def groups() -> Iterator[JobGroup]:
        for alike in (alike for kinds in by_model.values() for alike in kinds.values()):
            size = max(min(needs[alike[0]].at_a_time, len(jobs) // max(workers, 1)), 1)
            for group in (alike[start : start + size] for start in range(0, len(alike), size)):
                yield JobGroup(group, texts.packed((text for job in group for text in needs[job].texts), vectors))

    return groups()


def bytes_needed(jobs: list[BatchJob]) -> float:
    """For one worker, with the Blender that writes its files."""
    models = {job.values.get("model", "") for job in jobs}
    characters = [target for target in targets_of(jobs) if formats.ending(Path(target.path)) in CHARACTER_ENDINGS]
    rigs = {target.values.get("rig", "") for target in characters}
    weights = max(catalogue.MODELS[model].size if model in catalogue.MODELS else _size(model) for model in models)
    return _WORKER + weights + max((_BLENDER + _UNPACKED * _size(rig) for rig in rigs), default=0)


def _size(path: str) -> int:
    return sum(map(os.path.getsize, receipts.parts(Path(path)))) if path else 0
