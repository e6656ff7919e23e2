"""`bpy.ops.kinemime.batch(jobs="jobs.toml")`, for scripts. The open file is not touched."""

import sys
from collections.abc import Callable
from typing import Any

from bpy.props import BoolProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context, Operator

from ..errors import KinemimeError
from ..progress import Job
from ..scene.files.paths import absolute, name_or_path
from .base import ONCE, JobOperator, given

_READERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("rig", "map", "collect"), lambda path: path and absolute(path)),
    **dict.fromkeys(("model", "encoder"), name_or_path),
    **dict.fromkeys(("seconds", "reduce"), lambda number: round(number, 5)),  # Blender keeps them in 32 bits.
}


def _log(path: str, error: str) -> None:
    """A script sees no progress in the panel, so each file gets a line in the console."""
    from ..workflows.batch.report import log_line

    if line := log_line(path, error):
        print(line, file=sys.stderr, flush=True)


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
    # These take the place of the file's defaults.
    rig: StringProperty(options=ONCE, description="The character's file")
    map: StringProperty(options=ONCE, description="A bone map for the rig")
    armature: StringProperty(options=ONCE, description="Which one of a rig's file that has several humanoids")
    collect: StringProperty(options=ONCE, description="One file that gets all the clips")
    format: StringProperty(options=ONCE, description="One or more, such as glb fbx")
    engine: StringProperty(options=ONCE, description="unity, unreal or godot: the key `for`")
    reduce: FloatProperty(options=ONCE, description="Keep few keys, within this many centimetres")
    model: StringProperty(options=ONCE, description="A model's name or file")
    encoder: StringProperty(options=ONCE, description="A text encoder's name or file")
    seconds: FloatProperty(options=ONCE, description="The length of a clip")
    frames: IntProperty(options=ONCE, description="The same, at 30 frames a second")
    steps: IntProperty(options=ONCE, description="Steps of denoising")
    sampler: StringProperty(options=ONCE, description="ddim or dpm")
    quick: BoolProperty(options=ONCE, description="Take 13 steps of dpm")
    seed: IntProperty(options=ONCE, description="The first take's seed")
    takes: IntProperty(options=ONCE, description="How many seeds each job is made with")
    loop: BoolProperty(options=ONCE, description="Make seamless cycles")
    in_place: BoolProperty(options=ONCE, description="Take the travel away")
    no_cleanup: BoolProperty(options=ONCE, description="Leave feet and constraints as the model has them")
    device: StringProperty(options=ONCE, description="auto, cpu, gpu or numpy")
    precision: StringProperty(options=ONCE, description="auto, exact or fast")
    threads: IntProperty(options=ONCE, description="How many threads each worker uses")

    def start(self, context: Context) -> Job[dict[str, Any]]:
        from ..workflows.batch.keys import find
        from ..workflows.batch.run import Batch

        if not self.jobs:
            raise KinemimeError('Name the job file, as in bpy.ops.kinemime.batch(jobs="//jobs.toml").')
        defaults = {name: value for name, value in given(self).items() if find(name) and name != "output"}
        defaults |= {name: read(defaults[name]) for name, read in _READERS.items() if name in defaults}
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


CLASSES = (KINEMIME_OT_batch,)
