"""Saves the open file as a result. Only `headless` may use it."""

import os
import shutil
import struct
from pathlib import Path

import bpy

from ...errors import KinemimeError
from ...files import temp_blend

_SEEK_TABLE = 0x8F92EAB1


def save_blend(temp_path: Path, path: Path) -> None:
    """Paths to textures and libraries are relative to the file, so it is first saved in the folder it is bound for."""
    beside = temp_blend(temp_path)
    if bpy.data.filepath and not beside.parent.samefile(path.parent):  # By a symbolic link, it lies in two folders.
        bpy.ops.file.make_paths_absolute()
    temp_path.touch()
    mask = os.umask(0o077)  # Others can look into that folder.
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(beside), copy=True, compress=True)
        if not _is_whole(beside):
            raise KinemimeError(f"Blender wrote only a part of {path}. Make room on its disk, and try again.")
        shutil.copyfile(beside, temp_path)
    finally:
        os.umask(mask)
        beside.unlink(missing_ok=True)


def _is_whole(blend: Path) -> bool:
    """Blender does not report it if a compressed file's last writes fail. A whole one ends in a table of its frames."""
    size = blend.stat().st_size
    with blend.open("rb") as file:
        file.seek(max(size - 9, 0))
        count, _, magic = struct.unpack("<IBI", file.read().rjust(9))
        if magic != _SEEK_TABLE or 8 * count + 17 > size:
            return False
        file.seek(size - 9 - 8 * count)
        frames = sum(packed for packed, _ in struct.iter_unpack("<II", file.read(8 * count)))
    return frames + 8 * count + 17 == size  # The table has 8 bytes before its rows, and 9 after.
