"""BVH names neither its unit nor its up axis. These work both out from the body."""

from dataclasses import replace

import numpy as np

from ..clip import Clip, with_rotations
from ..rotations import Array

FROM_Z_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
END = "_End"  # An End Site becomes a joint with its parent's name and this.
_UNITS = (1.0, 0.01, 0.0254, 0.001, 0.1, 0.3048)  # Metres, centimetres, inches, millimetres, decimetres, feet.


def stand(clip: Clip) -> Clip:
    """Bring a clip in unknown axes and units to Y up, in metres, on y = 0."""
    if _rests_along_z(clip.skeleton.rest_positions):
        clip = turned(clip, FROM_Z_UP)
    clip = level(clip)
    # A rest pose may be folded up or lie along one axis, so the height in motion counts too.
    height = max(float(np.ptp(clip.skeleton.rest_positions[:, 1])), float(np.median(np.ptp(clip.positions[..., 1], 1))))
    scale = next((metres for metres in _UNITS if 0.9 <= height * metres <= 2.3), 1.7 / height if height else 1.0)
    clip = scaled(clip, scale)
    # Some programs point End Sites anywhere, through the floor too.
    joints = [joint for joint, name in enumerate(clip.skeleton.names) if not joint or not name.endswith(END)]
    lowest = float(np.percentile(clip.positions[:, joints, 1].min(1), 20))
    if -0.03 <= lowest <= 0.15:  # A joint lies a little above the sole.
        return clip
    lowest = max(float(np.percentile(clip.positions[..., 1].min(1), 20)), lowest - 0.08)
    return replace(clip, root_positions=clip.root_positions - [0, lowest - 0.02, 0])


def _rests_along_z(joints: Array) -> bool:
    """A body is taller than it is deep. Its span may be as large, but that is the axis along which it is symmetric."""
    extents = np.ptp(joints, axis=0)

    def lopsidedness(axis: int) -> float:
        mirrored = joints * np.where(np.arange(3) == axis, -1, 1)
        return float(np.linalg.norm(joints[:, None] - mirrored, axis=-1).min(1).mean() / extents[axis])

    across = min(np.flatnonzero(extents > 0.15 * extents.max()).tolist(), key=lopsidedness, default=0)
    return bool(across != 2 and extents[2] > extents[1 - across])


def turned(clip: Clip, turn: Array) -> Clip:
    """The same clip, rest pose and all, in other axes."""
    skeleton = replace(clip.skeleton, offsets=clip.skeleton.offsets @ turn.T)
    rotations, root = turn @ clip.rotations @ turn.T, clip.root_positions @ turn.T
    return replace(clip, skeleton=skeleton, rotations=rotations, root_positions=root)


def scaled(clip: Clip, scale: float) -> Clip:
    skeleton = replace(clip.skeleton, offsets=clip.skeleton.offsets * scale)
    return replace(clip, skeleton=skeleton, root_positions=clip.root_positions * scale)


def level(clip: Clip) -> Clip:
    """Turn the world, where the rest pose has Y up but the root's rotation stands the body along Z."""
    for turn in (FROM_Z_UP, FROM_Z_UP.T):
        if stands_along(turn[1], np.array([0, 1, 0]), clip):
            clip = with_rotations(clip, 0, turn @ clip.rotations[:, 0])
            return replace(clip, root_positions=clip.root_positions @ turn.T)
    return clip


def stands_along(up: Array, supposed_up: Array, clip: Clip) -> bool:
    """Tell a body that stands in other axes from one that lies or crawls, by where the floor would be."""
    if (clip.world_rotations[:, 0, :, 1] @ up).mean() < 0.7:
        return False
    off_floor, supposed = (np.abs((clip.positions @ axis).min(1)).mean() for axis in (up, supposed_up))
    return bool(off_floor < supposed)
