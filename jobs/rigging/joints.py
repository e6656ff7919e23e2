"""Finds the joints of a bare mesh: how it stands, a sketch of its limbs, and then their places in the flesh."""

from dataclasses import dataclass, replace

import numpy as np

from ...bodies.rigging.joints import checks
from ...bodies.rigging.joints.assembly import assembled, in_mesh_space
from ...bodies.rigging.joints.layout import BodyJoints, NoHumanoid
from ...bodies.rigging.joints.limbs import GUESSED, feet_lead
from ...bodies.rigging.joints.orientation import uprights
from ...bodies.rigging.joints.plain import Z_UP
from ...bodies.rigging.joints.sketch import Sketch, sketch_of
from ...bodies.rigging.joints.surface import character_in
from ...bodies.rigging.joints.volume import FINE, Volume
from ...motion.rotations import Array
from ...progress import Job, Progress
from .looks import NetworkOpinion, opinion_of

_MOST_TRIES = 8
_CLEAR_FEET = 0.03  # Feet that lead by this share of the height weigh as much as the network at its surest.
_USUAL = 0.5  # What it weighs that up, or forward, is where it usually is.


@dataclass(frozen=True, eq=False)
class _Attempt:
    """One way up."""

    volume: Volume
    opinion: NetworkOpinion
    sketch: Sketch
    lack: str
    feet: float = 0.0  # How far they point to +Z. From 1, or -1, that is clear.
    merit: float = -np.inf
    is_clear: bool = False  # No other way up needs to be tried.


def find_joints(vertices: Array, triangles: Array, *, fingers: bool = True, likely: Array = Z_UP) -> Job[BodyJoints]:
    """Raises NoHumanoid. `likely` has the left, up and forward that a character usually has in this space."""
    yield Progress("Finding the joints", 0, 0)
    detailed = character_in(vertices, triangles)
    surface, attempts = detailed.thinned(), list[_Attempt]()
    for upright in uprights(surface, likely)[:_MOST_TRIES]:
        if any(not each.lack and each.volume.upright.symmetry > upright.symmetry for each in attempts):
            continue
        attempts.append(attempt := _attempt(Volume.of(surface, upright), likely))
        yield Progress("Finding the joints", 0, 0)
        if attempt.is_clear:
            break
    best = max(attempts, key=lambda attempt: attempt.merit)
    if best.lack:
        raise NoHumanoid(best.lack)

    volume, seen = replace(best.volume, detail=FINE), best.opinion.sketch
    ahead = best.feet + best.opinion.facing
    if ahead + _USUAL * (volume.upright.axes[:, 2] @ likely[:, 2]) < 0:
        volume, seen = volume.turned_round(), seen.turned_round()
        best = replace(best, sketch=best.sketch.turned_round())
    sketch = sketch_of(volume, seen)
    if checks.lack(volume, sketch):  # The rough voxels bridged a gap that the fine ones show.
        sketch = best.sketch
    yield Progress("Finding the joints", 0, 0)
    joints = assembled(volume, volume.stood(detailed), sketch)
    if not seen.arms and (lack := checks.lack_in(volume, sketch, joints)):
        raise NoHumanoid(lack)
    if abs(ahead) < _USUAL:  # The toes are what shows the user which way it was taken to face.
        joints = replace(joints, confidence=joints.confidence | {"left.toe": GUESSED, "right.toe": GUESSED})
    return in_mesh_space(volume, joints if fingers else joints.without_fingers())


def _attempt(volume: Volume, likely: Array) -> _Attempt:
    opinion = opinion_of(volume.surface)
    sketch = sketch_of(volume, opinion.sketch)
    if lack := checks.lack(volume, sketch):
        return _Attempt(volume, opinion, sketch, lack)
    is_seen, is_usual = bool(opinion.sketch.arms), bool(volume.upright.axes[:, 1] @ likely[:, 1] > 0.9)
    feet = float(np.clip(feet_lead(volume, sketch.legs) / _CLEAR_FEET, -2, 2))
    if sketch.has_hidden_arms and abs(feet) < 1:
        return _Attempt(volume, opinion, sketch, "no pair of arms was found")
    merit = 2 * is_seen + volume.upright.symmetry + sketch.clarity + 0.1 * abs(feet) + _USUAL * is_usual
    return _Attempt(
        volume, opinion, sketch, "", feet, merit, is_seen or (is_usual and abs(feet) > 1 and not sketch.has_hidden_arms)
    )
