"""Gives a person who is seen only from the waist up, as at a desk, legs that stand still."""

from dataclasses import replace

import numpy as np

from ....motion.clip import Clip
from ....motion.rotations import Array, about, angles_of, blend, inverse
from ....motion.splicing import LEVEL, UP
from ....motion.warp import blurred, runs
from ....retarget.roles.anatomy import SIDES, trunk_roles
from ....retarget.source import SourceMotion

_MOST_TWIST = np.radians(45)  # Of the chest on the hips. Beyond that, the whole body turns.
_BRIEF, _EASE = 2.0, 0.2  # Seconds. Legs that are hidden only briefly go on as they were guessed.
_NONE = 1e-3


class CalmLegs:
    """For any skeleton that stands upright at rest, and faces +Z."""

    def __init__(self, like: Clip) -> None:
        figure = SourceMotion(like).figure
        self._trunk = [figure.bones[role] for role in trunk_roles(figure.bones)]
        self._legs = np.flatnonzero(figure.rig.holds[[figure.bones[f"{side}.thigh"] for side in SIDES]].any(0))
        self._height = 0.02 - like.skeleton.rest_positions[self._legs, 1].min()  # A toe's joint is above its sole.

    def applied(self, clip: Clip, shares: Array) -> Clip:
        """Go a share [frames] of the way to level hips on straight legs. The chest turns as before."""
        if shares.max() < _NONE:
            return clip
        chest = clip.world_rotations[:, self._trunk[-1]]
        heading = np.unwrap(angles_of(-chest[:, 2, 0], chest[:, 0, 0]))
        hips = about(UP, heading - heading.clip(-_MOST_TWIST, _MOST_TWIST))
        steps = len(self._trunk) - 1
        bend = blend(np.eye(3), inverse(hips) @ chest, 1 / max(steps, 1))
        turns = np.stack([hips, *[bend] * steps, *[np.broadcast_to(np.eye(3), hips.shape)] * len(self._legs)], 1)
        joints, rotations = [*self._trunk, *self._legs], clip.rotations.copy()
        rotations[:, joints] = blend(rotations[:, joints], turns, shares[:, None])
        roots = clip.root_positions
        held = np.cumsum(np.diff(roots, axis=0, prepend=roots[:1]) * shares[:, None], axis=0) * LEVEL
        roots = roots - held + (shares * (self._height - roots[:, 1]))[:, None] * UP
        contacts = np.where(shares[:, None] > 0.5, True, clip.contacts)
        return replace(clip, rotations=rotations, root_positions=roots, contacts=contacts)


def calmed(clip: Clip, has_legs: Array) -> Clip:
    """A whole take, given the frames in which the legs were in the picture."""
    unseen = blurred(has_legs[:, None].astype(float), _EASE * clip.fps)[:, 0] < 0.5
    for run in runs(unseen):
        unseen[run] = run.stop - run.start >= min(_BRIEF * clip.fps, clip.frames)
    return CalmLegs(clip).applied(clip, blurred(unseen[:, None].astype(float), _EASE * clip.fps)[:, 0])
