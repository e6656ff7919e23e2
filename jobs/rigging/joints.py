"""Finds the joints of a bare mesh."""

from ...bodies.rigging.joints.layout import BodyJoints
from ...bodies.rigging.joints.plain import Z_UP, plain_joints
from ...motion.rotations import Array
from ...progress import Job, Progress


def find_joints(vertices: Array, triangles: Array, *, fingers: bool = True, likely: Array = Z_UP) -> Job[BodyJoints]:
    """Raises NoHumanoid. `likely` has the left, up and forward that a character usually has in this space."""
    yield Progress("Finding the joints", 0, 0)
    return plain_joints(vertices, likely)
