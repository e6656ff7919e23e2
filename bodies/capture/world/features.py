"""What the world network is shown, and what its outputs mean.

Training runs this same code on PyTorch's tensors, so `xp` is numpy or torch, and arrays may have more leading axes.

The network looks through a *view*: a steadied camera that is aimed at the person. So it does not matter where in the
picture they are, or how the real camera shakes. Lengths are those of a person with SOMA's legs.
"""

from itertools import accumulate
from typing import Any, NamedTuple

ROWS = 96  # The longest window.
SLOWEST, FASTEST = 12, 40  # Rows in a second.
MARKS = [0, 2, 5, 7, 8, *range(11, 33)]  # The landmarks that it is shown.
JOINTS = [*range(7), *range(10, 14), *range(16, 20), *range(22, 30)]  # Those of SOMA's 30 that it turns.
INPUTS = 10 * len(MARKS) + 19
_SIZES = {
    "turns": 6 * len(JOINTS),  # Two columns of each joint's rotation, in the view.
    "up": 3,
    "velocity": 3,  # Of the middle of the hips until the next row, in metres a second.
    "place": 3,  # Of the same, in the view: right and up at the apparent distance, and the logarithm of true over that.
    "states": 6,  # Logits: the four contacts, being in the air, and changing level.
    "lens": 1,  # The logarithm of the true focal length over the given one.
    "misses": len(MARKS),  # Logarithms of the expected errors: of each landmark, in metres,
    "doubts": 3,  # and of its own joints, up and velocity.
}
OUTPUTS = sum(_SIZES.values())
PARTS = {name: slice(end - _SIZES[name], end) for name, end in zip(_SIZES, accumulate(_SIZES.values()), strict=True)}
_STEADYING = 3.0  # Rows


class LandmarkWindow(NamedTuple):
    """Flags are 0 or 1."""

    slopes: Any  # [rows, 33, 2]: pixels from the picture's centre, over the focal length.
    metres: Any  # [rows, 33, 3], in a camera's axes: right, up and back.
    visibility: Any  # [rows, 33]
    heat: Any  # [rows, 33]
    seen: Any  # [rows]
    turns: Any  # [rows, 3, 3]
    corner: Any  # [2]: the slopes of the picture's corner.
    rate: Any  # [1]
    flags: Any  # [3]: the camera stays in place, the lens is known, the landmarks are SAM 3D Body's.


class Viewed(NamedTuple):
    features: Any  # [rows, INPUTS]
    axes: Any  # [rows, 3, 3], in the frame of the window's `turns`.
    distances: Any  # [rows, 1]: how far away the person appears to be.


def unit(vectors: Any) -> Any:
    return vectors / ((vectors * vectors).sum(-1)[..., None] + 1e-12) ** 0.5


def cross(xp: Any, first: Any, second: Any) -> Any:
    return xp.roll(first * xp.roll(second, -1, -1) - xp.roll(first, -1, -1) * second, -1, -1)


def looking(xp: Any, ahead: Any, up: Any) -> Any:
    """The axes of a camera that looks along the unit vector `ahead`."""
    right = unit(cross(xp, ahead, up))
    return xp.stack([right, cross(xp, right, ahead), -ahead], -1)


def views(xp: Any, window: LandmarkWindow) -> Viewed:
    slopes, turns, seen = window.slopes[..., MARKS, :], window.turns, window.seen[..., None]
    ones = xp.ones_like(seen)
    visibility, heat = window.visibility[..., MARKS], window.heat[..., MARKS]
    inside = (abs(slopes) < window.corner[..., None, None, :]).all(-1) * ones
    shares = (0.03 + visibility * inside)[..., None]
    shares = shares / shares.sum(-2)[..., None, :]

    times = xp.cumsum(ones, -2) / _STEADYING
    steadying = (1 + (times - times.swapaxes(-1, -2)) ** 2) ** -3 * (seen.swapaxes(-1, -2) + 1e-12)
    steadying = steadying / steadying.sum(-1)[..., None]
    rays = unit(xp.stack([slopes[..., 0], -slopes[..., 1], -xp.ones_like(inside)], -1)) @ turns.swapaxes(-1, -2)
    ahead = unit(steadying @ (shares * rays).sum(-2))
    axes = looking(xp, ahead, steadying @ turns[..., 1])
    rays = rays @ axes
    flat = rays[..., :2] / (-rays[..., 2:]).clip(0.2, 1)
    points = window.metres[..., MARKS, :] @ (looking(xp, ahead, turns[..., 1]).swapaxes(-1, -2) @ axes)

    def spread(places: Any) -> Any:
        around = places - (shares * places).sum(-2)[..., None, :]
        return xp.log((shares * around * around).sum(-1).sum(-1)[..., None] + 1e-9) / 2

    def following(values: Any) -> Any:
        return xp.concatenate([values[..., 1:, :], values[..., -1:, :]], -2)

    def change(values: Any) -> Any:
        """Until the next row, for each second."""
        return (following(values) - values) * window.rate[..., None]

    def in_view(vectors: Any) -> Any:
        return (vectors[..., None] * axes).sum(-2)

    far = (steadying @ (spread(points[..., :2]) - spread(flat))).clip(-2, 6)
    distances = xp.exp(far)
    flat = (flat * distances[..., None]).clip(-2, 2).reshape(*seen.shape[:-1], -1)
    panning = in_view(change(ahead))[..., :2]
    person = [2 * flat, change(flat) * following(seen) / 2, 2 * points.reshape(*seen.shape[:-1], -1)]
    person += [visibility, heat, inside]
    camera = [panning, panning * distances, change(far), change(far) * distances / 3, 2 / distances]
    camera += [in_view(change(axes[..., 1]))[..., :1]]
    camera += [2 * in_view(turns[..., 2])[..., :2], 2 * in_view(turns[..., 1])[..., :1]]
    facts = xp.concatenate([window.corner, window.rate / 30, 30 / window.rate, window.flags], -1)
    features = xp.concatenate([*(each * seen for each in person), *camera, facts[..., None, :] * ones, seen], -1)
    return Viewed(features.clip(-8, 8), axes, distances)
