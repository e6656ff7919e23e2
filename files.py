"""Files appear whole or not at all."""

import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from .errors import KinemimeError


def _draft_prefix(path: Path) -> str:
    return f".kinemime-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}"


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """Give the file's name in a hidden folder beside it, so that the final move stays on one disk."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not tempfile: on Windows it tries a forbidden folder for ever, and its files keep owner-only rights.
        folder = path.parent / f"{_draft_prefix(path)}-{uuid.uuid4().hex[:8]}"
        folder.mkdir()
        try:
            yield folder / path.name
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    except OSError as error:
        cause = "part of that path is a file" if isinstance(error, FileExistsError) else error.strerror or error
        raise KinemimeError(f"Cannot write {path}: {cause}. Choose another place, or make room there.") from error


def check_writable(path: Path) -> None:
    """Refuse, before any long work, a path that `written_whole` would fail on. Missing folders are made."""
    with _draft(path) as draft:
        draft.touch()
        if path.is_dir():
            raise KinemimeError(f"Cannot write {path}: it is a folder. Give a file name.")
        if path.exists() and not os.access(path, os.W_OK):
            raise KinemimeError(f"Cannot write {path}: it is read-only. Choose another name.")


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only if the block ends without an error."""
    with _draft(path) as draft:
        yield draft
        if draft.is_file():
            # Or a power cut could leave the name without its bytes. A network disk may only now say that it is full.
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(path)


def sweep(paths: Iterable[Path]) -> None:
    """Remove the drafts of these files that a killed process left. Those of other files may be another's at work."""
    prefixes: dict[Path, set[str]] = {}
    for path in paths:
        prefixes.setdefault(path.parent, set()).add(_draft_prefix(path))
    for folder, ours in prefixes.items():
        with suppress(OSError):
            for left in [left for left in folder.glob(".kinemime-*") if left.name.rpartition("-")[0] in ours]:
                if left.is_dir():
                    shutil.rmtree(left, ignore_errors=True)
                else:
                    left.unlink()
