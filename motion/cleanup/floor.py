"""Keeps the trunk, the knees and the arms out of the floor. A motion that is clear of it stays as it is."""

import numpy as np

from ..clip import Clip, with_fingers, with_world_rotation
from ..constraints import LIMBS
from ..rotations import Array, about, rotate, unit
from ..skeleton import Skeleton, built_in
from ..splicing import LEVEL, UP, shifted
from ..warp import Warp, runs, smoothstep
from .feet import FEET, eased
from .limbs import limb

_TRUNK, _ARM, _FINGER = 0.04, 0.025, 0.005  # m, the least height of a joint in that part.
_MOST_ARCH, _MOST_TURN = 0.6, 1.6  # Radians: of the back, and of a wrist.
_HAND = 0.25  # m, beyond which no finger reaches.
_FADE = 0.15  # s
_FROM_KEY = 0.3  # s in which a change grows from a fixed frame. A hand keyed at the floor would flick otherwise.


def body_raised(clip: Clip, fixed: Array) -> Clip:
    """Arch the back, then raise the hips by what is still needed. The `fixed` frames do not change."""
    skeleton, is_robot = clip.skeleton, clip.skeleton is built_in("g1")
    ends = [limb(skeleton, name).end if name in FEET or is_robot else limb(skeleton, name).middle for name in LIMBS]
    body = sorted({*range(len(skeleton))}.difference(*(_below(skeleton, end) for end in ends)))
    if not is_robot:
        waist = next(joint for joint in body[1:] if joint in skeleton.lineage(ends[0]))
        upper = [joint for joint in _below(skeleton, waist) if joint in body]
        lift = (_TRUNK - clip.positions[:, [0, waist], 1].min(1)).clip(min=0)
        axes = unit(np.cross((clip.positions[:, upper].mean(1) - clip.positions[:, waist]) * LEVEL, UP))
        clip = _turned(clip, waist, axes, clip.positions[:, upper], _TRUNK - lift, _MOST_ARCH, fixed)
    lift = _least(_TRUNK - clip.positions[:, body, 1].min(1), fixed, clip.fps)
    return shifted(clip, lift[:, None] * UP) if lift.any() else clip


def arm_raised(clip: Clip, hand: str, fixed: Array) -> Clip:
    """The hand tips up and lies on the floor, and the elbow swings out of it."""
    arm, is_robot = limb(clip.skeleton, hand), clip.skeleton is built_in("g1")
    if clip.positions[:, [arm.middle, arm.end], 1].min() > _HAND:
        return clip
    if not is_robot and (fingers := _fingers(clip, arm.end)).size:
        lift = (_ARM - clip.positions[:, arm.end, 1]).clip(min=0)
        along = unit(fingers.mean(1) - clip.positions[:, arm.end])
        way = along - along[:, 1:2] * clip.world_rotations[:, arm.end, :, 1]  # Fingers that point down bend back.
        clip = _turned(clip, arm.end, unit(np.cross(way, UP)), fingers, _FINGER - lift, _MOST_TURN, fixed)
    depths = (_FINGER - _fingers(clip, arm.end)[..., 1]).max(1, initial=-np.inf)
    lift = _least(np.maximum(depths, _ARM - clip.positions[:, arm.end, 1]), fixed, clip.fps)
    goals, turns = clip.positions[:, arm.end] + lift[:, None] * UP, clip.world_rotations[:, arm.end]
    if lift.any():
        clip = arm.reach(clip, goals, turns)
    if is_robot:
        return clip
    axes, elbow = unit(clip.positions[:, arm.end] - clip.positions[:, arm.top]), clip.positions[:, [arm.middle]]
    swung = _turned(clip, arm.top, axes, elbow, np.full(clip.frames, _ARM), np.pi, fixed)
    return clip if swung is clip else with_world_rotation(swung, arm.end, turns)


def _fingers(clip: Clip, wrist: int) -> Array:
    """The finger joints [frames, joints, 3]. SOMA's 30-joint skeleton is given its relaxed fingers first."""
    whole = with_fingers(clip)
    return whole.positions[:, _below(whole.skeleton, whole.skeleton.names.index(clip.skeleton.names[wrist]))[1:]]


def _below(skeleton: Skeleton, top: int) -> list[int]:
    """A joint and all its descendants."""
    return [joint for joint in range(top, len(skeleton)) if top in skeleton.lineage(joint)]


def _least(needed: Array, fixed: Array, fps: float) -> Array:
    """The smallest smooth change [frames] that is at least `needed`."""
    if needed[~fixed].max(initial=0) <= 0:
        return np.zeros(len(needed))
    away = np.abs(np.arange(len(needed))[:, None] - np.flatnonzero(fixed)).min(1, initial=len(needed)) / fps
    low = eased(needed, fixed, fps) * smoothstep(away / _FROM_KEY)
    change = Warp(len(needed), 1, fps, _FADE, 0.05).pin(fixed).solve_between(low)
    return np.maximum(change, low).clip(min=0) * ~fixed


def _turned(clip: Clip, pivot: int, axes: Array, points: Array, levels: Array, most: float, fixed: Array) -> Clip:
    """Turn a joint about `axes` [frames, 3], the shorter way, until the `points` that it carries are up at `levels`."""
    offsets = points - clip.positions[:, pivot, None]
    across = offsets - (offsets * axes[:, None]).sum(-1, keepdims=True) * axes[:, None]
    depths = levels[:, None] - points[..., 1]
    rises, signs = rotate(about(axes, np.pi / 2)[:, None], across)[..., 1], np.zeros(clip.frames)
    for run in runs(depths.max(1) > 0):
        signs[run] = 1 if (rises * depths.clip(min=0))[run].sum() >= 0 else -1
    heights, radii = across[..., 1], np.hypot(across[..., 1], rises).clip(min=1e-6)
    angles = np.arcsin(((heights + depths) / radii).clip(-1, 1)) - np.arctan2(heights, signs[:, None] * rises)
    needed = np.where(depths > 0, angles * (radii / 0.05).clip(max=1), 0).max(1).clip(0, most)
    change = _least(needed * (signs > 0), fixed, clip.fps) - _least(needed * (signs < 0), fixed, clip.fps)
    turn = about(axes, change) @ clip.world_rotations[:, pivot]
    return with_world_rotation(clip, pivot, turn) if change.any() else clip
