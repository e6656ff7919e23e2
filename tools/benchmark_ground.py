"""Measures walks over slopes, stairs, kerbs and rough ground: the table of docs/internals/benchmarks.md.

python -m kinemime.tools.benchmark_ground CACHE CLIPS [KIND ...] [CHARACTER ...]

CACHE is that of `benchmark_scene`, and CLIPS a folder with Kimodo's example clips. Each case lays a ground of a random
size and direction across a clip's way. The character's mesh is measured as Blender plays it, against Blender's own
search of the ground's triangles.
"""

import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from mathutils.bvhtree import BVHTree

from .. import edit
from ..motion import formats
from ..motion.clip import Clip
from ..motion.rotations import Array
from ..scene.takes.play import play
from . import benchmark_scene
from .benchmark_scene import CHARACTERS, FPS, PlayedSkin, acceleration_ratio, add_mesh

KINDS = ("slope", "stairs", "kerb", "rough")
CLIPS = ("soma_walk_path", "smplx_walk", "soma_walk_then_sneak", "soma_zombie", "soma_walk_back_point")
_CASES, _FRAMES, _FOOT_POINTS = 3, 120, 120
_HEADS = "Planted sole, cm | Inside, cm | Slide, cm/s | Acceleration"


def sheet(along: Array, across: Array, height: Callable[[Array, Array], Array]) -> tuple[Array, Array]:
    """The vertices and the faces of a grid."""
    x, y = np.meshgrid(along, across, indexing="ij")
    first = (np.arange(len(along) - 1)[:, None] * len(across) + np.arange(len(across) - 1)).ravel()
    faces = first[:, None] + [0, len(across), len(across) + 1, 1]
    return np.stack([x, y, height(x, y)], -1).reshape(-1, 3), faces


def shape(kind: str, length: float, random: np.random.Generator, fine: int = 200) -> tuple[Array, Array]:
    """Along X, for a walk of this length from the origin."""
    sign, start, wide = random.choice([1, -1]), random.uniform(0.15, 0.35) * length, np.array([-20.0, 20])
    if kind == "rough":
        waves, phases = random.normal(0, 1.6, (2, 8)), random.uniform(0, 7, 8)
        grid = np.linspace(-2, length + 2, fine), np.linspace(-length / 2 - 2, length / 2 + 2, fine)
        return sheet(*grid, lambda x, y: 0.04 * np.sin(np.stack([x, y], -1) @ waves + phases).sum(-1))
    if kind == "slope":
        along = np.array([0, length])
        xs, zs = start + along, along * np.tan(np.radians(random.choice([10, 20, 30])))
    else:
        count, rise = (random.integers(3, 9), random.choice([0.15, 0.18, 0.2])) if kind == "stairs" else (1, 0.14)
        xs = np.repeat(start + random.uniform(0.28, 0.34) * np.arange(count), 2)
        zs = rise * np.repeat(np.arange(count + 1), 2)[1:-1]
    return sheet(np.r_[-20, xs, 40], wide, lambda x, y: sign * np.r_[0, zs, zs[-1]][:, None] + 0 * y)


def add_ground(kind: str, way: Array, floor: float, random: np.random.Generator, fine: int = 200) -> Object:
    """`way` [frames, 3] is the hips'."""
    far = way[np.linalg.norm(way - way[0], axis=-1).argmax()] - way[0]
    ground = add_mesh("Ground", *shape(kind, float(np.hypot(*far[:2])), random, fine))
    ground.location = *way[0, :2], floor
    ground.rotation_euler.z = np.arctan2(far[1], far[0]) + random.uniform(-1, 1) * (0.25 if kind == "stairs" else 0.6)
    bpy.context.view_layer.update()
    return ground


def tree_of(item: Object) -> BVHTree:
    corners = [item.matrix_world @ vertex.co for vertex in item.data.vertices]
    return BVHTree.FromPolygons(corners, [face.vertices[:] for face in item.data.polygons])


