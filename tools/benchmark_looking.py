"""Measures looking at things that stand, move and walk: the table of docs/internals/benchmarks.md.

python -m kinemime.tools.benchmark_looking CACHE [CHARACTER ...]

CACHE is that of `benchmark_scene`. The starter generates each clip, and the head is measured as Blender plays it.
"""

import os
import sys
from functools import cache
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object

from .. import body, edit, generate
from ..motion.clip import Clip
from ..motion.rotations import Array, unit
from ..scene.rigs import armatures, poses
from ..scene.rigs.spaces import CharacterSpace
from ..scene.takes.play import play
from . import benchmark_scene
from .benchmark_scene import CHARACTERS, PlayedSkin, acceleration_ratio

PROMPTS = ("a person stands still", "a person walks forward", "a person waves")
KINDS = ("still", "moving", "person", "circling")
LOOKING = (30, 95)  # Of the clip's frames.
FRAMES, _CASES = 120, 3
_NECK = np.radians(100)


@cache
def generated(prompt: str, frames: int = FRAMES) -> Clip:
    return generate(prompt, model="starter", frames=frames, seed=1, threads=1)


def bone_track(skin: PlayedSkin, role: str, frames: range) -> tuple[Array, Array]:
    """Where the side of a bone that faces ahead at rest points [frames, 3] in the scene, and where its head is."""
    armature, bone, found = skin.armature, skin.armature.pose.bones[skin.roles[role]], []
    rest = armatures.turns_of(np.array(armature.matrix_world @ bone.bone.matrix_local)[:3, :3])
    ahead = rest.T @ CharacterSpace.of(armature).axes[:, 2]
    with poses.without_skin(armature):
        for frame in frames:
            bpy.context.scene.frame_set(frame)
            found.append(np.array(armature.matrix_world @ bone.matrix))
    return unit(np.array(found)[:, :3, :3] @ ahead), np.array(found)[:, :3, 3]


def eye_track(skin: PlayedSkin, frames: range) -> Array:
    """[frames, 3]: the middle of the head's mesh."""
    head = skin.play(frames, skin.parts() == "head")[0]
    return (head.min(1) + head.max(1)) / 2


def add_target(kind: str, head: Array, seed: int) -> Object:
    """Beside the way that the `head` [frames, 3] takes."""
    random = np.random.default_rng(seed)
    angle, far = random.uniform(-1.4, 1.4), random.uniform(2, 3)
    if kind == "person":
        target = body(detail="low")
        target.location = head[LOOKING[1]] * [1, 1, 0] + far * np.array([np.sin(angle), -np.cos(angle), 0])
        target.rotation_euler.z = angle + 2.5
        play(target, generated(PROMPTS[2]), "hips")
        return target
    target = bpy.data.objects.new("Target", None)
    bpy.context.scene.collection.objects.link(target)
    angles = angle + {"still": 0, "moving": -2 * angle, "circling": 2 * np.pi}[kind] * np.linspace(0, 1, FRAMES)
    places = far * np.column_stack([np.sin(angles), -np.cos(angles), random.uniform(-0.5, 0.5) + 0 * angles])
    for frame, place in enumerate(places + (head if kind == "circling" else head[LOOKING[1]]), 1):
        target.location = place
        target.keyframe_insert("location", frame=frame)
    return target


def measured(skin: PlayedSkin, clip: Clip, kind: str, seed: int) -> tuple[list[float], tuple[str, ...]]:
    """The head's miss in degrees, its fastest turn in degrees a second, the hands' drift in cm, the acceleration."""
    frames, some = range(1, FRAMES + 1), range(LOOKING[0] + 1, LOOKING[1] + 2, 4)
    play(skin.armature, clip, "hips")
    plain, chest = skin.joints(frames), max(role for role in skin.roles if role.startswith("spine"))
    facing, hands = (
        bone_track(skin, chest, some)[0],
        [bone_track(skin, f"{x}.hand", some)[1] for x in ("left", "right")],
    )
    target = add_target(kind, bone_track(skin, "head", frames)[1], seed)
    asked = edit(clip, rig=skin.armature, look_at=target.name, look_at_range=LOOKING)
    warnings = play(skin.armature, asked, "hips").report.warnings
    spots = eye_track(PlayedSkin(target), some) if kind == "person" else np.array([_place(target, x) for x in some])
    sights, ahead = unit(spots - eye_track(skin, some)), bone_track(skin, "head", frames)[0]
    misses = np.arccos((sights * ahead[np.array(some) - 1]).sum(-1).clip(-1, 1))
    reachable = (unit(sights[:, :2]) * unit(facing[:, :2])).sum(-1) > np.cos(_NECK)
    speed = np.linalg.norm(np.diff(ahead, axis=0), axis=-1).max() * benchmark_scene.FPS
    now = [bone_track(skin, f"{side}.hand", some)[1] for side in ("left", "right")]
    drift = 100 * np.linalg.norm(np.subtract(now, hands), axis=-1).max()
    angles = np.degrees([misses[reachable].max(initial=0), speed])
    return [*angles, drift, acceleration_ratio(skin.joints(frames), plain)], warnings


def _place(item: Object, frame: int) -> Array:
    bpy.context.scene.frame_set(frame)
    return np.array(item.matrix_world.translation)


def main(cache: str, *chosen: str) -> None:
    results = []
    for name in chosen or CHARACTERS:
        for seed in range(_CASES * CHARACTERS.index(name), _CASES * (CHARACTERS.index(name) + 1)):
            skin, kind = PlayedSkin(benchmark_scene.load(Path(cache), name)), KINDS[seed % len(KINDS)]
            figures, warnings = measured(skin, generated(prompt := PROMPTS[seed % len(PROMPTS)]), kind, seed)
            results.append(figures)
            print(f"    {name}, {kind}, {prompt}", np.round(figures, 2), *warnings, flush=True)
    print("| Cases | Head off, degrees | Fastest turn, degrees a second | Hands moved, cm | Acceleration |")
    print(f"| {len(results)} |", *(f"{np.median(x):.1f} ({x.max():.1f}) |" for x in np.transpose(results)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # The bpy module can hang while Python shuts down.
