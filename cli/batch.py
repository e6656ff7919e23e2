"""Bake the clips of a job file. Run it again, and it does only what is missing or has changed."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..workflows.batch import keys
from ..workflows.batch.report import log_line, summary
from ..workflows.batch.run import Batch
from .common import with_progress

_OF_ONE_JOB = ("prompt", "clip", "photo", "name", "note", "output")
# Of the keys that are no flags of `generate` or `convert`, or that mean more here: their values, and their help.
_HELP: dict[str, tuple[str | tuple[str, ...] | None, str]] = {
    "format": ("FORMAT", f"{', '.join(keys.FORMATS)}; by default glb"),
    "collect": ("FILE", "a .blend, .glb or .fbx file that gets all the clips as named actions"),
    "rig": ("FILE", "each job is made for each of these characters"),
    "seed": ("N", "each job is made with each of these"),
    "takes": ("N", "so many seeds, counting up from each seed"),
    "map": ("FILE", "a bone map for the rig"),
    "reduce": ("CM", "keep few keys, with no joint further off than this"),
    "fps": ("RATE", "the frame rate of the files; for a photo job, that of its image sequence"),
    "keep_animations": (None, "put the rig's own animations into a .fbx or .glb too"),
    "animation_only": (None, "write the skeleton and its motion, without the meshes"),
    "animation": ("NAME", "which one of a clip file that has several"),
    "armature": ("NAME", "which one of a rig's file that has several humanoids; with no rig, of the clip's file"),
    "source_armature": ("NAME", "which one of a clip's file that has several humanoids"),
}
_MOST_SHOWN = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("jobs", type=Path, metavar="JOBS", help="a .toml job file, a .csv spreadsheet, or a .txt file of prompts")
    add("-o", "--output", type=Path, metavar="FOLDER", help="where outputs go; by default beside the job file")
    add("--workers", type=int, default=1, metavar="N", help="local processes, as far as memory and processors allow")
    add("--shard", metavar="I/N", help="bake only this share; I counts from 0 or from 1")
    add("--scheduler", metavar="ADDRESS", help="bake on a Dask cluster")
    add("--check", action="store_true", help="only look for mistakes, and count what there is to do")
    add(
        "--force",
        action="store_true",
        help="bake everything again, and replace files that were edited or are not its own",
    )
    parser.usage = "%(prog)s JOBS [-o FOLDER] [--workers N] [--shard I/N] [--scheduler ADDRESS] [--KEY VALUE ...]"
    defaults = parser.add_argument_group(
        "keys", f"Each takes the place of the file's default. A job also has {', '.join(_OF_ONE_JOB)}."
    )
    for name in sorted(keys.KEYS.keys() - _OF_ONE_JOB):
        key, flag = keys.KEYS[name], f"--{name.replace('_', '-')}"
        metavar, usage = _help(name, key)
        if key.kind == "switch":
            defaults.add_argument(flag, action="store_const", const=True, help=usage)
        else:
            defaults.add_argument(flag, nargs=None if key.count == 1 else key.count or "+", metavar=metavar, help=usage)


def _help(name: str, key: keys.Key) -> tuple[str | tuple[str, ...] | None, str]:
    if name in _HELP:
        return _HELP[name]
    if flag := keys.FLAGS.get(name):
        return flag.metavar, flag.help
    return "|".join(key.choices) or "N", f"as in kinemime {'generate' if 'prompt' in key.sources else 'photo'}"


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in keys.KEYS if name not in _OF_ONE_JOB}
    same = {name: getattr(arguments, name) for name in ("workers", "shard", "scheduler", "force")}
    batch = Batch(arguments.jobs, arguments.output, options, listener=_tell, **same)
    return with_progress(batch.check() if arguments.check else batch.run())


def _tell(path: str, error: str) -> None:
    """A failure shows at once, above the bar. A log has no bar, and gets a line for each file."""
    if (line := log_line(path, error)) and (error or not sys.stderr.isatty()):
        tqdm.write(line, sys.stderr)


def describe(report: dict[str, Any]) -> str:
    if "to_do" in report:
        return f"No mistakes. {report['to_do']:,} of {report['total']:,} outputs are to be baked."
    failed = (row for row in report["jobs"] if row["status"] == "failed")
    failures = list(dict.fromkeys(f"  line {row['line']}, {row['name']}: {row['error']}" for row in failed))
    lines = [f"{summary(report)}, in {report['elapsed_seconds']} s.", *failures[:_MOST_SHOWN]]
    if more := failures[_MOST_SHOWN:]:
        lines.append(f"  and {len(more):,} more.")
    lines += [f"{key.title()}: {report[key]}" for key in ("report", "gallery") if report[key]]
    return "\n".join(lines)
