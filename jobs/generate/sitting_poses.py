"""The key poses of sitting down, on a model's skeleton."""

from dataclasses import replace

import numpy as np

from ...motion.cleanup import hinges
from ...motion.cleanup.feet import FEET, at_rest
from ...motion.cleanup.limbs import limb
from ...motion.clip import Clip, with_rotations
from ...motion.constraints import LIMBS
from ...motion.rotations import Array, about
from ...motion.skeleton import Skeleton
from ...motion.splicing import UP, shifted, turned
from ...retarget import transfer

FEET_AHEAD, _OVER_SEAT = 0.42, 0.12  # Legs, of the hip joints.
_LEAN = 0.55  # Radians, half way down to an ordinary seat.
_FAMILIAR = (0.3, 0.65)  # The heights, in legs, of the seats that models know. The rig makes up the rest.


def posed(skeleton: Skeleton, feet: Array, heading: float, height: float, share: float) -> Clip:
    """A body before the seat, this share of the way down to it, with its hands beside or over its thighs.

    The place of its `feet` (x, z) and the seat's `height` are in legs.
    """
    rest, size, legs = at_rest(skeleton), transfer.leg_length(skeleton), [limb(skeleton, name) for name in FEET]
    drop = rest.positions[0, legs[0].top, 1] - (np.clip(height, *_FAMILIAR) + _OVER_SEAT) * size
    lean = _LEAN * np.sin(np.pi * share) * np.interp(height, [0.55, 0.9], [1, 0.3])
    pose = shifted(rest, [0, -share * drop - 0.01 * size * (1 - share), -(share**0.6) * FEET_AHEAD * size])
    pose = with_rotations(pose, 0, about([1, 0, 0], lean))
    for leg in legs * 2:
        pose = leg.reach(pose, rest.positions[:, leg.end], rest.world_rotations[:, leg.end])
    for leg, arm, side in zip(legs, (limb(skeleton, name) for name in LIMBS[:2]), (1, -1), strict=True):
        beside = np.array([0.13 * side, -0.12, 0.06]) + min(2 * share, 1) * np.array([-0.07 * side, 0.27, -0.02])
        lap = (
            pose.positions[:, leg.top]
            + size * beside
            + min(2 * share, 1) * (pose.positions[:, leg.middle] - pose.positions[:, leg.top]) / 2
        )
        down = with_rotations(pose, arm.top, about([0, 0, 1], -1.35 * side) if skeleton.name != "g1" else np.eye(3))
        pose = with_rotations(arm.reach(down, lap, down.world_rotations[:, arm.end]), arm.end, np.eye(3))
    pose = hinges.limited(pose)
    root = pose.root_positions @ about(UP, heading).T + size * np.insert(feet, 1, 0)
    return replace(turned(pose, heading), root_positions=root)
