"""The state of one live capture. The page, the preview and the user's buttons each call it from their own thread."""

import math
import threading
import time
from typing import Any, Literal

from ....errors import KinemimeError
from ....options import LIVE
from ..video import MOST_FRAMES
from .frames import CameraFrame, CameraRecording, Glimpse, Newest

Phase = Literal["waiting", "following", "countdown", "recording", "over"]
MOST_SECONDS = 600
_MOST_RECORDED = 2_000_000_000  # Bytes
_SILENCE = 5.0  # Seconds without a frame, after which the camera counts as lost.
_ABSENCE = 0.7  # Seconds without a person, after which the user is told.
# Why there is no picture, by the word that the page sends: the cause, and the cure.
FAULTS = {
    "refused": ("The browser may not use the camera.", "Allow it beside the page's address, and press Try Again."),
    "missing": ("No camera was found.", "Plug one in."),
    "busy": ("The camera is busy.", "Close the program that uses it, and press Try Again on the page."),
    "unplugged": ("The camera was unplugged.", "Plug it in again, or choose another on the page."),
    "closed": ("The camera's page was closed.", "Open it again."),
    "silent": ("The camera's pictures stopped coming.", "Look at its page, or open that again."),
    "changed": ("The camera was changed.", "Wait for its picture."),
    "failed": ("The browser could not start the camera.", "Choose another on the page, or use another browser."),
}
_FIRST = "Waiting for the camera. If your browser asks, allow it."
_NOBODY = "Nobody is in the picture."


