"""Where the bodies of a photo or a video go. It needs no bpy, and touches no open file."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from ...bodies.capture import files, shots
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
    everyone: bool = False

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
    if everyone and is_video and output.rig and _is_changed(output):
        raise refusal("Several characters cannot be in place, reduced or for an engine at once. Choose a {--person}.")
    if everyone and not is_video and (output.rig or ending not in (*CHARACTER_ENDINGS, *files.ENDINGS)):
        holder = "a rig takes one pose" if output.rig else f"a {ending} file holds one person"
        raise refusal("Cannot write everyone into {}: {}. Choose one with {--person}.", path, holder)
    if ending == ".obj":  # In all else it is like a character's file.
        check_writable(path)
        output = replace(output, path=path.with_suffix(".blend"))
    if output.rig and not everyone:
        output.check()
        return
    output.check_paths()
    if output.rig:
        client.call("scene.headless.photo_tasks:check_cast", output.rig, **output.character)


def write(output: Output, captured: Captured) -> dict[str, Any]:
    """Return a report that fits in JSON. The shots and people that the file cannot hold go into files beside it."""
    labels, parts = zip(*_parts(output, captured), strict=True)
    others = [_beside(output.path, label) for label in labels[1:]]
    reports = [
        _write(replace(output, path=path), part) for path, part in zip([output.path, *others], parts, strict=True)
    ]
    for file in others:  # By this, `_beside` knows them again.
        os.utime(file, ns=(output.path.stat().st_mtime_ns,) * 2)
    said = [*shots.warnings(captured.bodies), *(each for report in reports for each in report["warnings"])]
    more = {"more_outputs": list(map(str, others))} if others else {}
    return reports[0] | {"warnings": list(dict.fromkeys(said))} | more


def _parts(output: Output, captured: Captured) -> list[tuple[str, Captured]]:
    """What each file holds, with the end of its name."""
    ending, every_shot, parts = formats.ending(output.path), shots.of(captured.bodies), []
    if len(captured.bodies) == 1 or (ending == ".blend" and not _is_changed(output)):
        return [("", captured)]
    holds_several = ending in (*CHARACTER_ENDINGS, *files.ENDINGS) and not _is_changed(output)
    for shot, people in enumerate(every_shot, 1):
        label = f"_shot{shot}" if every_shot[1:] else ""
        if holds_several or len(people) == 1:
            parts.append((label, replace(captured, bodies=people)))
        else:
            parts += [(f"{label}_person{n}", replace(captured, bodies=[body])) for n, body in enumerate(people, 1)]
    return parts


def _beside(path: Path, label: str) -> Path:
    """The user did not name this file, so it replaces only one that was written with `path` and not changed since."""
    for number in count(1):
        file = path.with_stem(path.stem + label + f"_{number}" * (number > 1))
        if not file.exists() or (path.exists() and path.stat().st_mtime_ns == file.stat().st_mtime_ns):
            break
    return file


def _is_changed(output: Output) -> bool:
    return bool(output.in_place or output.reduce is not None or output.engine)


def _write(output: Output, captured: Captured) -> dict[str, Any]:
    """Write one file, whole or not at all."""
    bodies, backdrop = captured.bodies, captured.backdrop
    ending, clip, is_changed = formats.ending(output.path), bodies[0].clip, _is_changed(output)
    report = {"output": str(output.path), **described(clip)}
    if ending in files.ENDINGS and not output.rig and not (is_changed and ending == ".npz"):
        files.write(bodies, output.path)
        return report
    if ending not in (*CHARACTER_ENDINGS, ".obj"):
        return output.write(clip)
    with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
        files.write(bodies, source := Path(folder, "bodies.npz"))
        is_one = len(bodies) == 1 and not (captured.everyone and output.rig)
        if ending != ".obj" and (is_changed or (ending != ".blend" and is_one and (output.rig or clip.frames > 1))):
            if not output.rig:  # The body is a character like any other.
                output = replace(output, rig=Path(folder, "body.blend"))
                task = "scene.headless.photo_tasks:write_rig"
                client.call(task, output.path, source=source, name=backdrop.name, temp_path=output.rig)
            return output.write(clip, backdrop.title(clip.origin))
        (photo := Path(folder, "photo")).write_bytes(backdrop.photo)
        behind = asdict(backdrop) | {"photo": photo}
        content = {"source": source, "behind": behind, "model": captured.model, "level": captured.level}
        content["everyone"] = captured.everyone
        with game_engines.written_together(output.path, None) as temp_path:
            task, places = "scene.headless.photo_tasks:write", {"temp_path": temp_path, "output": output.path}
            report["warnings"] += client.call(task, output.rig or output.path, **content, **places, **output.character)
    return report
