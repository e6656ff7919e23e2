"""Clips that get from one thing to another: between actions, and between standing poses by a few steps.

The recordings have little of either, and it is what sequences, retakes and key poses ask for.
"""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
from numpy.random import Generator

from ...motion.cleanup import steps
from ...motion.cleanup.feet import planted
from ...motion.clip import Clip
from ...motion.rotations import Array, blend, rotate
from ...motion.splicing import joined, part
from . import edits
from . import measures as m
from .mocap import recordings

POSE, SEAM = 1, 2  # What a pinned frame shows the model: the joints, or the hands' and feet's rotations as well.
SEAM_FRAMES = 5
STANDING = {"idle", "talk", "gesture", "emotion", "look", "wave", "cheer", "stretch", "reach", "eat_drink", "punch"}


@cache
def stances(folder: Path, split: str = "train") -> list[Clip]:
    """Stretches of the recordings with both feet flat and still."""
    found = []
    for recording in (each for each in recordings(folder, split) if each.action in STANDING):
        joints = recording.clip.positions
        still = (m.length(m.velocity(joints[:, m.FEET])) < 0.1) & (joints[:, m.FEET, 1] < [0.09, 0.04] * 2)
        for first, end in m.stretches(still.all(1) & (joints[:, m.HIPS, 1] > 0.8), 30)[:2]:
            found.append(edits.cut(recording.clip, first, min(end, first + 90)))
    return found


def standing(folder: Path, frames: int, rng: Generator) -> Clip:
    """Someone who stands at the origin and faces +Z: as recorded, or as an animator might pose a rig."""
    clip = stances(folder)[rng.integers(len(stances(folder)))]
    pace = rng.uniform(0.5, 1.2) * 0.15 / max(m.limb_speed(clip.positions).mean(), 0.15)
    times = (clip.frames - 1) / 2 * (1 + np.sin(rng.uniform(0, 7) + 2 * pace * np.arange(frames) / clip.frames))
    clip = edits.retimed(clip, times)
    if at_rest := rng.random() < 0.15:
        clip = edits.make_clip(np.tile(np.eye(3), (frames, 30, 1, 1)), np.zeros((frames, 3)))
        clip = edits.make_clip(clip.rotations, np.outer(0.02 - m.clearance(clip.positions), [0, 1, 0]))
    for _ in range(2):
        if rng.random() < (0.75 if at_rest else 0.12):
            upper_arm = rng.uniform([0.3, -2.0, -0.1], [1.0, 1.2, 0.8])
            forearm = upper_arm + [0, 0, 0.05] + rng.uniform([-1.0, 0, 0.1], [0, 1.5, 1.5]) * rng.random() ** 2
            clip = edits.with_arm(clip, np.tile(upper_arm, (frames, 1)), np.tile(forearm, (frames, 1)), np.ones(frames))
        clip = edits.mirrored(clip)
    clip = edits.mirrored(clip) if rng.random() < 0.5 else clip
    turn = m.yaw(-m.heading(clip.positions).mean())
    return edits.moved(clip, turn, rotate(turn, clip.root_positions - clip.root_positions.mean(0) * edits.FLAT))


def _tracks(clip: Clip) -> Array:
    """[frames, 3, 3]: x, z and the turn about the vertical, of the hips and both ankles."""
    joints = [m.HIPS, *m.ANKLES]
    across = clip.world_rotations[:, joints][..., 0]
    turns = np.unwrap(np.arctan2(-across[..., 2], across[..., 0]), axis=0)
    return np.concatenate([clip.positions[:, joints, ::2], turns[..., None]], -1)


