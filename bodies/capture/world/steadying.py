"""Smooths rotations that were found in each frame by itself."""

from dataclasses import replace

import numpy as np

from ....motion.clip import Clip
from ....motion.rotations import Array, angles_between, blend, from_two_columns
from ....motion.warp import blurred
from .reading import interpolated

_TURNING = 0.05  # Seconds over which a rotation is smoothed.
_GLITCH = 0.07  # Seconds. A change that is briefer than this is a misreading.


def steadied(poses: Clip, found: Array, frames: int) -> Clip:
    """From the poses in the frames `found` to poses in all frames. Their places are only interpolated."""
    places = interpolated(poses.root_positions, found, np.arange(frames))
    rotations = steadied_rotations(poses.rotations, found, frames, poses.fps)
    return replace(poses, rotations=rotations, root_positions=places, contacts=np.zeros((frames, 4), bool))


def steadied_rotations(rotations: Array, found: Array, frames: int, fps: float) -> Array:
    step = float(np.median(np.diff(found))) if len(found) > 1 else 1.0
    usual = _orthonormal(running_median(rotations, round(_GLITCH * fps / step)))
    rotations = np.where(angles_between(usual, rotations)[..., None, None] > 0.5, usual, rotations)
    place = np.interp(np.arange(frames), found, np.arange(len(found)))
    before = place.astype(int)
    rotations = blend(rotations[before], rotations[np.minimum(before + 1, len(found) - 1)], (place - before)[:, None])
    flat, reach = rotations.reshape(frames, -1), max(_TURNING * fps, 0.5 * step)
    once = blurred(flat, reach)  # Adding back the blurred remainder keeps the peak of a kick or a wave.
    return _orthonormal((once + blurred(flat - once, reach)).reshape(rotations.shape))


def running_median(values: Array, reach: int) -> Array:
    """Of each frame and those within `reach` of it."""
    around = np.arange(len(values))[:, None] + np.arange(-reach, reach + 1)
    return np.array([np.median(values[near], axis=0) for near in around.clip(0, len(values) - 1)])


def _orthonormal(matrices: Array) -> Array:
    return from_two_columns(matrices[..., 0], matrices[..., 1])
