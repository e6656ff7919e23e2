"""Make a posed and rigged body from a photo, or a clip from a video or an image sequence."""

import argparse
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..scene.files.output import Output
from ..workflows.photo import Capture, CaptureRequest
from .common import ARMATURE_HELP, add_compute_arguments, compute_of, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, metavar="IMAGE|VIDEO", help="or an image sequence: its folder, or a name like f_####.png")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=".blend, .glb, .fbx, .obj, .npz, .bvh or .gif")
    add(
        "--model",
        metavar="NAME|FOLDER",
        help="by default the best installed. The draft is quick and rough; sam3d-body is recommended",
    )
    add(
        "--box",
        type=float,
        nargs=4,
        metavar=("X0", "Y0", "X1", "Y1"),
        help="the person, in the upright picture's pixels",
    )
    add("--person", type=int, metavar="N", help="which of several, from the left; by default the most prominent")
    add("--all", dest="everyone", action="store_true", help="everybody in a photo, with one camera")
    add("--lens", type=float, metavar="MM", help="the full-frame focal length; by default from EXIF, or else 43")
    add("--no-level", dest="level", action="store_false", help="keep the camera level, though people then lean")
    add("--range", type=int, nargs=2, metavar=("FIRST", "LAST"), help="a video's frames to use, counted from 0")
    add("--step", type=int, default=1, metavar="N", help="look at every Nth frame, and fill in the others")
    add("--fps", type=float, default=CaptureRequest.fps, help="of an image sequence (default: %(default)g)")
    add("--rig", type=Path, metavar="FILE", help="the character to pose: .blend, .fbx, .glb, .gltf or .vrm")
    add("--map", type=Path, metavar="FILE", help="a bone map for the rig")
    add("--armature", metavar="NAME", help=ARMATURE_HELP)
    add("--in-place", action="store_true", help="take a video's travel out")
    add_compute_arguments(parser)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    started = time.perf_counter()
    same = {name: getattr(arguments, name) for name in ("model", "box", "person", "everyone", "lens", "level", "step")}
    frames = arguments.range and tuple(arguments.range)
    capture = Capture(
        CaptureRequest(arguments.source, range=frames, fps=arguments.fps, compute=compute_of(arguments), **same)
    )
    output = Output(
        arguments.output,
        rig=arguments.rig,
        bone_map=arguments.map,
        armature=arguments.armature,
        in_place=arguments.in_place,
    )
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
