"""Runs layers of a convolutional network in one native call. Maps are float32 [rows, columns, channels]."""

import ctypes
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from itertools import accumulate, pairwise

import numpy as np

from ...motion.rotations import Array
from . import native

Shape = tuple[int, ...]
LARGEST_WINDOW = 7  # As in native/src/maps.h.
_LONGEST_CHAIN, _LARGE_MAP = 8, 24  # As in native/src/chains.c.
_ALIGNED_FLOATS = 16


class LayerKind(IntEnum):
    """Numbered as in native/src/maps.h."""

    CONVOLVE, CONVOLVE_EACH, MAX_POOL, DOUBLE, DEPTH_TO_SPACE = range(5)


@dataclass(eq=False)
class MapLayer:
    """output = activation(kind(source) + added), where the three are the numbers of maps."""

    kind: LayerKind
    source: int
    output: int
    size: int = 1
    stride: int = 1
    top: int = 0  # Rows of zeros above the source.
    left: int = 0
    weight: Array | None = None  # [size, size, inputs, outputs] for CONVOLVE, and [size, size, channels].
    bias: Array | None = None
    relu6: bool = False  # Of a convolution, before the addition.
    added: int | None = None  # Channels that it lacks count as zeros.
    slopes: Array | None = None  # The activation: negative values are multiplied by these, and all are then capped.
    cap: float = math.inf

    @property
    def inputs(self) -> tuple[int, ...]:
        return (self.source,) if self.added is None else (self.added, self.source)


class _Map(ctypes.Structure):
    _fields_ = tuple((name, ctypes.c_int64) for name in ("offset", "rows", "columns", "pitch", "ring"))


class _Layer(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_int64) for name in ("kind", "size", "stride", "top", "left", "channels", "relu6")),
        *((name, _Map) for name in ("source", "added", "output")),
        *((name, ctypes.c_void_p) for name in ("weights", "bias", "slopes")),
        ("cap", ctypes.c_float),
    )


