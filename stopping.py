"""SIGTERM and SIGHUP unwind the stack as Ctrl+C does, so that no temporary file and no child process is left."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


class Terminated(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


@contextmanager
def unwinding() -> Iterator[None]:
    """Raise `Terminated` in the block. A signal that the program handles itself, or ignores, is left to it."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in SIGNALS if is_main and signal.getsignal(number) == signal.SIG_DFL]
    received = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second one must not cut the tidying short.
            raise Terminated(number)

    try:
        for number in ours:
            signal.signal(number, stop)
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)


@contextmanager
def tidily() -> Iterator[None]:
    """For code that runs inside another program: unwind the block, then let the signal end the program as usual."""
    try:
        with unwinding():
            yield
    except Terminated as stop:
        if signal.getsignal(stop.number) == signal.SIG_DFL:
            signal.raise_signal(stop.number)
        raise
