"""Turns hand and foot targets into key poses, since a model takes poses and not single points."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..clip import Clip, with_rotations
from ..constraints import LIMBS, Constraint, KeyPoses, Target
from ..rotations import Array, from_rotation_vectors, inverse, unit
from ..skeleton import Skeleton
from ..splicing import LEVEL, UP, headings, part, shifted, turned
from . import hinges, keys
from .feet import FEET, at_rest, feet_of
from .limbs import SkeletonLimb, limb

_PARTS = (*LIMBS, "Hips")
_ROUNDS = 25
_COMFORT = 0.03  # m of spare reach, so that the limb is not stretched straight.


def posed(first_pass: Clip, constraints: Sequence[Constraint]) -> list[Constraint]:
    """Replace the targets with key poses: the first pass's poses, made to step, bend and reach."""
    goals: dict[int, dict[str, Array]] = {}  # A place, then a rotation or NaN, as [4, 3].
    placed: set[int] = set()
    others: list[Constraint] = []
    for each in constraints:
        if isinstance(each, Target):
            turns = np.full((len(each.frames), 3, 3), np.nan) if each.turns is None else each.turns
            for frame, position, turn in zip(each.frames.tolist(), each.positions, turns, strict=True):
                goals.setdefault(frame, {})[each.part] = np.vstack([position, turn])
        else:
            others.append(each)
            placed.update(each.frames.tolist())
        if isinstance(each, KeyPoses):  # The later wins.
            for frame in goals.keys() & each.frames.tolist():
                goals[frame] = {name: at for name, at in goals[frame].items() if name not in (each.parts or _PARTS)}
    for names in sorted({tuple(sorted(each)) for each in goals.values() if each}):
        frames = np.array([frame for frame in sorted(goals) if tuple(sorted(goals[frame])) == names])
        asked = {name: np.array([goals[frame][name] for frame in frames]) for name in names}
        poses, free = part(first_pass, frames), ~np.isin(frames, list(placed))
        if "Hips" in asked:
            poses, free = _with_hips(poses, asked.pop("Hips")), np.zeros_like(free)
        poses = _reaching(poses, asked, free) if asked else poses
        others.append(KeyPoses(frames, poses, poses.root_positions[:, ::2], names))
    return others


def standing(constraints: Sequence[Constraint], skeleton: Skeleton) -> list[Constraint]:
    """As `posed`, with no model: the first pass is a body that stands where the other constraints put it."""
    frames = np.arange(2 + max((int(each.frames.max()) for each in constraints), default=0))
    pose, goals = at_rest(skeleton), keys.FrameGoals(constraints, len(frames))
    for arm in (limb(skeleton, name) for name in LIMBS[:2]):
        hanging = pose.positions[:, arm.top] + arm.span(pose)[:, None] * [0, -0.85, 0.3]
        pose = arm.reach(pose, hanging, pose.world_rotations[:, arm.end])
        pose.rotations[:, arm.end] = np.eye(3)
    first_pass = part(hinges.limited(pose), 0 * frames)
    if len(at := frames[np.isfinite(goals.points[:, 0])]):
        x, z = (np.interp(frames, at, values) for values in goals.points[at].T)
        first_pass = shifted(first_pass, np.column_stack([x, 0 * x, z]))
    if len(at := frames[np.isfinite(goals.headings)]):
        first_pass = turned(first_pass, np.interp(frames, at, np.unwrap(goals.headings[at])))
    return posed(keys.on_keys(first_pass, goals), constraints)


def _with_hips(poses: Clip, asked: Array) -> Clip:
    """The body is taken along the floor to the place, and then rises or sinks over its feet."""
    standing = shifted(poses, (asked[:, 0] - poses.root_positions) * LEVEL)
    turns = np.where(np.isnan(asked[:, 1:]), poses.rotations[:, 0], asked[:, 1:])
    poses = replace(with_rotations(poses, 0, turns), root_positions=asked[:, 0])
    standing = turned(standing, headings(poses) - headings(standing))
    for leg in (limb(poses.skeleton, name) for name in FEET):
        poses = leg.reach(poses, standing.positions[:, leg.end], standing.world_rotations[:, leg.end])
    return hinges.limited(poses)


def _reaching(poses: Clip, asked: dict[str, Array], free: Array) -> Clip:
    """Where the hips are `free`, the body moves to its targets. Elsewhere it only leans."""
    places = {name: each[:, 0] for name, each in asked.items()}
    limbs = {name: limb(poses.skeleton, name) for name in places}
    ends = np.mean([places[name] - poses.positions[:, limbs[name].end] for name in places], axis=0) * LEVEL
    # A target that is far off is walked to, until the limb is about where the first pass has it.
    far = (np.linalg.norm(ends, axis=-1) - 0.35).clip(min=0) * free
    poses = upright = shifted(poses, unit(ends) * far[:, None])
    for _ in range(_ROUNDS):
        for name, place in places.items():
            poses = _nearer(poses, limbs[name], place, free, lean=name not in FEET)
    steps = (poses.root_positions - upright.root_positions) * LEVEL
    for name in FEET:
        leg = limb(poses.skeleton, name)
        for _ in range(3):
            poses = leg.reach(poses, upright.positions[:, leg.end] + steps, upright.world_rotations[:, leg.end])
    for name, place in places.items():
        for _ in range(3):
            end = limbs[name].end
            if name not in FEET:  # A hand keeps its angle to the forearm.
                turn = poses.world_rotations[:, poses.skeleton.parents[end]] @ upright.rotations[:, end]
            else:
                turn = upright.world_rotations[:, end]
            poses = limbs[name].reach(poses, place, np.where(np.isnan(asked[name][:, 1:]), turn, asked[name][:, 1:]))
    return hinges.limited(poses)


def _nearer(poses: Clip, reaching: SkeletonLimb, place: Array, free: Array, lean: bool) -> Clip:
    top = poses.positions[:, reaching.top]
    need = unit(place - top) * (reaching.shortfall(poses, place) + _COMFORT).clip(0, 0.15)[:, None]
    # The hips never rise above standing height for a target, and they stay on a path.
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
