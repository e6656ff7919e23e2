"""Lets several jobs share the denoiser's steps, though none knows of the others.

Before a job samples, it offers its run along with its progress. Most callers see only the progress, and the job then
samples alone. `together` collects the offers, and fills in the results of those that fit in one batch.
"""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from ..motion.rotations import Array
from ..progress import Job, Progress
from .kimodo.network import Denoiser
from .kimodo.sampler import Conditions, Guidance, passes, sample_together

T = TypeVar("T")


@dataclass(eq=False)
class Run:
    denoiser: Denoiser
    noise: Array
    conditions: Conditions
    guidance: Guidance
    steps: int
    sampler: str
    result: Array | None = None

    @property
    def kind(self) -> Hashable:
        """Runs of one kind can share a batch."""
        count = len(passes(self.denoiser.model, self.conditions, self.guidance))
        return self.denoiser, len(self.noise), count, self.guidance, self.steps, self.sampler


@dataclass(frozen=True, kw_only=True)
class Offer(Progress):
    run: Run


def sampled(run: Run, label: str, done: int, total: int) -> Job[Array]:
    """Return the run's normalised motion. Its steps count from `done`."""
    yield Offer(label, done, total, run=run)
    return (yield from _sample([run], label, done, total))[0] if run.result is None else run.result


def _sample(runs: Sequence[Run], label: str, done: int, total: int) -> Job[Array]:
    first, inputs = runs[0], [(run.noise, run.conditions) for run in runs]
    states = sample_together(first.denoiser, inputs, first.guidance, first.steps, first.sampler)
    state = next(states)
    for step in range(1, first.steps):
        yield Progress(label, done + step, total)
        state = next(states)
    return np.asarray(state)


def together(jobs: Sequence[Job[T]]) -> Job[list[T | Exception]]:
    """Return each job's result, or the error that ended it."""
    results: dict[int, T | Exception] = {}
    while len(results) < len(jobs):
        by_kind = defaultdict(list)
        for number in [number for number in range(len(jobs)) if number not in results]:
            try:
                while not isinstance(progress := next(jobs[number]), Offer):
                    yield progress
                by_kind[progress.run.kind].append(progress.run)
            except StopIteration as stop:
                results[number] = stop.value
            except Exception as error:
                results[number] = error
        for runs in [runs for runs in by_kind.values() if len(runs) > 1]:
            try:
                motions = yield from _sample(runs, "Generating", 0, runs[0].steps)
            except Exception:  # Each then samples alone, and only the one that is to blame fails.
                continue
            for run, motion in zip(runs, motions, strict=True):
                run.result = motion
    return [results[number] for number in range(len(jobs))]
