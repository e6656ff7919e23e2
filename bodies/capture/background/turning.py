"""A camera that turns but stays in its place: its axes, its lens, and how well that explains the background."""

from itertools import pairwise

import numpy as np

from ....motion.rotations import Array, from_rotation_vectors, to_rotation_vectors, unit
from .tracks import FEWEST, NOISE, Tracks

_ROUNDS = 4
_MOST_PAIRS = 24  # Of frames, from which the lens is found.
_LENSES = np.geomspace(0.35, 3.5, 15)  # The focal lengths that are tried, in diagonals of the picture.
_CLEARLY = 1.4  # A lens is known if those two steps to either side of it miss by this many times as much.
_SWAY = 2.5  # Grains of parallax. A camera in the hand of somebody who stands makes less.
_DISTORTION = 0.01  # The share of a point's way by which an ordinary lens misplaces it.
_READOUT = 0.008  # Seconds by which a rolling shutter reads a point sooner or later than the picture's middle.
_COASTING = 0.3  # Seconds for which a camera is taken to turn on as before, where the background shows nothing.


def between(tracks: Tracks, firsts: Array, seconds: Array, focal: float, zooms: bool = False) -> tuple[Array, Array]:
    """The axes of each second frame in those of its first [n, 3, 3], and the misses [n, SLOTS] in grains, or NaN."""
    shared, before, after = tracks.shared(firsts, seconds), tracks.rays(firsts, focal), tracks.rays(seconds, focal)
    weights, found = shared.astype(float), after[..., :2] / -after[..., 2:]
    for softness in np.repeat(NOISE * 2.0 ** np.arange(_ROUNDS)[::-1], 2 if zooms else 1):
        left, _, right = np.linalg.svd((before * weights[..., None]).swapaxes(1, 2) @ after)
        left[..., 2] *= np.linalg.det(left @ right)[:, None]
        turns = left @ right
        turned = before @ turns
        expected = turned[..., :2] / np.maximum(-turned[..., 2:], 0.05)
        if zooms:
            found = found * (_spread(expected, weights) / _spread(found, weights))[:, None, None]
            after = unit(np.insert(found, 2, -1, -1))
        misses = np.linalg.norm(expected - found, axis=-1) * (focal / tracks.grain)
        weights = shared / (1 + (misses / softness) ** 2)
    return turns, np.where(shared, misses, np.nan)


def _spread(points: Array, weights: Array) -> Array:
    """[n]: how far points [n, SLOTS, 2] are from their middle."""
    shares = (weights / (weights.sum(1, keepdims=True) + 1e-9))[..., None]
    return np.sqrt((shares * (points - (shares * points).sum(1, keepdims=True)) ** 2).sum((1, 2))) + 1e-9


def _far_pairs(tracks: Tracks) -> tuple[Array, Array]:
    """Pairs of frames that are far apart, and yet share enough points."""
    keys = tracks.keys(0.4, 2.0)
    enough = tracks.shared(keys[:-1], keys[1:]).sum(1) >= 2 * FEWEST
    return keys[:-1][enough], keys[1:][enough]


def explains(tracks: Tracks, focal: float, zooms: bool = False) -> bool:
    """Whether turns put three quarters of the points where they are, all through the shot."""
    firsts, seconds = _far_pairs(tracks)
    if not len(firsts):
        return True
    misses = between(tracks, firsts, seconds, focal, zooms)[1]
    ways = np.linalg.norm(tracks.pixels[seconds] - tracks.pixels[firsts], axis=-1) / tracks.grain
    speeds = [_peak_speed(tracks[first : second + 1]) for first, second in zip(firsts, seconds, strict=True)]
    faults = _DISTORTION * np.nanmedian(np.where(np.isnan(misses), np.nan, ways), 1) + _READOUT * np.array(speeds)
    allowed = np.maximum(_SWAY, faults)
    return bool((np.nanquantile(misses, 0.75, 1) < allowed).all())


def _peak_speed(tracks: Tracks) -> float:
    """Of the background, in grains a second."""
    shared = tracks.shared(np.arange(len(tracks) - 1), np.arange(1, len(tracks)))
    steps = (np.linalg.norm(np.diff(tracks.pixels, axis=0), axis=-1) * shared).sum(1) / np.maximum(shared.sum(1), 1)
    return float(steps.max()) * tracks.rate / tracks.grain


def lens(tracks: Tracks) -> float | None:
    """The focal length in pixels, if the camera turns enough to show it: a wide lens stretches the picture's edges."""
    firsts, seconds = (each[:: len(each) // _MOST_PAIRS + 1] for each in _far_pairs(tracks))
    if not len(firsts):
        return None

    def miss(focal: float) -> float:
        misses = between(tracks, firsts, seconds, focal)[1]
        return float(np.nanmean(np.log1p((misses / NOISE) ** 2)))

    focals = _LENSES * np.hypot(*tracks.size)
    misses = np.array([miss(focal) for focal in focals])
    best = int(misses.argmin())
    if not 2 <= best < len(focals) - 2 or misses[[best - 2, best + 2]].min() < _CLEARLY * misses[best]:
        return None
    near = np.geomspace(focals[best - 1], focals[best + 1], 5)[1:-1]
    bend, slope, _ = np.polyfit(np.log(near), [miss(focal) for focal in near], 2)
    return float(np.exp(-slope / (2 * bend)).clip(focals[best - 1], focals[best + 1])) if bend > 0 else focals[best]


def axes(tracks: Tracks, focal: float, zooms: bool = False) -> tuple[Array, Array]:
    """The camera's axes [frames, 3, 3] in those of the first key, and the frames in which they were measured."""
    keys, frames = tracks.keys(0.6, 10.0), np.arange(len(tracks))
    owners = keys[(np.searchsorted(keys, frames) - 1).clip(0)]  # The key before each frame.
    turns, misses = between(tracks, owners, frames, focal, zooms)
    is_measured, found = np.isfinite(misses).sum(1) >= FEWEST, np.tile(np.eye(3), (len(tracks), 1, 1))
    for key, later in pairwise(keys):
        found[key + 1 : later + 1] = found[key] @ turns[key + 1 : later + 1]
        if not is_measured[later]:
            before = np.flatnonzero(is_measured[: key + 1])[-2:]
            found[later] = coasted(found[before], before, later, tracks.rate) if len(before) else found[key]
            is_measured[later] = True
    return found, is_measured


def coasted(last_axes: Array, last_frames: Array, frame: int, rate: float) -> Array:
    """The axes in a frame, if the camera turns on as it did between the last two frames that are known."""
    speed = to_rotation_vectors(last_axes[0].T @ last_axes[-1]) / max(last_frames[-1] - last_frames[0], 1)
    return last_axes[-1] @ from_rotation_vectors(speed * min(frame - last_frames[-1], max(_COASTING * rate, 1)))
