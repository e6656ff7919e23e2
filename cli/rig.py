"""Give a humanoid mesh a skeleton and weights. The mesh's own file is not changed."""

import argparse
from pathlib import Path
from typing import Any

from ..options import RIGGING
from ..scene.files import sources
from ..scene.files.output import CHARACTER_ENDINGS
from ..workflows.rig import RigFile
from .common import add_flags, with_progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("mesh", type=Path, metavar="MESH", help=", ".join(sources.RIG_ENDINGS))
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=", ".join(CHARACTER_ENDINGS))
    add_flags(parser, RIGGING)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    workflow = RigFile(arguments.mesh, vars(arguments))
    workflow.check(arguments.output)
    return with_progress(workflow.run(arguments.output))


def describe(report: dict[str, Any]) -> str:
    return "Wrote {output}: {vertices:,} vertices on {bones} bones.".format(**report)
