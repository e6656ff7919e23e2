"""From triangles to joints and weights."""

import numpy as np

from ...bodies.rigging.joints.layout import BodyJoints, NoHumanoid
from ...bodies.rigging.weights import SkinWeights, bind
from ...motion.rotations import Array
from ...progress import Job
from .joints import find_joints


def solve(vertices: Array, triangles: Array, fingers: bool, joints: BodyJoints | None = None) -> Job[SkinWeights]:
    """Without `joints` it finds them, or raises NoHumanoid."""
    if not len(triangles) or not np.ptp(vertices, axis=0).any():
        raise NoHumanoid("it has no surface")
    joints = joints or (yield from find_joints(vertices, triangles, fingers=fingers))
    return (yield from bind(vertices, triangles, joints))
