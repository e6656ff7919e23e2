"""Several takes of one request, from neighbouring seeds."""

from dataclasses import dataclass, field, replace

from ...errors import code_of
from ...motion.clip import Clip
from ...progress import Job, map_progress
from . import Generation, Request


@dataclass
class Variations:
    clips: list[Clip] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # Besides the model's own description, which the panel shows.


def variations(request: Request, count: int) -> Job[Variations]:
    made = Variations()
    for number in range(count):
        generation = Generation(replace(request, seed=request.seed + number))
        made.clips.append((yield from _labelled(generation.run(), f" ({number + 1} of {count})" * (count > 1))))
        made.warnings += generation.warnings
        made.notes += [note for note in generation.notes if code_of(note) != "starter"]
    return made


def _labelled(job: Job[Clip], suffix: str) -> Job[Clip]:
    return map_progress(job, lambda progress: replace(progress, label=progress.label + suffix))
