"""SIGTERM and SIGHUP unwind the stack as Ctrl+C does, so that no draft and no child process is left."""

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
    heard = []

    def stop(number: int, _: object) -> None:
        heard.append(number)
        if len(heard) == 1:  # A second one must not cut the tidying short.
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
    """For code that runs in somebody else's program: once the block is unwound, the signal ends that as it would."""
    try:
        with unwinding():
            yield
    except Terminated as stop:
        if signal.getsignal(stop.number) == signal.SIG_DFL:
            signal.raise_signal(stop.number)
        raise
