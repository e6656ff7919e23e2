"""Kimodo's features for each frame, and their conversion to and from a clip. See docs/internals/engine.md."""

from dataclasses import dataclass

import numpy as np

from ...motion.clip import Clip
from ...motion.root_path import smooth_path
from ...motion.rotations import Array, from_two_columns
from ...motion.skeleton import Skeleton, table

ROOT = 5  # Columns of the smoothed root's position, and the heading's cosine and sine.
FLOOR = slice(0, 3, 2)  # x and z, of the smoothed root or of any point.


@dataclass(frozen=True, eq=False)
class Scaling:
    """Between values in metres and seconds and those that the network sees."""

    mean: Array
    deviation: Array

    def normalise(self, values: Array) -> Array:
        return ((values - self.mean) / self.deviation).astype(np.float32)

    def restore(self, values: Array) -> Array:
        return values * self.deviation + self.mean


@dataclass(frozen=True)
class Layout:
    """The columns of features [frames, width] for one skeleton."""

    skeleton: Skeleton
    fps: float

    @property
    def width(self) -> int:
        return ROOT + 12 * len(self.skeleton) + 4

    def positions(self, features: Array) -> Array:
        """A view [frames, joints, 3] of the joints, measured from the smoothed root's place on the floor."""
        return features[:, ROOT : ROOT + 3 * len(self.skeleton)].reshape(len(features), -1, 3)

    def rotations(self, features: Array) -> Array:
        """A view [frames, joints, 2, 3] of the first two columns of each world rotation."""
        joints = len(self.skeleton)
        return features[:, ROOT + 3 * joints : ROOT + 9 * joints].reshape(len(features), -1, 2, 3)

    def heading(self, positions: Array) -> Array:
        """The angle that joints [..., joints, 3] face: 0 is +Z, and a quarter turn is +X."""
        hips = table(self.skeleton.name)["hip_joints"]
        across = positions[..., hips["right"], :] - positions[..., hips["left"], :]
        return np.arctan2(across[..., 2], -across[..., 0])

    def decode(self, features: Array) -> Clip:
        features = features.astype(float)
        columns = self.rotations(features)
        world = from_two_columns(columns[:, :, 0], columns[:, :, 1])
        root = self.positions(features)[:, 0] + features[:, :3] * (1, 0, 1)
        return Clip(self.skeleton, self.skeleton.local_rotations(world), root, features[:, -4:] > 0.5, self.fps)

    def encode(self, clip: Clip) -> Array:
        joints, heading = clip.positions, self.heading(clip.positions)
        root = np.array(clip.root_positions, float)
        root[:, FLOOR] = smooth_path(root[:, FLOOR])
        steps = np.diff(joints, axis=0)
        speeds = np.concatenate([steps, steps[-1:]]) * self.fps  # The last frame repeats the one before.
        feet = table(self.skeleton.name)["contact_joints"]
        contacts = (np.linalg.norm(speeds[:, feet], axis=-1) < 0.15) & (joints[:, feet, 1] < 0.10)
        parts = [root, np.cos(heading), np.sin(heading), joints - root[:, None] * (1, 0, 1)]
        parts += [clip.world_rotations[..., :2].swapaxes(-1, -2), speeds, contacts]
        return np.hstack([part.reshape(clip.frames, -1) for part in parts]).astype(np.float32)
