"""Counts the processors that this process may use."""

import ctypes
import os
import struct
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_CGROUPS, _OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
_PROCESSORS = Path("/sys/devices/system/cpu")


def processors() -> int:
    """Logical ones. The quota of a container or of a render farm's job can be far below the machine's count."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([allowed, *_quotas()])


def _quotas() -> Iterator[int]:
    """In processors, rounded up. Any group from the process's own up to the root may set one."""
    try:
        lines = os.fsdecode(_OWN_CGROUPS.read_bytes()).splitlines()
    except OSError:
        return
    for _, controllers, own in (line.split(":", 2) for line in lines):
        if not controllers:  # Version 2.
            root, names = _CGROUPS, ["cpu.max"]
        elif "cpu" in controllers.split(","):
            root, names = _CGROUPS / "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        innermost = Path(own.lstrip("/"))
        for group in (innermost, *innermost.parents):
            with suppress(OSError, ValueError):  # No quota is "max" or -1, and a container sees only its own root.
                quota, period = map(int, b" ".join((root / group / name).read_bytes() for name in names).split())
                if quota > 0:
                    yield -(-quota // period)


def physical_cores() -> int:
    """Two threads of one core share its multipliers. On a Mac, only the performance cores count."""
    try:
        return min(_cores() or processors(), processors())
    except OSError:
        return processors()


if sys.platform == "win32":

    def _cores() -> int:
        ask, size = ctypes.WinDLL("kernel32").GetLogicalProcessorInformationEx, ctypes.c_uint32()
        ask(0, None, ctypes.byref(size))  # Relation 0 gives one record for each core.
        records = ctypes.create_string_buffer(size.value)
        if not ask(0, records, ctypes.byref(size)):
            return 0
        count = place = 0
        while place < size.value:
            count, place = count + 1, place + struct.unpack_from("II", records, place)[1]
        return count

elif sys.platform == "darwin":

    def _cores() -> int:
        count = ctypes.c_int32()
        size = ctypes.c_size_t(ctypes.sizeof(count))
        for name in (b"hw.perflevel0.physicalcpu", b"hw.physicalcpu"):
            if ctypes.CDLL(None).sysctlbyname(name, ctypes.byref(count), ctypes.byref(size), None, None) == 0:
                break
        return count.value

else:

    def _cores() -> int:
        siblings = (_PROCESSORS / f"cpu{number}/topology/thread_siblings_list" for number in os.sched_getaffinity(0))
        return len({path.read_bytes() for path in siblings})
