"""Where the bodies of a photo or a video go. It needs no bpy, and touches no open file."""

import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ...bodies.capture import files
from ...bodies.capture.picture import Picture
from ...bodies.person import Body
from ...errors import KinemimeError, refusal
from ...files import check_writable
from ...motion import formats
from ..capture.backdrops import Backdrop
from ..export import game_engines
from ..headless import client
from .output import CHARACTER_ENDINGS, ENDINGS, Output, described


@dataclass(frozen=True)
class Captured:
    """The bodies that were found in a photo or a video."""

    bodies: Sequence[Body]
    behind: Picture | Backdrop
    model: str  # Its name or folder, which finds the same model again.
    level: bool

    @cached_property
    def backdrop(self) -> Backdrop:
        """Cached, since encoding a photo takes a while."""
        return self.behind if isinstance(self.behind, Backdrop) else Backdrop.of(self.behind)


def check(output: Output, *, is_video: bool, everyone: bool) -> None:
    """Refuse now what `write` would refuse after the long work."""
    ending, path = formats.ending(output.path), output.path
    if ending not in (".obj", *ENDINGS):
        raise KinemimeError(f"Cannot write {path}: give a name that ends in one of {', '.join(('.obj', *ENDINGS))}.")
    if is_video and ending == ".obj":
        raise KinemimeError(f"Cannot write {path}: an OBJ file holds no motion. Give a name that ends in .glb.")
    if everyone and (output.rig or ending not in (*CHARACTER_ENDINGS, *files.ENDINGS)):
        holder = "a rig takes one pose" if output.rig else f"a {ending} file holds one person"
        raise refusal("Cannot write everyone into {}: {}. Choose one with {--person}.", path, holder)
    if ending == ".obj":  # In all else it is like a character's file.
        check_writable(path)
        output = replace(output, path=path.with_suffix(".blend"))
    if output.rig:
        output.check()
    else:
        output.check_paths()


def write(output: Output, captured: Captured) -> dict[str, Any]:
    """Write the file whole or not at all, and return a report that fits in JSON."""
    bodies, backdrop = captured.bodies, captured.backdrop
    ending, clip = formats.ending(output.path), bodies[0].clip
    is_changed = bool(output.in_place or output.reduce is not None or output.engine)
    report = {"output": str(output.path), **described(clip)}
    if ending in files.ENDINGS and not output.rig and not (is_changed and ending == ".npz"):
        files.write(bodies, output.path)
        return report
    if ending not in (*CHARACTER_ENDINGS, ".obj"):
        return output.write(clip)
    with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
        files.write(bodies, source := Path(folder, "bodies.npz"))
        if ending != ".obj" and (is_changed or (ending != ".blend" and (output.rig or clip.frames > 1))):
            if not output.rig:  # The body is a character like any other.
                output = replace(output, rig=Path(folder, "body.blend"))
                task = "scene.headless.photo_tasks:write_rig"
                client.call(task, output.path, source=source, name=backdrop.name, temp_path=output.rig)
            return output.write(clip, backdrop.title(clip.origin))
        (photo := Path(folder, "photo")).write_bytes(backdrop.photo)
        behind = asdict(backdrop) | {"photo": photo}
        content = {"source": source, "behind": behind, "model": captured.model, "level": captured.level}
        with game_engines.written_together(output.path, None) as temp_path:
            task, places = "scene.headless.photo_tasks:write", {"temp_path": temp_path, "output": output.path}
            report["warnings"] += client.call(task, output.rig or output.path, **content, **places, **output.character)
    return report
