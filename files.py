"""Files appear whole or not at all, and none is read without a limit."""

import errno
import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from .errors import KinemimeError


def check_size(size: int, most: int) -> None:
    """Raise an OSError, which every reader reports along with the file's name."""
    if size > most:
        raise OSError(errno.EFBIG, f"it has more than {most / 1e6:,.0f} MB, which is the limit for such a file")


def read_bytes(path: Path, most: int) -> bytes:
    with path.open("rb") as file:
        check_size(size := os.fstat(file.fileno()).st_size, most)
        data = file.read(size or most + 1)  # A pipe tells no size.
    check_size(len(data), most)
    return data


def parse_json(text: str | bytes) -> Any:
    """Read JSON that a person may have edited. A ValueError gives the cause in her terms."""
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        if not error.doc.strip():
            raise ValueError("it is empty") from error
        before, after = error.doc[max(error.pos - 200, 0) : error.pos].rstrip(), error.doc[error.pos : error.pos + 20]
        if not after.strip():
            raise ValueError("it is cut short, or a closing bracket is missing") from error
        if "trailing comma" in error.msg or (before.endswith(",") and after[0] in "]}"):  # Python 3.13 says so.
            raise ValueError(f"a comma stands before a closing bracket, near line {error.lineno}") from error
        found = after.splitlines()[0]
        raise ValueError(f"line {error.lineno} has {found!r} at column {error.colno} ({error.msg})") from error
    except UnicodeDecodeError as error:
        raise ValueError("it is not saved as UTF-8") from error
    except RecursionError as error:
        raise ValueError("its brackets are nested too deeply") from error


def by_plain_keys(table: dict[str, Any]) -> dict[str, Any]:
    """For a table of our own keywords, in which letter case and spaces around a key mean nothing."""
    return _without_repeats((key.strip().lower(), value) for key, value in table.items())


def _without_repeats(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table and table[key] != value:
            raise ValueError(f'"{key}" is given twice')
        table[key] = value
    return table


def _draft_prefix(path: Path) -> str:
    return f".kinemime-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}"


@contextmanager
def _draft(path: Path) -> Iterator[Path]:
    """Give the file's name in a hidden folder beside it, so that the final move stays on one disk."""
    if path.name in ("", ".."):
        raise KinemimeError(f"Cannot write {path}: it is a folder. Give a file name.")
    if "\0" in str(path):
        raise KinemimeError(f"Cannot write {path}: no file's name can hold that character. Choose another.")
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
