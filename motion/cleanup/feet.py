"""Keeps planted feet still, and all feet out of the floor."""

from dataclasses import dataclass, replace

import numpy as np

from ..clip import Clip
from ..rotations import Array, inverse, swing, unit
from ..skeleton import Skeleton, built_in, table
from ..splicing import LEVEL, UP, shifted
from ..warp import Warp, runs
from .limbs import Limb, limb

FEET = ("LeftFoot", "RightFoot")
_FLOATING = 0.10  # m. If no foot is planted lower than this, the body stands on something.
_STEP = 0.07  # m above the lowest planted feet, from which a foot is on a step or a box.
_MOST_SHIFT = 0.35  # m. A foot that glides further than a leg can make up for is let go.
_MOST_DROP = 0.12  # m, of the hips.
_MOST_TILT = 0.3  # The sine of the angle by which a planted foot may be tipped to lie flat.
_TOE_TIP = np.array([0, -0.016, 0.065])  # From a human toe joint.


def standing_levels(skeleton: Skeleton) -> Array:
    """The heights of the four contact joints when the feet are flat on the floor."""
    heights = skeleton.rest_positions[table(skeleton.name)["contact_joints"], 1].reshape(2, 2)
    return (heights - heights[:, 1:]).ravel() + (0.007 if skeleton is built_in("g1") else 0.02)


def clearances(clip: Clip) -> Array:
    """[frames, 4]: how far each contact joint is above where it stands."""
    return clip.positions[:, table(clip.skeleton.name)["contact_joints"], 1] - standing_levels(clip.skeleton)


def on_floor(clip: Clip) -> Array:
    """[frames, 4]: the contacts that are with the floor, and not with something on it."""
    contacts = clip.contacts.astype(bool).reshape(-1, 2, 2)
    heights = np.where(contacts, clearances(clip).reshape(-1, 2, 2), np.inf).min(-1)
    planted = np.isfinite(heights)
    if not planted.any():
        return contacts.reshape(-1, 4)
    for side in range(2):
        for run in runs(planted[:, side]):
            heights[run, side] = np.median(heights[run, side])
    lowest = np.percentile(heights[planted], 10)
    ceiling = max(lowest, 0) + _STEP if lowest < _FLOATING else _STEP
    return (contacts & (heights < ceiling)[..., None]).reshape(-1, 4)


def grounded(clip: Clip) -> Clip:
    """Raise or lower the whole body with its planted feet, so that the legs need not stretch for the floor."""
    heights = np.where(on_floor(clip), clearances(clip), np.inf).min(1)
    standing = np.flatnonzero(np.isfinite(heights))
    if not len(standing):
        return clip
    usual = np.median(heights[standing])
    warp = Warp(clip.frames, 1, clip.fps, 10.0).pull(standing, usual - heights[standing, None], 0.02)
    return shifted(clip, (warp.solve() - usual) * UP)


@dataclass(frozen=True, eq=False)
class _Foot:
    """Where one ankle must go, and how the foot must be turned."""

    leg: Limb
    toe: int
    goals: Array
    turns: Array
    planted: Array  # [frames], bool.


def planted(clip: Clip, fixed_feet: dict[str, Array], fixed_body: Array) -> Clip:
    """The masks [frames] say where a foot, or the hips, must stay as they are."""
    floor = on_floor(clip)
    feet = [_plan(clip, side, floor[:, 2 * side : 2 * side + 2], fixed_feet[part]) for side, part in enumerate(FEET)]
    drops = np.max([_drop_to_reach(clip, foot) for foot in feet], axis=0)
    drop = Warp(clip.frames, 1, clip.fps, 0.25).pin(fixed_body).solve_between(drops)
    result = shifted(clip, -drop[:, None] * UP)
    for part, foot in zip(FEET, feet, strict=True):
        result = foot.leg.reach(result, foot.goals, foot.turns)
        if clip.skeleton is not built_in("g1"):
            result = _with_toe_up(result, foot.toe, clip.world_rotations[:, foot.toe], fixed_feet[part])
    return result


