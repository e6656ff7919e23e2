"""One GPU, opened: its memory, its shaders, and the queue that runs commands."""

import ctypes
import math
import threading
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from ctypes import c_char_p, c_float, c_size_t, c_uint32, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from ...motion.rotations import Array
from . import adapters, vulkan
from .vulkan import GpuError, Inline, Kind, array, call, check, create, info, structure

COMPILED_SHADERS = Path(__file__).with_name("shaders.npz")
_STAGING_BYTES = 1 << 24
_ARGUMENT_BYTES = 128
_COMPUTE_SHADER, _FULL_SUBGROUPS = 0x20, 2
_ON_DEVICE, _MAPPABLE, _CACHED = 1, 2 | 4, 8  # Memory flags. Mappable memory is coherent too.
_BUFFER_USES = 0x1 | 0x2 | 0x20 | 0x20000  # Copied from, copied to, read and written by shaders, by address.
# Shaders and copies, as pipeline stages, and their writes and reads.
_STAGES, _WRITES, _READS = 0x800 | 0x1000, 0x40 | 0x1000, 0x20 | 0x800
_HOST_STAGE, _HOST_READS = 0x4000, 0x2000


class Buffer:
    """Memory that is freed with its last reference."""

    def __init__(self, device: "Device", size: int, on_host: bool = False) -> None:
        wanted = info(Kind.BUFFER, flags=0, size=c_uint64(size), uses=_BUFFER_USES, sharing=0, count=0, families=None)
        self.handle = create("vkCreateBuffer", device.handle, wanted, None)
        weakref.finalize(self, call, "vkDestroyBuffer", device.handle, self.handle, None).atexit = False
        needs = structure(size=c_uint64(), alignment=c_uint64(), types=0)
        call("vkGetBufferMemoryRequirements", device.handle, self.handle, needs)
        self.memory = device.allocate(self, needs.size, needs.types, on_host)
        check("vkBindBufferMemory", device.handle, self.handle, self.memory, c_uint64(0))
        locate = vulkan.library().vkGetBufferDeviceAddress
        locate.restype = c_uint64
        self.address: int = locate(device.handle, ctypes.byref(info(Kind.BUFFER_ADDRESS, buffer=self.handle)))


class Commands:
    """A list of commands, recorded once and run any number of times. It keeps alive the buffers that it uses."""

    def __init__(self, device: "Device", buffers: Iterable[Buffer] = ()) -> None:
        self._device = device
        wanted = info(Kind.COMMAND_POOL, flags=2, family=device.adapter.queue_family)  # It can be recorded again.
        pool = create("vkCreateCommandPool", device.handle, wanted, None)
        weakref.finalize(self, call, "vkDestroyCommandPool", device.handle, pool, None).atexit = False
        self.handle = create(
            "vkAllocateCommandBuffers", device.handle, info(Kind.COMMAND_BUFFER, pool=pool, level=0, count=1)
        )
        self.submission = info(
            Kind.SUBMIT,
            **{"wait_count": 0, "waits": None, "stages": None},
            **{"count": 1, "lists": array(c_void_p, self.handle), "signal_count": 0, "signals": None},
        )
        self.begin(buffers)

    def begin(self, buffers: Iterable[Buffer] = ()) -> None:
        self._buffers = set(buffers)
        check("vkBeginCommandBuffer", self.handle, _BEGIN)

    def barrier(self) -> None:
        """A barrier: later commands see the results of all earlier ones."""
        call("vkCmdPipelineBarrier", self.handle, _STAGES, _STAGES, 0, 1, _BARRIER, 0, None, 0, None)

    def copy(self, source: Buffer, start: int, target: Buffer, offset: int, size: int) -> None:
        call("vkCmdCopyBuffer", self.handle, source.handle, target.handle, 1, array(c_uint64, start, offset, size))
        self._buffers |= {source, target}

    def dispatch(self, shader: str, constants: tuple[int, ...], arguments: bytes, groups: Sequence[int]) -> None:
        call("vkCmdBindPipeline", self.handle, 1, self._device.pipeline(shader, constants))
        call("vkCmdPushConstants", self.handle, self._device.layout, _COMPUTE_SHADER, 0, len(arguments), arguments)
        call("vkCmdDispatch", self.handle, *groups)

    def end(self) -> None:
        call("vkCmdPipelineBarrier", self.handle, _STAGES, _STAGES | _HOST_STAGE, 0, 1, _LAST_BARRIER, 0, None, 0, None)
        check("vkEndCommandBuffer", self.handle)


