"""How many threads MediaPipe's networks run on. Their results do not depend on it."""

from functools import cache

from ..devices import Compute

_MOST = 4  # The layers are too small for more.
_compute = Compute()


def use(compute: Compute) -> None:
    """From now on, in the whole process."""
    global _compute
    _compute = compute


def for_network() -> int:
    """0 means numpy."""
    return min(_allowed(_compute), _MOST)


@cache
def _allowed(compute: Compute) -> int:
    return compute.native_threads()
