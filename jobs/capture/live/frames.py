"""The camera's frames, as the page sends them. They are only ever kept in memory."""

import io
import math
import statistics
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, TypeVar

import numpy as np
from PIL.JpegImagePlugin import JpegImageFile

from ....bodies.capture import picture
from ....bodies.capture.picture import FEWEST_PIXELS, Picture
from ....errors import KinemimeError
from ....motion.rotations import Array

T = TypeVar("T")
MOST_BYTES, MOST_PIXELS = 4_000_000, 4_000_000  # Of a frame. The page sends under a quarter of either.
NAME = "Live"
_RATES = 1, 60  # Frames a second.


@dataclass(frozen=True, eq=False)
class CameraFrame:
    jpeg: bytes = field(repr=False)
    time: float  # Seconds on the camera's clock, which is only good for differences.
    taken: float  # When the page got it from the camera, by `time.perf_counter`.
    camera: int  # A new number each time that the page opens a camera.

    def __post_init__(self) -> None:
        if not (math.isfinite(self.time) and math.isfinite(self.taken)):
            raise KinemimeError("A frame's time must be a number.")
        try:
            width, height = self.size
        except (OSError, ValueError, SyntaxError) as error:
            raise KinemimeError(f"A frame must be a JPEG of at most {MOST_PIXELS:,} pixels.") from error
        if width * height > MOST_PIXELS or min(width, height) < FEWEST_PIXELS:
            raise KinemimeError(f"A frame can have {MOST_PIXELS:,} pixels, and cannot be {width} x {height}.")

    @cached_property
    def size(self) -> tuple[int, int]:
        """Only the header is read."""
        return JpegImageFile(io.BytesIO(self.jpeg)).size

    def picture(self) -> Picture:
        return picture.from_bytes(self.jpeg, NAME)


class Newest(Generic[T]):
    """Hands things from one thread to another. A new one replaces one that was not taken, so nothing waits in line."""

    def __init__(self) -> None:
        self._held: T | None = None
        self._changed = threading.Condition()

    def put(self, item: T) -> None:
        with self._changed:
            self._held = item
            self._changed.notify_all()

    def wait_until_empty(self, seconds: float) -> bool:
        with self._changed:
            return self._changed.wait_for(lambda: self._held is None, seconds)

    def take(self, seconds: float = 0) -> T | None:
        with self._changed:
            self._changed.wait_for(lambda: self._held is not None, seconds)
            item, self._held = self._held, None
            self._changed.notify_all()
        return item


@dataclass(frozen=True)
class Glimpse:
    """What the preview saw in one frame."""

    time: float
    has_person: bool
    has_legs: bool


@dataclass(eq=False)
class CameraRecording:
    frames: list[CameraFrame] = field(default_factory=list)  # In order of time.
    glimpses: list[Glimpse] = field(default_factory=list)  # Of only some of them, since the preview drops frames.
    size: int = 0  # In bytes.
    warnings: list[str] = field(default_factory=list)

    @property
    def seconds(self) -> float:
        return self.frames[-1].time - self.frames[0].time if self.frames else 0.0

    def add(self, frame: CameraFrame) -> None:
        """Two frames can be on their way at once, and the earlier may come second."""
        place = len(self.frames)
        while place and self.frames[place - 1].time >= frame.time:
            place -= 1
        if not self.frames or (place and frame.time not in (each.time for each in self.frames[place:])):
            self.frames.insert(place, frame)
            self.size += len(frame.jpeg)

    def trim(self) -> None:
        """Leave out the start and the end, as far as the preview saw nobody there.

        With no countdown, the first frames may still have the preview's smaller size, and are left out too.
        """
        usual = statistics.mode(frame.size for frame in reversed(self.frames))
        self.frames = [frame for frame in self.frames if frame.size == usual]
        times = [each.time for each in self.glimpses if each.has_person]
        empty = [each.time for each in self.glimpses if not each.has_person]
        if not times:
            self.frames = [] if empty else self.frames
            return
        start = max((time for time in empty if time < times[0]), default=-math.inf)
        end = min((time for time in empty if time > times[-1]), default=math.inf)
        first, last = self.frames[0].time, self.frames[-1].time
        if start > first + 0.5:
            self.warnings.append(f"Nobody was in the picture for the first {start - first:.1f} s, which are left out.")
        if end < last - 0.5:
            self.warnings.append(f"The person left the picture after {end - first:.1f} s, so the take ends there.")
        self.frames = [frame for frame in self.frames if start < frame.time < end]

    def rows(self) -> tuple[float, Array]:
        """The camera's usual rate, and each frame's number at that rate. The camera dropped those that are missing."""
        times, count = np.array([frame.time for frame in self.frames]), np.arange(len(self.frames))
        rate = float(np.clip(1 / np.median(np.diff(times)), *_RATES))
        return rate, count + np.maximum.accumulate(np.rint((times - times[0]) * rate).astype(int) - count)

    def pictures(self, rows: Array) -> Iterator[Picture | None]:
        """For each number up to the last of `rows`. Each frame is forgotten as it is read."""
        waiting, self.frames = dict(zip(rows.tolist(), self.frames, strict=False)), []
        for row in range(rows[-1] + 1):
            shown = None
            with suppress(KeyError, KinemimeError):  # A damaged frame is as good as dropped.
                shown = waiting.pop(row).picture()
            yield shown
