"""Long work is a generator that yields its progress, and can be stopped between two yields."""

from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from .motion.clip import Clip

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """How far the present phase of a job has come."""

    label: str
    done: int
    total: int  # 0 if it is not known.
    in_bytes: bool = False
    # While a motion model samples: its rough result so far, on its own skeleton. Call it before the job continues.
    preview: "Callable[[], Clip] | None" = field(default=None, compare=False, repr=False)

    @property
    def fraction(self) -> float:
        return self.done / self.total if self.total else 0.0


Job = Generator[Progress, None, T]


def map_progress(job: Job[T], tell: Callable[[Progress], Progress]) -> Job[T]:
    """The same job as a part of a larger one, which puts each progress in its own terms."""
    with closing(job):
        try:
            while True:
                yield tell(next(job))
        except StopIteration as stop:
            return stop.value


def finish(job: Job[T], on_progress: Callable[[Progress], None] | None = None) -> T:
    """Run a job to its end and return its result."""
    with closing(job):
        try:
            while True:
                progress = next(job)
                if on_progress:
                    on_progress(progress)
        except StopIteration as stop:
            return stop.value
