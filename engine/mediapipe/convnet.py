"""Runs a convolutional network that is stored as a list of steps."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from ...motion.rotations import Array
from ..cpu import native
from ..cpu.maps import NativeLayers
from ..weights.tensors import WeightFile, damaged
from . import threads
from .fusing import fused
from .layers import Shape
from .steps import NetworkStep, checked_shape, read_step


@dataclass(frozen=True, eq=False)
class ConvNet:
    path: Path
    size: int  # Of the square input.
    input: int
    steps: tuple[NetworkStep, ...] = field(repr=False)
    outputs: tuple[int, ...]
    kernels: str | None = None  # One of `native.kernel_sets()`; by default the quickest.

    @classmethod
    def load(cls, file: WeightFile, name: str, *output_shapes: Shape) -> Self:
        try:
            graph = json.loads(file.setting(f"kinemime.{name}", str))
            (size,) = checked_shape(graph["shape"][:1])
            shapes, steps = {graph["input"]: checked_shape([size, size, 3])}, []
            for stored in graph["steps"]:
                first, *_ = (shapes[number] for number in stored["of"])
                steps.append(step := read_step(file, name, stored, first[-1]))
                if shapes.setdefault(step.output, step.shape) is not step.shape:
                    raise ValueError(step.output)
            if tuple(shapes[number] for number in graph["outputs"]) != output_shapes:
                raise damaged(file.path, f"gives its {name} network other outputs than Kinemime reads")
            return cls(file.path, size, graph["input"], tuple(steps), tuple(graph["outputs"]))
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
        count = threads.for_network()
        try:
            return self._run(self._fused if count else self.steps, count, x)
        except (ValueError, LookupError, TypeError, ArithmeticError) as error:
            if x.shape != (self.size, self.size, 3):
                raise
            raise damaged(self.path, "has a network whose steps do not fit together") from error

    @cached_property
    def _fused(self) -> list[NativeLayers | NetworkStep]:
        shapes = {self.input: (self.size, self.size, 3)} | {step.output: step.shape for step in self.steps}
        sets = native.kernel_sets()
        return fused(self.steps, shapes, self.outputs, sets[self.kernels or next(iter(sets))])

    def _run(self, calls: Sequence[NativeLayers | NetworkStep], count: int, x: Array) -> list[Array]:
        last_use = {number: call for call in calls for number in call.inputs}
        values = {self.input: x}
        for call in calls:
            values.update(zip(call.outputs, call(count, *(values[number] for number in call.inputs)), strict=True))
            for number in set(call.inputs).difference(self.outputs):
                if last_use[number] is call:
                    del values[number]  # The next step then reuses memory that is still in the cache.
        return [values[number] for number in self.outputs]
