"""Reads the list of steps that a convolutional network is stored as."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from ...motion.rotations import Array
from ..weights.tensors import WeightFile
from . import layers
from .layers import Shape

_MOST_VALUES = 1 << 24  # Of one step's result.

# By TFLite's names.
_PLAIN: dict[str, Callable[..., Array]] = {
    "add": np.add,
    "concatenation": layers.concatenate,
    "logistic": layers.sigmoid,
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


@dataclass(frozen=True, eq=False)
class NetworkStep:
    kind: str
    inputs: tuple[int, ...]
    output: int
    shape: Shape
    settings: dict[str, Any]
    function: Callable[..., Array] = np.copy  # In numpy, and without `relu6`.
    arrays: dict[str, Array] = field(default_factory=dict)

    @property
    def relu6(self) -> bool:
        return bool(self.settings.get("relu6"))

    @property
    def outputs(self) -> tuple[int]:
        return (self.output,)

    def __call__(self, threads: int, *inputs: Array) -> list[Array]:
        y = self.function(*inputs)
        if self.relu6:
            layers.relu6(y)
        return [y]


def checked_shape(sizes: list[int]) -> Shape:
    if not all(isinstance(size, int) and size > 0 for size in sizes) or math.prod(sizes) > _MOST_VALUES:
        raise ValueError(sizes)
    return tuple(sizes)


def read_step(file: WeightFile, prefix: str, stored: dict[str, Any], channels: int) -> NetworkStep:
    """`channels` are those of its first input."""
    kind, shape, name = stored["do"], checked_shape(stored["shape"]), f"{prefix}.{stored['to']}"
    step = NetworkStep(kind, tuple(stored["of"]), stored["to"], shape, stored)

    def doing(function: Callable[..., Array], *given: object, **arrays: Array) -> NetworkStep:
        return replace(step, function=partial(function, *given), arrays=arrays)

    if kind in _PLAIN:
        return doing(_PLAIN[kind])
    if kind in _SHAPING:
        return doing(_SHAPING[kind], shape)
    if kind == "pad":
        return doing(layers.pad, shape, stored["before"])
    if kind == "mul":
        return doing(layers.scaled, np.array(stored["by"], np.float32))
    if kind == "landmarks2transformmatrix":
        return doing(layers.crop_matrix, stored["points"], stored["across"], stored["margin"], stored["cells"])
    if kind == "prelu":
        slopes = file.vector(f"{name}.slope", channels)
        return doing(layers.prelu, np.tile(slopes - 1, shape[1]), slopes=slopes)
    if kind == "fully_connected":
        weight = file.array(f"{name}.weight", shape[0], channels)
        return doing(layers.dense, weight, file.vector(f"{name}.bias", shape[0]))
    size = file.sizes(f"{name}.weight", 4)[1]
    weight = file.array(f"{name}.weight", shape[2] if kind == "conv_2d" else 1, size, size, channels)
    function, weight = {
        "conv_2d": (layers.convolve, np.moveaxis(weight, 0, -1)),
        "depthwise_conv_2d": (layers.convolve_each, weight[0]),
    }[kind]
    bias = file.vector(f"{name}.bias", shape[2])
    return doing(function, shape, weight, np.tile(bias, shape[1]), stored["stride"], weight=weight, bias=bias)
