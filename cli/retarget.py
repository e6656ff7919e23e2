"""Put a clip on a rig, or several as named animations of one file. The rig's own file is not changed."""

import argparse
from pathlib import Path
from typing import Any

from .. import options
from ..edits.pipeline import edited
from ..edits.settings import edits_from
from ..errors import KinemimeError
from ..scene.files.output import CHARACTER_ENDINGS, NamedClip
from .common import CLIP_HELP, add_flags, output_of, share_armature
from .flags import describe, loader

__all__ = ["add_arguments", "describe", "run"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("clips", type=Path, nargs="+", metavar="CLIP", help=f"{CLIP_HELP}. Several are named after their files")
    add("-o", "--output", type=Path, required=True, metavar="OUT", help=", ".join(CHARACTER_ENDINGS))
    add_flags(parser, options.SOURCE | options.CONVERT | options.OUTPUT)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    if arguments.rig is None:
        raise KinemimeError("the following arguments are required: --rig. See: kinemime retarget --help")
    share_armature(arguments, arguments.clips[0])
    output, paths = output_of(arguments), arguments.clips
    warnings: list[str] = []
    edits = edits_from(vars(arguments), loader(output, warnings))
    load = loader(output, warnings, arguments.animation, arguments.source_armature)
    clips = [edited(load(path), edits, warnings.append) for path in paths]
    if len(clips) > 1:
        entries = [NamedClip(path.stem, clip) for path, clip in zip(paths, clips, strict=True)]
        report = {"inputs": list(map(str, paths)), **output.write_all(entries)}
    else:
        report = {"input": str(paths[0]), **output.write(clips[0])}
    return report | {"warnings": warnings + report["warnings"]}
