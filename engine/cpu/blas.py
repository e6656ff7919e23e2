"""Keeps numpy's OpenBLAS to one thread. After each small product, its others would spin and take a core each."""

import ctypes
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np


@cache
def _controls() -> list[tuple[Any, Any]]:
    """The functions that get and set the number of threads. numpy may have another BLAS, or none."""
    package = Path(np.__file__).parent
    # A wheel brings its own library. The system's is found through the module that links to it.
    patterns = ("../numpy.libs/*openblas*", ".*libs/*openblas*", "linalg/_umath_linalg*.so")
    paths = (path for pattern in patterns for path in package.glob(pattern))
    for path, prefix, suffix in product(paths, ("", "scipy_"), ("", "64_")):
        with suppress(OSError, AttributeError):
            library, name = ctypes.CDLL(str(path)), f"{prefix}openblas_{{}}_num_threads{suffix}"
            return [(library[name.format("get")], library[name.format("set")])]
    return []


@contextmanager
def on_one_thread() -> Iterator[None]:
    """For the whole process, while the block runs."""
    with ExitStack() as stack:
        for get_threads, set_threads in _controls():
            stack.callback(set_threads, get_threads())
            set_threads(1)
        yield
