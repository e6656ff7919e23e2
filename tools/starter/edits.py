"""Cut, mirror, join, steer and extend clips on SOMA's 30 joints, keeping planted feet where they are."""

import re
from dataclasses import replace

import numpy as np
from scipy.interpolate import CubicSpline

from ...motion.cleanup.feet import feet_of, placed
from ...motion.clip import Clip
from ...motion.ik import two_bone
from ...motion.rotations import (
    Array,
    blend,
    from_rotation_vectors,
    from_two_columns,
    inverse,
    rotate,
    to_rotation_vectors,
    unit,
)
from . import measures as m

OVERLAP = 6  # Frames that two joined clips share.
OTHER_SIDE = [
    m.SOMA.names.index(re.sub("Left|Right", lambda side: "Right" if side[0] == "Left" else "Left", name))
    for name in m.SOMA.names
]
UPPER_BODY = slice(1, m.THIGHS[0])
FLAT = np.array([1.0, 0.0, 1.0])
FEET = feet_of(m.SOMA)


def make_clip(rotations: Array, root: Array) -> Clip:
    """Contacts are left empty: training measures them after it has changed the speed."""
    return Clip(m.SOMA, rotations, root, np.zeros((len(root), 4), bool))


def cut(clip: Clip, first: int, end: int | None = None) -> Clip:
    return make_clip(clip.rotations[first:end], clip.root_positions[first:end])


def mirrored(clip: Clip) -> Clip:
    flip = np.array([-1, 1, 1])
    return make_clip(clip.rotations[:, OTHER_SIDE] * np.outer(flip, flip), clip.root_positions * flip)


def ease(progress: Array) -> Array:
    progress = np.clip(progress, 0, 1)
    return progress * progress * (3 - 2 * progress)


def retimed(clip: Clip, times: Array) -> Clip:
    """Read the clip at fractional frames."""
    frames = np.arange(clip.frames)
    columns = CubicSpline(frames, clip.rotations[..., :2])(times)
    return make_clip(
        from_two_columns(columns[..., 0], columns[..., 1]), CubicSpline(frames, clip.root_positions)(times)
    )


def moved(clip: Clip, turn: Array, root: Array) -> Clip:
    """Turn the whole body about its hips, and put these at `root`."""
    rotations = clip.rotations.copy()
    rotations[:, 0] = turn @ rotations[:, 0]
    return make_clip(rotations, root)


def with_feet(clip: Clip, ankles: Array, feet: Array) -> Clip:
    """Bend the legs to put the ankles at [frames, 2, 3], with the world rotations `feet`. Knees stay hinges."""
    hips, knees, ends = (clip.positions[:, joints] for joints in (m.THIGHS, m.KNEES, m.ANKLES))
    thighs, shins = clip.world_rotations[:, m.THIGHS], clip.world_rotations[:, m.KNEES]
    longest = np.maximum(m.length(ends - hips), 0.993 * (m.length(knees - hips) + m.length(ends - knees)))
    goals = hips + unit(ankles - hips) * np.minimum(m.length(ankles - hips), longest)[..., None]  # Straight knees pop.
    upper, lower = two_bone(hips, knees, ends, thighs[..., 0], goals)
    world = clip.world_rotations.copy()
    world[:, m.THIGHS], world[:, m.KNEES], world[:, m.ANKLES] = upper @ thighs, lower @ shins, feet
    rotations, legs = clip.rotations.copy(), m.THIGHS + m.KNEES + m.ANKLES
    rotations[:, legs] = m.SOMA.local_rotations(world)[:, legs]
    return make_clip(rotations, clip.root_positions)


def on_feet(clip: Clip, ankles: Array, feet: Array) -> Clip:
    """As `with_feet`, for places that may be out of reach: heels rise and the hips sink, as in clean-up."""
    joints = np.stack([ankles, ankles + feet @ FEET[0].ball], 2).reshape(-1, 4, 3)
    sunk = ([0.06, 0.017] * 2 - joints[..., 1]).reshape(-1, 2, 2).max(-1).clip(min=0)
    ankles = ankles + sunk[..., None] * (1 - FLAT)
    contacts, free = (m.length(m.velocity(joints)) < 0.2) & (joints[..., 1] < 0.1), np.zeros(clip.frames, bool)
    plans = [(ankles[:, side], feet[:, side]) for side in range(2)]
    return placed(replace(clip, contacts=contacts), FEET, plans, [free, free], free)


