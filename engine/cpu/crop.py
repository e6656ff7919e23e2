"""Cuts a turned square out of a picture, natively."""

import ctypes

import numpy as np

from ...motion.rotations import Array
from . import native


class _Crop(ctypes.Structure):
    """As in native/src/crop.h."""

    _fields_ = (
        ("pixels", ctypes.c_void_p),
        ("layout", ctypes.c_int64 * 4),
        ("square", ctypes.c_double * 6),
        ("size", ctypes.c_int64),
        ("repeat_edges", ctypes.c_int64),
        ("levels", ctypes.c_void_p),
        ("out", ctypes.c_void_p),
    )


def can_crop(image: Array) -> bool:
    """Rows and columns may have any stride, as in a mirrored view."""
    return image.dtype == np.uint8 and image.shape[2:] == (3,) and image.strides[2] == 1 and image.size > 0


def crop(image: Array, square: Array, size: int, repeat_edges: bool, levels: Array, threads: int) -> Array:
    """`square` has the centre, and the sides across and down. `levels` is float32 [256]: what each value becomes."""
    out = np.empty((size, size, 3), np.float32)
    places = (*image.shape[:2], *image.strides[:2]), tuple(square.ravel())
    asked = _Crop(image.ctypes.data, *places, size, repeat_edges, levels.ctypes.data, out.ctypes.data)
    if not native.library().km_crop(ctypes.byref(asked), threads):
        raise MemoryError
    return out
