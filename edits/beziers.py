"""Fits few Bezier keys to the channels of a limb, with the error measured where it shows: at the joints.

Keys lie on the motion itself, and handles reach a third of the way to the next key, so a segment is a cubic in time.
Its two slopes are those that keep the joints nearest, and the fewest segments that stay within the limits are found
as a shortest path.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..motion.rotations import Array

_LENGTHS = (*range(2, 17), 18, 20, 22, 25, 28, 32, 36, 42, 50, 60, 75, 100)  # Frames, that a segment may span.
_NATURAL = 1e-3  # How much a slope is drawn to the motion's own. It decides where the frames between do not.
_FOR_KEYS = 0.9  # The share of a limit that dropping keys may use. The rest pays for smooth handles.


@dataclass(frozen=True, eq=False)
class BezierKeys:
    frames: Array  # [keys], counted from 0.
    values: Array  # [keys, channels]
    arriving: Array  # [keys, channels], slopes by the frame.
    leaving: Array

    @cached_property
    def samples(self) -> Array:
        """[frames, channels]"""
        frames = np.arange(self.frames[-1] + 1)
        key = (np.searchsorted(self.frames, frames, "right") - 1).clip(max=len(self.frames) - 2)
        length = np.diff(self.frames)[key, None]
        time = (frames - self.frames[key])[:, None] / length
        ends = _eased(time, self.values[key], self.values[key + 1])
        return ends + length * time * (1 - time) * ((1 - time) * self.leaving[key] - time * self.arriving[key + 1])


@dataclass(frozen=True, eq=False)
class LimbChannels:
    """Points are in units of their own limits: one is too far off when its offset is longer than 1."""

    values: Array  # [frames, channels]
    levers: Array  # [frames, points, 3, channels]: how far a point moves with each channel.
    offsets: Array  # [frames, points, 3]: how far it is off already, through the limbs that carry this one.

    def corrected(self) -> "LimbChannels":
        """The same limb, turned on each frame so as to make up for its offsets."""
        change = -np.linalg.solve(self._weights, self._pulls[..., None])[..., 0]
        return LimbChannels(self.values + change, self.levers, self._moved(change))

    def fit(self, pinned: Array, earlier: BezierKeys | None = None) -> BezierKeys:
        """`pinned` [frames] flags those that must have a key. `earlier` keys stay wherever they still fit."""
        values, arriving, leaving = self.values.copy(), self._slopes.copy(), self._slopes.copy()
        is_key, spans = np.zeros(len(values), bool), [(0, len(values) - 1)]
        if earlier:
            loose, spans = ~pinned[earlier.frames], self._misfits(pinned, earlier)
            is_key[earlier.frames], values[earlier.frames[loose]] = True, earlier.values[loose]
            arriving[earlier.frames], leaving[earlier.frames] = earlier.arriving, earlier.leaving
        is_new = np.zeros_like(is_key)
        for first, last in spans:
            frames, span = self._fewest(pinned, first, last), slice(first, last + 1)
            is_key[span], values[span] = False, self.values[span]
            is_key[frames] = is_new[frames] = True
            for length in np.unique(np.diff(frames)).tolist():
                starts = frames[:-1][np.diff(frames) == length]
                leaving[starts], arriving[starts + length] = self._segments(starts, length)[0].swapaxes(0, 1)
        keys = BezierKeys(np.flatnonzero(is_key), values[is_key], arriving[is_key], leaving[is_key])
        for key in np.flatnonzero(is_new[is_key][1:-1]).tolist():
            self._align(keys, key + 1)
        keys.arriving[0], keys.leaving[-1] = keys.leaving[0], keys.arriving[-1]
        return keys

    def _misfits(self, pinned: Array, keys: BezierKeys) -> list[tuple[int, int]]:
        """The spans to fit again: segments that no longer do, with their neighbours, which may have room to spare."""
        is_off = np.linalg.norm(self._moved(keys.samples - self.values), axis=-1).max(1) > 1.02
        is_off[np.setdiff1d(np.flatnonzero(pinned), keys.frames)] = True
        fails = np.logical_or.reduceat(is_off, keys.frames[:-1])
        edges = np.flatnonzero(np.diff(np.convolve(fails, np.ones(3))[1:-1] > 0, prepend=False, append=False))
        return [(first, last) for first, last in keys.frames[edges].reshape(-1, 2).tolist()]

    def _moved(self, change: Array) -> Array:
        """The offsets after a change [frames, channels] of the values."""
        return self.offsets + (self._flat @ change[..., None].astype(self.levers.dtype)).reshape(self.offsets.shape)

    def _fewest(self, pinned: Array, first: int, last: int) -> Array:
        count = last + 1 - first
        stops = np.flatnonzero(np.append(pinned[first:last], True))
        room = stops[np.searchsorted(stops, np.arange(count - 1), "right")] - np.arange(count - 1)
        errors, misses = {1: np.zeros(count)}, np.zeros(count - 1)
        for length in _LENGTHS:
            starts = np.flatnonzero((room >= length) & (misses < 2))  # One longer may fit, but seldom after two.
            if not len(starts):
                break
            errors[length] = found = np.full(count, np.inf)
            for some in np.array_split(starts, 1 + len(starts) * length // 400):
                found[some] = self._segments(first + some, length)[1]
            misses = np.where(found[:-1] > _FOR_KEYS, misses + np.where(found[:-1] > 1.5, 2, 1), 0)
        costs, steps = np.zeros(count), np.ones(count, int)
        for end in range(1, count):
            costs[end], steps[end] = min(
                (costs[end - length] + 1 + 0.01 * found[end - length], length)
                for length, found in errors.items()
                if length <= end and found[end - length] <= _FOR_KEYS
            )
        frames = [count - 1]
        while frames[-1]:
            frames.append(frames[-1] - steps[frames[-1]])
        return first + np.array(frames[::-1])

    def _segments(self, starts: Array, length: int) -> tuple[Array, Array]:
        """Return the best slopes [starts, 2, channels] at both ends, and how far off the worst point then is."""
        matrix, wanted = self._normal_equations(starts, length)
        slopes = np.linalg.solve(matrix, wanted[..., None]).reshape(len(starts), 2, -1)
        return slopes, self._worst(starts, length, slopes)

    def _normal_equations(self, starts: Array, length: int) -> tuple[Array, Array]:
        """For the slopes at both ends, one after the other."""
        rows, shapes, gaps = self._inside(starts, length)
        weights, channels = self._weights[rows], self.values.shape[1]
        pairs = (shapes[:, :, None] * shapes[:, None]).reshape(-1, 4).T
        matrix = (pairs @ weights.reshape(len(starts), length - 1, channels**2)).reshape(-1, 2, 2, channels, channels)
        wanted = shapes.T @ ((weights @ gaps[..., None])[..., 0] - self._pulls[rows])
        for side, ends in enumerate((starts, starts + length)):
            matrix[:, side, side] += _NATURAL * self._weights[ends]
            wanted[:, side] += _NATURAL * (self._weights[ends] @ self._slopes[ends, :, None])[..., 0]
        return matrix.swapaxes(2, 3).reshape(len(starts), 2 * channels, -1), wanted.reshape(len(starts), -1)

    def _inside(self, starts: Array, length: int) -> tuple[Array, Array, Array]:
        """The frames between two keys, what each slope adds there, and what the slopes must add."""
        steps = np.arange(1, length)
        rows, time = starts[:, None] + steps, steps[:, None] / length
        shapes = length * time * (1 - time) * np.hstack([1 - time, -time])
        ends = _eased(time, self.values[starts, None], self.values[starts + length, None])
        return rows, shapes, self.values[rows] - ends

    def _worst(self, starts: Array, length: int, slopes: Array) -> Array:
        rows, shapes, gaps = self._inside(starts, length)
        misses: Array = (shapes @ slopes - gaps).astype(self.levers.dtype)
        moved = self._flat[rows] @ misses[..., None]
        offsets = self.offsets[rows] + moved.reshape(*rows.shape, *self.offsets.shape[1:])
        return np.sqrt(np.einsum("sfpx,sfpx->sfp", offsets, offsets).max((1, 2), initial=0))

    def _align(self, keys: BezierKeys, key: int) -> None:
        """Give the key one slope for both sides, if that stays within the limits. Loose neighbours give way too."""
        frames, channels = keys.frames[key - 1 : key + 2], self.values.shape[1]
        sides = [(frames[side : side + 1], int(frames[side + 1] - frames[side])) for side in (0, 1)]
        matrix, wanted = np.zeros((3 * channels,) * 2), np.zeros(3 * channels)
        for side, segment in enumerate(sides):
            part = slice(side * channels, (side + 2) * channels)
            one, other = self._normal_equations(*segment)
            matrix[part, part] += one[0]
            wanted[part] += other[0]
        slopes = np.concatenate([keys.leaving[key - 1], keys.leaving[key], keys.arriving[key + 1]])
        is_free = [
            each == key or each in (0, len(keys.frames) - 1) or (keys.arriving[each] != keys.leaving[each]).any()
            for each in (key - 1, key, key + 1)
        ]
        free = np.repeat(is_free, channels)
        slopes[free] = np.linalg.solve(matrix[free][:, free], wanted[free] - matrix[free][:, ~free] @ slopes[~free])
        slopes = slopes.reshape(3, channels)
        if all(self._worst(*segment, slopes[None, side : side + 2])[0] <= 1 for side, segment in enumerate(sides)):
            keys.leaving[key - 1 : key + 1], keys.arriving[key : key + 2] = slopes[:2], slopes[1:]

    @cached_property
    def _slopes(self) -> Array:
        return np.gradient(self.values, axis=0)

    @cached_property
    def _flat(self) -> Array:
        return self.levers.reshape(len(self.values), -1, self.values.shape[1])

    @cached_property
    def _weights(self) -> Array:
        """[frames, channels, channels]: the sum of the squared offsets, as a quadratic form."""
        flat = self._flat.astype(float)
        return flat.swapaxes(1, 2) @ flat + 1e-9 * np.eye(self.values.shape[1])

    @cached_property
    def _pulls(self) -> Array:
        return (self.offsets.reshape(len(self.values), 1, -1) @ self._flat)[:, 0]


def _eased(time: Array, start: Array, end: Array) -> Array:
    """The cubic whose slope is zero at both ends."""
    return start + time**2 * (3 - 2 * time) * (end - start)
