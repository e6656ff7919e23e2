"""Times a retarget beside Copy Rotation constraints with Blender's own bake, in one run.

    python -m kinemime.tools.benchmark_retarget CLIP.npz CHARACTER.fbx

Our time covers reading the rig, finding its roles, the solve, the report and writing the keys. The peer is handed the
roles and a source armature that is already animated, and its time covers the constraints and the bake.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import bpy
from bpy.types import Object

from ..motion import formats
from ..motion.clip import Clip
from ..retarget.roles.names import hints
from ..scene.files import importing
from ..scene.rigs import lookup
from ..scene.takes import add


def bake(target: Object, source: Object, bones: dict[str, str], frames: int) -> None:
    """The source is a copy of the target, so the rest axes agree and the constraints need no offsets."""
    for role, name in bones.items():
        for kind in ("COPY_ROTATION", "COPY_LOCATION") if role == "hips" else ("COPY_ROTATION",):
            constraint = target.pose.bones[name].constraints.new(kind)
            constraint.target, constraint.subtarget = source, name
    bpy.ops.nla.bake(
        frame_start=1,
        frame_end=frames,
        only_selected=True,
        visual_keying=True,
        clear_constraints=True,
        bake_types={"POSE"},
        channel_types={"LOCATION", "ROTATION"},
    )


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    bpy.context.view_layer.update()
    return time.perf_counter() - start


def compare(clip: Clip, character: Path, with_mesh: bool, runs: int) -> tuple[float, float]:
    """Return the median seconds of ours and of the bake, which take turns."""
    target = importing.open_armature(character)
    importing.set_rate(bpy.context.scene, clip.fps)
    for other in [] if with_mesh else [each for each in bpy.data.objects if each.type == "MESH"]:
        bpy.data.objects.remove(other)
    source = target.copy()
    bpy.context.scene.collection.objects.link(source)
    source.select_set(False)
    add.add(source, clip)
    has_fingers = len(clip.skeleton) > 50
    bones = {role: name for role, name in lookup.target(target)[1].bones.items() if has_fingers or role.count(".") < 2}
    bpy.context.view_layer.objects.active = target
    bpy.ops.object.mode_set(mode="POSE")
    for bone in target.pose.bones:
        (bone if bpy.app.version >= (5, 0) else bone.bone).select = bone.name in bones.values()

    ours, theirs = [], []
    for _ in range(runs):
        hints.cache_clear()
        ours.append(seconds(lambda: add.add(target, replace(clip))))  # A copy has no joint positions cached.
        target.animation_data.action = None
        theirs.append(seconds(lambda: bake(target, source, bones, clip.frames)))
    return statistics.median(ours), statistics.median(theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("clip", type=Path)
    parser.add_argument("character", type=Path)
    parser.add_argument("--runs", type=int, default=9)
    arguments = parser.parse_args()
    clip = formats.read(arguments.clip)
    results = {with_mesh: compare(clip, arguments.character, with_mesh, arguments.runs) for with_mesh in (True, False)}
    print(
        f"{clip.frames} frames of {clip.skeleton.name}, Blender {bpy.app.version_string}, medians of {arguments.runs}"
    )
    for with_mesh, (ours, theirs) in results.items():
        case = "with its mesh" if with_mesh else "armature alone"
        print(f"{case:>14}: ours {ours:.3f} s, constraints and bake {theirs:.3f} s, {theirs / ours:.1f} times as fast")


if __name__ == "__main__":
    main()
    sys.stdout.flush()
    os._exit(0)  # The bpy module can hang while Python shuts down.
