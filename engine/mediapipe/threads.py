"""How many threads MediaPipe's networks run on. Their results do not depend on it."""

import math
import threading

from ..devices import Compute

_MOST = 4  # The layers are too small for more.
_allowed: int | None = None
_this_thread = threading.local()


def use(compute: Compute) -> None:
    """From now on, in the whole process."""
    global _allowed
    _allowed = compute.native_threads()


def share_cores() -> None:
    """The calling thread works beside others from now on, so its networks take only a part of the threads."""
    _this_thread.sharers = 3  # The body, the hands and the face.


def for_network() -> int:
    """0 means numpy."""
    if _allowed is None:
        use(Compute())
    return min(math.ceil((_allowed or 0) / getattr(_this_thread, "sharers", 1)), _MOST)
