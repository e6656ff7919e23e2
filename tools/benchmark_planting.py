"""Measures Lock Feet after edits by hand: the table of docs/internals/benchmarks.md.

python -m kinemime.tools.benchmark_planting CACHE CLIPS [CHARACTER ...]

CACHE is that of `benchmark_scene`, and CLIPS a folder with Kimodo's example clips. Each case adds a slow, random shift
and turn to the keys of the hips or the torso. On Rigify the IK feet are shifted too. Every third case is on stairs.
"""

import os
import sys
from pathlib import Path

import numpy as np
from bpy.types import Object, PoseBone

from .. import edit
from ..motion import formats
from ..motion.clip import Clip
from ..motion.rotations import Array, from_rotation_vectors
from ..scene.actions.keying import Channel, rotation_name
from ..scene.rigs import armatures
from ..scene.takes.play import play
from . import benchmark_scene
from .benchmark_ground import add_ground, foot_rows, gaps, slide, tree_of
from .benchmark_scene import CHARACTERS, FPS, PlayedSkin, acceleration_ratio

CLIPS = ("soma_walk_path", "soma_pick_up", "soma_walk_then_sneak", "smplx_walk", "soma_dance", "soma_run_leap")
_CASES, _FRAMES = 3, 120
_HEADS = "Slide before, cm/s | Slide, cm/s | Planted sole, cm | Inside, cm | Acceleration"


def nudge(armature: Object, bone: PoseBone, shifts: Array, turns: Array) -> None:
    """Add shifts, in metres, and rotation vectors [frames, 3] to a bone's keys. Both are in the scene's axes."""
    axes = armatures.turns_of(np.array(armature.matrix_world @ bone.bone.matrix_local)[:3, :3])
    frames = np.arange(1, len(shifts) + 1)
    place, turn = (Channel(armature, bone, name) for name in ("location", rotation_name(bone)))
    old = turn.values(frames)
    for channel, values in (
        (place, place.values(frames) + shifts @ axes / armatures.placement(armature)[1]),
        (turn, turn.numbers(from_rotation_vectors(turns @ axes) @ turn.turns(old), old[0])),
    ):
        for curve, column in zip(channel.keyed(1), values.T, strict=True):
            for frame, value in zip(frames.tolist(), column, strict=True):
                curve.keyframe_points.insert(frame, value, options={"FAST"})
            curve.update()


def case(armature: Object, clip: Clip, on_stairs: bool, random: np.random.Generator) -> list[float]:
    def waves(*sizes: float) -> Array:
        return sizes * np.sin(
            np.arange(clip.frames)[:, None] / FPS * random.uniform(1, 2.5, 3) + random.uniform(0, 7, 3)
        )

    skin, frames, ground = PlayedSkin(armature), range(1, clip.frames + 1), None
    rows, planted = foot_rows(skin), clip.contacts.reshape(-1, 2, 2).any(-1)
    floor = skin.vertices()[rows, 2].min()
    play(armature, clip, "hips")
    if on_stairs:
        ground = add_ground("stairs", skin.joints(frames)[:, 0], floor, random)
        play(armature, edit(clip, rig=armature, ground=ground.name), "hips")
    bones = armature.pose.bones
    hips = bones[skin.roles.get("torso", skin.roles["hips"])]
    size = (armature.matrix_world @ hips.bone.head_local).z - floor
    nudge(armature, hips, size * (waves(0.08, 0.08, 0.04) - [0, 0, 0.07]), waves(0.05, 0.05, 0.1))
    for side in ("left", "right") if "torso" in skin.roles else ():
        nudge(armature, bones[skin.roles[f"{side}.foot_ik"]], waves(0.04, 0.04, 0.02), waves(0, 0, 0.05))
    before, plain = skin.play(frames, rows)
    edit(armature, lock_feet=True, ground=ground and ground.name)
    feet, joints = skin.play(frames, rows)
    least = 100 * (gaps(tree_of(ground), feet) if ground else feet[..., 2] - floor).min(-1)
    slides = slide(before, planted), slide(feet, planted)
    return [*slides, least[planted].max(), -least.min(), acceleration_ratio(joints, plain)]


def main(cache: str, folder: str, *chosen: str) -> None:
    clips, results = [formats.read(Path(folder, f"{name}.npz"))[:_FRAMES] for name in CLIPS], []
    for name in chosen or CHARACTERS:
        for seed in _CASES * CHARACTERS.index(name) + np.arange(_CASES):
            armature, number = benchmark_scene.load(Path(cache), name), seed % len(clips)
            results.append(case(armature, clips[number], seed % 3 == 0, np.random.default_rng(seed)))
            print(f"    {name} {CLIPS[number]}", np.round(results[-1], 2), flush=True)
    print(f"| Cases | {_HEADS} |")
    print(f"| {len(results)} |", *(f"{np.median(each):.1f} ({each.max():.1f}) |" for each in np.transpose(results)))
    sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # The bpy module can hang while Python shuts down.
