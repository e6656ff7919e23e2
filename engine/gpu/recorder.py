"""The operations of `Ops`, recorded as steps. Shaders check no bounds, so every shape is checked here."""

from dataclasses import dataclass, replace

import numpy as np

from ...motion.rotations import Array
from ..ops import require
from ..weights.tensors import Weight
from . import group_steps, products
from .device import Buffer, Device
from .graph import GpuGraph
from .products import Packed, Product, Rows
from .steps import Form, MemoryBlock, Operation, Place, ShaderStep, folded, groups_of

Shape = tuple[int, ...]
KeptWeights = dict[tuple[Weight, Form], Packed]
_TEAM, _EACH = 32, 8  # For each.comp: so many threads take so many values each.
_ACTIVATIONS = (Operation.GELU, Operation.SILU, Operation.RELU)


@dataclass(frozen=True, eq=False)
class TensorView:
    """A tensor of a network that is being recorded. Its columns lie side by side."""

    recorder: "GpuRecorder"
    place: Place
    shape: Shape
    strides: tuple[int, int]  # Of the batch and the tokens, in values.
    # The step that makes it. A later step may merge that work, and the graph then drops this one.
    operation: Operation | None = None
    operands: tuple["TensorView", ...] = ()
    product: Product | None = None

    def __add__(self, other: "TensorView") -> "TensorView":
        for term, addend in ((other, self), (self, other)):
            if (
                term.product
                and not term.product.addend
                and (term.shape, term.strides) == (addend.shape, addend.strides)
            ):
                return self.recorder.multiply(replace(term.product, addend=addend.place), self.shape)
        return self.recorder.each(Operation.ADD, self, other)

    def __mul__(self, other: "TensorView") -> "TensorView":
        if self.product and not (self.product.gain or self.product.addend) and other.shape == (1, 1, self.shape[2]):
            return self.recorder.multiply(replace(self.product, gain=other.place), self.shape)
        return self.recorder.each(Operation.MULTIPLY, self, other)

    def __getitem__(self, index: tuple[slice, slice, slice]) -> "TensorView":
        parts = [range(size)[part] for size, part in zip(self.shape, index, strict=True)]
        require(all(part and part.step == 1 for part in parts), f"the index {index}", self.shape)
        start = sum(part.start * stride for part, stride in zip(parts, (*self.strides, 1), strict=True))
        return TensorView(
            self.recorder, (self.place[0], self.place[1] + 4 * start), tuple(map(len, parts)), self.strides
        )

    @property
    def repeating_strides(self) -> Shape:
        return tuple(stride * (size > 1) for size, stride in zip(self.shape, (*self.strides, 1), strict=True))

    def heads(self, size: int) -> Rows:
        batch, tokens, width = self.shape
        return Rows(self.place, (batch, width // size, tokens, size), (self.strides[0], size, self.strides[1], 1))


class GpuRecorder:
    """With `kept`, weights are packed once and cached there. Without it, they are freed with the graph."""

    def __init__(self, device: Device, fast: bool, kept: KeptWeights | None) -> None:
        self._device, self._kept = device, kept
        self._exact = Form.SPLIT if device.adapter.matrices else Form.WHOLE
        self._form = Form.ROUNDED if fast else self._exact
        self._packed: dict[tuple[Rows, Form], Packed] = {}
        self.steps: list[ShaderStep] = []

    def empty(self, shape: Shape, data: Array | None = None) -> TensorView:
        require(len(shape) <= 3 and min(shape, default=1) > 0, "a tensor", shape)
        batch, tokens, width = (1,) * (3 - len(shape)) + shape
        block = MemoryBlock(4 * batch * tokens * width, data)
        return TensorView(self, (block, 0), (batch, tokens, width), (tokens * width, width))

    def constant(self, values: Array) -> TensorView:
        return self.empty(np.shape(values), np.array(values, np.float32))

    def each(
        self, operation: Operation, *operands: TensorView, into: TensorView | None = None, half_head: int = 0
    ) -> TensorView:
        a, b = operands[0], operands[-1]
        fits = all(theirs in (1, ours) for ours, theirs in zip(a.shape, b.shape, strict=True))
        require(fits or operation is Operation.ROPE, operation.name, a.shape, b.shape)
        (batch, tokens, width), result = a.shape, into or self.empty(a.shape)
        places = (*(view.place for view in (result, *operands)), None, None)[:4]
        strides = (stride for view in (result, a, b) for stride in view.repeating_strides)
        numbers = (batch * tokens, tokens, width, half_head, *strides)
        groups = folded(groups_of(256 // _TEAM, batch * tokens * groups_of(_TEAM * _EACH, width)))
        self.steps.append(ShaderStep("each", (_TEAM, _EACH, operation), groups, places, numbers))
        return replace(result, operation=operation, operands=operands)

    def gelu(self, x: TensorView) -> TensorView:
        return self.each(Operation.GELU, x)

    def silu(self, x: TensorView) -> TensorView:
        return self.each(Operation.SILU, x)

    def relu(self, x: TensorView) -> TensorView:
        return self.each(Operation.RELU, x)

    def arctan2(self, y: TensorView, x: TensorView) -> TensorView:
        return self.each(Operation.ARCTAN2, y, x)

    def rope(self, x: TensorView, cos: TensorView, sin: TensorView) -> TensorView:
        half_head = cos.shape[2]
        fits = cos.shape == sin.shape == (1, x.shape[1], half_head) and x.shape[2] % (2 * half_head) == 0
        require(fits, "rope", x.shape, cos.shape, sin.shape)
        if cos.strides != sin.strides:
            cos, sin = self.join(cos), self.join(sin)
        return self.each(Operation.ROPE, x, cos, sin, half_head=half_head)

    def join(self, *parts: TensorView, axis: int = 1) -> TensorView:
        others = {part.shape[:axis] + part.shape[axis + 1 :] for part in parts}
        require(len(others) == 1, "join", *(part.shape for part in parts))
        shape, index, start = list(parts[0].shape), [slice(None)] * 3, 0
        shape[axis] = sum(part.shape[axis] for part in parts)
        result = self.empty(tuple(shape))
        for part in parts:
            index[axis], start = slice(start, start + part.shape[axis]), start + part.shape[axis]
            self.each(Operation.COPY, part, into=result[index[0], index[1], index[2]])
        return result

    def layer_norm(self, x: TensorView, gain: Array, bias: Array, epsilon: float) -> TensorView:
        require(bias.shape == gain.shape, "layer_norm", gain.shape, bias.shape)
        return self._norm(x, gain, self.constant(bias).place, epsilon)

    def rms_norm(self, x: TensorView, gain: Array, epsilon: float) -> TensorView:
        return self._norm(x, gain, None, epsilon)

    def _norm(self, x: TensorView, gain: Array, bias: Place | None, epsilon: float) -> TensorView:
        require(gain.shape == x.shape[2:], "a norm", x.shape, gain.shape)
        (batch, tokens, width), result = x.shape, self.empty(x.shape)
        team, groups = products.teams(batch * tokens, width)
        places = (result.place, x.place, self.constant(gain).place, bias)
        numbers = (batch * tokens, tokens, width, float(epsilon), *x.strides)
        self.steps.append(ShaderStep("norm", (*team, bias is not None), groups, places, numbers))
        return result

    def linear(self, x: TensorView, weight: Weight, bias: Array | None = None, *, exact: bool = False) -> TensorView:
        (batch, tokens, width), (rows, depth) = x.shape, weight.shape
        require(width == depth and (bias is None or bias.shape == (rows,)), "linear", x.shape, weight.shape)
        form, added = self._exact if exact else self._form, None if bias is None else self.constant(bias).place
        # Packed rows lie one after another, so the whole batch is one matrix.
        a = replace(self._pack(_activated(x), form), shape=(1, 1, batch * tokens, depth))
        return self.multiply(Product(a, self._weights(weight, form), (0, 0, rows), added), (batch, tokens, rows))

    def attention(self, q: TensorView, k: TensorView, v: TensorView, head_size: int) -> TensorView:
        whole_heads = k.shape[2] % head_size == 0 and q.shape[2] % k.shape[2] == 0
        require(whole_heads and k.shape == v.shape and q.shape[0] == k.shape[0], "attention", q.shape, k.shape)
        (batch, tokens, width), keys, heads = q.shape, k.shape[1], q.shape[2] // head_size
        columns = Rows(
            v.place, (batch, v.shape[2] // head_size, head_size, keys), (v.strides[0], head_size, 1, v.strides[1])
        )
        queries, packed_keys, values = (
            self._pack(rows, self._form) for rows in (q.heads(head_size), k.heads(head_size), columns)
        )
        if group_steps.can_attend(self._device.adapter, queries):
            result = self.empty(q.shape)
            self.steps.append(group_steps.attention(queries, packed_keys, values, result.place))
            return result

        row = groups_of(16, keys) * 16  # Rows that start on a whole cache line are written sooner.
        strides = (heads * tokens * row, tokens * row, row)
        scores = self.multiply(Product(queries, packed_keys, strides), (batch * heads, tokens, row)).place
        shares = Rows(scores, (batch, heads, tokens, keys), (*strides, 1), 0, Operation.SOFTMAX, None, head_size**-0.5)
        mixed = self.multiply(
            Product(self._pack(shares, self._form), values, (tokens * width, head_size, width)), q.shape
        )
        return replace(mixed, product=None)  # A gain would be read by heads.

    def multiply(self, product: Product, shape: Shape) -> TensorView:
        result, adapter = self.empty(shape), self._device.adapter
        self.steps.append(group_steps.product(adapter, product, result.place) or product.step(adapter, result.place))
        return replace(result, product=product)

    def _pack(self, rows: Rows, form: Form) -> Packed:
        if (rows, form) not in self._packed:
            self._packed[rows, form] = Packed(MemoryBlock(products.packed_size(rows.shape, form)), rows.shape, form)
            self.steps.append(products.pack(rows, self._packed[rows, form]))
        return self._packed[rows, form]

    def _weights(self, weight: Weight, form: Form) -> Packed:
        if self._kept is not None and (weight, form) in self._kept:
            return self._kept[weight, form]
        (count, depth), stored = weight.shape, MemoryBlock(weight.size, weight.mapped(briefly=True))
        rows = Rows((stored, 0), (1, 1, count, depth), (0, 0, depth, 1), weight.storage.ggml_type)
        if self._kept is None:
            return self._pack(rows, form)
        size = products.packed_size(rows.shape, form)
        packed = Packed(MemoryBlock(size, buffer=Buffer(self._device, size)), rows.shape, form)
        graph = GpuGraph(self._device, [products.pack(rows, packed)], [], packed.block)
        self._device.run(graph.commands)
        self._kept[weight, form] = packed
        return packed


def _activated(x: TensorView) -> Rows:
    """Merge an activation, or SwiGLU's gate, into the packing of its result."""
    if x.operation in _ACTIVATIONS:
        return replace(x.operands[0].heads(x.shape[2]), operation=x.operation)
    if x.operation is Operation.MULTIPLY and x.operands[0].operation is Operation.SILU:
        gate, up = x.operands[0].operands[0], x.operands[1]
        if (gate.shape, gate.strides) == (up.shape, up.strides):
            return replace(gate.heads(x.shape[2]), operation=Operation.GATE, second=up.place)
    return x.heads(x.shape[2])
