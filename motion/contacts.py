"""Estimates which feet are planted, for clips that store no contacts."""

import numpy as np

from .rotations import Array

_SPEED = 0.25  # m/s
_HEIGHT = 0.06  # m above the level at which that joint stands.


def estimate(feet: Array, fps: float) -> Array:
    """Flag the joints that are low and still.

    `feet` is [frames, 4, 3]: left heel, left toe, right heel and right toe of a body of human size, on a floor at any
    height. Return [frames, 4], bool.
    """
    heights = feet[..., 1].reshape(-1, 2, 2)
    low = (heights - np.percentile(heights.min(1), 5, axis=0)).reshape(-1, 4) < _HEIGHT
    if len(feet) < 2:
        return low
    # Speed is taken over a fifteenth of a second, so that the noise of fast capture does not count as motion.
    frames, reach = np.arange(len(feet)), max(round(fps / 30), 1)
    before, after = np.maximum(frames - reach, 0), np.minimum(frames + reach, len(feet) - 1)
    speeds = np.linalg.norm(feet[after] - feet[before], axis=-1) * (fps / (after - before))[:, None]
    return low & (speeds < _SPEED)
