"""Says what a mesh lacks to be one person."""

import numpy as np

from ....motion.rotations import Array
from .sketch import Sketch
from .volume import Volume

_FAR_FROM_BODY = 0.3  # In heights, from the nearest bone.
_MOST_ELSEWHERE = 0.22  # The share of the flesh that may lie so far away: a pack, wings or a tail.


def lack(volume: Volume, sketch: Sketch) -> str:
    """The cause for a refusal, or nothing."""
    missing = [name for name, found in (("arms", sketch.arms), ("legs", sketch.legs)) if len(found) < 2]
    if missing:
        return f"no pair of {' and no pair of '.join(missing)} was found"
    arms, legs = np.array([*sketch.arms.values()]), np.array([*sketch.legs.values()])
    shoulders, hips = arms[:, 0].mean(0), legs[:, 0].mean(0)
    trunk = volume.thickness(*np.linspace(hips, shoulders, 12)[2:].T)
    if shoulders[1] - hips[1] < 0.1 or (trunk == 0).mean() > 0.25:
        return "no trunk was found between the arms and the legs"
    above = volume.thickness(shoulders[0], np.linspace(shoulders[1] + 0.07, shoulders[1] + 0.12, 5))
    if above.max() < 0.015:
        return "no head was found above the arms"
    lengths = np.linalg.norm(np.diff(arms, axis=1), axis=2).sum(1)
    if lengths.min() < max(0.5 * lengths.max(), 0.4 * (shoulders[1] - hips[1])):
        return "no pair of arms was found"
    if _share_elsewhere(volume, [*arms, *legs, np.array([hips, shoulders, (shoulders[0], 0.9)])]) > _MOST_ELSEWHERE:
        return "much of it belongs to no upright body, as with an animal on four legs or a second figure"
    return ""


def _share_elsewhere(volume: Volume, lines: list[Array]) -> float:
    chest = volume.behind(lines[-1][1])
    joints = [np.array([volume.behind(place, chest[2]) for place in line]) for line in lines]
    bones = np.concatenate([np.linspace(line[:-1], line[1:], 4).reshape(-1, 3) for line in joints])
    flesh = volume.voxels.centres(volume.voxels.depth > volume.voxels.size)
    flesh = flesh[:: 1 + len(flesh) // 3000]
    apart = np.linalg.norm(flesh[:, None] - bones, axis=2).min(1)
    return float((apart > _FAR_FROM_BODY).mean()) if len(flesh) else 0.0
