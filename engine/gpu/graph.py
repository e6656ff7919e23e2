"""Lays recorded steps out in memory, and turns them into commands that can run many times."""

import struct
from collections.abc import Sequence

from .device import Buffer, Commands, Device
from .steps import MemoryBlock, ShaderStep, groups_of
from .vulkan import GpuError

_ALIGNMENT = 256
# In one submission: a tenth of a second on a weak GPU of its kind. Windows resets one that is busy for two.
_MOST_FLOP, _MOST_FLOP_ON_MATRIX_CORES = 1e10, 1e11


def _needed(steps: Sequence[ShaderStep], result: MemoryBlock) -> list[ShaderStep]:
    """Drop the steps that were merged into a later one."""
    wanted, kept = {result}, []
    for step in reversed(steps):
        if step.written in wanted:
            wanted |= step.read
            kept.append(step)
    return kept[::-1]


def _waves(steps: Sequence[ShaderStep]) -> list[list[ShaderStep]]:
    """Neighbouring steps that do not wait for each other run at once."""
    waves: list[list[ShaderStep]] = [[]]
    for step in steps:
        if any(earlier.written in step.read for earlier in waves[-1]):
            waves.append([])
        waves[-1].append(step)
    return waves


def _lay_out(
    waves: Sequence[Sequence[ShaderStep]], lasting: Sequence[MemoryBlock]
) -> tuple[dict[MemoryBlock, int], int]:
    """Return each block's offset, and the size of them all. A block's memory is used again after its last wave."""
    last = {block: n for n, wave in enumerate(waves) for step in wave for block in (step.written, *step.read)}
    offsets: dict[MemoryBlock, int] = {}
    floor = 0
    for block in dict.fromkeys([*lasting, *(block for block in last if block.data is not None)]):
        if block.buffer is None:
            offsets[block], floor = floor, floor + groups_of(_ALIGNMENT, block.size) * _ALIGNMENT
    size, living = floor, list[MemoryBlock]()
    for number, wave in enumerate(waves):
        living = [block for block in living if last[block] >= number]
        for block in (step.written for step in wave):
            if block in offsets or block.buffer:
                continue
            offset = floor
            for other in sorted(living, key=offsets.__getitem__):
                if offset + block.size <= offsets[other]:
                    break
                offset = groups_of(_ALIGNMENT, offsets[other] + other.size) * _ALIGNMENT
            offsets[block], size = offset, max(size, offset + block.size)
            living.append(block)
    return offsets, size


class GpuGraph:
    def __init__(
        self, device: Device, steps: Sequence[ShaderStep], inputs: Sequence[MemoryBlock], result: MemoryBlock
    ) -> None:
        waves = _waves(_needed(steps, result))
        self.offsets, size = _lay_out(waves, [*inputs, result])
        if any(block.size >= 1 << 32 for block in self.offsets):
            raise GpuError("its shaders do not take tensors of more than 4 GB")
        self.memory = Buffer(device, size)
        used = {block.buffer or self.memory for step in steps for block in (step.written, *step.read)}
        for block, offset in self.offsets.items():
            if block.data is not None:
                device.write(self.memory, offset, block.data)

        self.commands, flop = [Commands(device, used)], 0
        for wave in waves:
            if flop > (_MOST_FLOP_ON_MATRIX_CORES if device.adapter.matrices else _MOST_FLOP):
                self.commands[-1].end()
                self.commands.append(Commands(device, used))
                flop = 0
            elif wave is not waves[0]:
                self.commands[-1].barrier()
            for step in wave:
                self.commands[-1].dispatch(step.shader, step.constants, self._arguments(step), step.groups)
                flop += step.flop
        self.commands[-1].end()

    def _arguments(self, step: ShaderStep) -> bytes:
        addresses = [self._address(place[0]) + place[1] if place else 0 for place in step.places]
        codes = "".join("f" if isinstance(number, float) else "I" for number in step.numbers)
        return struct.pack(f"<{len(addresses)}Q{codes}", *addresses, *step.numbers)

    def _address(self, block: MemoryBlock) -> int:
        return block.buffer.address if block.buffer else self.memory.address + self.offsets[block]
