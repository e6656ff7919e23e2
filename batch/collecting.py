"""Puts the clips of a batch into one character file, as named actions."""

from pathlib import Path

from ..motion import formats
from ..motion.clip import Clip
from ..scene import bodies
from ..scene.output import Entry
from . import receipts
from .baking import Outcome, explain
from .orders import Collection, Target


def collect(collection: Collection, digests: receipts.Digests, outcome: Outcome) -> Outcome:
    """A clip that failed is left out, with a warning. Once it is mended, the file is written again."""
    target = collection.target
    members = [member for member in collection.members if not outcome.get(member.kept.path)]
    lacking = [member.order.name for member in collection.members if outcome.get(member.kept.path)]
    contents = [(order.name, kept.digest, options) for order, kept, options in members]
    target.digest = digests.of(target.values, contents, lacking)
    if target.path in outcome or receipts.read(target):
        return {}
    if not members:
        return {target.path: "All its clips failed. Mend those jobs."}
    try:
        entries = [Entry(order.name, _clip(kept), **options) for order, kept, options in members]
        report = target.output().write_all(entries)
        report["clips"] = {order.name: clip for (order, _, _), clip in zip(members, report["clips"], strict=True)}
        if lacking:
            report["warnings"].append(f"{Path(target.path).name} lacks the clips that failed: {', '.join(lacking)}.")
        receipts.write(target, {"report": report})
    except Exception as error:
        return {target.path: explain(error)}
    return {target.path: ""}


def _clip(kept: Target) -> Clip | Path:
    """A clip file does not hold the roles that a clip from an armature has, so the receipt does."""
    path, roles = Path(kept.path), (receipts.read(kept) or {}).get("roles")
    return bodies.with_roles(formats.read(path), roles) if roles else path
