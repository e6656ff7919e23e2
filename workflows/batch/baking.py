"""Bakes a group of jobs in one process. An error fails only the files that it concerns."""

import traceback
from collections.abc import Generator
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from ...bodies import figures
from ...engine.batching import together
from ...errors import KinemimeError
from ...motion.clip import Clip
from ...progress import Job, Progress, finish
from ...retarget import source
from ..generate import facts
from . import making, receipts, texts
from .batch_jobs import BatchJob, OutputFile
from .sketch import sketch

Outcome = dict[str, str]  # For each target's path, the error; empty if it was written.
Outcomes = Generator[Outcome, None, None]  # Empty ones come between the others, so that it can be stopped.


@dataclass(eq=False)
class JobGroup:
    jobs: list[BatchJob]
    vectors: texts.Vectors = field(default_factory=dict)

    def plain(self) -> dict[str, Any]:
        return {"jobs": [asdict(job) for job in self.jobs], "vectors": self.vectors}

    def failed(self, error: str) -> Outcome:
        return {target.path: error for job in self.jobs for target in job.targets}


def serve(jobs: list[dict[str, Any]], vectors: texts.Vectors, threads: int | None) -> Outcome:
    """A worker's entry point: `bake`, given `JobGroup.plain`."""
    rebuilt = [replace(BatchJob(**job), targets=[OutputFile(**each) for each in job["targets"]]) for job in jobs]
    return finish(bake(JobGroup(rebuilt, vectors), threads))


def bake(group: JobGroup, threads: int | None = None) -> Job[Outcome]:
    made = yield from together([_make(job, group.vectors, threads) for job in group.jobs])
    outcome = {}
    for job, result in zip(group.jobs, made, strict=True):
        for target in job.targets:
            yield Progress("Writing", 0, 0)
            outcome[target.path] = explain(result) if isinstance(result, Exception) else _write(target, *result)
    return outcome


def _make(job: BatchJob, vectors: texts.Vectors, threads: int | None) -> Job[tuple[making.Maker, Clip, dict[str, Any]]]:
    maker = making.maker(job, threads)
    texts.hand_over(maker.needs.texts, vectors)
    clip = yield from maker.run()
    return maker, clip, sketch(clip)


def _write(target: OutputFile, maker: making.Maker, clip: Clip, figure: dict[str, Any]) -> str:
    try:
        if target.is_kept:
            source.check(clip)  # Or it would fail its whole collection.
        with receipts.writing(target) as receipt:
            report = facts(clip) | maker.write(target)
            receipt |= {"report": report, "sketch": figure, "roles": figures.roles_of(clip.skeleton)}
    except Exception as error:
        return explain(error)
    return ""


def explain(error: Exception) -> str:
    if isinstance(error, KinemimeError):
        return str(error)
    if isinstance(error, MemoryError):
        return "There is not enough memory. Use fewer workers, and run the batch again."
    if isinstance(error, OSError):
        return f"{error}. Mend that, and run the batch again."
    return f"Kinemime has a bug. Please report it, with this text:\n{''.join(traceback.format_exception(error))}"
