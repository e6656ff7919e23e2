"""How fast a take goes and when its feet are down, whether it travels or stays in place."""

from dataclasses import dataclass, replace

import numpy as np

from ..motion import travel
from ..motion.clip import Clip
from ..motion.contacts import estimate
from ..motion.rotations import Array, about, rotate
from ..motion.warp import runs
from .figure import HumanoidRig
from .rig import UP
from .roles.anatomy import SIDES
from .source import HUMAN_LEG, SourceMotion

_SHORTEST = 0.1  # s. A foot that is up or down for less only flickers.
_ON_THE_SPOT = 0.35  # Leg lengths. Hips that stay within this only sway.


@dataclass(frozen=True, eq=False)
class MeasuredGait:
    path: Array  # [frames, 3]: the pelvis over the ground, in lengths of a leg, on the stage.
    contacts: Array  # [frames, 4], as a clip's.
    fps: float

    def velocities(self) -> Array:
        """[frames - 1, 3], in legs a second, without the sway."""
        return np.diff(travel.trend(self.path, self.fps, False), axis=0) * self.fps

    def turned(self, angle: float) -> "MeasuredGait":
        """The same steps, this far to the left."""
        return replace(self, path=rotate(about(UP, angle), self.path))

    def stances(self, side: int) -> list[tuple[int, int]]:
        """The first and last frame of each time that the left (0) or right (1) foot is down."""
        found: list[tuple[int, int]] = []
        for run in runs(self.contacts[:, 2 * side : 2 * side + 2].any(1)):
            is_joined = found and run.start - found[-1][1] <= _SHORTEST * self.fps
            found.append((found.pop()[0] if is_joined else run.start, run.stop - 1))
        return found


def stays(path: Array) -> bool:
    """Whether a path [frames, 3], in legs, is only sway."""
    return bool(np.linalg.norm(np.ptp(path, axis=0)) < _ON_THE_SPOT)


def of_clip(clip: Clip) -> MeasuredGait:
    source = SourceMotion(travel.restored(clip))
    path = source.position("hips") * [1, 0, 1] / source.figure.leg_length
    if source.has_feet and stays(path):
        return _on_the_spot(path, source.feet / source.figure.leg_length, source.contacts, clip.fps)
    return MeasuredGait(path, source.contacts, clip.fps)


def of_rig(figure: HumanoidRig, heads: Array, fps: float) -> MeasuredGait:
    """`heads` [frames, bones, 3] are in stage space."""
    heads = heads / figure.leg_length
    path, bones = heads[:, figure.bones["hips"]] * [1, 0, 1], feet_of(figure)
    if not bones:
        return MeasuredGait(path, np.zeros((len(path), 4), bool), fps)
    contacts = estimate(HUMAN_LEG * heads[:, bones], fps)
    return _on_the_spot(path, heads[:, bones], contacts, fps) if stays(path) else MeasuredGait(path, contacts, fps)


def feet_of(figure: HumanoidRig) -> list[int]:
    """The bones of the four contacts, or none. Without a toe, the ankle counts twice."""
    if len(figure.sides_with("foot")) < 2:
        return []
    ankles = [figure.bones[f"{side}.foot"] for side in SIDES]
    toes = [figure.bones.get(f"{side}.toe", ankle) for side, ankle in zip(SIDES, ankles, strict=True)]
    return [ankles[0], toes[0], ankles[1], toes[1]]


def _on_the_spot(path: Array, feet: Array, contacts: Array, fps: float) -> MeasuredGait:
    """For motion in place, as on a treadmill, the lowest part of the feet gives the speed of the ground."""
    if len(path) < 3:
        return MeasuredGait(path, contacts, fps)
    heights = feet[..., 1] - np.percentile(feet[..., 1], 5, axis=0)
    heights = np.maximum(heights[1:], heights[:-1])
    steps = np.diff(feet, axis=0)[np.arange(len(heights)), heights.argmin(1)]
    down = np.flatnonzero(heights.min(1) <= max(0.015, heights.min()))
    # The median over the half second around, since a foot that lands or leaves is low too.
    near = [down[np.abs(down - frame) <= max(0.25 * fps, np.abs(down - frame).min())] for frame in range(len(steps))]
    ground = np.array([np.median(steps[rows], axis=0) for rows in near]) * [1, 0, 1]
    passed = np.cumsum([np.zeros(3), *ground], axis=0)
    if np.linalg.norm(ground, axis=-1).mean() * fps < 0.1:
        return MeasuredGait(path, contacts, fps)
    return MeasuredGait(path - passed, estimate(HUMAN_LEG * (feet - passed[:, None]), fps), fps)
