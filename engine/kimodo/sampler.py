"""Guided sampling with no added noise: the first draw is the only randomness.

A whole step is one network, so on a GPU the motion stays there from the noise to the result.
"""

import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...errors import KinemimeError
from ...motion.rotations import Array
from ..ops import Ops, Resident, Tensor
from ..sampling import Guidance
from .network import Denoiser, KimodoNetwork

Pass = tuple[float, Array, Array]  # Its weight, and the text and mask that it sees.


@dataclass(frozen=True, eq=False)
class Conditions:
    """The prompt and the constraints of one run."""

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


def step_factors(shares: Array, sampler: str) -> Array:
    """For each step, how much of the noisy motion, the clean prediction and the prediction before make the next motion.

    `shares` are the alpha-bars in the order of the run. DDIM holds the prediction still over a step. DPM-Solver++
    (2M) lets it go on changing as it did over the step before, along the logarithm of the signal-to-noise ratio.
    """
    signal, noise = np.sqrt([*shares, 1]), np.sqrt(1 - np.array([*shares, 1]))
    kept = noise[1:] / noise[:-1]
    clean, ahead = signal[1:] - kept * signal[:-1], np.zeros(len(shares))
    if sampler == "dpm":
        lengths = np.diff(np.log(signal[:-1] / noise[:-1]))
        before, now = lengths[:-1], lengths[1:]
        # Never further ahead than half the step before: towards no noise, the steps grow too fast to follow a slope.
        ahead[1:-1] = np.minimum(now, before) / np.maximum(2 * before, 1e-9)
    return np.stack([kept, clean * (1 + ahead), -clean * ahead], -1)


def passes(model: KimodoNetwork, conditions: Conditions, guidance: Guidance) -> list[Pass]:
    """Upstream's three guidance passes, without those that cannot change the result.

    Upstream never shows one pass both the prompt and the constraints, and its sum overshoots the keys. A model with
    `joint_guidance` has learned from both at once. Its prompt pulls between two passes that both see the constraints,
    and their weight is multiplied by that factor: where this comes to 1, no other pass is needed.
    """
    text, mask = conditions.embedding, conditions.mask
    no_text, no_mask = np.zeros_like(text), np.zeros_like(mask)
    of_text, of_mask = guidance.text * bool(text.any()), guidance.constraints * bool(mask.any())
    if model.joint_guidance:
        of_mask *= model.joint_guidance
        texts, masks = ((of_text, text), (1 - of_text, no_text)), ((of_mask, mask), (1 - of_mask, no_mask))
        chosen = [(a * b, words, shown) for b, shown in masks for a, words in texts]
    else:
        chosen = [(of_text, text, no_mask), (of_mask, no_text, mask), (1 - (of_text + of_mask), no_text, no_mask)]
    return [each for each in chosen if each[0] != 0]


def _step(
    model: KimodoNetwork, ops: Ops, state: Tensor, given: Tensor, conditions: Tensor, weights: Tensor, numbers: Tensor
) -> Tensor:
    """From a state [runs, frames, the motion and the last prediction] to the next.

    `given` [passes of all runs, frames, observed values and their mask] has each run's first pass, then each one's
    second. `numbers` are the step's three factors, then its embedded time.
    """
    runs, width = state.shape[0], model.layout.width
    x, earlier, observed, mask = (both[:, :, n : n + width] for both in (state, given) for n in (0, width))
    free = mask * ops.constant(np.array([-1])) + ops.constant(np.array([1]))
    starts = range(0, given.shape[0], runs)
    held = ops.join(*(x for _ in starts), axis=0) * free + observed
    weighted = model.predict(ops, held, mask, conditions, numbers[:, :, 3:]) * weights
    clean = reduce(operator.add, (weighted[start : start + runs, :, :] for start in starts))
    terms = (term * numbers[:, :, n : n + 1] for n, term in enumerate((x, clean, earlier)))
    return ops.join(reduce(operator.add, terms), clean, axis=2)


def _as_given(model: KimodoNetwork, ops: Ops, values: Tensor) -> Tensor:
    return values


@dataclass(frozen=True, eq=False)
class State:
    """The normalised motion after a step. It stays on its device until `np.asarray` asks for it."""

    model: KimodoNetwork
    values: Resident
    run: int | None = None  # Else all.

    def __array__(self, dtype: object = None, copy: object = None) -> Array:
        motion = np.asarray(self.values)[slice(None) if self.run is None else self.run, :, : self.model.layout.width]
        if not np.isfinite(motion).all():
            raise KinemimeError(
                f"The model {self.model.name} gave values that are not numbers. Its file may be damaged: download it"
                " again. If you gave an embedding, noise or constraints, check their sizes."
            )
        return motion

    def predicted(self) -> Array:
        """The network's latest guess at the first run's result, with no noise in it."""
        return np.asarray(self.values)[0, :, self.model.layout.width :]


def sample_together(
    denoiser: Denoiser, runs: Sequence[tuple[Array, Conditions]], guidance: Guidance, steps: int, sampler: str = "ddim"
) -> Iterator[State]:
    """Yield the motions [runs, frames, width] after each step. The last are the results, each as if it were made alone.

    The runs, each a noise and its conditions, have the same number of frames and of `passes`.
    """
    model = denoiser.model
    by_run = [
        [
            (weight, text, np.hstack([np.where(mask, each.observed, 0), mask]), each.heading)
            for weight, text, mask in passes(model, each, guidance)
        ]
        for _, each in runs
    ]
    ordered = [each for same_pass in zip(*by_run, strict=True) for each in same_pass]
    weights, texts, given, headings = (np.array(part, np.float32) for part in zip(*ordered, strict=True))
    constant = denoiser.run(_as_given, given), denoiser.conditions(texts, headings), weights[:, None, None]

    times = timesteps(steps, model.base_steps, model.step_power)[::-1]
    factors = step_factors(signal_shares(model.base_steps)[times], sampler)[:, None, None]
    state: Resident = np.array([np.hstack([noise, np.zeros_like(noise)]) for noise, _ in runs], np.float32)
    for numbers in np.concatenate([factors, denoiser.times(times)], -1):
        state = denoiser.run(_step, state, *constant, numbers)
        yield State(model, state)


def sample(
    denoiser: Denoiser, noise: Array, conditions: Conditions, guidance: Guidance, steps: int, sampler: str = "ddim"
) -> Iterator[State]:
    """Yield one motion [frames, width] after each step. The last is the result."""
    for state in sample_together(denoiser, [(noise, conditions)], guidance, steps, sampler):
        yield State(state.model, state.values, 0)
