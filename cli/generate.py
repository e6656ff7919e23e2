"""Make motion from a prompt. Several prompts make one sequence."""

import argparse
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

from .. import options
from ..jobs.generate import Generation, Request
from ..jobs.generate.history import BULKY
from .common import add_flags, output_of, with_progress
from .flags import delivered, loader


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help='such as "a person walks forward"')
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=".glb, .fbx, .blend, .bvh, .npz, .csv or .gif")
    add_flags(parser, options.GENERATE | options.OUTPUT)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    started, output = time.perf_counter(), output_of(arguments)
    leg_length = output.leg_length() if arguments.speed and arguments.rig else None
    warnings: list[str] = []
    generation = Generation(Request.from_options(vars(arguments), loader(output, warnings), leg_length))
    output.check(generation.skeleton, generation.request.edits)

    clip = with_progress(generation.run())
    written = output.write(clip)
    origin = asdict(clip.origin)
    settings = {key: value for key, value in origin.pop("settings").items() if key not in BULKY}
    return {
        **settings,
        **origin,
        **written,
        "frames": clip.frames,
        "skeleton": clip.skeleton.name,
        "elapsed_seconds": round(time.perf_counter() - started, 2),
        "notes": generation.notes,
        # Two of these name a research licence.
        "warnings": list(dict.fromkeys(warnings + generation.warnings + written["warnings"])),
    }


def describe(report: dict[str, Any]) -> str:
    summary = "Wrote {output}: {frames} frames by {model}, seed {seed}, {precision} on {backend}, {elapsed_seconds} s."
    return "\n".join([summary.format(**report), *delivered(report), *report["notes"]])
