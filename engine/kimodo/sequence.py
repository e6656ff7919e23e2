"""Samples one prompt after another, each starting from the last frames of the one before."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from ...motion.clip import Clip
from ...motion.constraints import Constraint, held, within
from ...motion.rotations import Array
from ...progress import Job
from ..batching import Run, sampled
from ..sampling import Guidance, Segment
from .features import FLOOR
from .network import Denoiser
from .observations import observe
from .sampler import Conditions, State, passes, sample_together

OVERLAP_FRAMES = 5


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
    sample = partial(sample_together, denoiser, guidance=guidance, steps=steps, sampler=sampler)

    def restored(motion: Array) -> Array:
        """The present segment's features, in the world, and faded in from the segment before."""
        new, kept = scaling.restore(motion), np.linspace(1, 0, len(tail))[:, None]
        new[:, FLOOR] += origin
        new[: len(tail)] = kept * tail + (1 - kept) * new[: len(tail)]
        return new

    def preview(state: State) -> Clip:
        return layout.decode(np.concatenate([*finished, restored(state.predicted())]))

    for number, segment in enumerate(segments):
        shared, frames = len(tail), len(segment.noise)
        observed, mask = observe(layout, within(constraints, done, done + frames), frames)
        if shared:
            poses, origin = layout.decode(tail), tail[0, FLOOR]
            observed[:shared], mask[:shared] = observe(layout, held(np.arange(shared), poses, tail[:, FLOOR]), shared)
            heading = float(layout.heading(poses.positions[0]))
        observed[:, FLOOR] -= origin

        conditions = Conditions(segment.embedding, scaling.normalise(observed), mask, heading)
        kind = denoiser, frames, len(passes(denoiser.model, conditions, guidance)), guidance, steps, sampler
        run = Run(kind, (segment.noise, conditions), steps, sample, preview)
        new = restored((yield from sampled(run, label, number * steps, len(segments) * steps)))
        settled = frames - min(frames - shared, OVERLAP_FRAMES)
        finished.append(new[:settled])
        tail, done = new[settled:], done + settled
    return np.concatenate([*finished, tail])
