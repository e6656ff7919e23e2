"""Tries all that can be tried before the long work.

What the job file says wrongly is a mistake, and stops the batch. A rig or clip that is there but cannot be used fails
only its own jobs: one damaged file in a thousand must not cost the night.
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
from .batch_jobs import BatchJob, OutputFile, files_in, targets_of
from .entries import Mistakes
from .plan import BatchPlan

# Without one of the first, or without a file, the clip has another length or skeleton, and the second may seem wrong.
_SHAPING = {"seconds", "frames", "model", "loop"}
_SHAPED = {"constraints", "noise", "embedding", "encoder", "range", "layer_range", "hands_range", "pin_range"}


@dataclass
class Findings:
    failures: Outcome = field(default_factory=dict)
    needs: dict[str, making.Needs] = field(default_factory=dict)  # By each target's path.


def check(
    plan: BatchPlan, orders: list[BatchJob], report: Path, mistakes: Mistakes, keep_folders: bool = True
) -> Job[Findings]:
    """Raise the mistakes, if there are any. Trying a path makes its folders, which are then removed again."""
    collections = list(plan.collections.values())
    collected = [collection.target for collection in collections]
    places = {report.parent, *(receipts.place(target).parent for target in targets_of(orders) + collected)}
    new_folders = {folder for place in places for folder in (place, *place.parents) if not os.path.exists(folder)}
    checker = _Checker(mistakes)
    try:
        checker.check_report(report)
        for number, order in enumerate(orders):
            yield Progress("Checking", number, len(orders))
            checker.check(order)
        for collection in collections:
            checker.check_target(collection.members[0].order, collection.target, None, "collect")
        outputs = [target for target in targets_of(plan.orders) if not target.is_kept] + collected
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
        self._unwritable: set[Path] = set()  # Folders. Each is told of once, and not for all its files.

    def check_report(self, path: Path) -> None:
        try:
            check_writable(path)
        except KinemimeError as error:
            self._mistakes.add(0, str(error))
            self._note_folder(path, error)

    def check(self, order: BatchJob) -> None:
        later = [key for key, file in files_in(order.values).items() if file in order.needs]
        absent = {*self._lost(order, order.values), *later}
        maker = None if "photo" in absent else self._maker(order, absent)
        for target in order.targets:
            self.check_target(order, target, maker, "output")

    def check_target(self, order: BatchJob, target: OutputFile, maker: making.Maker | None, key: str) -> None:
        path = Path(target.path)
        if self._lost(order, target.values) or path.parent in self._unwritable:
            return
        try:
            if maker:
                maker.check_paths(target)
            elif order.source != "photo" or key == "collect":
                target.output().check_paths()
            if "map" in target.values:
                key = "map"
                bone_map.load(Path(target.values["map"]))
        except KinemimeError as error:
            self._blame(order, _blamed(error, order) or key, error)
            if key != "map":
                self._note_folder(path, error)
        else:
            if formats.ending(path) in CHARACTER_ENDINGS and (fault := self._try_rig(target)):
                self._fail(order, [target], "rig", fault)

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

    def _lost(self, order: BatchJob, values: dict[str, object]) -> list[str]:
        files = files_in(values).items()
        lost = {key: file for key, file in files if file not in order.needs and not receipts.parts(Path(file))}
        for key, file in lost.items():
            self._mistakes.add(order.lines.get(key, order.line), f"{key}: there is no file {file}. Check the path.")
        return list(lost)

    def _maker(self, order: BatchJob, aside: set[str]) -> making.Maker | None:
        """A maker stops at its first mistake, so the key that it blames is set aside, and it is asked again.

        Return it if it makes a clip of the job's own shape.
        """
        aside = aside | (set(order.refused) - order.values.keys())
        while True:
            is_true_to_shape = not aside & {*_SHAPING, *files_in(order.values)}
            if not is_true_to_shape:
                aside |= _SHAPED & order.values.keys()
            rest = replace(order, values={key: value for key, value in order.values.items() if key not in aside})
            try:
                maker = making.maker(rest)
                maker.check()
            except KinemimeError as error:
                if isinstance(error, making.UnusableError):
                    self._fail(order, order.targets, _blamed(error, rest) or order.source, str(error))
                    return None
                key = _blamed(error, rest)
                if (key or is_true_to_shape) and aside.isdisjoint(error.options):
                    self._blame(order, key, error)
                if not key or key == "photo":  # Nothing more can be asked of this job.
                    return None
                aside.add(key)
            except Exception as error:
                self._fail(order, order.targets, order.source, explain(error))
                return None
            else:
                self.findings.needs |= {target.path: maker.needs for target in order.targets}
                if "constraints" in aside and aside.isdisjoint(("model", "redo", "after")):
                    self._read_constraints(order, maker.skeleton)
                return maker if is_true_to_shape else None

    def _read_constraints(self, order: BatchJob, skeleton: Skeleton | None) -> None:
        """For the mistakes that they have whatever the clip's length."""
        if skeleton and os.path.exists(file := order.values.get("constraints", "")):
            try:
                read_constraints(Path(file), skeleton)
            except KinemimeError as error:
                self._blame(order, "constraints", error)

    def _blame(self, order: BatchJob, key: str | None, error: KinemimeError) -> None:
        self._mistakes.add(order.lines.get(key or "", order.line), str(error))

    def _fail(self, order: BatchJob, targets: list[OutputFile], key: str, error: str) -> None:
        self.faults[order.lines.get(key, order.line), error] = None
        self.findings.failures |= {target.path: error for target in targets}


def _blamed(error: KinemimeError, order: BatchJob) -> str | None:
    return next((key for key in error.options if key in order.values and key in order.lines), None)
