"""Finds the joints of a bare mesh: how it stands, a sketch of its limbs, and then their places in the flesh."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...bodies.rigging.joints import checks
from ...bodies.rigging.joints.assembly import assembled, in_mesh_space
from ...bodies.rigging.joints.layout import BodyJoints, NoHumanoid
from ...bodies.rigging.joints.limbs import GUESSED, feet_lead
from ...bodies.rigging.joints.orientation import uprights
from ...bodies.rigging.joints.plain import Z_UP
from ...bodies.rigging.joints.sketch import Sketch, sketch_of
from ...bodies.rigging.joints.surface import MeshSurface, character_in
from ...bodies.rigging.joints.volume import FINE, Volume
from ...motion.rotations import Array
from ...progress import Job, Progress
from .looks import NetworkOpinion, opinion_of

_PROGRESS = Progress("Finding the joints", 0, 0)
_CLEAR_FEET = 0.03  # Feet that lead by this share of the height weigh as much as the network at its surest.
_USUAL = 0.5  # What it weighs that up, or forward, is where it usually is.


@dataclass(frozen=True, eq=False)
class _Attempt:
    """One way up."""

    volume: Volume
    opinion: NetworkOpinion
    sketch: Sketch
    lack: str
    is_usual: bool  # Up is where it usually is.

    @classmethod
    def of(cls, volume: Volume, likely: Array) -> "_Attempt":
        is_usual = bool(volume.upright.axes[:, 1] @ likely[:, 1] > 0.9)
        if lack := checks.lack_of_trunk(volume):
            return cls(volume, NetworkOpinion(Sketch({}, {}), 0), Sketch({}, {}), lack, is_usual)
        opinion = opinion_of(volume.surface)
        sketch = sketch_of(volume, opinion.sketch)
        return cls(volume, opinion, sketch, checks.lack(volume, sketch), is_usual)

    @cached_property
    def feet(self) -> float:
        """How far they point to +Z. From 1, or -1, that is clear."""
        return float(np.clip(feet_lead(self.volume, self.sketch.legs) / _CLEAR_FEET, -2, 2))

    @property
    def is_clear(self) -> bool:
        """No other way up needs to be tried."""
        if self.lack or self.sketch.has_hidden_arms:
            return False
        return bool(self.opinion.sketch.arms) or (self.is_usual and abs(self.feet) > 1 and self.volume.footing > 0)

    @property
    def merit(self) -> float:
        """A cartoon on its head has ears for legs, so all signs are weighed."""
        signs = self.sketch.clarity + 0.1 * abs(self.feet) + 0.3 * self.volume.footing
        signs -= 0.5 * (self.sketch.has_hidden_arms or self.sketch.has_hidden_legs)
        return 2 * bool(self.opinion.sketch.arms) + self.volume.upright.symmetry + signs + _USUAL * self.is_usual


def find_joints(vertices: Array, triangles: Array, *, fingers: bool = True, likely: Array = Z_UP) -> Job[BodyJoints]:
    """Raises NoHumanoid. `likely` has the left, up and forward that a character usually has in this space."""
    yield _PROGRESS
    detailed = character_in(vertices, triangles)
    surface, attempts = detailed.thinned(), list[_Attempt]()
    for upright in uprights(surface, likely):
        if all(each.lack or each.volume.upright.symmetry <= upright.symmetry for each in attempts):
            yield _PROGRESS
            attempts.append(_Attempt.of(Volume.of(surface, upright), likely))
            if attempts[-1].is_clear:
                break
    passed = [attempt for attempt in attempts if not attempt.lack]
    if not passed:
        raise NoHumanoid(attempts[0].lack)
    yield _PROGRESS
    joints = _finished(max(passed, key=lambda attempt: attempt.merit), detailed, likely)
    return joints if fingers else joints.without_fingers()


def _finished(attempt: _Attempt, detailed: MeshSurface, likely: Array) -> BodyJoints:
    volume, seen, rough = replace(attempt.volume, detail=FINE), attempt.opinion.sketch, attempt.sketch
    ahead = attempt.feet + attempt.opinion.facing
    if ahead + _USUAL * (volume.upright.axes[:, 2] @ likely[:, 2]) < 0:
        volume, seen, rough = volume.turned_round(), seen.turned_round(), rough.turned_round()
    sketch = sketch_of(volume, seen)
    if checks.lack(volume, sketch):  # The rough voxels bridged a gap that the fine ones show.
        sketch = rough
    joints = assembled(volume, volume.stood(detailed), sketch)
    if not seen.arms and (lack := checks.lack_in(volume, sketch, joints, attempt.is_usual)):
        raise NoHumanoid(lack)
    if abs(ahead) < _USUAL:  # The toes show the user which way it was taken to face.
        joints = replace(joints, confidence=joints.confidence | {"left.toe": GUESSED, "right.toe": GUESSED})
    return in_mesh_space(volume, joints)
