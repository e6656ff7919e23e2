"""A camera that travels. A window of key frames slides along the shot, so the time grows only with its length."""

from dataclasses import dataclass

import numpy as np

from ....motion.rotations import Array, angles_between, from_rotation_vectors, to_rotation_vectors
from . import bundle, turning
from .bundle import Adjusted, Views
from .tracks import FEWEST, Tracks

_KEY_SECONDS, _KEY_SHARE = 0.27, 0.7
_WINDOW, _ADVANCE = 9, 3  # Keys
_FIRST_ROUNDS, _ROUNDS = 8, 3
_LENS_DOUBT = 0.3  # Of the guessed focal length's logarithm.
_SOFTNESS = 50, 5, 1.5  # In each round of placing one frame.
_SLIGHT_TURN = 0.04  # Radians
_CLEARLY = 0.7  # A second solution is taken if it misses by this share of the first.
_BATCH = 500  # Frames that are placed at once.


@dataclass(frozen=True, eq=False)
class Journey:
    keys: Array  # Frames
    views: Views  # One for each key.
    nearness: Array  # [keys, SLOTS]
    reach: float  # The furthest that the camera went within a window, as a share of the background's usual depth.
    lens_doubt: float  # The deviation of the focal length's logarithm.


def journey(tracks: Tracks, focal: float, *, knows_lens: bool) -> Journey:
    keys = tracks.keys(_KEY_SHARE, _KEY_SECONDS)
    axes, positions = np.tile(np.eye(3), (len(keys), 1, 1)), np.zeros((len(keys), 3))
    nearness, reach, lens_weight = np.full(tracks.names[keys].shape, np.nan), 0.0, _LENS_DOUBT**-2
    gaps = np.flatnonzero(tracks.shared(keys[:-1], keys[1:]).sum(1) < FEWEST) + 1
    for first, last in zip([0, *gaps], [*gaps, len(keys)], strict=True):  # Stretches whose keys share points.
        if first:
            before = slice(max(first - 2, 0), first)
            axes[first] = turning.coasted(axes[before], keys[before], keys[first], tracks.rate)
        for start in range(first + 1, last, _ADVANCE):
            end = min(start + _ADVANCE, last)
            for key in range(start, end):  # Each starts from the one before, at the depths that are known there.
                step = _placed(tracks, keys[key - 1 : key], keys[key : key + 1], nearness[key - 1 : key], focal)[0]
                axes[key] = axes[key - 1] @ step.axes[0]
                positions[key] = positions[key - 1] + axes[key - 1] @ step.positions[0]
                nearness[key] = np.where(tracks.shared(keys[key - 1], keys[key]), nearness[key - 1], np.nan)
            window, rounds = slice(max(end - _WINDOW, first), end), _ROUNDS if start > first + 1 else _FIRST_ROUNDS
            views = Views(axes[window], positions[window], focal)
            found = _adjusted(tracks[keys[window]], views, rounds, None if knows_lens else lens_weight)
            axes[window], positions[window], focal = found.views.axes, found.views.positions, found.views.focal
            nearness[window], lens_weight = found.nearness, lens_weight + found.lens_weight * _ADVANCE / _WINDOW
            reach = max(reach, found.reach)
    return Journey(keys, Views(axes, positions, focal), nearness, reach, lens_weight**-0.5)


def _adjusted(tracks: Tracks, views: Views, rounds: int, lens_weight: float | None) -> Adjusted:
    """Travel along a wall looks much like a pan, and one cannot be refined into the other. So both are tried."""
    found = bundle.adjusted(tracks, views, rounds, lens_weight)
    if found.reach > angles_between(found.views.axes[0], found.views.axes[-1]) / 2 - _SLIGHT_TURN:
        return found
    shared = tracks.shared(np.arange(len(tracks) - 1), np.arange(1, len(tracks)))[..., None]
    shifts = np.nanmedian(np.where(shared, np.diff(tracks.pixels, axis=0), np.nan), 1) * (-1, 1) / views.focal
    way = np.cumsum(np.pad(shifts, ((1, 0), (0, 1))), 0) @ views.axes[0].T
    sliding = Views(views.axes[[0] * len(tracks)], views.positions[0] + way, views.focal)
    other = bundle.adjusted(tracks, sliding, _ROUNDS, lens_weight)
    return other if other.miss < _CLEARLY * found.miss else found


def axes(tracks: Tracks, found: Journey) -> tuple[Array, Array]:
    """The camera's axes [frames, 3, 3], and the frames in which they were measured or are a key's."""
    keys, frames = found.keys, np.arange(len(tracks))
    owners = (np.searchsorted(keys, frames) - 1).clip(0)  # The key before each frame.
    batches = [
        _placed(tracks, keys[owners[some]], some, found.nearness[owners[some]], found.views.focal)
        for some in np.array_split(frames, len(frames) // _BATCH + 1)
    ]
    placed = found.views.axes[owners] @ np.concatenate([views.axes for views, _ in batches])
    is_measured = np.concatenate([flags for _, flags in batches])
    # What is left between this and the next key is shared out, or the camera would twitch there.
    left = to_rotation_vectors(placed[keys].swapaxes(1, 2) @ found.views.axes) * is_measured[keys, None]
    later = np.minimum(owners + 1, len(keys) - 1)
    shares = ((frames - keys[owners]) / np.maximum(keys[later] - keys[owners], 1)).clip(0, 1)
    placed = placed @ from_rotation_vectors(shares[:, None] * left[later])
    placed[keys], is_measured[keys] = found.views.axes, True
    return placed, is_measured


def _placed(tracks: Tracks, keys: Array, frames: Array, nearness: Array, focal: float) -> tuple[Views, Array]:
    """Each frame's camera in the axes of its key, and whether it had enough points.

    `nearness` [frames, SLOTS] is that in the key. Where it is not known at all, the camera only turns.
    """
    shared, is_known = tracks.shared(keys, frames), np.isfinite(nearness)
    shared &= is_known | ((shared & is_known).sum(1, keepdims=True) < FEWEST)
    rays, nearness = tracks.rays(keys, focal), np.nan_to_num(nearness)
    rays, pixels = rays / -rays[..., 2:], tracks.pixels[frames] * (1, -1) / tracks.grain
    views = Views(np.tile(np.eye(3), (len(frames), 1, 1)), np.zeros((len(frames), 3)), focal)
    for softness in _SOFTNESS:
        seen = (rays - nearness[..., None] * views.positions[:, None]) @ views.axes
        misses, _, by_camera = bundle.linearised(seen, nearness, pixels, focal / tracks.grain)
        weighted = (by_camera * (bundle.trust(misses, softness) * shared)[..., None, None]).reshape(len(frames), -1, 6)
        normal = weighted.swapaxes(1, 2) @ by_camera.reshape(weighted.shape) + bundle.DAMPING * np.eye(6)
        slope = weighted.swapaxes(1, 2) @ misses.reshape(len(frames), -1, 1)
        views = bundle.moved(views, -np.linalg.solve(normal, slope)[..., 0])
    return views, shared.sum(1) >= FEWEST
