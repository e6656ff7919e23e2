"""Samples one prompt after another, each starting from the last frames of the one before."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...motion.constraints import Constraint, held, within
from ...motion.rotations import Array
from ...progress import Job
from ..batching import Run, sampled
from .features import FLOOR
from .network import Denoiser
from .observations import observe
from .sampler import TRANSITION_FRAMES, Conditions, Guidance


@dataclass(frozen=True, eq=False)
class Segment:
    embedding: Array
    noise: Array  # With as many rows as `sampled_frames` says.


def sampled_frames(lengths: Sequence[int]) -> list[int]:
    """Add to each segment's length the frames that it shares with the one before."""
    return [length + min(before, TRANSITION_FRAMES) for before, length in zip([0, *lengths], lengths, strict=False)]


def sample_sequence(
    denoiser: Denoiser,
    segments: Sequence[Segment],
    constraints: Sequence[Constraint],
    guidance: Guidance,
    steps: int,
    heading: float = 0.0,
    start: tuple[float, float] = (0.0, 0.0),
    label: str = "Generating",
    sampler: str = "ddim",
) -> Job[Array]:
    """Return the features of the whole motion, not normalised. Constraints count their frames along all of it.

    The motion begins at `start` (x, z), facing `heading`.
    """
    layout, scaling = denoiser.model.layout, denoiser.model.scaling
    finished: list[Array] = []
    tail, origin, done = np.zeros((0, layout.width), np.float32), np.array(start, np.float32), 0
    for number, segment in enumerate(segments):
        shared, frames = len(tail), len(segment.noise)
        observed, mask = observe(layout, within(constraints, done, done + frames), frames)
        if shared:
            poses, origin = layout.decode(tail), tail[0, FLOOR]
            observed[:shared], mask[:shared] = observe(layout, held(np.arange(shared), poses, tail[:, FLOOR]), shared)
            heading = float(layout.heading(poses.positions[0]))
        observed[:, FLOOR] -= origin

        conditions = Conditions(segment.embedding, scaling.normalise(observed), mask, heading)
        run = Run(denoiser, segment.noise, conditions, guidance, steps, sampler)
        new = scaling.restore((yield from sampled(run, label, number * steps, len(segments) * steps)))
        new[:, FLOOR] += origin
        kept = np.linspace(1, 0, shared)[:, None]
        new[:shared] = kept * tail + (1 - kept) * new[:shared]
        settled = frames - min(frames - shared, TRANSITION_FRAMES)
        finished.append(new[:settled])
        tail, done = new[settled:], done + settled
    return np.concatenate([*finished, tail])
