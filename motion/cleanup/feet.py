"""Keeps planted feet still, and all feet out of the floor. Distances are for a body of human size."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..clip import Clip, with_world_rotation
from ..rotations import Array, about, rotate, swing, unit
from ..skeleton import Skeleton, built_in, table
from ..splicing import LEVEL, UP, shifted
from ..warp import Warp, runs
from .limbs import SkeletonLimb, limb

FEET = ("LeftFoot", "RightFoot")
_FLOATING = 0.10  # m. If no foot is planted lower than this, the body stands on something.
_STEP = 0.07  # m above the lowest planted feet, from which a foot is on a step or a box.
_MOST_SHIFT = 0.35  # m. A foot that slides further than a leg can correct is released.
_MOST_DROP = 0.12  # m, of the hips.
_RISING = 0.25  # s over which that drop fades.
_SINKING = 1.5  # m/s^2, of the hips as they drop after a key. Faster would pop, which is worse than a slide.
_MOST_ROLL, _ROLLING = 0.45, 25.0  # Radians by which a heel may be raised further, and their acceleration.
_LIFTING, _MOVING = 0.13, 0.2  # s from a key in the air, and the m/s from which a heel or ball has then left the floor.
_MOST_TILT = 0.3  # The sine of the angle by which a planted foot may be tipped to lie flat.
_TOE_TIP = np.array([0, -0.016, 0.065])  # From the toe joint of a model's human.

Plan = tuple[Array, Array]  # For each frame, the place of an ankle and its world rotation.


@dataclass(frozen=True, eq=False)
class SkeletonFoot:
    leg: SkeletonLimb
    ball: Array  # From the ankle to the toe joint, at rest.
    ball_level: float  # The toe joint's height on the floor.
    toe: int | None = None  # That joint, if it bends and has a tip to keep out of the floor.

    @property
    def levels(self) -> Array:
        """The heights of the ankle and the ball when the sole is flat on the floor."""
        return self.ball_level - np.array([self.ball[1], 0])

    def joints(self, clip: Clip) -> Array:
        """[frames, 2, 3]: the ankle and the ball."""
        ankle = clip.positions[:, self.leg.end]
        return np.stack([ankle, ankle + clip.world_rotations[:, self.leg.end] @ self.ball], 1)


def feet_of(skeleton: Skeleton) -> list[SkeletonFoot]:
    """Left and right, of a built-in skeleton."""
    robot, toes = skeleton is built_in("g1"), table(skeleton.name)["contact_joints"][1::2]
    return [
        SkeletonFoot(limb(skeleton, name), skeleton.offsets[toe], 0.007 if robot else 0.02, None if robot else toe)
        for name, toe in zip(FEET, toes, strict=True)
    ]


def at_rest(skeleton: Skeleton) -> Clip:
    """One frame of a built-in skeleton, standing on the floor in its rest pose."""
    toe = table(skeleton.name)["contact_joints"][1]
    root = UP * (feet_of(skeleton)[0].ball_level - skeleton.rest_positions[toe, 1])
    return Clip(skeleton, np.tile(np.eye(3), (1, len(skeleton), 1, 1)), root[None], np.ones((1, 4), bool))


def clearances(clip: Clip, feet: Sequence[SkeletonFoot]) -> Array:
    """[frames, 2, 2]: how far each foot's ankle and ball are above where they stand."""
    return np.stack([foot.joints(clip)[..., 1] - foot.levels for foot in feet], 1)


def _on_floor(clip: Clip, feet: Sequence[SkeletonFoot]) -> Array:
    """[frames, 2, 2]: the contacts that are with the floor, and not with something on it."""
    contacts = clip.contacts.astype(bool).reshape(-1, 2, 2)
    heights, down = np.where(contacts, clearances(clip, feet), np.inf).min(-1), contacts.any(-1)
    if not down.any():
        return contacts
    for side in range(2):
        for run in runs(down[:, side]):
            heights[run, side] = np.median(heights[run, side])
    lowest = np.percentile(heights[down], 10)
    ceiling = max(lowest, 0) + _STEP if lowest < _FLOATING else _STEP
    return contacts & (heights < ceiling)[..., None]


def grounded(clip: Clip, feet: Sequence[SkeletonFoot]) -> Clip:
    """Raise or lower the whole body with its planted feet, so that the legs need not stretch for the floor."""
    heights = np.where(_on_floor(clip, feet), clearances(clip, feet), np.inf).min((1, 2))
    standing = np.flatnonzero(np.isfinite(heights))
    if not len(standing):
        return clip
    usual = np.median(heights[standing])
    warp = Warp(clip.frames, 1, clip.fps, 10.0).pull(standing, usual - heights[standing, None], 0.02)
    return shifted(clip, (warp.solve() - usual) * UP)


