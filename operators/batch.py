"""`bpy.ops.kinemime.batch(jobs="jobs.toml")`, for scripts. The open file is not touched."""

import sys
from keyword import iskeyword
from typing import Any

from bpy.props import BoolProperty, IntProperty, StringProperty
from bpy.types import Context, Operator

from ..errors import KinemimeError
from ..options import JOB_DEFAULTS, ONE_JOB, Option
from ..progress import Job
from ..scene.files.paths import absolute, name_or_path
from ..scene.properties.from_options import with_options
from .base import ONCE, JobOperator, given

# These arguments take the place of the file's defaults. Python cannot name one `for`.
_DEFAULTS = {
    option.keyword if iskeyword(name) else name: option
    for name, option in (JOB_DEFAULTS | ONE_JOB).items()
    if name != "output"
}


def _read(option: Option, value: Any) -> Any:
    """An argument as a job file would have it."""
    if option.kind in ("input", "output"):
        return value and absolute(value)
    if option.kind == "model" or option.may_be_file:
        return name_or_path(value)
    if option.kind in ("integer", "number") and not isinstance(value, str):  # Blender keeps numbers in 32 bits.
        return round(value, 5) if isinstance(value, int | float) else [round(each, 5) for each in value]
    return value


def _log(path: str, error: str) -> None:
    """A script sees no progress in the panel, so each file gets a line in the console."""
    from ..workflows.batch.report import log_line

    if line := log_line(path, error):
        print(line, file=sys.stderr, flush=True)


@with_options(_DEFAULTS)
class KINEMIME_OT_batch(JobOperator, Operator):
    """Bake the clips of a job file, a spreadsheet or a list of prompts"""

    bl_idname = "kinemime.batch"
    bl_label = "Bake Batch"
    bl_options = {"INTERNAL"}

    jobs: StringProperty(options=ONCE, description="A .toml, .csv or .txt file")
    output: StringProperty(options=ONCE, description="The folder where outputs go")
    workers: IntProperty(options=ONCE, default=1, description="How many Blenders share the jobs")
    shard: StringProperty(options=ONCE, description="Bake only this share, such as 2/8")
    scheduler: StringProperty(options=ONCE, description="The address of a Dask cluster")
    force: BoolProperty(options=ONCE, description="Bake everything again, over edited and other files too")
    seeds: StringProperty(options=ONCE, description="The seeds of the takes, separated by spaces")

    def start(self, context: Context) -> Job[dict[str, Any]]:
        from ..workflows.batch.run import Batch

        if not self.jobs:
            raise KinemimeError('Name the job file, as in bpy.ops.kinemime.batch(jobs="//jobs.toml").')
        defaults = {name: _read(_DEFAULTS[name], value) for name, value in given(self).items() if name in _DEFAULTS}
        return Batch(
            absolute(self.jobs),
            absolute(self.output) if self.output else None,
            defaults,
            workers=self.workers,
            shard=self.shard or None,
            scheduler=self.scheduler or None,
            force=self.force,
            listener=_log,
        ).run()

    def finish(self, context: Context, result: dict[str, Any]) -> None:
        """An error raises RuntimeError in the script, so that `--python-exit-code` tells a farm of failed jobs."""
        from ..workflows.batch.report import summary

        for warning in result["warnings"]:
            self.tell("WARNING", warning)
        where = f" See {result['gallery']}" if result["gallery"] else ""
        self.tell("ERROR" if result["failed"] else "INFO", f"{summary(result)}.{where}")
