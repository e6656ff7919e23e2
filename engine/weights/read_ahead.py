"""Has the system read weights into its file cache while earlier ones are multiplied.

Nothing is copied, the process's resident memory does not grow, and what is cached already costs next to nothing.
"""

import ctypes
import mmap
import os
import sys
from collections.abc import Generator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path

from .tensors import Weight

_PIECE = 1 << 23
_STAGES_AHEAD = 2

if sys.platform == "linux":

    def _read(weight: Weight) -> None:
        """A read in order fills the cache with large pages, which map several times as fast as those of `madvise`."""
        end = weight.offset + weight.size
        with weight.source.path.open("rb") as file, Path(os.devnull).open("wb") as nowhere:
            for start in range(weight.offset, end, _PIECE):
                size = min(_PIECE, end - start)
                try:
                    os.preadv(file.fileno(), [bytearray(1)], start + size // 2, os.RWF_NOWAIT)
                except OSError:  # It is not cached, or the file system cannot tell.
                    os.sendfile(nowhere.fileno(), file.fileno(), start, size)

else:

    def _read(weight: Weight) -> None:
        stored = weight.mapped(briefly=True)
        end = stored.ctypes.data + stored.size
        for start in range(stored.ctypes.data - stored.ctypes.data % mmap.PAGESIZE, end, _PIECE):
            _hint(start, min(_PIECE, end - start))

    @cache
    def _system() -> ctypes.CDLL:
        """A hint can wait for the disk, and `mmap.madvise` would hold the GIL meanwhile."""
        return ctypes.CDLL("kernel32" if sys.platform == "win32" else None)

    def _hint(start: int, size: int) -> None:
        if sys.platform == "win32":
            this_process, span = ctypes.c_void_p(-1), (ctypes.c_size_t * 2)(start, size)
            _system().PrefetchVirtualMemory(this_process, ctypes.c_size_t(1), span, 0)
        else:
            _system().madvise(ctypes.c_void_p(start), ctypes.c_size_t(size), mmap.MADV_WILLNEED)


def in_turn(stages: Sequence[Sequence[Weight]]) -> Generator[int, None, None]:
    """Yield each stage's number once it has been read. Computing ahead of the reader would make the disk seek."""
    reader = ThreadPoolExecutor(1, "kinemime-read-ahead")
    reads: list[list[Future[None]]] = []
    try:
        for number in range(len(stages)):
            for stage in stages[len(reads) : number + 1 + _STAGES_AHEAD]:
                reads.append([reader.submit(_read, each) for each in sorted(stage, key=lambda each: each.offset)])
            wait(reads[number])  # The code that uses the weights will report a damaged file.
            yield number
    finally:
        reader.shutdown(cancel_futures=True)
