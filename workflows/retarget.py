"""Reads clips, edits them, and puts them on a character or into a file. Converting is the same with no rig."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..edits.pipeline import edited
from ..edits.settings import edits_from
from ..motion.clip import Clip
from ..options import Values
from ..progress import Job, Progress
from ..scene.files.output import NamedClip
from .base import Destination, Result, Workflow


class Retarget(Workflow[list[NamedClip]]):
    def __init__(self, sources: Sequence[NamedClip], values: Values, to: Destination) -> None:
        """`values` are those of `options.CONVERT` and `options.SOURCE`."""
        super().__init__(to)
        self._sources = sources
        self._animation, self._armature = values.get("animation") or None, values.get("source_armature") or None
        with to.visit():
            self.edits = edits_from(to.plain(values), self.load)

    def run(self) -> Job[list[NamedClip]]:
        yield Progress("Reading", 0, 0)
        return [replace(source, clip=self.read(source.clip)) for source in self._sources]

    def read(self, clip: Clip | Path) -> Clip:
        warn = self.warnings.append
        clip = clip if isinstance(clip, Clip) else self.to.load(clip, warn, self._animation, self._armature)
        return edited(clip, self.edits, warn)

    def deliver(self, made: list[NamedClip], to: Destination) -> Result:
        return to.deliver_clips(made)
