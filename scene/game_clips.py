"""Exports takes for a game engine, and lists them in a JSON file. Only `offstage` may use it."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ..errors import KinemimeError
from ..motion.rotations import Array
from ..retarget import gait
from ..retarget.anatomy import SIDES
from ..retarget.bone_map import BoneMap
from ..retarget.figure import Figure
from ..retarget.gait import Gait
from ..retarget.game_skeleton import GameSkeleton
from . import actions, armatures, credits, engines, exporting, game_rig, poses, rigs


@dataclass(frozen=True)
class Take:
    action: Action
    gait: Gait | None = None  # That of its clip, which knows more than the keys do.
    in_place: bool = False  # Whether its travel is yet to be taken out.


def export(
    armature: Object, takes: list[Take], draft: Path, output: Path, preset: str, bone_map: BoneMap | None
) -> dict[str, Any]:
    """Bake the takes onto a plain copy of the character, write that and its clips file, and read it back."""
    engine, fps, is_fbx = engines.ENGINES[preset], armatures.frame_rate(), draft.suffix == ".fbx"
    parts = exporting.isolate(armature)[:-1]
    exporting.play_alone(armature, takes[0].action)
    bpy.context.scene.frame_set(exporting.frames_of(takes[0].action)[0])  # The object rests where that take starts.
    rig, bone_map = rigs.target(armature, bone_map)
    figure, origin = Figure(rig, bone_map.bones), credits.of([take.action for take in takes])
    z_up, place, metres = (
        is_fbx and engine.z_up_centimetres,
        poses.origin_of(armature),
        armatures.placement(armature)[1],
    )
    sockets = {rig.index[name] for item in parts if (name := game_rig.carrier(item, armature))}
    skeleton = GameSkeleton(figure, exporting.is_control_rig(armature), sockets, float(place[1]), z_up)
    copy = game_rig.GameRig(armature, parts, skeleton, place, is_fbx=is_fbx, z_up=z_up)

    loops = [take.action.use_cyclic for take in takes]
    names = engines.animation_names(engine, [take.action.name for take in takes], loops)
    clips, baked, wanted = [], [], {}
    for take, name, is_loop in zip(takes, names, loops, strict=True):
        exporting.play_alone(armature, take.action)
        matrices = poses.sample(armature, rig.names, frames := exporting.frames_of(take.action), place)
        if not np.isfinite(matrices).all():
            raise KinemimeError(f'"{take.action.name}" holds NaN or infinity. Remove the broken keys.')
        heads = poses.travelling(take.action, frames, matrices[..., :3, 3] @ figure.to_world)
        steps = take.gait or gait.of_rig(figure, heads, fps)
        posed = skeleton.posed(matrices, metres, fps, is_loop=is_loop, in_place=take.in_place)
        clips.append({"name": name} | _entry(take.action, posed[:, 0, :3, 3], steps, figure.leg_length))
        baked.append(copy.key(posed))
        wanted[name] = poses.in_scene(posed[exporting.probes(len(posed)), :, :3, 3])

    copy.take_over(engine.armature, dict(zip(names, baked, strict=True)))
    parts = exporting.isolate(copy.armature)
    with poses.without_skin(copy.armature):
        exporting.write(copy.armature, parts, draft, origin, baked, from_rest=True, z_up=z_up)
    _write_list(draft, file=output.name, engine=preset, fps=round(fps, 3), root_bone=skeleton.names[0], clips=clips)
    error, warnings = exporting.compare(draft, fps, skeleton.names, wanted)
    return {
        "engine": preset,
        "clips_file": str(engines.clips_file(output)),
        "reimport_error_cm": round(100 * error, 3),
        "clips": clips,
        "warnings": copy.warnings + warnings,
    }


def _write_list(draft: Path, **entries: object) -> None:
    listing = {"format": engines.FORMAT, "version": engines.VERSION, **entries}
    engines.clips_file(draft).write_text(json.dumps(listing, indent=2, ensure_ascii=False) + "\n", "utf-8")


def _entry(action: Action, root: Array, steps: Gait, leg: float) -> dict[str, Any]:
    """What the list says of a take, whose root bone has these places [frames, 3]."""
    made, seconds = actions.origin(action), (len(root) - 1) / armatures.frame_rate()
    return (
        {"frames": len(root), "seconds": round(seconds, 4), "loop": action.use_cyclic}
        | {"root_motion": bool(np.ptp(root, axis=0).max() > 1e-3)}
        | _measures(steps, leg, seconds, action.use_cyclic)
        | {"prompts": list(made.prompts), "model": made.model, "licence": made.licence}
    )


def _measures(steps: Gait, leg: float, seconds: float, is_loop: bool) -> dict[str, Any]:
    """At the character's own size. A cycle is stretched to close on a frame, so times are shares of its length."""
    last, way = max(len(steps.path) - 1, 1), (steps.path[-1] - steps.path[0]) * leg
    tick = seconds / last if is_loop else 1 / steps.fps
    covered = float(np.linalg.norm(steps.velocities(), axis=-1).sum()) / steps.fps * leg
    speed = (float(np.linalg.norm(way)) if is_loop else covered) / (last * tick) if seconds else 0.0
    falls, lifts = {}, {}
    for number, side in enumerate(SIDES):
        stances = steps.stances(number)
        down = [first for first, _ in stances if first > 0]
        if is_loop and last in down:  # That frame is the first one again.
            down = [0, *down[:-1]]
        falls[side] = [round(min(frame * tick, seconds), 4) for frame in down]
        lifts[side] = [round(min((end + 1) * tick, seconds), 4) for _, end in stances if end < last]
    direction = round(float(np.degrees(np.arctan2(way[0], way[2]))), 1) + 0.0
    forward, right = ((way[[2, 0]] * [1, -1] / (last * tick)).round(3) + 0.0).tolist() if seconds else (0.0, 0.0)
    return {
        "speed_m_s": round(speed, 3),
        "direction_deg": direction if np.linalg.norm(way) > 0.05 * leg else None,
        "velocity_m_s": {"forward": forward, "right": right},
        "footfalls": falls,
        "lift_offs": lifts,
    }
