"""How a video file asks for its picture to be stretched, mirrored and turned."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from . import matroska

_START = 1 << 18  # Bytes in which a file's header is sought.
_MPEG_SHAPES = {2: 4 / 3, 3: 16 / 9, 4: 2.21}


class Orientation(NamedTuple):
    turns: int = 0  # Clockwise quarter turns.
    is_mirrored: bool = False  # Top and bottom change places, before the turns.


def read(path: Path) -> Orientation:
    """In MP4 and QuickTime the video track's matrix applies first, and then the whole movie's."""
    size = path.stat().st_size
    with path.open("rb") as file:
        if video := matroska.video_settings(file.read(_START)):  # A half yaw mirrors, and then the roll turns left.
            is_mirrored = abs(video.get(matroska.YAW, 0)) == 180
            return Orientation((2 * is_mirrored - round(video.get(matroska.ROLL, 0) / 90)) % 4, is_mirrored)
        # Whatever their version, both headers have their matrix at a fixed distance from their end.
        tracks = _endings(file, size, (b"moov", b"trak", b"tkhd"), 11)
        track = next((_of_matrix(each) for each in tracks if each[9]), Orientation())  # Sound has no width.
        movie = next(map(_of_matrix, _endings(file, size, (b"moov", b"mvhd"), 16)), Orientation())
    turns = movie.turns + (-track.turns if movie.is_mirrored else track.turns)
    return Orientation(turns % 4, track.is_mirrored != movie.is_mirrored)


def pixel_aspect(path: Path, width: int, height: int) -> float:
    """A pixel's width over its height, in a picture of this size before it is turned. Blender takes it for 1."""
    size, ending, wide, high = path.stat().st_size, path.suffix.lower(), 1.0, 1.0
    with path.open("rb") as file:
        start = file.read(_START)
        file.seek(0)
        for end in _boxes(file, size, (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd")):
            if found := re.search(rb"\0\0\0\x10pasp(.{8})", file.read(min(end - file.tell(), _START)), re.DOTALL):
                wide, high = struct.unpack(">II", found[1])
                break
    if video := matroska.video_settings(start):
        wide, high = video.get(matroska.SHOWN_WIDTH, width) * height, video.get(matroska.SHOWN_HEIGHT, height) * width
    elif ending == ".avi" and (found := re.search(rb"vprp.{24}(..)(..)", start, re.DOTALL)):
        wide, high = int.from_bytes(found[2], "little") * height, int.from_bytes(found[1], "little") * width
    elif ending == ".ogv" and (found := re.search(rb"\x80theora.{23}(...)(...)", start, re.DOTALL)):
        wide, high = int.from_bytes(found[1]), int.from_bytes(found[2])
    elif ending in (".mpg", ".mpeg", ".mts", ".m2ts"):
        if found := re.search(rb"\0\0\x01\xb3...(.).{4,140}?\0\0\x01\xb5", start, re.DOTALL):  # MPEG-2.
            wide, high = _MPEG_SHAPES.get(found[1][0] >> 4, width / height) * height, width
        elif (width, height) == (1440, 1080):  # AVCHD has this size for 16:9 alone.
            wide, high = 4, 3
    return wide / high if high / 4 <= wide <= high * 4 and high else 1.0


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
