"""Calls Vulkan through ctypes. Structures are written where they are used, with their fields in Vulkan's order."""

import ctypes
import sys
from collections.abc import Callable
from contextlib import suppress
from ctypes import c_char_p, c_uint32, c_uint64, c_void_p
from dataclasses import dataclass
from enum import IntEnum
from functools import cache
from pathlib import Path
from typing import Any

# From 1.2 on, shaders can take addresses. Only those for NVIDIA's group matrices need 1.3.
OLDEST, NEWEST = (1 << 22 | minor << 12 for minor in (2, 3))
_NO_DRIVER = -9
_RESULTS = {
    -1: "the computer is out of memory",
    -2: "there is too little video memory",
    -3: "its driver did not start",
    -4: "the device was lost",
    _NO_DRIVER: "there is no Vulkan driver",
}


class GpuError(Exception):
    """Why the GPU cannot do some work. The CPU then does it, so users see this as a warning."""


class NoGpuError(GpuError):
    """This machine has no suitable GPU. That is not a failure."""


class Kind(IntEnum):
    """VkStructureType"""

    APPLICATION = 0
    INSTANCE = 1
    QUEUE = 2
    DEVICE = 3
    SUBMIT = 4
    ALLOCATION = 5
    BUFFER = 12
    SHADER = 16
    STAGE = 18
    PIPELINE = 29
    LAYOUT = 30
    COMMAND_POOL = 39
    COMMAND_BUFFER = 40
    BEGIN = 42
    BARRIER = 46
    FEATURES = 1000059000
    PROPERTIES = 1000059001
    MEMORY_PROPERTIES = 1000059006
    ALLOCATION_FLAGS = 1000060000
    HALF_FLOAT_FEATURES = 1000082000
    HALF_STORAGE_FEATURES = 1000083000
    SUBGROUP_PROPERTIES = 1000094000
    MEMORY_MODEL_FEATURES = 1000211000
    SUBGROUP_FEATURES = 1000225002
    MEMORY_BUDGET = 1000237000
    BUFFER_ADDRESS = 1000244001
    ADDRESS_FEATURES = 1000257000
    GROUP_SIZE_FEATURES = 1000413000  # "Maintenance 4"
    MATRIX_FEATURES = 1000506000
    MATRIX_PROPERTIES = 1000506001
    GROUP_MATRIX_FEATURES = 1000593000


@dataclass(frozen=True)
class Inline:
    """An array or a structure that is embedded in another, instead of pointed to."""

    value: Any


@cache
def _structure_type(fields: tuple[Any, ...]) -> Any:
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


def _typed(value: Any) -> Any:
    if isinstance(value, Inline):
        return value.value
    if isinstance(value, ctypes.Structure | ctypes.Array):
        return ctypes.pointer(value)
    return c_uint32(value) if isinstance(value, int) else c_void_p() if value is None else value


def structure(**fields: Any) -> Any:
    """An int is 32 bits, None is a null pointer, and other values have a ctypes type."""
    values = {name: _typed(value) for name, value in fields.items()}
    layout: tuple[Any, ...] = tuple((name, type(value)) for name, value in values.items())
    return _structure_type(layout)(**values)


def info(kind: Kind, chained: Any = None, /, **fields: Any) -> Any:
    return structure(structure_type=kind, chained=chained, **fields)


def array(kind: Any, *values: Any) -> Any:
    return (kind * len(values))(*values)


def words(count: int) -> Inline:
    return Inline((c_uint32 * count)())


def long_words(count: int) -> Inline:
    return Inline((c_uint64 * count)())


def names(*texts: str) -> Any:
    return array(c_char_p, *(text.encode() for text in texts))


@cache
def library() -> ctypes.CDLL:
    """The system's loader. On macOS, MoltenVK from our native wheel runs Vulkan on Metal."""
    name = {"win32": "vulkan-1.dll", "darwin": "libMoltenVK.dylib"}.get(sys.platform, "libvulkan.so.1")
    with suppress(ImportError):
        import kinemime_native

        if (bundled := Path(kinemime_native.LIBRARY).with_name(name)).exists():
            name = str(bundled)
    try:
        return ctypes.CDLL(name)
    except OSError as error:
        raise NoGpuError(_RESULTS[_NO_DRIVER]) from error


def _arguments(values: tuple[Any, ...]) -> list[Any]:
    return [ctypes.byref(value) if isinstance(value, ctypes.Structure) else value for value in values]


def call(function: str, *arguments: Any) -> None:
    """For functions that cannot fail."""
    getattr(library(), function)(*_arguments(arguments))


def check(function: str, *arguments: Any) -> None:
    if (result := getattr(library(), function)(*_arguments(arguments))) < 0:
        kind = NoGpuError if result == _NO_DRIVER else GpuError
        raise kind(_RESULTS.get(result, f"{function} failed with the code {result}"))


def create(function: str, *arguments: Any) -> c_void_p:
    """For functions whose last argument receives a handle."""
    check(function, *arguments, ctypes.byref(handle := c_void_p()))
    return handle


def listed(function: Callable[..., object], first: tuple[Any, ...], blank: Any) -> list[Any]:
    """For functions that are asked for a count, and then fill an array."""
    function(*first, ctypes.byref(count := c_uint32()), None)
    items = array(type(blank), *[blank] * count.value)
    function(*first, ctypes.byref(count), items)
    return list(items[: count.value])
