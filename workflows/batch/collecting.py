"""Puts the clips of a batch into one character file, as named actions."""

from functools import partial
from pathlib import Path

from ...bodies import figures
from ...motion import formats
from ...motion.clip import Clip
from ...progress import Job, Progress
from ...scene.files.output import NamedClip
from ...scene.headless import client
from . import linked, receipts
from .baking import Outcome, explain
from .batch_jobs import Collection, Member, OutputFile


def collect(collection: Collection, digests: receipts.Digests, links: linked.Links, outcome: Outcome) -> Job[Outcome]:
    """A clip that failed is left out, with a warning. Once it is mended, the file is written again."""
    target = collection.target
    members = [member for member in collection.members if not outcome.get(member.kept.path)]
    lacking = [member.job.name for member in collection.members if outcome.get(member.kept.path)]
    contents = [(job.name, kept.digest, options) for job, kept, options in members]
    target.digest = digests.of(target.values, contents, lacking)
    sources = linked.sources(target, (member.job for member in members))
    if target.path in outcome or links.is_current(target, sources):
        return {}
    if not members:
        return {target.path: "All its clips failed. Mend those jobs."}
    target.links = links.hashes(sources)
    first = Progress(f"Collecting {Path(target.path).name}", 0, len(members))
    return {target.path: (yield from client.watched(partial(_write, target, members, lacking), first))}


def _write(target: OutputFile, members: list[Member], lacking: list[str]) -> str:
    """Return the error, if there is one."""
    try:
        with receipts.writing(target) as receipt:
            entries = [NamedClip(job.name, _clip(kept), **options) for job, kept, options in members]
            report = receipt["report"] = target.output().write_all(entries)
            report["clips"] = {each.job.name: clip for each, clip in zip(members, report["clips"], strict=True)}
            if lacking:
                name = Path(target.path).name
                report["warnings"].append(f"{name} lacks the clips that failed: {', '.join(lacking)}.")
    except Exception as error:
        return explain(error)
    return ""


def _clip(kept: OutputFile) -> Clip | Path:
    """A clip file does not hold the roles that a clip from an armature has, so the receipt does."""
    path, roles = Path(kept.path), (receipts.read(kept) or {}).get("roles")
    return figures.with_roles(formats.read(path), roles) if roles else path
