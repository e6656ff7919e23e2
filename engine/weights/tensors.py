"""Tensors that stay in their file until they are used, and strict checks for loading them into a network."""

import hashlib
import math
import mmap
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from ...errors import KinemimeError
from ...motion.rotations import Array

T = TypeVar("T")


@dataclass(frozen=True)
class Storage:
    """How numbers are stored: in blocks of `values` that take `size` bytes."""

    name: str
    ggml_type: int
    values: int
    size: int


F32, F16, BF16 = Storage("F32", 0, 1, 4), Storage("F16", 1, 1, 2), Storage("BF16", 30, 1, 2)
I32 = Storage("I32", 26, 1, 4)  # For indices only: no product takes it.
I8 = Storage("I8", 24, 1, 1)  # For digits, which a loader adds up.
STORAGES = (
    F32,
    F16,
    BF16,
    Storage("Q8_0", 8, 32, 34),
    Storage("Q4_K", 12, 256, 144),
    Storage("Q5_K", 13, 256, 176),
    Storage("Q6_K", 14, 256, 210),
)


def damaged(path: Path, fault: str) -> KinemimeError:
    """The error for a file that is of the right kind but cannot be used."""
    return KinemimeError(f"{path} {fault}. The file is damaged or unfinished: download it again.")


def unreadable(path: Path, error: OSError) -> KinemimeError:
    return KinemimeError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.")


class MappedFile:
    """A file that stays mapped while any array views it. Its pages are freed with the last such array."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.size = path.stat().st_size
        except OSError as error:
            raise unreadable(path, error) from error
        if self.size == 0:
            raise damaged(path, "is empty")
        self._shared: weakref.ref[mmap.mmap] | None = None

    def new_map(self) -> mmap.mmap:
        try:
            with self.path.open("rb") as file:
                return mmap.mmap(file.fileno(), self.size, access=mmap.ACCESS_READ)
        except OSError as error:
            raise unreadable(self.path, error) from error
        except ValueError as error:
            raise damaged(self.path, "was cut short while in use") from error

    def shared_map(self) -> mmap.mmap:
        mapping = self._shared() if self._shared else None
        if mapping is None:
            mapping = self.new_map()
            self._shared = weakref.ref(mapping)
        return mapping


class _Memory(MappedFile):
    def __init__(self, path: Path, values: Array) -> None:
        self.path, self.size, self._mapping = path, values.nbytes, mmap.mmap(-1, values.nbytes)
        self._mapping.write(values.data)

    def new_map(self) -> mmap.mmap:
        return self._mapping

    shared_map = new_map


@dataclass(frozen=True, eq=False)
class Weight:
    """Where one tensor lies. The shape is in numpy's order."""

    name: str
    shape: tuple[int, ...]
    storage: Storage
    source: MappedFile
    offset: int

    @property
    def size(self) -> int:
        """In bytes."""
        return math.prod(self.shape) // self.storage.values * self.storage.size

    def as_matrix(self) -> "Weight":
        """The same tensor with all axes but the first as one, which is how a product takes a convolution's."""
        return replace(self, shape=(self.shape[0], math.prod(self.shape[1:])))

    def derived(self, name: str, values: Array) -> "Weight":
        """A matrix in memory that was computed from this tensor's file."""
        return Weight(name, values.shape, F32, _Memory(self.source.path, np.ascontiguousarray(values, "<f4")), 0)

    def mapped(self, briefly: bool = False) -> Array:
        """Return the stored bytes, row by row. `briefly` uses a separate mapping, so that its pages are soon freed."""
        mapping = self.source.new_map() if briefly else self.source.shared_map()
        return np.frombuffer(mapping, np.uint8, self.size, self.offset).reshape(math.prod(self.shape[:-1]), -1)

    def rows(self, which: slice | Array = slice(None)) -> Array:
        """Return a float32 copy of some rows. No other row is read."""
        stored = np.array(self.mapped(briefly=True)[which])
        if self.storage is F32:
            return stored.view("<f4")
        if self.storage is F16:
            return stored.view("<f2").astype(np.float32)
        import gguf  # Slow to import, and the starter does not need it.

        return gguf.quants.dequantize(stored, gguf.GGMLQuantizationType(self.storage.ggml_type))


