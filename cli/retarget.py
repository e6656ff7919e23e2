"""Put a clip on a rig, or several as named animations of one file. The rig's own file is not changed."""

import argparse
from pathlib import Path
from typing import Any

from .. import options
from ..errors import KinemimeError
from ..scene.files.output import CHARACTER_ENDINGS
from .clips import describe, retarget
from .common import CLIP_HELP, add_flags

__all__ = ["add_arguments", "describe", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("clips", type=Path, nargs="+", metavar="CLIP", help=f"{CLIP_HELP}. Several are named after their files")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=", ".join(CHARACTER_ENDINGS))
    add_flags(parser, options.SOURCE | options.CONVERT | options.OUTPUT)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.rig is None:
        raise KinemimeError("the following arguments are required: --rig. See: kinemime retarget --help")
    return retarget(arguments.clips, arguments)
