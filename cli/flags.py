"""What the commands that edit clips share: reading the clips that their flags name, and a summary."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from ..motion.clip import Clip
from ..scene.files.output import Output
from ..scene.files.sources import load_clip


def loader(
    output: Output, warnings: list[str], animation: str | None = None, armature: str | None = None
) -> Callable[[Path], Clip]:
    """Reads the clips that a command starts from, none of which its output may replace."""

    def load(path: Path) -> Clip:
        output.check_paths(source=path)
        return load_clip(path, warnings.append, animation, armature)

    return load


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
