"""From the jobs of a file to orders: defaults are filled in, lists crossed, and every output gets its name."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Callable
from functools import cache
from pathlib import Path

from ...errors import KinemimeError
from ...inputs import FileTable
from ...motion import formats
from ...motion.names import LONGEST as LONGEST_ACTION
from ...options import FORMATS
from ...scene.files.output import CHARACTER_ENDINGS, has_own_rate
from . import merging, names
from .batch_jobs import FILE_KEYS, BatchJob, Collection, Member, OutputFile, files_in, targets_of
from .entries import MOST_OUTPUTS, JobEntry, Mistakes, Sheet
from .keys import KEYS
from .receipts import FOLDER, parts

_FIELD = re.compile(r"\{([^{}]*)\}")
_FIELDS = ("name", "seed", "rig", "format")
_NOT_OF_THE_CLIP = {"name", "note", "output", "collect", "format", "takes", "map", "rig", "armature", "reduce", "for"}
_NOT_OF_THE_CLIP |= {"keep_animations", "animation_only"}
_CLIP_KEYS = [key for key, option in KEYS.items() if option.metavar == "CLIP" or option.may_be_file]


class BatchPlan:
    """`folder` is where relative outputs go; by default they lie beside the job file, and unnamed ones in out/."""

    def __init__(self, sheet: Sheet, folder: Path | None, mistakes: Mistakes) -> None:
        self.orders: list[BatchJob] = []
        self.collections: dict[str, Collection] = {}
        self._home, self._folder, self._mistakes = mistakes.path.absolute().parent, folder, mistakes
        self._writers: dict[
            str, tuple[BatchJob | None, str, int]
        ] = {}  # By identity: the order, the path and the line.
        self._as_written: dict[str, str] = {}  # Where outputs would lie without `folder`.
        self._titles: Counter[tuple[str, int | None]] = Counter()
        self._actions: dict[tuple[str, str], int] = {}  # The line of each, by collection and name.
        self._asked_for = 0  # Outputs, even those that were refused.
        for job in sheet.jobs:
            if merged := merging.merge(sheet.defaults, job, mistakes):
                self._add(merged, job)
        self._spare_inputs()
        self.orders = [order for order in self.orders if order.targets or mistakes]

    def share(self, index: int, count: int) -> list[BatchJob]:
        """Deal the orders out in turn. Those that need each other's files stay together."""
        groups: dict[BatchJob, list[BatchJob]] = {}
        for order in self.orders:
            group = groups[order] = [order]
            for path in order.needs:
                if (maker := self._writers[names.identity(path)][0]) and (other := groups[maker]) is not group:
                    other += group
                    groups.update(dict.fromkeys(group, other))
                    group = other
        distinct = list({id(groups[order]): groups[order] for order in self.orders}.values())
        chosen = {order for group in distinct[(index - 1) % count :: count] for order in group}
        return [order for order in self.orders if order in chosen]

    def _add(self, job: merging.Merged, own: JobEntry) -> None:
        self._asked_for += len(job.seeds) * len(job.rigs) * len(job.values.get("format", ["glb"]))
        if self._asked_for > MOST_OUTPUTS:
            self._mistakes.add(job.line, f"A batch can have {MOST_OUTPUTS:,} outputs. Split it.")
            self._mistakes.refuse()
        # The seed is in the name where it tells the job's takes apart, or two rows with one prompt.
        is_unnamed = not {"name", "output"} & own.values.keys()
        is_seed_shown = len(job.seeds) > 1 or (is_unnamed and "seed" in own.values)
        for seed in job.seeds:
            title = self._title(job, own, seed if is_seed_shown else None)
            try:
                self._add_take(job, title, seed, is_seed_shown and seed is not None)
            except _Refusal as refusal:
                self._mistakes.add(job.lines.get(refusal.key, job.line), str(refusal))

    def _add_take(self, job: merging.Merged, title: str, seed: int | None, is_seed_shown: bool) -> None:
        values = {key: value for key, value in job.values.items() if key not in _NOT_OF_THE_CLIP}
        if seed is not None:
            values["seed"] = seed
        name = f"{title}-seed{seed}" if is_seed_shown else title

        @cache
        def fitted_to(rig: str) -> BatchJob:
            character = {
                key: value for key, value in job.target(rig).items() if rig and key in ("rig", "map", "armature")
            }
            order = BatchJob(name, job.source, values | character, job.line, job.lines, job.values.get("note", ""))
            order.refused = job.refused
            self._link(order)
            self.orders.append(order)
            return order

        def order_for(rig: str) -> BatchJob:
            return fitted_to(rig if job.is_fitted else "")

        order_for(job.rigs[0])  # Its values are checked even if its output is refused.
        for rig in job.rigs:
            rig_name = names.safe(Path(rig).stem) if rig else "mannequin"
            fields = {"name": names.safe(title), "seed": str(seed or 0), "rig": rig_name}
            self._add_targets(order_for, job, rig, fields, is_seed_shown)
            if job.values.get("collect"):
                self._collect(order_for(rig), job, rig, fields)

    def _title(self, job: merging.Merged, own: JobEntry, seed: int | None) -> str:
        values = job.values
        if values.get("name"):
            return str(values["name"])
        if (output := own.values.get("output")) and not _FIELD.search(output) and not output.endswith("/"):
            return _stem(output)
        if job.source == "prompt":
            title = base = names.of_prompt(" ".join(values.get("prompt", ())))
        else:
            title = base = _stem(values[job.source])
        first = names.identity(names.safe(base)), seed
        while self._titles[names.identity(names.safe(title)), seed]:
            self._titles[first] += 1
            title = f"{names.safe(base, room=8)}-{self._titles[first]}"
        self._titles[names.identity(names.safe(title)), seed] += 1
        return title

    def _add_targets(
        self, order_for: Callable[[str], BatchJob], job: merging.Merged, rig: str, fields: dict[str, str], seeded: bool
    ) -> None:
        values = job.values
        if values.get("collect") and not (values.get("output") or values.get("format")):
            return
        template = values.get("output") or ("" if self._folder else "out/")
        if not template or template.endswith("/"):
            template += "{name}"
        ending = _ending(template)
        if not ending and "format" not in values and re.search(r"\.[A-Za-z]\w{1,4}$", template):
            raise _Refusal("output", f"output must end in one of .{', .'.join(FORMATS)}.")
        stem = template.removesuffix(".{format}").removesuffix(ending)
        if seeded and "{seed}" not in stem:
            stem += "-seed{seed}"
        for kind in dict.fromkeys(values.get("format") or [ending[1:] or "glb"]):
            takes_rig = f".{kind.lower()}" in CHARACTER_ENDINGS
            if not takes_rig and rig != job.rigs[0]:
                continue
            order, options = (order_for(rig), job.target(rig)) if takes_rig else (order_for(""), job.clip_target(rig))
            if takes_rig and values.get("name"):
                options["name"] = order.name
            if kind.lower() == "blend" and len(values.get("format", ())) > 1:
                options = {key: each for key, each in options.items() if key not in ("for", "animation_only")}
            if "fps" not in job.own and has_own_rate(f".{kind.lower()}", Path(rig)):
                options.pop("fps", None)
            by_rig = "-{rig}" if takes_rig and len(job.rigs) > 1 and "{rig}" not in stem else ""
            path = self._claim(f"{stem}{by_rig}.{kind}", fields | {"format": kind}, "output", job, order)
            order.targets.append(OutputFile(path, options))

    def _collect(self, order: BatchJob, job: merging.Merged, rig: str, fields: dict[str, str]) -> None:
        template, options = job.values["collect"], job.target(rig)
        if (ending := _ending(template)).lower() not in CHARACTER_ENDINGS:
            raise _Refusal("collect", f"collect must end in one of {', '.join(CHARACTER_ENDINGS)}.")
        if len(job.rigs) > 1 and "{rig}" not in template:
            template = f"{template[: -len(ending)]}-{{rig}}{ending}"
        shared = {key: value for key, value in options.items() if key in FILE_KEYS}
        key = names.identity(self._place(template, fields, "collect"))
        if key not in self.collections:
            target = OutputFile(self._claim(template, fields, "collect", job, None), shared)
            self.collections[key] = Collection(target, job.lines["collect"])
        collection = self.collections[key]
        path = Path(collection.target.path)
        if shared != collection.target.values:
            other = collection.members[0].order.line
            raise _Refusal(
                "", f"{path.name} holds one character, but one of {', '.join(FILE_KEYS)} differs from line {other}."
            )
        if len(order.name.encode()) > LONGEST_ACTION:
            raise _Refusal("name", f"An action's name can have {LONGEST_ACTION} bytes. Set a shorter name.")
        if (key, order.name) in self._actions:
            other = self._actions[key, order.name]
            raise _Refusal(
                "name", f"Line {other} already gives {path.name} an action {order.name!r}. Set another name."
            )
        self._actions[key, order.name] = job.line
        if not any(target.is_kept for target in order.targets):
            file = hashlib.sha256(os.fsencode(f"{path.name}/{order.name}")).hexdigest()[:20]
            order.targets.append(OutputFile(str(path.parent / FOLDER / f"{file}.npz"), {}, is_kept=True))
        kept = next(target for target in order.targets if target.is_kept)
        own = {option: value for option, value in options.items() if option not in shared}
        collection.members.append(Member(order, kept, own))

    def _place(self, template: str, fields: dict[str, str], key: str) -> str:
        if unknown := [field for field in _FIELD.findall(template) if field not in fields]:
            known = ", ".join(f"{{{field}}}" for field in _FIELDS if field in fields)
            raise _Refusal(key, f"{key} cannot hold {{{unknown[0][:40]}}}. It can hold {known}.")
        given = Path(os.path.normpath(_FIELD.sub(lambda field: fields[field[1]], template)))
        if part := names.unfit(Path(given.name) if given.is_absolute() else given):
            raise _Refusal(key, f"Windows cannot have a file or folder called {part[:80]!r}. Choose another {key}.")
        if not names.fits_locale(given):
            raise _Refusal(key, f"This system's locale cannot spell {given.name!a}. Set LC_ALL to C.UTF-8.")
        if self._folder and given.parts[0] == "..":
            raise _Refusal(key, f"{key} leads out of {self._folder}. Remove the .. from it.")
        path = os.path.abspath((self._folder or self._home) / given)  # noqa: PTH100 - It also resolves the dots.
        self._as_written[os.path.normpath(self._home / given)] = path
        return path

    def _claim(
        self, template: str, fields: dict[str, str], key: str, job: merging.Merged, order: BatchJob | None
    ) -> str:
        path = self._place(template, fields, key)
        if writer := self._writers.get(names.identity(path)):
            other = f"the job on line {writer[2]}" if writer[2] != job.line else "this job, twice"
            own_key = key if key in job.own else "name" if "name" in job.own else ""
            raise _Refusal(own_key, f"{path} is already the output of {other}. Give each its own name or output.")
        self._writers[names.identity(path)] = order, path, job.line
        return path

    def _link(self, order: BatchJob) -> None:
        """A job may read the clip that a job above it writes."""
        for key, file in files_in(order.values).items():
            maker, path, _ = self._writers.get(names.identity(self._as_written.get(file, file)), (None, "", 0))
            if maker and key in _CLIP_KEYS:
                order.values[key] = path
                order.needs.append(path)
                order.stage = max(order.stage, maker.stage + 1)

    def _spare_inputs(self) -> None:
        """Refuse to write over a file that the batch reads."""
        read = {str(self._mistakes.path.absolute()): "the job file"}
        for order in self.orders:
            for values in (order.values, *(target.values for target in order.targets)):
                files = files_in(values).items()
                read |= {
                    file: f"the {key} of the job on line {order.line}" for key, file in files if file not in order.needs
                }
        for collection in self.collections.values():
            read |= {file: f"the {key} of a collection" for key, file in files_in(collection.target.values).items()}
        for file, role in list(read.items()):  # The files of a folder or of an image sequence.
            read |= {str(part): role for part in parts(Path(file))}
        self.spare(read, " A job can only read the clip of a job above it.")

    def spare(self, read: dict[str, str], hint: str = "") -> None:
        """It is a mistake to write one of these files, under any name. Each comes with its role."""
        spelt, linked = {names.identity(file): role for file, role in read.items()}, FileTable[str]()
        for file, role in read.items():
            linked.add(Path(file), role)
        for target in targets_of(self.orders) + [each.target for each in self.collections.values()]:
            for path in target.output().files if read and not target.is_kept else ():
                if found := spelt.get(names.identity(str(path))) or linked.find(path):
                    line = self._writers[names.identity(target.path)][2]
                    self._mistakes.add(
                        line, f"{path} would be written, but it is {found}. Choose another output.{hint}"
                    )


class _Refusal(KinemimeError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key


def _ending(template: str) -> str:
    """As it is written, if it is one that a job can make."""
    ending = formats.ending(Path(template))
    return template[-len(ending) :] if ending[1:] in FORMATS else ""


def _stem(file: str) -> str:
    path = Path(file)
    return path.name[: -len(formats.ending(path)) or None]
