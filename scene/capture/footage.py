"""A video or an image sequence, as frames for a job. It needs no bpy: a second Blender decodes, some frames ahead."""

import os
import re
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ... import inputs
from ...errors import KinemimeError, refusal
from ..headless import client
from . import orientation

if TYPE_CHECKING:
    from ...bodies.capture.picture import Picture

VIDEO_ENDINGS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".ogv", ".3gp")
PHOTO_ENDINGS = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".tif", ".tiff", ".bmp", ".avif", ".tga")
_ONLY_FOR_BLENDER = (".exr", ".dpx", ".cin", ".hdr")
_NUMBER = re.compile(r"\d+(?=\D*$)")
_FIRST_BATCH, _BATCH = 12, 200  # Frames that are decoded at once. The first are few, so that the work soon shows.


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

    @cached_property
    def shown(self) -> orientation.Orientation:
        return orientation.Orientation() if self.files else orientation.read(self.path)

    def read(self, numbers: range, stopped: Callable[[], bool] = lambda: False) -> "Iterator[Picture | Path]":
        """Yield an upright picture of each frame, or its own file where that can be read as a photo."""
        is_first = True
        while numbers and not stopped():
            count = _FIRST_BATCH if is_first else _BATCH
            batch, numbers = numbers[:count], numbers[count:]
            with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
                try:
                    files = self._pictures(batch, Path(folder))
                except KinemimeError:
                    if is_first:
                        raise
                    return  # A damaged end must not cost the hours that went before it.
                is_first = False
                for number, file in zip(batch, files, strict=False):
                    if stopped():
                        return
                    yield self._decoded(file, number) if file.parent == Path(folder) else file

    def _decoded(self, file: Path, number: int) -> "Picture":
        """Named as the user knows it. Blender has turned it, but never mirrors or stretches."""
        import numpy as np
        from PIL import Image

        from ...bodies.capture import picture

        if self.files:
            return picture.from_bytes(file.read_bytes(), self.files[number].name)
        frame = picture.from_bytes(file.read_bytes(), f"{self.path.name} (frame {number})")
        turns, is_mirrored = self.shown
        width, height = frame.size[::-1] if turns % 2 else frame.size
        width = round(width * orientation.pixel_aspect(self.path, width, height))
        pixels = np.array(Image.fromarray(frame.pixels).resize((height, width) if turns % 2 else (width, height)))
        return replace(frame, pixels=np.flip(pixels, turns % 2).copy() if is_mirrored else pixels)

    def _pictures(self, numbers: range, folder: Path) -> list[Path]:
        files = [self.files[number] for number in numbers] if self.files else []
        if files and files[0].suffix.lower() in PHOTO_ENDINGS:  # As photos, they keep what their EXIF says.
            return files
        frames = [0, len(files) - 1, 1] if files else [numbers[0], numbers[-1], numbers.step]
        sources = [each.absolute() for each in files or [self.path]]
        client.call("scene.capture.decoding:write", self.path, sources=sources, frames=frames, folder=folder)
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
        raise refusal("Cannot read {}: {}. Check the path.", path, error.strerror, code="unreadable") from error
    inputs.note(path, "the video's own file")
    source = str(path.absolute())
    frames, fps = probe(source) if probe else client.call("scene.capture.decoding:probe", path, source=source)
    return Footage(path, frames, fps)


def _sequence(path: Path) -> tuple[Path, ...]:
    try:
        is_folder = path.is_dir()
        beside = list((path if is_folder else path.parent).iterdir())
    except OSError as error:
        raise refusal("Cannot read {}: {}. Check the path.", path, error.strerror, code="unreadable") from error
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
