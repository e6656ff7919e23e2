"""Finds where a character stands to pick a prop up, and a way there round the furniture."""

import numpy as np

from ...edits.staging.props.reaching import arm_length
from ...motion.rotations import Array
from ..actions import holds
from ..rigs.spaces import CharacterSpace
from . import surfaces
from .floor_plan import FloorPlan

# Lengths are in legs, or for a character with short legs in what they would be for its arms.
_STANDING = 0.33  # The room that the hips keep.
_HANDY = 0.5  # From the hips to the prop.


def line_to(space: CharacterSpace, name: str, begin: Array, ground: str) -> tuple[Array, float]:
    """Points [n, 2] from `begin` on the stage, and the heading that faces the prop at their end."""
    figure = space.figure
    size = max([figure.leg_length, *(1.55 * arm_length(figure, x) for x in figure.sides_with("upper_arm", "forearm"))])
    with holds.ignored(None):
        prop = surfaces.read(name, space).corners
        middle = (prop.min((0, 1)) + prop.max((0, 1))) / 2 if len(prop) else begin
        plan = FloorPlan(space, begin, middle, size, ground)
        plan.furnish(np.concatenate([surfaces.around([name, *filter(None, [ground])], space, plan.box).corners, prop]))
    plan.is_free[plan.cells(middle[::2])] = False
    far = np.linalg.norm(plan.places - middle[::2], axis=-1) / size
    line = plan.line(8 * (far - _HANDY).clip(0) + 100 * (_STANDING - plan.room()).clip(0))
    x, z = middle[::2] - line[-1]
    return line, float(np.arctan2(x, z))
