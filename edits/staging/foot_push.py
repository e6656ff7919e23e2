"""On a climb, the trailing foot pushes off from its toes. A flat one would hold the hips down in a crouch."""

from itertools import pairwise

import numpy as np

from ...motion.rotations import Array, about, from_rotation_vectors, inverse, rotate, to_rotation_vectors, unit
from ...motion.warp import smoothstep
from ...retarget.rig import UP
from .footfalls import StagedFoot
from .footholds import Foothold
from .shot import StagedShot

_RISES = (0.08, 0.2)  # Legs: from a step that needs no push to one that gets all of it.
_PUSH = np.radians(28)
_EARLY, _FADING = 0.25, 0.35  # s before the other foot lands, and after this one has left.


def pushes(shot: StagedShot, foot: StagedFoot, holds: list[Foothold]) -> Array:
    """[frames, 3, 3]: how the foot turns about its ball. One with no toes that bend stays flat."""
    rows, toe = np.arange(shot.pose.frames), f"{foot.side}.toe"
    angles, fps = np.zeros(len(rows)), shot.fps
    for hold, ahead in pairwise(holds):
        lands, leaves = ahead.fall.rows.start, hold.fall.rows.stop
        is_trailing = (
            hold.foot is foot and ahead.foot is not foot and lands <= leaves < min(ahead.fall.rows.stop, len(rows))
        )
        if is_trailing and not np.isin(shot.keyed, rows[hold.fall.rows.start : leaves + round(_FADING * fps)]).any():
            rise = (ahead.place - hold.place - ahead.was + hold.was)[1] / shot.figure.leg_length
            begins = max(lands - _EARLY * fps, hold.fall.rows.start)
            shares = smoothstep((rows - begins) / max(leaves - begins, _FADING * fps))
            angles += np.interp(rise, _RISES, [0, _PUSH]) * shares * (1 - smoothstep((rows - leaves) / (_FADING * fps)))
    bends = shot.figure.has(toe) and foot.sole.shares([toe]).max() > 0.5
    across = foot.turn[..., 0]
    return about(unit(across - UP * across[:, 1:2]), angles * bends * foot.turn[:, 1, 1].clip(min=0) ** 4)


def pushed(foot: StagedFoot, change: Array, turns: Array) -> Array:
    """A `change` [frames, 6] as `footfalls.stand` takes it, with these turns about the ball."""
    tilts = from_rotation_vectors(change[:, 3:])
    ankle = rotate(tilts, foot.ankle - foot.joints[:, 1])
    return np.hstack([change[:, :3] + rotate(turns, ankle) - ankle, to_rotation_vectors(turns @ tilts)])


def keep_toes(shot: StagedShot, foot: StagedFoot, turns: Array) -> None:
    """Turn the toes back, so that they stay on the ground."""
    if shot.figure.has(toe := f"{foot.side}.toe"):
        shot.pose.rotate(shot.figure.bones[toe], inverse(turns))
