"""Where a clip goes: a clip file, a preview, or a character in a GLB, FBX or .blend file."""

from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any

from ..errors import KinemimeError
from ..files import check_writable, written_whole
from ..motion.clip import Clip
from ..motion.formats import npz
from ..motion.skeleton import Skeleton


@dataclass(frozen=True)
class Output:
    """A file to write, in the format that its ending names."""

    path: Path
    _: KW_ONLY
    rig: Path | None = None
    bone_map: Path | None = None
    in_place: bool = False

    def check(self, skeleton: Skeleton | None = None) -> None:
        """Refuse now what `write` would refuse after the long work."""
        if self.path.suffix != ".npz" or self.rig or self.bone_map or self.in_place:
            raise KinemimeError(f"Cannot write {self.path}: give a name that ends in .npz.")
        check_writable(self.path)

    def write(self, clip: Clip) -> dict[str, Any]:
        """Write the file whole or not at all, and return a report that fits in JSON."""
        self.check(clip.skeleton)
        with written_whole(self.path) as draft:
            npz.write(clip, draft)
        return {"output": str(self.path), "frames": clip.frames, "fps": clip.fps, "warnings": []}
