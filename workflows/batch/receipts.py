"""What has been baked, and from what. Each output has a receipt of its own, so workers and shards need no lock."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ...errors import KinemimeError, Problem
from ...files import before_replacing, written_whole
from ...models import catalogue, store
from .batch_jobs import OutputFile, files_in, key_of

FOLDER = ".kinemime"
VERSION = 1
_LARGE, _SAMPLES = 2**28, 64  # A file of more bytes is known by its size and this many pieces.
_DAMAGE = (OSError, ValueError, LookupError, TypeError, RecursionError)
Made = dict[str, list[str]]  # By a file's name: the hashes of what the batch wrote there.


def place(target: OutputFile) -> Path:
    path = Path(target.path)
    return (path.parent if target.is_kept else path.parent / FOLDER) / f"{path.name}.json"


def own_files(target: OutputFile) -> list[Path]:
    return [*target.output().files, place(target)]


@contextmanager
def writing(target: OutputFile) -> Iterator[dict[str, Any]]:
    """Write the output in the block, and fill in the receipt. No file of the user's is replaced meanwhile.

    Each file's hash is stored before the file appears, so that after a kill it is still known as the batch's own.
    """
    path, made, written = Path(target.path), _made(target), Made()

    def record(file: Path, temp_path: Path) -> None:
        # Unity rewrites a .meta file on import, so the export merges its settings into that.
        if target.is_kept or file.parent != path.parent or file.suffix == ".meta":
            return
        if reason := _objection(target, file, made):  # It may have been saved while the batch ran.
            raise KinemimeError(reason)
        written[file.name] = [hash_of(temp_path)]
        made[file.name] = made.get(file.name, []) + written[file.name]
        _store(target, {"made": made, "default_model": target.default_model})

    if reason := objection(target):
        raise KinemimeError(reason)
    contents: dict[str, Any] = {}
    token = before_replacing.set(record)
    try:
        yield contents
    finally:
        before_replacing.reset(token)
    facts = {"digest": target.digest, "status": status(path), "hash": hash_of(path), "links": target.links}
    own = {"files": list(written), "made": made | written, "default_model": target.default_model}
    _store(target, {**facts, **own, **contents})


def objection(target: OutputFile) -> str:
    """Why the output must not be written now, if it would replace the user's work."""
    if target.is_kept or target.is_forced:
        return ""
    files, made = target.output().files, _made(target)
    return next(filter(None, (_objection(target, file, made) for file in files)), "")


def _objection(target: OutputFile, file: Path, made: Made) -> str:
    known = made.get(file.name)
    try:
        if target.is_forced or not file.is_file() or not file.stat().st_size or hash_of(file) in (known or ()):
            return ""
    except OSError as error:
        return Problem("{} is kept, since it cannot be read: {}. Move it away, or use {--force}.", file, error.strerror)
    cause = "it has changed since it was baked" if known else "no batch is known to have made it"
    return Problem(
        "{} is kept, since {}. Move it away, choose another output, or replace it with the {--force} option.",
        file,
        cause,
    )


def _made(target: OutputFile) -> Made:
    with suppress(*_DAMAGE):
        receipt = json.loads(place(target).read_bytes())
        if "made" in receipt:
            return {name: list(receipt["made"][name]) for name in receipt["made"]}
        # The first receipts have one hash, which vouches for the files beside the output too.
        path, files = Path(target.path), list(filter(os.path.exists, target.output().files))
        if os.path.exists(path) and hash_of(path) != receipt["hash"]:
            return {file.name: [receipt["hash"]] for file in files}
        return {file.name: [hash_of(file)] for file in files}
    return {}


def _store(target: OutputFile, contents: dict[str, Any]) -> None:
    with written_whole(place(target)) as temp_path:
        temp_path.write_text(json.dumps({"version": VERSION} | contents), "utf-8")


def read(target: OutputFile) -> dict[str, Any] | None:
    """Return the receipt, if the output is there and was made from what the job now says."""
    with suppress(*_DAMAGE):
        receipt = json.loads(place(target).read_bytes())
        is_current = (receipt["version"], receipt["digest"]) == (VERSION, target.digest)
        path = Path(target.path)
        files = {*target.output().files, *map(path.with_name, receipt.get("files", ()))}
        if is_current and isinstance(receipt["report"]["warnings"], list) and all(map(Path.exists, files)):
            # A copy of the folder has other times.
            is_edited = status(path) != receipt["status"] and hash_of(path) != receipt["hash"]
            if not is_edited or (not target.is_kept and path.stat().st_size):
                return dict(receipt) | {"is_edited": is_edited}
    return None


def default_model(target: OutputFile) -> str:
    """The model that baked the output, if that is still there and the job named none."""
    with suppress(*_DAMAGE):
        Path(target.path).stat()
        receipt = json.loads(place(target).read_bytes())
        if "default_model" in receipt:
            return str(receipt["default_model"])
        if (name := receipt["report"]["model"]) in (catalogue.RECOMMENDED.name, catalogue.SAM3D_BODY.name):
            return str(name)  # The first receipts do not say, but these were the defaults.
    return ""


def amend(target: OutputFile, contents: dict[str, Any]) -> None:
    """A folder that cannot be written keeps the receipt that it has."""
    with suppress(KinemimeError, *_DAMAGE):
        _store(target, json.loads(place(target).read_bytes()) | contents)


def expire(target: OutputFile) -> None:
    """The output is to be baked again, but stays known as the batch's own."""
    amend(target, {"digest": None, "default_model": target.default_model})


class Digests:
    """Files count by their contents, so a project can be moved, or checked out afresh."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def of(self, values: dict[str, Any], *more: object) -> str:
        files = files_in(values)
        if values.get("model") in catalogue.MODELS:
            files["model"] = str(store.locate(catalogue.MODELS[values["model"]]) or "?")
        plain = values | dict.fromkeys(map(key_of, files)) | {key: self.of_file(file) for key, file in files.items()}
        # Where a clip is made does not change it by more than rounding.
        settings = {key: value for key, value in plain.items() if key not in ("device", "threads")}
        return hashlib.sha256(json.dumps([settings, more], sort_keys=True).encode()).hexdigest()

    def of_file(self, file: str) -> str:
        if file not in self._known:
            self._known[file] = ""
            with suppress(OSError):  # The check names the cause.
                self._known[file] = hash_of(Path(file))
        return self._known[file]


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


def hash_of(path: Path) -> str:
    digest = hashlib.sha256()
    for part in parts(path):
        size = part.stat().st_size
        digest.update(str(size).encode())
        with part.open("rb") as file:
            for start in range(0, size, 2**20 if size <= _LARGE else size // _SAMPLES):
                file.seek(start)
                digest.update(file.read(2**20))
    return digest.hexdigest()
