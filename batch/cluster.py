"""Shares lots out on a Dask cluster, whose workers see the same files under the same paths."""

import json
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..errors import KinemimeError
from . import baking
from .baking import Lot, Outcome

_PATIENCE = 15  # s, for the scheduler to answer.
_AHEAD = 256  # Lots that the scheduler knows of. An adaptive cluster grows to meet them.
_engine = threading.Lock()


@contextmanager
def connected(address: str) -> Iterator[Any]:
    try:
        from distributed import Client
    except ImportError as error:
        raise KinemimeError('--scheduler needs Dask. Install it with: pip install "kinemime[cluster]"') from error
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise KinemimeError(
            f"--scheduler: cannot reach {address} ({error}). Check the address and its port."
        ) from error
    with client:
        yield client


def serve(lot: str, job_file: str) -> Outcome:
    """Runs on a worker. Its threads share one engine, so they take turns, and each turn uses them all."""
    from distributed import get_worker

    worker = get_worker()
    if not os.path.exists(job_file):  # It would write to a disk of its own, where nobody looks.
        raise KinemimeError(f"The worker {worker.name} cannot see {job_file}. Bake in a folder that all workers share.")
    with _engine:
        return baking.serve(**json.loads(lot), threads=worker.state.nthreads)


def on_cluster(lots: Iterator[Lot], client: Any, job_file: Path) -> Iterator[Outcome]:
    """Dask itself gives a dead worker's lots to another, and gives up on one that has killed several."""
    busy: dict[Any, Lot] = {}

    def submit(lot: Lot) -> None:
        # As text, or Dask would search all its numbers for tasks.
        busy[client.submit(serve, json.dumps(lot.plain()), str(job_file.absolute()), pure=False)] = lot

    while True:
        while len(busy) < _AHEAD and client.status == "running" and (lot := next(lots, None)):
            submit(lot)
        if client.status != "running":
            for lot in (*busy.values(), *lots):
                yield lot.failed("The scheduler has gone. Start it, and run the batch again.")
            return
        if not busy:
            return
        yield {}
        time.sleep(0.05)
        for future in [future for future in busy if future.done()]:
            lot = busy.pop(future)
            try:
                yield future.result()
            except Exception as error:
                if len(lot.orders) == 1:
                    yield lot.failed(f"The cluster could not bake it: {error}")
                else:
                    for order in lot.orders:
                        submit(Lot([order], lot.vectors))
