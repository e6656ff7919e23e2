"""Fetches a model's files from Hugging Face, or from the mirror in HF_ENDPOINT: resumed, checked, and whole."""

import hashlib
import os
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from urllib.parse import urlsplit

import requests

from ..errors import KinemimeError
from ..files import parse_json
from ..progress import Job, Progress
from .catalogue import Model, RemoteFile

_PIECE = 1 << 18  # Small enough that cancelling is quick on a slow line.
_TIMEOUT = 30
_MOST_SMALL_FILE = 1 << 24  # For a file of no stated size.
_WITHDRAWN = "The repository may have been emptied: choose another model, or use a copy that you already have."


def sha256_of(path: Path, label: str) -> Job[str]:
    digest, size = hashlib.sha256(), path.stat().st_size
    with path.open("rb") as file:
        while piece := file.read(1 << 23):
            digest.update(piece)
            yield Progress(label, file.tell(), size, in_bytes=True)
    return digest.hexdigest()


def _is_pinned(size: int, sha256: object) -> bool:
    return size > 0 and isinstance(sha256, str) and len(sha256) == 64


class Repository:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._endpoint = (os.environ.get("HF_ENDPOINT") or "https://huggingface.co").rstrip("/")
        try:
            self._page = f"{model.repository} at {urlsplit(self._endpoint).hostname}"
        except ValueError:
            raise KinemimeError("HF_ENDPOINT is no web address. Correct it, or unset it.") from None

    def files(self) -> list[RemoteFile]:
        """The model's files, each large one with its size and hash."""
        unpinned = [file for file in self._model.downloads if file.size and not file.sha256]
        if not unpinned:
            return list(self._model.downloads)
        with self._open("MANIFEST.json", 0) as response:
            try:
                text = bytes(islice(chain.from_iterable(response.iter_content(_PIECE)), _MOST_SMALL_FILE))
                self._refuse_stand_ins("MANIFEST.json", text)
                # Whole paths: tokenizer.gguf is listed a second time, in the folder of the split bundle.
                listed = {each["path"]: (int(each["bytes"]), each["sha256"]) for each in parse_json(text)["files"]}
            except (ValueError, KeyError, TypeError, OverflowError, requests.RequestException) as error:
                raise KinemimeError(f"The manifest of {self._page} cannot be read. Try again later.") from error
        if missing := [file.path for file in unpinned if not _is_pinned(*listed.get(file.path, (0, "")))]:
            raise KinemimeError(f"The manifest of {self._page} does not list {missing[0]}. {_WITHDRAWN}")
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
        if not file.size or path.stat().st_size < file.size:
            yield from self._receive(file, path)
        found = yield from sha256_of(path, f"Checking {path.name}")
        if file.sha256 and found != file.sha256:
            path.unlink()
            raise KinemimeError(
                f"{file.path} from {self._page} is not the published file: its SHA-256 differs. It was deleted;"
                " download it again."
            )
        return found

    def _receive(self, file: RemoteFile, path: Path) -> Job[None]:
        with self._open(file.path, path.stat().st_size) as response:
            resumed = response.status_code == 206
            pieces = response.iter_content(_PIECE)
            try:
                piece = next(pieces, b"")
                if not resumed:
                    self._refuse_stand_ins(file.path, piece)
                with path.open("ab" if resumed else "wb") as target:
                    while piece and target.tell() <= (file.size or _MOST_SMALL_FILE):
                        target.write(piece)
                        yield Progress(f"Downloading {path.name}", target.tell(), file.size, in_bytes=True)
                        piece = next(pieces, b"")
            except requests.RequestException as error:
                raise self._dropped(file) from error
        if path.stat().st_size > (file.size or _MOST_SMALL_FILE):
            path.unlink()
            raise KinemimeError(f"{file.path} from {self._page} is larger than the published file. Try again later.")
        if path.stat().st_size < max(file.size, 1):
            raise self._dropped(file)

    def _dropped(self, file: RemoteFile) -> KinemimeError:
        return KinemimeError(
            f"The connection was dropped during {file.path}. Download again: it goes on where it stopped."
        )

    def _open(self, path: str, start: int) -> requests.Response:
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        if token := os.environ.get("HF_TOKEN", "").strip():
            if not (token.isascii() and token.isprintable()):
                raise KinemimeError("HF_TOKEN holds characters that no token has. Copy it again.")
            headers["Authorization"] = f"Bearer {token}"  # requests drops it when a redirect leads to another host.
        address = f"{self._endpoint}/{self._model.repository}/resolve/{self._model.revision}/{path}"
        try:
            response = requests.get(address, headers=headers, stream=True, timeout=_TIMEOUT)
        except requests.RequestException as error:
            # Only the error's kind: its text can hold a signed address or a proxy's password.
            raise KinemimeError(
                f"Cannot reach {self._page} ({type(error).__name__}). Check the connection, the proxy and HF_ENDPOINT."
            ) from None
        if response.status_code in (200, 206):
            return response
        response.close()
        if response.status_code in (401, 403):
            raise KinemimeError(
                f"{self._page} is gated or private. Accept its licence on its page, and set HF_TOKEN to a token of"
                " that account. If you have the files already, choose Use Existing Folder, or run: kinemime models use"
                " FOLDER"
            )
        if response.status_code in (404, 410):
            raise KinemimeError(f"{self._page} has no {path}. {_WITHDRAWN}")
        raise KinemimeError(f"{self._page} answered with status {response.status_code} for {path}. Try again later.")

    def _refuse_stand_ins(self, path: str, start: bytes) -> None:
        if start.startswith(b"version https://git-lfs"):
            raise KinemimeError(
                f"{self._page} sent a Git LFS pointer in place of {path}. Set HF_ENDPOINT to a mirror that holds the"
                " files themselves, or unset it."
            )
        if start[:256].lstrip().lower().startswith((b"<!doctype html", b"<html")):
            raise KinemimeError(
                f"{self._page} sent a web page in place of {path}. A proxy or the network may want you to sign in:"
                " open any site in a browser, then try again."
            )