def _rounded_up(count: int, step: int) -> int:
    return -(-count // step) * step


def _aligned(count: int) -> Array:
    room = np.zeros(count + _ALIGNED_FLOATS, np.float32)
    return room[-room.ctypes.data // 4 % _ALIGNED_FLOATS :][:count]


class NativeLayers:
    """The caller has checked that the shapes fit the layers. Several threads may call at once."""

    def __init__(self, layers: list[MapLayer], shapes: dict[int, Shape], outputs: Sequence[int], kernels: int) -> None:
        self._kernels, self._lanes, self._shapes = kernels, native.library().km_lanes(kernels), shapes
        made = [layer.output for layer in layers]
        self.inputs = tuple({number: 0 for layer in layers for number in layer.inputs if number not in made})
        self.outputs = tuple(outputs)
        self._maps = {number: self._map(number, layers) for number in (*self.inputs, *made)}
        chains = self._chains(layers)
        self._ring_floats = max(map(self._place_rings, chains))
        self._floats = self._place_maps(chains)
        self._starts = np.array([0, *accumulate(map(len, chains))], np.int64)
        self._table = (_Layer * len(layers))(*map(self._declared, layers))
        self._weights = self._packed(layers)
        self._spare_memory: list[Array] = []

    def __call__(self, threads: int, *inputs: Array) -> list[Array]:
        size = self._floats + threads * self._ring_floats
        try:
            memory = self._spare_memory.pop()
        except IndexError:
            memory = _aligned(size)
        memory = memory if len(memory) >= size else _aligned(size)
        for number, values in zip(self.inputs, inputs, strict=True):
            place, channels = self._view(memory, number), self._shapes[number][2]
            place[..., :channels], place[..., channels:] = values, 0
        address = memory.ctypes.data
        chains = self._table, self._starts.ctypes.data, len(self._starts) - 1
        rings = address + 4 * self._floats, self._ring_floats
        if not native.library().km_run_layers(self._kernels, threads, *chains, address, *rings):
            raise MemoryError
        results = [self._view(memory, number)[..., : self._shapes[number][2]].copy() for number in self.outputs]
        self._spare_memory.append(memory)
        return results

    def _view(self, memory: Array, number: int) -> Array:
        place = self._maps[number]
        shape = place.rows, place.columns, place.pitch
        return memory[place.offset : place.offset + math.prod(shape)].reshape(shape)

    def _map(self, number: int, layers: list[MapLayer]) -> _Map:
        """A picture keeps its three channels, since CONVOLVE alone reads single values and not whole vectors."""
        rows, columns, channels = self._shapes[number]
        is_plain = number in self.inputs and all(
            layer.kind is LayerKind.CONVOLVE and layer.added != number for layer in layers if number in layer.inputs
        )
        return _Map(0, rows, columns, channels if is_plain else _rounded_up(channels, self._lanes))

    def _chains(self, layers: list[MapLayer]) -> list[list[MapLayer]]:
        """In a chain, each map is large, and is read by the next layer alone."""
        readers = Counter([*self.outputs, *(number for layer in layers for number in layer.inputs)])
        chains = [[layers[0]]]
        for before, layer in pairwise(layers):
            is_private = layer.source == before.output and readers[layer.source] == 1
            if is_private and self._shapes[layer.source][0] >= _LARGE_MAP and len(chains[-1]) < _LONGEST_CHAIN:
                chains[-1].append(layer)
            else:
                chains.append([layer])
        return chains

    def _place_rings(self, chain: list[MapLayer]) -> int:
        end = 0
        for layer in chain[1:]:
            ring = self._maps[layer.source]
            ring.offset, ring.ring = end, layer.size
            end += _rounded_up(ring.ring * ring.columns * ring.pitch, _ALIGNED_FLOATS)
        return end

    def _place_maps(self, chains: list[list[MapLayer]]) -> int:
        first = dict.fromkeys(self.inputs, 0) | {chain[-1].output: turn for turn, chain in enumerate(chains)}
        last = {number: turn for turn, chain in enumerate(chains) for layer in chain for number in layer.inputs}
        last |= dict.fromkeys(self.outputs, len(chains))
        maps = [self._maps[number] for number in first]
        leases = np.zeros((len(maps), 5), np.int64)  # As in native/src/memory.h.
        leases[:, 0] = [4 * each.rows * each.columns * each.pitch for each in maps]
        leases[:, 1:3] = [(turn, last[number]) for number, turn in first.items()]
        size = native.library().km_plan_memory(leases.ctypes.data, len(leases))
        for each, offset in zip(maps, leases[:, 3].tolist(), strict=True):
            each.offset = offset // 4
        return _rounded_up(size // 4, _ALIGNED_FLOATS)

    def _declared(self, layer: MapLayer) -> _Layer:
        source, output = self._maps[layer.source], self._maps[layer.output]
        channels = self._shapes[layer.output if layer.kind is LayerKind.DEPTH_TO_SPACE else layer.source][2]
        if layer.kind is LayerKind.CONVOLVE and layer.size > 1:
            channels = source.pitch  # A window's row is then one run of memory.
        window = layer.size, layer.stride, layer.top, layer.left
        added = _Map() if layer.added is None else self._maps[layer.added]
        declared = _Layer(layer.kind, *window, channels, layer.relu6, source, added, output, cap=layer.cap)
        is_pointwise = window == (1, 1, 0, 0) and (source.rows, source.columns) == (output.rows, output.columns)
        if layer.kind is LayerKind.CONVOLVE and is_pointwise and output.rows < _LARGE_MAP:
            for each in (declared.source, declared.added, declared.output):  # As one long row, which fills the tiles.
                each.rows, each.columns = 1, each.rows * each.columns
        return declared

    def _packed(self, layers: list[MapLayer]) -> Array:
        """All weights lie in the order of their use, so that they can be fetched ahead."""
        parts: list[tuple[_Layer, str, Array]] = []
        for layer, declared in zip(layers, self._table, strict=True):
            for name, values in (("bias", layer.bias), ("slopes", layer.slopes), ("weights", layer.weight)):
                if values is not None:
                    shape = [*values.shape[:-1], declared.output.pitch]
                    if values.ndim == 4:
                        shape[2] = declared.channels
                    padded = np.zeros(shape, np.float32)
                    padded[tuple(map(slice, values.shape))] = values
                    parts.append((declared, name, padded.reshape(-1, shape[-1] // self._lanes, self._lanes)))
        packed, start = _aligned(sum(values.size for *_, values in parts)), 0
        for declared, name, values in parts:
            setattr(declared, name, packed[start:].ctypes.data)
            packed[start : (start := start + values.size)] = values.swapaxes(0, 1).ravel()
        return packed
