"""A whole batch: read, check, bake what is missing, collect, and report."""

import os
import re
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ...errors import KinemimeError, refusal
from ...files import sweep
from ...progress import Job, Progress
from . import checks, cluster, collecting, default_models, groups, job_file, linked, merging, receipts, report, workers
from .baking import JobGroup, Outcome, Outcomes
from .batch_jobs import BatchJob, OutputFile, files_in, targets_of
from .entries import JobEntry, Mistakes
from .plan import BatchPlan

MOST_WORKERS = 1024
Baker = Callable[[Iterator[JobGroup]], Outcomes]
Listener = Callable[[str, str], object]  # Hears of each output as it ends: its path, and its error or nothing.


class Batch:
    """`options` take the place of the file's defaults. The files they read start from the working folder."""

    def __init__(
        self,
        path: Path,
        folder: Path | None = None,
        options: Mapping[str, object] | None = None,
        *,
        workers: int = 1,
        shard: str | None = None,
        scheduler: str | None = None,
        force: bool = False,
        listener: Listener = lambda path, error: None,
    ) -> None:
        if not 1 <= workers <= MOST_WORKERS:
            raise refusal("{--workers} must be from 1 to {}, not {}.", MOST_WORKERS, workers)
        if scheduler is not None and workers > 1:
            raise refusal("{--workers} and {--scheduler} do not go together. The cluster has its own workers.")
        if scheduler is not None and not scheduler.strip():
            raise refusal("{--scheduler} is empty. Give its address, such as tcp://HOST:8786.")
        self._shard = None if shard is None else _shard(shard)
        self._workers, self._scheduler, self._force, self._listener = workers, scheduler, force, listener
        self._mistakes = Mistakes(path)
        sheet = job_file.read(path, self._mistakes)
        sheet.defaults = merging.layered(sheet.defaults, _given(options or {}, folder, self._mistakes))
        if not sheet.jobs and not self._mistakes:
            raise KinemimeError(f"{path} has no jobs. Add a prompt; in a .toml file, under [[job]].")
        self._plan = BatchPlan(sheet, folder, self._mistakes)
        self._jobs = self._plan.share(*self._shard) if self._shard else self._plan.jobs
        self._without_model = default_models.fill_in(self._plan, afresh=force)
        for target in self._plan.targets:
            target.is_forced = force
        self._digests = receipts.Digests()
        self._outcome: Outcome = {}
        self._report = report.BatchReport(path, folder or self._common_folder(), self._shard, sheet.warnings, force)

    def check(self) -> Job[dict[str, Any]]:
        """Find the mistakes, and count what there is to do. Nothing is written."""
        missing, findings = yield from self._survey(is_dry=True)
        findings.failures |= _objections(missing)
        return {
            "total": len(targets_of(self._jobs)),
            "to_do": len(targets_of(missing)),
            "failed": len(findings.failures),
            "warnings": self._report.warnings + list(dict.fromkeys(findings.failures.values())),
        }

    def run(self) -> Job[dict[str, Any]]:
        started = time.perf_counter()
        missing, findings = yield from self._survey(is_dry=False)
        collections = [] if self._shard else list(self._plan.collections.values())
        targets = targets_of(self._jobs) + [collection.target for collection in collections]
        files = [file for target in targets for file in receipts.own_files(target)]
        sweep([*files, self._report.path, self._report.gallery])
        self._note(findings.failures)

        with ExitStack() as stack:
            stack.callback(sweep, files)  # After a worker that was killed, by us too.
            bake, count = self._baker(stack, missing)
            if self._force:  # At once, so that a forced run can be resumed without it.
                for target in targets:
                    receipts.expire(target)
            for stage in sorted({job.stage for job in self._jobs}):
                jobs = [job for job in self._jobs if job.stage == stage]
                if stage:  # The clips that they read have only now been written.
                    self._digests = receipts.Digests()
                    self._fail_dependants(jobs)
                    missing = yield from self._missing(jobs)
                due = [job for job in missing if job.stage == stage]
                self._note({path: error for path, error in _objections(due).items() if path not in self._outcome})
                yield from self._bake(due, findings, bake, count)
        for collection in collections:
            self._note((yield from collecting.collect(collection, self._digests, self._links, self._outcome)))
        yield Progress("Writing the report", 0, 0)
        facts = {"workers": count, "elapsed_seconds": round(time.perf_counter() - started, 2)}
        return self._report.write(self._jobs, list(self._plan.collections.values()), self._outcome, facts)

    def _survey(self, is_dry: bool) -> Job[tuple[list[BatchJob], checks.Findings]]:
        self._links = linked.Links(may_write=not is_dry)
        missing = yield from self._missing(self._jobs)
        self._protect_links(missing)
        findings = yield from checks.check(self._plan, missing, self._report.path, self._mistakes, not is_dry)
        findings.failures |= self._without_model
        return missing, findings

    def _protect_links(self, missing: list[BatchJob]) -> None:
        """A .blend file that is to be replaced may be the library of any job's rig or clip."""
        due = targets_of(missing) + [collection.target for collection in self._plan.collections.values()]
        if any(target.path.lower().endswith(".blend") and os.path.exists(target.path) for target in due):
            read = [job.values for job in self._plan.jobs] + [target.values for target in self._plan.targets]
            made = {path for job in self._plan.jobs for path in job.needs}
            for file in (file for values in read for file in files_in(values).values()):
                if file.lower().endswith(".blend") and file not in made:
                    self._links.of(file)
        links = ((file, Path(source)) for source, files in self._links.found.items() for file in files)
        self._plan.protect({str(file): f"a file that {source.name} links to" for file, source in links})

    def _missing(self, jobs: list[BatchJob]) -> Job[list[BatchJob]]:
        """Each job that has files to make, with those alone."""
        found = []
        for number, job in enumerate(jobs):
            yield Progress("Looking for finished jobs", number, len(jobs))
            clip = self._digests.of(job.values)
            targets = []
            for target in job.targets:
                target.digest, sources = self._digests.of(target.values, clip), linked.sources(target, [job])
                if target.path in self._without_model:
                    continue
                if self._force or not self._links.is_current(target, sources):
                    target.links = self._links.hashes(sources)
                    targets.append(target)
            if targets or not job.targets:  # One whose output was refused may have more mistakes.
                found.append(replace(job, targets=targets))
        return found

    def _fail_dependants(self, jobs: list[BatchJob]) -> None:
        for job in jobs:
            if lost := next((path for path in job.needs if self._outcome.get(path)), None):
                error = f"It needs {lost}, which failed. Mend that job."
                self._note({target.path: error for target in job.targets})

    def _baker(self, stack: ExitStack, missing: list[BatchJob]) -> tuple[Baker, int]:
        """What bakes the groups, and how many it bakes at a time."""
        if self._scheduler is not None and missing:
            client = stack.enter_context(cluster.connected(self._scheduler))
            return partial(cluster.on_cluster, client=client, job_file=self._mistakes.path), len(client.nthreads())
        if self._workers == 1 or len(missing) < 2:
            return workers.here, 1
        count, reason = workers.allowed(min(self._workers, len(missing)), groups.bytes_needed(missing))
        if reason:
            self._report.warnings.append(reason)
        return partial(workers.in_processes, count=count), count

    def _bake(self, jobs: list[BatchJob], findings: checks.Findings, bake: Baker, count: int) -> Job[None]:
        def is_open(target: OutputFile) -> bool:
            return target.path not in self._outcome

        jobs = [replace(job, targets=left) for job in jobs if (left := [*filter(is_open, job.targets)])]
        total, before = sum(len(job.targets) for job in jobs), len(self._outcome)
        dealt = yield from groups.deal(jobs, findings.needs, count)
        with closing(bake(dealt)) as outcomes:
            for outcome in outcomes:
                self._note(outcome)
                done = len(self._outcome) - before
                yield Progress("Baking" if count or done else "Waiting for the cluster's first worker", done, total)

    def _note(self, outcome: Outcome) -> None:
        self._outcome |= outcome
        for path, error in outcome.items():
            with suppress(OSError):  # A log on a full disk must not end the batch.
                self._listener(path, error)

    def _common_folder(self) -> Path:
        """The report lies with the outputs, or else with the job file."""
        home = self._mistakes.path.absolute().parent
        paths = [target.path for target in self._plan.targets if not target.is_kept]
        try:
            common = Path(os.path.commonpath([Path(path).parent for path in paths]))
        except ValueError:  # There are none, or they are on several drives.
            return home
        return home if home.is_relative_to(common) else common


def _objections(jobs: list[BatchJob]) -> Outcome:
    return {target.path: reason for target in targets_of(jobs) if (reason := receipts.objection(target))}


def _shard(text: str) -> tuple[int, int]:
    """Farms count from 0 or from 1, so 0/N is another name for N/N."""
    found = re.fullmatch(r"(\d{1,6})/(\d{1,6})", text.strip(), re.ASCII)
    if not found or int(found[1]) > int(found[2]) or not int(found[2]):
        raise refusal("{--shard} is I/N with I at most N, such as 2/8, not {}.", repr(text[:40]))
    return int(found[1]) or int(found[2]), int(found[2])


def _given(options: Mapping[str, object], folder: Path | None, mistakes: Mistakes) -> JobEntry:
    entry = JobEntry(0)
    for key, value in options.items():
        if value is not None:
            entry.put(key, value, 0, Path(), mistakes)
    if collect := entry.values.get("collect"):  # It starts from `folder`, unless it names that folder itself.
        here = Path(os.path.abspath(collect))  # noqa: PTH100 - It also resolves the dots.
        if not folder or here.is_relative_to(os.path.abspath(folder)):  # noqa: PTH100
            entry.values["collect"] = str(here)
    return entry
