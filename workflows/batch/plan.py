"""Plans a batch: fills in the defaults, makes a job for each seed and rig, and names every output."""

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
from ...options import CLIP_OPTIONS, FORMATS
from ...scene.files.output import CHARACTER_ENDINGS, has_own_rate
from . import merging, names
from .batch_jobs import FILE_KEYS, BatchJob, Collection, Member, OutputFile, files_in, key_of, targets_of
from .entries import MOST_OUTPUTS, JobEntry, Mistakes, Sheet
from .receipts import FOLDER, parts

_FIELD = re.compile(r"\{([^{}]*)\}")
_FIELDS = ("name", "seed", "rig", "format")
_NOT_OF_THE_CLIP = {"name", "note", "output", "collect", "format", "takes", "map", "rig", "armature", "reduce", "for"}
_NOT_OF_THE_CLIP |= {"keep_animations", "animation_only"}


class BatchPlan:
    """`folder` is where relative outputs go; by default they lie beside the job file, and unnamed ones in out/."""

    def __init__(self, sheet: Sheet, folder: Path | None, mistakes: Mistakes) -> None:
        self.jobs: list[BatchJob] = []
        self.collections: dict[str, Collection] = {}
        self._home, self._folder, self._mistakes = mistakes.path.absolute().parent, folder, mistakes
        self._writers: dict[str, tuple[BatchJob | None, str, int]] = {}  # By identity: the job, path and line.
        self._as_written: dict[str, str] = {}  # Where outputs would lie without `folder`.
        self._titles: Counter[tuple[str, int | None]] = Counter()
        self._actions: dict[tuple[str, str], int] = {}  # The line of each, by collection and name.
        self._asked_for = 0  # Outputs, even those that were refused.
        for entry in sheet.jobs:
            if merged := merging.merge(sheet.defaults, entry, mistakes):
                self._add(merged, entry)
        self._protect_inputs()
        self.jobs = [job for job in self.jobs if job.targets or mistakes]

    @property
    def targets(self) -> list[OutputFile]:
        """Every file to write, the collections too."""
        return targets_of(self.jobs) + [collection.target for collection in self.collections.values()]

    def share(self, index: int, count: int) -> list[BatchJob]:
        """The jobs of one shard, dealt out in turn. Those that need each other's files stay together."""
        groups: dict[BatchJob, list[BatchJob]] = {}
        for job in self.jobs:
            group = groups[job] = [job]
            for path in job.needs:
                if (maker := self._writers[names.identity(path)][0]) and (other := groups[maker]) is not group:
                    other += group
                    groups.update(dict.fromkeys(group, other))
                    group = other
        distinct = list({id(groups[job]): groups[job] for job in self.jobs}.values())
        chosen = {job for group in distinct[(index - 1) % count :: count] for job in group}
        return [job for job in self.jobs if job in chosen]

    def _add(self, merged: merging.Merged, own: JobEntry) -> None:
        self._asked_for += len(merged.seeds) * len(merged.rigs) * len(merged.values.get("format", ["glb"]))
        if self._asked_for > MOST_OUTPUTS:
            self._mistakes.add(merged.line, f"A batch can have {MOST_OUTPUTS:,} outputs. Split it.")
            self._mistakes.refuse()
        # The seed is in the name where it tells the job's takes apart, or two rows with one prompt.
        is_unnamed = not {"name", "output"} & own.values.keys()
        is_seed_shown = len(merged.seeds) > 1 or (is_unnamed and "seed" in own.values)
        for seed in merged.seeds:
            title = self._title(merged, own, seed if is_seed_shown else None)
            try:
                self._add_take(merged, title, seed, is_seed_shown and seed is not None)
            except _Mistake as mistake:
                self._mistakes.add(merged.lines.get(mistake.key, merged.line), str(mistake))

    def _add_take(self, merged: merging.Merged, title: str, seed: int | None, is_seed_shown: bool) -> None:
        values = {key: value for key, value in merged.values.items() if key not in _NOT_OF_THE_CLIP}
        if seed is not None:
            values["seed"] = seed
        name = f"{title}-seed{seed}" if is_seed_shown else title

        @cache
        def fitted_to(rig: str) -> BatchJob:
            of_rig = merged.target(rig) if rig else {}
            character = {key: value for key, value in of_rig.items() if key in ("rig", "map", "armature")}
            job = BatchJob(name, merged.source, values | character, merged.line, merged.lines)
            job.note, job.refused = merged.values.get("note", ""), merged.refused
            self._link(job)
            self.jobs.append(job)
            return job

        def job_for(rig: str) -> BatchJob:
            return fitted_to(rig if merged.is_fitted else "")

        job_for(merged.rigs[0])  # Its values are checked even if its output is refused.
        for rig in merged.rigs:
            rig_name = names.safe(Path(rig).stem) if rig else "mannequin"
            fields = {"name": names.safe(title), "seed": str(seed or 0), "rig": rig_name}
            self._add_targets(job_for, merged, rig, fields, is_seed_shown)
            if merged.values.get("collect"):
                self._collect(job_for(rig), merged, rig, fields)

    def _title(self, merged: merging.Merged, own: JobEntry, seed: int | None) -> str:
        values = merged.values
        if values.get("name"):
            return str(values["name"])
        if (output := own.values.get("output")) and not _FIELD.search(output) and not output.endswith("/"):
            return _stem(output)
        if merged.source == "prompt":
            title = base = names.of_prompt(" ".join(values.get("prompt", ())))
        else:
            title = base = "human" if merged.source == "body" else _stem(values[merged.source])
        first = names.identity(names.safe(base)), seed
        while self._titles[names.identity(names.safe(title)), seed]:
            self._titles[first] += 1
            title = f"{names.safe(base, room=8)}-{self._titles[first]}"
        self._titles[names.identity(names.safe(title)), seed] += 1
        return title

    def _add_targets(
        self, job_for: Callable[[str], BatchJob], merged: merging.Merged, rig: str, fields: dict[str, str], seeded: bool
    ) -> None:
        values = merged.values
        if values.get("collect") and not (values.get("output") or values.get("format")):
            return
        template = values.get("output") or ("" if self._folder else "out/")
        if not template or template.endswith("/"):
            template += "{name}"
        ending = _ending(template)
        if not ending and "format" not in values and re.search(r"\.[A-Za-z]\w{1,4}$", template):
            raise _Mistake("output", f"output must end in one of .{', .'.join(FORMATS)}.")
        stem = template.removesuffix(".{format}").removesuffix(ending)
        if seeded and "{seed}" not in stem:
            stem += "-seed{seed}"
        for kind in dict.fromkeys(values.get("format") or [ending[1:] or "glb"]):
            takes_rig = f".{kind.lower()}" in CHARACTER_ENDINGS
            if not takes_rig and rig != merged.rigs[0]:
                continue
            job, options = (job_for(rig), merged.target(rig)) if takes_rig else (job_for(""), merged.clip_target(rig))
            if takes_rig and values.get("name"):
                options["name"] = job.name
            if kind.lower() == "blend" and len(values.get("format", ())) > 1:
                options = {key: each for key, each in options.items() if key not in ("for", "animation_only")}
            if "fps" not in merged.own and has_own_rate(f".{kind.lower()}", Path(rig)):
                options.pop("fps", None)
            by_rig = "-{rig}" if takes_rig and len(merged.rigs) > 1 and "{rig}" not in stem else ""
            path = self._claim(f"{stem}{by_rig}.{kind}", fields | {"format": kind}, "output", merged, job)
            job.targets.append(OutputFile(path, options))

    def _collect(self, job: BatchJob, merged: merging.Merged, rig: str, fields: dict[str, str]) -> None:
        template, options = merged.values["collect"], merged.target(rig)
        if (ending := _ending(template)).lower() not in CHARACTER_ENDINGS:
            raise _Mistake("collect", f"collect must end in one of {', '.join(CHARACTER_ENDINGS)}.")
        if len(merged.rigs) > 1 and "{rig}" not in template:
            template = f"{template[: -len(ending)]}-{{rig}}{ending}"
        shared = {key: value for key, value in options.items() if key in FILE_KEYS}
        key = names.identity(self._place(template, fields, "collect"))
        if key not in self.collections:
            target = OutputFile(self._claim(template, fields, "collect", merged, None), shared)
            self.collections[key] = Collection(target, merged.lines["collect"])
        collection = self.collections[key]
        path = Path(collection.target.path)
        if shared != collection.target.values:
            other = collection.members[0].job.line
            raise _Mistake(
                "", f"{path.name} holds one character, but one of {', '.join(FILE_KEYS)} differs from line {other}."
            )
        if len(job.name.encode()) > LONGEST_ACTION:
            raise _Mistake("name", f"An action's name can have {LONGEST_ACTION} bytes. Set a shorter name.")
        if (key, job.name) in self._actions:
            other = self._actions[key, job.name]
            raise _Mistake("name", f"Line {other} already gives {path.name} an action {job.name!r}. Set another name.")
        self._actions[key, job.name] = merged.line
        if not any(target.is_kept for target in job.targets):
            file = hashlib.sha256(os.fsencode(f"{path.name}/{job.name}")).hexdigest()[:20]
            job.targets.append(OutputFile(str(path.parent / FOLDER / f"{file}.npz"), {}, is_kept=True))
        kept = next(target for target in job.targets if target.is_kept)
        own = {option: value for option, value in options.items() if option not in shared}
        collection.members.append(Member(job, kept, own))

    def _place(self, template: str, fields: dict[str, str], key: str) -> str:
        if unknown := [field for field in _FIELD.findall(template) if field not in fields]:
            known = ", ".join(f"{{{field}}}" for field in _FIELDS if field in fields)
            raise _Mistake(key, f"{key} cannot hold {{{unknown[0][:40]}}}. It can hold {known}.")
        given = Path(os.path.normpath(_FIELD.sub(lambda field: fields[field[1]], template)))
        if part := names.unfit(Path(given.name) if given.is_absolute() else given):
            raise _Mistake(key, f"Windows cannot have a file or folder called {part[:80]!r}. Choose another {key}.")
        if not names.fits_locale(given):
            raise _Mistake(key, f"This system's locale cannot spell {given.name!a}. Set LC_ALL to C.UTF-8.")
        if self._folder and given.parts[0] == "..":
            raise _Mistake(key, f"{key} leads out of {self._folder}. Remove the .. from it.")
        path = os.path.abspath((self._folder or self._home) / given)  # noqa: PTH100 - It also resolves the dots.
        self._as_written[os.path.normpath(self._home / given)] = path
        return path

    def _claim(
        self, template: str, fields: dict[str, str], key: str, merged: merging.Merged, job: BatchJob | None
    ) -> str:
        path = self._place(template, fields, key)
        if writer := self._writers.get(names.identity(path)):
            other = f"the job on line {writer[2]}" if writer[2] != merged.line else "this job, twice"
            own_key = key if key in merged.own else "name" if "name" in merged.own else ""
            raise _Mistake(own_key, f"{path} is already the output of {other}. Give each its own name or output.")
        self._writers[names.identity(path)] = job, path, merged.line
        return path

    def _link(self, job: BatchJob) -> None:
        """A job may read the clip that a job above it writes."""
        for key, file in files_in(job.values).items():
            maker, path, _ = self._writers.get(names.identity(self._as_written.get(file, file)), (None, "", 0))
            if maker and (own := key_of(key)) in CLIP_OPTIONS:
                job.values[own] = path if own == key else [path if each == file else each for each in job.values[own]]
                job.needs.append(path)
                job.stage = max(job.stage, maker.stage + 1)

    def _protect_inputs(self) -> None:
        """Refuse to write over a file that the batch reads."""
        read = {str(self._mistakes.path.absolute()): "the job file"}
        for job in self.jobs:
            for values in (job.values, *(target.values for target in job.targets)):
                files = {key: file for key, file in files_in(values).items() if file not in job.needs}
                read |= {file: f"the {key} of the job on line {job.line}" for key, file in files.items()}
        for collection in self.collections.values():
            read |= {file: f"the {key} of a collection" for key, file in files_in(collection.target.values).items()}
        for file, role in list(read.items()):  # The files of a folder or of an image sequence.
            read |= {str(part): role for part in parts(Path(file))}
        self.protect(read, " A job can only read the clip of a job above it.")

    def protect(self, read: dict[str, str], hint: str = "") -> None:
        """It is a mistake to write one of these files, under any name. Each comes with its role."""
        spelt, linked = {names.identity(file): role for file, role in read.items()}, FileTable[str]()
        for file, role in read.items():
            linked.add(Path(file), role)
        for target in self.targets:
            for path in target.output().files if read and not target.is_kept else ():
                if found := spelt.get(names.identity(str(path))) or linked.find(path):
                    line = self._writers[names.identity(target.path)][2]
                    self._mistakes.add(
                        line, f"{path} would be written, but it is {found}. Choose another output.{hint}"
                    )


class _Mistake(KinemimeError):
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
