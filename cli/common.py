"""What commands share: the flags for where a job runs and for what it writes, and the progress bar."""

import argparse
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from ..engine.devices import DEVICES, PRECISIONS, Compute
from ..progress import Job, Progress, finish
from ..scene.export.game_engines import ENGINES

if TYPE_CHECKING:
    from ..scene.files.output import Output

T = TypeVar("T")
CLIP_HELP = "a .npz, .bvh, .csv, .fbx, .glb, .gltf, .vrma or .blend file, or kimodo.cpp's folder of two .f32 files"
ARMATURE_HELP = "which one of a file that has several humanoids"


def add_output_arguments(parser: argparse.ArgumentParser, *, rig: bool = True) -> None:
    add = parser.add_argument
    if rig:
        add("--rig", type=Path, metavar="FILE", help="the character to move: .blend, .fbx, .glb, .gltf or .vrm")
        add("--map", type=Path, metavar="FILE", help="a bone map for the rig, in place of the one that is found")
        add("--armature", metavar="NAME", help=ARMATURE_HELP)
    add("--in-place", action="store_true", help="take the travel out")
    add("--reduce", type=float, metavar="CM", help="keep few Bezier keys, with no joint further off than this")
    add("--for", dest="engine", choices=ENGINES, type=str.lower, help="write the .fbx or .glb as that engine expects")
    add("--fps", type=float, metavar="RATE", help="the frame rate of the file; by default the clip's")
    add("--keep-animations", action="store_true", help="put the rig's own animations into the .fbx or .glb too")
    add("--animation-only", action="store_true", help="write the skeleton and its motion, without the meshes")


def output_of(arguments: argparse.Namespace, **overrides: Any) -> "Output":
    from ..scene.files.output import Output

    same = ("in_place", "reduce", "engine", "fps", "keep_animations", "animation_only")
    options = {name: getattr(arguments, name) for name in same}
    options |= {"rig": getattr(arguments, "rig", None), "bone_map": getattr(arguments, "map", None)}
    options |= {"armature": getattr(arguments, "armature", None)}
    return Output(arguments.output, **options | overrides)


def add_animation_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--animation", metavar="NAME", help="which one of a file that has several: its name or number")


def add_source_arguments(parser: argparse.ArgumentParser) -> None:
    """For a command that reads a clip and may take a rig."""
    add_animation_argument(parser)
    parser.add_argument("--source-armature", metavar="NAME", help="as --armature, but always for the clip's file")


def share_armature(arguments: argparse.Namespace, source: Path) -> None:
    """Hand --armature over to the clip's file, unless it is meant for the rig's."""
    from ..scene.files.sources import is_in_rig

    if arguments.armature and not (arguments.source_armature or is_in_rig(arguments.armature, arguments.rig, source)):
        arguments.armature, arguments.source_armature = None, arguments.armature


def add_compute_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", choices=DEVICES, default="auto", help="where the networks run")
    parser.add_argument(
        "--precision", choices=PRECISIONS, default="auto", help="auto is fast where a self-check allows it, else exact"
    )
    parser.add_argument("--threads", type=int, metavar="N", help="by default one for each core, up to 32")


def compute_of(arguments: argparse.Namespace) -> Compute:
    return Compute(arguments.device, arguments.precision, arguments.threads)


def with_progress(job: Job[T]) -> T:
    """Run a job under one bar for each of its phases. A log file gets a line for each instead."""
    label, bar = "", None

    def show(progress: Progress) -> None:
        nonlocal label, bar
        if progress.label != label:
            label = progress.label
            if bar is not None:
                bar.close()
            bar = _start(progress)
        if bar is not None:
            bar.update(progress.done - bar.n)

    try:
        return finish(job, show)
    finally:
        if bar is not None:
            bar.close()


def _start(progress: Progress) -> Any:
    if not sys.stderr.isatty():
        with suppress(OSError):  # A log on a full disk must not end the work.
            print(progress.label, file=sys.stderr)
        return None
    from tqdm import tqdm

    unit = "B" if progress.in_bytes else "step"
    total = progress.total or None
    return tqdm(desc=progress.label, total=total, initial=progress.done, unit=unit, unit_scale=unit == "B", leave=False)
