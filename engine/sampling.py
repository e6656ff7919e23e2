"""What every motion model is given to sample a clip."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..motion.rotations import Array


@dataclass(frozen=True)
class Guidance:
    """How strongly the prompt and the constraints each steer the motion."""

    text: float = 2.0
    constraints: float = 2.0


@dataclass(frozen=True)
class SamplerSettings:
    guidance: Guidance
    steps: int
    sampler: str = "ddim"


@dataclass(frozen=True, eq=False)
class Segment:
    """The part of a clip that follows one prompt."""

    embedding: Array  # All zero for no prompt.
    noise: Array  # [frames, the model's `noise_width`], with as many frames as `sampled_frames` says.


def sampled_frames(lengths: Sequence[int], overlap: int) -> list[int]:
    """Add to each segment's length the frames that it shares with the one before."""
    return [length + min(before, overlap) for before, length in zip([0, *lengths], lengths, strict=False)]
