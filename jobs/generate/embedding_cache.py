"""Keeps the vectors of prompts in the store, so that another seed, length or constraint never runs the encoder again.

An entry is one file, named for its key. It starts with a checksum, so one that is damaged, or that another process is
still writing, counts as missing.
"""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...models import store
from ...motion.rotations import Array

_FORMAT = 1  # Part of every key. Raise it with any change to the entries, or to the vector that a prompt gives.
_MOST_ENTRIES = 5000  # 82 MB of Llama's.
_CHECKSUM = 32


@dataclass(frozen=True, eq=False)
class Embedding:
    vector: Array
    shortened: bool


_held: dict[str, Embedding] = {}  # Those that are not on disk, the oldest first.


def key_of(*parts: str | bool) -> str:
    return hashlib.sha256(json.dumps([_FORMAT, *parts]).encode()).hexdigest()[:40]


def folder() -> Path:
    return store.home() / "cache" / "embeddings"


def look_up(key: str) -> Embedding | None:
    if held := _held.get(key):
        return held
    try:
        stored = (folder() / key).read_bytes()
    except OSError:
        return None
    checksum, content = stored[:_CHECKSUM], stored[_CHECKSUM:]
    if checksum != _checksum(key, content):
        return None
    with suppress(OSError):
        os.utime(folder() / key)  # Those that were used last stay longest.
    return Embedding(np.frombuffer(content[1:], "<f4"), bool(content[0]))


def keep(entries: Mapping[str, Embedding]) -> None:
    """Where the store is read-only or full, they last as long as the process."""
    for key, entry in entries.items():
        content = bytes([entry.shortened]) + entry.vector.astype("<f4").tobytes()
        try:
            folder().mkdir(parents=True, exist_ok=True)
            (folder() / key).write_bytes(_checksum(key, content) + content)
        except OSError:
            hold(key, entry)
    with suppress(OSError):  # Another process may be trimming too.
        if len(paths := list(folder().iterdir())) > _MOST_ENTRIES:
            for path in sorted(paths, key=os.path.getmtime)[: -(_MOST_ENTRIES * 9 // 10)]:
                path.unlink()


def hold(key: str, entry: Embedding) -> None:
    _held.pop(key, None)
    _held[key] = entry
    for oldest in list(_held)[:-_MOST_ENTRIES]:
        _held.pop(oldest, None)


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()
