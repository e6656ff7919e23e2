"""The same motion at another frame rate."""

from dataclasses import replace

import numpy as np

from .clip import Clip
from .rotations import from_rotation_vectors, inverse, to_rotation_vectors


def resample(clip: Clip, fps: float) -> Clip:
    """Keep the speed, and the length to within a frame."""
    if abs(clip.fps - fps) < 1e-6:
        return clip
    frames = max(round(clip.frames * fps / clip.fps), 1)
    times = np.minimum(np.arange(frames) * clip.fps / fps, clip.frames - 1)
    before = times.astype(int)
    after, share = np.minimum(before + 1, clip.frames - 1), (times - before)[:, None]
    turns = to_rotation_vectors(inverse(clip.rotations[before]) @ clip.rotations[after])
    return replace(
        clip,
        rotations=clip.rotations[before] @ from_rotation_vectors(turns * share[..., None]),
        root_positions=clip.root_positions[before] * (1 - share) + clip.root_positions[after] * share,
        contacts=clip.contacts[np.rint(times).astype(int)],
        fps=fps,
    )
