"""From the frames of a video to moving bodies: one for each person in each shot."""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...bodies.capture import doubts, picture
from ...bodies.capture.background import cuts
from ...bodies.capture.picture import Picture
from ...bodies.person import Body
from ...engine.cpu import blas
from ...engine.devices import Compute
from ...errors import KinemimeError, Problem, refusal
from ...motion.rotations import Array
from ...options import Values
from ...progress import Job, Progress, map_progress
from ..models import choose
from . import detection
from .estimators import estimator_for
from .request import CaptureRequest
from .shot import FilmedShot

Frame = Picture | Path | Array
MOST_FRAMES = 18_000  # Of the result: ten minutes at 30 a second.
MOST_SHOTS = 100
_TOO_MANY_SHOTS = "A video can have {} shots, and this one has more. Take the rest with {--range}."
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


class _ShotResult(NamedTuple):
    first: int
    last: int
    bodies: list[Body]
    notes: list[str]


class Tracking:
    """The constructor checks the request. `run` does the work."""

    def __init__(self, request: CaptureRequest, frames: int, stopped: threading.Event | None = None) -> None:
        """`frames` is how many will be given, `request.step` apart. `request.fps` is the video's own rate.

        Once `stopped` is set, the job ends after the frame that it works on, and keeps what is done.
        """
        _check(request, frames)
        self.request, self._frames, self._name = request, frames, request.source.name
        self._estimator = estimator_for(request.model, request.compute, request.mesh)
        self.model_name, self.warnings = self._estimator.name, self._estimator.warnings()
        self.notes = list(self._estimator.notes)
        self._size: tuple[int, int] | None = None
        self._results: list[_ShotResult] = []
        self._colours: Array | None = None  # Of the first person who was taken.
        self._fault = ""  # Of the first frame that could not be used.
        self._stopped = stopped or threading.Event()
        self._done, self._started = 0, 0.0

    def run(self, frames: Iterable[Frame | None], *, has_cuts: bool = True) -> Job[list[Body]]:
        """The bodies of the first shot, then those of the next. Each clip's origin has its "first_frame".

        Frames are read one at a time, and if they end early, the clips do. None is a frame that the camera dropped.
        """
        with blas.on_one_thread():
            return (yield from self._run(frames, has_cuts))

    def _run(self, frames: Iterable[Frame | None], has_cuts: bool) -> Job[list[Body]]:
        yield from self._estimator.load()
        yield self._progress()
        pictures, interval = self._pictures(frames), self.request.step / self.request.fps
        shot: FilmedShot | None = None
        for frame, is_cut in cuts.marked(pictures, interval) if has_cuts else ((each, False) for each in pictures):
            if shot and is_cut:
                if len(self._results) + 1 == MOST_SHOTS:
                    self.warnings.append(Problem(_TOO_MANY_SHOTS, MOST_SHOTS))
                    break
                yield from self._finish(shot, is_only=False)
                shot = None
            if isinstance(frame, Picture):
                shot = shot or FilmedShot(self.request, frame, self._frame_number(), self._colours)
                shot.add(frame)
            elif shot:
                shot.skip(is_broken=frame is not None)
            if shot:
                yield from self._settle(shot, has_ended=False)
            if self._stopped.is_set():
                break
        if not shot:
            raise KinemimeError(f"No frame of {self._name} could be read. Convert it to MP4, and try again.")
        yield from self._finish(shot, is_only=not self._results)
        if not (bodies := [body for each in self._results for body in each.bodies]):
            raise detection.NobodyFound(self._name if self._done >= self._frames else f"the start of {self._name}")
        self._sum_up()
        return bodies

    def _pictures(self, frames: Iterable[Frame | None]) -> Iterator[Picture | KinemimeError | None]:
        for frame in frames:
            try:
                shown = None if frame is None else self._picture(frame)
            except KinemimeError as error:  # One bad file must not cost the hours that went before it.
                if not self._size:
                    raise
                self._fault = self._fault or str(error)
                yield error
            else:
                yield shown

    def _picture(self, frame: Frame) -> Picture:
        if isinstance(frame, np.ndarray):
            frame = picture.from_pixels(frame, self._name)
        frame = picture.read(frame) if isinstance(frame, Path) else frame
        self._size = self._size or frame.size
        if frame.size != self._size:
            raise KinemimeError(f"{frame.name} differs in size from the frames before it. Give frames of one size.")
        return frame

    def _frame_number(self) -> int:
        """In the video, of the next frame that is not done."""
        return (self.request.range[0] if self.request.range else 0) + self._done * self.request.step

    def _settle(self, shot: FilmedShot, *, has_ended: bool) -> Job[None]:
        while shot.is_due(has_ended=has_ended) and not (self._done and self._stopped.is_set()):
            yield from map_progress(shot.settle(), lambda _: self._progress())
            if self._done:
                _paces[self._estimator.path, self.request.compute] = (time.monotonic() - self._started) / self._done
            else:  # The first frame also waits for the decoder, the networks and the frames that are read ahead.
                self._started = time.monotonic()
            self._done += 1
            yield self._progress()

    def _finish(self, shot: FilmedShot, *, is_only: bool) -> Job[None]:
        """Each shot is solved as it ends, so that its pictures can go. A glimpse counts only if there is no other."""
        yield from self._settle(shot, has_ended=True)
        if not shot.rows:
            return
        yield replace(self._progress(), label="Solving the motion")
        bodies = shot.bodies() if is_only or shot.shows_somebody() else []
        self._results.append(_ShotResult(shot.first, shot.last, bodies, shot.notes))
        self._colours = shot.colours if bodies and self._colours is None else self._colours
        self.warnings += [each for each in shot.warnings if each not in self.warnings]

    def _sum_up(self) -> None:
        peopled = [each for each in self._results if each.bodies]
        for number, result in enumerate(peopled, 1):
            for note in result.notes:
                is_common = all(note in each.notes for each in peopled)
                self.notes.append(note if is_common else f"Shot {number}: {note}")
        if later := [(each.first, each.first) for each in self._results[1:]]:
            self.notes.append(f"A cut starts a new take at {doubts.listed(later)} of the video.")
        if empty := [(each.first, each.last) for each in self._results if not each.bodies]:
            self.notes.append(f"Nobody is seen in {doubts.listed(empty)} of the video, so there is no take.")
        self.notes = list(dict.fromkeys(self.notes))
        self.warnings += [self._fault] if self._fault else []
        if self._done < self._frames:
            self.warnings.append(f"Stopped after {self._done} of {self._frames} frames. The clip holds those.")

    def _progress(self) -> Progress:
        request, total = self.request, max(self._frames, self._done)
        pace = _paces.get((self._estimator.path, request.compute), self._estimator.frame_seconds)
        left = time_text(pace * (total - self._done))
        return Progress(f"Frame {min(self._done + 1, total)} of {total}, about {left} left", self._done, total)


def _check(request: CaptureRequest, frames: int) -> None:
    name = request.source.name
    if frames < 1:
        raise KinemimeError(f"{name} has no frames. Use another video.")
    if not (math.isfinite(request.fps) and 0.1 <= request.fps <= 1000):
        raise KinemimeError(f"The frame rate of {name}, {request.fps:g}, cannot be right. Convert it to MP4.")
    if (length := (frames - 1) * request.step + 1) > MOST_FRAMES:
        raise refusal("A clip from a video can have {} frames, not {}. Choose a {--range}.", MOST_FRAMES, length)
