"""From a camera to a pose that follows it, and to a take."""

import math
import threading
import time
import traceback
import webbrowser
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..bodies.capture import doubts
from ..bodies.capture.live.calm_legs import calmed
from ..edits.settings import Edits
from ..engine.cpu import blas
from ..errors import EXPECTED, KinemimeError
from ..jobs.capture import loaded_networks, video
from ..jobs.capture.detection import NobodyFound
from ..jobs.capture.live import models
from ..jobs.capture.live.frames import NAME, CameraRecording
from ..jobs.capture.live.preview import LivePose, Preview
from ..jobs.capture.live.server import serving
from ..jobs.capture.live.session import LiveSession
from ..jobs.capture.request import CaptureRequest
from ..motion.clip import Clip, noted
from ..motion.skeleton import built_in
from ..motion.splicing import sampled
from ..options import LIVE, Values
from ..progress import Job, Progress
from ..scene.files.output import NamedClip
from .base import Destination, Result, Workflow

_FPS = 30.0
_SECOND_PRESS = 2.0  # Seconds. A Stop that comes sooner after the end was meant for the recording, not for its solving.


class Live(Workflow[Clip | None]):
    """It makes None if it was stopped before anything was recorded."""

    def __init__(self, values: Values, to: Destination, show: Callable[[LivePose], None] | None = None) -> None:
        """`values` are those of `options.LIVE`. `show` gets each pose of the preview, in another thread."""
        super().__init__(to)
        for name in ("countdown", "seconds"):
            LIVE[name].check(values.get(name))
        with to.visit():
            self.request = replace(CaptureRequest.from_options(Path(NAME), values), mesh="mannequin")
        countdown = LIVE["countdown"].default if values.get("countdown") is None else values["countdown"]
        self.session = LiveSession(countdown, values.get("seconds"), bool(values.get("mirror")))
        self.address = ""  # The page's, while it is served.
        self.frame_number: Callable[[float], int] = lambda seconds: round(seconds * _FPS)  # For warnings.
        self.on_page: Callable[[str], object] | None = None  # It is told the address.
        self.cut_short = threading.Event()
        self._show, self._opens_page, self._solving_since = show, not values.get("no_browser"), math.inf

    def run(self) -> Job[Clip | None]:
        try:
            yield Progress("Starting Live", 0, 0)
            self.to.check_clip(built_in("soma77"), Edits())
            if self.request.model is None:
                self.request = replace(self.request, model=models.usual_model(self.request.compute))
            with blas.on_one_thread():
                yield from self._follow()
            return (yield from self._solve(self.session.recording)) if self.session.recording.frames else None
        finally:
            self.address = ""
            self.session.end()
            self.session.recording.frames.clear()
            self.session.newest.take()

    def _follow(self) -> Job[None]:
        session, request = self.session, self.request
        model = models.live_model(request.model, request.compute, knows_lens=request.lens is not None)
        yield from model.load()
        for load in (loaded_networks.draft, loaded_networks.hands, loaded_networks.face):
            load()
        if session.over.is_set():
            return
        with serving(session) as self.address, Preview(session, model, request.lens, self._show) as preview:
            if self.on_page:
                self.on_page(self.address)
            if self._opens_page:
                self.open_page()
            while not session.over.is_set():
                yield Progress(session.message, 0, 0)
                session.over.wait(0.05)
                session.check_camera()
        self.address = ""
        if preview.error and not session.recording.frames:
            raise preview.error
        if preview.error and not isinstance(preview.error, EXPECTED):
            traceback.print_exception(preview.error)

    def open_page(self) -> None:
        """In a thread, since some browsers return only when they are closed."""
        if address := self.address:
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()

    def _solve(self, recording: CameraRecording) -> Job[Clip]:
        """The video job takes evenly spaced frames, so its result is put back on the camera's real times."""
        self._solving_since = time.monotonic()
        (rate, rows), start = recording.rows(), recording.frames[0].time
        times = np.array([frame.time - start for frame in recording.frames])
        rows, times = rows[rows < video.MOST_FRAMES], times[rows < video.MOST_FRAMES]
        tracking = video.Tracking(replace(self.request, fps=rate), int(rows[-1]) + 1, self.cut_short)
        try:
            solved = (yield from tracking.run(recording.pictures(rows), has_cuts=False))[0].clip
        except NobodyFound as error:
            raise KinemimeError(
                "Nobody was found in the recording. Step into the picture, and record again."
            ) from error
        even = np.arange(round(float(np.interp(solved.frames - 1, rows, times)) * _FPS) + 1) / _FPS
        clip = sampled(solved, np.interp(even, times, rows), _FPS)
        if seen := [(each.time - start, each.has_legs) for each in recording.glimpses if each.has_person]:
            clip = calmed(clip, np.interp(even, *np.transpose(seen)) > 0.5)

        def frame_of(row: int) -> int:
            return round(float(np.interp(row, rows, times)) * _FPS)

        doubted = [
            each._replace(first=frame_of(each.first), last=frame_of(each.last)) for each in doubts.of(clip.origin)
        ]
        self.notes, self.warnings = tracking.notes, [*recording.warnings, *tracking.warnings]
        return noted(clip, doubts=doubts.entries(doubted), live_fps=_FPS)

    def wind_up(self) -> None:
        """End Live, and keep what was recorded. While that is solved, keep the frames that are done."""
        if time.monotonic() > self._solving_since + _SECOND_PRESS:
            self.cut_short.set()
        self.session.end()

    def deliver(self, made: Clip | None, to: Destination) -> Result:
        if made is None:
            return Result([])
        result = to.deliver_clips([NamedClip(None, made)])
        result.warnings += doubts.told(made.origin, "The person", lambda frame: self.frame_number(frame / made.fps))
        result.report["notes"] = list(self.notes)
        return result
