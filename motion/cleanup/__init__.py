"""Makes a model's motion fit to use: constraints met, seams smooth, feet planted. See docs/reference/directing.md."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..clip import Clip
from ..constraints import LIMBS, Constraint, KeyPoses
from ..rotations import Array
from ..splicing import NO_FRAMES, calmed, edges
from . import feet, floor, hinges, keys, steps


def clean_up(clip: Clip, constraints: Sequence[Constraint] = (), seams: Array = NO_FRAMES) -> Clip:
    """For a clip on a built-in skeleton. `seams` are the frames at which separate runs of the model meet."""
    possible = [replace(c, poses=hinges.fitted(c.poses)) if isinstance(c, KeyPoses) else c for c in constraints]
    goals = keys.FrameGoals(possible, clip.frames)
    breaks = keys.breaks(goals)
    both = feet.feet_of(clip.skeleton)
    clip = hinges.fitted(replace(clip, rotations=clip.rotations.astype(float)))
    clip = feet.grounded(calmed(clip, np.union1d(seams, breaks[~goals.whole[breaks]])), both)
    clip = keys.on_keys(keys.on_path(clip, goals), goals)
    clip = calmed(clip, edges(goals.whole), np.union1d(breaks, np.flatnonzero(goals.keyed)))
    clip = hinges.limited(keys.on_goals(clip, goals, feet.FEET))
    fixed = [goals.rows[name] >= 0 for name in feet.FEET], goals.rows["Hips"] >= 0
    clip = feet.planted(steps.stepped(floor.body_raised(clip, goals.keyed), both, *fixed), both, *fixed)
    for hand in LIMBS[:2]:
        clip = floor.arm_raised(clip, hand, goals.rows[hand] >= 0)
    return hinges.limited(keys.on_goals(clip, goals, LIMBS[:2]))
