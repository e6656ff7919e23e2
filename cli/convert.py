"""Write a clip in another format, edited or as it is. In a GLB, FBX, .blend or GIF file it plays on the mannequin."""

import argparse
from pathlib import Path
from typing import Any

from .. import options
from ..scene.files.output import ENDINGS
from .clips import describe, retarget
from .common import CLIP_HELP, add_flags

__all__ = ["add_arguments", "describe", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clip", type=Path, metavar="CLIP", help=CLIP_HELP)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT", help=", ".join(ENDINGS))
    add_flags(parser, options.SOURCE | options.CONVERT | options.OUTPUT)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    return retarget([arguments.clip], arguments)
