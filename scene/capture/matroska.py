"""Reads the settings of a Matroska or WebM file's video track."""

import struct
from collections.abc import Iterator

WIDTH, HEIGHT, SHOWN_WIDTH, SHOWN_HEIGHT, YAW, ROLL = 0xB0, 0xBA, 0x54B0, 0x54BA, 0x7673, 0x7675
_TO_VIDEO = 0x18538067, 0x1654AE6B, 0xAE, 0xE0  # Segment, Tracks, TrackEntry, Video.
_PROJECTION = 0x7670


def video_settings(start: bytes) -> dict[int, float]:
    """By their element's number, from the start of a file. Other kinds of file have none."""
    found = [start] if start.startswith(b"\x1a\x45\xdf\xa3") else []
    for wanted in _TO_VIDEO:
        found = [data for parent in found for kind, data in _elements(parent) if kind == wanted]
    video = dict(_elements(found[0])) if found else {}
    angles = {
        kind: struct.unpack(">f" if len(data) == 4 else ">d", data)[0]
        for kind, data in _elements(video.get(_PROJECTION, b""))
        if kind in (YAW, ROLL) and len(data) in (4, 8)
    }
    sizes = {kind: int.from_bytes(data[:8]) for kind, data in video.items()}
    return sizes | {kind: angle for kind, angle in angles.items() if abs(angle) <= 180}


def _elements(data: bytes) -> Iterator[tuple[int, bytes]]:
    """An element's number and its size each tell their own length, by their leading zero bits."""
    at = 0
    while (middle := at + 9 - int.from_bytes(data[at : at + 1]).bit_length()) < len(data) and data[at]:
        length = 9 - data[middle].bit_length()
        start = middle + length
        end = start + int.from_bytes(data[middle:start]) % (1 << 7 * length)
        yield int.from_bytes(data[at:middle]), data[start:end]
        at = end
