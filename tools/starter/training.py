"""Train the denoiser by the clock, so that a run fits its time on any card."""

import copy
import math
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..muon import Muon
from . import losses
from .batches import Batches
from .export import read_gguf, write_gguf
from .features import bone_matrix, local_root
from .keys import TrainingKeys, near_keys
from .library import LENGTHS
from .network import STEPS, TrainedBlock, TrainedDenoiser, signal_shares

RATE, DECAY, WARM_UP = 6e-4, 0.1, 300
BETWEEN_CHECKS = 25  # Steps between two synchronisations with the host.
FREE, PINNED = 0.42, 0.25  # The shares of clips with no keys, and with their own. The rest get random ones.
AGAIN = 0.1  # The share of a batch that is the model's own earlier guesses.


class Lesson(NamedTuple):
    """What the network is given for some clips, and the truth about them."""

    noisy: Tensor
    text: Tensor
    step: Tensor
    heading: Tensor
    mask: Tensor
    observed: Tensor
    truth: Tensor


def _noised(motion: Tensor, signal: Tensor) -> Tensor:
    return signal.sqrt() * motion + (1 - signal).sqrt() * torch.randn_like(motion)


def new_model(batches: Batches) -> TrainedDenoiser:
    """Take the statistics over all headings, so that x and z get one scale."""
    model, features = TrainedDenoiser(), []
    for length in random.choices(list(LENGTHS), list(LENGTHS.values()), k=60):
        lot = batches.uniform(16384 // length)
        batch = batches.draw(lot < 0.3, lot > 1 - PINNED, length)
        turned = batch.features[batch.heading != 0]
        features.append(torch.cat([turned, local_root(turned[..., :5])], -1).flatten(0, 1))
    model.std, model.mean = torch.std_mean(torch.cat(features), 0)
    return model


class Trainer:
    """The model, its running average and the optimisers."""

    def __init__(self, model: TrainedDenoiser, batches: Batches, frames: int) -> None:
        device = batches.device
        self.model, self.batches, self.keys, self.frames = model.to(device), batches, TrainingKeys(device), frames
        self.average = copy.deepcopy(self.model).eval().requires_grad_(False)
        self.rate, self.adam_rate = torch.zeros((), device=device), torch.zeros((), device=device)
        named = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        matrices = [name for name, weight in named.items() if ".layers." in name and weight.ndim == 2]
        self.muon = Muon([named[name] for name in matrices], self.rate, DECAY)
        rest, cuda = [weight for name, weight in named.items() if name not in matrices], device.type == "cuda"
        self.adam = torch.optim.AdamW(rest, self.adam_rate, (0.9, 0.99), 1e-8, DECAY, fused=cuda, capturable=cuda)
        self.blocks = [module for module in self.model.modules() if isinstance(module, TrainedBlock)]
        self.signals, self.bones = signal_shares().to(device), bone_matrix().to(device)
        self.weights = torch.tensor(list(losses.WEIGHTS.values()), device=device)
        self.recent, self.loss_terms = torch.zeros_like(self.weights), losses.loss_terms
        self.earlier: dict[int, Lesson] = {}

    def set_rate(self, rate: float) -> None:
        self.rate.fill_(rate)
        self.adam_rate.fill_(rate / 2)

    def lesson(self, count: int, length: int, kept: int) -> Lesson:
        """Draw clips, prompts, keys and noise. The first `kept` clips have little enough noise to be guessed well."""
        model, uniform = self.model, self.batches.uniform
        # What happens, and where, is settled under heavy noise, so half of the steps are drawn nearer to it.
        step = STEPS - 1 - (uniform(count) ** (1 + (uniform(count) < 0.6)) * STEPS).long().clamp(max=STEPS - 1)
        step = torch.cat([(uniform(kept) * 500).long() + 80, (step * (uniform(count) > 0.025))[kept:]])
        lot = uniform(count)
        keyed, pinned = lot > FREE, lot > 1 - PINNED
        prompted = uniform(count) < 0.8 - 0.27 * keyed
        # Keys must win over a prompt that does not fit them. So must the motion itself, once it is settled.
        unrelated = uniform(count) < 0.3 * ((step < 700) | keyed & ~pinned)
        truth, text, heading, pins = self.batches.draw(prompted & ~unrelated, pinned, length)
        keys = torch.where(pinned[:, None, None], self.keys.pinned(pins), self.keys.draw(count, length))
        keys = keys * keyed[:, None, None]
        mask, signal = self.keys.mask(keys), self.signals[step, None, None]
        astray = self.keys.off_pose(model.normalise(self.keys.off_course(truth, mask, signal)), keys)
        observed = model.normalise(self.keys.observed(truth, keys))
        return Lesson(_noised(astray, signal), text * prompted[:, None], step, heading, mask, observed, truth)

    def step(self, length: int) -> None:
        """Learn from one batch.

        Every run ends at step 0 with the model's own guess, and what that pass leaves wrong stays. So some guesses
        are kept, and come again at step 0 in the next batch of their length.
        """
        model, count = self.model, self.frames // length
        kept = math.ceil(AGAIN * count)
        fresh = self.lesson(count - kept, length, kept)
        if length not in self.earlier:
            self.earlier[length] = Lesson(*(each[:kept].clone() for each in fresh))
        lesson = Lesson(*(torch.cat(pair) for pair in zip(fresh, self.earlier[length], strict=True)))
        guess, excess = model(*lesson[:-1])
        again = fresh._replace(noisy=_noised(guess[:kept].detach(), self.signals[0]), step=0 * fresh.step)
        for store, each in zip(self.earlier[length], again, strict=True):
            store.copy_(each[:kept])
        truth, signal = lesson.truth, self.signals[lesson.step, None, None]
        error, near = guess - model.normalise(truth), near_keys(lesson.mask)
        terms = self.loss_terms(error, model.restore(guess), truth, near, signal, self.bones)
        terms = torch.cat([terms, excess[None]])
        model.zero_grad()
        (terms * self.weights).sum().backward()
        for stage in (model.root_model, model.body_model):
            nn.utils.clip_grad_norm_(stage.parameters(), 1.0)
        self.muon.step()
        self.adam.step()
        with torch.no_grad():
            torch._foreach_lerp_(list(self.average.parameters()), list(model.parameters()), 0.002)
            self.recent.lerp_(terms, 0.002)

    def captured_steps(self) -> dict[int, Callable[[], None]]:
        """Compile the heavy parts once, then record the whole step as one CUDA graph for each length."""
        fuse, batches = partial(torch.compile, dynamic=True), self.batches
        batches.resample, batches.encode = fuse(batches.resample), fuse(batches.encode)
        self.loss_terms = fuse(self.loss_terms)
        for block in self.blocks:
            block.compile(dynamic=True)
        stream, steps = torch.cuda.Stream(), {}
        stream.wait_stream(torch.cuda.current_stream())
        for length in sorted(LENGTHS, key=lambda frames: abs(frames - 105)):
            with torch.cuda.stream(stream):
                self.step(length)
                self.step(length)
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=stream):
                self.step(length)
            steps[length] = graph.replay
        torch.cuda.synchronize()
        return steps


