"""What a character holds: a sword, a staff or a shield moves as one piece, with one bone."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import cKDTree

from ...motion.rotations import Array, unit
from .limbs import BoneChain, line
from .surface import WeldedSurface, bounds, is_slim
from .voxels import surface_points

# Lengths are in heights of the body.
_LEAST_ACROSS = 0.2  # Square to the forearm.
_GRIP, _STRAP = 0.03, 0.08  # How near it comes to the bone of the hand, or else of the forearm.
_TOUCH = 0.01
_CLEAR_OF_HAND = 0.035  # A small part that is on average further from the bones is no finger.


def held_parts(surface: WeldedSurface, arm: BoneChain) -> Iterator[tuple[str, Array]]:
    """The role of each thing's bone, and its loose parts. The surface has X to the left, and the hips at 0."""
    shoulder, elbow, wrist, tip = arm.joints
    pieces, (low, high) = surface.pieces, bounds(surface.points, surface.pieces)
    is_aside = (low[:, 0] if shoulder[0] > 0 else -high[:, 0]) > abs(shoulder[0])
    for number in np.flatnonzero(is_aside & ((high - low).max(1) > _LEAST_ACROSS)):
        part = surface.part(pieces == number)
        points = np.concatenate(
            [part.points, *(each for each, _ in surface_points(part.points, part.triangles, _TOUCH))]
        )
        width = np.ptp(np.cross(points, unit(wrist - elbow)), axis=0).max()
        to_hand, to_forearm = (cKDTree(line(*ends)).query(points)[0].min() for ends in ((wrist, tip), (elbow, wrist)))
        if width < _LEAST_ACROSS or not is_slim(points) or min(to_hand, to_forearm) > _STRAP:
            continue
        touching = np.flatnonzero(is_aside & ((low < high[number] + _TOUCH) & (high > low[number] - _TOUCH)).all(1))
        centres = (low + high)[touching] / 2
        is_small = (high - low)[touching].max(1) <= _LEAST_ACROSS
        fittings = touching[is_small & (cKDTree(arm.core).query(centres)[0] > _CLEAR_OF_HAND)]
        yield arm.roles[2 if to_hand < max(_GRIP, to_forearm) else 1], np.append(fittings, number)
