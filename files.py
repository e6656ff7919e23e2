"""Files appear whole or not at all."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .errors import KinemimeError


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """Give the file's name in a hidden folder beside it, so that the final move stays on one disk."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Not tempfile: on Windows it tries a forbidden folder for ever, and its files keep owner-only rights.
        folder = path.parent / f".kinemime-{uuid.uuid4().hex[:12]}"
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
        draft.replace(path)
