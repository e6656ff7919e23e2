"""Make motion from a prompt. Several prompts make one sequence."""

import argparse
import time
from pathlib import Path
from typing import Any

from .. import options
from ..workflows.generate import Generate, facts
from ..workflows.to_file import ToFile
from .clips import delivered
from .common import add_flags, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("prompt", nargs="*", metavar="PROMPT", help='such as "a person walks forward"')
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=".glb, .fbx, .blend, .bvh, .npz, .csv or .gif")
    add_flags(parser, options.GENERATE | options.OUTPUT)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    started, values = time.perf_counter(), vars(arguments)
    workflow = Generate(values, ToFile.from_options(arguments.output, values))
    result = workflow.finish(with_progress(workflow.run()))
    (clip,) = result.made
    origin = facts(clip)
    return {
        **origin.pop("settings"),
        **origin,
        **result.report,
        "frames": clip.frames,
        "skeleton": clip.skeleton.name,
        "elapsed_seconds": round(time.perf_counter() - started, 2),
        "notes": result.notes,
    }


def describe(report: dict[str, Any]) -> str:
    summary = "Wrote {output}: {frames} frames by {model}, seed {seed}, {precision} on {backend}, {elapsed_seconds} s."
    return "\n".join([summary.format(**report), *delivered(report), *report["notes"]])