def restrided(clip: Clip, angle: float, scale: float) -> Clip:
    """Turn the footprints of a straight gait to the left and scale its stride, while the body faces as it did."""
    way = unit((clip.root_positions[-1] - clip.root_positions[0]) * FLAT)
    ground = m.yaw(angle) @ (np.eye(3) + (scale - 1) * np.outer(way, way))
    twist, rotations = m.yaw(0.45 * angle), clip.rotations.copy()
    rotations[:, m.THIGHS] = inverse(rotations[:, :1]) @ twist @ clip.world_rotations[:, m.THIGHS]
    feet, balls = twist @ clip.world_rotations[:, m.ANKLES], clip.positions[:, m.FEET[1::2]]
    ahead = m.yaw(m.heading(clip.positions).mean()) @ [0, 0, 0.1]  # From under the shin to the ball.
    ankles = (balls - ahead) @ ground.T + twist @ ahead - feet @ FEET[0].ball
    return on_feet(make_clip(rotations, clip.root_positions @ ground.T), ankles, feet)


def swinging(clip: Clip) -> Array:
    """For each foot [frames, 2]: 0 while its heel or toe is planted, else its speed."""
    speeds = m.length(m.velocity(clip.positions[:, m.FEET])).reshape(-1, 2, 2).min(-1)
    return np.maximum(speeds - 0.2, 0)


def steered(clip: Clip, angles: Array) -> Clip:
    """Add a turn that changes from frame to frame. Each foot takes up its share while it swings."""
    root, frames = clip.root_positions, np.arange(clip.frames)
    steps = rotate(m.yaw(angles[1:]), np.diff(root, axis=0))
    path = root[0] + np.concatenate([np.zeros((1, 3)), steps.cumsum(0)])
    ankles, feet = clip.positions[:, m.ANKLES], clip.world_rotations[:, m.ANKLES]
    for side, speeds in enumerate(swinging(clip).T):
        stances = m.stretches(speeds == 0) or [(frame, frame + 1) for frame in range(clip.frames)]
        knots = [frame for first, end in stances for frame in (first, end - 1)]
        when = np.interp(frames, knots, np.repeat([(first + end - 1) / 2 for first, end in stances], 2))
        when += np.minimum(frames - knots[0], 0) + np.maximum(frames - knots[-1], 0)
        turn = m.yaw(np.interp(when, frames, angles))
        old, new = (np.stack([np.interp(when, frames, axis) for axis in track.T], -1) for track in (root, path))
        ankles[:, side], feet[:, side] = new + rotate(turn, ankles[:, side] - old), turn @ feet[:, side]
    return with_feet(moved(clip, m.yaw(angles), path), ankles, feet)


def straightened(clip: Clip) -> Clip:
    """Take out the slow drift of the heading."""
    heading = m.heading(clip.positions)
    trend = np.polyval(np.polyfit(np.arange(clip.frames), heading, 1), np.arange(clip.frames))
    drift = trend + m.smoothed(heading - trend, 25)
    return steered(clip, drift[0] - drift)


def joined(a: Clip, b: Clip, overlap: int = OVERLAP) -> Clip:
    """Fade from the end of `a` into the start of `b`. A planted foot keeps its place until `b` moves it."""
    tail = cut(a, -overlap)
    apart = m.heading(tail.positions) - m.heading(cut(b, 0, overlap).positions)
    turn = m.yaw(np.angle(np.exp(1j * apart).sum()))
    root = rotate(turn, b.root_positions)
    b = moved(b, turn, root + (tail.root_positions - root[:overlap]).mean(0) * FLAT)

    ankles, feet = b.positions[:, m.ANKLES], b.world_rotations[:, m.ANKLES]
    offset = (tail.positions[:, m.ANKLES] - ankles[:overlap]).mean(0) * FLAT
    offset *= np.minimum(1, 0.15 / np.maximum(m.length(offset), 1e-6))[:, None]  # Beyond that, sliding looks better.
    ankles += offset * (1 - ease(swinging(b).cumsum(0) / m.FPS / 0.4))[..., None]

    weights = ease(np.arange(1, overlap + 1) / (overlap + 1))
    rotations, root = b.rotations.copy(), b.root_positions.copy()
    rotations[:overlap] = blend(tail.rotations, rotations[:overlap], weights[:, None])
    feet[:overlap] = blend(tail.world_rotations[:, m.ANKLES], feet[:overlap], weights[:, None])
    root[:overlap] += (tail.root_positions - root[:overlap]) * (1 - weights[:, None])
    ankles[:overlap] += (tail.positions[:, m.ANKLES] - ankles[:overlap]) * (1 - weights[:, None, None])
    b = with_feet(make_clip(rotations, root), ankles, feet)
    return make_clip(
        np.concatenate([a.rotations[:-overlap], b.rotations]),
        np.concatenate([a.root_positions[:-overlap], b.root_positions]),
    )


