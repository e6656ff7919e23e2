"""The native back end: a ggml graph, recorded once for each shape of input, with our own CPU kernels in it."""

import ctypes
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..errors import KinemimeError
from ..motion.rotations import Array
from . import native
from .ops import Network, Resident
from .weights import Weight

Shape = tuple[int, ...]
FixedWeights = dict[Weight, tuple[Array, Array]]  # 16-bit values, and a scale for each row.


def _require(condition: bool, operation: str, *shapes: Shape) -> None:
    """ggml would abort the process, and Blender with it."""
    if not condition:
        raise ValueError(f"{operation} cannot take the shapes {shapes}")


def _out_of_memory() -> KinemimeError:
    return KinemimeError("There is not enough memory to run the model. Close other programs, or make a shorter clip.")


@dataclass(frozen=True, eq=False)
class Node:
    """A tensor of a graph that is being recorded."""

    recorder: "Recorder"
    handle: int
    shape: Shape

    def __add__(self, other: "Node") -> "Node":
        return self._broadcast("km_add", other)

    def __mul__(self, other: "Node") -> "Node":
        return self._broadcast("km_multiply", other)

    def __getitem__(self, index: tuple[slice, slice, slice]) -> "Node":
        parts = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
        _require(all(part and part.step == 1 for part in parts), f"the index {index}", self.shape)
        bounds = [bound for part in parts for bound in (part.start, len(part))]
        return self.recorder.record("km_part", tuple(map(len, parts)), self, *bounds)

    def _broadcast(self, function: str, other: "Node") -> "Node":
        fits = all(theirs in (1, ours) for ours, theirs in zip(self.shape, other.shape, strict=True))
        _require(fits, function, self.shape, other.shape)
        return self.recorder.record(function, self.shape, self, other)


class Graph:
    """Owns a native graph, and every array that it points into."""

    def __init__(self, backend: "GgmlBackend", network: Network, shapes: list[Shape], fixed: FixedWeights | None):
        library = native.library()
        self.handle = library.km_graph_new(backend.kernels, backend.threads)
        if not self.handle:
            raise _out_of_memory()
        weakref.finalize(self, library.km_graph_free, self.handle).atexit = False  # A worker may still be running.

        self.arrays: list[Array] = []
        self.inputs = [np.zeros(shape, np.float32) for shape in shapes]
        recorder = Recorder(backend, self.handle, self.arrays, fixed)
        result: Any = network(recorder, *map(recorder.constant, self.inputs))
        address = library.km_graph_finish(self.handle, result.handle)
        if not address:
            raise _out_of_memory()
        self.result = np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), result.shape)

    def run(self, inputs: tuple[Resident, ...]) -> Array:
        for place, values in zip(self.inputs, inputs, strict=True):
            place[...] = np.asarray(values)
        if not native.library().km_graph_run(self.handle):
            raise _out_of_memory()
        return self.result.copy()


