"""Write a clip in another format, edited or as it is. In a GLB, FBX, .blend or GIF file it plays on the mannequin."""

import argparse
from pathlib import Path
from typing import Any

from .. import options
from ..edits.pipeline import edited
from ..edits.settings import edits_from
from ..scene.files.output import ENDINGS
from .common import CLIP_HELP, add_flags, output_of, share_armature
from .flags import describe, loader

__all__ = ["add_arguments", "describe", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clip", type=Path, metavar="CLIP", help=CLIP_HELP)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=", ".join(ENDINGS))
    add_flags(parser, options.SOURCE | options.CONVERT | options.OUTPUT)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    share_armature(arguments, arguments.clip)
    output = output_of(arguments)
    warnings: list[str] = []
    edits = edits_from(vars(arguments), loader(output, warnings))
    clip = loader(output, warnings, arguments.animation, arguments.source_armature)(arguments.clip)
    written = output.write(edited(clip, edits, warnings.append))
    return {"input": str(arguments.clip), **written, "warnings": warnings + written["warnings"]}
