"""Bake the clips of a job file. Run it again, and it does only what is missing or has changed."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..batch import keys, receipts
from ..batch.report import summary
from ..batch.run import Batch
from .common import with_progress

_OF_ONE_JOB = ("prompt", "clip", "photo", "name", "note", "output")
_HELP = {
    "format": f"{', '.join(keys.FORMATS)}; by default glb",
    "collect": "a .blend, .glb or .fbx file that gets all the clips as named actions",
    "rig": "each job is made for each of these characters",
    "seed": "each job is made with each of these",
    "takes": "so many seeds, counting up from each seed",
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
    add("--force", action="store_true", help="bake what is up to date too")
    add = parser.add_argument_group(
        "in place of the file's defaults", "as in generate, retarget and photo"
    ).add_argument
    for name, key in keys.KEYS.items():
        flag, usage = (
            f"--{name.replace('_', '-')}",
            _HELP.get(name, keys.FLAGS[name].help if name in keys.FLAGS else ""),
        )
        if key.kind == "switch":
            add(flag, action="store_const", const=True, help=usage)
        elif name not in _OF_ONE_JOB:
            count = None if key.count == 1 else key.count or "+"
            add(flag, nargs=count, metavar="FILE" if key.kind in ("input", "output") else key.kind.upper(), help=usage)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in keys.KEYS if name not in _OF_ONE_JOB}
    same = {name: getattr(arguments, name) for name in ("workers", "shard", "scheduler", "force")}
    batch = Batch(arguments.jobs, arguments.output, options, listener=_tell, **same)
    return with_progress(batch.check() if arguments.check else batch.run())


def _tell(path: str, error: str) -> None:
    """A failure shows at once, above the bar. A log has no bar, and gets a line for each file."""
    if error and sys.stderr.isatty():
        from tqdm import tqdm

        tqdm.write(f"Failed: {error}", sys.stderr)
    elif error or not (sys.stderr.isatty() or receipts.FOLDER in Path(path).parts):
        print(f"Failed {path}: {error}" if error else f"Wrote {path}", file=sys.stderr)


def describe(report: dict[str, Any]) -> str:
    if "to_do" in report:
        return f"No mistakes. {report['to_do']:,} of {report['total']:,} outputs are to be baked."
    failures = [
        f"  line {row['line']}, {row['name']}: {row['error']}" for row in report["jobs"] if row["status"] == "failed"
    ]
    lines = [f"{summary(report)}, in {report['elapsed_seconds']} s.", *list(dict.fromkeys(failures))[:_MOST_SHOWN]]
    return "\n".join(lines + [f"{key.title()}: {report[key]}" for key in ("report", "gallery") if report[key]])
