"""Runs work on whole files in a Blender of its own.

Opening and saving a .blend replaces the open file, importers change the scene's settings, and a damaged file can
crash them. In another process none of that reaches the user's session, and this one need not load bpy. That Blender is
kept for the next call, since starting it takes longer than most tasks.
"""

import atexit
import json
import os
import queue
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from pathlib import Path
from typing import Any, TypeVar

from ... import files, inputs
from ...errors import KinemimeError, unpacked
from ...progress import Job, Progress
from .server import REPLY

T = TypeVar("T")
_MOST_CALLS = 100  # Blender leaks a little with each file.
_idle: list["Blender"] = []  # A thread takes one out while it uses it.
_lent: ContextVar["Blender | None"] = ContextVar("lent", default=None)  # To the thread that `watched` runs.
to_parent: ContextVar[Callable[[Progress], None] | None] = ContextVar("to_parent", default=None)

# In the second Blender: `jobs.rigging.solve.solve`. The server lends it to the tasks, since `scene` imports no job.
solve_rig: ContextVar[Callable[..., Job[Any]]] = ContextVar("solve_rig")


class StoppedError(KinemimeError):
    """The second Blender ended in the midst of a task."""


def call(task: str, subject: Path, **arguments: Any) -> Any:
    """Return the result of the function that `task` names, such as "scene.files.reading:read".

    Paths arrive there as strings. A task finds the file open that the last one left, so it must open its own.
    """
    blender = _lent.get() or _take()
    try:
        return blender.call(task, subject, **arguments)
    except StoppedError:
        if blender.calls == 1 or blender.is_dismissed:
            raise
        return blender.call(task, subject, **arguments)  # An earlier file may have spoilt that Blender.
    finally:
        if not _lent.get():
            _give_back(blender)


def tell(progress: Progress) -> None:
    """Send a task's progress to the process that called it."""
    if send := to_parent.get():
        send(progress)


def watched(work: Callable[[], T], first: Progress) -> Job[T]:
    """Make a job of a function that uses `call`. It yields what the tasks tell, and can be stopped in their midst."""
    blender, told, context = _take(), queue.SimpleQueue[Progress | None](), copy_context()
    blender.listener = told.put
    context.run(_lent.set, blender)
    with ThreadPoolExecutor(1) as thread:
        try:
            future = thread.submit(context.run, work)
            future.add_done_callback(lambda _: told.put(None))
            latest: Progress | None = first
            while latest:
                yield latest
                with suppress(queue.Empty):
                    latest = told.get(timeout=0.25)
        except BaseException:
            blender.dismiss()
            raise
    blender.listener = None
    _give_back(blender)
    return future.result()


@contextmanager
def starting(task: str, subject: Path, **arguments: Any) -> Iterator[None]:
    """Start the second Blender while the block runs, with a task that only loads code. The next call finds it ready."""
    blender = _take()
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(blender.call, task, subject, **arguments)  # If it fails, the next call says why.
            yield
        except BaseException:
            blender.dismiss()
            raise
    _give_back(blender)


def _take() -> "Blender":
    try:
        return _idle.pop()
    except IndexError:
        return Blender()


def _give_back(blender: "Blender") -> None:
    if blender.calls >= _MOST_CALLS or _idle:
        blender.close()
    else:
        _idle.append(blender)


@atexit.register
def stop() -> None:
    """End the Blender that is kept. Without this, it ends soon after this process does."""
    with suppress(IndexError):
        while True:
            _idle.pop().close()


