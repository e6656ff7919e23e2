"""Bends a motion onto its path, its key poses, and the goals of its hands and feet."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ..clip import Clip, with_rotations
from ..constraint_checks import TOLERANCES
from ..constraints import LIMBS, Constraint, KeyPoses, RootPath
from ..rotations import Array, angles_of, blend
from ..splicing import bent, edges, headings, joined, part, shifted, spaced, turned, wrapped
from ..warp import Warp, blurred
from .limbs import limb

_SWAY = 0.04  # m, that the hips may stray from a path.
_SWING = 0.2  # Radians, that they may turn from its headings.


class FrameGoals:
    """The constraints merged for each frame, where later ones win. An unconstrained frame has NaN or -1."""

    def __init__(self, constraints: Sequence[Constraint], frames: int) -> None:
        self.points, self.headings = np.full((frames, 2), np.nan), np.full(frames, np.nan)
        self.rows = {name: np.full(frames, -1) for name in ("Body", "Hips", *LIMBS)}  # Into `poses`.
        poses: list[Clip] = []
        points: list[Array] = []
        for each in constraints:
            if isinstance(each, RootPath):
                self.points[each.frames] = each.points
                if each.headings is not None:
                    self.headings[each.frames] = angles_of(each.headings[:, 1], each.headings[:, 0])
            elif isinstance(each, KeyPoses):
                self.points[each.frames], self.headings[each.frames] = each.points, headings(each.poses)
                rows = sum(pose.frames for pose in poses) + np.arange(len(each.frames))
                for name in each.parts or self.rows:
                    self.rows[name][each.frames] = rows
                poses.append(each.poses)
                points.append(each.points)
        self.whole = self.rows["Body"] >= 0
        self._poses = self._overruled(joined(poses), np.concatenate(points)) if poses else None
        self.keyed = np.max(list(self.rows.values()), axis=0) >= 0

    def _overruled(self, poses: Clip, points: Array) -> Clip:
        """Move or turn a full-body pose where a later constraint clearly asks for another place or heading."""
        rows = self.rows["Body"][self.whole]
        offsets, turns = np.zeros((poses.frames, 3)), np.zeros(poses.frames)
        offsets[rows, ::2] = self.points[self.whole] - points[rows]
        turns[rows] = wrapped(self.headings[self.whole] - headings(poses)[rows])
        offsets *= np.linalg.norm(offsets, axis=-1, keepdims=True) > TOLERANCES["place"]
        return turned(shifted(poses, offsets), turns * (2 * np.abs(np.sin(turns / 2)) > TOLERANCES["heading"]))

    def of(self, name: str) -> tuple[Array, Clip | None]:
        """The frames at which the body or a part has a key, and the poses there."""
        frames = np.flatnonzero(self.rows[name] >= 0)
        return frames, part(self._poses, self.rows[name][frames]) if self._poses and len(frames) else None


def on_path(clip: Clip, goals: FrameGoals) -> Clip:
    """Waypoints are met exactly. Along a path, the hips keep their sway."""
    placed = np.isfinite(goals.points[:, 0])
    if not placed.any():
        return clip
    dense = blurred(placed[:, None].astype(float), 3)[:, 0] > 0.3
    crowded = goals.whole.copy()  # `on_keys` meets these.
    crowded[np.flatnonzero(crowded)[spaced(np.flatnonzero(crowded), clip.fps)]] = False
    misses, radii = np.nan_to_num(goals.points - clip.root_positions[:, ::2]), np.where(dense | goals.keyed, _SWAY, 0)
    frames, poses = goals.of("Body")
    if poses:
        misses[frames], radii[frames] = (poses.root_positions - clip.root_positions[frames])[:, ::2], 0
    clip = shifted(clip, np.insert(_within(misses, radii, placed & ~crowded, clip.fps), 1, 0, axis=1))

    facing = np.isfinite(goals.headings) & ~crowded
    if not facing.any():
        return clip
    turns = np.zeros((clip.frames, 1))
    turns[facing, 0] = np.unwrap(wrapped(goals.headings - headings(clip))[facing])
    radii = np.where(dense & ~goals.whole, _SWING, 0)
    return turned(clip, _within(turns, radii, facing, clip.fps)[:, 0])


def _within(misses: Array, radii: Array, wanted: Array, fps: float) -> Array:
    def nearest(change: Array) -> Array:
        away = change - misses
        distance = np.linalg.norm(away, axis=-1).clip(min=1e-12)
        return misses + away * np.minimum(radii / distance, 1)[:, None]

    exact = wanted & (radii == 0)
    return Warp(len(misses), misses.shape[1], fps, 1.0).pin(exact, misses[exact]).solve_within(wanted, nearest)


def on_keys(clip: Clip, goals: FrameGoals) -> Clip:
    """Meet the full-body poses. At the key of a hand or a foot, lean towards its pose until the limb can reach."""
    frames = np.flatnonzero(goals.keyed)
    if not len(frames):
        return clip
    posed = part(clip, frames)
    for name in ("Body", "Hips", *LIMBS[::-1], *LIMBS):
        at, keys = goals.of(name)
        if keys is not None:
            rows = np.searchsorted(frames, at)
            new = _towards(part(posed, rows), keys, name, goals.whole[at])
            posed = part(posed, np.arange(len(frames)))  # A copy, without the positions that it has cached.
            posed.rotations[rows], posed.root_positions[rows] = new.rotations, new.root_positions
    return bent(clip, frames, posed)


def _towards(now: Clip, keys: Clip, name: str, whole: Array) -> Clip:
    if name == "Body":
        return keys
    if name == "Hips":
        return replace(with_rotations(now, 0, keys.rotations[:, 0]), root_positions=keys.root_positions)
    reaching = limb(now.skeleton, name)
    line = now.skeleton.lineage(reaching.end)

    def blended(shares: Array) -> Clip:
        posed = with_rotations(now, line, blend(now.rotations[:, line], keys.rotations[:, line], shares[:, None]))
        root = now.root_positions + shares[:, None] * (keys.root_positions - now.root_positions)
        return replace(posed, root_positions=root)

    shares = np.ones(now.frames)
    for share in np.linspace(0.875, 0, 8):
        near = reaching.shortfall(blended(np.full(now.frames, share)), keys.positions[:, reaching.end]) < 1e-3
        shares[near] = share
    return blended(np.where(whole, 0, shares))


def on_goals(clip: Clip, goals: FrameGoals, names: Sequence[str]) -> Clip:
    """Bring these hands or feet to their keys."""
    for name in names:
        frames, keys = goals.of(name)
        if keys is not None:
            reaching = limb(clip.skeleton, name)
            places, turns = keys.positions[:, reaching.end], keys.world_rotations[:, reaching.end]
            reached = part(clip, frames)
            for _ in range(3):  # Each may straighten the limb a little more.
                reached = reaching.reach(reached, places, turns)
            clip = bent(clip, frames, reached)
    return clip


def breaks(goals: FrameGoals) -> Array:
    """The frames at which a model tends to pop: its keys and waypoints, and the ends of its paths."""
    return np.union1d(edges(goals.keyed), edges(np.isfinite(goals.points[:, 0])))
