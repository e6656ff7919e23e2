"""The report of a batch, from its receipts: a row for each output, in the job file's order."""

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...errors import KinemimeError, Problem, printable
from ...files import written_whole
from ...motion.clip import Origin
from . import gallery, receipts
from .baking import Outcome
from .batch_jobs import BatchJob, Collection, OutputFile
from .gallery import Card, Row, is_free

VERSION = 1
_START = rb'\{\s*"version": \d+,\s*"job_file":'
_MOST_NAMED = 20  # Edited outputs.


class BatchReport:
    """Its files are named after the job file and the shard, so that several batches can share a folder."""

    def __init__(
        self, job_file: Path, folder: Path, shard: tuple[int, int] | None, warnings: list[str], force: bool
    ) -> None:
        self._job_file, self._shard, self.warnings, self._force = job_file, shard, warnings, force
        stem = f"{job_file.stem}.shard{shard[0]}of{shard[1]}" if shard else job_file.stem
        self.path, self.gallery = (folder.absolute() / f"{stem}.{kind}" for kind in ("report.json", "gallery.html"))

    def write(
        self, jobs: Sequence[BatchJob], collections: Sequence[Collection], outcome: Outcome, facts: dict[str, Any]
    ) -> dict[str, Any]:
        cards = {job: Card(job, []) for job in jobs}
        kept = {}
        for job in jobs:
            for target in job.targets:
                row = _asked(job) | _row(target, outcome)
                if target.is_kept:
                    kept[job] = row
                else:
                    cards[job].rows.append(row)
        collected = [self._collected(each, outcome, kept, cards) for each in collections]
        rows = [row for card in cards.values() for row in card.rows]
        counts = Counter(row["status"] for row in rows)
        report = {
            "version": VERSION,
            "job_file": str(self._job_file),
            "report": str(self.path),
            "gallery": str(self.gallery),
            "shard": self._shard and "{}/{}".format(*self._shard),
            "total": len(rows),
            **{status: counts[status] for status in ("done", "skipped", "failed", "waiting")},
            **facts,
            "warnings": self._warnings(rows, collected, counts),
            "jobs": rows,
            "collections": collected,
        }
        pages = gallery.pages_for(self.gallery, len(cards))
        try:
            for key, start, files in (("report", _START, [self.path]), ("gallery", gallery.START, pages)):
                if theirs := [file for file in files if not (self._force or is_free(file, start))]:
                    report[key] = None
                    text = "There is no {}: {} is kept, since no batch made it. Move it away, or use {--force}."
                    self.warnings.append(Problem(text, key, theirs[0]))
            if report["gallery"]:
                gallery.write(pages, self._job_file, summary(report), list(cards.values()), report)
            if report["report"]:
                with written_whole(self.path) as temp_path, temp_path.open("w", encoding="utf-8") as file:
                    json.dump(report, file, indent=1)
        except KinemimeError as error:  # On a full disk, the caller must still hear what was done.
            report |= {"report": None, "gallery": None, "failed": max(counts["failed"], 1)}
            self.warnings.append(str(error))
        return report

    def _collected(
        self, collection: Collection, outcome: Outcome, kept: dict[BatchJob, Row], cards: dict[BatchJob, Card]
    ) -> Row:
        """Also give each of its clips a row."""
        if self._shard:
            reason = Problem("It is written by a run without {--shard}, once all shards are done.")
            whole: Row = {"output": collection.target.path, "status": "waiting", "error": reason, "warnings": []}
        else:
            whole = _row(collection.target, outcome)
        clips = whole.pop("clips", {})
        for job, _, _ in collection.members:
            if clip := kept.get(job):
                action = clips.get(job.name, {})
                state = clip if clip["status"] == "failed" else whole
                own = {"output": whole["output"], "status": state["status"], "error": state["error"]}
                warnings = list(dict.fromkeys(clip["warnings"] + action.get("warnings", [])))
                cards[job].rows.append(clip | action | own | {"warnings": warnings})
        of_clips = {f"{clip['action']}: {warning}" for clip in clips.values() for warning in clip["warnings"]}
        own_warnings = [warning for warning in whole["warnings"] if warning not in of_clips]
        return whole | {"actions": [clip["action"] for clip in clips.values()], "warnings": own_warnings}

    def _warnings(self, rows: list[Row], collected: list[Row], counts: Counter[str]) -> list[str]:
        origins = {(row.get("model") or "", row.get("licence", "")) for row in rows}
        self.warnings += sorted(warning for origin in origins for warning in Origin(*origin).warnings())
        self.warnings += [warning for collection in collected for warning in collection["warnings"]]
        if edited := [*dict.fromkeys(row["output"] for row in rows + collected if row.get("edited"))]:
            more = f" and {len(edited) - _MOST_NAMED:,} more" if edited[_MOST_NAMED:] else ""
            cure = Problem("Delete one to have it baked again, or replace them all with the {--force} option.")
            named = ", ".join(edited[:_MOST_NAMED]) + more
            self.warnings.append(Problem("Changed since they were baked, and kept: {}. {}", named, cure))
        if warned := sum(bool(row["warnings"]) for row in rows):
            self.warnings.append(f"The gallery shows warnings for {warned:,} of {len(rows):,} outputs.")
        if counts["waiting"]:
            self.warnings.append(Problem("When all shards are done, run without {--shard} to write the collection."))
        return self.warnings


def log_line(path: str, error: str) -> str:
    """For an output that has just ended. The clips that are kept for a collection are shown only if they fail."""
    if error:
        return printable(f"Failed {path}: {error}")
    return "" if receipts.FOLDER in Path(path).parts else printable(f"Wrote {path}")


def summary(report: dict[str, Any]) -> str:
    words = {"done": "baked", "skipped": "up to date", "waiting": "to be collected", "failed": "failed"}
    return ", ".join(f"{report[key]:,} {word}" for key, word in words.items() if report[key]) or "Nothing to bake"


def _asked(job: BatchJob) -> Row:
    """What can be said of a job that failed, too."""
    get = job.values.get
    asked = {"name": job.name, "line": job.line, "prompts": get("prompt", []), "seed": get("seed")}
    return asked | {"input": None if job.source in ("prompt", "body") else get(job.source), "model": get("model", "")}


def _row(target: OutputFile, outcome: Outcome) -> Row:
    receipt = None if outcome.get(target.path) else receipts.read(target)
    row = {"output": target.path, "rig": target.values.get("rig")}
    if receipt is None:
        error = outcome.get(target.path) or "It was removed while the batch ran. Run the batch again."
        return row | {"status": "failed", "error": error, "warnings": []}
    row["edited"] = receipt["is_edited"]
    return receipt["report"] | row | {"status": "done" if target.path in outcome else "skipped", "error": None}
