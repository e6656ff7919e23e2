"""Smooths the root's track over the floor, which takes out the sway of each step."""

import math

import numpy as np

from .rotations import Array
from .warp import blurred

_CLIMBING = 1.8  # Metres of walking that take as long as one metre up or down.
_PATH_MARGIN = 0.06  # Metres between the smoothed path and the root.


def smooth_path(track: Array) -> Array:
    """Follow a root's track [frames, 2] with the least acceleration, from coarse to fine, as Kimodo does."""
    if len(track) < 5:
        return track
    path = np.tile(track.mean(0), (len(track), 1))
    stride = 2 ** max(int(math.log2(len(track))) - 4, 1)
    while stride:
        path[::stride] = coarse = _relax(path[::stride], track[::stride])
        between = path[stride // 2 :: stride]  # At stride 1 these are the frames themselves, which move half a frame.
        if len(between) == len(coarse):
            between[-1] = coarse[-1] + (coarse[-1] - coarse[-2]) / 2
        between[: len(coarse) - 1] = (path[::stride][:-1] + path[::stride][1:]) / 2
        stride //= 2
    return path


def _relax(path: Array, track: Array) -> Array:
    """500 over-relaxed ADMM steps towards the least squared second differences within the margin."""
    second = np.diff(np.eye(len(path)), 2, axis=0)
    energy = second.T @ second
    rho = 0.25 * math.sqrt(energy.diagonal().max())
    solve, dual = rho * np.linalg.inv(energy + rho * np.eye(len(path))), np.zeros_like(path)
    for _ in range(500):
        away: Array = path + dual - track
        inside = track + away * _PATH_MARGIN / np.maximum(np.hypot(away[:, :1], away[:, 1:]), _PATH_MARGIN)
        dual += 1.8 * (path - inside)
        path = solve @ (inside - dual)
    return path


def efforts(points: Array, leg: float) -> Array:
    """How much walking [n] it takes to get to each of some evenly spaced points [n, 3]. Stairs count about double."""
    steps = np.diff(points, axis=0, prepend=points[:1])
    lengths = np.linalg.norm(steps[:, ::2], axis=-1)
    rises = blurred(steps[:, 1:2], min(0.25 * leg / max(lengths.mean(), 1e-9), len(points)))[:, 0]
    return np.cumsum(lengths + _CLIMBING * np.abs(rises) * (lengths > 0))