def gaps(tree: BVHTree, points: Array) -> Array:
    """How far points [..., 3] are from a ground with no overhang. Negative under it."""
    found = []
    for point in points.reshape(-1, 3).tolist():
        is_under = tree.ray_cast(point, (0, 0, 1))[0] is not None
        found.append(tree.find_nearest(point)[3] * (-1 if is_under else 1))
    return np.reshape(found, points.shape[:-1])


def foot_rows(skin: PlayedSkin) -> Array:
    """[2, n]: vertices of each foot, most of them of its lower half."""
    parts, heights, random = skin.parts(), skin.vertices()[:, 2], np.random.default_rng(0)
    feet = [np.flatnonzero(np.isin(parts, (f"{side}.foot", f"{side}.toe"))) for side in ("left", "right")]
    chances = [1 + 3 * (heights[rows] < np.median(heights[rows])) for rows in feet]
    count = min(_FOOT_POINTS, *map(len, feet))
    return np.array([random.choice(rows, count, False, p / p.sum()) for rows, p in zip(feet, chances, strict=True)])


def slide(feet: Array, planted: Array) -> float:
    """The mean speed in cm/s of the stillest part of each planted foot [frames, 2, points, 3] along the floor."""
    speeds = np.percentile(np.linalg.norm(np.diff(feet[..., :2], axis=0), axis=-1), 10, axis=-1)
    return 100 * FPS * float(speeds[planted[1:] & planted[:-1]].mean())


def cases(armature: Object, clip: Clip, kinds: list[str], seed: int) -> dict[str, list[float]]:
    skin, frames, found = PlayedSkin(armature), range(1, clip.frames + 1), {}
    rows, planted = foot_rows(skin), clip.contacts.reshape(-1, 2, 2).any(-1)
    floor = float(skin.vertices()[:, 2].min())
    play(armature, clip, "hips")
    plain = skin.joints(frames)
    for kind in kinds:
        random = np.random.default_rng([seed, KINDS.index(kind)])
        ground = add_ground(kind, plain[:, 0], floor, random)
        warnings = play(armature, edit(clip, rig=armature, ground="Ground"), "hips").report.warnings
        feet, joints = skin.play(frames, rows)
        least = 100 * gaps(tree_of(ground), feet).min(-1)
        found[kind] = [least[planted].max(), -least.min(), slide(feet, planted), acceleration_ratio(joints, plain)]
        print(f"    {seed} {kind}", np.round(found[kind], 2), *warnings, flush=True)
        bpy.data.objects.remove(ground)
    return found


def added_seconds(armature: Object, clip: Clip) -> float:
    """Of the processor, for a ground of a million triangles that are all near the way."""
    play(armature, clip, "hips")
    way = PlayedSkin(armature).joints(range(1, clip.frames + 1))[:, 0]
    add_ground("rough", way, 0.0, np.random.default_rng(0), 708)
    times = []
    for each in (clip, edit(clip, rig=armature, ground="Ground")):
        started = time.process_time()
        play(armature, each, "hips")
        times.append(time.process_time() - started)
    return times[1] - times[0]


def main(cache: str, folder: str, *chosen: str) -> None:
    clips = [formats.read(Path(folder, f"{name}.npz")) for name in CLIPS]
    kinds, results = [kind for kind in KINDS if kind in chosen] or list(KINDS), []
    for name in [name for name in CHARACTERS if name in chosen] or CHARACTERS:
        print(name)
        for seed in _CASES * CHARACTERS.index(name) + np.arange(_CASES):
            armature = benchmark_scene.load(Path(cache), name)
            results.append(cases(armature, clips[seed % len(clips)][:_FRAMES], kinds, seed))
    print(f"| Ground | Cases | {_HEADS} |")
    for kind in kinds:
        columns = np.transpose([each[kind] for each in results])
        print(f"| {kind} | {len(results)} |", *(f"{np.median(each):.1f} ({each.max():.1f}) |" for each in columns))
    if not chosen:
        seconds = added_seconds(benchmark_scene.load(Path(cache), "thin"), clips[0])
        print(f"A million triangles add {seconds:.1f} s to {clips[0].seconds:.0f} s of motion.")
    sys.stdout.flush()


if __name__ == "__main__":
    main(*sys.argv[1:])
    os._exit(0)  # The bpy module can hang while Python shuts down.
