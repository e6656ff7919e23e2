"""Checks a batch before the long work.

What the job file says wrongly is a mistake, and stops the batch. A rig or clip that is there but cannot be used fails
only its own jobs: one damaged file in a thousand must not stop an overnight run.
"""

import os
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...errors import KinemimeError
from ...files import check_writable
from ...motion import formats
from ...motion.constraints import read_constraints
from ...motion.skeleton import Skeleton
from ...progress import Job, Progress
from ...retarget.roles import bone_map
from ...scene.files.output import CHARACTER_ENDINGS
from . import making, receipts
from .baking import Outcome, explain
from .batch_jobs import BatchJob, OutputFile, files_in, key_of, targets_of
from .entries import Mistakes
from .plan import BatchPlan

# Without one of the first, or without a file, the clip has another length or skeleton, and the second may seem wrong.
_SHAPING = {"seconds", "frames", "model", "loop"}
_SHAPED = {
    "constraints",
    "noise",
    "embedding",
    "encoder",
    "range",
    "layer_range",
    "hands_range",
    "pin_range",
    "turn_range",
}


@dataclass
class Findings:
    failures: Outcome = field(default_factory=dict)
    needs: dict[str, making.Needs] = field(default_factory=dict)  # By each target's path.


def check(
    plan: BatchPlan, jobs: list[BatchJob], report: Path, mistakes: Mistakes, keep_folders: bool = True
) -> Job[Findings]:
    """Raise the mistakes, if there are any. Trying a path makes its folders, which are then removed again."""
    collections = list(plan.collections.values())
    collected = [collection.target for collection in collections]
    places = {report.parent, *(receipts.place(target).parent for target in targets_of(jobs) + collected)}
    new_folders = {folder for place in places for folder in (place, *place.parents) if not os.path.exists(folder)}
    checker = _Checker(mistakes)
    try:
        checker.check_report(report)
        for number, job in enumerate(jobs):
            yield Progress("Checking", number, len(jobs))
            checker.check(job)
        for collection in collections:
            checker.check_target(collection.members[0].job, collection.target, None, "collect")
        outputs = [target for target in plan.targets if not target.is_kept]
        if mistakes or all(target.path in checker.findings.failures for target in outputs):
            for fault in checker.faults:  # Nothing will be baked, so they are listed with the rest.
                mistakes.add(*fault)
        mistakes.refuse()
    finally:
        if mistakes or not keep_folders:
            for folder in sorted(new_folders, reverse=True):
                with suppress(OSError):
                    folder.rmdir()
    return checker.findings


class _Checker:
    def __init__(self, mistakes: Mistakes) -> None:
        self.findings, self._mistakes = Findings(), mistakes
        self.faults: dict[tuple[int, str], None] = {}  # The failures, by line.
        self._rigs: dict[Hashable, str] = {}  # The error of each that was tried, or nothing.
        self._unwritable: set[Path] = set()  # Folders. Each is reported once, and not for all its files.

    def check_report(self, path: Path) -> None:
        try:
            check_writable(path)
        except KinemimeError as error:
            self._mistakes.add(0, str(error))
            self._note_folder(path, error)

    def check(self, job: BatchJob) -> None:
        later = [key_of(key) for key, file in files_in(job.values).items() if file in job.needs]
        absent = {*self._lost(job, job.values), *later}
        maker = None if absent & {"photo", "rig_mesh"} else self._maker(job, absent)
        for target in job.targets:
            self.check_target(job, target, maker, "output")

    def check_target(self, job: BatchJob, target: OutputFile, maker: making.Maker | None, key: str) -> None:
        path = Path(target.path)
        if self._lost(job, target.values) or path.parent in self._unwritable:
            return
        try:
            if maker:
                maker.check_paths(target)
            elif job.source not in ("photo", "body", "rig_mesh") or key == "collect":
                target.output().check_paths()
            if "map" in target.values:
                key = "map"
                bone_map.load(Path(target.values["map"]))
        except KinemimeError as error:
            self._blame(job, _blamed(error, job) or key, error)
            if key != "map":
                self._note_folder(path, error)
        else:
            is_tried = maker and job.values.get("all")  # The maker has tried the whole cast.
            if formats.ending(path) in CHARACTER_ENDINGS and not is_tried and (fault := self._try_rig(target)):
                self._fail(job, [target], "rig", fault)

    def _try_rig(self, target: OutputFile) -> str:
        kind = formats.ending(Path(target.path)), *map(target.values.get, ("rig", "map", "armature", "for"))
        if kind not in self._rigs:
            self._rigs[kind] = ""
            try:
                target.output().check()
            except Exception as error:
                self._rigs[kind] = explain(error)
        return self._rigs[kind]

    def _note_folder(self, path: Path, error: KinemimeError) -> None:
        if isinstance(error.__cause__, OSError) and not os.access(path.parent, os.W_OK | os.X_OK):
            self._unwritable.add(path.parent)

    def _lost(self, job: BatchJob, values: dict[str, object]) -> list[str]:
        files = files_in(values).items()
        lost = {key_of(key): file for key, file in files if file not in job.needs and not receipts.parts(Path(file))}
        for key, file in lost.items():
            self._mistakes.add(job.lines.get(key, job.line), f"{key}: there is no file {file}. Check the path.")
        return list(lost)

    def _maker(self, job: BatchJob, aside: set[str]) -> making.Maker | None:
        """A maker stops at its first mistake, so the key that it blames is set aside, and it is asked again.

        Return it if it makes a clip of the job's own shape.
        """
        aside = aside | (set(job.refused) - job.values.keys())
        while True:
            is_same_shape = not aside & {*_SHAPING, *map(key_of, files_in(job.values))}
            if not is_same_shape:
                aside |= _SHAPED & job.values.keys()
            rest = replace(job, values={key: value for key, value in job.values.items() if key not in aside})
            try:
                maker = making.maker(rest)
                maker.check()
            except KinemimeError as error:
                if isinstance(error, making.UnusableError):
                    self._fail(job, job.targets, _blamed(error, rest) or job.source, str(error))
                    return None
                key = _blamed(error, rest)
                if (key or is_same_shape) and aside.isdisjoint(error.options):
                    self._blame(job, key, error)
                if not key or key in ("photo", "rig_mesh"):  # Nothing more can be asked of this job.
                    return None
                aside.add(key)
            except Exception as error:
                self._fail(job, job.targets, job.source, explain(error))
                return None
            else:
                self.findings.needs |= {target.path: maker.needs for target in job.targets}
                if "constraints" in aside and aside.isdisjoint(("model", "redo", "after")):
                    self._read_constraints(job, maker.skeleton)
                return maker if is_same_shape else None

    def _read_constraints(self, job: BatchJob, skeleton: Skeleton | None) -> None:
        """For the mistakes that they have whatever the clip's length."""
        if skeleton and os.path.exists(file := job.values.get("constraints", "")):
            try:
                read_constraints(Path(file), skeleton)
            except KinemimeError as error:
                self._blame(job, "constraints", error)

    def _blame(self, job: BatchJob, key: str | None, error: KinemimeError) -> None:
        self._mistakes.add(job.lines.get(key or "", job.line), str(error))

    def _fail(self, job: BatchJob, targets: list[OutputFile], key: str, error: str) -> None:
        self.faults[job.lines.get(key, job.line), error] = None
        self.findings.failures |= {target.path: error for target in targets}


def _blamed(error: KinemimeError, job: BatchJob) -> str | None:
    return next((key for key in error.options if key in job.values and key in job.lines), None)
