"""Plays pictures to Live as a camera does: through Chromium, or straight to the server. For tests and benchmarks."""

import http.client
import json
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

RATE = 30  # At which Chromium plays an .mjpeg file, which is JPEG files one after another.


def chromium_flags(video: Path, allow: bool = True) -> list[str]:
    return [
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-video-capture={video.resolve()}",
        "--use-fake-ui-for-media-stream" if allow else "--deny-permission-prompts",
        *("--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"),
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ]


@contextmanager
def chromium(address: str, video: Path) -> Iterator[None]:
    """Show the page while the block runs."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        flags = ["--headless", "--no-sandbox", f"--user-data-dir={profile}"]
        command = [shutil.which("chromium") or "chromium", *flags, *chromium_flags(video), address]
        quiet = subprocess.DEVNULL
        with subprocess.Popen(command, stdout=quiet, stderr=quiet, process_group=0) as browser:
            try:
                yield
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(browser.pid, signal.SIGKILL)


@contextmanager
def chromium_when_asked(request: Path, video: Path) -> Iterator[None]:
    """Show the page for as long as the file `request` holds its address. A Blender in a sandbox has no browser."""
    done = threading.Event()
    request.unlink(missing_ok=True)

    def serve() -> None:
        while not done.wait(0.05):
            if request.exists() and (address := request.read_text()):
                with chromium(address, video):
                    while request.exists() and not done.wait(0.05):
                        pass

    (thread := threading.Thread(target=serve)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class FakePage:
    """Makes the page's own requests."""

    def __init__(self, address: str) -> None:
        self._address = urlsplit(address)
        self._connection = http.client.HTTPConnection(self._address.netloc, timeout=60)
        self.time, self.camera = 0.0, self.ask("camera")["camera"]

    def ask(self, command: str, body: bytes = b"", **values: object) -> Any:
        origin = {"Origin": f"http://{self._address.netloc}"}
        self._connection.request("POST", f"{self._address.path}{command}?{urlencode(values)}", body, origin)
        answer = self._connection.getresponse()
        if answer.status != http.client.OK:
            raise ValueError(answer.read().decode())
        return json.load(answer)

    def send(self, jpeg: bytes, seconds: float = 1 / RATE) -> Any:
        """A frame that the camera took `seconds` after the last."""
        self.time += seconds
        return self.ask("frame", jpeg, camera=self.camera, time=self.time, age=0)

    def play(self, jpegs: Sequence[bytes]) -> None:
        """Over and over at the camera's rate, until Live is over."""
        started, count = time.perf_counter(), 0
        with suppress(OSError):
            while self.send(jpegs[count % len(jpegs)])["phase"] != "over":
                count += 1
                time.sleep(max(started + count / RATE - time.perf_counter(), 0))
