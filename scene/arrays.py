"""Reads one property of all the items of a Blender collection at once."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ..motion.rotations import Array


def read_all(collection: Any, name: str, *shape: int, dtype: DTypeLike = np.float32) -> Array:
    """[items, *shape]. It is quick only if `dtype` is the type that Blender stores."""
    values = np.empty((len(collection), *shape), dtype)
    collection.foreach_get(name, values.ravel())
    return values
