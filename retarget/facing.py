"""Tells a body's front from its back, and so its left from its right.

Sides are often named as a viewer sees them, and a mirrored rig has them the wrong way round. So names only break ties.
"""

from collections.abc import Mapping

import numpy as np

from ..motion.rotations import Array, unit
from .figure import HumanoidRig
from .rig import FORWARD, Rig
from .roles.anatomy import SIDES
from .roles.names import hints

# The weight of each clue, for one side. Well bent knees and the names outweigh a mesh, which may be misplaced.
_TOES, _MESH, _FOOT_BONE, _KNEE, _ELBOW, _NAME = 3.0, 1.8, 1.2, 1.6, 0.15, 0.2
_CLEAR = 2.0


def looks_right(rig: Rig, bones: Mapping[str, int], up: Array) -> bool:
    """Whether these roles more likely have the sides right than wrong."""
    forward = unit(np.cross(rig.heads[bones["left.thigh"]] - rig.heads[bones["right.thigh"]], up))
    votes = sum(_of_shape(rig, bones, up, forward)) + 0.2 * float(forward @ FORWARD)
    for side, other in (SIDES, SIDES[::-1]):
        for said in (hints(rig.names[bones[f"{side}.{part}"]]) for part in ("thigh", "upper_arm")):
            votes += _NAME * ((side in said) - (other in said))
    return votes > 0


def is_reversed(figure: HumanoidRig) -> bool:
    """Whether the roles surely make the body go backwards. Knees alone cannot tell: a bird's point backwards."""
    feet, bends = _votes(figure)
    return max(feet, feet + bends) < -_CLEAR


def moves_reversed(figure: HumanoidRig, joints: Array) -> bool:
    """Whether the knees only bend backwards in a motion [frames, bones, 3], where the feet show no front."""
    if len(figure.sides_with("thigh", "shin", "foot")) < 2 or _votes(figure)[0] > _CLEAR:
        return False
    hips, knees, ankles = (
        joints[:, [figure.bones[f"{side}.{part}"] for side in SIDES]] for part in ("thigh", "shin", "foot")
    )
    bends = (np.cross(unit(knees - hips), unit(ankles - knees)) * unit(hips[:, :1] - hips[:, 1:])).sum(-1)
    return bool(bends.min() < -0.5 and bends.max() < 0.25)


def _votes(figure: HumanoidRig) -> tuple[float, float]:
    if len(figure.sides_with("thigh", "shin")) < 2:
        return 0.0, 0.0
    return _of_shape(figure.rig, figure.bones, figure.to_stage[1], figure.to_stage[2])


def _of_shape(rig: Rig, bones: Mapping[str, int], up: Array, forward: Array) -> tuple[float, float]:
    """The vote of the feet, and that of the knees and elbows. Positive if the body faces `forward`."""
    feet = bends = 0.0
    for side in SIDES:
        thigh, shin, foot, arm, forearm, hand = (
            bones.get(f"{side}.{part}", -1) for part in ("thigh", "shin", "foot", "upper_arm", "forearm", "hand")
        )
        leg = _joints(rig, thigh, shin, foot)
        length = float(np.linalg.norm(np.diff(leg, axis=0), axis=-1).sum()) or 1.0
        knee = float(_bulge(leg) @ forward) / length
        bends += _KNEE * float(np.interp(knee, [-0.06, -0.02, 0.02, 0.06], [-1, -0.5, 0.5, 1]))
        if min(arm, forearm) >= 0:
            elbow = float(_bulge(_joints(rig, arm, forearm, hand)) @ forward) / length
            bends -= _ELBOW * float(np.clip(elbow / 0.03, -1, 1))
        if foot >= 0:
            feet += _TOES * _overhang((rig.heads[[foot, *rig.below(foot)]] - leg[2]) @ forward / length)
            aims = unit(rig.tails[[thigh, shin, foot]] - rig.heads[[thigh, shin, foot]])
            if (aims[:2] * unit(np.diff(leg, axis=0))).sum(-1).min() > 0.95:  # Bones from a game may point anywhere.
                feet += _FOOT_BONE * np.clip((aims[2] - aims[1] * (aims[1] @ aims[2])) @ forward / 0.5, -1, 1)
        points = (rig.skin.of_leg(rig, shin, foot, -1)[0] - leg[2]) / length
        if len(points):
            feet += _MESH * _overhang(points[points @ up < (points @ up).min() + 0.06] @ forward)
    return float(feet), float(bends)


def _joints(rig: Rig, upper: int, lower: int, end: int) -> Array:
    return np.array([rig.heads[upper], rig.heads[lower], rig.heads[end] if end >= 0 else rig.tails[lower]])


def _bulge(joints: Array) -> Array:
    """From the straight line between a limb's ends to its middle joint."""
    line, upper = unit(joints[2] - joints[0]), joints[1] - joints[0]
    return upper - line * (upper @ line)


def _overhang(ahead: Array) -> float:
    """From -1 to 1: how much further a foot reaches in front of its ankle than behind it."""
    return float(np.clip((ahead.max() + ahead.min()) / 0.08, -1, 1))
