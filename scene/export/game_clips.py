"""Reshapes an export's skeleton for a game engine, and lists its takes in a JSON file. Only `headless` may use it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from bpy.types import Action, Object

from ...motion.rotations import Array, inverse, twist_angles, unit
from ...motion.splicing import wrapped
from ...retarget import gait
from ...retarget.figure import HumanoidRig
from ...retarget.gait import MeasuredGait
from ...retarget.game_skeleton import GameSkeleton
from ...retarget.rig import UP
from ...retarget.roles.anatomy import SIDES
from ...retarget.roles.bone_map import BoneMap
from ..actions import writer
from ..actions.slots import channel_bags
from ..rigs import armatures, lookup, poses
from ..rigs.mannequin import TO_BLENDER
from . import character_parts, game_engines
from .bones import ExportedBones
from .played_takes import ExportedTake, PlayedTake


class Preset(ExportedBones):
    """One root that carries the travel, and no turn or scale on any object."""

    _top = 0

    def __init__(
        self, owners: list[Object], parts: list[Object], bone_map: BoneMap | None, is_fbx: bool, preset: str, fps: float
    ) -> None:
        self._preset, self._engine, self._fps = preset, game_engines.ENGINES[preset], fps
        self._clips: list[dict[str, Any]] = []
        super().__init__(owners, parts, bone_map, is_fbx)

    def _lay_out(self, bone_map: BoneMap | None, sockets: set[int]) -> None:
        armature, rig = self.armature, self.rig
        self._figure = HumanoidRig(rig, lookup.mapped(armature, bone_map)[1].bones)
        self._origin, self._metres = poses.origin_of(armature), armatures.placement(armature)[1]
        self.name, self.z_up = self._engine.armature or self.name, self.is_fbx and self._engine.z_up_centimetres
        is_control_rig = character_parts.is_control_rig(rig)
        self._game = game = GameSkeleton(self._figure, is_control_rig, sockets, float(self._origin[1]), self.z_up)
        # The FBX exporter turns whole objects to Y up. Data that is Y up already, on a turned object, cancels that.
        self.place, axes, self.unit = np.eye(4), np.eye(4), 0.01 if self.z_up else 1.0
        (self.place if self.is_fbx and not self.z_up else axes)[:3, :3] = TO_BLENDER
        self._unsized = np.diag([*[self.unit] * 3, 1])
        self._into = axes @ np.linalg.inv(self._unsized)
        self.to_data = self._into @ game.from_rest @ poses.from_scene(self._origin)
        self.joints = [(armature, rig.names[bone]) if bone >= 0 else None for bone in game.bones]
        self.names, self.parents = list(game.names), list(game.parents)
        self.rest, self.lengths = list(self._into @ game.rest @ self._unsized), list(game.lengths / self.unit)
        if np.ptp(sizes := np.abs(armature.matrix_world.to_scale())) > 1e-3 * sizes.max():
            for rest, bone in zip(self.rest[1:], game.bones[1:], strict=True):  # The rig was read at an even size.
                rest[:, 3] = self.to_data @ self._binds[armature][bone, :, 3]
        self._hips = game.bones.index(self._figure.bones["hips"])
        body = {self._hips}
        for joint, parent in enumerate(game.parents):
            if parent in body and not game.names[joint].lower().startswith("ik_"):
                body.add(joint)
        self.unbound = {*range(len(game.bones))} - body

    def take_names(self, takes: Sequence[ExportedTake]) -> list[str]:
        loops = [_is_loop(take) for take in takes]
        self._names = game_engines.animation_names(self._engine, [take.name for take in takes], loops)
        return [game_engines.name_in_file(self._engine, *pair) for pair in zip(self._names, loops, strict=True)]

    def files(self, output: Path, names: list[str]) -> list[str]:
        return game_engines.animation_files(self._engine, output, names)

    def posed(self, take: ExportedTake, shown: PlayedTake) -> tuple[Array, Array, Array]:
        figure, game, fps, is_loop = self._figure, self._game, self._fps, _is_loop(take)
        matrices = poses.from_scene(self._origin) @ shown.bones[self.armature]
        heads = poses.travelling(take.action, shown.frames, matrices[..., :3, 3] @ figure.to_world)
        steps = take.gait or gait.of_rig(figure, heads, fps)
        heading = game.heading(matrices, self._metres, fps, steps, is_loop=is_loop)
        posed = game.posed(matrices, self._metres, fps, is_loop=is_loop, in_place=take.in_place, heading=heading)
        entry = _entry(take.action, posed[:, 0], steps.turned(-heading), figure.leg_length, fps, is_loop)
        self._clips.append(entry | {"realigned_deg": _degrees(-wrapped(heading))})
        posed = self._into @ posed @ self._unsized

        # The preset has moved the whole body, and the hips tell how.
        hips = self._moved(shown, (self.armature, self.rig.names[figure.bones["hips"]]))
        inward = posed[:, self._hips] @ np.linalg.inv(self.rest[self._hips]) @ self.to_data @ np.linalg.inv(hips)
        left, _, right = np.linalg.svd(inward[:, :3, :3])
        inward[:, :3, :3] = left @ right * np.cbrt(abs(np.linalg.det(self.to_data)))
        head = shown.bones[self.armature][:, figure.bones["hips"], :3, 3:]
        inward[:, :3, 3:] = posed[:, self._hips, :3, 3:] - inward[:, :3, :3] @ head
        bones = self._following(shown, inward)
        bones[:, : len(game.bones)] = posed
        return bones, np.broadcast_to(self.place, inward.shape), inward

    def report(self, temp_path: Path, output: Path, names: list[str]) -> dict[str, Any]:
        rows = zip(self._names, names, self.files(output, names), self._clips, strict=True)
        clips = [{"name": name, "name_in_file": written, "file": file} | clip for name, written, file, clip in rows]
        warnings = game_engines.write_list(temp_path, output, self._preset, self._fps, self.names[0], clips)
        listing = str(game_engines.clips_file(output))
        return {"engine": self._preset, "clips_file": listing, "clips": clips, "warnings": warnings}


def _is_loop(take: ExportedTake) -> bool:
    """It is marked as a cycle, or it is named as one and ends in its first pose."""
    action = take.action
    if action.use_cyclic or not game_engines.is_named_loop(take.name):
        return bool(action.use_cyclic)
    curves = [curve for bag in channel_bags(action) for curve in bag.fcurves if "rotation" in curve.data_path]
    first, last = action.frame_range
    return all(abs(curve.evaluate(first) - curve.evaluate(last)) < 0.02 for curve in curves)


def _entry(action: Action, root: Array, steps: MeasuredGait, leg: float, fps: float, is_loop: bool) -> dict[str, Any]:
    """What the list says of a take, whose root bone has these matrices [frames, 4, 4]."""
    made, seconds, turns = writer.origin(action), (len(root) - 1) / fps, unit(root[:, :3, :3])
    turning = np.unwrap(twist_angles(turns @ inverse(turns[0]), UP))
    return (
        {"frames": len(root), "seconds": round(seconds, 4), "loop": is_loop}
        | {"root_motion": bool(np.ptp(root, axis=0).max() > 1e-3), "turn_deg": _degrees(turning[-1])}
        | _measures(steps, leg, seconds, is_loop)
        | {"prompts": list(made.prompts), "model": made.model, "licence": made.licence}
    )


def _degrees(angle: Array | float) -> float:
    return round(float(np.degrees(angle)), 1) + 0.0


def _measures(steps: MeasuredGait, leg: float, seconds: float, is_loop: bool) -> dict[str, Any]:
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
    direction = _degrees(np.arctan2(way[0], way[2]))
    forward, right = ((way[[2, 0]] * [1, -1] / (last * tick)).round(3) + 0.0).tolist() if seconds else (0.0, 0.0)
    return {
        "speed_m_s": round(speed, 3),
        "direction_deg": direction if np.linalg.norm(way) > 0.05 * leg else None,
        "velocity_m_s": {"forward": forward, "right": right},
        "footfalls": falls,
        "lift_offs": lifts,
    }
