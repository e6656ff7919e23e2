"""Bake the clips of a job file. Run it again, and it does only what is missing or has changed."""

import argparse
import sys
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..errors import COMMAND_LINE
from ..options import JOB_DEFAULTS, ONE_JOB, only
from ..workflows.batch.report import log_line, summary
from ..workflows.batch.run import Batch
from .common import add_flags, with_progress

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
    about = f"Each takes the place of the file's default. A job also has {', '.join(ONE_JOB)}."
    add_flags(parser.add_argument_group("keys", about), only(JOB_DEFAULTS, *sorted(JOB_DEFAULTS)), as_text=True)


def run(arguments: argparse.Namespace) -> dict[str, Any]:
    options = {name: getattr(arguments, name) for name in JOB_DEFAULTS}
    same = {name: getattr(arguments, name) for name in ("workers", "shard", "scheduler", "force")}
    batch = Batch(arguments.jobs, arguments.output, options, listener=_tell, **same)
    return with_progress(batch.check() if arguments.check else batch.run())


def _tell(path: str, error: str) -> None:
    """A failure shows at once, above the bar. A log has no bar, and gets a line for each file."""
    if (line := log_line(path, COMMAND_LINE.text(error))) and (error or not sys.stderr.isatty()):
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
