"""Finds the GPUs of this machine, and what each can do."""

import ctypes
from ctypes import c_void_p
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache
from typing import Any

from . import vulkan
from .vulkan import Inline, Kind, info, long_words, structure, words

BUDGET, PORTABILITY = "VK_EXT_memory_budget", "VK_KHR_portability_subset"
_PREFERENCE = (2, 1, 3, 0, 4)  # VkPhysicalDeviceType: a card, built in, virtual, unknown, software.
_GRAPHICS_QUEUE, _COMPUTE_QUEUE = 1, 2


class Matrices(IntEnum):
    """Which set of threads can hold a matrix for the matrix cores. Each level includes the earlier ones."""

    NONE, SUBGROUP, GROUP = range(3)

    @property
    def extensions(self) -> set[str]:
        added = ["VK_KHR_cooperative_matrix", "VK_EXT_subgroup_size_control"], ["VK_NV_cooperative_matrix2"]
        return {name for names in added[:self] for name in names}


@dataclass(frozen=True)
class Adapter:
    handle: int
    name: str
    kind: int
    driver: int
    queue_family: int
    extensions: frozenset[str]  # Those that we use.
    shared_memory: int  # Bytes for each group of threads.
    subgroup: int
    matrices: Matrices
    fragment: tuple[int, ...]  # What a subgroup multiplies at once: M, N and K.

    @property
    def software(self) -> bool:
        return self.kind == _PREFERENCE[-1]

    def up_to(self, matrices: Matrices) -> "Adapter":
        return replace(self, matrices=min(self.matrices, matrices))

    def memory(self) -> tuple[list[tuple[int, int]], list[int]]:
        """Return each memory type's flags and heap, and the bytes available to us in each heap."""
        budget = info(Kind.MEMORY_BUDGET, budgets=long_words(16), used=long_words(16))
        chained = budget if BUDGET in self.extensions else None
        found = info(Kind.MEMORY_PROPERTIES, chained, type_count=0, types=words(64), heap_count=0, heaps=long_words(32))
        vulkan.call("vkGetPhysicalDeviceMemoryProperties2", c_void_p(self.handle), found)
        types = list(zip(found.types[0::2], found.types[1::2], strict=True))[: found.type_count]
        return types, list(budget.budgets if chained else found.heaps[0::2])


def features(matrices: Matrices, enabled: int) -> list[Any]:
    """The chain of the features that our shaders need, from its head."""
    kinds = {Kind.ADDRESS_FEATURES: 1}  # How many of each structure's first switches.
    if matrices:
        kinds |= {Kind.HALF_FLOAT_FEATURES: 1, Kind.MEMORY_MODEL_FEATURES: 1, Kind.MATRIX_FEATURES: 1}
        kinds |= {Kind.SUBGROUP_FEATURES: 2}
    if matrices is Matrices.GROUP:
        kinds |= {Kind.GROUP_MATRIX_FEATURES: 6, Kind.GROUP_SIZE_FEATURES: 1, Kind.HALF_STORAGE_FEATURES: 1}
    chain: list[Any] = []
    for kind, count in kinds.items():
        needed = Inline(vulkan.array(ctypes.c_uint32, *[enabled] * count))
        chain.insert(0, info(kind, chain[0] if chain else None, needed=needed, others=words(3)))
    return chain


def _has_features(handle: c_void_p, matrices: Matrices) -> bool:
    chain = features(matrices, 0)
    vulkan.call("vkGetPhysicalDeviceFeatures2", handle, info(Kind.FEATURES, chain[0], core=words(55)))
    return all(all(each.needed) for each in chain)


def _fragment(instance: c_void_p, handle: c_void_p) -> tuple[int, ...]:
    find = vulkan.library().vkGetInstanceProcAddr
    find.restype = ctypes.CFUNCTYPE(ctypes.c_int, c_void_p, c_void_p, c_void_p)
    blank = info(Kind.MATRIX_PROPERTIES, m=0, n=0, k=0, types=words(4), saturating=0, scope=0)
    offered = vulkan.listed(find(instance, b"vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR"), (handle,), blank)
    # Half floats in and F32 out, within a subgroup.
    sizes = [(each.m, each.n, each.k) for each in offered if (*each.types, each.scope) == (0, 0, 1, 1, 3)]
    return max((size for size in sizes if set(size) <= {8, 16}), default=())


def _describe(instance: c_void_p, handle: c_void_p) -> Adapter | None:
    library = vulkan.library()
    subgroups = info(Kind.SUBGROUP_PROPERTIES, size=0, rest=words(3))
    found = info(
        Kind.PROPERTIES,
        subgroups,
        **{"version": 0, "driver": 0, "ids": words(2), "kind": 0, "name": Inline((ctypes.c_ubyte * 256)())},
        **{"cache_id": words(4), "limits": long_words(27), "shared_memory": 0, "more_limits": words(77)},
    )
    vulkan.call("vkGetPhysicalDeviceProperties2", handle, found)
    if found.version < vulkan.OLDEST or not _has_features(handle, Matrices.NONE):
        return None

    blank = structure(flags=0, rest=words(5))
    flags = [each.flags for each in vulkan.listed(library.vkGetPhysicalDeviceQueueFamilyProperties, (handle,), blank)]
    # A compute-only queue does not hold up the viewport.
    families = [(each & _GRAPHICS_QUEUE, number) for number, each in enumerate(flags) if each & _COMPUTE_QUEUE]
    blank = structure(name=Inline((ctypes.c_ubyte * 256)()), version=0)
    offered = {
        _text(each.name) for each in vulkan.listed(library.vkEnumerateDeviceExtensionProperties, (handle, None), blank)
    }
    matrices = max(each for each in Matrices if offered >= each.extensions and _has_features(handle, each))
    fragment = _fragment(instance, handle) if matrices else ()
    return Adapter(
        handle.value or 0,
        _text(found.name),
        found.kind,
        found.driver,
        min(families)[1],
        frozenset(offered & {BUDGET, PORTABILITY}),
        found.shared_memory,
        subgroups.size,
        matrices if fragment else Matrices.NONE,
        fragment,
    )


def _text(field: Any) -> str:
    return ctypes.string_at(field).decode(errors="replace")


@cache
def adapters() -> list[Adapter]:
    """Those that can run our shaders, the most promising first."""
    application = info(Kind.APPLICATION, name=None, version=0, engine=None, engine_version=0, api=vulkan.NEWEST)
    wanted = info(
        Kind.INSTANCE, flags=0, application=application, layer_count=0, layers=None, extension_count=0, extensions=None
    )
    instance = vulkan.create("vkCreateInstance", wanted, None)
    handles = vulkan.listed(vulkan.library().vkEnumeratePhysicalDevices, (instance,), c_void_p())
    found = filter(None, (_describe(instance, c_void_p(handle)) for handle in handles))
    return sorted(found, key=lambda adapter: _PREFERENCE.index(adapter.kind))
