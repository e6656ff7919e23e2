"""The work of a batch, as plain data that can go to another process."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from ...options import OUTPUT
from ...scene.files.output import Output
from ..to_file import ToFile
from .keys import KEYS, Source

TARGET_KEYS = tuple(OUTPUT)
FILE_KEYS = tuple(key for key in OUTPUT if key not in ("in_place", "reduce"))  # Alike in a collection.


@dataclass
class OutputFile:
    """A file to write."""

    path: str
    values: dict[str, Any]  # Of TARGET_KEYS, and the action's name if the job has one.
    is_kept: bool = False  # A hidden clip file for a collection, which the user did not ask for.
    digest: str = ""  # Of all that the file depends on.
    links: list[dict[str, str]] = field(default_factory=list)  # As `Links.hashes` gives them.
    default_model: str = ""  # The model, if the job names none.
    is_forced: bool = False  # It may replace a file of the user's.

    def output(self) -> Output:
        return ToFile.from_options(self.path, self.values).output


@dataclass(eq=False)
class BatchJob:
    """One clip, and the files to make of it."""

    name: str
    source: Source
    values: dict[str, Any]
    line: int
    lines: dict[str, int]  # Of each key.
    note: str = ""
    targets: list[OutputFile] = field(default_factory=list)
    needs: list[str] = field(default_factory=list)  # Other jobs' files.
    stage: int = 0  # It runs after those of lower stages.
    refused: list[str] = field(default_factory=list)  # Keys that it lacks since they were mistakes.


class Member(NamedTuple):
    """One action of a collection."""

    job: BatchJob
    kept: OutputFile
    options: dict[str, Any]  # Those of TARGET_KEYS that may differ between actions.


@dataclass(eq=False)
class Collection:
    """Many clips as named actions in one file."""

    target: OutputFile
    line: int
    members: list[Member] = field(default_factory=list)


def targets_of(jobs: Iterable[BatchJob]) -> list[OutputFile]:
    return [target for job in jobs for target in job.targets]


def files_in(values: dict[str, Any]) -> dict[str, str]:
    """The files that these values read, by key. Those of a list are numbered, as in "append 2"."""
    files = {
        key: value
        for key, value in values.items()
        if key in KEYS and KEYS[key].kind in ("input", "model", "word") and Path(str(value)).is_absolute()
    }
    return files | {f"append {number}": file for number, file in enumerate(values.get("append", ()), 1)}


def key_of(file_key: str) -> str:
    """The job's key that has a file of `files_in`."""
    return file_key.partition(" ")[0]


def typed(values: dict[str, Any]) -> dict[str, Any]:
    """As the command line's parser would give them."""
    files = {key: Path(file) for key, file in files_in(values).items() if key in KEYS and KEYS[key].kind == "input"}
    return values | files
