"""Tries all that can be tried before the long work.

What the job file says wrongly is a mistake, and stops the batch. A rig or clip that is there but cannot be used fails
only its own jobs: one damaged file in a thousand must not cost the night.
"""

import os
import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from ..errors import KinemimeError
from ..files import check_writable
from ..motion import formats
from ..progress import Job, Progress
from ..retarget import bone_map
from ..scene.output import CHARACTER_ENDINGS
from . import making, receipts
from .baking import Outcome
from .entries import Mistakes
from .keys import KEYS
from .orders import Order, Target, files_in
from .plan import Plan

_FLAG = re.compile(r"(?<![\w/\\-])--([a-z]+(?:-[a-z]+)*)")


@dataclass
class Findings:
    failures: Outcome = field(default_factory=dict)
    needs: dict[str, making.Needs] = field(default_factory=dict)  # By each target's path.


def check(
    plan: Plan, orders: list[Order], report: Path, mistakes: Mistakes, keep_folders: bool = True
) -> Job[Findings]:
    collections = list(plan.collections.values())
    targets = [target for order in orders for target in order.targets] + [each.target for each in collections]
    places = {report.parent, *(receipts.place(target).parent for target in targets)}
    new_folders = {folder for place in places for folder in (place, *place.parents) if not os.path.exists(folder)}
    checker = _Checker(mistakes)
    try:
        try:
            check_writable(report)
        except KinemimeError as error:
            mistakes.add(0, str(error))
        for number, order in enumerate(orders):
            yield Progress("Checking", number, len(orders))
            checker.check(order)
        for collection in collections:
            checker.check_target(collection.members[0][0], collection.target, None, "collect")
        failures = checker.findings.failures
        outputs = [each for order in plan.orders for each in order.targets if not each.is_kept]
        if mistakes or all(each.path in failures for each in outputs + [each.target for each in collections]):
            for fault in checker.faults:
                mistakes.add(*fault)
        mistakes.refuse()
    finally:
        for folder in sorted(new_folders, reverse=True) if mistakes or not keep_folders else ():
            with suppress(OSError):
                folder.rmdir()
    return checker.findings


class _Checker:
    def __init__(self, mistakes: Mistakes) -> None:
        self.findings, self._mistakes = Findings(), mistakes
        self.faults: dict[tuple[int, str], None] = {}
        self._tried: dict[Hashable, str] = {}

    def check(self, order: Order) -> None:
        maker = None
        lost = self._lost(order, order.values)
        found = replace(order, values={key: value for key, value in order.values.items() if key not in lost})
        if not order.needs and order.source not in lost and (maker := self._maker(found)):
            self.findings.needs |= {target.path: maker.needs for target in order.targets}
        for target in order.targets:
            self.check_target(order, target, maker, "output")

    def check_target(self, order: Order, target: Target, maker: making.Maker | None, key: str) -> None:
        if self._lost(order, target.values):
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
            self._mistakes.add(*_located(error, order, key))
            return
        ending = formats.ending(Path(target.path))
        if ending in CHARACTER_ENDINGS:
            pair = ending, *map(target.values.get, ("rig", "map", "for"))
            if pair not in self._tried:
                self._tried[pair] = ""
                try:
                    target.output().check()
                except KinemimeError as error:
                    self._tried[pair] = str(error)
            if self._tried[pair]:
                self._fail(order, [target], "rig", self._tried[pair])

    def _lost(self, order: Order, values: dict[str, object]) -> list[str]:
        files = files_in(values).items()
        lost = {key: file for key, file in files if file not in order.needs and not receipts.parts(Path(file))}
        for key, file in lost.items():
            self._mistakes.add(order.lines.get(key, order.line), f"{key}: there is no file {file}. Check the path.")
        return list(lost)

    def _maker(self, order: Order) -> making.Maker | None:
        """A maker stops at its first mistake, so the key that it blames is taken away, and it is asked again."""
        while True:
            try:
                maker = making.maker(order)
                maker.check()
            except making.UnusableError as error:
                self._fail(order, order.targets, order.source, str(error))
                return None
            except KinemimeError as error:
                self._mistakes.add(*_located(error, order, ""))
                if (key := _blamed(error, order)) not in ("seconds", "frames", "steps", "seed", "guidance", "threads"):
                    return None
                order = replace(order, values={name: each for name, each in order.values.items() if name != key})
                if key in ("seconds", "frames"):  # Or they might only seem to lie past the end.
                    order.values.pop("constraints", None)
            else:
                return maker

    def _fail(self, order: Order, targets: list[Target], key: str, error: str) -> None:
        self.faults[order.lines.get(key, order.line), error] = None
        self.findings.failures |= {target.path: error for target in targets}


def _blamed(error: KinemimeError, order: Order) -> str | None:
    flags = (flag.replace("-", "_") for flag in _FLAG.findall(str(error)))
    files = (key for key, file in files_in(order.values).items() if Path(file).name in str(error))
    return next((key for key in (*flags, *files) if key in order.values and key in order.lines), None)


def _located(error: KinemimeError, order: Order, key: str) -> tuple[int, str]:
    """The line of the key that a message is about, and the message in a job file's words."""
    line = order.lines.get(_blamed(error, order) or key, order.line)
    return line, _FLAG.sub(lambda flag: name if (name := flag[1].replace("-", "_")) in KEYS else flag[0], str(error))
