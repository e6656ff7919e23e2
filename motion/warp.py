"""The smoothest change to a curve that meets some demands: the one tool of seams, loops and clean-up."""

from collections.abc import Callable

import numpy as np

from .rotations import Array

_PIN, _HOLD = 1e12, 1e7  # Weights that stand in for equalities. A pin wins over a hold.
_BEND = 0.1  # s, over which a change of speed is spread.
_ROUNDS = 80


class Warp:
    """Finds the change d [frames, n] with the least |d|^2 / reach^2 + |d'|^2 + BEND^2 |d''|^2.

    `reach` is the time in seconds over which a change fades. The system is banded, so the cost is linear in frames.
    """

    def __init__(self, frames: int, columns: int, fps: float, reach: float) -> None:
        self._weights, self._goals = np.full(frames, (reach * fps) ** -2.0), np.zeros((frames, columns))
        self._step_weights, self._steps = np.ones(frames - 1), np.zeros((frames - 1, columns))
        self._bends = np.zeros((max(frames - 2, 0), columns))
        self._bend_weight = (_BEND * fps) ** 2

    def pull(self, frames: Array, changes: Array | float, weight: float) -> "Warp":
        self._weights[frames], self._goals[frames] = weight, changes
        return self

    def pin(self, frames: Array, changes: Array | float = 0.0) -> "Warp":
        return self.pull(frames, changes, _PIN)

    def follow(self, steps: Array) -> "Warp":
        """Prefer these steps [frames - 1, n] of the change to none."""
        self._steps, self._bends = np.array(steps), np.diff(steps, axis=0)
        return self

    def hold(self, held: Array, steps: Array) -> "Warp":
        """Fix the change's steps [frames - 1, n] from each `held` frame to the next."""
        self._step_weights[held], self._steps[held] = _HOLD, steps[held]
        return self

    def solve(self) -> Array:
        return self._solver(0.0)(self._load())

    def solve_within(self, bounded: Array, nearest: Callable[[Array], Array]) -> Array:
        """Keep the `bounded` frames in convex sets, by ADMM. `nearest` moves a change to the closest that is inside."""
        change = self.solve()
        inside = nearest(change)
        if np.abs(inside - change)[bounded].max(initial=0) < 1e-6:
            return change
        weights = (bounded & (self._weights < _PIN))[:, None] * self._bend_weight / 20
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
        steps = self._step_weights[:, None] * self._steps
        steps[1:] += self._bend_weight * self._bends
        steps[:-1] -= self._bend_weight * self._bends
        return self._weights[:, None] * self._goals - np.diff(steps, axis=0, prepend=0, append=0)

    def _solver(self, more_weights: Array | float) -> Callable[[Array], Array]:
        from scipy.linalg import lapack  # It takes a while to load, and raw generation does without.

        frames = len(self._weights)
        bands = np.zeros((3, frames))
        bands[0] = self._weights + more_weights
        for stencil, weights in (((-1, 1), self._step_weights), ((1, -2, 1), self._bend_weight)):
            count = max(frames - len(stencil) + 1, 0)
            for row, column in zip(*np.tril_indices(len(stencil)), strict=True):
                bands[row - column, column : column + count] += weights * stencil[row] * stencil[column]
        factor, _ = lapack.dpbtrf(bands, lower=1)
        return lambda load: lapack.dpbtrs(factor, load, lower=1)[0]


def calming(values: Array, seams: Array, fps: float) -> Array:
    """The steps [frames - 1, n] that take jumps and spikes out of a curve near its seams, and leave the rest."""
    steps = np.diff(values, axis=0)
    if not len(seams) or len(steps) < 3:
        return np.zeros_like(steps)
    nearness = np.zeros((len(values), 1))
    nearness[seams] = 1
    width = fps / 30
    nearness = (8 * width * blurred(nearness[1:] + nearness[:-1], 2 * width)).clip(max=1)
    near = np.flatnonzero(nearness)
    around = np.pad(steps, ((2, 2), (0, 0)), "reflect")[near[:, None] + np.arange(5)]
    usual = steps.copy()
    usual[near] = np.median(around, axis=1)
    return nearness * (blurred(usual, 1.2 * width) - steps)


def blurred(values: Array, frames: float) -> Array:
    """Smooth [frames, n] with a Gaussian of this deviation. The ends are mirrored."""
    reach = int(np.ceil(3 * frames))
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / frames) ** 2)
    padded = np.pad(values, ((reach, reach), (0, 0)), "symmetric")
    return np.lib.stride_tricks.sliding_window_view(padded, len(kernel), axis=0) @ (kernel / kernel.sum())


def runs(flags: Array) -> list[slice]:
    """The stretches over which flags [frames] are set."""
    edges = np.flatnonzero(np.diff(flags.astype(int), prepend=0, append=0)).reshape(-1, 2)
    return [slice(start, stop) for start, stop in edges.tolist()]
