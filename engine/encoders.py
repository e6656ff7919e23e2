"""Opens a text encoder of whichever kind a path holds."""

from pathlib import Path

from . import llama_file, minilm
from .gguf_file import read_gguf
from .llama import LlamaEncoder

TextEncoder = LlamaEncoder | minilm.MiniLMEncoder


def load_encoder(path: Path) -> TextEncoder:
    """A split bundle opens by its folder, or by any one of its weight files."""
    if path.is_dir():
        return llama_file.load_bundle(path)
    file = read_gguf(path, llama_file.WHOLE, llama_file.PART, minilm.ARCHITECTURE)
    architecture = file.setting("general.architecture", str)
    if architecture == llama_file.PART:
        return llama_file.load_bundle(path.parent)
    return llama_file.load_whole(file) if architecture == llama_file.WHOLE else minilm.MiniLMEncoder(file)
