"""Solves small fitting problems."""

from collections.abc import Callable

import numpy as np

from ...motion.rotations import Array

_STEP = 1e-5


def least_squares(misses: Callable[[Array], Array], values: Array, rounds: int = 40) -> Array:
    """Levenberg-Marquardt. Importing scipy's version takes longer than running this one."""
    nudges = np.concatenate([np.zeros((1, len(values))), _STEP * np.eye(len(values))])
    damping = 30.0
    for _ in range(rounds):
        tried = misses(values + nudges)
        now, slopes = tried[0], (tried[1:] - tried[0]) / _STEP
        dampings = damping * np.array([0.03, 0.2, 1, 8, 100])
        sizes, axes = np.linalg.eigh(slopes @ slopes.T)
        trials = values - (axes.T @ slopes @ now / (sizes + dampings[:, None])) @ axes.T
        costs = (misses(trials) ** 2).sum(1)
        best = costs.argmin()
        gain = now @ now - costs[best]
        values, damping = (trials[best], max(dampings[best], 0.1)) if gain > 0 else (values, 300 * damping)
        if 0 <= gain < 0.005 or damping > 1e8:
            break
    return values
