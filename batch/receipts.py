"""What has been baked, and from what. Each output has a receipt of its own, so workers and shards need no lock."""

import glob
import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..files import written_whole
from ..models import catalogue, store
from .orders import Target, files_in

FOLDER = ".kinemime"
VERSION = 1
_LARGE, _SAMPLES = 2**28, 64  # A file of more bytes is known by its size and this many pieces.


def place(target: Target) -> Path:
    path = Path(target.path)
    return (path.parent if target.is_kept else path.parent / FOLDER) / f"{path.name}.json"


def own_files(target: Target) -> list[Path]:
    return [*target.output().files, place(target)]


def write(target: Target, contents: dict[str, Any]) -> None:
    """Comes after the output, so that a kill between the two costs only that job."""
    path = Path(target.path)
    facts = {"version": VERSION, "digest": target.digest, "status": status(path), "hash": _hash(path)}
    with written_whole(place(target)) as draft:
        draft.write_text(json.dumps(facts | contents), "utf-8")


def read(target: Target) -> dict[str, Any] | None:
    """Return the receipt, if the output is whole and was made from what the job now says."""
    path = Path(target.path)
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):  # Baking again mends a bad one.
        receipt = json.loads(place(target).read_bytes())
        is_current = (receipt["version"], receipt["digest"]) == (VERSION, target.digest)
        if (
            is_current
            and isinstance(receipt["report"]["warnings"], list)
            and all(map(Path.exists, target.output().files))
        ):
            # A copy of the folder has other times.
            return dict(receipt) if status(path) == receipt["status"] or _hash(path) == receipt["hash"] else None
    return None


def discard(target: Target) -> None:
    with suppress(OSError):
        place(target).unlink()


class Digests:
    """Files count by their contents, so a project can be moved, or checked out afresh."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def of(self, values: dict[str, Any], *more: object) -> str:
        files = files_in(values)
        if values.get("model") in catalogue.MODELS:
            files["model"] = str(store.locate(catalogue.MODELS[values["model"]]) or "?")
        for file in files.values():
            if file not in self._known:
                self._known[file] = ""
                with suppress(OSError):  # The check names the cause.
                    self._known[file] = _hash(Path(file))
        plain = values | {key: self._known[file] for key, file in files.items()}
        # Where a clip is made does not change it by more than rounding.
        settings = {key: value for key, value in plain.items() if key not in ("device", "threads")}
        return hashlib.sha256(json.dumps([settings, more], sort_keys=True).encode()).hexdigest()


def parts(path: Path) -> list[Path]:
    """The file, those of a folder, or those of an image sequence such as f_####.png."""
    with suppress(OSError, UnicodeEncodeError):
        if not path.exists():
            return sorted(path.parent.glob(re.sub("#+", "[0-9]*", glob.escape(path.name))))
        inside = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else []
        return inside or [path]
    return []


def status(path: Path) -> list[int]:
    facts = path.stat()
    return [facts.st_size, facts.st_mtime_ns]


def _hash(path: Path) -> str:
    digest = hashlib.sha256()
    for part in parts(path):
        size = part.stat().st_size
        digest.update(str(size).encode())
        with part.open("rb") as file:
            for start in range(0, size, 2**20 if size <= _LARGE else size // _SAMPLES):
                file.seek(start)
                digest.update(file.read(2**20))
    return digest.hexdigest()
