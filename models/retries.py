"""Retries after a temporary failure, with growing waits that can be cancelled."""

import math
import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from urllib3.exceptions import InvalidHeader
from urllib3.util import Retry

from ..errors import KinemimeError
from ..progress import Job, Progress

T = TypeVar("T")
WAITS: tuple[float, ...] = (1, 2, 4, 8, 16, 30, 30, 30)  # s. Together they outlast a router's restart.
LONGEST_WAIT = 600  # s that a server may ask for. Hugging Face counts requests in windows of five minutes.
_GLANCE = 0.1  # s between two chances to cancel.
_SPENT_QUOTA = re.compile(r";\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d{1,9})")  # In RateLimit: none remain for t seconds.


class PassingError(KinemimeError):
    """`retries` applies until the first bytes arrive. After that there is one retry for each of `WAITS`."""

    def __init__(self, cause: str, cure: str, *, retries: int = 5, wait: float = 0) -> None:
        super().__init__(f"{cause}. {cure}")
        self.cause, self.retries, self.wait = cause, retries, wait


def asked_wait(headers: Mapping[str, str]) -> float:
    """In seconds. Retry-After holds a number or a date; the hub's own limit is in RateLimit."""
    wait = float(spent[1]) if (spent := _SPENT_QUOTA.search(headers.get("RateLimit", ""))) else 0.0
    with suppress(InvalidHeader, ValueError, OverflowError):
        wait = max(wait, Retry().parse_retry_after(headers.get("Retry-After", "0")))
    return wait


def persistently(attempt: Callable[[], Job[T]], gained: Callable[[], int]) -> Job[T]:
    """`gained` returns the bytes received so far. Only failures with no progress between them count."""
    failures, before = 0, gained()
    while True:
        try:
            return (yield from attempt())
        except PassingError as error:
            if gained() > before:
                failures, before = 0, gained()
            if error.wait > LONGEST_WAIT:
                raise KinemimeError(
                    f"{error.cause}, and asks for a pause of {error.wait / 60:.0f} minutes. Download again then: it"
                    " goes on where it stopped."
                ) from None
            if failures >= (len(WAITS) if before else error.retries):
                raise
            cause, wait = error.cause, max(WAITS[failures], error.wait)
        failures += 1
        yield from _pause(f"Trying again in {math.ceil(wait)} s: {cause}", wait)


def _pause(label: str, seconds: float) -> Job[None]:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        yield Progress(label, int(seconds - left), math.ceil(seconds))
        time.sleep(min(left, _GLANCE))
