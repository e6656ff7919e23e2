"""Finds poses for the targets of hands and feet, since a model cannot be shown a bare point."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..clip import Clip
from ..constraints import LIMBS, Constraint, KeyPoses, Target
from ..rotations import Array, from_rotation_vectors, inverse, unit
from ..splicing import LEVEL, UP, part, shifted
from . import hinges
from .feet import FEET, feet_of
from .limbs import Limb, limb

_ROUNDS = 25
_COMFORT = 0.03  # m of reach that is left over.


def posed(draft: Clip, constraints: Sequence[Constraint]) -> list[Constraint]:
    """Put key poses in the place of the targets: the draft's own poses, which step, bend and reach for them."""
    goals: dict[int, dict[str, Array]] = {}
    placed: set[int] = set()
    others: list[Constraint] = []
    for each in constraints:
        if isinstance(each, Target):
            for frame, position in zip(each.frames.tolist(), each.positions, strict=True):
                goals.setdefault(frame, {})[each.part] = position
        else:
            others.append(each)
            placed.update(each.frames.tolist())
        if isinstance(each, KeyPoses):  # The later wins.
            for frame in goals.keys() & each.frames.tolist():
                goals[frame] = {name: at for name, at in goals[frame].items() if name not in (each.parts or LIMBS)}
    for names in sorted({tuple(sorted(each)) for each in goals.values() if each}):
        frames = np.array([frame for frame in sorted(goals) if tuple(sorted(goals[frame])) == names])
        places = {name: np.array([goals[frame][name] for frame in frames]) for name in names}
        poses = _reaching(part(draft, frames), places, ~np.isin(frames, list(placed)))
        others.append(KeyPoses(frames, poses, poses.root_positions[:, ::2], names))
    return others


def _reaching(poses: Clip, places: dict[str, Array], free: Array) -> Clip:
    """Where the hips are `free`, the body goes to its targets. Elsewhere it leans."""
    limbs = {name: limb(poses.skeleton, name) for name in places}
    ends = np.mean([places[name] - poses.positions[:, limbs[name].end] for name in places], axis=0) * LEVEL
    # A target that is far off is walked to, until the limb is about where the draft has it.
    far = (np.linalg.norm(ends, axis=-1) - 0.35).clip(min=0) * free
    poses = standing = shifted(poses, unit(ends) * far[:, None])
    for _ in range(_ROUNDS):
        for name, place in places.items():
            poses = _nearer(poses, limbs[name], place, free, lean=name not in FEET)
    steps = (poses.root_positions - standing.root_positions) * LEVEL
    for name in FEET:
        leg = limb(poses.skeleton, name)
        for _ in range(3):
            poses = leg.reach(poses, standing.positions[:, leg.end] + steps, standing.world_rotations[:, leg.end])
    for name, place in places.items():
        for _ in range(3):
            end = limbs[name].end
            if name not in FEET:  # A hand keeps its angle to the forearm.
                turn = poses.world_rotations[:, poses.skeleton.parents[end]] @ standing.rotations[:, end]
            else:
                turn = standing.world_rotations[:, end]
            poses = limbs[name].reach(poses, place, turn)
    return hinges.limited(poses)


def _nearer(poses: Clip, reaching: Limb, place: Array, free: Array, lean: bool) -> Clip:
    top = poses.positions[:, reaching.top]
    need = unit(place - top) * (reaching.shortfall(poses, place) + _COMFORT).clip(0, 0.15)[:, None]
    # Nobody rises above standing for a target, and a path keeps the hips on it.
    foot = feet_of(poses.skeleton)[0]
    headroom = foot.levels[0] - poses.skeleton.rest_positions[foot.leg.end, 1] - poses.root_positions[:, 1:2]
    poses = shifted(poses, 0.4 * (need * LEVEL * free[:, None] + UP * np.minimum(need[:, 1:2], headroom.clip(min=0))))
    if not lean:
        return poses
    arm = top - poses.root_positions
    turn = from_rotation_vectors(0.5 * np.cross(arm, need) / (arm**2).sum(-1, keepdims=True))
    rotations, world = poses.rotations.copy(), poses.world_rotations
    rotations[:, 0] = turn @ world[:, 0]
    for name in FEET:
        thigh = limb(poses.skeleton, name).joints[0]
        rotations[:, thigh] = inverse(rotations[:, 0]) @ world[:, thigh]
    return replace(poses, rotations=rotations)
