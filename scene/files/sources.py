"""Reads a clip from any file that holds motion, and measures the character in a file."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ...errors import KinemimeError, refusal
from ...motion import formats
from ...motion.clip import Clip
from ..headless import client
from . import gltf_files

CHARACTER_ENDINGS = (".blend", ".fbx", *gltf_files.ENDINGS)
RIG_ENDINGS = (*CHARACTER_ENDINGS, ".obj", ".stl", ".ply")


def load_clip(
    path: Path,
    warn: Callable[[str], object] = lambda warning: None,
    animation: str | None = None,
    armature: str | None = None,
) -> Clip:
    """Read a clip file, or the animated armature of an FBX, glTF or .blend file. The open file is not touched."""
    if formats.ending(path) in formats.ENDINGS or os.path.isdir(path):  # noqa: PTH112 - This one never raises.
        if animation is not None:
            raise refusal('Cannot take "{}" from {}: it holds one clip. Leave {--animation} out.', animation, path)
        if armature is not None:
            raise refusal('Cannot take "{}" from {}: it holds one skeleton. Leave {--armature} out.', armature, path)
        return formats.read(path, warn)
    from ...bodies import figures  # It takes a while to load, and clip files do not need it.

    check_character_file(path, ", ".join(formats.ENDINGS[1:] + CHARACTER_ENDINGS))
    with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
        result = Path(folder, "clip.npz")
        found = client.call(
            "scene.files.reading:read", path, source=path, result=result, animation=animation, name=armature
        )
        for warning in found["warnings"]:
            warn(warning)
        return figures.with_roles(formats.read(result), found["roles"])


def leg_length(rig: Path, bone_map: Path | None = None, armature: str | None = None) -> float:
    """In metres. Refuses a rig that takes cannot go onto."""
    check_rig_file(rig)
    return float(
        client.call("scene.headless.tasks:check", rig, output=rig, rig=rig, bone_map=bone_map, armature_name=armature)
    )


def survey(
    rig: Path, bone_map: Path | None, armature: str | None, name: str, start: list[float], ground: str, kind: str
) -> dict[str, Any]:
    """Look at a seat or a prop in a rig's file. See `scene.staging.steering.survey`."""
    check_rig_file(rig)
    opened = {"rig": rig, "bone_map": bone_map, "armature_name": armature}
    asked = {"name": name, "start": start, "ground": ground, "kind": kind}
    return dict(client.call("scene.headless.tasks:survey", rig, **opened, **asked))


def is_in_rig(armature: str, rig: Path | None, source: Path) -> bool:
    """Whether the name is meant for the rig's file. If that has no such armature, it may be the source's."""
    if rig is None or source.suffix.lower() not in CHARACTER_ENDINGS:
        return rig is not None
    check_rig_file(rig)
    return bool(client.call("scene.files.importing:has_armature", rig, path=rig, name=armature))


def check_rig_file(path: Path) -> None:
    """It may hold a bare mesh."""
    check_character_file(path, ", ".join(RIG_ENDINGS), RIG_ENDINGS)


def check_character_file(
    path: Path, choices: str = ", ".join(CHARACTER_ENDINGS), endings: tuple[str, ...] = CHARACTER_ENDINGS
) -> None:
    """Refuse what needs no Blender to see."""
    try:
        with path.open("rb") as file:
            empty = not file.read(1)
    except OSError as error:
        raise KinemimeError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    if path.suffix.lower() not in endings:
        raise KinemimeError(f"Cannot read {path}: give a file whose name ends in one of {choices}.")
    if empty:
        raise KinemimeError(f"Cannot read {path}: it is empty. Copy or export it again.")
