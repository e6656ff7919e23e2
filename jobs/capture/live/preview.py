"""The threads that turn the newest frame into the newest pose."""

import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from ....engine.mediapipe import threads
from ....errors import KinemimeError, code_of
from ....motion.clip import Clip
from .following import DetailReader, Follower
from .frames import CameraFrame, Newest
from .models import LiveDraft, LiveSam, SolvedSight
from .session import LiveSession
from .watching import LiveWatcher, Sight

Step = Callable[[Any], Any]  # It gives what the next one takes, or None to drop the frame.
_POLL = 0.05  # Seconds


@dataclass(frozen=True, eq=False)
class LivePose:
    clip: Clip  # One frame.
    taken: float  # When the page got its frame, by `time.perf_counter`.


class Preview:
    """Runs inside a `with` block. Its steps are spread over threads: one frame is posed while the next is looked at.

    A thread begins only when the next has taken its last result. So frames are dropped before any work is done on them.
    """

    def __init__(
        self, session: LiveSession, model: LiveDraft, lens: float | None, show: Callable[[LivePose], None] | None
    ) -> None:
        """`show` is called in one of the threads. Without it, only the landmarks are found."""
        self.error: Exception | None = None
        self._session, self._model, self._show = session, model, show
        self._watcher, self._details = LiveWatcher(lens), DetailReader()
        self._followers: dict[int, Follower] = {}
        self._stopped = threading.Event()
        groups: list[list[Step]] = [[self._look], [self._solve, self._pose]]
        if not show:
            groups = [[self._look]]
        elif isinstance(model, LiveSam):  # It is the slowest step, so it has a thread to itself.
            groups = [[self._look], [self._solve], [self._pose]]
        slots: list[Newest[Any]] = [session.newest, *(Newest() for _ in groups)]
        self._threads = [
            threading.Thread(target=self._run, args=(steps, *slots[at : at + 2]), name="Kinemime preview", daemon=True)
            for at, steps in enumerate(groups)
        ]

    def __enter__(self) -> "Preview":
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for thread in self._threads:
            thread.join()
        self._session.newest.take()

    def _run(self, steps: list[Step], source: Newest[Any], sink: Newest[Any]) -> None:
        threads.share_cores()
        try:
            while not self._stopped.is_set():
                item = sink.wait_until_empty(_POLL) and source.take(_POLL)
                for step in steps:
                    item = item and step(item)
                if item:
                    sink.put(item)
        except Exception as error:
            self.error = error
            self._session.end("The preview failed.")
        finally:
            sink.take()

    def _look(self, frame: CameraFrame) -> Sight | None:
        try:
            sight = self._watcher.look(frame)
        except KinemimeError as error:
            if code_of(error.problem) != "unreadable":
                raise
            return None
        self._session.saw(frame, sight.glimpse, sight.lines)
        return sight if sight.person and self._show else None

    def _solve(self, sight: Sight) -> SolvedSight | None:
        with closing(self._model.solve(sight)) as job:
            try:
                while not self._stopped.is_set():
                    next(job)
            except StopIteration as stop:
                return stop.value
        return None

    def _pose(self, solved: SolvedSight) -> None:
        assert self._show
        (body, reading), details = self._model.body(solved), self._details.read(solved.sight)
        if details.camera not in self._followers:
            self._followers = {details.camera: Follower(body)}
        self._show(LivePose(self._followers[details.camera].pose(body, reading, details), details.taken))
