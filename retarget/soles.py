"""The mesh of a foot, as the few points that can touch the floor first."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..motion.rotations import Array, inverse, unit
from .figure import HumanoidRig
from .pose import Pose

_GRID = np.stack(np.meshgrid(*[np.arange(-3, 4)] * 3), -1).reshape(-1, 3)
_DIRECTIONS = unit(_GRID[np.abs(_GRID).max(1) == 3].astype(float))


@dataclass(frozen=True)
class Sole:
    bones: tuple[int, int, int]  # The shin, the foot and the toe. An absent one is replaced by its parent.
    points: Array  # [points, 3], on the stage at rest.
    weights: Array  # [points, 3], for those bones.

    @classmethod
    @lru_cache(2)
    def of(cls, figure: HumanoidRig, side: str) -> "Sole | None":
        shin, foot, toe = (figure.bones.get(f"{side}.{part}", -1) for part in ("shin", "foot", "toe"))
        points, weights = figure.rig.skin.of_leg(figure.rig, shin, foot, toe)
        if len(points) and foot >= 0:  # Of what goes with the shin, a boot's heel counts, and a robe's hem does not.
            x, y, z = (points @ figure.to_stage.T - figure.heads[foot]).T / figure.leg_length
            counts = (weights[:, 0] < 0.7) | ((y < y.min() + 0.01) & (np.hypot(x, z) < 0.25))
            points, weights = points[counts], weights[counts]
        if not len(points):
            return None
        # Points with like weights move as one piece, of which only the outermost matter.
        pieces = np.rint(4 * weights) @ [0, 1, 5]
        groups = [np.flatnonzero(pieces == piece) for piece in np.unique(pieces)]
        kept = np.unique([rows[(_DIRECTIONS @ points[rows].T).argmax(1)] for rows in groups])
        foot = shin if foot < 0 else foot
        return cls((shin, foot, foot if toe < 0 else toe), points[kept] @ figure.to_stage.T, weights[kept])

    def heights(self, pose: Pose) -> Array:
        """[frames, points], as the armature deforms them."""
        by_bone = [pose.head(b)[:, 1:2] + pose.turn(b)[:, 1] @ (self.points - pose.rest[b]).T for b in self.bones]
        return (self.weights.T[:, None] * by_bone).sum(0)

    def toe_bend(self, pose: Pose, floor: float, ahead: Array) -> Array:
        """The angle [frames] by which the toes, which point along the level `ahead`, must rise to clear the floor."""
        toe, shares = self.bones[2], self.weights[:, 2]
        offsets = self.points - pose.rest[toe]
        # What lies under the joint itself hardly rises as it bends.
        tips = (shares > 0.3) & (offsets[:, 2] > max(0.5 * offsets[:, 2].max(), 0))
        placed = offsets[tips] @ inverse(pose.turn(toe))
        up, out = placed[..., 1], (placed * ahead[:, None]).sum(-1)
        wanted = up + (floor - self.heights(pose)[:, tips]) / shares[tips]
        angles = np.arcsin(np.clip(wanted / np.hypot(up, out).clip(min=1e-9), -1, 1)) - np.arctan2(up, np.abs(out))
        return angles.max(1, initial=0)
