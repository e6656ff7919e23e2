"""Loads the native library (native/src) and declares its functions."""

import ctypes
from ctypes import c_bool, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import cache
from itertools import count, takewhile

from ...errors import KinemimeError

_INTERFACE_VERSION = 3
_P, _N = c_void_p, c_int64
_FUNCTIONS: dict[str, tuple[type | None, ...]] = {  # The result, then the arguments.
    "km_kernels": (_P, c_int),
    "km_kernels_name": (c_char_p, _P),
    "km_has_fixed_point": (c_bool, _P),
    "km_fixed_size": (c_size_t, _P, _N, _N),
    "km_fix": (c_bool, _P, _P, c_int, _N, _N, _P),
    "km_graph_new": (_P, _P, c_int, _N),
    "km_graph_finish": (_P, _P, _P),
    "km_graph_run": (c_bool, _P),
    "km_graph_free": (None, _P),
    "km_array": (_P, _P, _P, _N, _N, _N),
    "km_part": (_P, _P, _P, _N, _N, _N, _N, _N, _N),
    "km_join": (_P, _P, _P, c_int, c_int),
    "km_arctan2": (_P, _P, _P, _P),
    "km_rope": (_P, _P, _P, _P, _P),
    "km_steps": (_P, _P, _P, c_int, _P, c_int),
    "km_prepare": (_P, _P, _P, _P, _P, c_float, c_int),
    "km_normed": (_P, _P, _P),
    "km_linear": (_P, _P, _P, c_int, _P, c_int, c_int, _P, _P, c_int, _N, _P),
    "km_attention": (_P, _P, _P, _P, _P, _N),
    "km_lanes": (c_int, _P),
    "km_plan_memory": (_N, _P, _N),
    "km_run_layers": (c_bool, _P, c_int, _P, _P, _N, _P, _P, _N),
    "km_crop": (c_bool, _P, c_int),
}


class NativeUnavailableError(KinemimeError):
    def __init__(self, cause: object) -> None:
        super().__init__(f"The native engine cannot be loaded: {cause}.")


@cache
def library() -> ctypes.CDLL:
    try:
        import kinemime_native

        loaded = ctypes.CDLL(str(kinemime_native.LIBRARY))
    except ImportError as error:
        raise NativeUnavailableError("none was built for this installation") from error
    except OSError as error:
        raise NativeUnavailableError(error) from error
    if loaded.km_interface_version() != _INTERFACE_VERSION or not all(hasattr(loaded, name) for name in _FUNCTIONS):
        raise NativeUnavailableError("it belongs to another version of Kinemime; restart Blender")
    for name, (result, *arguments) in _FUNCTIONS.items():
        function = getattr(loaded, name)
        function.restype, function.argtypes = result, arguments
    return loaded


@cache
def kernel_sets() -> dict[str, int]:
    """The kernels that this processor can run, by name, the quickest first."""
    handles = takewhile(bool, map(library().km_kernels, count()))
    return {library().km_kernels_name(handle).decode(): handle for handle in handles}


def problem() -> str | None:
    """Say why the native library cannot be used, if it cannot."""
    try:
        library()
    except NativeUnavailableError as error:
        return str(error)
    return None
