"""Small grey copies of a frame, which cost the same for footage of any size."""

import numpy as np

from ....motion.rotations import Array


def halved(grey: Array) -> Array:
    rows, columns = (side // 2 * 2 for side in grey.shape)
    pairs = np.add(grey[:rows:2, :columns], grey[1:rows:2, :columns], dtype=np.float32)
    return 0.25 * (pairs[:, ::2] + pairs[:, 1::2])


def sampled(pixels: Array, side: int) -> tuple[Array, int]:
    """The green of every n-th pixel, so that about `side` are left along the longer edge, and that n."""
    stride = max(round(max(pixels.shape[:2]) / side), 1)
    return pixels[::stride, ::stride, 1], stride


def best_shift(before: Array, after: Array) -> Array:
    """How far to the right and down a pattern about zero has moved, in whole pixels."""
    scores = np.fft.irfft2(np.fft.rfft2(after) * np.fft.rfft2(before).conj(), after.shape)
    peak, sides = np.unravel_index(scores.argmax(), scores.shape), np.array(scores.shape)
    return ((peak + sides // 2) % sides - sides // 2)[::-1]
