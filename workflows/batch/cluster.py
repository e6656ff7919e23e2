"""Shares groups out on a Dask cluster, whose workers see the same files under the same paths."""

import json
import os
import threading
import time
from asyncio import CancelledError
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ...errors import KinemimeError, refusal
from ...models.online import check_online
from . import baking
from .baking import JobGroup, Outcome, Outcomes

_PATIENCE = 15  # s, for the scheduler to answer.
_AHEAD = 256  # Groups that the scheduler knows of. An adaptive cluster grows to meet them.
_UNBAKED = "The cluster could not bake it ({}). Check the cluster, and run the batch again."
_engine = threading.Lock()


@contextmanager
def connected(address: str) -> Iterator[Any]:
    check_online("reach the cluster")
    try:
        from distributed import Client
    except ImportError as error:
        raise refusal("{--scheduler} needs Dask. Install it beside Kinemime: pip install distributed") from error
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise refusal("{--scheduler}: cannot reach {} ({}). Check the address and its port.", address, error) from error
    with client:
        yield client


def serve(group: str, job_file: str) -> Outcome:
    """Runs on a worker. Its threads share one engine, so they take turns, and each turn uses them all."""
    from distributed import get_worker

    worker = get_worker()
    if not os.path.exists(job_file):  # It would write to a disk of its own, where nobody looks.
        raise KinemimeError(f"The worker {worker.name} cannot see {job_file}. Bake in a folder that all workers share.")
    with _engine:
        return baking.serve(**json.loads(group), threads=worker.state.nthreads)


def on_cluster(groups: Iterator[JobGroup], client: Any, job_file: Path) -> Outcomes:
    """Dask itself gives a dead worker's groups to another, and gives up on one that has killed several."""
    busy: dict[Any, JobGroup] = {}
    again: deque[JobGroup] = deque()
    while client.status == "running":
        while len(busy) < _AHEAD and (group := again.popleft() if again else next(groups, None)):
            try:
                # As text, or Dask would search all its numbers for tasks.
                busy[client.submit(serve, json.dumps(group.plain()), str(job_file.absolute()), pure=False)] = group
            except Exception as error:  # Dask has no common class for those of a lost connection.
                yield group.failed(_UNBAKED.format(error))
        if not busy:
            return
        yield {}
        time.sleep(0.05)
        for future in [future for future in busy if future.done()]:
            group = busy.pop(future)
            try:
                yield future.result()
            except (Exception, CancelledError) as error:
                if len(group.jobs) == 1:
                    yield group.failed(_UNBAKED.format(error))
                else:
                    again.extend(JobGroup([job], group.vectors) for job in group.jobs)
    for group in (*busy.values(), *again, *groups):
        yield group.failed(_UNBAKED.format("the scheduler has gone"))
