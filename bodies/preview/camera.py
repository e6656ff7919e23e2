"""A camera that keeps a moving figure in the picture."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...motion.clip import Clip
from ...motion.rotations import Array, from_two_columns, rotate, unit
from ...motion.splicing import LEVEL, UP
from ..mannequin import SkinnedMesh

FOCAL = 2.4  # The focal length, in heights of the picture.


@dataclass(frozen=True, eq=False)
class FollowCamera:
    """Looks at the figure from one direction, and travels with it."""

    axes: Array  # [3, 3], in columns: to the right, up, and back towards the viewer.
    positions: Array  # [frames, 3]
    distance: float

    def project(self, points: Array, frame: int, size: int) -> Array:
        """Give the column, row and depth of points [n, 3], in a square picture of `size` pixels."""
        right, up, back = ((points - self.positions[frame]) @ self.axes).T
        zoom = FOCAL / np.maximum(-back, 0.05 * self.distance)
        return np.stack([(0.5 + right * zoom) * size, (0.5 - up * zoom) * size, -back], 1)


def follow(clip: Clip, figure: SkinnedMesh) -> FollowCamera:
    """Take a three-quarter view of the figure's usual facing, from just far enough to keep it in the picture."""
    ahead = unit((rotate(clip.world_rotations[:, 0], figure.forward).mean(0) + 1e-3) * LEVEL)
    back = unit(0.75 * ahead + 0.66 * np.cross(UP, ahead) + 0.22 * UP)
    axes = np.roll(from_two_columns(back, np.cross(UP, back)), -1, 1)

    points = figure.outline(clip, 400)
    # The camera rises with the figure on stairs, but not in a jump.
    reach = round(0.7 * clip.fps) + 1
    lowest = sliding_window_view(np.pad(points[..., 1].min(1), reach, "edge"), 2 * reach + 1).min(1)
    targets = _smooth(np.stack([clip.root_positions[:, 0], lowest, clip.root_positions[:, 2]], 1), reach)
    height = max(float((points[..., 1].max(1) - targets[:, 1]).max()), float(figure.vertices[:, 1].max()))
    targets[:, 1] = np.where(np.abs(lowest).max() > 0.25, targets[:, 1], 0) + 0.47 * height

    seen = (points - targets[:, None]) @ axes
    extent = np.maximum(np.abs(seen[..., :2]).max(-1), 0.4 * height) + 0.05 * height
    distance = float((2 * extent * FOCAL + seen[..., 2]).max())
    return FollowCamera(axes, targets + distance * back, distance)


def _smooth(track: Array, reach: int) -> Array:
    """Mirrored about its ends, a steady walk stays steady, so the camera neither starts late nor stops early."""
    window = np.hanning(2 * reach + 1)
    padded = np.pad(track, ((reach, reach), (0, 0)), "reflect", reflect_type="odd")
    return sliding_window_view(padded, len(window), axis=0) @ window / window.sum()
