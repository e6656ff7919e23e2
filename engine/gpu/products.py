"""The steps of a matrix product: packing each side, and multiplying in tiles that suit the sizes and the GPU."""

import math
from dataclasses import dataclass

from .adapters import Adapter
from .steps import Form, MemoryBlock, Operation, Place, ShaderStep, folded, groups_of
from .vulkan import GpuError

_PADDING = 64
_MOST_DEPTH = 1 << 15  # A team of threads holds a whole row in its registers.


@dataclass(frozen=True)
class Rows:
    """One side of a product, before it is packed."""

    place: Place
    shape: tuple[int, int, int, int]  # Batch, heads, rows, depth.
    strides: tuple[int, int, int, int]  # In values.
    ggml_type: int = 0
    operation: Operation = Operation.COPY  # Applied on the way.
    second: Place | None = None
    sharpness: float = 1.0


@dataclass(frozen=True)
class Packed:
    """Padded rows, then a scale for each."""

    block: MemoryBlock
    shape: tuple[int, int, int, int]
    form: Form

    @property
    def padded(self) -> int:
        return _padded(self.shape[3])

    @property
    def places(self) -> tuple[Place, Place]:
        return (self.block, 0), (self.block, math.prod(self.shape[:3]) * self.padded * self.form.size)


def _padded(depth: int) -> int:
    return groups_of(_PADDING, depth) * _PADDING


def packed_size(shape: tuple[int, int, int, int], form: Form) -> int:
    return math.prod(shape[:3]) * (_padded(shape[3]) * form.size + 4)


def teams(rows: int, pieces: int) -> tuple[tuple[int, int], tuple[int, int, int]]:
    """Return team.glsl's constants and the groups, for rows of so many pieces: about four for each thread."""
    if pieces > _MOST_DEPTH:
        raise GpuError(f"its shaders do not take rows of more than {_MOST_DEPTH} values")
    team = min(max(1 << (pieces // 8).bit_length(), 16), 256)
    return (team, groups_of(team, pieces)), folded(groups_of(256 // team, rows))


def pack(rows: Rows, into: Packed) -> ShaderStep:
    count = math.prod(rows.shape[:3])
    team, groups = teams(count, into.padded // 4)
    constants = (*team, into.form, rows.ggml_type, rows.operation)
    numbers = (count, *rows.shape[1:], into.padded, rows.sharpness, *rows.strides)
    return ShaderStep("pack", constants, groups, (*into.places, rows.place, rows.second), numbers)


@dataclass(frozen=True)
class Tile:
    rows: int
    columns: int
    cells: int  # Of 16 bytes, from each plane of a row at a time.
    parts: tuple[int, int] = (2, 2)  # Subgroups, down and across.

    def shared_memory(self, planes: int) -> int:
        return 16 * (self.rows + self.columns) * (planes * self.cells + 1) + 4 * (self.rows + 3 * self.columns)


# The largest first. Large tiles read less memory, and small ones keep more of the GPU busy. Measured on an H200.
TILES = {
    Form.WHOLE: [Tile(64, 64, 8), Tile(64, 64, 4)],
    Form.ROUNDED: [Tile(64, 128, 8), Tile(64, 64, 16), Tile(64, 64, 8)],
    Form.SPLIT: [Tile(64, 128, 4), Tile(64, 64, 8, (2, 4)), Tile(64, 64, 4)],
}
_ENOUGH_TILES = 256
_SOFTWARE_TILE = Tile(16, 32, 4)  # A software driver takes minutes to compile the others for matrix cores.


def _tile(adapter: Adapter, form: Form, matrices: int, m: int, n: int, cells: int) -> Tile:
    if adapter.software and adapter.matrices:
        return _SOFTWARE_TILE
    planes = max(form, 1)
    fitting = [
        tile for tile in TILES[form] if cells % tile.cells == 0 and tile.shared_memory(planes) <= adapter.shared_memory
    ]
    if not fitting:
        raise GpuError("it has too little shared memory")
    smallest = min(tile.rows * tile.columns for tile in fitting)
    return next(
        tile
        for tile in fitting
        if tile.rows * tile.columns == smallest or matrices * (m // tile.rows) * (n // tile.columns) >= _ENOUGH_TILES
    )


@dataclass(frozen=True)
class Product:
    """(a bᵀ + bias) * gain + addend, for each head. The addend is laid out like the result."""

    a: Packed
    b: Packed
    strides: tuple[int, int, int]  # Of the result: from item to item, head to head and row to row.
    bias: Place | None = None
    gain: Place | None = None
    addend: Place | None = None

    def step(self, adapter: Adapter, result: Place) -> ShaderStep:
        a, b, extras = self.a, self.b, (self.bias, self.gain, self.addend)
        (batch, heads, m, depth), (_, b_heads, n, _), planes = a.shape, b.shape, max(a.form, 1)
        cells = a.padded * a.form.size // planes // 16
        tile = _tile(adapter, a.form, batch * heads, m, n, cells)
        sizes = tile.rows, tile.columns, tile.cells, planes
        threads = adapter.subgroup * math.prod(tile.parts)
        constants = (threads, *sizes, *tile.parts, *adapter.fragment) if adapter.matrices else (256, *sizes)

        offsets = (place[1] // 4 for place in (result, self.addend) if place)
        aligned = not any(number % 4 for number in (*self.strides, *offsets))
        given = sum(bool(each) << bit for bit, each in enumerate((*extras, aligned)))
        return ShaderStep(
            "product_matrix" if adapter.matrices else "product_plain",
            constants,
            (groups_of(tile.rows, m), groups_of(tile.columns, n), batch * heads),
            (result, *a.places, *b.places, *extras),
            (m, n, cells, heads, heads // b_heads, given, *self.strides),
            flop=2 * batch * heads * m * n * depth,
        )
