"""The task that `headless` runs to read a clip from an FBX, glTF or .blend file. It replaces the open file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Action

from ...bodies import figures
from ...motion import formats
from ..actions import fcurves, writer
from ..export import character_parts, credits, own_animations
from ..rigs import lookup, playback
from . import animations, empties, gltf_files, importing, vrm


def read(source: str, result: str, animation: str | None, name: str | None) -> dict[str, Any]:
    """Save the motion of the file's armature as a clip, and return its joints' roles, and warnings."""
    path = Path(source)
    if path.suffix.lower() in gltf_files.ENDINGS:
        gltf_files.check_channels(path)
    armature = importing.open_armature(path, name=name, is_source=True)
    saved = writer.assigned(armature)
    warnings = animations.choose(path, armature, animation)
    if path.suffix.lower() in gltf_files.ENDINGS and (action := writer.assigned(armature)):
        # glTF counts in seconds. Read it at the rate of its keys, so that none falls between two frames.
        fps = round(30 / _key_spacing(action), 2)
        if fps != 30 and 20 <= fps <= 240:
            armature = importing.open_armature(path, fps, name, is_source=True)
            animations.choose(path, armature, animation)
    is_imported = path.suffix.lower() != ".blend"
    if is_imported or writer.assigned(armature) != saved:
        own_animations.bring_shapes(armature)
    with importing.naming(source):
        clip = lookup.read_clip(armature, *empties.followed(armature), still_face=is_imported)
    if is_imported:
        frames = playback.frame_range(armature, *empties.followed(armature))[0] + np.arange(clip.frames)
        clip = replace(clip, origin=credits.read(path, armature), face={**clip.face, **vrm.face(frames)})
    if stopped := [each.data_path for each in character_parts.scripted_drivers(armature) if not each.driver.is_valid]:
        warnings.append(
            f"{path.name}: the driver of {stopped[0]} is broken or needs the file's scripts, which do not run here. "
            "Open the file in Blender and use the armature as the source, or bake its action."
        )
    formats.write(clip, Path(result))
    return {"roles": figures.roles_of(clip.skeleton), "warnings": warnings}


def _key_spacing(action: Action) -> float:
    """The usual number of frames between two keys of the fullest curve."""
    keys = max((curve.keyframe_points for curve in fcurves.all_curves(action)), key=len, default=())
    return float(np.median(np.diff([key.co.x for key in keys]))) or 1.0 if len(keys) > 2 else 1.0
