"""Measures key reduction, the engine presets and the kept Blender, on the clips and characters that it is given.

    python -m kinemime.tools.benchmark_delivery reduce|export|files --clips CLIP ... --rigs CHARACTER ...

"rigify" as a character is Rigify's basic human. Errors are measured here, with Blender's own evaluation, on the head
of every deform bone and on every frame.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
import numpy as np
from bpy.types import Object

from ..motion import formats
from ..motion.rotations import Array
from ..retarget import gait
from ..retarget.figure import HumanoidRig
from ..scene.edits import reducing
from ..scene.export import played_takes
from ..scene.export.game_engines import ENGINES
from ..scene.files import animations, importing
from ..scene.files.output import NamedClip, Output
from ..scene.rigs import lookup
from ..scene.takes import take_list
from ..scene.takes.play import play


def joints(armature: Object, names: list[str]) -> Array:
    """[frames, bones, 3], in centimetres."""
    scene, places = bpy.context.scene, []
    for item in [item for item in bpy.data.objects if item.type == "MESH"]:
        bpy.data.objects.remove(item)  # Deforming them would take most of the time.
    for frame in played_takes.frames_of(armature.animation_data.action).round().astype(int).tolist():
        scene.frame_set(frame)
        places.append([armature.matrix_world @ armature.pose.bones[name].head for name in names])
    return 100 * np.array(places) * scene.unit_settings.scale_length


def gap(found: Array, wanted: Array) -> float:
    """The greatest distance, once the whole take is turned and moved along the floor, as a preset may do."""
    ours, theirs = (each[..., 0] + 1j * each[..., 1] for each in (found, wanted))
    ours, theirs = ours - ours.mean(), theirs - theirs.mean()
    turn = np.exp(1j * np.angle(np.vdot(ours, theirs)))
    return float(np.hypot(np.abs(ours * turn - theirs), found[..., 2] - wanted[..., 2]).max())


def opened(rig: Path, fps: float) -> tuple[Object, HumanoidRig]:
    armature = importing.open_armature(rig)
    importing.set_rate(bpy.context.scene, fps)
    read, bone_map = lookup.target(armature)
    return armature, HumanoidRig(read, bone_map.bones)


def reduce(rig: Path, clips: list[Path], arguments: argparse.Namespace) -> str:
    (armature, figure), rows = opened(rig, arguments.fps), []
    names = [bone.name for bone in armature.data.bones if bone.use_deform]
    feet = [names.index(figure.rig.names[bone]) for bone in gait.feet_of(figure)]
    for clip in map(formats.read, clips):
        play(armature, clip, "hips")
        wanted, started = joints(armature, names), time.perf_counter()
        done = reducing.reduce(armature, arguments.reduce, contacts=clip.contacts)
        seconds, errors = time.perf_counter() - started, np.linalg.norm(joints(armature, names) - wanted, axis=-1)
        planted = clip.contacts[np.rint(np.linspace(0, clip.frames - 1, len(errors))).astype(int)]
        rows.append((100 * done.keys / done.keys_before, errors.max(), errors[:, feet][planted].max(), seconds))
    shares, worst, feet_worst, times = np.array(rows).T
    return (
        f"keys left {shares.mean():.1f}% ({shares.min():.1f} to {shares.max():.1f}), worst joint {worst.max():.3f} cm, "
        f"worst planted foot {feet_worst.max():.3f} cm, median {np.median(times):.1f} s a clip"
    )


def export(rig: Path, clips: list[Path], arguments: argparse.Namespace) -> str:
    """Against the takes on the rig itself. The root and the bones outside the body move with it by design."""
    (armature, figure), wanted, results = opened(rig, 30), {}, []
    body = figure.rig.holds[[bone for role, bone in figure.bones.items() if role != "root"]].any(0)
    names = [bone.name for bone, is_body in zip(armature.data.bones, body, strict=True) if bone.use_deform and is_body]
    # All are made first, while the meshes that tell where the soles are still exist.
    for path, take in [(path, play(armature, formats.read(path), "hips")) for path in clips]:
        take_list.assign(armature, take.action)
        wanted[path.stem] = joints(armature, names)
    for name, engine in ENGINES.items():
        output = Output(arguments.folder / f"{rig.stem}_{name}{engine.ending}", rig=rig, engine=name)
        report, worst = output.write_all([NamedClip(path.stem, path) for path in clips]), 0.0
        for places, clip in zip(wanted.values(), report["clips"], strict=True):
            armature = importing.open_armature(file := output.path.with_name(clip["animation"]["file"]))
            animations.choose(file, armature, clip["action"])
            worst = max(worst, gap(joints(armature, names), places))
        results.append(f"{name} {worst:.4f} cm")
    return f"{len(names)} joints, worst: {', '.join(results)}"


def files(rig: Path, clips: list[Path], arguments: argparse.Namespace) -> str:
    times, output = [], Output(arguments.folder / "clip.glb", rig=rig)
    for number in range(arguments.count):
        started = time.perf_counter()
        output.write_all([NamedClip(None, clips[number % len(clips)])])
        times.append(time.perf_counter() - started)
    return f"first file {times[0]:.2f} s, then {statistics.median(times):.2f} s"


def rigify(folder: Path) -> Path:
    importing.start_empty(30)
    addon_utils.enable("rigify", default_set=True)
    bpy.ops.object.armature_basic_human_metarig_add()
    bpy.ops.pose.rigify_generate()
    bpy.ops.wm.save_as_mainfile(filepath=str(path := folder / "rigify.blend"))
    return path


def main() -> None:
    measures = {measure.__name__: measure for measure in (reduce, export, files)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("--clips", type=Path, nargs="+", required=True)
    parser.add_argument("--rigs", type=Path, nargs="+", required=True)
    parser.add_argument("--reduce", type=float, default=1.0, metavar="CM")
    parser.add_argument("--fps", type=float, default=30.0, help="of the scene, for reduce")
    parser.add_argument("--count", type=int, default=20, help="of files")
    parser.add_argument("--folder", type=Path, help="where to keep the files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        arguments.folder = arguments.folder or Path(folder)
        for rig in arguments.rigs:
            path = rigify(Path(folder)) if str(rig) == "rigify" else rig
            print(f"{rig.stem}: {measures[arguments.measure](path, arguments.clips, arguments)}", file=sys.stderr)


if __name__ == "__main__":
    main()
    os._exit(0)  # bpy can hang while Python shuts down.
