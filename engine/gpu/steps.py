"""What a recorded network is made of: blocks of memory, and runs of shaders on them."""

from dataclasses import dataclass
from enum import IntEnum

from ...motion.rotations import Array
from .device import Buffer


class Operation(IntEnum):
    """As in shaders/common.glsl."""

    COPY, ADD, MULTIPLY, GELU, SILU, RELU, ARCTAN2, ROPE, GATE, SOFTMAX = range(10)


class Form(IntEnum):
    """How a product's operands are held: as F32, as half floats, or as two half floats each."""

    WHOLE, ROUNDED, SPLIT = range(3)

    @property
    def size(self) -> int:
        return 2 if self is Form.ROUNDED else 4


@dataclass(frozen=True, eq=False)
class MemoryBlock:
    """Memory whose place the graph chooses, unless it has a buffer of its own."""

    size: int
    data: Array | None = None  # A constant's.
    buffer: Buffer | None = None


Place = tuple[MemoryBlock, int]  # And an offset in bytes.


@dataclass(frozen=True, eq=False)
class ShaderStep:
    shader: str
    constants: tuple[int, ...]
    groups: tuple[int, int, int]
    places: tuple[Place | None, ...]  # The shader's addresses. It writes only into the block of the first.
    numbers: tuple[int | float, ...]  # Its other arguments.
    flop: int = 0

    @property
    def written(self) -> MemoryBlock:
        assert self.places[0]
        return self.places[0][0]

    @property
    def read(self) -> set[MemoryBlock]:
        return {place[0] for place in self.places if place} - {self.written}


def groups_of(size: int, count: int) -> int:
    return -(-count // size)


def folded(groups: int) -> tuple[int, int, int]:
    """For shaders that number their groups with `group()`."""
    rows = groups_of(65535, groups)
    return groups_of(rows, groups), rows, 1
