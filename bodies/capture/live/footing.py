"""Stands the poses of a still camera upright and on the floor, as they come."""

from dataclasses import replace

import numpy as np

from ....motion.clip import Clip, with_rotations
from ....motion.rotations import Array, unit
from ....motion.splicing import LEVEL, UP
from ...person import Body
from .. import gravity
from .calm_legs import CalmLegs
from .filters import Steadier, share

_PITCH_SECONDS = 20.0  # The camera's pitch is the person's usual lean over this long.
_RELEARNING = 1.0  # The same just after the view has changed.
_FLOOR_SECONDS = 0.5
_LEGS_SECONDS = 0.3
_UPRIGHT = 0.7  # The least cosine between a body that shows the pitch and the picture's up.
_DOUBT = 0.06  # Metres by which the feet may seem to be above the floor without being so.


class Footing:
    def __init__(self, body: Body) -> None:
        self._calm = CalmLegs(body.clip)
        self._shoulders, self._hips, self._ankles, self._toes = (
            [getattr(side, part) for side in body.sides] for part in ("shoulder", "hip", "ankle", "toe")
        )
        self._feet = self._ankles + self._toes
        self._soles = body.figure.joints[self._feet, 1]
        self._across, self._depth = Steadier(at_rest=1.0, with_speed=4.0), Steadier(at_rest=0.3, with_speed=0.5)
        self._time: float | None = None
        self._pitch = self._watched = self._floor = self._legs = 0.0
        self._place = self._root = np.zeros(3)

    def placed(self, clip: Clip, has_legs: bool, time: float) -> Clip:
        """`clip` is one frame in the camera's axes. The first stands above the origin."""
        is_first, seconds = self._time is None, np.inf if self._time is None else max(time - self._time, 1e-3)
        self._time = time
        self._legs += float(share(seconds, _LEGS_SECONDS)) * (has_legs - self._legs)
        joints, seen = clip.positions[0], clip.root_positions[0]
        turn = gravity.levelling(self._learnt_pitch(joints, has_legs, min(seconds, 0.1)))
        ray, distance = self._across(unit(seen), time), self._depth(np.linalg.norm(seen, keepdims=True), time)
        root = turn @ ray * distance
        self._place = self._place + (0 if is_first else self._legs) * (root - self._root) * LEVEL
        self._root = root
        height = -float(((joints[self._feet] - seen) @ turn[1] - self._soles).min())  # Of the root, above the soles.
        self._floor += float(share(seconds, _FLOOR_SECONDS)) * (root[1] - height - self._floor)
        jump = max(root[1] - height - self._floor - _DOUBT, 0)
        clip = with_rotations(clip, 0, turn @ clip.rotations[:, 0])
        clip = replace(clip, root_positions=(self._place + (height + jump) * UP)[None])
        return self._calm.applied(clip, np.array([1 - self._legs]))

    def _learnt_pitch(self, joints: Array, has_legs: bool, seconds: float) -> float:
        """Somebody who stands has their weight above their feet, and somebody who sits is mostly upright."""
        shoulders, hips = joints[self._shoulders].mean(0), joints[self._hips].mean(0)
        up = unit(0.4 * shoulders + 0.6 * hips - joints[self._feet].mean(0) if has_legs else shoulders - hips)
        if up[1] > _UPRIGHT:
            is_new_view = abs(has_legs - self._legs) > 0.5  # The legs have come into the picture, or left it.
            self._watched = min(self._watched + seconds, _RELEARNING if is_new_view else _PITCH_SECONDS)
            self._pitch += seconds / self._watched * (np.degrees(np.arctan2(up[2], up[1])) - self._pitch)
        return self._pitch