def _plan(clip: Clip, side: int, floor: Array, fixed: Array) -> _Foot:
    """First the foot's direction, which is still while both its ends are planted. Then the ankle's place."""
    columns = slice(2 * side, 2 * side + 2)
    ankle, toe = table(clip.skeleton.name)["contact_joints"][columns]
    levels, contacts = standing_levels(clip.skeleton)[columns], clip.contacts[:, columns].astype(bool)
    held = contacts[:-1]  # A contact says that the joint stays until the next frame.
    length = np.linalg.norm(clip.skeleton.offsets[toe])
    ankles = clip.positions[:, ankle]
    was = (clip.positions[:, toe] - ankles) / length
    upright = clip.world_rotations[:, ankle, 1, 1] > 0.7
    direction = _direction(
        was, (levels[1] - levels[0]) / length, held.all(1), floor & upright[:, None], fixed, clip.fps
    )

    joints = np.stack([ankles, ankles + length * direction], 1)
    steps = -np.where(held[:, :1], np.diff(joints[:, 0], axis=0), np.diff(joints[:, 1], axis=0))
    glide = Warp(clip.frames, 3, clip.fps, 0.2).hold(held.any(1), steps * LEVEL).pin(fixed).solve()
    far = np.linalg.norm(glide, axis=-1, keepdims=True) / _MOST_SHIFT
    glide /= (1 + far**16) ** (1 / 16)

    depths = levels - joints[..., 1]
    standing = floor.any(1)
    warp = Warp(clip.frames, 1, clip.fps, 0.2).hold(held.any(1), steps[:, 1:2])
    warp.pull(standing, np.where(floor, depths, -np.inf).max(1)[standing, None], 1.0).pin(fixed)
    lift = warp.solve_between(_eased(depths.max(1), fixed, clip.fps)).clip(-_MOST_SHIFT, None)
    turns = swing(was, direction) @ clip.world_rotations[:, ankle]
    return _Foot(limb(clip.skeleton, FEET[side]), toe, ankles + glide + lift[:, None] * UP, turns, contacts.any(1))


def _direction(was: Array, flat: float, held: Array, floor: Array, fixed: Array, fps: float) -> Array:
    """From ankle to toe. `flat` is its y when the sole is down. A planted end never tips the other into the floor."""
    steps, tilt = -np.diff(was, axis=0), flat - was[:, 1]
    floor = floor & (np.abs(tilt) < _MOST_TILT)[:, None]
    change = Warp(len(was), 3, fps, 0.15).hold(held, steps).pin(fixed).solve()
    low = _eased(np.where(floor[:, 0], tilt, -np.inf), fixed, fps)
    high = -_eased(np.where(floor[:, 1], -tilt, -np.inf), fixed, fps)
    change[:, 1] = Warp(len(was), 1, fps, 0.15).hold(held, steps[:, 1:2]).pin(fixed).solve_between(low, high)
    return unit(was + change)


def _eased(low: Array, fixed: Array, fps: float) -> Array:
    """Lower a bound around the fixed frames that break it, or the foot would pop there."""
    excess = low[fixed].clip(min=0)
    if not excess.any():
        return low
    return low - Warp(len(low), 1, fps, 0.5).pin(fixed, excess[:, None]).solve()[:, 0].clip(min=0)


def _drop_to_reach(clip: Clip, foot: _Foot) -> Array:
    """How far the hips must come down for a planted foot to stay. That helps only a leg that points down."""
    down, span = clip.positions[:, foot.leg.top] - foot.goals, foot.leg.span(clip)
    height = np.sqrt((span**2 - down[:, 0] ** 2 - down[:, 2] ** 2).clip(min=0))
    helps = (foot.planted | np.roll(foot.planted, 1)) & (unit(down)[:, 1] > 0.5)
    return np.where(helps, (down[:, 1] - height).clip(0, _MOST_DROP), 0)


def _with_toe_up(clip: Clip, toe: int, world: Array, fixed: Array) -> Clip:
    """Keep the toes turned as they were in the world, but bend them up where their tips would go through the floor."""
    tips, length = world @ _TOE_TIP, np.linalg.norm(_TOE_TIP)
    height = np.maximum(tips[:, 1], np.where(fixed, -np.inf, -np.maximum(clip.positions[:, toe, 1], 0.0)))
    raised = unit(tips * LEVEL) * np.sqrt((length**2 - height**2).clip(min=0))[:, None] + height[:, None] * UP
    rotations = clip.rotations.copy()
    rotations[:, toe] = inverse(clip.world_rotations[:, clip.skeleton.parents[toe]]) @ swing(tips, raised) @ world
    return replace(clip, rotations=rotations)
