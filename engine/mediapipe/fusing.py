"""Turns a network's steps into native layers, with padding, additions and activations merged into them.

A step that the kernels cannot do, or whose shapes do not fit, stays with numpy. So no file can make them leave their
memory.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from ...motion.rotations import Array
from ..cpu.maps import LARGEST_WINDOW, LayerKind, MapLayer, NativeLayers
from .layers import Shape
from .steps import NetworkStep

Work = MapLayer | NetworkStep
_DEPTHWISE_WINDOWS = {(1, 1), (3, 1), (3, 2), (5, 1), (5, 2)}  # Sizes and strides.
_WIDEST_VECTOR = 16


def fused(
    steps: Sequence[NetworkStep], shapes: dict[int, Shape], outputs: Sequence[int], kernels: int
) -> list[NativeLayers | NetworkStep]:
    """As few native calls as can be, and between them what is left to numpy."""
    fuser = _Fuser(steps, dict(shapes), outputs)
    groups = [list(group) for _, group in groupby(fuser.in_order(outputs), type)]
    calls: list[NativeLayers | NetworkStep] = []
    for turn, group in enumerate(groups):
        if layers := [each for each in group if isinstance(each, MapLayer)]:
            read = {*outputs, *(number for later in groups[turn + 1 :] for each in later for number in each.inputs)}
            wanted = [layer.output for layer in layers if layer.output in read]
            calls.append(NativeLayers(layers, fuser.shapes, wanted, kernels))
        calls += [each for each in group if isinstance(each, NetworkStep)]
    return calls


class _Fuser:
    def __init__(self, steps: Sequence[NetworkStep], shapes: dict[int, Shape], outputs: Sequence[int]) -> None:
        self.shapes = shapes
        self._readers = Counter([*outputs, *(number for step in steps for number in step.inputs)])
        self._makers: dict[int, Work] = {}
        for step in steps:
            are_maps = all(len(shapes[number]) == 3 for number in (*step.inputs, step.output))
            maker = self._makers[step.output] = (self._layer(step) if are_maps else None) or step
            if isinstance(maker, MapLayer) and step.kind == "conv_2d":
                self._drop_constant_channels(maker)

    def in_order(self, outputs: Sequence[int]) -> list[Work]:
        """Each layer right after its source, so that they can be chained. Layers are in even phases, numpy in odd."""
        phases: dict[Work, int] = {}

        def visit(number: int) -> int:
            if (maker := self._makers.get(number)) is None:
                return 0
            if maker not in phases:
                earliest = max(map(visit, maker.inputs))
                phases[maker] = earliest + (earliest % 2 == isinstance(maker, MapLayer))
            return phases[maker]

        for number in outputs:
            visit(number)
        return sorted(phases, key=phases.__getitem__)

    def _layer(self, step: NetworkStep) -> MapLayer | None:
        if step.kind == "add":
            return self._sum(step) if len(step.inputs) == 2 else None
        if len(step.inputs) != 1:
            return None
        if step.kind in ("conv_2d", "depthwise_conv_2d"):
            return self._convolution(step)
        (source,), (rows, columns, channels) = step.inputs, self.shapes[step.inputs[0]]
        if step.kind in ("relu", "prelu") and step.shape == (rows, columns, channels):
            layer = self._extended(source, step.output)
            layer.slopes = step.arrays.get("slopes", np.zeros(channels))
            return layer
        if step.kind == "max_pool_2d" and step.shape == (rows / 2, columns / 2, channels):
            return MapLayer(LayerKind.MAX_POOL, source, step.output, size=2, stride=2)
        if step.kind == "resize_bilinear" and step.shape == (2 * rows, 2 * columns, channels):
            return MapLayer(LayerKind.DOUBLE, source, step.output, size=2)
        if step.kind == "depth_to_space" and step.shape == (2 * rows, 2 * columns, channels / 4):
            return MapLayer(LayerKind.DEPTH_TO_SPACE, source, step.output)
        return None

    def _convolution(self, step: NetworkStep) -> MapLayer | None:
        (source,), weight, stride = step.inputs, step.arrays["weight"], step.settings["stride"]
        size, had = len(weight), self.shapes[source]
        if step.kind == "conv_2d":
            kind, fits = LayerKind.CONVOLVE, size <= LARGEST_WINDOW and stride in range(1, LARGEST_WINDOW + 1)
        else:
            kind, fits = LayerKind.CONVOLVE_EACH, (size, stride) in _DEPTHWISE_WINDOWS and had[2] == step.shape[2]
        lacking = [(step.shape[axis] - 1) * stride + size - had[axis] for axis in (0, 1)]
        if not fits or not all(-stride < each < size for each in lacking):
            return None
        top, left = (max(each, 0) // 2 for each in lacking)
        if (pad := self._step_that_makes(source, "pad")) and self.shapes[pad.inputs[0]][2] == had[2]:
            above, beside, before = pad.settings["before"]
            if above in range(size) and beside in range(size) and not before:
                source, top, left = pad.inputs[0], top + above, left + beside
                self._readers[source] += self._readers[pad.output] - 1
        return MapLayer(kind, source, step.output, size, stride, top, left, weight, step.arrays["bias"], step.relu6)

    def _sum(self, step: NetworkStep) -> MapLayer | None:
        if any(self.shapes[number] != step.shape for number in step.inputs):
            return None
        made = [*self._makers]
        other, own = sorted(step.inputs, key=lambda each: made.index(each) if self._can_extend(each, True) else -1)
        layer = self._extended(own, step.output, adding=True)
        layer.added = self._before_channels_changed(other)
        if step.relu6:
            layer.slopes, layer.cap = np.zeros(step.shape[2]), 6
        return layer

    def _before_channels_changed(self, number: int) -> int:
        """An addition takes the channels that it needs, so it can read past a step that adds zeros or drops some."""
        pad, cut = self._step_that_makes(number, "pad"), self._step_that_makes(number, "strided_slice")
        if pad and not any(pad.settings["before"]):
            source = pad.inputs[0]
        elif cut and cut.shape[2] % _WIDEST_VECTOR == 0:
            source = cut.inputs[0]
        else:
            return number
        return source if self.shapes[source][:2] == self.shapes[number][:2] else number

    def _step_that_makes(self, number: int, kind: str) -> NetworkStep | None:
        step = self._makers.get(number)
        if not isinstance(step, NetworkStep) or step.kind != kind:
            return None
        return step if len(self.shapes[step.inputs[0]]) == 3 else None

    def _private_layer(self, number: int) -> MapLayer | None:
        """The layer that makes this map, if it has one reader and no activation."""
        layer = self._makers.get(number)
        return layer if isinstance(layer, MapLayer) and self._readers[number] == 1 and layer.slopes is None else None

    def _can_extend(self, number: int, adding: bool) -> bool:
        layer = self._private_layer(number)
        return bool(layer and not (adding and layer.added is not None))

    def _extended(self, source: int, output: int, adding: bool = False) -> MapLayer:
        """The layer that makes `source`, if it can take on one more step. Otherwise a new one, which copies."""
        if self._can_extend(source, adding) and (layer := self._private_layer(source)):
            layer.output = output
            return layer
        ones: Array = np.ones((1, 1, self.shapes[source][2]))
        return MapLayer(LayerKind.CONVOLVE_EACH, source, output, weight=ones, bias=0 * ones[0, 0])

    def _drop_constant_channels(self, last: MapLayer) -> None:
        """Training left half of some blocks' channels with no weight at all. What they add goes into the bias."""
        middle = self._private_layer(last.source)
        first = self._private_layer(middle.source) if middle else None
        if not (first and middle) or (first.kind, middle.kind) != (LayerKind.CONVOLVE, LayerKind.CONVOLVE_EACH):
            return
        if (first.added, middle.added, last.size, last.top, last.left) != (None, None, 1, 0, 0):
            return
        assert first.weight is not None and middle.weight is not None and last.weight is not None
        assert first.bias is not None and middle.bias is not None and last.bias is not None
        varies = middle.weight.any((0, 1))
        if varies.all() or not varies.any():
            return
        constants = middle.bias.clip(0, 6) if middle.relu6 else middle.bias
        last.bias = last.bias + (constants[~varies, None] * last.weight[0, 0, ~varies]).sum(0)
        last.weight = last.weight[:, :, varies]
        for layer, weight, bias in ((first, first.weight, first.bias), (middle, middle.weight, middle.bias)):
            layer.weight, layer.bias = weight[..., varies], bias[varies]
            self.shapes[layer.output] = (*self.shapes[layer.output][:2], len(layer.bias))
