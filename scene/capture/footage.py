"""A video or an image sequence, as frames for a job. It needs no bpy: a second Blender decodes, some frames ahead."""

import os
import re
import tempfile
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from ... import inputs
from ...errors import KinemimeError, refusal
from ...progress import Progress
from ..headless import client
from . import orientation

if TYPE_CHECKING:
    from ...bodies.capture.picture import Picture

VIDEO_ENDINGS = (".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".m2ts", ".ogv", ".3gp")
PHOTO_ENDINGS = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".heic", ".heif", ".tif", ".tiff", ".bmp", ".avif", ".tga")
_ONLY_FOR_BLENDER = (".exr", ".dpx", ".cin", ".hdr")
_NUMBER = re.compile(r"\d+(?=\D*$)")
_BATCH = 200  # The most frames that are decoded ahead.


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

    @cached_property
    def _pixel_aspect(self) -> Callable[[int, int], float]:
        return cache(partial(orientation.pixel_aspect, self.path))

    def read(self, numbers: range, stopped: Callable[[], bool] = lambda: False) -> "Iterator[Picture | Path]":
        """Yield an upright picture of each frame, or its own file where that can be read as a photo."""
        if self.files and self.files[0].suffix.lower() in PHOTO_ENDINGS:  # As photos, they keep what their EXIF says.
            yield from (self.files[number] for number in takewhile(lambda _: not stopped(), numbers))
            return
        for start in range(0, len(numbers), _BATCH):
            batch, number = numbers[start : start + _BATCH], None
            with (
                tempfile.TemporaryDirectory(prefix="kinemime-") as folder,
                closing(self._written(batch, Path(folder))) as files,
            ):
                try:
                    for file, number in zip(files, batch, strict=False):
                        if stopped():
                            return
                        yield self._decoded(file, number)
                except KinemimeError:
                    if not start and number is None:
                        raise
                    return  # A damaged end must not cost the hours that went before it.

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
        shown, pixels = round(width * self._pixel_aspect(width, height)), frame.pixels
        if shown != width:
            pixels = np.asarray(Image.fromarray(pixels).resize((height, shown) if turns % 2 else (shown, height)))
        return replace(frame, pixels=np.flip(pixels, turns % 2).copy() if is_mirrored else pixels)

    def _written(self, numbers: range, folder: Path) -> Generator[Path, None, None]:
        """Each frame's file as soon as it is whole. The second Blender decodes the next ones meanwhile."""
        files = [self.files[number] for number in numbers] if self.files else []
        frames = range(len(files)) if files else numbers
        sources = [each.absolute() for each in files or [self.path]]
        asked = {"sources": sources, "frames": [frames[0], frames[-1], frames.step], "folder": folder}
        decode, given = partial(client.call, "scene.capture.decoding:write", self.path, **asked), 0
        with closing(client.watched(decode, Progress("Decoding", 0, 0))) as decoding:
            for progress in decoding:
                for frame in frames[given : progress.done]:
                    yield folder / f"{frame:08}.jpg"
                given = max(given, progress.done)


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
