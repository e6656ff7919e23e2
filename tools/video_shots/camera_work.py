"""The ways in which a camera is held and moved."""

import numpy as np

from ...bodies.capture.picture import focal_in_pixels
from ...bodies.person import Body, Camera
from ...motion.rotations import Array, from_rotation_vectors, from_two_columns, unit
from ...motion.splicing import LEVEL, UP
from ...motion.warp import blurred

SIZE = 640, 400


def aimed(lens: float, positions: Array, targets: Array, size: tuple[int, int] = SIZE) -> Camera:
    """A level camera with a lens in mm. `positions` and `targets` are [frames, 3], or one of them is [3]."""
    positions, targets = np.broadcast_arrays(positions, targets)
    back = unit(positions - targets)
    axes = np.roll(from_two_columns(back, np.cross(UP, back)), -1, -1)
    return Camera(size, focal_in_pixels(lens, size)).along(axes, positions)


def way_of(body: Body, height: float = 0.9) -> Array:
    """[frames, 3]: the point at this height that an operator aims at to follow somebody."""
    return blurred(body.clip.root_positions * LEVEL, 0.3 * body.clip.fps) + height * UP


def in_the_hand(camera: Camera, frames: int, seed: int, degrees: float = 1.2, metres: float = 0.02) -> Camera:
    """Add a slow sway of about this size, and a quick tremor."""
    random, views = np.random.default_rng([seed, 6]), [camera.at(frame) for frame in range(frames)]

    def wobble(period: float) -> Array:
        return blurred(random.normal(size=(frames, 3)), period) * np.sqrt(2 * np.sqrt(np.pi) * period)

    turns = from_rotation_vectors(np.radians(degrees) * (wobble(12) + 0.15 * wobble(1.5)))
    return camera.along([view.axes for view in views] @ turns, [view.position for view in views] + metres * wobble(10))


def cut_together(first: Camera, second: Camera, cut: int, frames: int) -> Camera:
    views = [(first if frame < cut else second).at(frame) for frame in range(frames)]
    return first.along(np.array([view.axes for view in views]), np.array([view.position for view in views]))
