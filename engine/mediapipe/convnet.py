"""Runs a convolutional network that is stored as a list of steps. Values are float32 [rows, columns, channels]."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...motion.rotations import Array
from ..weights.tensors import WeightFile, damaged

Shape = tuple[int, ...]


def _windows(x: Array, size: int, stride: int, shape: Shape) -> Array:
    """View x as [rows, columns, channels, size, size], with the zeros that a result of this shape needs around it."""
    lacking = [max((wanted - 1) * stride + size - had, 0) for wanted, had in zip(shape[:2], x.shape[:2], strict=True)]
    if any(lacking):
        padded = (x.shape[0] + lacking[0], x.shape[1] + lacking[1], x.shape[2])
        x = _pad(padded, [lacking[0] // 2, lacking[1] // 2, 0], x)
    return sliding_window_view(x, (size, size), (0, 1))[::stride, ::stride]  # type: ignore[call-overload]


def _pad(shape: Shape, before: list[int], x: Array) -> Array:
    padded = np.zeros(shape, np.float32)
    padded[tuple(slice(start, start + size) for start, size in zip(before, x.shape, strict=True))] = x
    return padded


def _convolve(shape: Shape, weight: Array, bias: Array, stride: int, x: Array) -> Array:
    """The weight is [outputs, size, size, inputs]."""
    size = weight.shape[1]
    patches = x if size == stride == 1 else _windows(x, size, stride, shape).transpose(0, 1, 3, 4, 2)
    y = patches.reshape(shape[0] * shape[1], -1) @ weight.reshape(len(weight), -1).T
    y += bias
    return y.reshape(shape)


def _convolve_each(shape: Shape, weight: Array, bias: Array, stride: int, x: Array) -> Array:
    """Each channel by itself. The weight is [1, size, size, channels]."""
    windows, kernel = _windows(x, weight.shape[1], stride, shape).transpose(0, 3, 4, 1, 2), weight[0]
    if stride == 1:  # Columns and channels are then one long run of memory, which einsum takes much faster.
        y = np.einsum("rijx,ijx->rx", windows.reshape(*windows.shape[:3], -1), np.tile(kernel, shape[1]))
    else:
        y = np.einsum("rijsc,ijc->rsc", windows, kernel)
    y = y.reshape(shape)
    y += bias
    return y


def _resize(shape: Shape, x: Array) -> Array:
    """Bilinear, between pixel centres."""

    def shares(wanted: int, had: int) -> Array:
        places = np.clip((np.arange(wanted) + 0.5) * had / wanted - 0.5, 0, had - 1)
        return np.maximum(1 - np.abs(places[:, None] - np.arange(had)), 0).astype(np.float32)

    wide = shares(shape[1], x.shape[1]) @ x
    return (shares(shape[0], x.shape[0]) @ wide.reshape(len(x), -1)).reshape(shape)


def sigmoid(x: Array) -> Array:
    return (1 + np.tanh(x / 2)) / 2


def _depth_to_space(shape: Shape, x: Array) -> Array:
    return x.reshape(*x.shape[:2], 2, 2, -1).swapaxes(1, 2).reshape(shape)


def _max_pool(shape: Shape, x: Array) -> Array:
    return x.reshape(shape[0], 2, shape[1], 2, -1).max((1, 3))


def _reshape(shape: Shape, x: Array) -> Array:
    return x.reshape(shape)


def _concatenate(*parts: Array) -> Array:
    return np.concatenate(parts)


def _prelu(slope: Array, x: Array) -> Array:
    return np.maximum(x, 0) + slope * np.minimum(x, 0)


def _dense(weight: Array, bias: Array, x: Array) -> Array:
    return weight @ x + bias


def _first_channels(shape: Shape, x: Array) -> Array:
    return x[..., : shape[2]]


_PLAIN: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "concatenation": _concatenate,
    "logistic": sigmoid,
    "mean": partial(np.mean, axis=(0, 1)),
    "relu": partial(np.maximum, 0),
}
_SHAPING = {
    "depth_to_space": _depth_to_space,
    "max_pool_2d": _max_pool,
    "reshape": _reshape,
    "resize_bilinear": _resize,
    "strided_slice": _first_channels,
}
_WEIGHTED = {"conv_2d": _convolve, "depthwise_conv_2d": _convolve_each}


@dataclass(frozen=True)
class _Step:
    function: Callable[..., Array]
    inputs: tuple[int, ...]
    output: int
    relu6: bool


def _function(file: WeightFile, prefix: str, step: dict[str, Any], channels: int) -> Callable[..., Array]:
    kind, shape, name = step["do"], tuple(step["shape"]), f"{prefix}.{step['to']}"
    if kind == "pad":
        return partial(_pad, shape, step["before"])
    if kind in _PLAIN:
        return _PLAIN[kind]
    if kind in _SHAPING:
        return partial(_SHAPING[kind], shape)
    if kind == "prelu":
        return partial(_prelu, file.vector(f"{name}.slope", channels))
    if kind == "fully_connected":
        return partial(_dense, file.array(f"{name}.weight", shape[0], channels), file.vector(f"{name}.bias", shape[0]))
    size = file.sizes(f"{name}.weight", 4)[1]
    weight = file.array(f"{name}.weight", shape[2] if kind == "conv_2d" else 1, size, size, channels)
    return partial(_WEIGHTED[kind], shape, weight, file.vector(f"{name}.bias", shape[2]), step["stride"])


@dataclass(frozen=True)
class ConvNet:
    path: Path
    size: int  # Of the square input.
    input: int
    steps: tuple[_Step, ...]
    outputs: tuple[int, ...]

    @classmethod
    def load(cls, file: WeightFile, name: str, *output_shapes: Shape) -> Self:
        try:
            graph = json.loads(file.setting(f"kinemime.{name}", str))
            shapes, steps = {graph["input"]: tuple(graph["shape"])}, []
            for step in graph["steps"]:
                first, *_ = (shapes[number] for number in step["of"])
                function = _function(file, name, step, first[-1])
                steps.append(_Step(function, tuple(step["of"]), step["to"], step.get("relu6", False)))
                shapes[step["to"]] = tuple(step["shape"])
            if tuple(shapes[number] for number in graph["outputs"]) != output_shapes:
                raise damaged(file.path, f"gives its {name} network other outputs than Kinemime reads")
            return cls(file.path, graph["shape"][0], graph["input"], tuple(steps), tuple(graph["outputs"]))
        except (ValueError, LookupError, TypeError) as error:
            raise damaged(file.path, f"has a {name} network that cannot be read") from error

    def __call__(self, x: Array) -> list[Array]:
        """Only a run shows whether the steps' shapes fit together."""
        try:
            return self._run(x)
        except (ValueError, LookupError, TypeError, ZeroDivisionError) as error:
            if x.shape != (self.size, self.size, 3):
                raise
            raise damaged(self.path, "has a network whose steps do not fit together") from error

    def _run(self, x: Array) -> list[Array]:
        last_use = {number: step for step in self.steps for number in step.inputs}
        values = {self.input: x}
        for step in self.steps:
            y = values[step.output] = step.function(*(values[number] for number in step.inputs))
            if step.relu6:
                np.clip(y, 0, 6, out=y)
            for number in set(step.inputs).difference(self.outputs):
                if last_use[number] is step:
                    del values[number]  # The next step then reuses memory that is still in the cache.
        return [values[number] for number in self.outputs]
