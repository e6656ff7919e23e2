"""Where a clip goes: a clip file, a preview, or a character in a GLB, FBX or .blend file."""

import os
import tempfile
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import Any

from ..errors import KinemimeError
from ..files import check_writable, written_whole
from ..motion import formats
from ..motion.clip import Clip
from ..motion.skeleton import Skeleton
from ..retarget.curves import smooth
from . import offstage
from .sources import check_character_file

CHARACTER_ENDINGS = (".glb", ".fbx", ".blend")
ENDINGS = (*CHARACTER_ENDINGS, ".gif", *formats.ENDINGS)


@dataclass(frozen=True)
class Output:
    """A file to write, in the format that its ending names. Without a rig, the motion plays on the mannequin."""

    path: Path
    _: KW_ONLY
    rig: Path | None = None
    bone_map: Path | None = None
    in_place: bool = False

    def check(self, skeleton: Skeleton | None = None) -> None:
        """Refuse now what `write` would refuse after the long work."""
        self.check_paths(skeleton)
        if formats.ending(self.path) in CHARACTER_ENDINGS:
            offstage.call("check", self.rig or self.path, output=self.path, rig=self.rig, bone_map=self.bone_map)

    def write(self, clip: Clip) -> dict[str, Any]:
        """Write the file whole or not at all, and return a report that fits in JSON. No open file is touched."""
        self.check_paths(clip.skeleton)
        report = {
            "output": str(self.path),
            "skeleton": clip.skeleton.name,
            "frames": clip.frames,
            "fps": clip.fps,
            "seconds": round(clip.frames / clip.fps, 3),
            "warnings": clip.origin.warnings(),
        }
        ending = formats.ending(self.path)
        if ending in CHARACTER_ENDINGS:
            written = self._write_character(clip)
            return report | written | {"warnings": clip.origin.warnings() + written["warnings"]}
        if self.in_place:  # As on a rig: the path's trend goes, and the sway about it stays.
            travel = smooth(clip.root_positions * [1, 0, 1], 0.4 * clip.fps, keep_ends=True)
            clip = replace(clip, root_positions=clip.root_positions - travel)
        if ending == ".gif":
            from ..motion import preview  # These take a while to load, and clip files do not need them.
            from . import bodies

            clip, anatomy = bodies.fitted(clip)
            preview.write(clip, self.path, anatomy)
        else:
            formats.write(clip, self.path)
        return report

    def _write_character(self, clip: Clip) -> dict[str, Any]:
        from . import bodies

        with tempfile.TemporaryDirectory(prefix="kinemime-") as folder, written_whole(self.path) as draft:
            formats.write(clip, source := Path(folder, "clip.npz"))
            # Blender adds its own ending to a name whose ending is in capitals.
            plain = draft.absolute().with_suffix(self.path.suffix.lower())
            files = {"source": source, "draft": plain, "output": self.path, "rig": self.rig, "bone_map": self.bone_map}
            roles = bodies.roles_of(clip.skeleton)
            report = offstage.call("write", self.rig or self.path, roles=roles, in_place=self.in_place, **files)
            plain.replace(draft)
        return report

    def check_paths(self, skeleton: Skeleton | None = None, *, source: Path | None = None) -> None:
        """The part of `check` that needs no Blender. `source` is the file that the clip comes from."""
        ending = formats.ending(self.path)
        if ending not in ENDINGS:
            raise KinemimeError(f"Cannot write {self.path}: give a name that ends in one of {', '.join(ENDINGS)}.")
        if self.bone_map and not self.rig:
            raise KinemimeError(f"The map {self.bone_map} needs a rig. Add --rig, or leave --map out.")
        if self.rig and ending not in CHARACTER_ENDINGS:
            raise KinemimeError(
                f"Cannot write {self.path} with a rig: a {ending} file holds no character of yours. "
                f"Give a name that ends in one of {', '.join(CHARACTER_ENDINGS)}, or leave --rig out."
            )
        if self.rig:
            check_character_file(self.rig)
        for owner, file in (("rig", self.rig), ("clip", source)):
            if file and os.path.exists(file) and os.path.exists(self.path) and self.path.samefile(file):
                raise KinemimeError(f"Cannot write {self.path}: it is the {owner}'s own file. Choose another name.")
        if ending in formats.ENDINGS:
            formats.check(self.path, skeleton)
        else:
            check_writable(self.path)
