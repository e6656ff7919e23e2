"""The native back end: a graph of our CPU kernels, recorded once for each shape of input."""

import ctypes
import threading
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from ...errors import KinemimeError
from ...motion.rotations import Array
from ..ops import Network, Resident
from ..weights.tensors import Weight
from . import native
from .fusion import fuse
from .recording import Arithmetic, GraphNode, NativeRecorder, Shape

FixedWeights = dict[Weight, Array]


def _out_of_memory() -> KinemimeError:
    return KinemimeError("There is not enough memory to run the model. Close other programs, or make a shorter clip.")


class NativeGraph:
    """Owns a native graph, and every array that it points into."""

    def __init__(self, backend: "NativeBackend", network: Network, shapes: list[Shape], fixed: FixedWeights | None):
        """Rounded weights are cached in `fixed`. Without it, each run rounds them again."""
        library, recorder = native.library(), NativeRecorder(backend.fast)
        self._inputs = [np.zeros(shape, np.float32) for shape in shapes]
        result: Any = network(recorder, *map(recorder.constant, self._inputs))
        nodes = fuse(result)
        if fixed is not None:
            products = (node.settings for node in nodes if node.operation == "linear")
            backend.keep_fixed({weight for arithmetic, weight, _ in products if arithmetic is Arithmetic.FIXED}, fixed)

        self._handle = library.km_graph_new(backend.kernels, backend.threads, len(nodes))
        if not self._handle:
            raise _out_of_memory()
        weakref.finalize(self, library.km_graph_free, self._handle).atexit = False  # A worker may still be running.
        self._arrays: list[Array] = []
        tensors: dict[GraphNode, int] = {}
        for node in nodes:
            arguments = _arguments(node, [tensors[each] for each in node.inputs], fixed or {})
            self._arrays += [value for value in arguments if isinstance(value, np.ndarray)]
            plain = (value.ctypes.data if isinstance(value, np.ndarray) else value for value in arguments)
            tensors[node] = getattr(library, f"km_{node.operation}")(self._handle, *plain)
        address = library.km_graph_finish(self._handle, tensors[result])
        if not address:
            raise _out_of_memory()
        self._result = np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), result.shape)

    def run(self, inputs: tuple[Resident, ...]) -> Array:
        for place, values in zip(self._inputs, inputs, strict=True):
            place[...] = np.asarray(values)
        if not native.library().km_graph_run(self._handle):
            raise _out_of_memory()
        return self._result.copy()


def _arguments(node: GraphNode, inputs: list[int], fixed: FixedWeights) -> tuple[object, ...]:
    if node.operation not in ("join", "steps", "linear"):
        return (*inputs, *node.settings)
    listed = np.array(inputs, np.uintp), len(inputs)
    if node.operation == "join":
        return (*listed, *node.settings)
    steps = np.array(node.steps, np.intc), len(node.steps)
    if node.operation == "steps":
        return (*listed, *steps)
    arithmetic, weight, bias = node.settings
    kept = fixed.get(weight) if arithmetic is Arithmetic.FIXED else None
    stored = weight.mapped() if kept is None else None
    return (*listed, *steps, arithmetic, stored, kept, weight.storage.ggml_type, weight.shape[0], bias)


class NativeBackend:
    # Every kernel set computes the same integer products, so one self-check serves them all. Rename on any change.
    arithmetic = "cpu-fixed16"

    def __init__(self, threads: int, fast: bool = False, kernels: str | None = None) -> None:
        """`kernels` is one of `native.kernel_sets()`; by default the quickest."""
        name = kernels or next(iter(native.kernel_sets()))
        self.name, self.kernels, self.threads = f"native ({name})", native.kernel_sets()[name], threads
        self.fast: bool = fast and native.library().km_has_fixed_point(self.kernels)
        self.batch_tokens = 100 * threads if threads >= 4 else 0

    def compile(self, network: Network) -> Callable[..., Array]:
        fixed: FixedWeights = {}
        latest: dict[tuple[Shape, ...], NativeGraph] = {}
        lock = threading.Lock()  # A script may call while the panel's worker runs.

        def run(*inputs: Resident) -> Array:
            shapes = tuple(values.shape for values in inputs)
            with lock:
                if shapes not in latest:
                    graph = NativeGraph(
                        self, network, list(shapes), fixed
                    )  # The old one keeps the file mapped meanwhile.
                    latest.clear()
                    latest[shapes] = graph
                return latest[shapes].run(inputs)

        return run

    def run_once(self, network: Network, *inputs: Resident) -> Array:
        return NativeGraph(self, network, [values.shape for values in inputs], None).run(inputs)

    def keep_fixed(self, weights: set[Weight], fixed: FixedWeights) -> None:
        if new := list(weights - fixed.keys()):
            with ThreadPoolExecutor(self.threads) as pool:
                fixed.update(zip(new, pool.map(self._to_fixed_point, new), strict=True))

    def _to_fixed_point(self, weight: Weight) -> Array:
        library, stored = native.library(), weight.mapped(briefly=True)
        kept = np.empty(library.km_fixed_size(self.kernels, *weight.shape), np.uint8)
        if not library.km_fix(
            self.kernels, stored.ctypes.data, weight.storage.ggml_type, *weight.shape, kept.ctypes.data
        ):
            raise _out_of_memory()
        return kept
