"""Stands the poses of a still camera upright and on the floor, as they come."""

from dataclasses import replace

import numpy as np

from ....motion.clip import Clip, with_rotations
from ....motion.rotations import Array
from ....motion.splicing import LEVEL, UP
from ...person import Body
from .. import gravity
from ..landmarks import ramp
from ..world.reading import Reading
from .calm_legs import CalmLegs
from .filters import share

_PITCH_SECONDS = 10.0  # Over which the camera's pitch is averaged.
_DRIFT_SECONDS = 1.0  # Over which the steps give way to where the person is seen.
_LEGS_SECONDS = 0.3
_LONGEST_STEP = 0.2  # Seconds. After a longer gap, the speed says nothing of the way.


class Footing:
    def __init__(self, body: Body) -> None:
        self._calm = CalmLegs(body.clip)
        self._feet = [joint for side in body.sides for joint in (side.ankle, side.toe)]  # As a clip's contacts.
        self._soles = body.figure.joints[self._feet, 1]
        self._time: float | None = None
        self._pitch = self._watched = self._height = 0.0
        self._place = np.zeros(3)

    def placed(self, clip: Clip, reading: Reading, has_legs: bool, time: float) -> Clip:
        """`clip` and `reading` are one frame in the camera's axes. The first stands above the origin."""
        seconds = _LONGEST_STEP if self._time is None else float(np.clip(time - self._time, 1e-3, _LONGEST_STEP))
        turn = self._levelling(reading.up[0], seconds)
        seen, velocity = turn @ clip.root_positions[0], turn @ reading.velocity[0]
        feet = (clip.positions[0, self._feet] - clip.root_positions[0]) @ turn.T
        if self._time is None:
            self._start, self._last_feet, self._legs = seen, feet, float(has_legs)
        self._legs += float(share(seconds, _LEGS_SECONDS)) * (has_legs - self._legs)

        # Planted feet carry the body. Without one, it goes on at the speed that the network reads.
        planted = ramp(reading.contacts[0], 0.3, 0.7)
        loose = 1 - planted.max()
        step = (planted @ (self._last_feet - feet) + loose * seconds * velocity) / (planted.sum() + loose)
        step += share(seconds, _DRIFT_SECONDS) * (seen - self._start - self._place - step)
        self._place = self._place + self._legs * step * LEVEL
        if not has_legs:  # Somebody who stands up again goes on from here.
            self._start = seen - self._place
        standing = -float((feet[:, 1] - self._soles).min())
        rise = max(self._height + seconds * velocity[1] - standing, 0)
        self._height = standing + rise * float(ramp(reading.flying[0], 0.2, 0.6))
        self._time, self._last_feet = time, feet

        clip = with_rotations(clip, 0, turn @ clip.rotations[:, 0])
        clip = replace(clip, root_positions=(self._place + self._height * UP)[None])
        return self._calm.applied(clip, np.array([1 - self._legs]))

    def _levelling(self, up: Array, seconds: float) -> Array:
        self._watched = min(self._watched + seconds, _PITCH_SECONDS)
        self._pitch += seconds / self._watched * (np.degrees(np.arctan2(up[2], up[1])) - self._pitch)
        return gravity.levelling(self._pitch)
