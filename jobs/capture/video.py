"""From the frames of a video to moving bodies: one for each person in each shot."""

import math
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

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
        shots: list[FilmedShot] = []
        pictures, interval = self._pictures(frames), self.request.step / self.request.fps
        for frame, is_cut in cuts.marked(pictures, interval) if has_cuts else ((each, False) for each in pictures):
            if is_cut or not shots:
                if shots:
                    yield from self._settle(shots[-1], has_ended=True)
                if len(shots) == MOST_SHOTS:
                    self.warnings.append(Problem(_TOO_MANY_SHOTS, MOST_SHOTS))
                    break
                assert isinstance(frame, Picture)
                shots.append(self._next_shot(shots, frame))
            if isinstance(frame, Picture):
                shots[-1].add(frame)
            else:
                shots[-1].skip(is_broken=frame is not None)
            yield from self._settle(shots[-1], has_ended=False)
            if self._stopped.is_set():
                break
        if not shots:
            raise KinemimeError(f"No frame of {self._name} could be read. Convert it to MP4, and try again.")
        yield from self._settle(shots[-1], has_ended=True)
        return (yield from self._solved([shot for shot in shots if shot.rows]))

    def _pictures(self, frames: Iterable[Frame | None]) -> Iterator[Picture | KinemimeError | None]:
        for frame in frames:
            self._started = self._started or time.monotonic()  # The decoder's start is no part of the pace.
            try:
                shown = None if frame is None else self._picture(frame)
            except KinemimeError as error:  # One bad file must not cost the hours that went before it.
                if not self._size:
                    raise
                self._fault = self._fault or str(error)
                yield error
            else:
                if self._size:  # The take starts with the first picture.
                    yield shown

    def _picture(self, frame: Frame) -> Picture:
        if isinstance(frame, np.ndarray):
            frame = picture.from_pixels(frame, self._name)
        frame = picture.read(frame) if isinstance(frame, Path) else frame
        self._size = self._size or frame.size
        if frame.size != self._size:
            raise KinemimeError(f"{frame.name} differs in size from the frames before it. Give frames of one size.")
        return frame

    def _next_shot(self, earlier: list[FilmedShot], picture: Picture) -> FilmedShot:
        request = self.request
        first = (request.range[0] if request.range else 0) + self._done * request.step
        colours = next((shot.colours for shot in earlier if shot.shows_somebody()), None)
        return FilmedShot(request, picture, first, colours)

    def _settle(self, shot: FilmedShot, *, has_ended: bool) -> Job[None]:
        while shot.is_due(has_ended=has_ended) and not (self._done and self._stopped.is_set()):
            yield from map_progress(shot.settle(), lambda _: self._progress())
            self._done += 1
            _paces[self._estimator.path, self.request.compute] = (time.monotonic() - self._started) / self._done
            yield self._progress()

    def _solved(self, shots: list[FilmedShot]) -> Job[list[Body]]:
        peopled, bodies = [shot for shot in shots if shot.shows_somebody()] or shots[:1], []
        for shot in peopled:
            yield Progress("Solving the motion", self._done, self._done)
            bodies += shot.bodies()
            self.notes += [each for each in shot.notes if each not in self.notes]
            self.warnings += [each for each in shot.warnings if each not in self.warnings]
        if not bodies:
            raise detection.NobodyFound(self._name if self._done >= self._frames else f"the start of {self._name}")
        if shots[1:]:
            starts = doubts.listed([(shot.first, shot.first) for shot in shots[1:]])
            self.notes.append(f"The video has {len(shots)} shots. A cut starts a new take at its {starts}.")
        if empty := [(shot.first, shot.last) for shot in shots if shot not in peopled]:
            self.notes.append(f"The video shows nobody in its {doubts.listed(empty)}, so that has no take.")
        self.warnings += [self._fault] if self._fault else []
        if self._done < self._frames:
            self.warnings.append(f"Stopped after {self._done} of {self._frames} frames. The clip holds those.")
        return bodies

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
