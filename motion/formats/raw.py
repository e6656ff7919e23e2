"""kimodo.cpp's result: a folder of two files of bare little-endian floats, at 30 frames a second."""

from pathlib import Path

import numpy as np

from ...files import read_bytes, written_whole
from ..clip import Clip
from ..retime import resample
from ..rotations import to_quaternions
from ..skeleton import BUILT_IN, built_in, table
from .parts import FPS, MOST_BYTES, Unreadable, assemble, check_counts, finite, unit_rotations

_NAMES = ("local_rotations_xyzw.f32", "root_positions.f32")


def files(path: Path) -> list[Path]:
    """Return the two files, given their folder or one of them."""
    return [(path.parent if path.name in _NAMES else path) / name for name in _NAMES]


def read(path: Path) -> Clip:
    if not all(file.is_file() for file in files(path)):
        raise Unreadable(f"a kimodo.cpp clip is a folder with {' and '.join(_NAMES)}. Give that folder, or a clip file")
    turns, places = (read_bytes(file, MOST_BYTES) for file in files(path))
    frames = len(places) // 12
    skeleton = next((s for s in map(built_in, BUILT_IN) if len(turns) == 16 * frames * len(s)), None)
    if skeleton is None or len(places) % 12:
        raise Unreadable(
            f"{len(turns)} bytes of rotations and {len(places)} of positions fit no skeleton (22, 30, 34 or 77 "
            "joints). One file is cut short or from another clip: copy both again"
        )
    check_counts(frames, len(skeleton))
    root = finite(np.frombuffer(places, "<f4").reshape(frames, 3), _NAMES[1])
    quaternions = finite(np.frombuffer(turns, "<f4").reshape(frames, len(skeleton), 4), _NAMES[0])
    return assemble(skeleton, unit_rotations(quaternions), root)


def write(clip: Clip, path: Path) -> None:
    clip = resample(clip, FPS)
    rotations = clip.rotations
    if clip.skeleton is built_in("soma77"):  # kimodo.cpp knows only the 30.
        rotations = rotations[:, table("soma30")["to_soma77"]]
    turns, places = files(path)
    with written_whole(turns) as temp_turns, written_whole(places) as temp_places:
        temp_turns.write_bytes(to_quaternions(rotations).astype("<f4").tobytes())
        temp_places.write_bytes(clip.root_positions.astype("<f4").tobytes())