def planted(
    clip: Clip, feet: Sequence[SkeletonFoot], fixed_feet: Sequence[Array], fixed_hips: Array, rising: float = _RISING
) -> Clip:
    """The masks [frames] say where each foot, and the hips, must stay as they are."""
    contacts = np.stack([_released(clip, side, feet[side], fixed_feet[side]) for side in range(2)], 1)
    clip = replace(clip, contacts=contacts.reshape(-1, 4))
    floor = _on_floor(clip, feet)
    plans = [_plan(clip, feet[side], contacts[:, side], floor[:, side], fixed_feet[side]) for side in range(2)]
    return placed(clip, feet, plans, fixed_feet, fixed_hips, rising)


def _released(clip: Clip, side: int, foot: SkeletonFoot, fixed: Array) -> Array:
    """A foot's contacts [frames, 2]. One that moves to or from a key in the air is released, or it would snap."""
    contacts = clip.contacts.astype(bool).reshape(-1, 2, 2)[:, side]
    near = (_distances(fixed & ~contacts.any(1)) <= _LIFTING * clip.fps) & ~fixed
    joints = foot.joints(clip)
    speeds = np.linalg.norm(np.diff(joints, axis=0, append=joints[-1:]), axis=-1) * clip.fps
    return contacts & ~(near[:, None] & (speeds > _MOVING))


def placed(
    clip: Clip,
    feet: Sequence[SkeletonFoot],
    plans: Sequence[Plan],
    fixed_feet: Sequence[Array],
    fixed_hips: Array,
    rising: float = _RISING,
) -> Clip:
    """Move the feet as planned. Where a leg cannot reach a contact, its heel rises and then the hips sink."""
    contacts = clip.contacts.astype(bool).reshape(-1, 2, 2)
    plans = [_with_heel_up(clip, feet[side], *plans[side], contacts[:, side], fixed_feet[side]) for side in range(2)]
    drops = [_drop_to_reach(clip, feet[side].leg, plans[side][0], contacts[:, side].any(1)) for side in range(2)]
    needed = np.minimum(np.max(drops, axis=0), _SINKING / 2 * (_distances(fixed_hips) / clip.fps) ** 2)
    drop = Warp(clip.frames, 1, clip.fps, rising).pin(fixed_hips).solve_between(needed)
    result = shifted(clip, -drop[:, None] * UP)
    for foot, (goals, turns), fixed in zip(feet, plans, fixed_feet, strict=True):
        result = foot.leg.reach(result, goals, turns)
        if foot.toe is None:  # An ankle at its limit tips the ball into the floor, so the heel rises instead.
            miss = goals + turns @ foot.ball - foot.joints(result)[:, 1]
            share = (miss[:, 1:2] / 0.004).clip(0, 1) * ~fixed[:, None]
            if share.max() > 0.1:
                ankles = foot.joints(result)[:, 0] + share * miss
                result = foot.leg.reach(result, ankles, result.world_rotations[:, foot.leg.end])
        else:
            result = _with_toe_up(result, foot.toe, clip.world_rotations[:, foot.toe], fixed)
    return result


def _plan(clip: Clip, foot: SkeletonFoot, contacts: Array, floor: Array, fixed: Array) -> Plan:
    """The ankle's positions and rotations. The rotation is solved first: it holds while heel and ball are down."""
    held = contacts[:-1]  # A contact says that the joint stays until the next frame.
    ankles, turns = clip.positions[:, foot.leg.end], clip.world_rotations[:, foot.leg.end]
    was, soles = turns @ unit(foot.ball), floor & (turns[:, 1, 1:2] > 0.7)
    direction = _direction(was, unit(foot.ball)[1], held.all(1), soles, fixed, clip.fps)

    joints = np.stack([ankles, ankles + np.linalg.norm(foot.ball) * direction], 1)
    steps = -np.where(held[:, :1], np.diff(joints[:, 0], axis=0), np.diff(joints[:, 1], axis=0))
    glide = Warp(clip.frames, 3, clip.fps, 0.2).hold(held.any(1), steps * LEVEL).pin(fixed).solve()
    far = np.linalg.norm(glide, axis=-1, keepdims=True) / _MOST_SHIFT
    glide /= (1 + far**16) ** (1 / 16)

    depths, standing = foot.levels - joints[..., 1], floor.any(1)
    warp = Warp(clip.frames, 1, clip.fps, 0.2).hold(held.any(1), steps[:, 1:2])
    warp.pull(standing, np.where(floor, depths, -np.inf).max(1)[standing, None], 1.0).pin(fixed)
    low = eased(depths.max(1), fixed, clip.fps)
    lift = np.maximum(warp.solve_between(low).clip(-_MOST_SHIFT, _MOST_SHIFT), low - 0.002)
    return ankles + glide + lift[:, None] * UP, swing(was, direction) @ turns


