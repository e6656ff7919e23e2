"""What the three kinds of job file are read into, and the list of their mistakes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...errors import KinemimeError
from . import keys

MOST_OUTPUTS = 100_000
MOST_MISTAKES = 200


@dataclass
class Mistakes:
    """Gathers all that is wrong, so that one round of editing can mend it. Line 0 is the command line."""

    path: Path
    _found: dict[tuple[int, str], None] = field(default_factory=dict)  # A default's mistake comes up in every job.

    def add(self, line: int, message: str) -> None:
        self._found[line, message] = None
        if len(self._found) >= MOST_MISTAKES:
            self.refuse()

    def __bool__(self) -> bool:
        return bool(self._found)

    def refuse(self) -> None:
        """Raise them as one error, if there are any."""
        if not (count := len(self._found)):
            return
        amount = {1: "a mistake", MOST_MISTAKES: f"at least {count} mistakes"}.get(count, f"{count} mistakes")
        lines = [
            f"  {f'line {line}' if line else 'options'}: {message}"
            for line, message in sorted(self._found, key=lambda mistake: mistake[0])
        ]
        raise KinemimeError("\n".join([f"{self.path} has {amount}, so nothing was baked.", *lines]))


@dataclass
class JobEntry:
    """One job, or the defaults. Paths are absolute, but for those of outputs."""

    line: int
    values: dict[str, Any] = field(default_factory=dict)
    lines: dict[str, int] = field(default_factory=dict)  # Of each key, even one whose value was refused.
    flawed: bool = False  # Something was refused, so that keys may only seem to be missing.
    refused: list[str] = field(default_factory=list)  # The keys that were, as far as one can tell.

    def put(self, spelling: str, value: object, line: int, folder: Path, mistakes: Mistakes) -> None:
        try:
            key = keys.named(spelling)
            if key in self.lines:
                raise KinemimeError(f"{key} is given twice, here and on line {self.lines[key]}. Remove one.")
            self.lines[key] = line
            self.values[key] = keys.read(key, value, folder)
        except KinemimeError as error:
            self.flawed = True
            if meant := keys.find(spelling) or keys.likely(spelling):
                self.refused.append(meant)
            mistakes.add(line, str(error))


@dataclass
class Sheet:
    """A whole job file."""

    defaults: JobEntry = field(default_factory=lambda: JobEntry(1))
    jobs: list[JobEntry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def new_job(self, line: int, mistakes: Mistakes) -> JobEntry:
        if len(self.jobs) >= MOST_OUTPUTS:
            mistakes.add(line, f"A file can have {MOST_OUTPUTS:,} jobs. Split it.")
            mistakes.refuse()
        self.jobs.append(JobEntry(line))
        return self.jobs[-1]
