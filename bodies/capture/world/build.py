"""What the world stage needs to know of a skeleton, be it SOMA's or MHR's: its legs, its soles and its weight."""

from dataclasses import dataclass, replace

import numpy as np

from ....motion.cleanup import feet
from ....motion.cleanup.limbs import SkeletonLimb
from ....motion.clip import Clip
from ....motion.rotations import Array
from ....motion.skeleton import Skeleton, built_in
from ....motion.warp import runs
from ...mannequin.anatomy import Side
from ...person import MHR_SIDES, SOMA_SIDES
from .paths import Traveller
from .reading import Reading

_SIDES = {77: SOMA_SIDES, 30: (Side(11, 12, 13, 22, 23, 24, 25), Side(17, 18, 19, 26, 27, 28, 29))}  # By joint count.
_BALL = 0.02  # The usual height of a toe joint, in metres.
# For each joint of a side: how far its skin is, in metres, and its share of the body's weight.
_PARTS = {"shoulder": (0.07, 0.17), "elbow": (0.04, 0.025), "wrist": (0.03, 0.015), "hip": (0.09, 0.19)}
_PARTS |= {"knee": (0.05, 0.065), "ankle": (0.0, 0.035)}
_PLANTED, _SURELY = 0.4, 0.7  # A contact lasts while its chance is above the first, if it ever reaches the second.
_RISING = 0.05  # Seconds in which hips that sank for a long stride come up again. Slower, and a walker would crouch.
_SHORTEST_STEP = 0.1  # Seconds in the air.


@dataclass(frozen=True, eq=False)
class Build:
    skeleton: Skeleton
    stands: float | None = None  # The root's height at rest.

    @property
    def sides(self) -> tuple[Side, Side]:
        return _SIDES.get(len(self.skeleton), MHR_SIDES)

    @property
    def size(self) -> float:
        """Of the legs, beside SOMA's."""
        side, usual = self.sides[0], built_in("soma30").offsets[23:25]
        bones = np.diff(self.skeleton.rest_positions[[side.hip, side.knee, side.ankle]], axis=0)
        return float(np.linalg.norm(bones, axis=1).sum() / np.linalg.norm(usual, axis=1).sum())

    @property
    def feet(self) -> list[feet.SkeletonFoot]:
        rest = self.skeleton.rest_positions
        return [
            feet.SkeletonFoot(
                SkeletonLimb([side.hip, side.knee, side.ankle], side.hip, side.knee, np.array([1.0, 0, 0])),
                rest[side.toe] - rest[side.ankle],
                _BALL * self.size if self.stands is None else self.stands + float(rest[side.toe, 1]),
                side.toe,
            )
            for side in self.sides
        ]

    def scaled(self, factor: float) -> "Build":
        if abs(factor - 1) < 1e-4:
            return self
        skeleton = replace(self.skeleton, offsets=factor * self.skeleton.offsets)
        return Build(skeleton, self.stands and factor * self.stands)

    def hips(self, clip: Clip) -> Array:
        """[frames, 3]: the point between the thighs."""
        return clip.positions[:, [side.hip for side in self.sides]].mean(1)

    def lowest(self, clip: Clip) -> Array:
        """[frames]: the height of the body's lowest point."""
        radii = self.size * np.array([radius for radius, _ in _PARTS.values()] * 2)
        soles = feet.clearances(clip, self.feet).min((1, 2))
        return np.minimum(soles, (self._parts(clip)[..., 1] - radii).min(1))

    def traveller(self, clip: Clip, reading: Reading) -> Traveller:
        """The clip's positions are from the camera."""
        hips, weights = self.hips(clip), np.array([weight for _, weight in _PARTS.values()] * 2)
        soles = np.concatenate([foot.joints(clip) for foot in self.feet], 1) - hips[:, None]
        centre = weights @ self._parts(clip) - hips
        return Traveller(reading, self.size, hips, soles, self.lowest(clip) - hips[:, 1], centre)

    def with_plain_feet(self, clip: Clip) -> Clip:
        """MHR's foot bends at several joints. A foot can be locked only if it turns as one, at the ankle."""
        world = clip.world_rotations.copy()
        for side in self.sides:
            last = self.skeleton.parents[side.toe or 0]
            world[:, side.ankle : last] = world[:, last, None]
        return replace(clip, rotations=self.skeleton.local_rotations(world))

    def locked(self, clip: Clip, chances: Array) -> Clip:
        """Keep the feet still where they are likely to be planted."""
        flags = chances > _PLANTED
        for column, chance in zip(flags.T, chances.T, strict=True):
            for run in runs(column):
                column[run] = chance[run].max() > _SURELY
            for gap in runs(~column):
                column[gap] = (
                    gap.stop - gap.start < _SHORTEST_STEP * clip.fps and 0 < gap.start < gap.stop < clip.frames
                )
        clip, free = replace(clip, contacts=flags), np.zeros(clip.frames, bool)
        return feet.planted(clip, self.feet, [free, free], free, _RISING) if clip.frames > 3 else clip

    def _parts(self, clip: Clip) -> Array:
        return clip.positions[:, [getattr(side, name) for side in self.sides for name in _PARTS]]
