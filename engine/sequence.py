"""Samples one prompt after another, each starting from the last frames of the one before."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..motion.constraints import LIMBS, Constraint, KeyPoses
from ..motion.rotations import Array
from ..progress import Job, Progress
from .features import FLOOR
from .kimodo import Denoiser
from .observations import observe
from .sampler import Conditions, Guidance, sample

_TRANSITION_FRAMES = 5


@dataclass(frozen=True, eq=False)
class Segment:
    embedding: Array
    noise: Array  # With as many rows as `sampled_frames` says.


def sampled_frames(lengths: Sequence[int]) -> list[int]:
    """Add to each segment's length the frames that it shares with the one before."""
    return [length + min(before, _TRANSITION_FRAMES) for before, length in zip([0, *lengths], lengths, strict=False)]


def sample_sequence(
    denoiser: Denoiser,
    segments: Sequence[Segment],
    constraints: Sequence[Constraint],
    guidance: Guidance,
    steps: int,
    heading: float = 0.0,
) -> Job[Array]:
    """Return the features of the whole motion, not normalised. Constraints count their frames along all of it."""
    layout, scaling = denoiser.model.layout, denoiser.model.scaling
    wanted, wanted_mask = observe(layout, constraints, sum(len(segment.noise) for segment in segments))
    motion, shared = np.zeros((0, layout.width), np.float32), 0
    for number, segment in enumerate(segments):
        start, length = len(motion) - shared, len(segment.noise) - shared
        observed, mask = (values[start : len(motion) + length].copy() for values in (wanted, wanted_mask))
        tail, origin = motion[start:], np.zeros(2, np.float32)
        if shared:
            poses, origin = layout.decode(tail), tail[0, FLOOR]
            keys = [KeyPoses(np.arange(shared), poses, tail[:, FLOOR], parts) for parts in (None, LIMBS)]
            observed[:shared], mask[:shared] = observe(layout, keys, shared)
            observed[:, FLOOR] -= origin
            heading = float(layout.heading(poses.positions[0]))

        conditions = Conditions(segment.embedding, scaling.normalise(observed), mask, heading)
        states = sample(denoiser, segment.noise, conditions, guidance, steps)
        for step in range(steps):
            yield Progress("Generating", number * steps + step, len(segments) * steps)
            x = next(states)

        new = scaling.restore(x)
        new[:, FLOOR] += origin
        kept = np.linspace(1, 0, shared)[:, None]
        new[:shared] = kept * tail + (1 - kept) * new[:shared]
        motion, shared = np.concatenate([motion[:start], new]), min(length, _TRANSITION_FRAMES)
    return motion
