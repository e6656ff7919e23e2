"""Measures key poses and targets on real rigs: the table of docs/internals/benchmarks.md.

python -m kinemime.tools.benchmark_rig_directions CLIPS CHARACTER ...

CLIPS is a folder of Kimodo's example clips as NAME.npz. A CHARACTER is an FBX or GLB file, or "rigify". Each case puts
a clip on the character, somewhere in the scene, and takes from it either three key poses or a target for a hand and one
for a foot. The starter then generates from those alone, and Blender's own evaluation of the rig is measured.
"""

import os
import sys
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from .. import addon
from ..motion import formats
from ..motion.clip import Clip
from ..motion.rotations import Array
from ..motion.splicing import part
from ..operators.generate import from_panel
from ..progress import finish
from ..scene.actions import writer
from ..scene.directions import objects
from ..scene.rigs import lookup
from ..scene.takes import add
from ..scene.takes.take_settings import TakeSettings
from ..workflows.generate import Generate
from ..workflows.to_character import ToTake

_CASES = 4  # Of each kind, for each character.
_JOINTS = ("hips", "head", "upper_arm", "forearm", "hand", "thigh", "shin", "foot", "toe")


def load(character: str) -> Object:
    bpy.ops.wm.read_homefile(use_empty=True)
    if character == "rigify":
        import addon_utils  # It comes with bpy.

        addon_utils.enable("rigify", default_set=True)
        bpy.ops.object.armature_basic_human_metarig_add()
        metarig = bpy.context.object
        bpy.ops.pose.rigify_generate()
        bpy.data.objects.remove(metarig)
    elif character.lower().endswith(".fbx"):
        bpy.ops.import_scene.fbx(filepath=character)
    else:
        bpy.ops.import_scene.gltf(filepath=character)
    armature = next(item for item in bpy.data.objects if item.type == "ARMATURE")
    if character != "rigify":  # Its drivers are animation data too.
        armature.animation_data_clear()
    bpy.context.scene.render.fps, bpy.context.scene.render.fps_base = 24, 1
    return armature


def joints(armature: Object, names: list[str], frames: list[int]) -> Array:
    found = []
    for frame in frames:
        bpy.context.scene.frame_set(frame)
        found.append([armature.matrix_world @ armature.pose.bones[name].head for name in names])
    return np.array(found)


def case(armature: Object, clip: Clip, kind: str, seed: int) -> tuple[float, float, float]:
    """The miss in cm after retargeting alone and after fitting, and the slide of planted feet in cm/s."""
    scene, random = bpy.context.scene, np.random.default_rng(seed)
    objects.remove(objects.of(scene, armature))
    moved = Matrix.Translation([*random.uniform(-3, 3, 2), 0]) @ Matrix.Rotation(random.uniform(-3, 3), 4, "Z")
    armature.matrix_world = moved @ armature.matrix_world
    objects.select_only(bpy.context, armature)
    last = add.add(armature, clip).report.frames
    bones = lookup.target(armature)[1].bones
    if kind == "key poses":
        frames = [1, last // 2, last]
        names = [name for role, name in bones.items() if role.rpartition(".")[2] in _JOINTS]
        asked = np.ones((3, len(names)), bool)
        additions = [(frame, "pose") for frame in frames]
    else:
        frames, side = [last // 3, 5 * last // 6], ("left", "right")[seed % 2]
        names, asked = [bones[f"{side}.hand"], bones[f"{side}.foot"]], np.eye(2, dtype=bool)
        additions = [(frames[0], f"{side}.hand"), (frames[1], f"{side}.foot")]
    wanted = joints(armature, names, frames)
    for frame, addition in additions:
        scene.frame_set(frame)
        bpy.ops.kinemime.direction_add(kind=addition)

    def miss() -> float:
        gaps = np.linalg.norm(joints(armature, names, frames) - wanted, axis=-1)
        return 100 * float(gaps[asked].mean())

    values = from_panel(bpy.context, {"prompt": "", "frames": clip.frames, "seed": seed, "threads": 1})
    workflow = Generate(values, ToTake(armature, TakeSettings()))
    made = finish(workflow.run())
    add.add(armature, made[0])
    before = miss()
    for warning in workflow.finish(made).warnings:
        print("   ", warning)
    report = writer.report(armature) or {}
    return before, miss(), report["foot_slide_cm_s"] or 0.0


def main(folder: str, *characters: str) -> None:
    clips = [formats.read(path) for path in sorted(Path(folder).glob("*.npz")) if "root_positions" in np.load(path)]
    clips = [part(clip, slice(120)) for clip in clips if clip.skeleton.name.startswith("soma")]
    addon.register()
    rows: dict[str, list[tuple[float, float, float]]] = {"key poses": [], "targets": []}
    for character in characters:
        armature = load(character)
        for kind, found in rows.items():
            for seed in range(len(found), len(found) + _CASES):
                found.append(case(armature, clips[seed % len(clips)], kind, seed))
            _show(f"{Path(character).stem}, {kind}", found[-_CASES:])
    for kind, found in rows.items():
        _show(f"All, {kind}", found)


def _show(title: str, rows: list[tuple[float, float, float]]) -> None:
    before, after, slide = np.transpose(rows)
    figures = f"{before.mean():.1f} | {after.mean():.2f} | {after.max():.2f} | {slide.mean():.1f}"
    print(f"| {title} | {len(rows)} | {figures} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # The bpy module can hang while Python shuts down.
