"""Turns constraints into the features that they fix."""

from collections.abc import Iterable

import numpy as np

from ...motion.constraints import Constraint, RootPath, Target, joints_of
from ...motion.rotations import Array
from .features import FLOOR, ROOT, Layout


def observe(layout: Layout, constraints: Iterable[Constraint], frames: int) -> tuple[Array, Array]:
    """Return values [frames, width], not normalised, and the mask of those that are set. A later constraint wins."""
    observed = np.full((frames, layout.width), np.nan)
    positions, rotations = layout.positions(observed), layout.rotations(observed)
    for constraint in constraints:
        if isinstance(constraint, Target):  # The network measures joints from the root, so it needs a whole pose.
            continue
        at = constraint.frames
        observed[at, FLOOR] = constraint.points
        if isinstance(constraint, RootPath):
            if constraint.headings is not None:
                observed[at, 3:ROOT] = constraint.headings
            continue
        poses, heading = constraint.poses, layout.heading(constraint.poses.positions)
        observed[at, 1] = poses.root_positions[:, 1]
        observed[at, 3:ROOT] = np.stack([np.cos(heading), np.sin(heading)], -1)
        if constraint.parts is None:
            positions[at] = poses.positions  # Upstream shows the network no rotations of a whole-body key.
        for part in constraint.parts or ():
            joints = joints_of(layout.skeleton, part)
            positions[at[:, None], joints] = poses.positions[:, joints]
            rotations[at, joints[0]] = poses.world_rotations[:, joints[0], :, :2].swapaxes(-1, -2)
    positions[..., FLOOR] -= observed[:, None, FLOOR]
    return np.nan_to_num(observed), ~np.isnan(observed)
