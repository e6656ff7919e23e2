"""The tasks that `offstage` runs. Each replaces the open file. Clips come and go as .npz files."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ..errors import KinemimeError
from ..motion import formats
from ..retarget import bone_map as bone_maps
from . import actions, bodies, credits, cycles, exporting, importing, mannequin, rigs, splicing, stage


def check(output: str, rig: str | None, bone_map: str | None) -> None:
    importing.enable_add_on(Path(output))
    if rig:
        armature, chosen = importing.open_armature(Path(rig)), bone_maps.load(Path(bone_map)) if bone_map else None
        with _naming(rig):
            rigs.check(armature, bone_map=chosen)


def write(
    source: str, draft: str, output: str, rig: str | None, bone_map: str | None, roles: dict[str, str], in_place: bool
) -> dict[str, Any]:
    """Play the clip on the rig or the mannequin, and write `draft`, which is to become `output`."""
    clip, blend = bodies.with_roles(formats.read(Path(source)), roles), output.lower().endswith(".blend")
    chosen = bone_maps.load(Path(bone_map)) if bone_map else None
    if rig:
        armature = importing.open_armature(Path(rig), clip.fps)
        armature.data.pose_position = "POSE"
    else:
        clip, anatomy = bodies.fitted(clip)
        armature = mannequin.add(importing.start_empty(clip.fps), clip.skeleton, anatomy)
    scene = bpy.context.scene
    if not (blend and rig and rig.lower().endswith(".blend")):  # There, her other animation depends on the rate.
        importing.set_rate(scene, clip.fps)

    scene.frame_start = scene.frame_current = 1
    name = None if clip.origin.prompts else Path(output).stem
    with _naming(rig or output):
        take = cycles.play(armature, clip, "in_place" if in_place else "hips", chosen, name)
    scene.frame_end, scene.use_preview_range = round(take.action.frame_range[1]), False
    scene.frame_set(1)
    report = {"action": take.action.name, "retarget": take.report.as_dict(), "warnings": list(take.report.warnings)}

    try:
        if not blend:
            report["warnings"] += exporting.export(armature, Path(draft), clip.origin)
            return report
        if not rig:
            stage.add(scene, armature, clip)
            armature.select_set(True)
            bpy.context.view_layer.objects.active = armature
        exporting.save_blend(Path(draft), Path(output))
    except RuntimeError as error:
        raise KinemimeError(f"Blender cannot write {output}: {importing.cause(error)}.") from error
    return report


def read(source: str, result: str) -> dict[str, Any]:
    """Save the motion of the file's armature as a clip, and return its joints' roles, and warnings."""
    path = Path(source)
    armature = importing.open_armature(path)
    if path.suffix.lower() in (".glb", ".gltf") and armature.animation_data and armature.animation_data.action:
        # glTF counts in seconds. Read it at the rate of its keys, so that none falls between two frames.
        fps = round(30 / _key_spacing(armature.animation_data.action), 2)
        if fps != 30 and 20 <= fps <= 240:
            armature = importing.open_armature(path, fps)
    with _naming(source):
        clip = rigs.read_clip(armature)
    if path.suffix.lower() != ".blend":
        clip = replace(clip, origin=credits.read(path, armature))
    formats.write(clip, Path(result))
    return {"roles": bodies.roles_of(clip.skeleton), "warnings": _other_animations(path, armature)}


def _other_animations(path: Path, armature: Object) -> list[str]:
    taken = actions.assigned(armature)
    count = sum(
        any(curve.data_path.startswith("pose.bones[") for curve in splicing.all_curves(action))
        for action in bpy.data.actions
    )
    if not taken or count < 2:
        return []
    return [
        f'{path.name} has {count} animations, and "{taken.name}" was taken. For another, assign it to the armature in '
        "Blender, and use that armature or its saved .blend file as the source."
    ]


def _key_spacing(action: Action) -> float:
    """The usual number of frames between two keys of the fullest curve."""
    keys = max((curve.keyframe_points for curve in splicing.all_curves(action)), key=len, default=())
    return float(np.median(np.diff([key.co.x for key in keys]))) or 1.0 if len(keys) > 2 else 1.0


@contextmanager
def _naming(file: str) -> Iterator[None]:
    try:
        yield
    except KinemimeError as error:
        raise KinemimeError(f"{file}: {error}") from error