class LiveSession:
    """It is over when something has been recorded, or when it is ended."""

    def __init__(self, countdown: float, seconds: float | None, mirror: bool) -> None:
        self.phase: Phase = "waiting"
        self.newest = Newest[CameraFrame]()
        self.recording = CameraRecording()
        self.lines: list[list[float]] = []  # The landmarks to draw: x, y, x, y and so on, as shares of the picture.
        self.over, self.page_knows = threading.Event(), threading.Event()
        self._lock = threading.RLock()
        self._countdown, self._seconds, self._mirror = countdown, seconds, mirror
        self._camera, self._fault, self._notice = 0, "", ""
        self._heard_at = self._starts_at = 0.0
        self._missed_since, self._newest_time = math.inf, -math.inf

    def open_camera(self) -> int:
        """Give the number that its frames must carry. The camera before it, of any tab, is no longer heard."""
        with self._lock:
            if self.phase != "waiting":
                self.lose_camera(self._camera, "changed")
            self._camera, self._fault = self._camera + 1, ""
            self._missed_since, self._newest_time = math.inf, -math.inf
            return self._camera

    def lose_camera(self, camera: int, fault: str) -> None:
        if fault not in FAULTS:
            raise KinemimeError(f"A camera's fault is one of {', '.join(FAULTS)}.")
        with self._lock:
            if camera != self._camera or self.phase == "over":
                return
            self._fault, self.lines = fault, []
            self.stop(FAULTS[fault][0])
            if not self.over.is_set():
                self.phase = "waiting"

    def add(self, frame: CameraFrame) -> None:
        with self._lock:
            # A frame that was on its way must not bring back a camera that has gone.
            if frame.camera != self._camera or self.phase == "over" or self._fault in ("closed", "unplugged"):
                return
            self._heard_at, self._fault = time.perf_counter(), ""
            if self.phase == "waiting":
                self.phase = "following"
            elif self.phase == "countdown" and frame.taken >= self._starts_at:
                self.phase = "recording"
            if frame.time > self._newest_time:
                self._newest_time = frame.time
                self.newest.put(frame)
            if self.phase == "recording":
                self._keep(frame)

    def _keep(self, frame: CameraFrame) -> None:
        kept = self.recording
        seconds = frame.time - kept.frames[0].time if kept.frames else 0
        if self._seconds and seconds >= self._seconds and len(kept.frames) > 1:
            self.stop()
        elif seconds >= MOST_SECONDS or len(kept.frames) >= MOST_FRAMES or kept.size > _MOST_RECORDED:
            self.stop(f"A recording can take {MOST_SECONDS // 60} minutes and {_MOST_RECORDED / 1e9:g} GB.")
        else:
            kept.add(frame)

    def saw(self, frame: CameraFrame, glimpse: Glimpse, lines: list[list[float]]) -> None:
        with self._lock:
            if frame.camera != self._camera or self.phase in ("waiting", "over"):
                return
            self.lines = lines
            self._missed_since = math.inf if glimpse.has_person else min(self._missed_since, frame.taken)
            if self.recording.frames and frame.time >= self.recording.frames[0].time:
                self.recording.glimpses.append(glimpse)

    def record(self, countdown: float, seconds: float | None) -> None:
        """With no length, it goes on until `stop`."""
        LIVE["countdown"].check(countdown)
        LIVE["seconds"].check(seconds or None)
        with self._lock:
            if self.phase == "waiting":
                raise KinemimeError(f"There is no picture to record. {self.message}")
            if self.phase == "following":
                self._countdown, self._seconds, self._notice = countdown, seconds, ""
                self.phase, self._starts_at = "countdown", time.perf_counter() + countdown

    def stop(self, cause: str = "") -> None:
        """End the countdown or the recording. If that holds no motion, the user can try again."""
        with self._lock:
            if self.phase == "recording":
                kept, seconds = self.recording, self.recording.seconds
                kept.trim()
                if len(kept.frames) > 1:
                    kept.warnings += [f"{cause} The take holds the {seconds:.1f} s up to then."] * bool(cause)
                    self.phase = "over"
                    self.over.set()
                    return
                self.recording = CameraRecording()
                self._notice = "Nobody was in the recording, so there is no take." if seconds else ""
            if self.phase in ("countdown", "recording"):
                self.phase = "following"

    def end(self, cause: str = "") -> None:
        """What is being recorded is kept."""
        with self._lock:
            self.stop(cause)
            self.phase = "over"
            self.over.set()

    def check_camera(self) -> None:
        """Call now and then. A browser that crashes or is put to sleep says nothing."""
        with self._lock:
            if self.phase != "waiting" and time.perf_counter() - self._heard_at > _SILENCE:
                self.lose_camera(self._camera, "silent")

    @property
    def has_trouble(self) -> bool:
        return self.phase != "over" and bool(self._fault or self._is_empty)

    @property
    def _is_empty(self) -> bool:
        return self.phase != "waiting" and time.perf_counter() - self._missed_since > _ABSENCE

    @property
    def number(self) -> int | None:
        """The seconds to show in large figures: until the start, until the end, or so far."""
        if self.phase == "countdown":
            return max(math.ceil(self._starts_at - time.perf_counter()), 1)
        if self.phase != "recording":
            return None
        return math.ceil(self._seconds - self.recording.seconds) if self._seconds else int(self.recording.seconds)

    @property
    def message(self) -> str:
        with self._lock:
            nobody = _NOBODY * self._is_empty
            texts = {
                "waiting": " ".join(FAULTS[self._fault]) if self._fault else _FIRST,
                "following": f"{self._notice} {nobody or 'Ready to record.'}",
                "countdown": f"Recording in {self.number}. {nobody}",
                "recording": f"Recording, {self.number} s{' left' * bool(self._seconds)}. {nobody}",
                "over": "The take is being made." if self.recording.size else f"{self._notice} Live is off.",
            }
            return texts[self.phase].strip()

    def state(self) -> dict[str, Any]:
        """What the page shows."""
        with self._lock:
            if self.phase == "over":
                self.page_knows.set()
            return {
                "phase": self.phase,
                "message": " ".join([*self.recording.warnings, self.message]),
                "trouble": self.has_trouble,
                "number": self.number,
                "lines": self.lines,
                "camera": self._camera,
                "settings": {"countdown": self._countdown, "seconds": self._seconds, "mirror": self._mirror},
            }
