"""The same motion at another frame rate."""

from dataclasses import replace

import numpy as np

from .clip import Clip
from .rotations import blend


def resample(clip: Clip, fps: float) -> Clip:
    """Keep the speed, and the length to within a frame."""
    if abs(clip.fps - fps) < 1e-6:
        return clip
    frames = max(round(clip.frames * fps / clip.fps), 1)
    times = np.minimum(np.arange(frames) * clip.fps / fps, clip.frames - 1)
    before = times.astype(int)
    after, share = np.minimum(before + 1, clip.frames - 1), (times - before)[:, None]
    return replace(
        clip,
        rotations=blend(clip.rotations[before], clip.rotations[after], share),
        root_positions=clip.root_positions[before] * (1 - share) + clip.root_positions[after] * share,
        contacts=clip.contacts[np.rint(times).astype(int)],
        fps=fps,
    )
