"""Runs the sampling steps of several independent jobs in one batch.

Before a job samples, it offers its run along with its progress. Most callers see only the progress, and the job then
samples alone. `together` collects the offers, and fills in the results of those that fit in one batch.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np

from ..motion.clip import Clip
from ..motion.rotations import Array
from ..progress import Job, Progress

T = TypeVar("T")


@dataclass(eq=False)
class Run:
    """One run of a model's sampler. Its inputs and states are whatever the model's family makes them."""

    kind: Hashable  # Runs of one kind can share a batch.
    inputs: Any
    steps: int
    sample: Callable[
        [Sequence[Any]], Iterator[Any]
    ]  # From several runs' inputs to an array-like state after each step.
    preview: Callable[[Any], Clip]  # From the state of a run that is alone.
    result: Array | None = None


@dataclass(frozen=True, kw_only=True)
class Offer(Progress):
    run: Run


def sampled(run: Run, label: str, done: int, total: int) -> Job[Array]:
    """Return the run's last state. Its steps count from `done`."""
    yield Offer(label, done, total, run=run)
    return (yield from _sample([run], label, done, total))[0] if run.result is None else run.result


def _sample(runs: Sequence[Run], label: str, done: int, total: int) -> Job[Array]:
    first = runs[0]
    states = first.sample([run.inputs for run in runs])
    state = next(states)
    for step in range(1, first.steps):
        yield Progress(label, done + step, total, preview=partial(first.preview, state) if len(runs) == 1 else None)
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
            except Exception:  # Each then samples alone, and only the faulty one fails.
                continue
            for run, motion in zip(runs, motions, strict=True):
                run.result = motion
    return [results[number] for number in range(len(jobs))]
