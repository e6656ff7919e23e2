"""Make a rigged adult with fingers and face shapes. What is not given is average, or drawn from the seed."""

import argparse
from pathlib import Path
from typing import Any

from ..options import BODY
from ..workflows.body import AddHuman
from ..workflows.to_file import ToFile
from .common import add_flags


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=".blend, .glb, .fbx or .obj")
    add_flags(parser, BODY)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    return AddHuman(vars(arguments), ToFile.from_options(arguments.output, {})).complete().report


def describe(report: dict[str, Any]) -> str:
    return "Wrote {output}: {height:.2f} m, {weight:.0f} kg, {age:.0f} years, {triangles:,} triangles.".format(**report)
