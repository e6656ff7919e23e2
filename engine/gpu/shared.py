"""The process's one GPU. It is probed once, and opened on first use."""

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

_STREAMING_SPEED = 2.5  # GB/s of weights that are sent, unpacked and used once. Measured on an H200.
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


def _is_faster(found: probe.Finding, cpu: Backend, gigaflop: float, streamed: float) -> bool:
    if not found.gigaflops:
        return False
    if cpu.name not in _cpu_speeds:
        _cpu_speeds[cpu.name] = probe.speed(cpu)
    # With a margin, since the CPU's `fast` is 1.5 times as quick as what is measured.
    return gigaflop / found.gigaflops + streamed / _STREAMING_SPEED < gigaflop / (1.5 * _cpu_speeds[cpu.name])


def backend(
    fast: bool, cpu: Backend, report: Callable[[str], None], work: tuple[float, float] | None
) -> Backend | None:
    """Return None if the CPU should run. Given `work` (GFLOP and streamed gigabytes), the quicker device is chosen.

    A missing GPU is reported only if the user asked for one.
    """
    with _lock:
        found = finding()
        if isinstance(found, GpuError):
            if not (work and isinstance(found, NoGpuError)):
                report(str(found))
            return None
        if work and not _is_faster(found, cpu, *work):
            return None
        device = _device(found)
    if isinstance(device, GpuError):
        report(str(device))
        return None
    return GpuBackend(device, fast, cpu, report)
