"""What can be read from joint positions [frames, 30, 3] at 30 frames a second, in metres, seconds and radians."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from ...motion.rotations import Array, about, rotate
from ...motion.skeleton import built_in

FPS = 30
SOMA = built_in("soma30")
HIPS, NECK, HEAD = 0, 4, 6
# Each pair is left, right.
SHOULDERS, ELBOWS, WRISTS = [11, 17], [12, 18], [13, 19]
THIGHS, KNEES, ANKLES = [22, 26], [23, 27], [24, 28]
FEET = [24, 25, 28, 29]  # In the order of a clip's contacts.


def length(vectors: Array) -> Array:
    return np.linalg.norm(vectors, axis=-1)


def velocity(track: Array) -> Array:
    """Differentiate along the first axis. The last frame repeats the one before."""
    change = np.diff(track, axis=0) * FPS
    return np.concatenate([change, change[-1:]])


def smoothed(track: Array, frames: float) -> Array:
    return gaussian_filter1d(track, frames, axis=0, mode="nearest")


def yaw(angles: Array | float) -> Array:
    """Rotations about the vertical. A positive angle turns to the left."""
    return about([0.0, 1.0, 0.0], angles)


def heading(joints: Array) -> Array:
    """Where the hips face, unwrapped: 0 along +Z, growing to the left."""
    across = joints[:, THIGHS[1]] - joints[:, THIGHS[0]]
    return np.unwrap(np.arctan2(across[:, 2], -across[:, 0]))


def own_velocity(joints: Array) -> Array:
    """The hips' velocity [frames, 3] to the body's own left, up and forward."""
    return rotate(yaw(-smoothed(heading(joints), 6)), velocity(joints[:, HIPS]))


def own_pose(joints: Array) -> Array:
    """The joints as if the hips stood over the origin and faced +Z."""
    return (joints - joints[:, :1] * [1, 0, 1]) @ yaw(heading(joints))


def clearance(joints: Array) -> Array:
    """The height of the lowest ankle or toe. It is 0.02 for a flat foot."""
    return joints[:, FEET, 1].min(1)


def limb_speed(joints: Array) -> Array:
    """The mean speed of wrists and ankles about the hips."""
    return length(velocity(joints[:, WRISTS + ANKLES] - joints[:, :1])).mean(1)


def acceleration(joints: Array) -> Array:
    """The mean over the joints, for all frames but the first and the last."""
    return length(np.diff(joints, 2, axis=0)).mean(1) * FPS**2


def slide(joints: Array, planted: Array) -> float:
    """The mean speed along the floor of the heels and toes that are `planted` [frames, 4]."""
    speeds = length(velocity(joints[:, FEET])[..., ::2])[planted]
    return float(speeds.mean()) if speeds.size else 0.0


def strikes(joints: Array) -> Array:
    """For each arm [frames, 2]: while it is stretched out at chest height, how fast it got there; else 0."""
    arms = joints[:, WRISTS] - joints[:, SHOULDERS]
    reach = length(arms[..., ::2])
    opening = np.pad(velocity(length(arms)), [(8, 0), (0, 0)])
    fastest = np.lib.stride_tricks.sliding_window_view(opening, 9, axis=0).max(-1)
    return np.where((reach > 0.45) & (np.abs(arms[..., 1]) < 0.3), fastest, 0)


def swings(track: Array, size: float) -> int:
    """Count the strokes of at least `size` in a signal that goes to and fro."""
    count, low, high, direction = 0, np.inf, -np.inf, 0
    for value in track:
        low, high = min(low, value), max(high, value)
        if direction <= 0 and value - low >= size:
            count, high, direction = count + 1, value, 1
        elif direction >= 0 and high - value >= size:
            count, low, direction = count + 1, value, -1
    return count


def stretches(chosen: Array, least: int = 1) -> list[tuple[int, int]]:
    """The half-open runs of true frames that last at least `least` frames."""
    edges = np.flatnonzero(np.diff(np.concatenate([[0], chosen, [0]]).astype(int))).reshape(-1, 2)
    return [(int(first), int(end)) for first, end in edges if end - first >= least]
