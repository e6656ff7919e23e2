"""Runs a convolutional network that is stored as a list of steps."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from ...motion.rotations import Array
from ..weights.tensors import WeightFile, damaged
from . import layers
from .layers import Shape


def sigmoid(x: Array) -> Array:
    return (1 + np.tanh(x / 2)) / 2


# By TFLite's names.
_PLAIN: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "concatenation": layers.concatenate,
    "logistic": sigmoid,
    "mean": layers.mean,
    "relu": layers.relu,
    "transformlandmarks": layers.from_crop,
}
_SHAPING: dict[str, Callable[..., Array]] = {
    "depth_to_space": layers.depth_to_space,
    "max_pool_2d": layers.max_pool,
    "reshape": layers.reshape,
    "resize_bilinear": layers.doubled,
    "strided_slice": layers.first_channels,
    "transformtensorbilinear": layers.crop,
}


@dataclass(frozen=True)
class _Step:
    function: Callable[..., Array]
    inputs: tuple[int, ...]
    output: int
    relu6: bool


def _function(file: WeightFile, prefix: str, step: dict[str, Any], channels: int) -> Callable[..., Array]:
    kind, shape, name = step["do"], tuple(step["shape"]), f"{prefix}.{step['to']}"
    if kind in _PLAIN:
        return _PLAIN[kind]
    if kind in _SHAPING:
        return partial(_SHAPING[kind], shape)
    if kind == "pad":
        return partial(layers.pad, shape, step["before"])
    if kind == "mul":
        return partial(layers.scaled, step["by"])
    if kind == "landmarks2transformmatrix":
        return partial(layers.crop_matrix, step["points"], step["across"], step["margin"], step["cells"])
    if kind == "prelu":
        return partial(layers.prelu, np.tile(file.vector(f"{name}.slope", channels) - 1, shape[1]))
    if kind == "fully_connected":
        weight = file.array(f"{name}.weight", shape[0], channels)
        return partial(layers.dense, weight, file.vector(f"{name}.bias", shape[0]))
    size = file.sizes(f"{name}.weight", 4)[1]
    weight = file.array(f"{name}.weight", shape[2] if kind == "conv_2d" else 1, size, size, channels)
    function, weight = {
        "conv_2d": (layers.convolve, np.moveaxis(weight, 0, -1)),
        "depthwise_conv_2d": (layers.convolve_each, weight[0]),
    }[kind]
    return partial(function, shape, weight, np.tile(file.vector(f"{name}.bias", shape[2]), shape[1]), step["stride"])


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

    def only(self, *which: int) -> Self:
        """The network that gives these of the outputs, without the steps that they do not need."""
        outputs = tuple(self.outputs[number] for number in which)
        needed = set(outputs)
        for step in reversed(self.steps):
            if step.output in needed:
                needed.update(step.inputs)
        return replace(self, steps=tuple(step for step in self.steps if step.output in needed), outputs=outputs)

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
                layers.relu6(y)
            for number in set(step.inputs).difference(self.outputs):
                if last_use[number] is step:
                    del values[number]  # The next step then reuses memory that is still in the cache.
        return [values[number] for number in self.outputs]
