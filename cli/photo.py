"""Make a posed and rigged body from a photo, or a clip from a video or an image sequence."""

import argparse
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..options import PHOTO, RIG, to_keywords
from ..scene.files.output import Output
from ..workflows.photo import Capture, CaptureRequest
from .common import add_flags, compute_of, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="IMAGE|VIDEO", help="or an image sequence: its folder, or a name like f_####.png")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=".blend, .glb, .fbx, .obj, .npz, .bvh or .gif")
    add_flags(parser, PHOTO)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    started = time.perf_counter()
    same = {name: getattr(arguments, name) for name in ("model", "box", "person", "lens", "step")}
    same |= {"everyone": bool(arguments.all), "level": not arguments.no_level}
    frames = arguments.range and tuple(arguments.range)
    capture = Capture(
        CaptureRequest(arguments.source, range=frames, fps=arguments.fps, compute=compute_of(arguments), **same)
    )
    output = Output(arguments.output, **to_keywords(RIG, vars(arguments)))
    capture.check(output)
    with _keeping_what_is_done(capture):
        bodies = with_progress(capture.run())
    report = capture.write(bodies, output)
    return {"input": str(arguments.source), **report, "elapsed_seconds": round(time.perf_counter() - started, 2)}


@contextmanager
def _keeping_what_is_done(capture: Capture) -> Iterator[None]:
    """The first Ctrl+C ends a video early, and the second gives it up."""
    if not capture.footage or threading.current_thread() is not threading.main_thread():
        yield
        return

    def wind_up(*_: object) -> None:
        capture.wind_up()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, wind_up)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before or signal.SIG_DFL)


def describe(report: dict[str, Any]) -> str:
    made = f"{report['people']} people" if report["people"] > 1 else "a pose"
    made = f"{report['frames']} frames" if report["frames"] > 1 else made
    summary = f"Wrote {report['output']}: {made} by {report['model']}, {report['elapsed_seconds']} s."
    return "\n".join([summary, *report["notes"]])
