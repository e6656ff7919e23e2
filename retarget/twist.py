"""Spreads the roll of each limb over its twist bones, so that the skin does not collapse at one joint."""

from collections.abc import Collection

import numpy as np

from ..motion.rotations import Array, about, inverse, swing, twist_angles, unit
from .figure import HumanoidRig, outwards
from .pose import Pose
from .rig import UP
from .roles.anatomy import LIMBS, SIDES
from .roles.names import hints

_MOST = np.radians(130)


def share(pose: Pose, figure: HumanoidRig, given: Collection[int] = ()) -> None:
    """The `given` bones have the source's own motion, and keep it."""
    for side in SIDES:
        # Forearms come before upper arms, since their hinge is found from the upper arm's whole turn.
        for part, end in reversed(LIMBS.items()):
            role, following = f"{side}.{part}", f"{side}.{end}"
            is_free = figure.has(role, following) and figure.bones[role] not in figure.rig.links
            if is_free and (bones := _twist_bones(figure, role, following, given)):
                last = figure.bones[following]
                pose.turns[last] = pose.turn(last)
                if part in ("upper_arm", "thigh"):
                    _from_the_body(pose, figure, role, bones, outwards(side) if part == "upper_arm" else -UP)
                else:
                    _towards_the_end(pose, figure, role, bones, last)


def _twist_bones(figure: HumanoidRig, role: str, following: str, given: Collection[int]) -> dict[int, float]:
    """Return the free bones that lie on a segment, each with how far along it."""
    rig, limb, last = figure.rig, figure.bones[role], figure.bones[following]
    segment = figure.segment(role)
    length = float(np.linalg.norm(segment))
    found: dict[int, float] = {}
    for bone in np.flatnonzero(rig.holds[limb] & ~rig.holds[last])[1:].tolist() if length else ():
        said, offset = hints(rig.names[bone]), (figure.heads[bone] - figure.point(role)) / length
        along = float(offset @ segment / length)
        aside = np.linalg.norm(offset - along * segment / length)
        if bone in rig.links:  # The rig's own constraints twist it.
            continue
        if said & {"other", "end"} or bone in figure.bones.values() or bone in given:
            continue
        # A bone that carries the next joint must lie right on the line, or its twist would shift that joint.
        on_line = aside < (0.005 if rig.holds[bone, last] else 0.06)
        if on_line and (-0.01 if "twist" in said else 0.15) < along < 0.95:
            found[bone] = max(along, 0.0)
    return found


def _unwound(angles: Array) -> Array:
    """Keep an angle from jumping as it passes a half turn, and within what a joint can do."""
    angles = np.unwrap(angles)
    return (angles - 2 * np.pi * np.round(np.median(angles) / (2 * np.pi))).clip(-_MOST, _MOST)


def _from_the_body(pose: Pose, figure: HumanoidRig, role: str, bones: dict[int, float], neutral: Array) -> None:
    """At the shoulder and the hip the skin stays with the body, so the roll is taken back, most at the top.

    Roll is measured from the `neutral` direction, in the middle of the joint's range, where it is well defined.
    """
    limb, axis = figure.bones[role], unit(figure.segment(role))
    turn = pose.turn(limb)
    roll = _unwound(twist_angles(inverse(pose.turn(pose.parents[limb])) @ turn @ swing(neutral, axis), neutral))
    side, _, part = role.partition(".")
    carriers = [bone for bone in bones if figure.rig.holds[bone, figure.bones[f"{side}.{LIMBS[part]}"]]]
    if carriers:
        bones = bones | {limb: 0.0, carriers[-1]: 1.0}
    pose.turns |= {bone: turn @ about(axis, (along - 1) * roll) for bone, along in bones.items()}


def _towards_the_end(pose: Pose, figure: HumanoidRig, role: str, bones: dict[int, float], end: int) -> None:
    """The forearm and the shin keep to their hinges, and their twist bones follow the hand or the foot."""
    limb, axis = figure.bones[role], unit(figure.segment(role))
    turn = pose.turn(limb)
    if role.endswith("forearm"):
        turn = turn @ about(axis, -twist_angles(inverse(pose.turn(pose.parents[limb])) @ turn, axis))
        pose.turns[limb] = turn
    roll = _unwound(twist_angles(inverse(turn) @ pose.turn(end), axis))
    pose.turns |= {bone: turn @ about(axis, along * roll) for bone, along in bones.items()}