class WeightFile:
    """A file's settings and tensors. A loader takes each tensor with the shape that it expects, then calls `close`."""

    def __init__(self, source: MappedFile, metadata: Mapping[str, Any], weights: Iterable[Weight]) -> None:
        self.path, self.metadata = source.path, metadata
        self.weights = sorted(weights, key=lambda weight: weight.offset)
        self._left: dict[str, Weight] = {}
        for weight in self.weights:
            if self._left.setdefault(weight.name, weight) is not weight:
                raise damaged(self.path, f"has two tensors called {weight.name}")
            if not weight.shape or min(weight.shape) < 1 or weight.shape[-1] % weight.storage.values:
                raise damaged(self.path, f"gives {weight.name} the impossible shape {list(weight.shape)}")
            if weight.offset + weight.size > source.size:
                raise damaged(self.path, f"is cut short, in {weight.name}")
        for first, second in pairwise(self.weights):
            if first.offset + first.size > second.offset:
                raise damaged(self.path, f"has the tensors {first.name} and {second.name} overlapping")

    def setting(self, key: str, kind: type[T], default: T | None = None) -> T:
        value = self.metadata.get(key, default)
        if value is None:
            raise damaged(self.path, f"lacks the setting {key}")
        if not isinstance(value, kind):
            raise damaged(self.path, f"has a setting {key} that is no {kind.__name__}")
        return value

    def count(self, key: str, most: int = 1 << 20) -> int:
        """Read a setting that must be a whole number from 1 to `most`."""
        value = self.setting(key, int)
        if not 1 <= value <= most:
            raise damaged(self.path, f"sets {key} to {value}, which is not from 1 to {most}")
        return value

    def check_version(self, key: str, newest: int) -> None:
        if (version := self.count(key)) > newest:
            raise KinemimeError(f"{self.path} has format {version}, and this Kinemime reads {newest}. Update Kinemime.")

    def numbered(self, prefix: str) -> list[str]:
        """The prefixes of a stack of layers, such as "blocks.0.", however many the file has. There is always one."""
        numbers = {name.removeprefix(prefix).partition(".")[0] for name in self._left if name.startswith(prefix)}
        return [f"{prefix}{number}." for number in range(max(len(numbers), 1))]

    def sizes(self, name: str, axes: int) -> tuple[int, ...]:
        """Look at a tensor's shape, to learn a network's sizes."""
        shape = self._find(name).shape
        if len(shape) != axes:
            wanted = "a matrix" if axes == 2 else f"a tensor of rank {axes}"
            raise damaged(self.path, f"has {name} in the shape {list(shape)}, where {wanted} belongs")
        return shape

    def shape(self, name: str) -> tuple[int, int]:
        rows, columns = self.sizes(name, 2)
        return rows, columns

    def take(self, name: str, *shape: int, whole_numbers: Storage | None = None) -> Weight:
        found = self._find(name)
        if found.shape != shape:
            raise damaged(self.path, f"has {name} in the shape {list(found.shape)}, where {list(shape)} belongs")
        if found.storage not in ((whole_numbers,) if whole_numbers else STORAGES):
            wanted = whole_numbers.name if whole_numbers else "a floating-point type"
            raise damaged(self.path, f"stores {name} as {found.storage.name}, where {wanted} belongs")
        return self._left.pop(name)

    def put(self, weight: Weight) -> None:
        """Add a tensor that was computed from others, so that it can be taken like them."""
        self._left[weight.name] = weight

    def array(self, name: str, *shape: int) -> Array:
        """Take a tensor that is small enough to be read at once."""
        values = self.take(name, *shape).rows().reshape(shape)
        if not np.isfinite(values).all():
            raise damaged(self.path, f"has values in {name} that are not numbers")
        return values

    def vector(self, name: str, size: int) -> Array:
        """Take a bias, a gain or the like."""
        return self.array(name, size)

    def indices(self, name: str, *shape: int, below: int | Array, least: int = 0) -> Array:
        """Take a tensor of indices, and check that each is in range."""
        values = self.take(name, *shape, whole_numbers=I32).mapped(briefly=True).view("<i4").astype(np.intp)
        values = values.reshape(shape)
        if ((values < least) | (values >= below)).any():
            raise damaged(self.path, f"has indices in {name} that are out of range")
        return values

    def close(self) -> None:
        """Refuse a file with a tensor that the network has no place for."""
        if self._left:
            raise KinemimeError(
                f"{self.path} has the unknown tensor {min(self._left)}, so it is not the network that Kinemime runs."
                " Use one of the published files."
            )

    def fingerprint(self) -> str:
        """Tell sets of weights apart without reading gigabytes: hash both ends and the middle of every tensor."""
        digest = hashlib.sha256()
        mapping = self.weights[0].source.new_map()
        for weight in self.weights:
            digest.update(f"{weight.name}{weight.shape}{weight.storage.name}".encode())
            piece = min(weight.size, 4096)
            for start in (0, (weight.size - piece) // 2, weight.size - piece):
                digest.update(mapping[weight.offset + start : weight.offset + start + piece])
        return digest.hexdigest()

    def _find(self, name: str) -> Weight:
        if name not in self._left:
            raise damaged(self.path, f"lacks the tensor {name}")
        return self._left[name]
