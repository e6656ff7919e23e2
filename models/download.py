"""Downloads a model's files. Downloads resume, and are checked against their hashes."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import requests
from urllib3.exceptions import SSLError

from ..errors import KinemimeError
from ..files import parse_json
from ..progress import Job, Progress
from .catalogue import Model, RemoteFile
from .hub import RESUMES, WITHDRAWN, Hub
from .retries import PassingError, persistently

_PIECE = 1 << 16  # Small enough that cancelling is quick on a slow line.
_MOST_SMALL_FILE = 1 << 24  # For a file of no stated size.
_FIRST_BYTE = re.compile(r"bytes (\d{1,18})-")  # In Content-Range.


def sha256_of(path: Path, label: str) -> Job[str]:
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file:
        while piece := file.read(1 << 23):
            digest.update(piece)
            yield Progress(label, file.tell(), size, in_bytes=True)
    return digest.hexdigest()


def _is_pinned(size: int, sha256: object) -> bool:
    return size > 0 and isinstance(sha256, str) and len(sha256) == 64


def _dropped(name: str) -> PassingError:
    return PassingError(f"The connection was dropped during {name}", f"Download again: {RESUMES}")


class Repository:
    """The constructor checks that downloading is allowed."""

    def __init__(self, model: Model) -> None:
        self._model, self._hub = model, Hub(model)
        self._hub.check_allowed()
        self._gained = 0  # Bytes that were added to the large files.

    def files(self) -> Job[list[RemoteFile]]:
        """The model's files, each large one with its size and hash."""
        unpinned, page = [file for file in self._model.downloads if file.size and not file.sha256], self._hub.page
        if not unpinned:
            return list(self._model.downloads)
        text = yield from self._small_file("MANIFEST.json")
        try:
            # Whole paths: tokenizer.gguf is listed a second time, in the folder of the split bundle.
            listed = {each["path"]: (int(each["bytes"]), each["sha256"]) for each in parse_json(text)["files"]}
        except (ValueError, KeyError, TypeError, OverflowError) as error:
            raise KinemimeError(f"The manifest of {page} cannot be read. Try again later.") from error
        if missing := [file.path for file in unpinned if not _is_pinned(*listed.get(file.path, (0, "")))]:
            raise KinemimeError(f"The manifest of {page} does not list {missing[0]}. {WITHDRAWN}")
        return [
            replace(file, size=listed[file.path][0], sha256=listed[file.path][1]) if file in unpinned else file
            for file in self._model.downloads
        ]

    def fetch(self, file: RemoteFile, path: Path) -> Job[str]:
        """Complete the file at `path`, keeping what an earlier try left there, and return its hash."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
        if not file.size or path.stat().st_size > file.size:
            path.write_bytes(b"")
        inherited = path.stat().st_size
        if not file.size:
            path.write_bytes((yield from self._small_file(file.path)))
        elif inherited < file.size:
            yield from persistently(lambda: self._receive(file, path), lambda: self._gained)
        found = yield from sha256_of(path, f"Checking {path.name}")
        if not file.sha256 or found == file.sha256:
            return found
        path.unlink()
        if inherited:  # It may be of another revision, or a power cut may have spoilt it.
            return (yield from self.fetch(file, path))
        raise KinemimeError(
            f"{file.path} from {self._hub.page} is not the published file: its SHA-256 differs. It was deleted;"
            " download it again."
        )

    def _small_file(self, name: str) -> Job[bytes]:
        def attempt() -> Job[bytes]:
            content = bytearray()
            with self._hub.open(name) as response:
                for piece in self._pieces(response, name):
                    if content:
                        yield Progress(f"Downloading {name}", len(content), 0, in_bytes=True)
                    content += piece
                    if len(content) > _MOST_SMALL_FILE:
                        raise self._misfit(name, "larger")
            if not content:
                raise _dropped(name)
            return bytes(content)

        return persistently(attempt, lambda: self._gained)

    def _receive(self, file: RemoteFile, path: Path) -> Job[None]:
        """Only ever append, so that a bad reply cannot destroy what has been downloaded."""
        held = path.stat().st_size
        with self._hub.open(file.path, held) as response, path.open("ab") as target:
            if response.status_code == 416:
                raise self._misfit(file.path, "smaller")
            place = 0  # A server that cannot resume sends it all again.
            if response.status_code == 206:
                stated = _FIRST_BYTE.match(response.headers.get("Content-Range", ""))
                place = int(stated[1]) if stated else held
            if place > held:
                raise _dropped(file.path)
            length = None if "Content-Encoding" in response.headers else response.raw.length_remaining
            end = file.size if length is None else place + length
            for piece in self._pieces(response, file.path):
                if max(end, place + len(piece)) > file.size:
                    raise self._misfit(file.path, "larger")
                if end < file.size and response.status_code == 200:
                    raise self._misfit(file.path, "smaller")
                self._gained += target.write(piece[max(held - place, 0) :])
                place += len(piece)
                yield Progress(f"Downloading {path.name}", place, file.size, in_bytes=True)
        if place < file.size:
            raise _dropped(file.path)

    def _pieces(self, response: requests.Response, name: str) -> Iterator[bytes]:
        # Else urllib3 2 throws away the last piece before a drop. Version 1, in Blender 4.2, never checks the length.
        response.raw.enforce_content_length = False
        try:
            for number, piece in enumerate(response.iter_content(_PIECE)):
                if number == 0 and response.status_code == 200:
                    self._refuse_stand_ins(name, piece)
                self._hub.check_allowed()
                yield piece
        except (requests.RequestException, SSLError):  # Blender 4.2's requests lets the second through.
            raise _dropped(name) from None
        if response.raw.length_remaining:
            raise _dropped(name)

    def _misfit(self, name: str, how: str) -> KinemimeError:
        return KinemimeError(f"{name} from {self._hub.page} is {how} than the published file. Try again later.")

    def _refuse_stand_ins(self, name: str, start: bytes) -> None:
        if start.startswith(b"version https://git-lfs"):
            raise KinemimeError(
                f"{self._hub.page} sent a Git LFS pointer in place of {name}. Set HF_ENDPOINT to a mirror that holds"
                " the files themselves, or unset it."
            )
        if start[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise KinemimeError(
                f"{self._hub.page} sent a web page in place of {name}. A proxy or the network may want you to sign in:"
                " open any site in a browser, then try again."
            )