def differences(a: Clip, b: Clip) -> Array:
    """How unlike each frame of `a` and each of `b` are, in pose and in movement: [a's frames, b's frames] metres."""

    def describe(clip: Clip) -> Array:
        joints = clip.positions[:, [m.HIPS, m.HEAD, *m.WRISTS, *m.KNEES, *m.ANKLES, *m.ANKLES]]
        facing = m.yaw(m.heading(clip.positions))
        pose = np.concatenate([joints - joints[:, :1] * FLAT, 0.15 * m.velocity(joints)], 1) @ facing
        return pose.reshape(clip.frames, -1) / np.sqrt(joints.shape[1])

    x, y = describe(a), describe(b)
    return np.sqrt(np.maximum((x * x).sum(1)[:, None] + (y * y).sum(1) - 2 * x @ y.T, 0))


def best_loop(clip: Clip, margin: int, least: int) -> tuple[int, int, float]:
    """Find where to leave the clip, where to enter it again, and how unlike the two are.

    Both lie within `margin` frames of their end of the clip, and at least `least` frames apart.
    """
    half, frames = OVERLAP // 2, np.arange(clip.frames)
    leave, enter = frames[:, None], frames[None]
    allowed = (leave >= clip.frames - half - margin) & (leave <= clip.frames - half) & (leave - enter >= least)
    costs = np.where(allowed & (enter >= half) & (enter <= half + margin), differences(clip, clip), np.inf)
    best = np.unravel_index(costs.argmin(), costs.shape)
    return int(best[0]) + half, int(best[1]) - half, float(costs[best])


def looped(clip: Clip, first: int, leave: int, enter: int, frames: int) -> Clip:
    """Play from `first` to `leave`, then from `enter` to `leave` until there are enough frames."""
    result = cut(clip, first, leave)
    while result.frames < frames:
        result = joined(result, cut(clip, enter, leave))
    return cut(result, 0, frames)


def held(clip: Clip, idle: Clip) -> Clip:
    """Come to rest in the last pose and stay for as long as `idle` lasts, with its small movements."""
    rates = 1 - ease((np.arange(idle.frames) - (clip.frames - 6)) / 10)
    result = retimed(clip, np.minimum(rates.cumsum() - 1, clip.frames - 1))
    life = to_rotation_vectors(inverse(idle.rotations[min(clip.frames, idle.frames - 1)]) @ idle.rotations)
    weights = ease((np.arange(idle.frames) - clip.frames + 8) / 15)
    weights *= 1.0 if result.root_positions[-1, 1] > 0.3 else 0.3  # Lying, the arms would go through the floor.
    result.rotations[:, UPPER_BODY] @= from_rotation_vectors(life[:, UPPER_BODY] * weights[:, None, None])
    return result


def with_arm(clip: Clip, upper_arm: Array, forearm: Array, weights: Array) -> Clip:
    """Point the left arm's two bones along directions [frames, 3] in the chest's axes, by each frame's weight."""
    shoulder, elbow = m.SHOULDERS[0], m.ELBOWS[0]
    upper_arm, forearm = unit(upper_arm), unit(forearm)
    collar = from_rotation_vectors(np.maximum(upper_arm[:, 1:2] + 0.6, 0) * [0, 0, 0.25])
    raised = from_two_columns(upper_arm, np.cross(forearm, upper_arm))
    bend = from_rotation_vectors(np.arccos((upper_arm * forearm).sum(-1))[:, None] * [0, -1, 0])
    pose = np.stack([collar, inverse(collar) @ raised, bend, np.broadcast_to(np.eye(3), bend.shape)], 1)
    rotations, arm = clip.rotations.copy(), [shoulder - 1, shoulder, elbow, m.WRISTS[0]]
    rotations[:, arm] = blend(rotations[:, arm], pose, weights[:, None])
    return make_clip(rotations, clip.root_positions)
