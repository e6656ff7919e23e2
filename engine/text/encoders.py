"""Opens a text encoder of whichever kind a path holds."""

import hashlib
import os
from pathlib import Path

from ..weights.gguf_file import read_gguf
from ..weights.tensors import unreadable
from . import llama_file, minilm
from .llama import LlamaEncoder

TextEncoder = LlamaEncoder | minilm.MiniLMEncoder
_BUNDLE = ("embedding.gguf", "final-norm.gguf", "layer-[0-9][0-9].gguf")


def load_encoder(path: Path) -> TextEncoder:
    """A split bundle opens by its folder, or by any one of its weight files."""
    if path.is_dir():
        return llama_file.load_bundle(path)
    file = read_gguf(path, llama_file.WHOLE, llama_file.PART, minilm.ARCHITECTURE)
    architecture = file.setting("general.architecture", str)
    if architecture == llama_file.PART:
        return llama_file.load_bundle(path.parent)
    return llama_file.load_whole(file) if architecture == llama_file.WHOLE else minilm.MiniLMEncoder(file)


def fingerprint(path: Path) -> str:
    """Tell encoders apart without opening them: by the size, the time and a few samples of each of their files."""
    folder, digest = path if path.is_dir() else path.parent, hashlib.sha256()
    beside = sorted(file for pattern in (*_BUNDLE, "tokenizer.gguf") for file in folder.glob(pattern))
    for each in beside if path == folder else [path, *beside]:
        try:
            with each.open("rb", buffering=0) as file:
                status = os.fstat(file.fileno())
                digest.update(f"{status.st_size} {status.st_mtime_ns}".encode())
                for quarter in range(5):
                    file.seek(max(status.st_size - 4096, 0) * quarter // 4)
                    digest.update(file.read(4096))
        except OSError as error:
            raise unreadable(each, error) from error
    return digest.hexdigest()
