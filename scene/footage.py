"""A video or an image sequence, as frames for a job. It needs no bpy: a second Blender decodes, some frames ahead."""

import os
import re
import struct
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from .. import inputs
from ..errors import KinemimeError
from . import offstage

VIDEO_ENDINGS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".ogv", ".3gp")
PHOTO_ENDINGS = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".tif", ".tiff", ".bmp", ".avif", ".tga")
_ONLY_FOR_BLENDER = (".exr", ".dpx", ".cin", ".hdr")
_NUMBER = re.compile(r"\d+(?=\D*$)")
_BATCHES = 12, 200  # Frames that are decoded at once. The first are few, so that the work soon shows.


@dataclass(frozen=True)
class Footage:
    path: Path
    frames: int
    fps: float
    files: tuple[Path, ...] = ()  # Of a sequence.

    @property
    def name(self) -> str:
        return self.path.stem.strip("#._- ") or self.path.absolute().parent.name

    @property
    def first_number(self) -> int:
        """The number in the name of a sequence's first file."""
        return int(_NUMBER.findall(self.files[0].stem)[-1])

    def read(self, numbers: range, stopped: Callable[[], bool] = lambda: False) -> Iterator[Path]:
        """Yield an upright picture of each frame. It is there until the next is asked for."""
        count, is_first = _BATCHES[0], True
        while numbers and not stopped():
            batch, numbers, count = numbers[:count], numbers[count:], _BATCHES[1]
            with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
                try:
                    files = self._pictures(batch, Path(folder))
                except KinemimeError:
                    if is_first:
                        raise
                    return  # A damaged end must not cost the hours that went before it.
                is_first = False
                for file in files:
                    if stopped():
                        return
                    yield file

    def _pictures(self, numbers: range, folder: Path) -> list[Path]:
        files = [self.files[number] for number in numbers] if self.files else []
        if files and files[0].suffix.lower() in PHOTO_ENDINGS:  # As photos, they keep what their EXIF says.
            return files
        frames = [0, len(files) - 1, 1] if files else [numbers[0], numbers[-1], numbers.step]
        sources = [each.absolute() for each in files or [self.path]]
        offstage.call("decoding.write", self.path, sources=sources, frames=frames, folder=folder)
        return sorted(folder.iterdir())


def is_footage(path: Path) -> bool:
    """A video, a folder of numbered pictures, or their name with #### for the number."""
    is_pattern = "#" in path.name and not os.path.exists(path)
    return path.suffix.lower() in VIDEO_ENDINGS or is_pattern or os.path.isdir(path)  # noqa: PTH112 - It never raises.


def pattern_of(file: Path) -> Path:
    """The name of the sequence that a numbered file belongs to."""
    return file.with_name(_NUMBER.sub("####", file.stem, count=1) + file.suffix)


def open_footage(path: Path, fps: float, probe: Callable[[str], tuple[int, float]] | None = None) -> Footage:
    """`fps` is for a sequence, which has none. Where bpy is at hand, `decoding.probe` is the quicker probe."""
    if path.suffix.lower() not in VIDEO_ENDINGS:
        if not 0 < fps <= 1000:
            raise KinemimeError(f"The frame rate cannot be {fps:g}. Give the sequence's frames a second.")
        files = _sequence(path)
        for file in files:
            inputs.note(file, "a picture of the sequence")
        return Footage(path, len(files), fps, files)
    try:
        path.open("rb").close()
    except OSError as error:
        raise KinemimeError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    inputs.note(path, "the video's own file")
    source = str(path.absolute())
    return Footage(path, *(probe(source) if probe else offstage.call("decoding.probe", path, source=source)))


def _sequence(path: Path) -> tuple[Path, ...]:
    try:
        is_folder = path.is_dir()
        beside = list((path if is_folder else path.parent).iterdir())
    except OSError as error:
        raise KinemimeError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    sequences: dict[str, dict[int, Path]] = {}
    for file in beside:
        is_picture = file.suffix.lower() in PHOTO_ENDINGS + _ONLY_FOR_BLENDER and not file.name.startswith(".")
        if is_picture and (number := _NUMBER.search(file.stem)):
            sequences.setdefault(pattern_of(file).name, {})[int(number[0])] = file
    names = [name for name in sequences if is_folder or name == re.sub("#+(?=[^#]*$)", "####", path.name)]
    if not names:
        raise KinemimeError(f"Found no numbered pictures for {path}. Name a sequence like shot_####.png.")
    if len(names) > 1:
        raise KinemimeError(f"{path} holds several sequences. Name one, such as {path / min(names)}.")
    return tuple(file for _, file in sorted(sequences[names[0]].items()))


def quarter_turns(path: Path) -> int:
    """How far clockwise an MP4 or QuickTime file asks for its picture to be turned. Other files give 0."""
    with path.open("rb") as file:
        for end in _boxes(file, path.stat().st_size, (b"moov", b"trak", b"tkhd")):
            if end - file.tell() >= 84:
                file.seek(end - 44)  # Whatever its version, the header ends in a matrix, the width and the height.
                cosine, sine, *_, width, _ = struct.unpack(">11i", file.read(44))
                if width:
                    return 2 - (sine > 0) + (sine < 0) if abs(sine) > abs(cosine) else 2 * (cosine < 0)
    return 0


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
