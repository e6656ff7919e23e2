"""What the commands that run a job share: the flags for where it runs, and the progress bar."""

import argparse
import sys
from typing import Any, TypeVar

from ..engine.devices import DEVICES, PRECISIONS, Compute
from ..progress import Job, Progress, finish

T = TypeVar("T")


def add_compute_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="where the networks run")
    parser.add_argument(
        "--precision", choices=PRECISIONS, default="auto", help="auto is fast where a self-check allows it, else exact"
    )
    parser.add_argument("--threads", type=int, metavar="N", help="by default one for each processor, up to 16")


def compute_of(arguments: argparse.Namespace) -> Compute:
    return Compute(arguments.device, arguments.precision, arguments.threads)


def with_progress(job: Job[T]) -> T:
    """Run a job under one bar for each of its phases. A log file gets a line for each instead."""
    label, bar = "", None

    def show(progress: Progress) -> None:
        nonlocal label, bar
        if progress.label != label:
            label = progress.label
            if bar is not None:
                bar.close()
            bar = _start(progress)
        if bar is not None:
            bar.update(progress.done - bar.n)

    try:
        return finish(job, show)
    finally:
        if bar is not None:
            bar.close()


def _start(progress: Progress) -> Any:
    if not sys.stderr.isatty():
        print(progress.label, file=sys.stderr)
        return None
    from tqdm import tqdm

    unit = "B" if progress.in_bytes else "step"
    total = progress.total or None
    return tqdm(desc=progress.label, total=total, initial=progress.done, unit=unit, unit_scale=unit == "B", leave=False)
