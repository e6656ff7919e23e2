"""The arms and legs of the motion models' skeletons, and how each is brought to a goal."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from ..clip import Clip
from ..constraints import joints_of
from ..ik import Limb
from ..rotations import Array, inverse
from ..skeleton import Skeleton, built_in
from . import hinges

_SLACK = 0.6  # The share of a limb's remaining bend that IK may straighten. At 1 knees snap straight.


@dataclass(frozen=True, eq=False)
class SkeletonLimb:
    joints: list[int]  # All that turn, from the hip or shoulder to the ankle or wrist.
    top: int
    middle: int
    bend_axis: Array  # In the upper bone's frame.

    @property
    def end(self) -> int:
        return self.joints[-1]

    def _posed(self, clip: Clip) -> Limb:
        return Limb(*(clip.positions[:, joint] for joint in (self.top, self.middle, self.end)))

    def span(self, clip: Clip) -> Array:
        """How far from its top the limb may reach in each frame."""
        return self._posed(clip).limit(_SLACK)

    def shortfall(self, clip: Clip, goals: Array) -> Array:
        """By how far the goals [frames, 3] are out of reach; negative if they are within it."""
        return np.linalg.norm(goals - clip.positions[:, self.top], axis=-1) - self.span(clip)

    def reach(self, clip: Clip, goals: Array, turns: Array) -> Clip:
        """Bring the end to `goals` [frames, 3], or as near as it gets, and give it the world rotations `turns`."""
        posed = self._posed(clip)
        rotations, world = np.array(clip.rotations, float), clip.world_rotations
        if clip.skeleton is built_in("g1"):
            goals = goals - posed.shortfall(goals, _SLACK)
            rotations[:, self.joints] = hinges.chains()[self.end].fit(clip, {self.end: goals}, turns)
            return replace(clip, rotations=rotations)
        # A bent limb keeps its plane, even a backward one, or it would flip. A straight one bends the usual way.
        usual, seen = world[:, self.top] @ self.bend_axis, posed.normal()
        agreement = (usual * seen).sum(-1, keepdims=True)
        is_slight = np.interp(np.linalg.norm(seen, axis=-1, keepdims=True), [0.3, 0.5], [1, 0])
        axis = seen + usual * (0.3 - agreement).clip(min=0) * is_slight
        upper, lower = posed.turns_to(goals, axis, _SLACK)
        above, thigh, shin = (world[:, clip.skeleton.parents[joint]] for joint in self.joints)
        rotations[:, self.top] = inverse(above) @ upper @ world[:, self.top]
        rotations[:, self.middle] = inverse(upper @ thigh) @ lower @ world[:, self.middle]
        rotations[:, self.end] = inverse(lower @ shin) @ turns
        return replace(clip, rotations=rotations)


@cache
def limb(skeleton: Skeleton, part: str) -> SkeletonLimb:
    """The limb that ends in one of LIMBS."""
    end = joints_of(skeleton, part)[0]
    axis = np.array([1.0, 0, 0] if part.endswith("Foot") else [0, -1.0 if part.startswith("Left") else 1.0, 0])
    if skeleton is built_in("g1"):
        joints = hinges.chains()[end].joints
        return SkeletonLimb(joints, joints[1], joints[3], axis)
    middle = skeleton.parents[end]
    return SkeletonLimb([skeleton.parents[middle], middle, end], skeleton.parents[middle], middle, axis)