def train(batches: Batches, start: Path | None, out: Path, seconds: float, cooling: float, frames: int) -> None:
    """Train for `seconds`, set-up included, and write `out` now and then.

    The rate falls to zero over the last share `cooling` of the time. `frames` is the size of a batch.
    """
    end = time.monotonic() + seconds
    torch.manual_seed(random.getrandbits(32))  # A continued run must not see the same batches again.
    torch.set_float32_matmul_precision("high")
    torch.backends.cuda.enable_cudnn_sdp(False)
    trainer = Trainer(read_gguf(start, batches.text_map) if start else new_model(batches), batches, frames)
    steps: dict[int, Callable[[], None]] = {length: partial(trainer.step, length) for length in LENGTHS}
    if batches.device.type == "cuda":
        steps = trainer.captured_steps()
    began, count, progress, reported = time.monotonic(), 0, 0.0, 0.0
    print("step seconds", *losses.WEIGHTS, flush=True)
    while progress < 1:
        for block in trainer.blocks:
            block.tame()
        for length in random.choices(list(LENGTHS), list(LENGTHS.values()), k=BETWEEN_CHECKS):
            count += 1
            trainer.set_rate(RATE * min(count / WARM_UP, 1, (1 - progress) / cooling))
            steps[length]()
        recent, progress = trainer.recent.tolist(), (time.monotonic() - began) / max(end - began, 1e-3)
        if not math.isfinite(sum(recent)):
            raise FloatingPointError(f"The loss is not finite at step {count}.")
        if progress - reported > 0.1 or progress >= 1:
            reported = progress
            print(count, f"{time.monotonic() - began:.0f}", *(f"{term:.4f}" for term in recent), flush=True)
            write_gguf(trainer.average, batches.text_map, out)
