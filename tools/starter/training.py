"""Train the denoiser by the clock, so that a run fits its time on any card."""

import copy
import math
import random
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from torch import Tensor, nn

from . import losses
from .batches import Batches
from .export import read_gguf, write_gguf
from .features import bone_matrix, local_root
from .keys import Keys, near_keys
from .library import LENGTHS
from .network import STEPS, Block, Denoiser, signal_shares

RATE, DECAY, WARM_UP = 6e-4, 0.1, 300
BETWEEN_CHECKS = 25  # Steps that run without a word from the host.
# Guidance never shows the prompt and the keys together, so few clips have both. The rest have neither.
PROMPT_ONLY, BOTH, KEYS_ONLY = 0.46, 0.03, 0.41


class Muon:
    """Momentum, made orthogonal by Newton-Schulz steps, for the blocks' matrices. Equal shapes go together."""

    def __init__(self, matrices: list[nn.Parameter], rate: Tensor) -> None:
        self.groups = [[m for m in matrices if m.shape == shape] for shape in dict.fromkeys(m.shape for m in matrices)]
        self.momenta = [torch.zeros_like(torch.stack([m.data for m in group])) for group in self.groups]
        self.rate = rate

    @torch.no_grad()
    def step(self) -> None:
        for group, momentum in zip(self.groups, self.momenta, strict=True):
            gradient = torch.stack([m.grad for m in group])
            x = gradient.lerp(momentum.lerp_(gradient, 0.05), 0.95)
            tall = x.shape[1] > x.shape[2]
            x = x.mT if tall else x
            x = (x / (x.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(torch.bfloat16 if x.is_cuda else x.dtype)
            for _ in range(5):
                gram = x @ x.mT
                x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
            change = (x.mT if tall else x).float() * 0.2 * math.sqrt(x.shape[2])
            weights = [m.data for m in group]
            torch._foreach_sub_(weights, (self.rate * (DECAY * torch.stack(weights) + change)).unbind())


def new_model(batches: Batches) -> Denoiser:
    """Take the statistics over all headings, so that x and z get one scale."""
    model, features = Denoiser(), []
    for length in random.choices(list(LENGTHS), list(LENGTHS.values()), k=60):
        batch = batches.draw(batches.uniform(16384 // length) < 0.3, length)
        turned = batch.features[batch.heading != 0]
        features.append(torch.cat([turned, local_root(turned[..., :5])], -1).flatten(0, 1))
    model.std, model.mean = torch.std_mean(torch.cat(features), 0)
    return model


class Trainer:
    """The model, its running average and the optimisers."""

    def __init__(self, model: Denoiser, batches: Batches, frames: int) -> None:
        device = batches.device
        self.model, self.batches, self.keys, self.frames = model.to(device), batches, Keys(device), frames
        self.average = copy.deepcopy(self.model).eval().requires_grad_(False)
        self.rate, self.adam_rate = torch.zeros((), device=device), torch.zeros((), device=device)
        named = {name: weight for name, weight in self.model.named_parameters() if weight.requires_grad}
        matrices = [name for name, weight in named.items() if ".layers." in name and weight.ndim == 2]
        self.muon = Muon([named[name] for name in matrices], self.rate)
        rest, cuda = [weight for name, weight in named.items() if name not in matrices], device.type == "cuda"
        self.adam = torch.optim.AdamW(rest, self.adam_rate, (0.9, 0.99), 1e-8, DECAY, fused=cuda, capturable=cuda)
        self.blocks = [module for module in self.model.modules() if isinstance(module, Block)]
        self.signals, self.bones = signal_shares().to(device), bone_matrix().to(device)
        self.weights = torch.tensor(list(losses.WEIGHTS.values()), device=device)
        self.recent, self.loss_terms = torch.zeros_like(self.weights), losses.loss_terms

    def set_rate(self, rate: float) -> None:
        self.rate.fill_(rate)
        self.adam_rate.fill_(rate / 2)

    def step(self, length: int) -> None:
        """Learn from one batch."""
        model, uniform, count = self.model, self.batches.uniform, self.frames // length
        # What happens, and where, is settled under heavy noise, so half of the steps are drawn nearer to it.
        step = STEPS - 1 - (uniform(count) ** (1 + (uniform(count) < 0.5)) * STEPS).long().clamp(max=STEPS - 1)
        step = step * (uniform(count) > 0.06)  # Every run ends at step 0, and what that pass gets wrong stays.
        lot = uniform(count)
        prompted, keyed = lot < PROMPT_ONLY + BOTH, (lot > PROMPT_ONLY) & (lot < PROMPT_ONLY + BOTH + KEYS_ONLY)
        # Once it is settled, the prompt must let be what keys have made of the motion, or the two pull it apart.
        unrelated = (step < 700) & (uniform(count) < 0.4)
        truth, text, heading = self.batches.draw(prompted & ~unrelated, length)
        text, keys = text * prompted[:, None], self.keys.draw(count, length) * keyed[:, None, None]
        mask, clean = self.keys.mask(keys), model.normalise(truth)
        signal = self.signals[step, None, None]
        astray = self.keys.off_pose(model.normalise(self.keys.off_course(truth, mask, signal)), keys)
        noisy = signal.sqrt() * astray + (1 - signal).sqrt() * torch.randn_like(clean)
        guess, excess = model(noisy, text, step, heading, mask, model.normalise(self.keys.observed(truth)))
        terms = self.loss_terms(guess - clean, model.restore(guess), truth, near_keys(mask), signal, self.bones)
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
