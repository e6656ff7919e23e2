"""Clip files. A name's ending picks the format."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np

from ... import inputs
from ...errors import KinemimeError
from ...files import check_writable, written_whole
from ..clip import Clip
from ..rotations import Array
from ..skeleton import BUILT_IN, Skeleton
from . import amass, bvh, mujoco, npz, raw
from .parts import Unreadable

ENDINGS = (".amass.npz", ".npz", ".bvh", ".csv", ".f32")
MOST_UNPACKED = 2_000_000_000

# The formats that store no skeleton, and so can hold only some.
_ONLY = {
    ".csv": (("g1",), "MuJoCo CSV holds only the G1 robot's motion"),
    ".amass.npz": (("smplx",), "AMASS files hold only SMPL-X motion"),
    ".f32": (BUILT_IN, "kimodo.cpp's files hold only SOMA, G1 and SMPL-X motion"),
}


def ending(path: Path) -> str:
    """Return the one of ENDINGS that a name has, or else its last suffix, in lower case."""
    return next((known for known in ENDINGS if path.name.lower().endswith(known)), path.suffix.lower())


def read(path: Path, warn: Callable[[str], object] = lambda warning: None) -> Clip:
    """Read a Kimodo or AMASS .npz, a BVH, a G1 CSV, or kimodo.cpp's folder (or either file in it)."""

    def left_out(what: str) -> None:
        warn(f"{path.name}: {what}.")

    try:
        path.stat()
        for file in raw.files(path) if path.is_dir() or ending(path) == ".f32" else [path]:
            inputs.note(file, "the clip's own file")
        match ".f32" if path.is_dir() else ending(path):
            case ".npz" | ".amass.npz":
                arrays = read_arrays(path)
                return amass.read(arrays, left_out) if "poses" in arrays or "pose_body" in arrays else npz.read(arrays)
            case ".bvh":
                return bvh.read(path, left_out)
            case ".csv":
                return mujoco.read(path)
            case ".f32":
                return raw.read(path)
        raise Unreadable("its ending is not that of a clip file. Give a .npz, .bvh or .csv file, or a folder of .f32")
    except Unreadable as fault:
        raise KinemimeError(f"Cannot read {path}: {fault}.") from fault
    except OSError as error:
        raise KinemimeError(f"Cannot read {error.filename or path}: {error.strerror}. Check the path.") from error


def read_arrays(path: Path) -> dict[str, Array]:
    with path.open("rb") as file:
        try:
            archive = np.lib.npyio.NpzFile(file, allow_pickle=False)  # type: ignore[arg-type]
            _check_unpacked(sum(member.file_size for member in archive.zip.infolist()), os.fstat(file.fileno()).st_size)
            return {key: _array(archive, key) for key in archive.files}
        except Unreadable:
            raise
        except Exception as error:  # zipfile, zlib and numpy's parser raise a dozen kinds between them.
            raise Unreadable("it is cut short, damaged or no .npz file. Copy or export it again") from error


def _check_unpacked(unpacked: int, packed: int) -> None:
    """Real motion never compresses to a hundredth. The limit keeps a small file from using much memory."""
    if unpacked > (most := min(MOST_UNPACKED, max(100 * packed, 100_000_000))):
        raise Unreadable(
            f"it would unpack to {unpacked / 1e6:,.0f} MB, and the limit for it is {most / 1e6:,.0f} MB. "
            "Export the motion alone, or in parts"
        )


def _array(archive: Mapping[str, Array], key: str) -> Array:
    """A pickle could run code, so it is never loaded. AMASS keeps notes in some, beside plain poses."""
    try:
        array = np.asarray(archive[key])
    except ValueError as error:
        if "pickle" not in str(error):
            raise
        return np.array(None)
    return array if array.itemsize else np.array(None)  # With items of size 0, a tiny file can claim any length.


def check(path: Path, skeleton: Skeleton | None = None) -> None:
    """Refuse a name, a place or a skeleton that `write` would refuse."""
    kind = ending(path)
    if kind not in ENDINGS:
        raise KinemimeError(f"Cannot write {path}: a clip file's name ends in one of {', '.join(ENDINGS)}.")
    if skeleton is not None and kind in _ONLY and skeleton.name not in _ONLY[kind][0]:
        raise KinemimeError(
            f"Cannot write {path}: {_ONLY[kind][1]}, and this clip is on the {skeleton.name} skeleton. "
            "Write a .npz or .bvh file instead."
        )
    # A folder that is not there yet is tried as a file, so that a run that fails leaves no empty one.
    for file in raw.files(path) if kind == ".f32" and raw.files(path)[0].parent.exists() else [path]:
        check_writable(file)


def write(clip: Clip, path: Path) -> None:
    """Write a clip whole or not at all. A name that ends in .f32 becomes a folder."""
    check(path, clip.skeleton)
    if ending(path) == ".f32":
        raw.write(clip, path)
        return
    writers = {".npz": npz.write, ".amass.npz": amass.write, ".bvh": bvh.write, ".csv": mujoco.write}
    with written_whole(path) as temp_path:
        writers[ending(path)](clip, temp_path)
