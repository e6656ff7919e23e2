"""Takes the folders of the user's machine out of a binary FBX file. Blender's exporter has no option for that."""

import mmap
import struct
from pathlib import Path, PureWindowsPath
from typing import BinaryIO

_HEADER = 27  # Its last four bytes are the version.
_FILE_NODES = (b"FileName", b"Filename", b"RelativeFilename")
_FILE_PROPERTIES = (b"Path", b"Original|ApplicationNativeFile")
_FOOT_START, _FOOT_END = 20, 140  # Between these, zeros fill up to a multiple of 16 bytes.


def remove(path: Path) -> None:
    """Nodes say where in the file they end, so a shorter text means writing all of them again."""
    clean = path.with_name("without-folders")
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data, clean.open("wb") as out:
        head = struct.Struct("<IIIB" if int.from_bytes(data[_HEADER - 4 : _HEADER], "little") < 7500 else "<QQQB")
        out.write(data[:_HEADER])
        place = _copy_nodes(data, _HEADER, len(data), head, out)
        out.write(data[place : place + _FOOT_START])
        out.write(bytes(16 - out.tell() % 16) + data[-_FOOT_END:])
    clean.replace(path)


def _copy_nodes(data: mmap.mmap, place: int, limit: int, head: struct.Struct, out: BinaryIO) -> int:
    """Copy a list of nodes and the empty one that closes it. Return where it ends."""
    while place < limit:
        end, count, size, letters = head.unpack_from(data, place)
        start, place = out.tell(), place + head.size
        out.write(bytes(head.size))
        if not end:
            break
        name, values = data[place : place + letters], data[place + letters : place + letters + size]
        values = _without_folder(name, values)
        out.write(name + values)
        _copy_nodes(data, place + letters + size, end, head, out)
        place, new_end = end, out.tell()
        out.seek(start)
        out.write(head.pack(new_end, count, len(values), letters))
        out.seek(new_end)
    return place


def _without_folder(name: bytes, values: bytes) -> bytes:
    """In the nodes that name a file all values are texts, and that name is the last."""
    if name not in _FILE_NODES and not (name == b"P" and values.startswith(tuple(map(_packed, _FILE_PROPERTIES)))):
        return values
    last = place = 0
    while values[place : place + 1] == b"S":
        last, place = place, place + 5 + struct.unpack_from("<I", values, place + 1)[0]
    file = PureWindowsPath(values[last + 5 :].decode("utf-8", "surrogateescape"))  # It takes both kinds of slash.
    if place != len(values) or not (file.anchor or ".." in file.parts):
        return values
    folder = f"{file.parent.name}/" if file.parent.suffix == ".fbm" else ""  # Where importers unpack textures.
    return values[:last] + _packed((folder + file.name).encode("utf-8", "surrogateescape"))


def _packed(text: bytes) -> bytes:
    return b"S" + struct.pack("<I", len(text)) + text
