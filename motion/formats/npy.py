"""numpy's own files: one array in a .npy, or several in a .npz."""

import io
from pathlib import Path
from typing import Any

import numpy as np

from ... import inputs
from ..rotations import Array


def mapped(path: Path) -> Array:
    """Nothing is read yet, so that a huge one can be refused by its shape. A bad file raises ValueError or OSError."""
    inputs.note(path, "a file that is being read")
    try:
        with np.errstate(over="raise"):
            array = np.lib.format.open_memmap(path, "r")
    except OSError:
        raise
    except Exception as error:  # The header is Python's own syntax, and its parsers raise many kinds.
        raise ValueError("it is not a whole .npy file") from error
    if array.dtype.kind not in "biuf":
        raise ValueError("it holds no plain numbers")
    return array


def write_archive(path: Path, **arrays: Any) -> None:
    """Build the archive in memory: on a full disk, numpy leaves its file open and later prints a traceback."""
    np.savez(archive := io.BytesIO(), **arrays)
    path.write_bytes(archive.getbuffer())