class Blender:
    """A child process that answers one call after another. It starts when it is needed, and ends with this one."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self.calls = 0  # How many the latest process has been given.
        self.listener: Callable[[Progress], None] | None = None
        self.is_dismissed = False
        self._environment = dict(environment or {})
        self._process: subprocess.Popen[bytes] | None = None

    def call(self, task: str, subject: Path, **arguments: Any) -> Any:
        """As the module's `call`. A task outside `scene` loads no bpy."""
        request = {"task": task, "arguments": arguments, "path": sys.path, "folder": Path.cwd()}
        line = json.dumps(request | {"temp_folders": [*files.temp_folders]}, default=os.fspath).encode() + b"\n"
        if self._process and self._process.poll() is not None:
            self.close()
        process = self._process or self._start(subject)
        self.calls += 1
        try:
            if self.is_dismissed:
                raise KinemimeError(f"The work on {subject} was stopped.")
            answer = _ask(process, line, self.listener)
            if answer is None:
                raise StoppedError(
                    f"Blender stopped while working on {subject} ({self._last_error(process)}). "
                    "Check that the files open in Blender, and that `kinemime doctor` finds no fault."
                )
            if "fault" in answer:
                raise RuntimeError(f"Blender failed on {subject}:\n{answer['fault']}")
        except BaseException:  # After Ctrl+C too, it must not go on writing.
            self.close()
            raise
        for path, role in answer.get("read", {}).items():
            inputs.note(Path(path), role)
        if "refusal" in answer:
            raise KinemimeError(answer["refusal"])
        return answer["result"]

    def close(self) -> None:
        """End the process at once. Another thread may do that in the midst of a call."""
        process, self._process = self._process, None
        if process:
            process.kill()
            process.wait()
            _close_pipes(process)
            shutil.rmtree(self._folder, ignore_errors=True)

    def dismiss(self) -> None:
        """As `close`, and a thread that still holds it gets no more done."""
        self.is_dismissed = True
        self.close()

    def _start(self, subject: Path) -> subprocess.Popen[bytes]:
        self.calls, self._folder = 0, Path(tempfile.mkdtemp(prefix="kinemime-"))
        # An empty profile: none of the user's add-ons start, and factory settings cannot touch their extensions.
        environment = {name: value for name, value in os.environ.items() if not name.startswith("BLENDER_USER_")}
        environment |= dict.fromkeys(("BLENDER_USER_RESOURCES", "TMPDIR"), str(self._folder))
        try:
            with (self._folder / "errors.txt").open("wb") as errors:
                self._process = subprocess.Popen(
                    [*_command(), self._folder],
                    env=environment | self._environment,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=errors,
                    creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
                )
        except OSError as error:
            shutil.rmtree(self._folder, ignore_errors=True)
            raise KinemimeError(f"Cannot start a second Blender for {subject}: {error}.") from error
        return self._process

    def _last_error(self, process: subprocess.Popen[bytes]) -> str:
        status = process.wait()
        with suppress(OSError, IndexError):
            return (self._folder / "errors.txt").read_text("utf-8", "replace").strip().splitlines()[-1]
        return f"status {status}"


def _ask(
    process: subprocess.Popen[bytes], request: bytes, listener: Callable[[Progress], None] | None
) -> dict[str, Any] | None:
    """Return None if the process ends without a whole answer."""
    assert process.stdin and process.stdout
    with suppress(OSError, ValueError):
        process.stdin.write(request)
        process.stdin.flush()
        for line in process.stdout:
            if line.startswith(REPLY):
                message = dict(json.loads(line.removeprefix(REPLY), object_hook=unpacked))
                if "progress" not in message:
                    return message
                if listener:
                    listener(Progress(**message["progress"]))
    return None


def _close_pipes(process: subprocess.Popen[bytes]) -> None:
    for pipe in filter(None, (process.stdin, process.stdout)):
        with suppress(OSError):
            pipe.close()


def _command() -> list[str]:
    script = str(Path(__file__).with_name("server.py"))
    # The bpy module has no program: its path is empty, or the current folder once a script has cleared it.
    if "bpy" in sys.modules and Path(blender := sys.modules["bpy"].app.binary_path).is_file():
        return [blender, "--background", "--factory-startup", "--disable-autoexec", "--python", script, "--"]
    return [sys.executable, "-P", script]


def _forget_after_fork() -> None:
    """A forked process must neither talk to its parent's Blender nor keep it alive."""
    files.temp_folders.clear()
    while _idle:
        if process := _idle.pop()._process:
            _close_pipes(process)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_after_fork)
