"""Measures how deep forearms and hands are inside the body, on meshes as Blender plays them.

python -m kinemime.tools.benchmark_collisions CACHE CLIP [CLIP ...] [--characters NAME ...] [--step N]

CACHE holds the characters of `benchmark_scene`.
"""

import argparse
import os
import time
from itertools import product
from pathlib import Path

import bpy
import numpy as np
from mathutils import Vector
from mathutils.bvhtree import BVHTree

from .. import animate, edit
from ..motion.rotations import Array
from . import benchmark_scene
from .benchmark_scene import PlayedSkin

_WAYS = [Vector(way).normalized() for way in product((-1, 0, 1), repeat=3) if any(way)]
_FAR, _MOST_POINTS = 5.0, 250


class ArmDepths:
    """A point is as deep as its shortest way past the body's outermost skin, of 26 straight ways."""

    def __init__(self, skin: PlayedSkin) -> None:
        parts, faces = skin.parts(), skin.faces()
        is_body = np.array(
            [part.startswith(("hips", "spine", "neck", "head")) or part.endswith(("thigh", "shin")) for part in parts]
        )
        is_arm = np.array([part.endswith(("forearm", "hand", "palm")) or part.count(".") == 2 for part in parts])
        counts = [len(item.evaluated_get(bpy.context.evaluated_depsgraph_get()).data.vertices) for item in skin.meshes]
        arm = np.flatnonzero(is_arm & np.repeat([not item.parent_bone for item in skin.meshes], counts))  # No swords.
        self._arm = np.random.default_rng(0).permutation(arm)[:_MOST_POINTS]
        self._faces = faces[is_body[faces].all(1)].tolist()

    def deepest(self, vertices: Array) -> float:
        body, found = BVHTree.FromPolygons(vertices.tolist(), self._faces), 0.0
        for point in map(Vector, vertices[self._arm]):
            depth = _FAR
            for way in _WAYS:
                distance = body.ray_cast(point + _FAR * way, -way, _FAR)[3]
                if (depth := min(depth, 0 if distance is None else _FAR - distance)) <= found:
                    break
            found = max(found, depth)
        return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cache", type=Path)
    parser.add_argument("clips", type=Path, nargs="+")
    parser.add_argument("--characters", nargs="+", default=benchmark_scene.CHARACTERS)
    parser.add_argument("--step", type=int, default=4, help="Measure the depth in one frame of this many")
    arguments = parser.parse_args()
    print("character, clip: deepest cm without and with, acceleration ratio, furthest move in cm, added seconds")
    for name in arguments.characters:
        armature = benchmark_scene.load(arguments.cache, name)
        depths = ArmDepths(skin := PlayedSkin(armature))
        for path in arguments.clips:
            deepest, joints, seconds = [], [], []
            for collisions in (False, True):
                clip, started = edit(path, collisions=collisions), time.process_time()
                animate(armature, clip)
                seconds.append(time.process_time() - started)
                frames = range(1, clip.frames + 1)
                deepest.append(100 * max(map(depths.deepest, skin.play(frames[:: arguments.step])[0])))
                joints.append(skin.joints(frames))
            ratio, added = benchmark_scene.acceleration_ratio(*joints[::-1]), seconds[1] - seconds[0]
            moved = 100 * np.linalg.norm(joints[1] - joints[0], axis=-1).max()
            print(
                f"{name}, {path.stem}: {deepest[0]:.1f} {deepest[1]:.1f}, {ratio:.2f}, {moved:.1f}, {added:.2f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
    os._exit(0)  # The bpy module can hang while Python shuts down.
