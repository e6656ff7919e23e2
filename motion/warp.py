"""Finds the smoothest change to a curve that meets some conditions. Seams, loops and clean-up all use it."""

from collections.abc import Callable
from itertools import combinations_with_replacement

import numpy as np

from .rotations import Array

_PIN, _HOLD = 1e12, 1e7  # Weights that stand in for equalities. A pin wins over a hold.
_STENCILS = ((-1, 1), (1, -2, 1), (-1, 3, -3, 1))
_ROUNDS = 80


class Warp:
    """Finds the change d [frames, n] with the least |d|^2 / reach^2 + |d'|^2 + ease^2 |d''|^2 + ease^4 |d'''|^2 / 3.

    A change fades over `reach` seconds, and gathers speed over `ease`. The system is banded, so the cost is linear.
    """

    def __init__(self, frames: int, columns: int, fps: float, reach: float, ease: float = 0.1) -> None:
        self._weights, self._goals = np.full(frames, (reach * fps) ** -2.0), np.zeros((frames, columns))
        self._stiffness = (ease * fps) ** 2
        self._differences = [  # The weights and the goals of the first, second and third.
            (np.full(count := max(frames - order, 0), weight), np.zeros((count, columns)))
            for order, weight in enumerate((1.0, self._stiffness, self._stiffness**2 / 3), 1)
        ]

    def pull(self, frames: Array, changes: Array | float, weight: Array | float) -> "Warp":
        self._weights[frames], self._goals[frames] = weight, changes
        return self

    def pin(self, frames: Array, changes: Array | float = 0.0) -> "Warp":
        return self.pull(frames, changes, _PIN)

    def follow(self, steps: Array) -> "Warp":
        """Prefer these steps [frames - 1, n] of the change to none."""
        for order, (_, goals) in enumerate(self._differences):
            goals[:] = np.diff(steps, order, 0)
        return self

    def hold(self, held: Array, steps: Array) -> "Warp":
        """Fix the change's steps [frames - 1, n] from each `held` frame to the next."""
        weights, goals = self._differences[0]
        weights[held], goals[held] = _HOLD, steps[held]
        return self

    def solve(self) -> Array:
        return self._solver(0.0)(self._load())

    def solve_within(self, bounded: Array, nearest: Callable[[Array], Array]) -> Array:
        """Keep the `bounded` frames in convex sets, by ADMM. `nearest` moves a change to the closest that is inside."""
        change = self.solve()
        inside = nearest(change)
        if np.abs(inside - change)[bounded].max(initial=0) < 1e-6:
            return change
        weights = (bounded & (self._weights < _PIN))[:, None] * self._stiffness / 10
        solve, load, debt = self._solver(weights[:, 0]), self._load(), np.zeros_like(change)
        for _ in range(_ROUNDS):
            change = solve(load + weights * (inside - debt))
            ahead = 1.6 * change - 0.6 * inside + debt
            inside = nearest(ahead)
            debt = ahead - inside
        return change

    def solve_between(self, low: Array, high: Array | float = np.inf) -> Array:
        """For one column, with bounds [frames] that may be infinite."""
        lows, highs = low[:, None], np.broadcast_to(high, low.shape)[:, None]
        bounded = np.isfinite(lows) | np.isfinite(highs)
        return self.solve_within(bounded[:, 0], lambda change: change.clip(lows, highs))[:, 0]

    def _load(self) -> Array:
        load = self._weights[:, None] * self._goals
        for order, (weights, goals) in enumerate(self._differences, 1):
            if len(goals):
                load += (-1) ** order * np.diff(np.pad(weights[:, None] * goals, ((order, order), (0, 0))), order, 0)
        return load

    def _solver(self, more_weights: Array | float) -> Callable[[Array], Array]:
        from scipy.linalg import lapack  # It takes a while to load, and raw generation does without.

        bands = np.zeros((len(_STENCILS) + 1, len(self._weights)))
        bands[0] = self._weights + more_weights
        for stencil, (weights, _) in zip(_STENCILS, self._differences, strict=True):
            for row, column in combinations_with_replacement(range(len(stencil) - 1, -1, -1), 2):
                bands[row - column, column : column + len(weights)] += weights * stencil[row] * stencil[column]
        factor, _ = lapack.dpbtrf(bands, lower=1)
        return lambda load: lapack.dpbtrs(factor, load, lower=1)[0]


def calming(values: Array, seams: Array, width: int) -> Array:
    """The steps [frames - 1, n] that take jumps and spikes of up to 2 * `width` frames out of a curve at its seams."""
    steps = np.diff(values, axis=0)
    if not len(seams) or len(steps) < 3:
        return np.zeros_like(steps)
    nearness = np.zeros((len(values), 1))
    nearness[seams] = 1
    nearness = (8 * width * blurred(nearness[1:] + nearness[:-1], 2 * width)).clip(max=1)
    near = np.flatnonzero(nearness)
    around = np.pad(steps, ((2 * width, 2 * width), (0, 0)), "reflect")[near[:, None] + np.arange(4 * width + 1)]
    usual = steps.copy()
    usual[near] = np.median(around, axis=1)
    return nearness * (blurred(usual, 1.2 * width) - steps)


def blurred(values: Array, frames: float) -> Array:
    """Smooth [frames, n] with a Gaussian of this deviation. The ends are mirrored."""
    if len(values) == 1:
        return values.astype(float)
    reach = int(np.ceil(3 * frames))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / frames) ** 2)
    padded = np.pad(values, ((reach, reach), (0, 0)), "symmetric")
    return np.lib.stride_tricks.sliding_window_view(padded, len(kernel), axis=0) @ (kernel / kernel.sum())


def runs(flags: Array) -> list[slice]:
    """The stretches over which flags [frames] are set."""
    edges = np.flatnonzero(np.diff(flags.astype(int), prepend=0, append=0)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist()]


def smoothstep(shares: Array) -> Array:
    """From 0 to 1, with no speed at either end."""
    shares = np.clip(shares, 0, 1)
    return shares * shares * (3 - 2 * shares)
