"""Read a folder of captioned motion on SOMA's 30 joints: `clips.json` and one `.xz` stream per source."""

import json
import lzma
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from ...motion.clip import Clip
from ...motion.rotations import Array, from_rotation_vectors
from .edits import make_clip

CHANNELS = 93
METRES_PER_STEP = 0.001
RADIANS_PER_STEP = 0.0015


@dataclass(frozen=True, eq=False)
class Recording:
    """One captioned stretch of a source. Its motion is decoded when first asked for."""

    stream: Path
    start: int
    frames: int
    action: str
    sentences: tuple[str, ...]
    phrase: str
    split: str  # "train" or "test"
    prop: bool = False  # The body rests on something above the floor.

    @cached_property
    def clip(self) -> Clip:
        steps = _decode(self.stream)[self.start : self.start + self.frames]
        root = steps[:, :3] * METRES_PER_STEP
        root[:, ::2] -= root[0, ::2].copy()
        return make_clip(from_rotation_vectors(steps[:, 3:].reshape(self.frames, -1, 3) * RADIANS_PER_STEP), root)


@cache
def _decode(stream: Path) -> Array:
    """Undo the zigzag code and the two differences along time, to [frames, CHANNELS] integers."""
    low, high = np.frombuffer(lzma.decompress(stream.read_bytes()), np.uint8).reshape(2, CHANNELS, -1)
    zigzag = low | high.astype(np.uint16) << 8
    differences = (zigzag >> 1).view(np.int16) ^ -(zigzag & 1).view(np.int16)
    return np.ascontiguousarray(differences.cumsum(1, dtype=np.int16).cumsum(1, dtype=np.int16).T)


@cache
def recordings(folder: Path, split: str | None = None) -> list[Recording]:
    """List one split, or both. The streams are unpacked at once, so that forked workers share them."""
    listed = [
        Recording(
            folder / f"{row['source']}.xz",
            row["start"],
            row["frames"],
            row["action"],
            tuple(row["prompts"][:2]),
            row["prompts"][2],
            row["split"],
            row.get("prop", False),
        )
        for row in json.loads((folder / "clips.json").read_bytes())
        if split in (None, row["split"])
    ]
    for recording in listed:
        _decode(recording.stream)
    return listed
