"""The destination that writes a file. The open Blender file is not touched."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..errors import KinemimeError
from ..motion.clip import Clip
from ..motion.skeleton import Skeleton
from ..options import OUTPUT, Table, Values, to_keywords
from ..scene.files import human_output, sources
from ..scene.files.output import NamedClip, Output
from .base import Destination, Result, Warn

if TYPE_CHECKING:
    from ..bodies.human.design import Design
    from ..edits.settings import Edits
    from ..scene.files.photo_output import Captured


class ToFile(Destination):
    def __init__(self, output: Output, name: str | None = None) -> None:
        """`name` is for the action of a single clip."""
        self.output, self._name = output, name

    @classmethod
    def from_options(cls, path: str | Path, values: Values, options: Table = OUTPUT) -> "ToFile":
        found = to_keywords(options, values)
        found |= {key: Path(found[key]) for key in found.keys() & {"rig", "bone_map"}}
        return cls(Output(Path(path), **found))

    def load(self, path: Path, warn: Warn, animation: str | None = None, armature: str | None = None) -> Clip:
        self.output.check_paths(source=path)
        return super().load(path, warn, animation, armature)

    def leg_length(self) -> float | None:
        return self.output.leg_length() if self.output.rig else None

    def survey(self, name: str, start: list[float], ground: str, kind: str) -> dict[str, Any]:
        output = self.output
        output.check_paths()
        assert output.rig
        return sources.survey(output.rig, output.bone_map, output.armature, name, start, ground, kind)

    def check_clip(self, skeleton: Skeleton, edits: "Edits") -> None:
        self.output.check(skeleton, edits)

    def check_bodies(self, source: Path | None, *, is_video: bool, everyone: bool) -> None:
        from ..scene.files import photo_output  # It takes a while to load, and clips do not need it.

        path = self.output.path
        if source and os.path.exists(path) and source.exists() and source.samefile(path):
            raise KinemimeError(f"Cannot write {path}: it is the photo's own file. Choose another name.")
        photo_output.check(self.output, is_video=is_video, everyone=everyone)

    def check_human(self) -> None:
        human_output.check(self.output.path)

    def deliver_clips(self, clips: Sequence[NamedClip]) -> Result:
        """One clip with no name is written on its own. Named clips are the animations of one character."""
        match clips:
            case [NamedClip(None, Clip() as clip)]:
                report = self.output.write(clip, self._name)
            case _:
                report = self.output.write_all(clips)
        return Result([each.clip for each in clips], report["warnings"], report=report)

    def deliver_bodies(self, captured: "Captured") -> Result:
        from ..scene.files import photo_output

        report = photo_output.write(self.output, captured)
        return Result(list(captured.bodies), report["warnings"], report=report)

    def deliver_human(self, design: "Design") -> Result:
        warnings = human_output.write(design, self.output.path, self._name)
        return Result([design], warnings, report={"output": str(self.output.path)})
