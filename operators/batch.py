"""`bpy.ops.kinemime.batch(jobs="jobs.toml")`, for scripts. The open file is not touched."""

from pathlib import Path
from typing import Any

import bpy
from bpy.props import BoolProperty, FloatProperty, IntProperty, StringProperty
from bpy.types import Context, Operator

from ..errors import KinemimeError
from ..progress import Job
from .base import JobOperator

_ONCE = {"SKIP_SAVE"}
_FILES = ("rig", "map", "collect", "model", "encoder")
_VALUES = ("format", "seconds", "steps", "seed", "takes", "in_place", "device", "precision", "threads")


class KINEMIME_OT_batch(JobOperator, Operator):
    """Bake the clips of a job file, a spreadsheet or a list of prompts"""

    bl_idname = "kinemime.batch"
    bl_label = "Bake Batch"

    jobs: StringProperty(name="Jobs", description="A .toml, .csv or .txt file", options=_ONCE)
    output: StringProperty(name="Folder", description="Where outputs go", options=_ONCE)
    workers: IntProperty(name="Workers", description="How many Blenders share the jobs", default=1, options=_ONCE)
    shard: StringProperty(name="Shard", description="Bake only this share, such as 2/8", options=_ONCE)
    scheduler: StringProperty(name="Scheduler", description="The address of a Dask cluster", options=_ONCE)
    force: BoolProperty(name="Force", description="Bake what is up to date too", options=_ONCE)
    rig: StringProperty(name="Rig", description="The character's file", options=_ONCE)
    map: StringProperty(name="Map", description="A bone map for the rig", options=_ONCE)
    collect: StringProperty(name="Collect", description="One file that gets all the clips", options=_ONCE)
    format: StringProperty(name="Format", description="One or more, such as glb fbx", options=_ONCE)
    model: StringProperty(name="Model", description="A model's name or file", options=_ONCE)
    encoder: StringProperty(name="Encoder", description="A text encoder's name or file", options=_ONCE)
    seconds: FloatProperty(name="Seconds", description="The length of a clip", options=_ONCE)
    steps: IntProperty(name="Steps", description="Steps of denoising", options=_ONCE)
    seed: IntProperty(name="Seed", description="The first take's seed", options=_ONCE)
    takes: IntProperty(name="Takes", description="How many seeds each job is made with", options=_ONCE)
    in_place: BoolProperty(name="In Place", description="Take the travel away", options=_ONCE)
    device: StringProperty(name="Device", description="auto, cpu, gpu or numpy", options=_ONCE)
    precision: StringProperty(name="Precision", description="auto, exact or fast", options=_ONCE)
    threads: IntProperty(name="Threads", description="For each worker", options=_ONCE)

    def start(self, context: Context) -> Job[dict[str, Any]]:
        from ..batch.run import Batch

        if not self.jobs:
            raise KinemimeError('Name the job file, as in bpy.ops.kinemime.batch(jobs="//jobs.toml").')
        given = {name: getattr(self, name) for name in _FILES + _VALUES if self.properties.is_property_set(name)}
        given |= {name: bpy.path.abspath(given[name]) for name in _FILES if name in given}
        if "seconds" in given:
            given["seconds"] = round(self.seconds, 5)
        return Batch(
            Path(bpy.path.abspath(self.jobs)),
            Path(bpy.path.abspath(self.output)) if self.output else None,
            given,
            workers=self.workers,
            shard=self.shard or None,
            scheduler=self.scheduler or None,
            force=self.force,
        ).run()

    def finish(self, context: Context, result: dict[str, Any]) -> None:
        """An error raises RuntimeError in the script, so that `--python-exit-code` tells a farm of failed jobs."""
        from ..batch.report import summary

        for warning in result["warnings"]:
            self.tell("WARNING", warning)
        self.tell("ERROR" if result["failed"] else "INFO", f"{summary(result)}. See {result['gallery']}")


CLASSES = (KINEMIME_OT_batch,)