class Recorder:
    """The operations of `Ops`, each of which checks its shapes and adds a node to a graph."""

    def __init__(self, backend: "GgmlBackend", graph: int, arrays: list[Array], fixed: FixedWeights | None) -> None:
        self._backend, self._graph, self._arrays, self._fixed = backend, graph, arrays, fixed
        self._packed: dict[tuple[int, bool], int] = {}

    def record(self, function: str, shape: Shape, *arguments: object) -> Node:
        if not native.library().km_graph_has_room(self._graph):
            raise KinemimeError("The model has too many layers for the native engine. Use the numpy device.")
        plain = [self._pointer(value) for value in arguments]
        return Node(self, getattr(native.library(), function)(self._graph, *plain), shape)

    def _pointer(self, value: object) -> object:
        if isinstance(value, np.ndarray):
            self._arrays.append(value)
            return value.ctypes.data
        return value.handle if isinstance(value, Node) else value

    def constant(self, values: Array) -> Node:
        array = np.ascontiguousarray(values, np.float32)
        _require(array.ndim <= 3 and array.size > 0, "constant", array.shape)
        shape = (1,) * (3 - array.ndim) + array.shape
        return self.record("km_array", shape, array, *shape)

    def linear(self, x: Node, weight: Weight, bias: Array | None = None, *, exact: bool = False) -> Node:
        (batch, tokens, width), (rows, depth) = x.shape, weight.shape
        _require(width == depth and (bias is None or bias.shape == (rows,)), "linear", x.shape, weight.shape)
        fixed = self._backend.fast and not exact
        if (x.handle, fixed) not in self._packed:
            self._packed[x.handle, fixed] = self.record("km_pack", (), x, fixed).handle
        if fixed and self._fixed is not None:
            if weight not in self._fixed:
                self._fixed[weight] = self._backend.to_fixed_point(weight)
            values: tuple[Array, Array | None] = self._fixed[weight]
        else:
            values = weight.mapped(), None  # The kernel unpacks them, a few rows at a time.
        bias = None if bias is None else np.ascontiguousarray(bias, np.float32)
        layout = (self._packed[x.handle, fixed], fixed, batch, tokens, *values, weight.storage.ggml_type, rows, depth)
        return self.record("km_linear", (batch, tokens, rows), *layout, bias)

    def layer_norm(self, x: Node, gain: Array, bias: Array, epsilon: float) -> Node:
        _require(gain.shape == bias.shape == x.shape[2:], "layer_norm", x.shape, gain.shape, bias.shape)
        return self.record("km_layer_norm", x.shape, x, self.constant(gain), self.constant(bias), epsilon)

    def rms_norm(self, x: Node, gain: Array, epsilon: float) -> Node:
        return self.record("km_rms_norm", x.shape, x, epsilon) * self.constant(gain)

    def gelu(self, x: Node) -> Node:
        return self.record("km_gelu", x.shape, x)

    def silu(self, x: Node) -> Node:
        return self.record("km_silu", x.shape, x)

    def relu(self, x: Node) -> Node:
        return self.record("km_relu", x.shape, x)

    def arctan2(self, y: Node, x: Node) -> Node:
        _require(y.shape == x.shape, "arctan2", y.shape, x.shape)
        return self.record("km_arctan2", x.shape, y, x)

    def rope(self, x: Node, cos: Node, sin: Node) -> Node:
        fits = cos.shape == sin.shape and cos.shape[:2] == (1, x.shape[1]) and x.shape[2] % (2 * cos.shape[2]) == 0
        _require(fits, "rope", x.shape, cos.shape, sin.shape)
        return self.record("km_rope", x.shape, x, cos, sin)

    def attention(self, q: Node, k: Node, v: Node, head_size: int) -> Node:
        whole_heads = k.shape[2] % head_size == 0 and q.shape[2] % k.shape[2] == 0
        _require(whole_heads and k.shape == v.shape and q.shape[0] == k.shape[0], "attention", q.shape, k.shape)
        return self.record("km_attention", q.shape, q, k, v, head_size)

    def join(self, *parts: Node, axis: int = 1) -> Node:
        axis = range(3)[axis]

        def pair(a: Node, b: Node) -> Node:
            _require(all(a.shape[n] == b.shape[n] for n in range(3) if n != axis), "join", a.shape, b.shape)
            shape = tuple(size + b.shape[n] * (n == axis) for n, size in enumerate(a.shape))
            return self.record("km_join", shape, a, b, axis)

        return reduce(pair, parts)


class GgmlBackend:
    def __init__(self, threads: int, fast: bool = False, kernels: str | None = None) -> None:
        """`kernels` is one of `native.kernel_sets()`; by default the quickest."""
        name = kernels or next(iter(native.kernel_sets()))
        self.name, self.kernels, self.threads = f"ggml ({name})", native.kernel_sets()[name], threads
        self.fast: bool = fast and native.library().km_has_fixed_point(self.kernels)

    def compile(self, network: Network) -> Callable[..., Array]:
        fixed: FixedWeights = {}
        latest: dict[tuple[Shape, ...], Graph] = {}
        lock = threading.Lock()  # A script may call while the panel's worker runs.

        def run(*inputs: Resident) -> Array:
            shapes = tuple(values.shape for values in inputs)
            with lock:
                if shapes not in latest:
                    graph = Graph(self, network, list(shapes), fixed)  # The old one keeps the file mapped meanwhile.
                    latest.clear()
                    latest[shapes] = graph
                return latest[shapes].run(inputs)

        return run

    def run_once(self, network: Network, *inputs: Resident) -> Array:
        return Graph(self, network, [values.shape for values in inputs], None).run(inputs)

    def to_fixed_point(self, weight: Weight) -> tuple[Array, Array]:
        (rows, depth), stored = weight.shape, weight.mapped(briefly=True)
        row = np.empty(depth, np.float32)
        values, scales = np.empty((rows, depth + depth % 2), np.int16), np.empty(rows, np.float32)
        results = (array.ctypes.data for array in (row, values, scales))
        native.library().km_fix(self.kernels, stored.ctypes.data, weight.storage.ggml_type, rows, depth, *results)
        return values, scales
