"""Joins the poses found in a video's frames into one motion. The camera is assumed to be still."""

from dataclasses import replace

import numpy as np

from ...motion import contacts
from ...motion.cleanup import feet
from ...motion.cleanup.limbs import SkeletonLimb
from ...motion.clip import Clip
from ...motion.rotations import Array, angles_between, blend, from_two_columns, unit
from ...motion.splicing import LEVEL, UP, shifted
from ...motion.warp import Warp, blurred, runs
from ..person import Body
from . import expression, gravity

_TURNING, _CROSSING, _NEARING = 0.05, 0.05, 0.3  # Seconds over which rotation, position and distance are smoothed.
_GLITCH = 0.07  # Seconds. A change that is briefer than this is a misreading.
_LONGEST_JUMP = 0.9  # Seconds
_STANDING = 1.0  # Seconds on one foot or both, which is longer than any step takes.
_SHORTEST_STEP = 0.1  # Seconds on the floor.


def steadied(poses: Clip, found: Array, frames: int, step: int) -> Clip:
    """Interpolate the poses of the frames `found` over all frames, and smooth them. The camera is at the origin."""
    reach = round(_GLITCH * poses.fps / step)
    usual = _orthonormal(running_median(poses.rotations, reach))
    rotations = np.where(angles_between(usual, poses.rotations)[..., None, None] > 0.5, usual, poses.rotations)
    distances = np.linalg.norm(poses.root_positions, axis=1, keepdims=True)
    rays, distances = poses.root_positions / distances, running_median(distances, reach + 1 if reach else 0)

    place = np.interp(np.arange(frames), found, np.arange(len(found)))
    before = place.astype(int)
    after, share = np.minimum(before + 1, len(found) - 1), (place - before)[:, None]
    rotations = _smooth(blend(rotations[before], rotations[after], share), max(_TURNING * poses.fps, 0.5 * step))
    rays, distances = (each[before] * (1 - share) + each[after] * share for each in (rays, distances))
    root = unit(_travel(rays, _CROSSING * poses.fps)) * _travel(distances, _NEARING * poses.fps).clip(min=0.1)
    face, planted = expression.over_all_frames(poses.face, found, frames, poses.fps, step), np.zeros((frames, 4), bool)
    return replace(poses, rotations=_orthonormal(rotations), root_positions=root, contacts=planted, face=face)


def running_median(values: Array, reach: int) -> Array:
    """Of each frame and those within `reach` of it."""
    around = np.arange(len(values))[:, None] + np.arange(-reach, reach + 1)
    return np.array([np.median(values[near], axis=0) for near in around.clip(0, len(values) - 1)])


def _smooth(values: Array, frames: float) -> Array:
    """Blur, then add back the blurred remainder. That keeps the peak of a kick or a wave."""
    flat = values.reshape(len(values), -1)
    once = blurred(flat, frames)
    return (once + blurred(flat - once, frames)).reshape(values.shape)


def _travel(values: Array, frames: float) -> Array:
    """Smooth [frames, n] but keep the speed at both ends, where a plain blur would stop the motion."""
    if len(values) < 3:
        return values
    times, reach = np.arange(len(values))[:, None], int(np.ceil(3 * frames)) + 1
    start, end = (np.polyfit(np.arange(len(part)), part, 1)[0] for part in (values[:reach], values[-reach:]))
    trend = start * times + (end - start) * times**2 / (2 * len(values))
    return trend + _smooth(values - trend, frames)


def _orthonormal(matrices: Array) -> Array:
    return from_two_columns(matrices[..., 0], matrices[..., 1])


def on_floor(body: Body, level: bool) -> Body:
    """Level a moving body, keep it on the floor, and lock its planted feet. It starts above the origin."""
    body = _with_plain_feet(body)
    outline = body.figure.outline(body.clip, 600)
    turn = gravity.levelling(_pitch(body, outline) if level else 0.0)
    ground = _ground((outline @ turn[1]).min(1), body.clip.fps)
    start = turn @ body.clip.root_positions[0]
    body = body.moved(turn, -start * LEVEL - np.median(ground) * UP)
    clip, both = shifted(body.clip, (np.median(ground) - ground)[:, None] * UP), _feet(body)
    clip = replace(clip, contacts=_contacts(clip, both))
    if clip.frames > 3:
        free = np.zeros(clip.frames, bool)
        clip = feet.planted(_walked(feet.grounded(clip, both), both), both, [free, free], free)
    return replace(body, clip=clip)


