"""Films shots and trains on them, each by the clock, so that a run fits its time on any card."""

import math
import random
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from ...bodies.capture.world.features import ROWS
from ...engine.world.network import attention_bias
from ...motion.rotations import Array
from ..muon import Muon
from .lessons import Lessons, joined, lent, lessons, mirrored, picked
from .network import WEIGHTS, Losses, TrainedWorld
from .scenes import Director, Scenes
from .studio import Studio, Wardrobe
from .watching import Errors, Marker, watch

Footage = tuple[Scenes, Errors]
_RATE, _DECAY, _WARM_UP = 2e-3, 0.1, 150
_LENGTHS = {ROWS: 14, 32: 2, 16: 3, 4: 1}  # The rows of a window, and how often each length comes.
_STEPS = 16  # Lessons are made for this many steps at once.
_UNFILMED, _EXACT = 0.4, 0.2  # The share of shots that borrow their errors, and the share of those that are SAM's.
_SHOTS_EACH = 16  # Of one person in one batch.


@torch.no_grad()
def film(director: Director, props: dict[str, Array], shots: int, seconds: float) -> Footage:
    """At least one batch of this many shots."""
    kind = torch.float16 if torch.cuda.is_available() else torch.float32
    wardrobe, marker, made = Wardrobe(props), Marker(props, kind), list[Footage]()
    started, taken = time.monotonic(), 0.0
    while not made or taken + taken / len(made) < seconds:
        cast = director.cast(math.ceil(shots / _SHOTS_EACH))
        scenes = director.scenes(cast, min(shots, _SHOTS_EACH))
        errors = watch(marker, Studio(wardrobe, cast, scenes, kind), scenes)
        is_useful = errors.seen.sum(1) > ROWS // 6
        made.append((picked(scenes, is_useful), picked(errors, is_useful)))
        taken, miss = time.monotonic() - started, errors.flat[errors.seen].norm(dim=-1).median()
        print(f"{taken:.0f} s: {errors.seen.float().mean():.0%} seen, {100 * miss:.1f} cm off", flush=True)
    return joined([scenes for scenes, _ in made]), joined([errors for _, errors in made])


@torch.no_grad()
def _batches(director: Director, footage: Footage, shots: int) -> Iterator[Lessons]:
    filmed, errors = footage
    is_whole = (errors.seen.float().mean(1) > 0.9) & (errors.visibility.mean((1, 2)) > 0.7)
    count = shots * _STEPS
    unfilmed, lenders = round(count * _UNFILMED), is_whole.float() + 1e-6
    while True:
        which, is_exact = torch.randint(len(lenders), (count - unfilmed,)), torch.rand(unfilmed) < _EXACT
        fresh = director.scenes(director.cast(unfilmed), 1)
        borrowed = lent(picked(errors, torch.multinomial(lenders, unfilmed, True)), fresh, is_exact)
        both = joined([picked(filmed, which), fresh]), joined([picked(errors, which), borrowed])
        both = mirrored(*both) if random.random() < 0.5 else both
        (rows,) = random.choices(list(_LENGTHS), list(_LENGTHS.values()))
        made = lessons(*both, torch.cat([torch.zeros_like(which, dtype=torch.bool), is_exact]), rows)
        for part in torch.randperm(len(made.seen)).chunk(_STEPS):
            yield picked(made, part)


class WorldTrainer:
    def __init__(self, model: TrainedWorld) -> None:
        self.model, self.rate, self.recent = model, torch.zeros(()), torch.zeros(len(WEIGHTS))
        self._losses, self._weights = Losses(), torch.tensor(list(WEIGHTS.values()))
        self._is_cuda = self.rate.is_cuda
        named = dict(model.named_parameters())
        matrices = [name for name, weight in named.items() if weight.ndim == 2 and name != "answer.weight"]
        self._muon = Muon([named[name] for name in matrices], self.rate, _DECAY)
        rest = [weight for name, weight in named.items() if name not in matrices]
        self._adam = torch.optim.AdamW(
            rest, self.rate, (0.9, 0.98), 1e-8, 0.01, fused=self._is_cuda, capturable=self._is_cuda
        )
        kind = torch.bfloat16 if self._is_cuda else torch.float32
        self._biases = {rows: torch.tensor(attention_bias(rows))[None].to(kind) for rows in _LENGTHS}
        self._steps: dict[int, tuple[Lessons, Callable[[], None]]] = {}

    def terms(self, batch: Lessons) -> torch.Tensor:
        return self._losses(self.model(batch.features, self._biases[batch.seen.shape[1]]), batch)

    def learn(self, batch: Lessons) -> None:
        """On a GPU, the whole step is recorded once for each length of window."""
        if (rows := batch.seen.shape[1]) not in self._steps:
            slot = Lessons(*(each.clone() for each in batch))
            self._steps[rows] = slot, self._recorded(slot) if self._is_cuda else partial(self._step, slot)
        slot, step = self._steps[rows]
        for kept, each in zip(slot, batch, strict=True):
            kept.copy_(each.nan_to_num(0, 0, 0))
        step()

    def _recorded(self, slot: Lessons) -> Callable[[], None]:
        stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        torch.set_float32_matmul_precision("high")  # The lessons' geometry needs all digits.
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self._step(slot)
            self._step(slot)
        with torch.cuda.graph(graph, stream=stream):
            self._step(slot)
        torch.cuda.synchronize()
        torch.set_float32_matmul_precision("highest")
        return graph.replay

    def _step(self, batch: Lessons) -> None:
        terms = self.terms(batch)
        self.model.zero_grad()
        (terms * self._weights).sum().backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0)
        self._muon.step()
        self._adam.step()
        self.recent.lerp_(terms.detach(), 0.01)


def train(director: Director, footage: Footage, checks: Footage, out: Path, shots: int, seconds: float) -> None:
    """Write the weights to `out` now and then. If it is there already, go on from it."""
    torch.backends.cuda.enable_cudnn_sdp(False)
    model, started, progress, reported = TrainedWorld(), time.monotonic(), 0.0, 0.0
    if out.exists():
        model.load_state_dict({name: torch.tensor(values) for name, values in np.load(out).items()})
    trainer, check = WorldTrainer(model), lessons(*checks, torch.zeros(len(checks[1].seen), dtype=torch.bool), ROWS)
    print("step", *WEIGHTS, flush=True)
    for step, batch in enumerate(_batches(director, footage, shots), 1):
        trainer.rate.fill_(_RATE * min(step / _WARM_UP, 1, (1 - progress) / 0.75))
        trainer.learn(batch)
        progress = (time.monotonic() - started) / seconds
        if progress - reported > 0.1 or progress >= 1:
            reported, recent = progress, trainer.recent.tolist()
            if not math.isfinite(sum(recent)):
                raise FloatingPointError(f"The loss is not finite at step {step}.")
            with torch.no_grad():
                for label, terms in ((step, recent), ("check", trainer.terms(check).tolist())):
                    print(label, *(f"{term:.3f}" for term in terms), flush=True)
            np.savez(out, **{name: weight.cpu().half().numpy() for name, weight in model.state_dict().items()})
        if progress >= 1:
            return
