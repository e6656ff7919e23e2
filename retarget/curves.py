"""Smoothing over frames."""

import numpy as np

from ..motion.rotations import Array


def smooth(values: Array, sigma: float, *, keep_ends: bool = False) -> Array:
    """Blur [frames] or [frames, n] by `sigma` frames. With `keep_ends`, a steady ramp stays as it is."""
    if len(values) == 1:
        return values.astype(float)
    reach = int(3 * sigma) + 1
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    columns = [
        np.pad(column, reach, "reflect", reflect_type="odd") if keep_ends else np.pad(column, reach, "edge")
        for column in values.reshape(len(values), -1).T
    ]
    smoothed = [np.convolve(column, kernel / kernel.sum(), "valid") for column in columns]
    return np.stack(smoothed, -1).reshape(values.shape)


def cover(values: Array, sigma: float) -> Array:
    """Return a smooth curve [frames] that is hardly anywhere below `values`."""
    if len(values) == 1:
        return values.astype(float)
    reach = int(2 * sigma) + 1
    return smooth(np.lib.stride_tricks.sliding_window_view(np.pad(values, reach, "edge"), 2 * reach + 1).max(-1), sigma)
