"""Puts the clips of a batch into one character file, as named actions."""

from pathlib import Path

from ..scene.output import Entry
from . import receipts
from .baking import Outcome, explain
from .orders import Collection


def collect(collection: Collection, digests: receipts.Digests, outcome: Outcome) -> Outcome:
    """A clip that failed is left out, with a warning. Once it is mended, the file is written again."""
    target = collection.target
    members = [member for member in collection.members if not outcome.get(member[1].path)]
    lacking = [order.name for order, kept, _ in collection.members if outcome.get(kept.path)]
    target.digest = digests.of(
        target.values, [(order.name, kept.digest, more) for order, kept, more in members], lacking
    )
    if target.path in outcome or receipts.read(target):
        return {}
    if not members:
        return {target.path: "All its clips failed. Mend those jobs."}
    try:
        entries = [
            Entry(order.name, Path(kept.path), in_place=more.get("in_place"), reduce=more.get("reduce"))
            for order, kept, more in members
        ]
        report = target.output().write_all(entries)
        report["clips"] = {order.name: clip for (order, _, _), clip in zip(members, report["clips"], strict=True)}
        if lacking:
            report["warnings"].append(f"{Path(target.path).name} lacks the clips that failed: {', '.join(lacking)}.")
        receipts.write(target, {"report": report})
    except Exception as error:
        return {target.path: explain(error)}
    return {target.path: ""}
