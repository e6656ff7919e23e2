"""Nothing that a command reads is written over.

Readers `note` their files, and `files` announces each one that is to be written. Within one `guarded` block, whichever
of the two comes second is refused.
"""

import os
from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Generic, TypeVar

from .errors import KinemimeError

T = TypeVar("T")


class FileTable(Generic[T]):
    """Finds a file under any of its names: by way of links, or in another letter case where the disk allows that."""

    def __init__(self) -> None:
        self.entries: dict[Path, T] = {}
        self._names: dict[Hashable, Path] = {}

    def add(self, path: Path, value: T) -> None:
        self.entries.setdefault(path := path.absolute(), value)
        self._names |= {each: path for each in _identities(path) if each not in self._names}

    def find(self, path: Path) -> T | None:
        for identity in _identities(path):
            # A deleted file's number is given to the next.
            if (known := self._names.get(identity)) in self.entries and identity in _identities(known):
                return self.entries[known]
        return None


def _identities(path: Path) -> list[Hashable]:
    identities: list[Hashable] = []
    with suppress(OSError, ValueError):
        identities.append(os.path.normcase(os.path.realpath(path)))
        if (facts := path.stat()).st_ino:  # Some network disks number no files.
            identities.append((facts.st_dev, facts.st_ino))
    return identities


_guard: ContextVar[tuple[FileTable[str], FileTable[Path]] | None] = ContextVar("guard", default=None)


@contextmanager
def guarded(spared: Mapping[Path, str] | None = None) -> Iterator[Mapping[Path, str]]:
    """Yield what has been read so far, with its roles. A block inside another is a part of that one."""
    read, to_write = _guard.get() or (FileTable[str](), FileTable[Path]())
    token = _guard.set((read, to_write))
    try:
        for path, role in (spared or {}).items():
            note(path, role)
        yield read.entries
    finally:
        _guard.reset(token)


def note(path: Path, role: str) -> None:
    """`role` completes "it is ...", as "the clip's own file" does."""
    if guard := _guard.get():
        if output := guard[1].find(path):
            raise _refusal(output, role)
        guard[0].add(path, role)


def announce(output: Path) -> None:
    if guard := _guard.get():
        if role := guard[0].find(output):
            raise _refusal(output, role)
        guard[1].add(output, output)


def withdraw(output: Path) -> None:
    """The output has been written, and may now be read."""
    if guard := _guard.get():
        guard[1].entries.pop(output.absolute(), None)


def _refusal(output: Path, role: str) -> KinemimeError:
    return KinemimeError(f"Cannot write {output}: it is {role}. Choose another name.")
