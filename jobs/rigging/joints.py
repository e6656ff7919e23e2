"""Finds the joints of a bare mesh: how it stands, a sketch of its limbs, and then their places in the flesh."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...bodies.rigging.joints import checks, extras
from ...bodies.rigging.joints.assembly import assembled, in_mesh_space
from ...bodies.rigging.joints.layout import BodyJoints, NoHumanoid
from ...bodies.rigging.joints.limbs import GUESSED, feet_lead
from ...bodies.rigging.joints.orientation import Upright, uprights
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
    detailed: MeshSurface  # The volume's source, with all its triangles.
    opinion: NetworkOpinion
    sketch: Sketch
    lack: str
    is_usual: bool  # Up is where it usually is.

    @classmethod
    def of(cls, volume: Volume, detailed: MeshSurface, likely: Array) -> "_Attempt":
        is_usual = bool(volume.upright.axes[:, 1] @ likely[:, 1] > 0.9)
        if lack := checks.lack_of_trunk(volume):
            return cls(volume, detailed, NetworkOpinion(Sketch({}, {}), 0), Sketch({}, {}), lack, is_usual)
        opinion = opinion_of(volume.surface)
        sketch = sketch_of(volume, opinion.sketch)
        return cls(volume, detailed, opinion, sketch, checks.lack(volume, sketch), is_usual)

    @cached_property
    def feet(self) -> float:
        """How far they point to +Z. From 1, or -1, that is clear."""
        return float(np.clip(feet_lead(self.volume, self.sketch.legs) / _CLEAR_FEET, -2, 2))

    @property
    def is_weak(self) -> bool:
        """Many shapes have two ridges over something that could be a robe."""
        return bool(self.lack) or (self.sketch.has_hidden_legs and not self.opinion.sketch.arms)

    @property
    def is_clear(self) -> bool:
        """No other way up needs to be tried."""
        if self.is_weak or self.sketch.has_hidden_arms:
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
    attempt = yield from _best_attempt(character_in(vertices, triangles), likely)
    figures = extras.figures_apart(attempt.volume)
    if figures and (yield from _is_person(figures[1], likely)) and (yield from _is_person(figures[0], likely)):
        raise NoHumanoid("two figures were found in it")
    yield _PROGRESS
    joints = _finished(attempt, likely)
    return joints if fingers else joints.without_fingers()


def _is_person(surface: MeshSurface, likely: Array) -> Job[bool]:
    try:
        _finished((yield from _best_attempt(surface, likely)), likely)
    except NoHumanoid:
        return False
    return True


def _best_attempt(detailed: MeshSurface, likely: Array) -> Job[_Attempt]:
    surface, parts, attempts = detailed.thinned(), extras.LooseParts(detailed), list[_Attempt]()
    for upright in uprights(surface, likely):
        if all(each.is_weak or each.volume.upright.symmetry <= upright.symmetry for each in attempts):
            yield _PROGRESS
            volume, attempt = Volume.of(surface, upright), None
            if empty_handed := parts.without_props(volume):
                attempt = _Attempt.of(_stood_like(upright, empty_handed.thinned(), likely), empty_handed, likely)
            if not attempt or attempt.lack or attempt.sketch.has_hidden_arms:  # Those parts may have been limbs.
                attempt = _Attempt.of(volume, detailed, likely)
            attempts.append(attempt)
            if attempts[-1].is_clear:
                break
    passed = [attempt for attempt in attempts if not attempt.lack]
    if not passed:
        raise NoHumanoid(attempts[0].lack)
    return max(passed, key=lambda attempt: attempt.merit)


def _stood_like(rough: Upright, surface: MeshSurface, likely: Array) -> Volume:
    """The props had moved the mirror plane, so it is found again."""

    def likeness(each: Upright) -> float:
        left, up, _ = (each.axes * rough.axes).sum(0)
        return float(abs(left) + up)

    return Volume.of(surface, max(uprights(surface, likely), key=likeness))


def _finished(attempt: _Attempt, likely: Array) -> BodyJoints:
    volume, seen, rough = replace(attempt.volume, detail=FINE), attempt.opinion.sketch, attempt.sketch
    ahead = attempt.feet + attempt.opinion.facing
    if ahead + _USUAL * (volume.upright.axes[:, 2] @ likely[:, 2]) < 0:
        volume, seen, rough = volume.turned_round(), seen.turned_round(), rough.turned_round()
    sketch = sketch_of(volume, seen)
    if checks.lack(volume, sketch):  # The rough voxels bridged a gap that the fine ones show.
        sketch = rough
    joints = assembled(volume, volume.stood(attempt.detailed), sketch)
    if not seen.arms and (lack := checks.lack_in(volume, sketch, joints, attempt.is_usual)):
        raise NoHumanoid(lack)
    if abs(ahead) < _USUAL:  # The toes show the user which way it was taken to face.
        joints = replace(joints, confidence=joints.confidence | {"left.toe": GUESSED, "right.toe": GUESSED})
    return in_mesh_space(volume, joints)
