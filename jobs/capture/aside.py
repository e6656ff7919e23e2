"""Runs work on one frame in another thread, while the caller goes on to the next frame."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

from ...engine.mediapipe import threads

T = TypeVar("T")


class Aside:
    """One call at a time, so that frames neither overtake each other nor pile up. Its thread ends with it."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "Kinemime capture", threads.share_cores)
        self._running: Future[Any] | None = None

    def start(self, function: Callable[..., T], *arguments: object) -> Future[T]:
        """First waits for the last call. If only one thread is allowed, this call is done here and now."""
        self.wait()
        if threads.for_network() > 1:
            self._running = self._thread.submit(function, *arguments)
            return self._running
        done = Future[T]()
        done.set_result(function(*arguments))
        return done

    def wait(self) -> None:
        """Raises what the last call raised."""
        running, self._running = self._running, None
        if running:
            running.result()
