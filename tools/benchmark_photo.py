"""Times the draft from a photo's file to a posed rig in the scene, through the operator.

    python -m kinemime.tools.benchmark_photo PHOTO [--rig CHARACTER.fbx]

Each run gets a copy of the photo with one pixel changed, so that nothing of an earlier run's answer is kept. The first
run also imports the code and loads the networks.
"""

import argparse
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import bpy
from PIL import Image

from .. import register
from ..scene.files import importing


def seconds(photo: Path, character: Path | None, threads: int) -> tuple[float, float]:
    """To pose a new body or the character, and to solve it again after a wrist is dragged."""
    rig = importing.open_armature(character).name if character else ""
    if not character:
        importing.start_empty(24)
    times = [time.perf_counter()]
    bpy.ops.kinemime.photo(filepath=str(photo), model="draft", rig=rig, threads=threads)
    bpy.context.view_layer.update()
    times.append(time.perf_counter())
    width, height = bpy.context.scene.kinemime_photo.camera.data.kinemime_photo.size
    bpy.ops.kinemime.photo_solve(joint="left_wrist", pixel=(0.6 * width, 0.3 * height))
    bpy.context.view_layer.update()
    return times[1] - times[0], time.perf_counter() - times[1]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", type=Path)
    parser.add_argument("--rig", type=Path)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--threads", type=int, default=2)
    arguments = parser.parse_args()
    register()
    image, runs = Image.open(arguments.photo).convert("RGB"), []
    with tempfile.TemporaryDirectory() as folder:
        for run in range(arguments.runs + 1):
            image.putpixel((0, 0), (25 * run % 256,) * 3)
            image.save(copy := Path(folder, f"photo{arguments.photo.suffix}"), quality=95)
            runs.append(seconds(copy, arguments.rig, arguments.threads))
    posing, solving = map(statistics.median, zip(*runs[1:], strict=True))
    print(f"{image.width} x {image.height} pixels, {arguments.threads} threads, median of {arguments.runs}")
    print(f"photo to posed rig: {posing:.2f} s (the first time: {runs[0][0]:.2f} s); a dragged joint: {solving:.2f} s")
    sys.stdout.flush()
    os._exit(0)  # bpy can hang while Python shuts down.


if __name__ == "__main__":
    main()