_BEGIN = info(Kind.BEGIN, flags=0, inherited=None)
_BARRIER = info(Kind.BARRIER, before=_WRITES, after=_WRITES | _READS)
_LAST_BARRIER = info(Kind.BARRIER, before=_WRITES, after=_WRITES | _READS | _HOST_READS)


class _Transfer:
    """Pending copies, and the host memory that they pass through."""

    def __init__(self, device: "Device") -> None:
        self.buffer, self.commands, self.used = Buffer(device, _STAGING_BYTES, on_host=True), Commands(device), 0
        mapped = create("vkMapMemory", device.handle, self.buffer.memory, c_uint64(0), c_uint64(_STAGING_BYTES), 0)
        self.bytes = np.ctypeslib.as_array(ctypes.cast(mapped, ctypes.POINTER(ctypes.c_uint8)), (_STAGING_BYTES,))


class Device:
    """It lives as long as the process. Hold `lock` to use it.

    Copies are gathered, and run before the next commands or the next read. The host prepares one run while the device
    is busy with the one before.
    """

    def __init__(self, adapter: adapters.Adapter, most_bytes: float = math.inf) -> None:
        self.adapter, self.most_bytes, self.lock = adapter, most_bytes, threading.RLock()
        self.fault: str | None = None  # Once the queue has failed, nothing on the device can be trusted.
        self._taken: dict[int | None, int] = {}  # The bytes of each allocation on the device.
        self._pipelines: dict[tuple[str, tuple[int, ...]], c_void_p] = {}
        self.handle = _open(adapter)
        self._queue = c_void_p()
        call("vkGetDeviceQueue", self.handle, adapter.queue_family, 0, ctypes.byref(self._queue))
        arguments = structure(stages=_COMPUTE_SHADER, offset=0, size=_ARGUMENT_BYTES)
        wanted = info(Kind.LAYOUT, flags=0, set_count=0, sets=None, range_count=1, ranges=arguments)
        self.layout = create("vkCreatePipelineLayout", self.handle, wanted, None)
        self._running: Sequence[Commands] = ()
        self._next, self._last = _Transfer(self), _Transfer(self)

    @property
    def bytes_taken(self) -> int:
        return sum(self._taken.copy().values())

    def allocate(self, owner: Buffer, size: int, allowed_types: int, on_host: bool) -> c_void_p:
        types, budgets = self.adapter.memory()
        fitting = (
            (number, heap)
            for wanted in ((_MAPPABLE | _CACHED, _MAPPABLE) if on_host else (_ON_DEVICE, 0))
            for number, (flags, heap) in enumerate(types)
            if allowed_types >> number & 1 and flags & wanted == wanted
        )
        number, heap = next(fitting)
        # Some drivers would give more, and page it over the bus. A tenth is left to the viewport.
        most = math.inf if on_host else min(0.9 * budgets[heap], self.most_bytes)
        if self.bytes_taken + size > most:
            self.wait()  # That frees what only the last run still uses.
        if self.bytes_taken + size > most:
            raise GpuError("there is too little video memory")
        by_address = info(Kind.ALLOCATION_FLAGS, flags=2, devices=0)
        wanted = info(Kind.ALLOCATION, by_address, size=c_uint64(size), type=number)
        memory = create("vkAllocateMemory", self.handle, wanted, None)
        self._taken[memory.value] = 0 if on_host else size
        weakref.finalize(owner, self._free, memory).atexit = False
        return memory

    def _free(self, memory: c_void_p) -> None:
        del self._taken[memory.value]
        call("vkFreeMemory", self.handle, memory, None)

    def pipeline(self, shader: str, constants: tuple[int, ...]) -> c_void_p:
        if (shader, constants) not in self._pipelines:
            with np.load(COMPILED_SHADERS) as shaders:
                code = shaders[shader].tobytes()
            wanted = info(Kind.SHADER, flags=0, size=c_size_t(len(code)), code=c_char_p(code))
            module = create("vkCreateShaderModule", self.handle, wanted, None)
            entries = [structure(id=n, offset=4 * n, size=c_size_t(4)) for n in range(len(constants))]
            special = structure(
                count=len(entries),
                entries=array(type(entries[0]), *entries),
                size=c_size_t(4 * len(constants)),
                values=array(c_uint32, *constants),
            )
            flags = _FULL_SUBGROUPS if shader == "product_matrix" else 0
            stage = info(
                Kind.STAGE, flags=flags, stage=_COMPUTE_SHADER, module=module, name=c_char_p(b"main"), special=special
            )
            wanted = info(Kind.PIPELINE, flags=0, stage=Inline(stage), layout=self.layout, base=None, base_index=0)
            self._pipelines[shader, constants] = create("vkCreateComputePipelines", self.handle, None, 1, wanted, None)
            call("vkDestroyShaderModule", self.handle, module, None)
        return self._pipelines[shader, constants]

    def write(self, target: Buffer, offset: int, values: Array) -> None:
        data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
        for start in range(0, len(data), _STAGING_BYTES):
            piece = data[start : start + _STAGING_BYTES]
            if self._next.used + len(piece) > _STAGING_BYTES:
                self.run()
            transfer = self._next
            transfer.bytes[transfer.used : transfer.used + len(piece)] = piece
            transfer.commands.copy(transfer.buffer, transfer.used, target, offset + start, len(piece))
            transfer.used += -(-len(piece) // 64) * 64

    def copy(self, source: Buffer, start: int, target: Buffer, offset: int, size: int) -> None:
        self._next.commands.copy(source, start, target, offset, size)
        self._next.commands.barrier()

    def read(self, source: Buffer, shape: tuple[int, ...]) -> Array:
        if self.fault:
            raise GpuError(self.fault)
        values = np.empty(shape, np.float32)
        data = values.reshape(-1).view(np.uint8)
        for start in range(0, len(data), _STAGING_BYTES):
            piece, transfer = data[start : start + _STAGING_BYTES], self._next
            transfer.commands.barrier()
            self.copy(source, start, transfer.buffer, 0, len(piece))
            self.run()
            self.wait()
            piece[:] = transfer.bytes[: len(piece)]
        return values

    def run(self, lists: Sequence[Commands] = ()) -> None:
        """Submit the lists once the last run is over, one at a time, so that the viewport can draw between them."""
        self.wait()
        self._next, self._last = self._last, self._next
        self._running = (self._last.commands, *lists)
        with self._watched():
            self._last.commands.end()
            for commands in self._running:
                check("vkQueueSubmit", self._queue, 1, commands.submission, None)

    def wait(self) -> None:
        if self._running:
            with self._watched():
                check("vkQueueWaitIdle", self._queue)
                self._last.commands.begin()
            self._running, self._last.used = (), 0

    @contextmanager
    def _watched(self) -> Iterator[None]:
        try:
            yield
        except GpuError as error:
            self.fault = str(error)
            raise


def _open(adapter: adapters.Adapter) -> c_void_p:
    extensions = [*adapter.extensions, *adapter.matrices.extensions]
    queue = info(Kind.QUEUE, flags=0, family=adapter.queue_family, count=1, priorities=array(c_float, 0.5))
    wanted = info(
        Kind.DEVICE,
        adapters.features(adapter.matrices, enabled=1)[0],
        **{"flags": 0, "queue_count": 1, "queues": queue, "layer_count": 0, "layers": None},
        **{"extension_count": len(extensions), "extensions": vulkan.names(*extensions), "features": None},
    )
    return create("vkCreateDevice", c_void_p(adapter.handle), wanted, None)
