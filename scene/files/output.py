"""Where a clip goes: a clip file, a preview, or a character in a GLB, FBX or .blend file."""

import os
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...errors import KinemimeError, refusal
from ...files import check_writable
from ...motion import formats, travel
from ...motion.clip import Clip
from ...motion.limits import check_animation
from ...motion.skeleton import Skeleton
from ..export import game_engines
from ..headless import client
from .sources import check_rig_file

if TYPE_CHECKING:
    from ...edits.settings import Edits

CHARACTER_ENDINGS = (".glb", ".fbx", ".blend")
ENDINGS = (*CHARACTER_ENDINGS, ".gif", *formats.ENDINGS)
MOST_FPS = 1000


@dataclass(frozen=True)
class NamedClip:
    """One of several clips in a file. Where an option is None, the output's own holds."""

    name: str | None
    clip: Clip | Path  # A clip file is read only when its turn comes.
    in_place: bool | None = None
    reduce: float | None = None


@dataclass(frozen=True)
class Output:
    """A file to write, in the format that its ending names. Without a rig, the motion plays on the mannequin."""

    path: Path
    _: KW_ONLY
    rig: Path | None = None
    bone_map: Path | None = None
    armature: str | None = None  # Which one of the rig's file, if that has several.
    in_place: bool = False
    reduce: float | None = None  # Centimetres that a joint may move, for the sake of fewer keys.
    engine: str | None = None  # One of `game_engines.ENGINES`.
    fps: float | None = None  # In place of the clip's.
    keep_animations: bool = False  # Whether those of the rig's file go into a GLB or FBX too.
    animation_only: bool = False  # The skeleton without its meshes.

    @property
    def files(self) -> list[Path]:
        return [self.path, game_engines.clips_file(self.path)] if self.engine else [self.path]

    @property
    def character(self) -> dict[str, Any]:
        """The arguments by which a task of `headless` opens the rig."""
        return {"rig": self.rig, "bone_map": self.bone_map, "armature_name": self.armature}

    def check(self, skeleton: Skeleton | None = None, edits: "Edits | None" = None) -> None:
        """Refuse now what `write` would refuse after the long work."""
        self.check_paths(skeleton)
        if formats.ending(self.path) in CHARACTER_ENDINGS:
            self.leg_length()
        if self.rig and edits and (edits.hands or edits.pins or edits.cues):
            self._check_rig(edits=edits.entry())

    def leg_length(self) -> float | None:
        """That of the rig, in metres, or None without one."""
        self.check_paths()
        return self._leg_length if formats.ending(self.path) in CHARACTER_ENDINGS else None

    @cached_property
    def _leg_length(self) -> float | None:
        return self._check_rig()

    def _check_rig(self, **more: Any) -> float | None:
        task, subject = "scene.headless.tasks:check", self.rig or self.path
        leg = client.call(task, subject, output=self.path, **self.character, **more)
        return None if leg is None else float(leg)

    def write(self, clip: Clip, name: str | None = None) -> dict[str, Any]:
        """Write the file whole or not at all, and return a report that fits in JSON. No open file is touched."""
        self.check_paths(clip.skeleton)
        ending = formats.ending(self.path)
        if ending in CHARACTER_ENDINGS:
            written = self.write_all([NamedClip(name, clip)])
            return dict(written.pop("clips")[0] | written)
        if self.fps:
            from ...motion.retime import resample

            check_animation(str(self.path), round(clip.frames * self.fps / clip.fps), len(clip.skeleton))
            clip = resample(clip, self.fps)
        report = {"output": str(self.path), **described(clip)}
        if self.in_place:
            clip = travel.in_place(clip)
        if ending == ".gif":
            from ...bodies import figures
            from ...bodies.preview import gif  # These take a while to load, and clip files do not need them.

            clip, anatomy = figures.fitted(clip)
            gif.write(clip, self.path, anatomy)
        else:
            formats.write(clip, self.path)
        return report

    def write_all(self, entries: Sequence[NamedClip]) -> dict[str, Any]:
        """Write clips as the named animations of one character. The report has one for each under "clips"."""
        from ...bodies import figures

        self.check_paths()
        if formats.ending(self.path) not in CHARACTER_ENDINGS:
            raise KinemimeError(
                f"Cannot write several clips into {self.path}: it holds one. "
                f"Give a name that ends in one of {', '.join(CHARACTER_ENDINGS)}."
            )
        if not entries:
            raise KinemimeError(f"There is no clip to write into {self.path}. Give at least one.")
        with ExitStack() as stack:
            folder, clips = stack.enter_context(tempfile.TemporaryDirectory(prefix="kinemime-")), []
            for number, entry in enumerate(entries):
                source, roles = entry.clip, {}
                if isinstance(source, Clip):
                    roles = figures.roles_of(source.skeleton)
                    formats.write(source, source := Path(folder, f"{number}.npz"))
                in_place = self.in_place if entry.in_place is None else entry.in_place
                reduce = self.reduce if entry.reduce is None else game_engines.checked_error(entry.reduce)
                options = {"in_place": in_place, "reduce": reduce}
                clips.append({"name": entry.name, "source": source, "roles": roles} | options)
            temp_path = stack.enter_context(game_engines.written_together(self.path, self.engine))
            files = {"temp_path": temp_path, "output": self.path, **self.character}
            settings = {name: getattr(self, name) for name in ("engine", "fps", "keep_animations", "animation_only")}
            report = client.call("scene.headless.tasks:write", self.rig or self.path, clips=clips, **files, **settings)
        return {"output": str(self.path), **report}

    def check_paths(self, skeleton: Skeleton | None = None, *, source: Path | None = None) -> None:
        """The part of `check` that needs no Blender. `source` is the file that the clip comes from."""
        ending = formats.ending(self.path)
        if ending not in ENDINGS:
            raise KinemimeError(f"Cannot write {self.path}: give a name that ends in one of {', '.join(ENDINGS)}.")
        if self.reduce is not None:
            game_engines.checked_error(self.reduce)
            if ending not in CHARACTER_ENDINGS:
                raise refusal(
                    "Cannot reduce the keys of {}: a {} file holds every frame. Give a name that ends in .blend, or "
                    "leave {--reduce} out.",
                    self.path,
                    ending,
                )
        if self.engine is not None:
            game_engines.check(self.engine, self.path)
        self._check_contents(ending)
        if self.bone_map and not self.rig:
            raise refusal("The map {} needs a rig. Add {--rig}, or leave {--map} out.", self.bone_map)
        if self.armature and not self.rig:
            raise refusal('The armature "{}" needs its file. Add {--rig}, or leave {--armature} out.', self.armature)
        if self.rig and ending not in CHARACTER_ENDINGS:
            raise refusal(
                "Cannot write {} with a rig: a {} file holds no character of yours. Give a name that ends in one of "
                "{}, or leave {--rig} out.",
                self.path,
                ending,
                ", ".join(CHARACTER_ENDINGS),
            )
        if self.rig:
            check_rig_file(self.rig)
        for owner, file in (("rig", self.rig), ("clip", source)):
            if file and os.path.exists(file) and os.path.exists(self.path) and self.path.samefile(file):
                raise KinemimeError(f"Cannot write {self.path}: it is the {owner}'s own file. Choose another name.")
        if ending in formats.ENDINGS:
            formats.check(self.path, skeleton)
        else:
            check_writable(self.path)
        if self.engine:
            game_engines.check_clips_file(self.path)

    def _check_contents(self, ending: str) -> None:
        if self.fps is not None and not 1 <= self.fps <= MOST_FPS:
            raise KinemimeError(
                f"Cannot write {self.fps:g} frames a second. Give a rate from 1 to {MOST_FPS:,}, such as 30."
            )
        if self.fps and has_own_rate(ending, self.rig):
            owner = "the rig's scene" if ending == ".blend" else f"a {ending} file"
            raise refusal("Cannot set the frame rate of {}: {} has its own. Leave {--fps} out.", self.path, owner)
        if self.animation_only and ending == ".blend":
            raise KinemimeError(f"Cannot write the animation alone into {self.path}. End its name in .glb or .fbx.")
        if self.keep_animations and not self.rig:
            raise refusal("Only a rig has animations to keep. Add {--rig}, or leave {--keep-animations} out.")


def has_own_rate(ending: str, rig: Path | None) -> bool:
    return ending in (".gif", ".csv", ".f32") or bool(rig and ending == rig.suffix.lower() == ".blend")


def described(clip: Clip) -> dict[str, Any]:
    return {
        "skeleton": clip.skeleton.name,
        "frames": clip.frames,
        "fps": clip.fps,
        "seconds": round(clip.frames / clip.fps, 3),
        "warnings": clip.origin.warnings(),
    }
