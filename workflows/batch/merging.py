"""Fills a job in from the defaults. A default that does not suit the job is left out; its own key is a mistake."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...models import catalogue
from ...motion import formats
from ...options import FORMATS, STAGING
from ...scene.files import human_output, sources
from ...scene.files.output import CHARACTER_ENDINGS
from .batch_jobs import TARGET_KEYS
from .entries import MOST_OUTPUTS, JobEntry, Mistakes
from .keys import SOURCES, Source, goes_with

_RIVALS = {
    "seconds": ("frames",),
    "frames": ("seconds",),
    "seed": ("seeds",),
    "seeds": ("takes",),
    "redo": ("loop", "seconds", "frames"),
    "after": ("loop",),
    "prompt": ("clip", "photo", "body", "rig_mesh"),
    "clip": ("photo", "body", "rig_mesh"),
    "photo": ("clip", "body", "rig_mesh"),
    "body": ("clip", "photo", "rig_mesh"),
    "rig_mesh": ("clip", "photo", "body"),
}
_HANDS = {"hands", "left_hand", "right_hand", "pin_left", "pin_right"}
_NAMES = {name for name, option in STAGING.items() if option.in_scene} | {"lock_feet"}
_WITHOUT_WORDS = ("constraints", "embedding", "redo", "after")


@dataclass(frozen=True)
class Merged:
    source: Source
    values: dict[str, Any]
    line: int
    lines: dict[str, int]
    own: frozenset[str]
    seeds: Sequence[int | None]
    rigs: Sequence[str]  # An empty one is the mannequin.
    refused: list[str]

    def target(self, rig: str) -> dict[str, Any]:
        """The options of one output."""
        values = self.values | {"rig": rig}
        if not rig:
            of_a_rig = ("map", "armature", "keep_animations")
            values = {key: each for key, each in values.items() if key in self.own or key not in of_a_rig}
        if self.source == "photo":  # There it is the rate of an image sequence.
            values.pop("fps", None)
        return {key: values[key] for key in TARGET_KEYS if values.get(key, "") != ""}

    @property
    def is_fitted(self) -> bool:
        """The clip depends on the character that plays it, so each rig needs one of its own."""
        return bool(self.values.keys() & {*_HANDS, *_NAMES, "speed" if self.source == "prompt" else "loop_speed"})

    def clip_target(self, rig: str) -> dict[str, Any]:
        """Those of a file that holds no character. The job's own stay, to be refused, if it writes no other kind."""
        endings = [f".{kind}" for kind in self.values.get("format", ())]
        is_held = self.values.get("collect") or any(ending in CHARACTER_ENDINGS for ending in endings)
        kept = {"in_place"} if is_held else {"in_place", *self.own}
        return {key: value for key, value in self.target(rig).items() if key in kept or key == "fps"}


def layered(under: JobEntry, over: JobEntry) -> JobEntry:
    dropped = {rival for key in over.values for rival in _RIVALS.get(key, ())}
    if formats.ending(Path(over.values.get("output", "")))[1:] in FORMATS:
        dropped.add("format")
    values = {key: value for key, value in under.values.items() if key not in dropped} | over.values
    return JobEntry(over.line, values, under.lines | over.lines, refused=under.refused + over.refused)


def merge(defaults: JobEntry, job: JobEntry, mistakes: Mistakes) -> Merged | None:
    entry = layered(defaults, job)
    values = {key: value for key, value in entry.values.items() if value != "" and (key != "body" or value)}
    source: Source = next((source for source in SOURCES if source in values), "prompt")
    if source not in values and not values.keys() & _WITHOUT_WORDS:
        if not job.flawed:
            mistakes.add(job.line, "This job has no prompt, clip or photo. Give it one, or rig_mesh, or body = true.")
            return None
        values["prompt"] = ["a person stands"]  # So that its other mistakes are found.
    for key in [key for key in values if not goes_with(key, source)]:
        del values[key]
        if key in job.values:
            cure = "Did you mean steps?" if key == "step" else "Remove one of them."
            mistakes.add(job.lines[key], f"{key} does not go with {source}. {cure}")
    if defaults.values.get("loop") and not values.get("loop"):
        values = {key: value for key, value in values.items() if key in job.values or key not in ("speed", "direction")}
    model = catalogue.MODELS.get(values.get("model", ""))
    if model and "model" not in job.values and (model.kind == "photo") != (source == "photo"):
        del values["model"]
    has_armatures = Path(values.get("clip", "")).suffix.lower() in sources.CHARACTER_ENDINGS
    if has_armatures and "armature" in values and "rig" not in values:
        values.setdefault("source_armature", values.pop("armature"))
    if source in ("body", "rig_mesh") and "format" in values and "format" not in job.values:
        endings = human_output.ENDINGS if source == "body" else CHARACTER_ENDINGS
        values["format"] = [kind for kind in values["format"] if f".{kind}" in endings] or ["glb"]
    is_seeded = source == "prompt" or not values.keys().isdisjoint(("seed", "seeds", "takes"))
    seeds = _seeds(values, job, entry.lines, mistakes) if is_seeded else [None]
    rigs = list(dict.fromkeys(values.get("rig", [""])))
    refused = [key for key in entry.refused if goes_with(key, source)]
    return Merged(source, values, job.line, entry.lines, frozenset(job.values), seeds, rigs, refused)


def _seeds(values: dict[str, Any], job: JobEntry, lines: dict[str, int], mistakes: Mistakes) -> list[int]:
    """`seeds` in a sequence has one for each prompt, as the flag does. Anywhere else it is a list of takes."""
    seeds = values.pop("seed", [0])
    if "seeds" in values and not ("seeds" in job.values and len(values.get("prompt", ())) > 1):
        if "seed" in job.values:
            mistakes.add(lines["seeds"], "Give seed or seeds, not both.")
        seeds, lines["seed"] = values.pop("seeds"), lines["seeds"]
    takes = values.get("takes", 1)
    if not 1 <= takes * len(seeds) <= MOST_OUTPUTS:
        mistakes.add(lines.get("takes", job.line), f"A job can have from 1 to {MOST_OUTPUTS:,} takes.")
        return seeds[:1]
    return list(dict.fromkeys(seed + take for seed in seeds for take in range(takes)))
