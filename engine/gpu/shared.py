"""The one GPU of this process: tried once, and opened when it is first of use."""

import os
import threading
from collections.abc import Callable
from functools import cache

from ...errors import KinemimeError
from ..ops import Backend
from . import probe
from .backend import GpuBackend
from .device import Device
from .vulkan import GpuError, NoGpuError

_lock = threading.Lock()
_cpu_speeds: dict[str, float] = {}


@cache
def finding() -> probe.Finding | GpuError:
    try:
        return probe.find()
    except GpuError as error:
        return error


@cache
def _device(found: probe.Finding) -> Device | GpuError:
    gigabytes = os.environ.get("KINEMIME_GPU_MEMORY") or "inf"
    try:
        return probe.open_device(found, float(gigabytes) * 1e9)
    except ValueError as error:
        raise KinemimeError(f"KINEMIME_GPU_MEMORY is {gigabytes!r}. Set it to a number of gigabytes.") from error
    except GpuError as error:
        return error


def _is_faster(found: probe.Finding, cpu: Backend) -> bool:
    if found.gigaflops and cpu.name not in _cpu_speeds:
        _cpu_speeds[cpu.name] = probe.speed(cpu)
    # With a margin, since the CPU's `fast` is half as quick again as what is measured.
    return found.gigaflops > 1.5 * _cpu_speeds.get(cpu.name, 0)


def backend(fast: bool, cpu: Backend, report: Callable[[str], None], only_if_faster: bool) -> Backend | None:
    """None where the CPU should do the work. To have no GPU at all is only worth a report when one was asked for."""
    with _lock:
        found = finding()
        if isinstance(found, GpuError):
            if not (only_if_faster and isinstance(found, NoGpuError)):
                report(str(found))
            return None
        if only_if_faster and not _is_faster(found, cpu):
            return None
        device = _device(found)
    if isinstance(device, GpuError):
        report(str(device))
        return None
    return GpuBackend(device, fast, cpu, report)
