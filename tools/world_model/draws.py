"""Random values and small geometry on PyTorch's default device."""

import math

import torch
from torch import Tensor

from ...bodies.capture.world.features import cross, unit


def uniform(low: float, high: float, *shape: int) -> Tensor:
    return low + (high - low) * torch.rand(shape)


def log_uniform(low: float, high: float, *shape: int) -> Tensor:
    return uniform(math.log(low), math.log(high), *shape).exp()


def chance(share: float, *shape: int) -> Tensor:
    return torch.rand(shape) < share


def wander(count: int, rows: int, channels: int, reach: float) -> Tensor:
    """[count, rows, channels]: noise with a deviation of 1 that changes over about `reach` rows."""
    knots = torch.arange(-2 * reach, rows + 2 * reach, reach)
    kernel = unit((-(((torch.arange(rows)[:, None] - knots) / reach) ** 2) / 2).exp())
    return kernel @ torch.randn(count, len(knots), channels)


def spell(count: int, rows: int, share: float, longest: float) -> Tensor:
    """[count, rows], bool: one stretch of rows in this share of the shots."""
    away = (torch.arange(rows) - uniform(0, rows, count, 1)).abs()
    return (away < log_uniform(1, longest, count, 1) / 2) & chance(share, count, 1)


def from_columns(columns: Tensor) -> Tensor:
    """Rotations from [..., 3, 2]. The first column keeps its direction."""
    x = unit(columns[..., 0])
    z = unit(cross(torch, x, columns[..., 1]))
    return torch.stack([x, cross(torch, z, x), z], -1)


def from_vectors(vectors: Tensor) -> Tensor:
    angles = vectors.norm(dim=-1)[..., None, None]
    skew = cross(torch, torch.eye(3), unit(vectors)[..., None, :])
    return torch.eye(3) + angles.sin() * skew + (1 - angles.cos()) * product(skew, skew)


def product(first: Tensor, second: Tensor) -> Tensor:
    """A batched matrix product is slow for matrices this small."""
    return (first[..., None] * second[..., None, :, :]).sum(-2)


def turned(rotations: Tensor, vectors: Tensor) -> Tensor:
    return (rotations * vectors[..., None, :]).sum(-1)