def _pitch(body: Body, outline: Array) -> float:
    """Find the camera's pitch from the standing frames, and from the floor that the person walks over."""
    stance = gravity.PitchEvidence.of(body)
    if (stance.standing > 0.5).mean() < 0.1:
        return gravity.pitch_of([body])
    stands = np.flatnonzero(stance.standing > 0.5)
    changes = np.arange(-12, 12.1, 0.5)
    pitches = np.median(stance.pitch[stands]) + changes
    lowest = (outline[stands[:: len(stands) // 200 + 1]] @ gravity.levelling(pitches)[:, 1].T).min(1)
    unevenness = np.abs(lowest - np.median(lowest, axis=0)).mean(0)
    return float(pitches[((changes / 6) ** 2 + (unevenness / 0.02) ** 2).argmin()])


def _ground(lowest: Array, fps: float) -> Array:
    """The body's lowest point in each frame, ignoring rises that are short enough to be jumps."""
    reach = round(_LONGEST_JUMP * fps / 2)
    for pick in (np.min, np.max):
        lowest = pick(np.lib.stride_tricks.sliding_window_view(np.pad(lowest, reach, "edge"), 2 * reach + 1), 1)
    return blurred(lowest[:, None], 0.1 * fps)[:, 0]


def _with_plain_feet(body: Body) -> Body:
    """MHR's foot bends at several joints. A foot can be locked only if it turns as one, at the ankle."""
    skeleton, world = body.clip.skeleton, body.clip.world_rotations.copy()
    for side in body.sides:
        last = skeleton.parents[side.toe or 0]
        world[:, side.ankle : last] = world[:, last, None]
    return replace(body, clip=replace(body.clip, rotations=skeleton.local_rotations(world)))


def _feet(body: Body) -> list[feet.SkeletonFoot]:
    joints = body.figure.joints
    return [
        feet.SkeletonFoot(
            SkeletonLimb([side.hip, side.knee, side.ankle], side.hip, side.knee, np.array([1.0, 0, 0])),
            joints[side.toe] - joints[side.ankle],
            float(joints[side.toe, 1]),
            side.toe,
        )
        for side in body.sides
    ]


def _contacts(clip: Clip, both: list[feet.SkeletonFoot]) -> Array:
    """Feet shake in a video, mostly in depth, so a planted one may move more than in motion capture."""
    joints = np.concatenate([foot.joints(clip) for foot in both], 1)
    calm = blurred(joints.reshape(clip.frames, -1), 0.03 * clip.fps).reshape(joints.shape) * (0.32, 0.7, 0.16)
    flags = contacts.estimate(calm, clip.fps) & (feet.clearances(clip, both).reshape(-1, 4) < 0.1)
    for column in flags.T:
        for gap in runs(~column):
            column[gap] = gap.stop - gap.start < _SHORTEST_STEP * clip.fps and 0 < gap.start < gap.stop < clip.frames
        for run in runs(column):
            column[run] = run.stop - run.start >= min(_SHORTEST_STEP * clip.fps, clip.frames)
    return flags


def _walked(clip: Clip, both: list[feet.SkeletonFoot]) -> Clip:
    """Planted feet show changes in distance better than size does. A long drift means that the camera moves."""
    steps = np.diff(np.concatenate([foot.joints(clip) for foot in both], 1), axis=0)
    held = clip.contacts[:-1]
    standing = np.zeros_like(held)
    for joint, column in enumerate(held.T):
        for run in runs(column):
            standing[run, joint] = run.stop - run.start > _STANDING * clip.fps

    def slides(flags: Array) -> Array:
        return (steps * flags[..., None]).sum(1) / np.maximum(flags.sum(1), 1)[:, None] * LEVEL

    drift = np.cumsum(np.pad(slides(standing), ((1, 0), (0, 0))), axis=0)
    nearing = Warp(clip.frames, 3, clip.fps, 0.5).follow(slides(standing) - slides(held)).solve() * (0, 0, 1)
    return shifted(clip, nearing - drift)
