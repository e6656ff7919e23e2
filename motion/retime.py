"""The same motion at another frame rate, or at another speed."""

from dataclasses import replace

import numpy as np

from . import face
from .clip import Clip, left_to_rig, noted
from .rotations import blend
from .splicing import sampled


def resample(clip: Clip, fps: float) -> Clip:
    """Keep the speed, and the length to within a frame."""
    if abs(clip.fps - fps) < 1e-6:
        return clip
    frames = max(round(clip.frames * fps / clip.fps), 1)
    times = np.minimum(np.arange(frames) * clip.fps / fps, clip.frames - 1)
    before = times.astype(int)
    after, share = np.minimum(before + 1, clip.frames - 1), (times - before)[:, None]
    return replace(
        noted(clip, on_rig=left_to_rig(clip, times)),
        rotations=blend(clip.rotations[before], clip.rotations[after], share),
        root_positions=clip.root_positions[before] * (1 - share) + clip.root_positions[after] * share,
        contacts=clip.contacts[np.rint(times).astype(int)],
        fps=fps,
        face=face.at(clip.face, times),
    )


def frames_at(frames: int, speed: float) -> int:
    """How many frames a motion has when it is played `speed` times as fast, with both its ends on whole frames."""
    return max(round((frames - 1) / speed), min(frames - 1, 1)) + 1


def retimed(clip: Clip, speed: float) -> Clip:
    """The first and the last pose stay, so a loop is still one."""
    times = np.linspace(0, clip.frames - 1, frames_at(clip.frames, speed))
    return noted(sampled(clip, times, clip.fps), on_rig=left_to_rig(clip, times))
