"""Make a posed and rigged body from a photo, or clips from a video or an image sequence."""

import argparse
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import Any

from ..motion import formats
from ..options import PHOTO, RIG
from ..scene.files.output import CHARACTER_ENDINGS
from ..scene.headless import client
from ..workflows.photo import Photo
from ..workflows.to_file import ToFile
from .common import add_flags, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="IMAGE|VIDEO", help="or an image sequence: its folder, or a name like f_####.png")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=".blend, .glb, .fbx, .obj, .npz, .bvh or .gif")
    add_flags(parser, PHOTO)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    started, values = time.perf_counter(), vars(arguments)
    workflow = Photo(arguments.source, values, ToFile.from_options(arguments.output, values, RIG))
    ending = formats.ending(arguments.output)
    needs_blender = ending in CHARACTER_ENDINGS and not (arguments.rig or workflow.footage)
    blender = client.starting("scene.headless.photo_tasks:get_ready", arguments.output, ending=ending)
    with _keeping_what_is_done(workflow), blender if needs_blender else nullcontext():
        captured = with_progress(workflow.run())
    report = workflow.finish(captured).report
    return {"input": str(arguments.source), **report, "elapsed_seconds": round(time.perf_counter() - started, 2)}


@contextmanager
def _keeping_what_is_done(workflow: Photo) -> Iterator[None]:
    """The first Ctrl+C ends a video early, and the second cancels it."""
    if not workflow.footage or threading.current_thread() is not threading.main_thread():
        yield
        return

    def wind_up(*_: object) -> None:
        workflow.wind_up()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    before = signal.signal(signal.SIGINT, wind_up)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before or signal.SIG_DFL)


def describe(report: dict[str, Any]) -> str:
    made = f"{report['people']} people" if report["people"] > 1 else "a pose"
    if report["frames"] > 1:
        made = f"{report['frames']} frames" + f" of {made}" * (report["people"] > 1)
    summary = f"Wrote {report['output']}: {made} by {report['model']}, {report['elapsed_seconds']} s."
    more = [f"Wrote {each} too." for each in report.get("more_outputs", ())]
    return "\n".join([summary, *more, *report["notes"]])
