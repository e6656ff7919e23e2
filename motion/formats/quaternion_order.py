"""MuJoCo puts a quaternion's w first, and some data sets put it last. The right order is the one that obeys physics.

Read the wrong way, a robot that faces along X is upside down or turned round, so being upright proves nothing.
"""

import numpy as np

from ..clip import Clip, with_rotations
from ..rotations import Array
from ..skeleton import table
from ..splicing import part
from .parts import Unreadable

_OFF_FLOOR, _SLIDING, _TILT = 0.02, 0.1, np.radians(3)  # m, m/s and radians: about what real motion shows of each.
_CLEAR = 1.25  # One order must do this many times worse than the other, and more in a very short clip.
_TRUNK = 0.1  # m from a joint to the floor that the robot lies on.
_MOST_FRAMES = 2000


def chosen(clip: Clip, w_first: Array, w_last: Array, looks_like_ours: bool) -> Array:
    """Return one of these two readings of the root's rotations. If both fit, only Kinemime's own files are read."""
    first, last = _misfit(clip, w_first), _misfit(clip, w_last)
    if max(first, last) > (_CLEAR + 3 / clip.frames) * min(first, last) + 0.02:
        return w_first if first < last else w_last
    if looks_like_ours:
        return w_first
    raise Unreadable(
        "it does not name its columns, and the motion fits a quaternion with w first as well as one with w last. "
        "Name the root's in a first row: x,y,z,qw,qx,qy,qz (MuJoCo's order, and Kinemime's) or x,y,z,qx,qy,qz,qw"
    )


def _misfit(clip: Clip, root: Array) -> float:
    """How implausible the motion is. In real motion something rests on the floor, usually a flat foot."""
    starts = np.arange(0, max(clip.frames - 1, 1), clip.frames // _MOST_FRAMES + 1)
    ends = np.minimum(starts + 1, clip.frames - 1)
    now, then = (with_rotations(part(clip, frames), 0, root[frames]) for frames in (starts, ends))
    heights, feet = now.positions[..., 1], table("g1")["contact_joints"]
    lowest = heights.min(1, keepdims=True)
    speeds = np.linalg.norm(then.positions - now.positions, axis=-1) * clip.fps
    sliding = np.where(heights < lowest + 0.1, speeds, np.inf).min(1)
    tilt = np.arccos(now.world_rotations[:, feet, 1, 1].max(1).clip(-1, 1))
    stands = heights[:, 0] > 0.45  # The feet of a robot that lies or crawls point anywhere.
    off_floor = np.maximum(-lowest[:, 0], lowest[:, 0] - ~stands * _TRUNK).clip(min=0)
    return float(np.mean(off_floor / _OFF_FLOOR + sliding / _SLIDING + stands * tilt / _TILT))
