"""How an MP4 or QuickTime file asks for its picture to be mirrored and turned."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple


class Orientation(NamedTuple):
    turns: int = 0  # Clockwise quarter turns.
    is_mirrored: bool = False  # Top and bottom change places, before the turns.


def read(path: Path) -> Orientation:
    """The video track's matrix applies first, and then the whole movie's. Other kinds of file ask for nothing."""
    size = path.stat().st_size
    with path.open("rb") as file:
        # Whatever their version, both headers have their matrix at a fixed distance from their end.
        tracks = _endings(file, size, (b"moov", b"trak", b"tkhd"), 11)
        track = next((_of_matrix(each) for each in tracks if each[9]), Orientation())  # Sound has no width.
        movie = next(map(_of_matrix, _endings(file, size, (b"moov", b"mvhd"), 16)), Orientation())
    turns = movie.turns + (-track.turns if movie.is_mirrored else track.turns)
    return Orientation(turns % 4, track.is_mirrored != movie.is_mirrored)


def _of_matrix(matrix: tuple[int, ...]) -> Orientation:
    """A step to the right becomes (a, b), and one downwards (c, d)."""
    a, b, _, c, d = matrix[:5]
    return Orientation((1 if b > 0 else 3) if abs(b) > abs(a) else 2 * (a < 0), a * d < b * c)


def _endings(file: BinaryIO, size: int, kinds: tuple[bytes, ...], count: int) -> Iterator[tuple[int, ...]]:
    """The last `count` numbers of each such box."""
    file.seek(0)
    for end in _boxes(file, size, kinds):
        if end - file.tell() >= 4 * count:
            file.seek(end - 4 * count)
            yield struct.unpack(f">{count}i", file.read(4 * count))


def _boxes(file: BinaryIO, end: int, kinds: tuple[bytes, ...]) -> Iterator[int]:
    """Stand at the contents of each box that these kinds lead to, and yield where it ends."""
    while (start := file.tell()) + 16 <= end:
        size, kind, long_size = struct.unpack(">I4sQ", file.read(16))
        file.seek(start + (16 if size == 1 else 8))
        size = {0: end - start, 1: long_size}.get(size, size)
        if not 8 <= size <= end - start:
            return
        if kind == kinds[0]:
            yield from _boxes(file, start + size, kinds[1:]) if kinds[1:] else [start + size]
        file.seek(start + size)