def _direction(was: Array, flat: float, held: Array, soles: Array, fixed: Array, fps: float) -> Array:
    """From ankle to ball. `flat` is its y when the sole is down. A planted end never tips the other into the floor."""
    steps, tilt = -np.diff(was, axis=0), flat - was[:, 1]
    soles = soles & (np.abs(tilt) < _MOST_TILT)[:, None]
    change = Warp(len(was), 3, fps, 0.15).hold(held, steps).pin(fixed).solve()
    low = eased(np.where(soles[:, 0], tilt, -np.inf), fixed, fps)
    high = -eased(np.where(soles[:, 1], -tilt, -np.inf), fixed, fps)
    change[:, 1] = Warp(len(was), 1, fps, 0.15).hold(held, steps[:, 1:2]).pin(fixed).solve_between(low, high)
    return unit(was + change)


def eased(low: Array, fixed: Array, fps: float) -> Array:
    """Lower a bound around the fixed frames that break it, or the foot would pop there."""
    excess = low[fixed].clip(min=0)
    if not excess.any():
        return low
    return low - Warp(len(low), 1, fps, 0.5).pin(fixed, excess[:, None]).solve()[:, 0].clip(min=0)


def _with_heel_up(clip: Clip, foot: SkeletonFoot, goals: Array, turns: Array, contacts: Array, fixed: Array) -> Plan:
    """A trailing leg rolls further onto its ball, as a person's would, before the hips are lowered."""
    heel, ball = (contacts | np.insert(contacts[:-1], 0, False, 0)).T
    to_ball, axes = turns @ foot.ball, turns @ unit(np.cross(UP, foot.ball))
    gain = (np.cross(to_ball, axes) * unit(clip.positions[:, foot.leg.top] - goals)).sum(-1)  # Metres for a radian.
    needed = foot.leg.shortfall(clip, goals).clip(min=0) / gain.clip(min=0.02) * (gain / 0.05).clip(0, 1) * ball
    still = heel | fixed
    needed = np.minimum(needed, (_ROLLING / 2 * (_distances(still) / clip.fps) ** 2).clip(max=_MOST_ROLL))
    roll = about(axes, Warp(clip.frames, 1, clip.fps, 0.1, 0.08).pin(still).solve_between(needed).clip(min=0))
    return goals + to_ball - rotate(roll, to_ball), roll @ turns


def _drop_to_reach(clip: Clip, leg: SkeletonLimb, goals: Array, down: Array) -> Array:
    """How far the hips must come down for a planted foot to stay. That helps only a leg that points down."""
    up = clip.positions[:, leg.top] - goals
    height = np.sqrt((leg.span(clip) ** 2 - up[:, 0] ** 2 - up[:, 2] ** 2).clip(min=0))
    helps = (down | np.insert(down[:-1], 0, False)) & (unit(up)[:, 1] > 0.5)
    return np.where(helps, (up[:, 1] - height).clip(0, _MOST_DROP), 0)


def _distances(flags: Array) -> Array:
    """From each frame to the nearest that is flagged."""
    frames, flagged = np.arange(len(flags)), np.concatenate([[-np.inf], np.flatnonzero(flags), [np.inf]])
    following = np.searchsorted(flagged, frames)
    return np.minimum(flagged[following] - frames, frames - flagged[following - 1])


def _with_toe_up(clip: Clip, toe: int, world: Array, fixed: Array) -> Clip:
    """Keep the toes turned as they were in the world, but bend them up where their tips would go through the floor."""
    tips, length = world @ _TOE_TIP, np.linalg.norm(_TOE_TIP)
    height = np.maximum(tips[:, 1], np.where(fixed, -np.inf, -np.maximum(clip.positions[:, toe, 1], 0.0)))
    raised = unit(tips * LEVEL) * np.sqrt((length**2 - height**2).clip(min=0))[:, None] + height[:, None] * UP
    return with_world_rotation(clip, toe, swing(tips, raised) @ world)
