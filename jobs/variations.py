"""Several takes of one request, from neighbouring seeds."""

from dataclasses import dataclass, field, replace

from ..motion.clip import Clip
from ..progress import Job
from .generate import Generation, Request


@dataclass
class Variations:
    clips: list[Clip] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def variations(request: Request, count: int) -> Job[Variations]:
    made = Variations()
    for number in range(count):
        generation = Generation(replace(request, seed=request.seed + number))
        made.clips.append((yield from _labelled(generation.run(), f" ({number + 1} of {count})" * (count > 1))))
        made.warnings += generation.warnings
    return made


def _labelled(job: Job[Clip], suffix: str) -> Job[Clip]:
    try:
        while True:
            progress = next(job)
            yield replace(progress, label=progress.label + suffix)
    except StopIteration as stop:
        return stop.value
