"""The threads that run jobs. There is one job at a time in each lane."""

import threading
import time
from collections.abc import Callable
from typing import Any

from ..errors import KinemimeError
from ..progress import Job
from ..scene.properties import status

_latest: dict[status.Lane, "Worker"] = {}


class Worker:
    """Starts the job at once. Unless `threaded`, the constructor returns when the job has ended."""

    def __init__(
        self, lane: status.Lane, job: Job[Any], threaded: bool, wind_up: Callable[[], None] | None = None
    ) -> None:
        self.lane, self.cancelled, self.ended_at = lane, False, 0.0
        self.running = status.running[lane] = status.Running()
        self._wind_up = wind_up
        self._result: Any = None
        self._error: Exception | None = None
        self._ended = threading.Event()
        before, _latest[lane] = _latest.get(lane), self
        if threaded:
            threading.Thread(target=self._run, args=(job, before), name="Kinemime", daemon=True).start()
        else:
            self._run(job, before)

    @property
    def is_over(self) -> bool:
        """A cancelled job is over for the user at once, though its thread goes on to the job's next yield."""
        return self.cancelled or self._ended.is_set()

    def stop(self) -> None:
        """What Esc does. A job that can keep what it has done is asked to wind up, and cancelled the second time."""
        act, self._wind_up = self._wind_up or self.cancel, None
        act()

    def cancel(self) -> None:
        self.cancelled = True
        self._leave_lane()

    def wait(self) -> None:
        self._ended.wait()

    def collect(self) -> Any:
        """Return the job's result, or raise its error."""
        self._leave_lane()
        result, error, self._result, self._error = self._result, self._error, None, None
        if error:
            raise error
        return result

    def _leave_lane(self) -> None:
        if status.running.get(self.lane) is self.running:
            del status.running[self.lane]

    def _run(self, job: Job[Any], before: "Worker | None") -> None:
        try:
            if before:
                before.wait()
            while not self.cancelled:
                self.running.advance(next(job))
        except StopIteration as stop:
            self._result = stop.value
        except Exception as error:
            self._error = error
        except BaseException:  # Ctrl+C in a script.
            self.cancel()
            raise
        finally:
            job.close()
            self.ended_at = time.monotonic()
            self._ended.set()


def check_free(lane: status.Lane) -> None:
    if running := status.running.get(lane):
        raise KinemimeError(f"Kinemime is busy ({running.progress.label}). Wait for that, or cancel it.")


def cancel(lane: status.Lane) -> None:
    if lane in _latest:
        _latest[lane].cancel()


def stop(lane: status.Lane) -> None:
    if lane in _latest:
        _latest[lane].stop()


def idle_seconds() -> float:
    worker = _latest.get("motion")
    return time.monotonic() - worker.ended_at if worker and worker.ended_at else 0.0


def stop_all() -> None:
    """Wait as well: native code must not outlive the arrays that it works on."""
    for worker in _latest.values():
        worker.cancel()
    if "motion" in _latest:
        _latest["motion"].wait()
