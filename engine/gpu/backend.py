"""Runs networks on the GPU, and falls back to the CPU when the GPU fails."""

import hashlib
import math
import weakref
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ...motion.rotations import Array
from ..ops import Backend, Network, Resident
from .device import Buffer, Device
from .graph import GpuGraph
from .recorder import GpuRecorder, KeptWeights, Shape
from .vulkan import GpuError

_ARITHMETIC = "vulkan-half"  # Rename on any change to how `fast` rounds.
_KEPT_GRAPHS = 3
_LONGEST_CHAIN = 24


class DeviceResult:
    """Remembers how it was computed until it is fetched, so that the CPU can redo it if the device is lost."""

    def __init__(self, program: "_Program", buffer: Buffer, shape: Shape, inputs: tuple[Resident, ...]) -> None:
        self.device, self.buffer, self.shape = program.backend.device, buffer, shape
        self.chain: int = 1 + max((each.chain for each in inputs if isinstance(each, DeviceResult)), default=0)
        self._fetched: Array | None = None
        self._again: Callable[[GpuError], Resident] | None = partial(program.on_cpu, inputs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        with self.device.lock:
            if self._again:
                try:
                    self._fetched = self.device.read(self.buffer, self.shape)
                except GpuError as error:
                    self._fetched = np.asarray(self._again(error))
                self._again, self.chain = None, 0
        return np.array(self._fetched, dtype) if copy else np.asarray(self._fetched, dtype)


class _Recording:
    """A network's graph for one set of input shapes."""

    def __init__(self, backend: "GpuBackend", network: Network, shapes: tuple[Shape, ...], kept: KeptWeights | None):
        self._device, recorder = backend.device, GpuRecorder(backend.device, backend.rounds, kept)
        inputs = [recorder.empty(shape) for shape in shapes]
        made: Any = network(recorder, *inputs)
        result, blocks = recorder.join(made), [each.place[0] for each in inputs]
        self._graph = GpuGraph(backend.device, recorder.steps, blocks, result.place[0])
        *self._input_offsets, self._result_offset = (self._graph.offsets[each] for each in (*blocks, result.place[0]))
        self.shape, self.spare = result.shape, list[Buffer]()

    def run(self, inputs: tuple[Resident, ...]) -> Buffer:
        device, memory, size = self._device, self._graph.memory, 4 * math.prod(self.shape)
        for offset, values in zip(self._input_offsets, inputs, strict=True):
            if isinstance(values, DeviceResult) and values.device is device:
                device.copy(values.buffer, 0, memory, offset, 4 * math.prod(values.shape))
            else:
                device.write(memory, offset, np.asarray(values, np.float32))
        device.run(self._graph.commands)
        result = self.spare.pop() if self.spare else Buffer(device, size)
        device.copy(memory, self._result_offset, result, 0, size)
        return result


class _Program:
    def __init__(self, backend: "GpuBackend", network: Network, once: bool) -> None:
        self.backend, self._network = backend, network
        self._weights: KeptWeights | None = None if once else {}
        self._recordings: dict[tuple[Shape, ...], _Recording] = {}  # The latest last.
        self._cpu = partial(backend.cpu.run_once, network) if once else backend.cpu.compile(network)

    def __call__(self, *inputs: Resident) -> Resident:
        with self.backend.device.lock:
            try:
                return self._on_gpu(inputs)
            except GpuError as error:
                failure = GpuError(str(error))  # The traceback would keep the video memory.
        return self.on_cpu(inputs, failure)

    def _on_gpu(self, inputs: tuple[Resident, ...]) -> Resident:
        if fault := self.backend.fault or self.backend.device.fault:
            raise GpuError(fault)
        shapes = tuple(each.shape for each in inputs)
        recording = self._recordings.pop(shapes, None) or _Recording(self.backend, self._network, shapes, self._weights)
        self._recordings = dict([*self._recordings.items(), (shapes, recording)][-_KEPT_GRAPHS:])
        result = DeviceResult(self, recording.run(inputs), recording.shape, inputs)
        weakref.finalize(result, recording.spare.append, result.buffer).atexit = False
        if result.chain > _LONGEST_CHAIN:
            np.asarray(result)  # Or every step of a long run would be kept.
        return result

    def on_cpu(self, inputs: tuple[Resident, ...], error: GpuError) -> Resident:
        self._recordings, self._weights = {}, None
        self.backend.fail(str(error))
        return self._cpu(*map(np.asarray, inputs))


class GpuBackend:
    """After a failure, all work goes to `cpu`, and `report` is called with the cause."""

    batch_tokens = 6000

    def __init__(self, device: Device, fast: bool, cpu: Backend, report: Callable[[str], None]) -> None:
        self.device, self.cpu, self._report = device, cpu, report
        self.rounds = fast and bool(device.adapter.matrices)
        self.fault: str | None = None
        driver = hashlib.sha256(f"{device.adapter.name} {device.adapter.driver}".encode()).hexdigest()
        self.arithmetic = f"{_ARITHMETIC}-{driver[:12]}"

    @property
    def name(self) -> str:
        return self.cpu.name if self.fault else f"vulkan ({self.device.adapter.name})"

    @property
    def fast(self) -> bool:
        return self.rounds and not self.fault

    def fail(self, cause: str) -> None:
        self.fault = self.fault or cause
        self._report(self.fault)

    def compile(self, network: Network) -> Callable[..., Resident]:
        return _Program(self, network, once=False)

    def run_once(self, network: Network, *inputs: Resident) -> Resident:
        return np.asarray(_Program(self, network, once=True)(*inputs))
