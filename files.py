"""Files appear whole or not at all, and none is read without a limit."""

import errno
import hashlib
import json
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from . import inputs, stopping
from .errors import KinemimeError

temp_folders: set[Path] = set()  # In use now. The second Blender removes them if this process dies.
# Called with a file and its finished replacement, which it may refuse by raising.
before_replacing: ContextVar[Callable[[Path, Path], None] | None] = ContextVar("before_replacing", default=None)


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
    """Read JSON that a person may have edited. A ValueError gives the cause in plain words."""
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


def _real(path: Path) -> Path:
    """Writing to a symbolic link changes the file that it leads to."""
    return Path(os.path.realpath(path)) if os.path.islink(path) else path  # noqa: PTH114 - This one never raises.


def backups(path: Path) -> list[Path]:
    """Where the file that is replaced is kept, as Blender does it."""
    real = _real(path)
    return [real.with_name(f"{real.name}1")] if real.suffix.lower() == ".blend" and os.path.exists(real) else []


def _temp_prefix(path: Path) -> str:
    return f".kinemime-{hashlib.sha256(os.fsencode(path.name)).hexdigest()[:12]}"


def temp_blend(temp_path: Path) -> Path:
    """A temporary .blend name in the output's own folder. It is removed along with the temporary folder."""
    return temp_path.parent.with_name(f"{temp_path.parent.name}.blend")


def remove_temp_folder(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    for ending in (".blend", ".blend@"):  # Blender saves under the second name first.
        with suppress(OSError):
            folder.with_name(folder.name + ending).unlink()


@contextmanager
def _temporary(path: Path) -> Iterator[Path]:
    """Give the file's name in a hidden folder beside it, so that the final move stays on one disk."""
    if path.name in ("", ".."):
        raise KinemimeError(f"Cannot write {path}: it is a folder. Give a file name.")
    if "\0" in str(path):
        raise KinemimeError(f"Cannot write {path}: no file's name can hold that character. Choose another.")
    for file in (path, *backups(path)):
        inputs.announce(file)
    real = _real(path)
    # Not tempfile: on Windows it tries a forbidden folder for ever, and its files keep owner-only rights.
    folder = real.absolute().parent / f"{_temp_prefix(real)}-{uuid.uuid4().hex[:8]}"
    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            if not stat.S_ISREG(mode := real.stat().st_mode):
                kind = "a folder" if stat.S_ISDIR(mode) else "a device or a pipe"
                raise KinemimeError(f"Cannot write {path}: it is {kind}. Give a file name.")
        real.parent.mkdir(parents=True, exist_ok=True)
        with stopping.tidily():
            try:
                temp_folders.add(folder)
                folder.mkdir(0o700 if os.name == "posix" else 0o777)
                yield folder / path.name
            finally:
                remove_temp_folder(folder)
                temp_folders.discard(folder)
    except OSError as error:
        cause = "part of that path is a file" if isinstance(error, FileExistsError) else error.strerror or error
        raise KinemimeError(f"Cannot write {path}: {cause}. Choose another place, or make room there.") from error


def check_writable(path: Path) -> None:
    """Refuse, before any long work, a path that `written_whole` would fail on. Missing folders are made."""
    with _temporary(path) as temp_path:
        temp_path.touch()
        if path.exists() and not os.access(path, os.W_OK):
            raise KinemimeError(f"Cannot write {path}: it is read-only. Choose another name.")


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a path to write to. It takes the place of `path` only if the block ends without an error."""
    with inputs.guarded(), _temporary(path) as temp_path:
        yield temp_path
        # Or a power cut could leave the name without its bytes. A network disk may only now say that it is full.
        with temp_path.open("r+b") as file:
            os.fsync(file.fileno())
        if watcher := before_replacing.get():
            watcher(path, temp_path)
        if (real := _real(path)).exists():
            _copy_rights(real, temp_path)
        for backup in backups(path):
            _keep(real, temp_path.with_name(f"{temp_path.name}1"), backup)
        temp_path.replace(real)
        inputs.withdraw(path)


def _copy_rights(old: Path, new: Path) -> None:
    """Copy owner and permissions, as far as allowed. On Windows they come from the folder."""
    if sys.platform == "win32":
        return
    facts = old.stat()
    for owners in ((-1, facts.st_gid), (facts.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, *owners)
    with suppress(OSError):
        shutil.copystat(old, new)  # With its access control list.
    with suppress(OSError):
        os.utime(new)
        is_same_group = new.stat().st_gid == facts.st_gid  # Another group gets no more than everybody.
        new.chmod(facts.st_mode & (0o777 if is_same_group else 0o707 | (facts.st_mode & 0o7) << 3))


def _keep(file: Path, temp_path: Path, backup: Path) -> None:
    """Make the backup. The file never leaves its place, so a kill cannot lose it."""
    try:
        temp_path.hardlink_to(file)
    except OSError:  # Not every disk has them.
        shutil.copy2(file, temp_path)
    temp_path.replace(backup)


def sweep(paths: Iterable[Path]) -> None:
    """Remove what a killed process left while writing these files. Other files' folders may be in use."""
    prefixes: dict[Path, set[str]] = {}
    for path in map(_real, paths):
        prefixes.setdefault(path.parent, set()).add(_temp_prefix(path))
    for folder, ours in prefixes.items():
        with suppress(OSError):
            for left in [each for each in folder.glob(".kinemime-*") if each.name.rpartition("-")[0] in ours]:
                if left.is_dir():
                    shutil.rmtree(left, ignore_errors=True)
                else:
                    left.unlink()
