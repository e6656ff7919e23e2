"""engine/world/network.py in PyTorch, with the same names, and its losses."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from ...bodies.capture.world.features import INPUTS, JOINTS, OUTPUTS, PARTS, unit
from ...engine.world.network import FEED_FORWARD, HEADS, LAYERS, WIDE, WIDTH
from ..starter import measures as m
from .draws import from_columns, product
from .lessons import Lessons

# How much each loss counts. The first two are in metres, and `up` in radians.
WEIGHTS = {"joints": 10, "heights": 5, "turns": 1.5, "local": 1.5, "speeds": 0.8, "jerks": 0.8, "feet": 0.3}
WEIGHTS |= {"up": 2, "velocity": 0.8, "place": 1.5, "nearing": 0.15, "contacts": 0.6, "levels": 0.6, "lens": 0.4}
WEIGHTS |= {"misses": 0.1, "doubts": 0.05}


def _normed(x: Tensor) -> Tensor:
    return functional.rms_norm(x, (WIDTH,), eps=1e-5)


class TrainedWorldBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.attend, self.merge = nn.Linear(WIDTH, 3 * WIDTH), nn.Linear(WIDTH, WIDTH)
        self.up, self.down = nn.Linear(WIDTH, FEED_FORWARD), nn.Linear(FEED_FORWARD, WIDTH)

    def forward(self, x: Tensor, bias: Tensor) -> Tensor:
        q, k, v = (each.unflatten(2, (HEADS, -1)).transpose(1, 2) for each in self.attend(_normed(x)).chunk(3, -1))
        x = x + self.merge(functional.scaled_dot_product_attention(q, k, v, bias).transpose(1, 2).flatten(2))
        early, own, late = _normed(x).split([WIDTH // 4, WIDTH // 2, WIDTH // 4], -1)
        early, late = torch.cat([early[:, :1], early[:, :-1]], 1), torch.cat([late[:, 1:], late[:, -1:]], 1)
        return x + self.down(functional.silu(self.up(torch.cat([early, own, late], -1))))


class TrainedWorld(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.widen, self.embed = nn.Linear(INPUTS, WIDE), nn.Linear(WIDE, WIDTH)
        self.blocks = nn.ModuleList(TrainedWorldBlock() for _ in range(LAYERS))
        self.gather, self.answer = nn.Linear(WIDTH, WIDE), nn.Linear(WIDE, OUTPUTS)
        with torch.no_grad():
            self.answer.bias[PARTS["misses"].start :] = -3

    def forward(self, features: Tensor, bias: Tensor) -> Tensor:
        with torch.autocast("cuda", torch.bfloat16, enabled=features.is_cuda, cache_enabled=False):
            x = self.embed(functional.silu(self.widen(features))).float()
            for block in self.blocks:
                x = block(x, bias)
        return self.answer(functional.silu(self.gather(_normed(x))))


class Losses:
    def __init__(self) -> None:
        """A joint's place is linear in the rotations before it, so one product gives all places."""
        parents, rest = m.SOMA.parents, np.zeros((30, len(JOINTS), 3))
        for joint, parent in enumerate(parents[1:], 1):
            rest[joint] = rest[parent]
            rest[joint, JOINTS.index(parent)] += m.SOMA.offsets[joint]
        rest = (rest - rest[m.THIGHS].mean(0))[[3, 4, 6, 8, 11, 12, 13, 15, 17, 18, 19, 21, 22, 23, 26, 27, *m.FEET]]
        self._bones = torch.tensor(rest.reshape(len(rest), -1).T, dtype=torch.float32)
        self._parents = torch.tensor([JOINTS.index(parents[joint]) for joint in JOINTS[1:]])

    def __call__(self, outputs: Tensor, truth: Lessons) -> Tensor:
        """In the order of WEIGHTS."""
        said = {name: outputs[..., part] for name, part in PARTS.items()}
        columns = said["turns"].unflatten(-1, (-1, 3, 2))
        turns, up, true_up = from_columns(columns), unit(said["up"]), truth.axes[:, :, 1]
        joints, true_joints = (each.transpose(2, 3).flatten(3) @ self._bones for each in (turns, truth.turns))
        local, true_local = (
            product(each.index_select(2, self._parents).mT, each[:, :, 1:, :, :2]) for each in (turns, truth.turns)
        )
        off, rate = product(truth.axes, joints - true_joints), truth.rate[:, 1:, None, None]
        speeds, slip = off.diff(dim=1) * rate, said["velocity"] - truth.velocity
        feet = speeds[..., -4:] + product(truth.axes, slip[..., None])[:, :-1]
        place, states = (
            said["place"] - truth.place,
            functional.binary_cross_entropy_with_logits(said["states"], truth.states, reduction="none"),
        )
        errors = torch.stack([_length(joints - true_joints, 2).mean(-1), _length(up - true_up), _length(slip)], -1)
        terms = {
            "joints": errors[..., 0],
            "heights": ((joints * up[..., None]).sum(2) - (true_joints * true_up[..., None]).sum(2)).abs(),
            "turns": (columns - truth.turns[..., :2]).abs(),
            "local": (local - true_local).abs(),
            "speeds": _length(speeds, 2),
            "jerks": _length(speeds.diff(dim=1), 2),
            "feet": _length(feet, 2),
            "up": errors[..., 1],
            "velocity": errors[..., 2],
            "place": place.abs() * truth.seen[..., None],
            "nearing": (place.diff(dim=1) * rate[..., 0]).abs() * (truth.seen[:, 1:] * truth.seen[:, :-1])[..., None],
            "contacts": states[..., :4],
            "levels": states[..., 4:],
            "lens": (said["lens"][..., 0] - truth.lens).abs(),
            "misses": _surprise(said["misses"], truth.misses) * truth.seen[..., None],
            "doubts": _surprise(said["doubts"], errors.detach()),
        }
        return torch.stack([_mean(terms[name], truth.weight) for name in WEIGHTS])


def _length(vectors: Tensor, axis: int = -1) -> Tensor:
    return (vectors.square().sum(axis) + 1e-8).sqrt()


def _surprise(logarithm: Tensor, error: Tensor) -> Tensor:
    """It is least when the logarithm is that of the mean error."""
    return (error + 0.002) * (-logarithm.clamp(min=-7)).exp() + logarithm.clamp(min=-7)


def _mean(term: Tensor, weight: Tensor) -> Tensor:
    rows = term.shape[1]
    weight = weight[:, :rows].minimum(weight[:, -rows:])
    return (term.reshape(*weight.shape, -1).mean(-1) * weight).sum() / (weight.sum() + 1e-6)
