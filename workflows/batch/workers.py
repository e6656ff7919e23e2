"""Shares groups out among processes of this machine."""

import ctypes
import math
import sys
from collections import deque
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from ...engine.cpu.cores import processors
from ...errors import KinemimeError
from ...models import store
from ...scene.headless import client
from . import baking
from .baking import JobGroup, Outcome, Outcomes

_OF_THE_MEMORY = 0.8


def free_memory() -> float:
    """In bytes. A container's limit can be far below what the machine has."""
    if sys.platform == "win32":
        status = (ctypes.c_uint64 * 8)(64)  # MEMORYSTATUSEX, which begins with its size.
        return float(status[2]) if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else math.inf
    limits = [store.memory_bytes() or math.inf]
    with suppress(OSError, ValueError, IndexError):
        limits.append(1024 * int(Path("/proc/meminfo").read_text().partition("MemAvailable:")[2].split()[0]))
    # Slurm and systemd set their limits on the process's own group, or on one above it.
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, kinds, group = line.split(":", 2)
            root, name = ("memory", "memory.limit_in_bytes") if kinds else ("", "memory.max")
            for folder in (Path(group), *Path(group).parents) if kinds in ("", "memory") else ():
                with suppress(OSError, ValueError):
                    limits.append(int(Path(f"/sys/fs/cgroup/{root}{folder}", name).read_text()))
    return min(limits)


def allowed(wanted: int, bytes_each: float) -> tuple[int, str]:
    """How many workers to start, and why, if that is fewer."""
    by_memory = int(min(_OF_THE_MEMORY * free_memory() / bytes_each, wanted))
    count = max(min(by_memory, processors()), 1)
    if count == wanted:
        return count, ""
    limit = f"memory, at {bytes_each / 1e9:.1f} GB each" if by_memory < processors() else "processors"
    return count, f"{count} of the {wanted} workers ran: there is no room for more in {limit}."


def here(groups: Iterator[JobGroup]) -> Outcomes:
    for group in groups:
        work = baking.bake(group)
        try:
            while True:
                next(work)
                yield {}
        except StopIteration as stop:
            yield stop.value
        finally:
            work.close()


def in_processes(groups: Iterator[JobGroup], count: int) -> Outcomes:
    threads = max(processors() // count, 1)
    environment = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), str(threads))
    children = [client.Blender(environment | {"KINEMIME_HOME": str(store.home())}) for _ in range(count)]
    idle, again = list(children), deque[JobGroup]()
    busy: dict[Future[Outcome], tuple[client.Blender, JobGroup, bool]] = {}
    with ThreadPoolExecutor(count) as waiters:
        try:
            while True:
                while idle and (group := again.popleft() if (is_retry := bool(again)) else next(groups, None)):
                    child, subject = idle.pop(), Path(group.jobs[0].targets[0].path)
                    future = waiters.submit(
                        child.call, "workflows.batch.baking:serve", subject, **group.plain(), threads=threads
                    )
                    busy[future] = child, group, is_retry
                if not busy:
                    return
                yield {}
                for future in wait(busy, 0.25, FIRST_COMPLETED).done:
                    child, group, is_retry = busy.pop(future)
                    idle.append(child)
                    try:
                        yield future.result()
                    except (KinemimeError, RuntimeError) as error:
                        if is_retry:
                            yield group.failed(str(error))
                        else:  # It may have been killed from outside. If a job is to blame, only that one fails.
                            again.extend(JobGroup([job], group.vectors) for job in group.jobs)
        finally:
            for child in children:
                child.close()
