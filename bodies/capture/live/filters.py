"""Smoothing that uses only the past."""

import math

import numpy as np

from ....motion.rotations import Array

_SPEED_SECONDS = 0.1  # Over which the speed is averaged.


def share(seconds: float, over: float | Array) -> Array:
    """How far a value that lags by `over` seconds catches up in this time."""
    return 1 - np.exp(-seconds / np.asarray(over))


class Steadier:
    """The 1 euro filter (Casiez, Roussel and Vogel, 2012): it smooths what is slow, and keeps up with what is fast.

    It passes `at_rest` hertz, and `with_speed` more for each unit a second. Each row of the values has its own speed.
    """

    def __init__(self, at_rest: float, with_speed: float) -> None:
        self._at_rest, self._with_speed = at_rest, with_speed
        self._time: float | None = None

    def __call__(self, values: Array, time: float) -> Array:
        if self._time is None:
            self._time, self._values, self._given, self._speeds = time, values, values, np.zeros_like(values)
        seconds = max(time - self._time, 1e-3)
        self._speeds = self._speeds + share(seconds, _SPEED_SECONDS) * ((values - self._given) / seconds - self._speeds)
        hertz = self._at_rest + self._with_speed * np.linalg.norm(self._speeds, axis=-1, keepdims=True)
        self._values = self._values + share(seconds, 1 / (math.tau * hertz)) * (values - self._values)
        self._time, self._given = time, values
        return self._values