def faded(a: Clip, b: Clip, overlap: int) -> Clip:
    """Fade from the end of `a` into the start of `b` by their velocities, so that planted feet stay planted.

    That leaves each foot off its place under the body, which it makes up for when it next swings.
    """
    start, frames = a.frames - overlap, np.arange(a.frames + b.frames - overlap)
    apart = m.heading(a.positions[start:]) - m.heading(b.positions[:overlap])
    turn = m.yaw(np.angle(np.exp(1j * apart).sum()))
    b = edits.moved(b, turn, rotate(turn, b.root_positions))
    weights, during = edits.ease((frames - start + 1) / (overlap + 1)), slice(start, a.frames)

    def mixed(of_a: Array, of_b: Array) -> Array:
        shares = weights.reshape(-1, *[1] * (of_a.ndim - 1))
        return (1 - shares) * of_a[frames.clip(max=a.frames - 1)] + shares * of_b[(frames - start).clip(min=0)]

    def turning(of_a: Array, of_b: Array) -> Array:
        return np.concatenate(
            [of_a[:start], blend(of_a[start:], of_b[:overlap], weights[during, None]), of_b[overlap:]]
        )

    first, second = _tracks(a), _tracks(b)
    second[..., 2] += 2 * np.pi * np.round((first[start, :, 2] - second[0, :, 2]) / (2 * np.pi))
    moves = mixed(m.velocity(first), m.velocity(second)) / m.FPS
    carried, wanted = first[0] + moves.cumsum(0) - moves, mixed(first, second)
    wanted[..., :2] += carried[:, :1, :2] - wanted[:, :1, :2]
    down = mixed(edits.swinging(a), edits.swinging(b)) < 0.04
    # On both feet, as in getting up from a seat, it is the hips that move.
    drift = m.velocity((wanted - carried)[:, 1:, :2].mean(1)) * down.all(1)[:, None]
    wanted[..., :2] -= m.smoothed(drift.cumsum(0), 2)[:, None] / m.FPS
    off = (carried - wanted)[:, 1:]
    for side in range(2):
        spans = m.stretches(down[:, side]) or [(0, 1)]
        when = [low if low <= start else high - 1 if high >= a.frames else (low + high) // 2 for low, high in spans]
        knots = [0, *(frame for low, high in spans for frame in (low, high - 1)), len(frames) + 8]
        along = np.interp(frames, knots, np.arange(len(knots)))
        kept = off[[0, *np.repeat(when, 2), -1], side]
        whole = along.astype(int)
        off[:, side] -= kept[whole] + edits.ease(along - whole)[:, None] * (kept[whole + 1] - kept[whole])
    places = mixed(a.positions[:, [m.HIPS, *m.ANKLES]], b.positions[:, [m.HIPS, *m.ANKLES]])
    places[..., ::2] = wanted[..., :2]
    places[:, 1:, ::2] += off[..., :2].clip(-0.35, 0.35)
    feet = m.yaw(off[..., 2].clip(-0.6, 0.6)) @ turning(a.world_rotations[:, m.ANKLES], b.world_rotations[:, m.ANKLES])
    return edits.on_feet(edits.make_clip(turning(a.rotations, b.rotations), places[:, 0]), places[:, 1:], feet)


def _fade(a: Clip, b: Clip, leaves: range, enters: range) -> tuple[int, int, int]:
    """Of these frames at which a fade may begin in each clip, the pair that is most alike; and its length."""
    costs = edits.differences(edits.cut(a, leaves.start, leaves.stop + 9), edits.cut(b, 0, enters.stop + 9))[8:-1, 8:-1]
    leave, enter = np.unravel_index(costs.argmin(), costs.shape)
    tail, head = a.positions[leaves[leave] :][:16], b.positions[enters[enter] :][:16]
    moving = [m.length(m.velocity(joints[:, m.ANKLES])).mean() > 0.5 for joints in (tail, head)]
    # Two gaits soon fall out of step. Starting and stopping take a stride.
    length = 12 if all(moving) else 22 if any(moving) else 14
    return leaves[leave], enters[enter], min(length + int(25 * abs(tail[8, m.HEAD, 1] - head[8, m.HEAD, 1])), 32)


def passage(
    before: Clip, action: Clip, after: Clip | None, frames: int, on_cue: bool, rng: Generator
) -> tuple[Clip, Array]:
    """Begin in `before`, go over to `action`, and perhaps end in `after`. Return the clip and its pinned frames.

    An action that is `on_cue` is entered at its first frame.
    """
    pins, kind = np.zeros(frames, np.int8), rng.choice([POSE, SEAM], p=[0.35, 0.65])
    held = SEAM_FRAMES if kind == SEAM else 1
    pins[:held] = kind
    earliest = int(rng.integers(held, before.frames - 60))
    if before is action:
        clip = edits.cut(action, min(earliest, action.frames - frames))
    else:
        leave, enter, overlap = _fade(before, action, range(earliest, earliest + 12), range(1 if on_cue else 32))
        clip = faded(
            edits.cut(before, leave - held, leave + overlap),
            edits.cut(action, enter, enter + frames + overlap),
            overlap,
        )
    if after is not None:
        pins[-held:] = kind
        leave, enter, overlap = _fade(clip, after, range(frames - 42, frames - 30), range(32))
        overlap = min(overlap + 6, frames - held - leave)
        clip = faded(edits.cut(clip, 0, leave + overlap), edits.cut(after, enter, enter + frames - leave), overlap)
    return edits.cut(clip, 0, frames), pins


def medley(clips: list[Clip], frames: int, rng: Generator) -> Clip:
    """Go from one performance to another."""
    result = edits.cut(clips[rng.integers(len(clips))], 0, int(rng.integers(90, 160)))
    while result.frames < frames:
        following = edits.cut(clips[rng.integers(len(clips))], 0, int(rng.integers(130, 200)))
        leave, enter, overlap = _fade(result, following, range(result.frames - 55, result.frames - 32), range(32))
        result = faded(edits.cut(result, 0, leave + overlap), edits.cut(following, enter), overlap)
    return edits.cut(result, 0, frames)


def _move(a: Clip, b: Clip, rng: Generator) -> Clip:
    """Glide from the first frame of `a` to the last of `b`, which is put somewhere near, in the middle of the time."""
    seconds = (a.frames - 1) / m.FPS
    bearing = rng.uniform(-np.pi, np.pi) if rng.random() < 0.6 else rng.choice([0, 0, 1, -1, 2]) * np.pi / 2
    reach = min(0.55 * seconds, 1.4 if np.cos(bearing) > 0.8 else 1.0) * rng.random() * (rng.random() < 0.85)
    way, turn = m.yaw(bearing) @ [0, 0, reach], rng.uniform(-1, 1) ** 3 * min(1.2 * seconds, 3.1) * (rng.random() < 0.6)
    lasting = min(seconds, (0.55 + 0.03 * seconds) * steps.count(way, turn)[0] + 0.25)
    times = np.linspace(-seconds / 2, seconds / 2, a.frames)
    legs, rest = edits.ease(0.5 + times / lasting), edits.ease(0.5 + times / min(seconds, 1.5 * lasting))
    rotations = blend(a.rotations, b.rotations, rest[:, None])
    below = [m.HIPS, *range(m.THIGHS[0], 30)]
    rotations[:, below] = blend(a.rotations[:, below], b.rotations[:, below], legs[:, None])
    turns = m.yaw(turn * legs)
    root = rotate(turns, a.root_positions + legs[:, None] * (b.root_positions - a.root_positions)) + np.outer(legs, way)
    return edits.moved(edits.make_clip(rotations, root), turns, root)


def blocking(folder: Path, frames: int, rng: Generator) -> tuple[Clip, Array]:
    """Standing key poses a little apart, with the steps between them. Return the clip and its pinned frames."""
    gaps = rng.uniform(0.6, 1.4, rng.integers(1, min(frames // 30, 4) + 1))
    first, last = (int(frames * rng.uniform(0, 0.25) * (rng.random() < 0.3)) for _ in range(2))
    keys = np.rint(first + np.append(0, gaps.cumsum()) / gaps.sum() * (frames - 1 - first - last)).astype(int)
    pose = standing(folder, frames, rng)
    clip = part(pose, slice(first + 1))
    for start, end in zip(keys, [*keys[1:], frames - 1], strict=True):
        following = standing(folder, frames, rng) if start < keys[-1] and rng.random() < 0.6 else pose
        if end > start:
            a, b = (part(each, slice(start, end + 1)) for each in (pose, following))
            move = _move(a, b, rng) if start < keys[-1] else a
            turn = m.yaw(m.heading(clip.positions[-1:])[0] - m.heading(move.positions)[0])
            root = rotate(turn, move.root_positions - move.root_positions[0]) + clip.root_positions[-1]
            clip, pose = joined([clip, part(edits.moved(move, turn, root), slice(1, None))]), following
    fixed = np.isin(np.arange(frames), keys)
    clip = replace(clip, contacts=np.ones((frames, 4), bool))
    clip = steps.stepped(clip, edits.FEET, [fixed, fixed], fixed)
    return planted(clip, edits.FEET, [fixed, fixed], fixed), (POSE * fixed).astype(np.int8)
