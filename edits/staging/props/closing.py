"""Closes each finger until it touches. Of all the curls that do, it takes the one that lies best on the surface."""

from collections.abc import Callable

import numpy as np

from ....motion.rotations import Array
from .hand_skin import OUT, Finger, HandSkin

Gaps = Callable[[Array, float], Array]  # As `Cloud.gaps`, in the hand's space.

# Lengths are in hands.
TOUCH, _FAR = 0.016, 0.1
_CLOSE_ENOUGH = 0.035


def _tries(*degrees: Array | list[float]) -> Array:
    """[lines, steps, 3]. The last of these angles closes along each line."""
    return np.radians(np.stack(np.meshgrid(*degrees, indexing="ij"), -1).reshape(-1, len(degrees[-1]), 3))


_CURLS = _tries([0, 8, 16, 24, 32, 40, 50, 60, 72, 85], [0], np.linspace(-20, 88, 13))[..., [2, 0, 1]]
_THUMB = _tries([0, 15, 30, 50, 70, 90, 105], [-8, 10, 28], np.linspace(85, 5, 10))[..., [0, 2, 1]]
_SPREADS = np.radians([12, -12, 24, -24])
_LOOSE, _LOOSE_THUMB = np.radians([35, 45, 0]), np.radians([80, 40, 10])


def closed(hand: HandSkin, held: Gaps, other: Gaps | None = None) -> tuple[list[Array], Array]:
    """Each finger's angles, and how far its tip stays from what is `held`. They also stop at the `other` things."""
    found = []
    for finger in hand.fingers:
        best = _best(finger, _THUMB if finger.is_thumb else _CURLS, held, other, hand.size)
        for spread in () if finger.is_thumb else _SPREADS:  # One that misses may get there sideways.
            if best[1] > _CLOSE_ENOUGH * hand.size:
                tried = _best(finger, _CURLS + spread * OUT, held, other, hand.size)
                best = tried if tried[1] < _CLOSE_ENOUGH * hand.size else best
        found.append(best)
    return [angles for angles, _ in found], np.array([gap for _, gap in found])


def opened(hand: HandSkin, shape: list[Array]) -> list[Array]:
    """The same grip just before it closes."""
    return [
        np.array([a, max(b, min(b + 0.3, 1.45)), min(c, 0)] if finger.is_thumb else [min(a, 0.05) - 0.05, b / 4, c])
        for finger, (a, b, c) in zip(hand.fingers, shape, strict=True)
    ]


def _best(finger: Finger, tries: Array, held: Gaps, other: Gaps | None, size: float) -> tuple[Array, float]:
    free, touch = finger.past(0, 0.75 if finger.is_thumb else 0.4), TOUCH * size
    free[-7 * len(finger.bones) :] = True  # The line along its bones.

    def touches(angles: Array) -> Array:
        points = finger.posed(angles)[..., free, :]
        return np.any([gaps(points, touch).min(-1) < touch for gaps in (held, other) if gaps], axis=0)

    hits, lines = touches(tries), np.arange(len(tries))
    first = np.where(hits.any(1), hits.argmax(1), tries.shape[1])
    low, high = tries[lines, (first - 1).clip(min=0)], tries[lines, first.clip(max=tries.shape[1] - 1)]
    for _ in range(3):
        is_hit = touches(middle := (low + high) / 2)[:, None]
        low, high = np.where(is_hit, low, middle), np.where(is_hit, middle, high)
    gaps, loose = held(finger.posed(low), _FAR * size), _LOOSE_THUMB if finger.is_thumb else _LOOSE
    tips, along = gaps[:, finger.tip].min(1, initial=_FAR * size), gaps[:, free].mean(1)
    strain = (0.08 if finger.is_thumb else 0.02) * size * np.linalg.norm(low - loose, axis=-1)
    best = np.argmin(2 * tips.clip(min=1.5 * touch) + along + strain + size * (first == 0))
    if tips[best] >= _FAR * size and not touches(loose):  # Nothing is in its reach.
        return loose, _FAR * size
    return (low[best], float(tips[best])) if first[best] else (finger.flat, _FAR * size)
