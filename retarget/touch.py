"""Keeps two hands together where the source's touch, whatever the body's shoulders and arms measure."""

import numpy as np

from ..motion.rotations import Array, unit
from . import fitting
from .curves import cover
from .figure import HumanoidRig
from .pose import Pose
from .roles.anatomy import SIDES
from .source import HUMAN_LEG, SourceMotion

_TOUCHING, _APART = 0.12, 0.2  # m between a person's knuckles.
_EASE = 0.1  # s
_MOST_TURN = 7.5  # Degrees, on average over the clip. Beyond that, the arms no longer read as the clip's.


def keep(pose: Pose, source: SourceMotion, figure: HumanoidRig, arm_spacing: float) -> None:
    if any(len(each.sides_with("upper_arm", "forearm", "hand")) < 2 for each in (figure, source.figure)):
        return
    theirs, ours = ([_to_knuckles(each, side) for side in SIDES] for each in (source.figure, figure))
    left, right = (source.position(f"{s}.hand") + source.hand_turn(s) @ theirs[n] for n, s in enumerate(SIDES))
    distances = np.linalg.norm(left - right, axis=-1) * HUMAN_LEG / source.figure.leg_length
    if distances.min() >= _APART:
        return
    shares = cover(np.interp(distances, [_TOUCHING, _APART], [1, 0]), _EASE * source.fps)
    wanted = (left - right) * np.linalg.norm(ours) / max(float(np.linalg.norm(theirs)), 1e-9)
    roles = [f"{side}.hand" for side in SIDES]
    wrists = [fitting.tip(pose, figure, role) for role in roles]
    left, right = (wrists[n] + pose.turn(figure.bones[role]) @ ours[n] for n, role in enumerate(roles))
    half = shares[:, None] * (wanted - (left - right)) / 2
    turns, before = dict(pose.turns), _directions(pose, figure)
    most = np.radians(_MOST_TURN + abs(arm_spacing))
    for _ in range(4):
        pose.turns = dict(turns)
        fitting.reach_all(pose, figure, dict(zip(roles, (wrists[0] + half, wrists[1] - half), strict=True)))
        turned = np.arccos((before * _directions(pose, figure)).sum(-1).mean(-1).min().clip(-1, 1))
        if turned <= most:
            break
        half *= 0.98 * most / turned


def _directions(pose: Pose, figure: HumanoidRig) -> Array:
    """[4, frames, 3], of the upper arms and the forearms."""
    roles = [f"{side}.{part}" for side in SIDES for part in ("upper_arm", "forearm")]
    return np.array([pose.turn(figure.bones[role]) @ unit(figure.segment(role)) for role in roles])


def _to_knuckles(figure: HumanoidRig, side: str) -> Array:
    """From the wrist, at rest. A hand without fingers gets a person's for its forearm."""
    knuckles = [figure.point(role) for finger in ("index", "middle") if figure.has(role := f"{side}.{finger}.1")]
    length = 0.35 * np.linalg.norm(figure.segment(f"{side}.forearm"))
    if knuckles:
        length = np.linalg.norm(knuckles[-1] - figure.point(f"{side}.hand"))
    return length * figure.hand_axes(side)[:, 0]
