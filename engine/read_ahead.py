"""Has the system read weights into its file cache while earlier ones are multiplied.

These are hints: nothing is copied, the process's resident memory does not grow, and what is cached costs next to
nothing. They go through ctypes, since they can wait for the disk and `mmap.madvise` would hold the GIL meanwhile.
"""

import ctypes
import mmap
import sys
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_int, c_size_t, c_void_p
from functools import cache

from .weights import Weight

if sys.platform == "win32":

    @cache
    def _system() -> ctypes.CDLL:
        return ctypes.WinDLL("kernel32")

    def _hint(start: int, end: int) -> None:
        this_process = c_void_p(-1)
        _system().PrefetchVirtualMemory(this_process, c_size_t(1), (c_size_t * 2)(start, end - start), 0)

else:
    _PIECE = 1 << 17 if sys.platform == "linux" else 1 << 23  # Linux drops what exceeds its read-ahead window.

    @cache
    def _system() -> ctypes.CDLL:
        return ctypes.CDLL(None)

    def _hint(start: int, end: int) -> None:
        for address in range(start, end, _PIECE):
            _system().madvise(c_void_p(address), c_size_t(min(_PIECE, end - address)), c_int(mmap.MADV_WILLNEED))


def _read(weights: Iterable[Weight]) -> None:
    for weight in sorted(weights, key=lambda weight: weight.offset):
        stored = weight.mapped(briefly=True)
        _hint(stored.ctypes.data - stored.ctypes.data % mmap.PAGESIZE, stored.ctypes.data + stored.size)


def in_turn(stages: Sequence[Sequence[Weight]]) -> Iterator[int]:
    """Count through the stages. While one is worked on, the next two are read."""
    reader = ThreadPoolExecutor(1, "kinemime-read-ahead")
    try:
        for number in range(len(stages)):
            for stage in stages[number + 2 if number else 0 : number + 3]:
                reader.submit(_read, stage)  # A fault in the file will be met, and told, by whoever uses the weights.
            yield number
    finally:
        reader.shutdown(cancel_futures=True)
