"""Reads the head of a GGUF file.

The `gguf` package's reader takes many seconds over a tokenizer's 400,000 strings, and trusts every count and offset.
"""

import struct
from pathlib import Path
from typing import Any

from ...errors import KinemimeError
from .tensors import I8, I32, STORAGES, MappedFile, Weight, WeightFile, damaged

_NUMBERS = {0: "B", 1: "b", 2: "H", 3: "h", 4: "I", 5: "i", 6: "f", 7: "?", 10: "Q", 11: "q", 12: "d"}
_STRING, _ARRAY = 8, 9
_MOST_NAMES = 1 << 16  # Of settings, or of tensors.
_LONGEST_NAME = 256
_MOST_ITEMS = 1 << 20  # Of an array. Llama's 280,147 merges are the most in use.
_MOST_BYTES = 1 << 25  # Of the whole header. Llama's tokenizer has a quarter of that.
_STORAGES = {storage.ggml_type: storage for storage in (*STORAGES, I8, I32)}
_LENGTH = struct.Struct("<Q")

# The name of each architecture in messages.
KINDS = {
    "kimodo-motion": "a motion model",
    "kimodo-llm2vec": "a text encoder",
    "kimodo-llm2vec-layer": "a part of a text encoder",
    "kimodo-llm2vec-tokenizer": "a tokenizer",
    "kinemime-minilm": "a text encoder",
    "kinemime-draft": "the draft photo model",
    "kinemime-hands": "the hand networks",
    "kinemime-face": "the face networks",
    "kinemime-world": "the network for motion in the world",
    "sam3d.body.dinov3.vith16plus": "SAM 3D Body's backbone",
    "sam3d.body.pose_branch": "SAM 3D Body's pose branch",
    "sam3d.mhr.lod1": "SAM 3D Body's MHR rig",
}


class _Cursor:
    def __init__(self, source: MappedFile) -> None:
        self.path, self.size, self.data, self.place = source.path, source.size, source.new_map(), 0

    def read(self, size: int) -> bytes:
        start, self.place = self.place, self.place + size
        if self.place > self.size:
            raise damaged(self.path, "is cut short, in its header")
        if self.place > _MOST_BYTES:
            raise damaged(self.path, "has a header that does not end")
        return self.data[start : self.place]

    def numbers(self, code: str, count: int = 1) -> tuple[Any, ...]:
        layout = f"<{count}{code}"
        return struct.unpack(layout, self.read(struct.calcsize(layout)))

    def length(self, most: int = _MOST_ITEMS) -> int:
        (length,) = _LENGTH.unpack(self.read(8))
        if length > most:
            raise damaged(self.path, f"claims {length} items in its header")
        return length

    def text(self, longest: int = _MOST_BYTES) -> str:
        return self.read(self.length(longest)).decode(errors="replace")

    def values(self, kind: int, count: int) -> list[Any]:
        if kind == _STRING:
            return [self.text() for _ in range(count)]
        if kind not in _NUMBERS:
            raise damaged(self.path, f"has a setting of the unknown type {kind}")
        return list(self.numbers(_NUMBERS[kind], count))

    def setting(self) -> tuple[str, Any]:
        key, (kind,) = self.text(_LONGEST_NAME), self.numbers("I")
        return key, self.values(self.numbers("I")[0], self.length()) if kind == _ARRAY else self.values(kind, 1)[0]

    def tensor(self) -> tuple[str, tuple[int, ...], int, int]:
        name, (axes,) = self.text(_LONGEST_NAME), self.numbers("I")
        if axes > 4:
            raise damaged(self.path, f"gives {name} {axes} axes")
        return name, self.numbers("Q", axes)[::-1], self.numbers("I")[0], self.numbers("Q")[0]


def read_gguf(path: Path, *architectures: str) -> WeightFile:
    """Open a file that must be of one of the architectures. The first says what the user was asked for."""
    source, wanted = MappedFile(path), KINDS[architectures[0]]
    cursor = _Cursor(source)
    if not b"GGUF".startswith(cursor.data[:4]):
        raise KinemimeError(f"{path} is not a GGUF file. Give the .gguf file of {wanted}, or download it again.")
    if (version := cursor.numbers("I", 2)[1]) not in (2, 3):
        raise KinemimeError(f"{path} is GGUF version {version}; Kinemime reads 2 and 3. Use the published file.")

    tensor_count, key_count = cursor.length(_MOST_NAMES), cursor.length(_MOST_NAMES)
    metadata = dict(cursor.setting() for _ in range(key_count))
    if (architecture := str(metadata.get("general.architecture"))) not in architectures:
        found = KINDS.get(architecture, f"a model of the architecture {architecture[:40]!r}")
        raise KinemimeError(f"{path} is {found}, not {wanted} of Kinemime. Give the .gguf file of {wanted}.")

    tensors = [cursor.tensor() for _ in range(tensor_count)]
    alignment = metadata.get("general.alignment", 32)
    if not isinstance(alignment, int) or alignment < 4 or alignment % 4:
        raise damaged(path, "has an impossible alignment")
    start, weights = -(-cursor.place // alignment) * alignment, []
    for name, shape, ggml_type, offset in tensors:
        if ggml_type not in _STORAGES:
            known = ", ".join(storage.name for storage in STORAGES)
            raise KinemimeError(f"{path} stores {name} as ggml type {ggml_type}. Use a file made of {known}.")
        if offset % alignment:
            raise damaged(path, f"puts {name} at an offset that is not aligned")
        weights.append(Weight(name, shape, _STORAGES[ggml_type], source, start + offset))
    return WeightFile(source, metadata, weights)
