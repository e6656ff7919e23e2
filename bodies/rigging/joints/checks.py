"""Says what a mesh lacks to be one person."""

import numpy as np

from ....motion.rotations import Array
from .layout import BodyJoints
from .limbs import feet_lead
from .orientation import SYMMETRIC
from .sketch import SIGNS, Sketch, crotch_of
from .volume import Volume

_DEEPEST = 0.7  # In heights, from front to back, without what is thin.
_MOST_STOOP = 0.5  # How far the head may be ahead of the hips, for its height above them.
_FEW_DOUBTS = 4
_SHORTEST_TRUNK = 0.07  # In heights, from the hips to the shoulders.
_FAR_FROM_BODY = 0.3  # In heights, from the nearest bone.
_MOST_ELSEWHERE = 0.22  # The share of the flesh that may lie so far away: a pack, wings or a tail.


def lack_of_trunk(volume: Volume) -> str:
    """The cause for a refusal that is plain before any limb is looked for, or nothing."""
    depths = _flesh(volume)[:, 2]
    if len(depths) and np.ptp(np.percentile(depths, [3, 97])) > _DEEPEST:
        return "no upright trunk was found, since it is as deep as a box, an animal or two figures"
    return ""


def lack(volume: Volume, sketch: Sketch) -> str:
    """The cause for a refusal that a sketch shows, or nothing."""
    if len(sketch.legs) < 2 and crotch_of(volume) > 0.75:
        return "no trunk was found in its middle, as if there were two figures or none"
    missing = [name for name, found in (("arms", sketch.arms), ("legs", sketch.legs)) if len(found) < 2]
    if sketch.has_hidden_arms and abs(feet_lead(volume, sketch.legs)) < 0.03:
        missing = ["arms"]
    if missing:
        return f"no pair of {' and no pair of '.join(missing)} was found"
    arms, legs = np.array([*sketch.arms.values()]), np.array([*sketch.legs.values()])
    shoulders, hips = arms[:, 0].mean(0), legs[:, 0].mean(0)
    trunk = volume.thickness(*np.linspace(hips, shoulders, 12)[2:].T)
    if shoulders[1] - hips[1] < _SHORTEST_TRUNK or (trunk == 0).mean() > 0.25:
        return "no trunk was found between the arms and the legs"
    above = volume.thickness(shoulders[0], np.linspace(shoulders[1] + 0.07, shoulders[1] + 0.12, 5))
    if above.max() < 0.015:
        return "no head was found above the arms"
    lengths = np.linalg.norm(np.diff(arms, axis=1), axis=2).sum(1)
    if lengths.min() < max(0.5 * lengths.max(), 0.4 * (shoulders[1] - hips[1])):
        return "no pair of arms was found"
    if _share_elsewhere(volume, [*arms, *legs, np.array([hips, shoulders, (shoulders[0], 0.9)])]) > _MOST_ELSEWHERE:
        return "much of it is far from any trunk or limb, as if there were two figures"
    return ""


def lack_in(volume: Volume, sketch: Sketch, joints: BodyJoints, is_usual_way_up: bool) -> str:
    """The same for finished joints that the pose network has not vouched for. A star or a spider has limbs too."""
    heads = joints.heads
    spine = heads["head"] - heads["hips"]
    if abs(spine[2]) > _MOST_STOOP * spine[1] or not volume.depth(np.array([heads["hips"], heads["spine.3"]])).all():
        return "no upright trunk was found"
    has_fingers = any(role.endswith("index.1") for role in heads)
    ys = np.arange(heads["left.upper_arm"][1], 1, volume.voxels.size)
    radii = volume.thickness(heads["head"][0], ys)
    has_neck = (radii > 1.1 * np.minimum.accumulate(radii) + volume.voxels.size / 2).any()
    if sketch.has_hidden_legs:
        stands = is_usual_way_up and volume.upright.symmetry > SYMMETRIC
        has_arms = not any(role.endswith("arm") for role in joints.doubts)
        return "" if has_fingers or (has_neck and has_arms and stands) else "no pair of legs was found"
    feet = [np.linalg.norm((joints.tips[f"{side}.toe"] - heads[f"{side}.foot"])[::2]) for side in SIGNS]
    has_feet = "left.toe" not in joints.doubts and min(feet) > 1.5 * volume.depth(heads["left.foot"])
    if sketch.has_hidden_arms:
        return "" if has_neck and has_feet else "no pair of arms was found"
    if not (has_neck or has_feet or has_fingers):
        return "no neck, no feet and no fingers were found"
    is_sure = len(joints.doubts) <= _FEW_DOUBTS
    signs = [has_neck, has_feet, has_fingers, is_sure, is_usual_way_up, volume.footing > 0]
    return "" if np.count_nonzero(signs) >= len(signs) / 2 else "no clear arms and legs were found"


def _flesh(volume: Volume) -> Array:
    """Some points [n, 3] within all that is thicker than a cape."""
    flesh = volume.voxels.centres(volume.voxels.depth > volume.voxels.size)
    return flesh[:: 1 + len(flesh) // 3000]


def _share_elsewhere(volume: Volume, lines: list[Array]) -> float:
    chest = volume.behind(lines[-1][1])
    joints = [np.array([volume.behind(place, chest[2]) for place in line]) for line in lines]
    bones = np.concatenate([np.linspace(line[:-1], line[1:], 4).reshape(-1, 3) for line in joints])
    flesh = _flesh(volume)
    apart = np.linalg.norm(flesh[:, None] - bones, axis=2).min(1)
    return float((apart > _FAR_FROM_BODY).mean()) if len(flesh) else 0.0
