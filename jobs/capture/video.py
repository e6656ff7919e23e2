"""From the frames of a video to one moving body."""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...bodies.capture import footage, picture
from ...bodies.capture.picture import Picture
from ...bodies.person import Body, Box, Camera
from ...engine.devices import Compute
from ...errors import KinemimeError, refusal
from ...motion.rotations import Array
from ...options import Values
from ...progress import Job, Progress, map_progress
from ..models import choose
from . import detection
from .estimators import estimator_for
from .request import CaptureRequest
from .stages import Stages
from .tracking import PersonTracker

Frame = Picture | Path | Array
MOST_FRAMES = 18_000  # Of the result: ten minutes at 30 a second.
_LONG_GAP = 0.5  # Seconds
_paces: dict[tuple[Path, Compute], float] = {}


def frame_numbers(count: int, chosen: Sequence[int] | None, step: int) -> range:
    """The frames to solve, of a video that has `count`. All count from 0."""
    first, last = chosen or (0, count - 1)
    if not 0 <= first <= last < count:
        raise refusal(
            "{--range} {} {} does not fit the video, whose frames are 0 to {}. Give the first and the last frame to"
            " take, in that order.",
            first,
            last,
            count - 1,
        )
    return range(first, last + 1, step)


def seconds_for(frames: int, model: choose.Choice, values: Values) -> float:
    """About how long this many frames take: at the pace of the last video, or else by a rough guess."""
    estimator = estimator_for(model, compute := Compute.from_options(values))
    return frames * _paces.get((estimator.path, compute), estimator.frame_seconds)


def time_text(seconds: float) -> str:
    if seconds < 90:
        return f"{max(round(seconds), 1)} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


class Tracking:
    """The constructor checks the request. `run` does the work."""

    def __init__(self, request: CaptureRequest, frames: int) -> None:
        """`frames` is how many will be given, `request.step` apart. `request.fps` is the video's own rate."""
        _check(request, frames)
        self.request, self._frames, self._name = request, frames, request.source.name
        self._estimator = estimator_for(request.model, request.compute, request.mesh)
        self.model_name, self.warnings = self._estimator.name, self._estimator.warnings()
        self.notes = list(self._estimator.notes)
        self._tracker = PersonTracker(request.box, request.person, request.step / request.fps)
        self._stages = Stages()
        self._camera: Camera | None = None
        self._boxes: dict[int, Box] = {}  # For each frame in which the person was found.
        self._held_box: Box | None = None
        self._faults: list[str] = []  # Of the frames that could not be used.
        self._done = 0

    def run(self, frames: Iterable[Frame]) -> Job[Body]:
        """Frames are read one at a time. If they end early, the clip does."""
        request, total = self.request, self._frames
        yield from self._estimator.load()
        yield self._progress()
        started = 0.0
        for frame in frames:
            started = started or time.monotonic()  # The decoder's start is no part of the pace.
            try:
                shown = self._picture(frame)
            except KinemimeError as error:  # One bad file must not cost the hours that went before it.
                if not self._done:
                    raise
                self._faults.append(str(error))
            else:
                yield from self._solve(shown)
            self._done += 1
            _paces[self._estimator.path, request.compute] = (time.monotonic() - started) / self._done
            yield self._progress()
        if body := self.so_far():
            return body
        if not self._done:
            raise KinemimeError(f"No frame of {self._name} could be read. Convert it to MP4, and try again.")
        raise detection.NobodyFound(self._name if self._done >= total else f"the start of {self._name}")

    def so_far(self) -> Body | None:
        """The motion of the frames that are done, as after a cancel, or None if the person was in none of them."""
        if not self._boxes or not self._camera:
            return None
        request, found = self.request, np.array(list(self._boxes)) * self.request.step
        frames, box = (self._done - 1) * request.step + 1, next(iter(self._boxes.values()))
        origin = self._estimator.origin(video=self._name, step=request.step, box=list(box), focal=self._camera.focal)
        body = self._estimator.moving_body(self._camera, box, request.height)
        body = replace(body, clip=replace(body.clip, fps=request.fps / request.step, origin=origin))
        body = self._stages.apply(body.scaled(request.height / body.height) if request.height else body)
        self.notes += [note for note in self._stages.notes if note not in self.notes]
        clip = footage.steadied(replace(body.clip, fps=request.fps), found, frames, request.step)
        body = footage.on_floor(replace(body, clip=clip), request.level)
        self.warnings += self._estimator.warnings(self.warnings)
        self.warnings += [each for each in self._shortcomings(found, frames) if each not in self.warnings]
        return self._estimator.described(body)

    def _progress(self) -> Progress:
        request, total = self.request, max(self._frames, self._done)
        pace = _paces.get((self._estimator.path, request.compute), self._estimator.frame_seconds)
        left = time_text(pace * (total - self._done))
        return Progress(f"Frame {min(self._done + 1, total)} of {total}, about {left} left", self._done, total)

    def _picture(self, frame: Frame) -> Picture:
        if isinstance(frame, np.ndarray):
            frame = picture.from_pixels(frame, self._name)
        frame = picture.read(frame) if isinstance(frame, Path) else frame
        self._camera = self._camera or detection.camera_for(frame, self.request.lens)
        if frame.size != self._camera.size:
            raise KinemimeError(f"{frame.name} differs in size from the frames before it. Give frames of one size.")
        return frame

    def _solve(self, frame: Picture) -> Job[None]:
        assert self._camera
        person = None if self._held_box else self._tracker.find(frame)
        if not (person or self._done or self._estimator.needs_landmarks) and self.request.box is not None:
            self._held_box = detection.checked_box(self.request.box, frame)
            self.warnings.append("The person in the box could not be followed, so the box stays where it is.")
        if box := person.box if person else self._held_box:
            adding = self._estimator.add_frame(frame, box, person, self._camera)
            yield from map_progress(adding, lambda _: self._progress())
            self._stages.look(frame, person)
            self._boxes[self._done] = box

    def _shortcomings(self, found: Array, frames: int) -> list[str]:
        request, said = self.request, []
        gap = (
            np.diff(found, prepend=-request.step, append=frames - 1 + request.step).max() - request.step
        ) / request.fps
        if gap > _LONG_GAP:
            said.append(
                f"The person was not seen in {self._done - len(found)} of {self._done} frames, for up to {gap:.1f} s at"
                " a time. The motion there is filled in."
            )
        if count := len(self._faults):
            said.append(f"{count} of {self._done} frames could not be used, and are filled in. {self._faults[0]}")
        if self._done < self._frames:
            said.append(f"Stopped after {self._done} of {self._frames} frames. The clip holds those.")
        return said


def _check(request: CaptureRequest, frames: int) -> None:
    name = request.source.name
    if frames < 1:
        raise KinemimeError(f"{name} has no frames. Use another video.")
    if not (math.isfinite(request.fps) and 0.1 <= request.fps <= 1000):
        raise KinemimeError(f"The frame rate of {name}, {request.fps:g}, cannot be right. Convert it to MP4.")
    if (length := (frames - 1) * request.step + 1) > MOST_FRAMES:
        raise refusal("A clip from a video can have {} frames, not {}. Choose a {--range}.", MOST_FRAMES, length)
