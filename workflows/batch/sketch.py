"""A clip as a figure of a few rods, small enough that a page can hold a thousand. The gallery's script draws it."""

import base64
from typing import Any

import numpy as np

from ...bodies import figures
from ...bodies.mannequin.anatomy import Anatomy, known
from ...motion.clip import Clip
from ...motion.rotations import Array, unit

_FPS, _MOST_FRAMES, _MOST_JOINTS = 15, 450, 80
_TRUNK, _LEFT_ARM, _RIGHT_ARM = 0, 1, 3  # Each leg comes after its arm.
Rod = tuple[int, int, int, int]  # Two points, the radius in millimetres, and the part of the body.


def sketch(clip: Clip) -> dict[str, Any]:
    """`points` are int16 [frames, points, 3]: the path over the floor in cm, then the rest from there in mm."""
    anatomy = known(clip.skeleton)
    if not anatomy:
        clip, anatomy = figures.fitted(clip)
    stride = max(round(clip.fps / _FPS), -(-clip.frames // _MOST_FRAMES), 1)
    joints, heading = clip.positions[::stride], 0.0
    if anatomy:
        points, rods = _figure(joints, clip.world_rotations[::stride], anatomy)
        x, _, z = unit(joints[:, anatomy.left.hip] - joints[:, anatomy.right.hip]).mean(0)
        heading = float(np.arctan2(-z, x))
    else:
        points, parents = joints[:, :_MOST_JOINTS], clip.skeleton.parents[:_MOST_JOINTS]
        rods = [(1 + max(parent, 0), 1 + joint, 20, _TRUNK) for joint, parent in enumerate(parents)]
    way = joints[:, :1] * [1, 0, 1]
    packed = np.concatenate([100 * (way - way[0]), 1000 * (points - way)], 1).round().clip(-32767, 32767)
    return {
        "fps": round(clip.fps / stride, 3),
        "frames": len(packed),
        "heading": round(heading, 2),
        "rods": rods,
        "points": base64.b64encode(packed.astype("<i2").tobytes()).decode(),
    }


def _figure(joints: Array, turns: Array, anatomy: Anatomy) -> tuple[Array, list[Rod]]:
    left, right = anatomy.left, anatomy.right
    pelvis, chest = joints[:, [left.hip, right.hip]].mean(1), joints[:, [left.shoulder, right.shoulder]].mean(1)
    up = unit(chest - pelvis)
    head = chest + 0.2 * up if anatomy.head is None else joints[:, anatomy.head] + 0.06 * turns[:, anatomy.head, :, 1]
    points = [pelvis + 0.07 * up, chest - 0.08 * up, head]
    rods = [(1, 2, 105, _TRUNK), (2, 3, 42, _TRUNK), (3, 3, 100, _TRUNK)]
    for side, arm in ((left, _LEFT_ARM), (right, _RIGHT_ARM)):
        n = len(points) + 1
        chosen = (side.shoulder, side.elbow, side.wrist, side.hip, side.knee, side.ankle, side.toe or side.ankle)
        points += [joints[:, joint] for joint in chosen]
        rods += [(2, n, 52, _TRUNK), (n, n + 1, 45, arm), (n + 1, n + 2, 37, arm)]
        rods += [(n + 3, n + 4, 68, arm + 1), (n + 4, n + 5, 50, arm + 1), (n + 5, n + 6, 38, arm + 1)]
    return np.stack(points, 1), rods
