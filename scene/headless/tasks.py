"""The tasks that `headless` runs. Each replaces the open file. Clips come and go as .npz files."""

from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from ...bodies import figures
from ...edits.settings import Edits
from ...motion import formats
from ...motion.clip import Clip
from ...progress import Progress
from ...retarget import gait
from ...retarget.figure import HumanoidRig
from ...retarget.roles.bone_map import BoneMap, load
from ..actions import writer
from ..edits import hands, reducing
from ..export import exporters, own_animations, played_takes, saving, stage, textures
from ..export.played_takes import ExportedTake
from ..files import importing, targets
from ..files.output import described
from ..rigs import lookup, mannequin
from ..rigs.spaces import CharacterSpace
from ..staging import scenery, steering
from ..takes import take_list
from ..takes.play import play
from . import client


def check(
    output: str, rig: str | None, bone_map: str | None, armature_name: str | None, edits: dict[str, Any] | None = None
) -> float | None:
    """Refuse an unfit rig, or edits that it or its scene cannot take. Return the length of its leg in metres."""
    importing.enable_add_on(Path(output))
    if not rig:
        return None
    chosen = load(bone_map) if bone_map else None
    armature, _ = targets.open_target(Path(rig), 30.0, armature_name, chosen)
    with importing.naming(rig):
        read, found = lookup.target(armature, chosen)
        if edits:
            hands.check(armature, CharacterSpace.of(armature, chosen), asked := Edits.from_entry(edits))
            scenery.check(asked.cues)
    return HumanoidRig(read, found.bones).leg_length


def survey(rig: str, bone_map: str | None, armature_name: str | None, **asked: Any) -> dict[str, Any]:
    chosen = load(bone_map) if bone_map else None
    armature, _ = targets.open_target(Path(rig), 30.0, armature_name, chosen)
    with importing.naming(rig):
        return steering.survey(CharacterSpace.of(armature, chosen), **asked)


def write(
    clips: list[dict[str, Any]],
    temp_path: str,
    output: str,
    rig: str | None,
    bone_map: str | None,
    armature_name: str | None,
    engine: str | None,
    fps: float | None = None,
    keep_animations: bool = False,
    animation_only: bool = False,
) -> dict[str, Any]:
    """Play the clips on the rig or the mannequin, and write `temp_path`, which is to become `output`."""
    first, blend = _clip(clips[0]), output.lower().endswith(".blend")
    chosen = load(bone_map) if bone_map else None
    fps, own, warnings = fps or first.fps, [], list[str]()
    if rig:
        armature, warnings = targets.open_target(Path(rig), fps, armature_name, chosen)
        armature.data.pose_position = "POSE"
        if not (blend and rig.lower().endswith(".blend")):  # That is the user's own file, and keeps its rate.
            own_animations.change_rate(fps)
        if not blend:
            own = own_animations.set_aside(Path(rig), armature)
            warnings += [] if keep_animations or animation_only else own_animations.left_out(own, Path(output))
    else:
        first, anatomy = figures.fitted(first)
        armature = mannequin.add(importing.start_empty(fps), first.skeleton, anatomy)
    scene = bpy.context.scene
    scene.frame_start = scene.frame_current = 1

    takes, reports = [], []
    for number, entry in enumerate(clips):
        client.tell(Progress(f"Collecting {Path(output).name}", number, len(clips)))
        clip = _clip(entry)
        report = described(clip)
        name = entry["name"] or (None if clip.origin.prompts else Path(output).stem)
        with importing.naming(rig or output):
            clip = clip if rig else figures.fitted(clip)[0]
            report |= _play(armature, clip, chosen, name, entry["in_place"], entry["reduce"])
            steps = gait.of_clip(clip) if engine else None
        takes.append(ExportedTake(writer.assigned(armature), report["action"], steps))
        reports.append(report)
        warnings += [f"{report['action']}: {warning}" if clips[1:] else warning for warning in report["warnings"]]
    if clips[1:]:
        take_list.assign(armature, takes[0].action)
    scene.frame_end, scene.use_preview_range = round(takes[0].action.frame_range[1]), False
    scene.frame_set(1)

    client.tell(Progress(f"Writing {Path(output).name}", 0, 0))
    result: dict[str, Any] = {"clips": reports, "warnings": warnings}
    with importing.writing(output):
        if blend:
            if not rig:
                stage.add(scene, armature, first)
                armature.select_set(True)
                bpy.context.view_layer.objects.active = armature
            saving.save_blend(Path(temp_path), Path(output))
            return result
        if any("reduced" in report for report in reports):
            warnings.append(
                f"{Path(output).name} has the reduced motion, but with a key on every frame, as Blender writes GLB "
                "and FBX. For few keys to edit, write a .blend file."
            )
        takes, rig_file = takes + own * keep_animations, Path(rig) if rig else None
        exported = exporters.export(
            armature, takes, Path(temp_path), Path(output), engine, None, animation_only, chosen, rig_file
        )
    animations = exported.pop("clips")
    if keep_animations:
        result["kept_animations"] = [animation["name"] for animation in animations[len(reports) :]]
    for report, animation in zip(reports, animations, strict=False):
        report["action"] = animation.get("name_in_file", animation["name"])
        if engine:
            report["animation"] = animation
    return result | exported | {"warnings": warnings + exported["warnings"]}


def export(
    source: str, name: str, takes: list[str], temp_path: str, output: str, in_place: bool, layered: bool, **options: Any
) -> dict[str, Any]:
    """Export a character of a copy of the user's open file. The names are the full ones."""
    armature = importing.open_armature(Path(source), name=name)
    textures.load_painted(Path(source))
    found = {action.name_full: action for action in bpy.data.actions}
    chosen = [
        ExportedTake(each, each.name, in_place=in_place, layered=layered, along=played_takes.companions(armature, each))
        for each in map(found.__getitem__, takes)
    ]
    if not chosen:  # An engine's preset needs a clip, so the pose is held for two frames.
        held, first = writer.Writer(armature, "Pose"), armature.pose.bones[0]
        held.key(first, ".location", np.array([first.location] * 2))
        chosen = [ExportedTake(held.action, "Pose")]
    with importing.writing(output):
        return exporters.export(armature, chosen, Path(temp_path), Path(output), **options)


def _clip(entry: dict[str, Any]) -> Clip:
    return figures.with_roles(formats.read(Path(entry["source"])), entry["roles"])


def _play(
    armature: Object, clip: Clip, bone_map: BoneMap | None, name: str | None, in_place: bool, reduce: float | None
) -> dict[str, Any]:
    take = play(armature, clip, "in_place" if in_place else "hips", bone_map, name)
    name, warnings = take.action.name, [*clip.origin.warnings(), *take.report.warnings]
    report = {"action": name, "retarget": take.report.as_dict(), "warnings": warnings}
    if reduce is not None:
        reduced = reducing.reduce(armature, reduce, bone_map=bone_map, contacts=clip.contacts)
        report["reduced"] = reduced.as_dict()
        # A .blend file keeps the take with all its keys too, under another name.
        take.action.name, reduced.action.name = f"{name[:40]} (all keys)", name
    return report
