"""Guided DDIM, with no added noise: the first draw is the only randomness."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..errors import KinemimeError
from ..motion.rotations import Array
from .kimodo import Denoiser

TRANSITION_FRAMES = 5  # That a prompt shares with the one before.
Pass = tuple[float, Array, Array, Array]  # Its weight, and the frames, text and mask that it sees.


@dataclass(frozen=True)
class Guidance:
    """How strongly the prompt and the constraints each pull, away from a pass that sees neither."""

    text: float = 2.0
    constraints: float = 2.0


@dataclass(frozen=True, eq=False)
class Conditions:
    """What one run of the sampler is asked for."""

    embedding: Array  # All zero for no prompt.
    observed: Array  # [frames, width], normalised.
    mask: Array  # [frames, width], bool: the observed values that count.
    heading: float = 0.0


def signal_shares(base_steps: int) -> Array:
    """The cosine schedule's alpha-bar for each timestep."""
    curve = np.cos((np.arange(base_steps + 1) / base_steps + 0.008) / 1.008 * math.pi / 2) ** 2
    return np.cumprod(1 - np.minimum(1 - curve[1:] / curve[:-1], 0.999).astype(np.float32), dtype=float)


def timesteps(steps: int, base_steps: int, power: float | None = None) -> Array:
    """The timesteps of a run, from the least noisy."""
    if power is not None:
        return np.rint((base_steps - 1) * (1 - np.linspace(0, 1, steps)[::-1] ** power)).astype(int)
    # In float32, as upstream: exact arithmetic rounds to other timesteps for one step count in five.
    stride = np.float32(1) / np.float32(max(1, steps - 1)) * np.float32(base_steps - 1)
    return np.rint(np.arange(steps, dtype=np.float32) * stride).astype(int)


def _passes(x: Array, conditions: Conditions, guidance: Guidance, lead_in: float | None) -> list[Pass]:
    text, mask = conditions.embedding, conditions.mask
    no_text, no_mask, held = np.zeros_like(text), np.zeros_like(mask), np.where(mask, conditions.observed, x)
    if lead_in and text.any() and mask.any() and not mask[TRANSITION_FRAMES:].any():
        return [(lead_in * guidance.text, held, text, mask), (1 - lead_in * guidance.text, held, no_text, mask)]
    passes = [(guidance.text, x, text, no_mask)] if text.any() else []
    passes += [(guidance.constraints, held, no_text, mask)] if mask.any() else []
    return [*passes, (1 - sum(weight for weight, *_ in passes), x, no_text, no_mask)]


def guided(denoiser: Denoiser, x: Array, timestep: int, conditions: Conditions, guidance: Guidance) -> Array:
    """Predict the clean motion. Of upstream's three passes, those that could not change the result are left out.

    Upstream never shows one pass both the prompt and the constraints. Where only the first frames are held, the starter
    would then stay as it was, standing when told to walk. So a model with `lead_in_guidance` sees both at once there,
    and is pushed away from a pass that sees only those frames, by that factor times the prompt's weight.
    """
    passes = _passes(x, conditions, guidance, denoiser.model.lead_in_guidance)
    weights, frames, texts, masks = map(np.array, zip(*(each for each in passes if each[0] != 0), strict=True))
    predictions = denoiser(frames, texts, masks, timestep, conditions.heading)
    return (weights[:, None, None] * predictions).sum(0).astype(np.float32)


def sample(denoiser: Denoiser, noise: Array, conditions: Conditions, guidance: Guidance, steps: int) -> Iterator[Array]:
    """Yield the normalised motion after each step. The last is the result."""
    model = denoiser.model
    times = timesteps(steps, model.base_steps, model.step_power)
    shares = [1.0, *signal_shares(model.base_steps)[times].tolist()]
    x = noise.astype(np.float32)
    for step in reversed(range(steps)):
        with np.errstate(all="ignore"):
            clean = guided(denoiser, x, int(times[step]), conditions, guidance)
        if not np.isfinite(clean).all():
            raise KinemimeError(
                f"The model {model.name} gave values that are not numbers. Its file may be damaged: download it"
                " again. If you gave an embedding, noise or constraints, check their sizes."
            )
        now, after = shares[step + 1], shares[step]
        epsilon = (x - math.sqrt(now) * clean) / math.sqrt(1 - now)
        x = math.sqrt(after) * clean + math.sqrt(1 - after) * epsilon
        yield x
