"""The optimiser that trains our networks' matrices."""

import math

import torch
from torch import Tensor, nn


class Muon:
    """Momentum, made orthogonal by Newton-Schulz steps, for the blocks' matrices. Equal shapes go together."""

    def __init__(self, matrices: list[nn.Parameter], rate: Tensor, decay: float) -> None:
        self.groups = [[m for m in matrices if m.shape == shape] for shape in dict.fromkeys(m.shape for m in matrices)]
        self.momenta = [torch.zeros_like(torch.stack([m.data for m in group])) for group in self.groups]
        self.rate, self.decay = rate, decay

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
            torch._foreach_sub_(weights, (self.rate * (self.decay * torch.stack(weights) + change)).unbind())
