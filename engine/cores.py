"""Counts the processors that this process may use."""

import ctypes
import os
import struct
import sys
from contextlib import suppress
from pathlib import Path

_CGROUP, _PROCESSORS = Path("/sys/fs/cgroup"), Path("/sys/devices/system/cpu")


def processors() -> int:
    """Logical ones. A container's quota can be far below the machine's count."""
    counts = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):  # cgroup 2 and 1
        with suppress(OSError, ValueError):
            quota, period = map(int, b" ".join((_CGROUP / name).read_bytes() for name in files).split())
            counts.append(-(-quota // period))
    return min(count for count in counts if count > 0)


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
