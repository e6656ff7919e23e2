"""What the commands that write clips share."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..scene.files.output import NamedClip
from ..scene.files.sources import is_in_rig
from ..workflows.retarget import Retarget
from ..workflows.to_file import ToFile


def retarget(paths: Sequence[Path], arguments: argparse.Namespace) -> dict[str, Any]:
    """Several clips are named after their files. --armature is for the clip's file unless the rig's has that name."""
    values = vars(arguments)
    if arguments.armature and not (arguments.source_armature or is_in_rig(arguments.armature, arguments.rig, paths[0])):
        values = values | {"armature": None, "source_armature": arguments.armature}
    sources = [NamedClip(path.stem if len(paths) > 1 else None, path) for path in paths]
    report = Retarget(sources, values, ToFile.from_options(arguments.output, values)).complete().report
    return {"inputs": list(map(str, paths)), **report} if len(paths) > 1 else {"input": str(paths[0]), **report}


def delivered(report: dict[str, Any]) -> list[str]:
    """Lines on the keys that are left, and on a game's list of clips."""
    line = '"{action}" has {keys} keys in place of {keys_before}, and no joint is more than {error_cm:.2f} cm off.'
    clips = [clip for clip in report.get("clips", [report]) if clip.get("reduced")]
    lines = [line.format(action=clip["action"], **clip["reduced"]) for clip in clips]
    lines = lines if Path(report["output"]).suffix.lower() == ".blend" else []
    files = [clip["animation"]["file"] for clip in report.get("clips", []) if "animation" in clip]
    if others := [file for file in files if file != Path(report["output"]).name]:
        lines.append(f"The other animations are beside it, in {', '.join(others)}")
    return [*lines, f"Speeds and footfalls are in {report['clips_file']}"] if "clips_file" in report else lines


def describe(report: dict[str, Any]) -> str:
    return "\n".join([f"Wrote {report['output']}", *delivered(report)])
