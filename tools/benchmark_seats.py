"""Measures sitting on chairs, benches, stools and steps: the table of docs/internals/benchmarks.md.

python -m kinemime.tools.benchmark_seats CACHE [CHARACTER ...]

CACHE is that of `benchmark_scene`. Each case puts a seat somewhere near the character, turned at random, and the
starter generates a take that walks there, sits and stands up. The mesh is measured as Blender plays it.
"""

import os
import sys
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from bpy.types import Object

from .. import generate
from ..motion.clip import Clip, noted
from ..motion.rotations import Array
from ..scene.takes.play import play
from . import benchmark_ground, benchmark_scene
from .benchmark_scene import CHARACTERS, PlayedSkin, acceleration_ratio, add_boxes

Box = tuple[tuple[float, float, float], tuple[float, float, float]]
SEATED = (120, 150)  # Of the clip's frames.
_FRAMES, _CASES, _EVERY = 200, 3, 5


def _legs(half: float, top: float) -> list[Box]:
    return [((x - 0.02, y - 0.02, 0), (x + 0.02, y + 0.02, top)) for x in (-half, half) for y in (-half, half)]


# Each faces -Y, and its first box is what is sat on.
SEATS: dict[str, list[Box]] = {
    "chair": [((-0.23, -0.22, 0.41), (0.23, 0.22, 0.45)), ((-0.23, 0.19, 0.45), (0.23, 0.23, 0.9)), *_legs(0.2, 0.41)],
    "bar stool": [((-0.18, -0.18, 0.73), (0.18, 0.18, 0.78)), *_legs(0.15, 0.73)],
    "step": [((-0.8, -0.3, 0), (0.8, 0.3, 0.18))],
    "armchair": [
        ((-0.3, -0.3, 0), (0.3, 0.3, 0.4)),
        ((-0.42, 0.25, 0), (0.42, 0.4, 0.85)),
        *(((x, -0.3, 0), (x + 0.12, 0.3, 0.6)) for x in (-0.42, 0.3)),
    ],
    "bench": [
        ((-0.8, -0.18, 0.44), (0.8, 0.18, 0.5)),
        *(((x, -0.15, 0), (x + 0.06, 0.15, 0.44)) for x in (-0.7, 0.64)),
    ],
    "stool": [((-0.17, -0.17, 0.58), (0.17, 0.17, 0.62)), *_legs(0.14, 0.58)],
    "box": [((-0.25, -0.25, 0), (0.25, 0.25, 0.32))],
}


def distances(seat: Object, boxes: list[Box], points: Array) -> Array:
    """[..., boxes]: from points of the scene to each box. Negative inside."""
    matrix, (low, high) = np.array(seat.matrix_world.inverted()), np.transpose(boxes, (1, 0, 2))
    beyond = np.abs((points @ matrix[:3, :3].T + matrix[:3, 3])[..., None, :] - (low + high) / 2) - (high - low) / 2
    return np.linalg.norm(beyond.clip(min=0), axis=-1) + beyond.max(-1).clip(max=0)


def add_seat(skin: PlayedSkin, kind: str, seed: int) -> Object:
    random, seat = np.random.default_rng(seed), add_boxes("Seat", SEATS[kind])
    joints, angle = skin.joints([1])[0], random.uniform(-1, 1)
    far = random.uniform(1.5, 2.2) * min(np.ptp(joints[:, 2]) / 1.5, 1)
    seat.location = far * np.sin(angle), -far * np.cos(angle), skin.vertices()[:, 2].min()
    seat.rotation_euler.z = angle + np.pi + random.uniform(-1.7, 1.7)
    bpy.context.view_layer.update()
    return seat


def generated(armature: Object, seed: int) -> Clip:
    prompts = ["a person walks forward", "a person sits down", "a person stands up"]
    options: dict[str, Any] = {"model": "starter", "frames": [84, 66, _FRAMES - 150], "seed": seed, "quick": True}
    return generate(prompts, rig=armature, seat="Seat", seat_range=SEATED, threads=1, **options)


def measured(skin: PlayedSkin, seat: Object, kind: str, clip: Clip) -> tuple[list[float], tuple[str, ...]]:
    """In cm: the gap while seated, the depth then and on the way down and up; the slide, and the acceleration."""
    frames, parts, floor = range(1, clip.frames + 1), skin.parts(), seat.location.z
    is_seat = np.array([part in ("hips", "spine.1", "left.thigh", "right.thigh") for part in parts])
    is_body = is_seat | np.array([part.startswith("spine") or part.endswith(("shin", "foot", "toe")) for part in parts])
    rows = benchmark_ground.foot_rows(skin)
    play(skin.armature, noted(clip, on_rig=None), "hips")
    plain = skin.joints(frames)
    warnings = play(skin.armature, clip, "hips").report.warnings
    joints, some = skin.joints(frames), np.arange(SEATED[0] - 40, SEATED[1] + 40, _EVERY)
    vertices, is_seated = skin.play(some + 1)[0], (some >= SEATED[0]) & (some <= SEATED[1])
    gaps = 100 * np.array([distances(seat, SEATS[kind], each[is_body]) for each in vertices])
    (x, y, _), top = SEATS[kind][0]  # A thin board would hide how far the body sinks.
    gaps[:, is_seat[is_body], 0] = 100 * distances(seat, [((x, y, -1), top)], vertices[:, is_seat])[..., 0]
    above = gaps[is_seated][:, is_seat[is_body], 0].min(1).max()
    feet = vertices[:, rows]
    planted = (feet[..., 2].min(-1) < floor + 0.01) & clip.contacts.reshape(-1, 2, 2).any(-1)[some]
    slide = benchmark_ground.slide(feet, planted & is_seated[:, None]) / _EVERY if planted[is_seated].all() else 0.0
    return [max(above, 0), -gaps[is_seated].min(), -gaps.min(), slide, acceleration_ratio(joints, plain)], warnings


def main(cache: str, *chosen: str) -> None:
    results = []
    for name in chosen or CHARACTERS:
        for seed in range(_CASES * CHARACTERS.index(name), _CASES * (CHARACTERS.index(name) + 1)):
            skin, kind = PlayedSkin(benchmark_scene.load(Path(cache), name)), list(SEATS)[seed % len(SEATS)]
            seat = add_seat(skin, kind, seed)
            figures, warnings = measured(skin, seat, kind, generated(skin.armature, seed))
            results.append(figures)
            print(f"    {name}, {kind}", np.round(figures, 2), *warnings, flush=True)
    print("| Cases | Above, cm | Inside, cm | Inside on the way, cm | Slide, cm/s | Acceleration |")
    print(f"| {len(results)} |", *(f"{np.median(x):.1f} ({x.max():.1f}) |" for x in np.transpose(results)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # The bpy module can hang while Python shuts down.
