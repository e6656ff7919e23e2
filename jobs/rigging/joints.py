"""Finds the joints of a bare mesh: how it stands, a sketch of its limbs, and then their places in the flesh."""

from dataclasses import dataclass, replace

import numpy as np

from ...bodies.rigging.joints import checks
from ...bodies.rigging.joints.assembly import assembled, in_mesh_space
from ...bodies.rigging.joints.layout import BodyJoints, NoHumanoid
from ...bodies.rigging.joints.limbs import feet_lead
from ...bodies.rigging.joints.orientation import uprights
from ...bodies.rigging.joints.plain import Z_UP
from ...bodies.rigging.joints.sketch import Sketch, merged, sketch_of
from ...bodies.rigging.joints.surface import character_in
from ...bodies.rigging.joints.volume import FINE, Volume
from ...motion.rotations import Array
from ...progress import Job, Progress
from .looks import NetworkOpinion, opinion_of

_MOST_TRIES = 8
_CLEAR_FEET = 0.03  # Feet that lead by this share of the height weigh as much as the network at its surest.
_USUAL = 0.3  # What it weighs that up, or forward, is where it usually is.


@dataclass(frozen=True, eq=False)
class _Attempt:
    """One way up."""

    volume: Volume
    opinion: NetworkOpinion
    sketch: Sketch
    lack: str


def find_joints(vertices: Array, triangles: Array, *, fingers: bool = True, likely: Array = Z_UP) -> Job[BodyJoints]:
    """Raises NoHumanoid. `likely` has the left, up and forward that a character usually has in this space."""
    yield Progress("Finding the joints", 0, 0)
    detailed = character_in(vertices, triangles)
    surface, attempts = detailed.thinned(), list[_Attempt]()
    for upright in uprights(surface, likely)[:_MOST_TRIES]:
        volume = Volume.of(surface, upright)
        opinion = opinion_of(volume.surface)
        sketch = merged(volume, sketch_of(volume), opinion.sketch)
        attempts.append(_Attempt(volume, opinion, sketch, checks.lack(volume, sketch)))
        yield Progress("Finding the joints", 0, 0)
        if opinion.sketch.arms and not attempts[-1].lack:
            break
    best = max(attempts, key=lambda attempt: _merit(attempt, likely))
    if best.lack:
        raise NoHumanoid(attempts[0].lack)

    volume, seen = replace(best.volume, detail=FINE), best.opinion.sketch
    ahead = feet_lead(best.volume, best.sketch.legs) / _CLEAR_FEET + best.opinion.facing
    if ahead + _USUAL * (volume.upright.axes[:, 2] @ likely[:, 2]) < 0:
        volume, seen = volume.turned_round(), seen.turned_round()
        best = replace(best, sketch=best.sketch.turned_round())
    sketch = merged(volume, sketch_of(volume), seen)
    if checks.lack(volume, sketch):  # The rough voxels bridged a gap that the fine ones show.
        sketch = best.sketch
    yield Progress("Finding the joints", 0, 0)
    return in_mesh_space(volume, assembled(volume, volume.stood(detailed), sketch, fingers))


def _merit(attempt: _Attempt, likely: Array) -> float:
    if attempt.lack:
        return -np.inf
    upright = attempt.volume.upright
    is_usual = upright.axes[:, 1] @ likely[:, 1] > 0.9
    feet = min(abs(feet_lead(attempt.volume, attempt.sketch.legs)), 0.1)
    return (
        2 * bool(attempt.opinion.sketch.arms) + upright.symmetry + attempt.sketch.clarity + 2 * feet + _USUAL * is_usual
    )
