"""Cuts clips, moves them about the floor, and joins them without a jump."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from . import face
from .clip import Clip
from .rotations import Array, about, angles_of, continuous, from_quaternions, to_quaternions
from .skeleton import table
from .warp import Warp, calming

UP = np.array([0.0, 1.0, 0.0])
LEVEL = np.array([1.0, 0.0, 1.0])
NO_FRAMES = np.zeros(0, int)


def part(clip: Clip, frames: slice | Array) -> Clip:
    rotations, root, contacts = clip.rotations[frames], clip.root_positions[frames], clip.contacts[frames]
    weights = {name: curve[frames] for name, curve in clip.face.items()}
    return replace(clip, rotations=rotations, root_positions=root, contacts=contacts, face=weights)


def joined(clips: Sequence[Clip]) -> Clip:
    """Concatenate clips, with no blending."""
    return replace(
        clips[0],
        rotations=np.concatenate([clip.rotations for clip in clips]),
        root_positions=np.concatenate([clip.root_positions for clip in clips]),
        contacts=np.concatenate([clip.contacts for clip in clips]),
        face=face.joined([clip.face for clip in clips], [clip.frames for clip in clips]),
    )


def shifted(clip: Clip, offsets: ArrayLike) -> Clip:
    """Move by one offset [3], or by one for each frame."""
    return replace(clip, root_positions=clip.root_positions + np.asarray(offsets))


def turned(clip: Clip, angles: ArrayLike) -> Clip:
    """Turn the body on the spot, by one angle or by one for each frame."""
    rotations = np.array(clip.rotations, float)
    rotations[:, 0] = about(UP, angles) @ rotations[:, 0]
    return replace(clip, rotations=rotations)


def headings(clip: Clip) -> Array:
    """The angle that a built-in skeleton's hips face in each frame: 0 is +Z, and a quarter turn is +X."""
    hips = table(clip.skeleton.name)["hip_joints"]
    across = clip.positions[:, hips["right"]] - clip.positions[:, hips["left"]]
    return angles_of(across[:, 2], -across[:, 0])


def wrapped(angles: Array | float) -> Array:
    return np.arctan2(np.sin(angles), np.cos(angles))


def sampled(clip: Clip, times: Array, fps: float) -> Clip:
    """The poses at fractional frames, on a cubic spline: straight lines would put a kink at every old frame."""
    times = times.clip(0, clip.frames - 1)
    nearest = part(clip, np.rint(times).astype(int))
    if np.abs(times - np.rint(times)).max() < 1e-9:
        return replace(nearest, fps=fps)
    first = max(int(times.min()) - 1, 0)
    near = part(clip, slice(first, int(times.max()) + 3))
    curves = np.pad(_curves(near), ((1, 2), (0, 0)), "reflect", reflect_type="odd")
    before, share = times.astype(int) - first, (times % 1)[:, None]
    a, b, c, d = (curves[before + step] for step in range(4))
    values = b + share * (c - a + share * (2 * a - 5 * b + 4 * c - d + share * (3 * (b - c) + d - a))) / 2
    return replace(_from_curves(nearest, values), fps=fps, face=face.at(clip.face, times))


def calmed(clip: Clip, seams: Array, fixed: Array = NO_FRAMES) -> Clip:
    """Smooth the `seams` that jolt more than the motion around them: gently first, then harder. `fixed` frames stay."""
    stays = np.isin(np.arange(clip.frames), fixed)
    for width in (1, 2, 3):
        seams = _rough(clip, seams, stays)
        if not len(seams):
            break
        curves = _curves(clip)
        steps = calming(curves, seams, max(round(width * clip.fps / 30), 1))
        warp = Warp(clip.frames, curves.shape[1], clip.fps, 0.25, 0.04 + 0.03 * width)
        clip = _from_curves(clip, curves + warp.follow(steps).pin(stays).solve())
    return clip


def _rough(clip: Clip, seams: Array, stays: Array) -> Array:
    if clip.frames < 4 or not len(seams):
        return NO_FRAMES
    jolts = np.pad(np.linalg.norm(np.diff(clip.positions, 2, axis=0), axis=-1).mean(1), 1, "edge")
    given = np.pad(stays[2:] & stays[1:-1] & stays[:-2], 1, "edge")
    around = (seams[:, None] + np.arange(-3, 4)).clip(0, clip.frames - 1)
    usual = given | ~np.isin(np.arange(clip.frames), around)
    limits = []
    for seam in seams:
        nearby = slice(max(seam - round(2 * clip.fps), 0), seam + round(2 * clip.fps))
        others = jolts[nearby][usual[nearby]]
        limits.append(np.percentile(others, 90) if len(others) > 5 else np.median(jolts[nearby]))
    return seams[(jolts * ~given)[around].max(1) > limits]


def bent(clip: Clip, frames: Array, poses: Clip, reach: float = 0.5) -> Clip:
    """Bend the motion so that it has `poses` at `frames`, which are in order. Changes fade over `reach` seconds."""
    curves = _curves(clip)
    present, wanted = curves[frames, 3:].reshape(len(frames), -1, 4), to_quaternions(poses.rotations)
    wanted *= np.where((wanted * present).sum(-1, keepdims=True) < 0, -1, 1)
    goals = np.hstack([poses.root_positions, wanted.reshape(len(frames), -1)])
    # Keys that are close together also fix a speed, and a slow change would carry its error far beyond them. So the
    # slow change meets only spaced keys, and a quick one corrects the rest.
    for rows, times in ((spaced(frames, clip.fps), (reach, 0.2)), (slice(None), (0.12, 0.06))):
        warp = Warp(clip.frames, curves.shape[1], clip.fps, *times)
        curves = curves + warp.pin(frames[rows], goals[rows] - curves[frames[rows]]).solve()
    return _from_curves(clip, curves)


def spaced(frames: Array, fps: float) -> Array:
    """Choose, of frames in order, rows that are at least 0.3 s apart. Of a short run that is the middle one."""
    rows: list[int] = []
    for run in np.split(np.arange(len(frames)), np.flatnonzero(np.diff(frames) > 1) + 1):
        for row in run[len(run) // 2 :][:1] if len(run) < 0.3 * fps else run:
            if not rows or frames[row] - frames[rows[-1]] >= 0.3 * fps:
                rows.append(row)
    return np.array(rows, int)


def edges(flags: Array) -> Array:
    """The flagged frames that are next to one that is not."""
    padded = np.pad(flags, 1, "edge")
    return np.flatnonzero(flags & ~(padded[2:] & padded[:-2]))


def _curves(clip: Clip) -> Array:
    """[frames, n]: the root's position, then each joint's quaternion with no change of sign between frames."""
    quaternions = continuous(to_quaternions(clip.rotations))
    return np.hstack([clip.root_positions, quaternions.reshape(clip.frames, -1)])


def _from_curves(clip: Clip, curves: Array) -> Clip:
    rotations = from_quaternions(curves[:, 3:].reshape(len(curves), -1, 4))
    return replace(clip, rotations=rotations, root_positions=curves[:, :3])
