"""Record a take from a camera. A page in your browser shows the picture, and has the Record button."""

import argparse
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..jobs.capture.live.frames import NAME
from ..options import LIVE, OUTPUT
from ..workflows.live import Live
from ..workflows.to_file import ToFile
from .common import add_flags, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    endings = ".blend, .glb, .fbx, .npz, .bvh or .gif"
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=endings)
    add_flags(parser, OUTPUT | LIVE)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    values = vars(arguments)
    workflow = Live(values, ToFile(ToFile.from_options(arguments.output, values).output, NAME))
    workflow.on_page = lambda address: print(f"The camera's page is at {address}", file=sys.stderr, flush=True)
    with _keeping_what_is_done(workflow):
        clip = with_progress(workflow.run())
    if clip is None:
        raise KeyboardInterrupt
    return workflow.finish(clip).report


@contextmanager
def _keeping_what_is_done(workflow: Live) -> Iterator[None]:
    """Ctrl+C ends the recording. The next keeps the frames that are solved, and the one after that cancels."""

    def wind_up(*_: object) -> None:
        if workflow.cut_short.is_set():
            raise KeyboardInterrupt
        threading.Thread(target=workflow.wind_up).start()  # The code that the signal interrupted may hold its lock.

    before = signal.signal(signal.SIGINT, wind_up)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before or signal.SIG_DFL)


def describe(report: dict[str, Any]) -> str:
    return "\n".join([f"Wrote {report['output']}: {report['frames']} frames.", *report["notes"]])
