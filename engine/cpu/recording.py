"""`Ops` for the native back end. Each operation checks its shapes and is recorded, to run later."""

from dataclasses import dataclass, field
from enum import IntEnum
from itertools import count
from typing import Any

import numpy as np

from ...motion.rotations import Array
from ..ops import require
from ..weights.tensors import Weight

Shape = tuple[int, ...]
_MOST_PARTS = 8  # Of one join, as in native/src/graph.h.
_NORMED_ONLY = -1


class ElementStep(IntEnum):
    """Element-wise functions. Numbered as in native/src/kernels.h, like `Arithmetic`."""

    ADD, MULTIPLY, GELU, SILU, RELU = range(5)


class Arithmetic(IntEnum):
    FLOATS, FIXED, BLOCKS = range(3)


@dataclass(eq=False, repr=False)
class GraphNode:
    """One call of the native library: `km_<operation>(graph, *inputs, *settings)`."""

    operation: str
    shape: Shape
    inputs: tuple["GraphNode", ...] = ()
    settings: tuple[Any, ...] = ()
    steps: tuple[ElementStep, ...] = ()  # Those that add or multiply take the inputs after the first, in order.
    number: int = field(default_factory=count().__next__)  # Greater than that of any input.

    def __add__(self, other: "GraphNode") -> "GraphNode":
        return self._broadcast(ElementStep.ADD, other)

    def __mul__(self, other: "GraphNode") -> "GraphNode":
        return self._broadcast(ElementStep.MULTIPLY, other)

    def __getitem__(self, index: tuple[slice, slice, slice]) -> "GraphNode":
        parts = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
        require(all(part and part.step == 1 for part in parts), f"the index {index}", self.shape)
        bounds = tuple(bound for part in parts for bound in (part.start, len(part)))
        return GraphNode("part", tuple(map(len, parts)), (self,), bounds)

    def _broadcast(self, step: ElementStep, other: "GraphNode") -> "GraphNode":
        fits = all(theirs in (1, ours) for ours, theirs in zip(self.shape, other.shape, strict=True))
        require(fits, step.name, self.shape, other.shape)
        return GraphNode("steps", self.shape, (self, other), steps=(step,))


def _floats(values: Array | None) -> Array | None:
    return None if values is None else np.ascontiguousarray(values, np.float32)


class NativeRecorder:
    def __init__(self, fast: bool) -> None:
        self._fast = fast
        self._packed: dict[tuple[GraphNode, Arithmetic], GraphNode] = {}

    def constant(self, values: Array) -> GraphNode:
        require(np.ndim(values) <= 3 and np.size(values) > 0, "constant", np.shape(values))
        shape = (1,) * (3 - np.ndim(values)) + np.shape(values)
        return GraphNode("array", shape, (), (_floats(values), *shape))

    def linear(self, x: GraphNode, weight: Weight, bias: Array | None = None, *, exact: bool = False) -> GraphNode:
        (batch, tokens, width), (rows, depth) = x.shape, weight.shape
        require(width == depth and (bias is None or bias.shape == (rows,)), "linear", x.shape, weight.shape)
        rounded = Arithmetic.BLOCKS if weight.storage.name == "Q8_0" else Arithmetic.FIXED
        arithmetic = rounded if self._fast and not exact else Arithmetic.FLOATS
        return GraphNode(
            "linear", (batch, tokens, rows), (self._pack(x, arithmetic),), (arithmetic, weight, _floats(bias))
        )

    def _pack(self, x: GraphNode, arithmetic: Arithmetic) -> GraphNode:
        """Products share their packed tokens. A norm packs its result for the first product while it is in cache."""
        if (x, arithmetic) not in self._packed:
            if x.operation == "normed" and (norm := x.inputs[0]).settings[-1] == _NORMED_ONLY:
                norm.settings = (*norm.settings[:-1], arithmetic)
                self._packed[x, arithmetic] = norm
            else:
                self._packed[x, arithmetic] = GraphNode("prepare", (), (x,), (None, None, 0, arithmetic))
        return self._packed[x, arithmetic]

    def layer_norm(self, x: GraphNode, gain: Array, bias: Array, epsilon: float) -> GraphNode:
        require(gain.shape == bias.shape, "layer_norm", gain.shape, bias.shape)
        return self._norm(x, gain, bias, epsilon)

    def rms_norm(self, x: GraphNode, gain: Array, epsilon: float) -> GraphNode:
        return self._norm(x, gain, None, epsilon)

    def _norm(self, x: GraphNode, gain: Array, bias: Array | None, epsilon: float) -> GraphNode:
        require(gain.shape == x.shape[2:], "a norm", x.shape, gain.shape)
        prepared = GraphNode("prepare", (), (x,), (_floats(gain), _floats(bias), epsilon, _NORMED_ONLY))
        return GraphNode("normed", x.shape, (prepared,))

    def gelu(self, x: GraphNode) -> GraphNode:
        return GraphNode("steps", x.shape, (x,), steps=(ElementStep.GELU,))

    def silu(self, x: GraphNode) -> GraphNode:
        return GraphNode("steps", x.shape, (x,), steps=(ElementStep.SILU,))

    def relu(self, x: GraphNode) -> GraphNode:
        return GraphNode("steps", x.shape, (x,), steps=(ElementStep.RELU,))

    def arctan2(self, y: GraphNode, x: GraphNode) -> GraphNode:
        require(y.shape == x.shape, "arctan2", y.shape, x.shape)
        return GraphNode("arctan2", x.shape, (y, x))

    def rope(self, x: GraphNode, cos: GraphNode, sin: GraphNode) -> GraphNode:
        fits = cos.shape == sin.shape and cos.shape[:2] == (1, x.shape[1]) and x.shape[2] % (2 * cos.shape[2]) == 0
        require(fits, "rope", x.shape, cos.shape, sin.shape)
        return GraphNode("rope", x.shape, (x, cos, sin))

    def attention(self, q: GraphNode, k: GraphNode, v: GraphNode, head_size: int) -> GraphNode:
        whole_heads = head_size > 0 and k.shape[2] % head_size == 0 and q.shape[2] % k.shape[2] == 0
        require(whole_heads and k.shape == v.shape and q.shape[0] == k.shape[0], "attention", q.shape, k.shape)
        return GraphNode("attention", q.shape, (q, k, v), (head_size,))

    def join(self, *parts: GraphNode, axis: int = 1) -> GraphNode:
        axis = range(3)[axis]
        others = {part.shape[:axis] + part.shape[axis + 1 :] for part in parts}
        require(len(others) == 1, "join", *(part.shape for part in parts))
        if len(parts) == 1:
            return parts[0]
        if len(parts) > _MOST_PARTS:
            starts = range(0, len(parts), _MOST_PARTS)
            return self.join(*(self.join(*parts[n : n + _MOST_PARTS], axis=axis) for n in starts), axis=axis)
        shape = list(parts[0].shape)
        shape[axis] = sum(part.shape[axis] for part in parts)
        return GraphNode("join", tuple(shape), parts, (axis,))
