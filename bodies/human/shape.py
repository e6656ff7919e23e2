"""Blends MakeHuman's shapes into a body of the height and weight that are asked for.

A shape is [3, points]: the full mesh's vertices, then the heads and tails of each skeleton's bones.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from ...motion.rotations import Array
from .data import stored, topology
from .physique import RANGES, Physique

DENSITY = 980  # Kilograms in a cubic metre, as Anny has it.


@dataclass(frozen=True)
class Blend:
    """A physique in MakeHuman's terms. Its `stature` and `fat` are found by measuring the result."""

    physique: Physique
    stature: float  # 0 and 1 are MakeHuman's shortest and tallest.
    fat: float  # 0 and 1 are its lightest and heaviest. Beyond those, local shapes take over.

    def sliders(self) -> dict[str, float]:
        """MakeHuman's five main settings, from 0 to 1."""
        physique, (youngest, oldest) = self.physique, RANGES["age"]
        age, weight = (physique.age - youngest) / (oldest - youngest), min(max(self.fat, 0), 1)
        return {"sex": physique.sex, "age": age, "muscle": physique.muscle, "weight": weight, "height": self.stature}

    def targets(self) -> dict[str, float]:
        """Its local settings, by the names of their files. 0 changes nothing."""
        layout, beyond = stored()[0], self.fat - self.sliders()["weight"]
        mix = layout["heavier" if beyond > 0 else "thinner"]
        targets = {target: beyond * mix.get(target, 0) for target in layout["targets"]}
        for name, value in self.physique.local.items():
            targets[layout["local"][name]] += value
        return targets

    def shares(self) -> Array:
        """How much it has of each stored shape."""
        sliders, corners = self.sliders(), np.ones(1)
        for name, levels in (("sex", 2), ("age", 2), ("muscle", 3), ("weight", 3), ("height", 2)):
            place, shares = sliders[name] * (levels - 1), np.zeros(levels)
            below = min(max(int(place), 0), levels - 2)
            shares[below : below + 2] = below + 1 - place, place - below
            corners = np.outer(corners, shares).ravel()
        local = np.outer(list(self.targets().values()), (-1, 1)).clip(0)
        return np.concatenate([corners, local.ravel()]).astype(np.float32)


@cache
def _shapes() -> Array:
    layout, tensors = stored()
    shapes = np.concatenate([tensors["corners"], tensors["local"]], dtype=np.float32)
    shapes *= layout["step"]
    return shapes.reshape(len(shapes), -1)


def moves(shares: Array) -> Array:
    """[..., 3, points] for shares [..., stored shapes]."""
    return (shares @ _shapes()).reshape(*shares.shape[:-1], 3, -1)


def points(blend: Blend) -> Array:
    return stored()[1]["mean"] + moves(blend.shares())


@cache
def _skin() -> tuple[int, Array]:
    """How many vertices the skin has, which come first, and its quads [4, quads]. It is closed."""
    mesh = topology()
    is_skin = mesh.region("suit", "head", "hands", "feet", "sockets", "mouth")
    return int(is_skin.sum()), mesh.faces[is_skin[mesh.faces].all(1)].T.copy()


def crown_and_sole(shape: Array) -> tuple[int, int]:
    """The highest and the lowest vertex."""
    levels = shape[1, : _skin()[0]]
    return int(levels.argmax()), int(levels.argmin())


def measure(shape: Array) -> Array:
    """Height and weight."""
    count, quads = _skin()
    a, b, c, d = (shape.take(corner, 1) for corner in quads)
    across, along = c - a, d - b
    volume = ((a[2] + b[2] + c[2] + d[2]) * (across[0] * along[1] - across[1] * along[0])).sum(dtype=float) / 8
    return np.array([np.ptp(shape[1, :count]), DENSITY * volume])


def solve(physique: Physique, gains: ArrayLike = 1.0) -> tuple[Blend, Array]:
    """Find the blend whose height and weight are right once they are multiplied by `gains`, and give its shape.

    This is Broyden's method, on the logarithms of height and BMI.
    """

    def missed(values: Array) -> tuple[Array, Array]:
        shape = points(Blend(physique, *values))
        height, weight = measure(shape) * gains
        return np.log([height / physique.height, weight / height**2 / physique.bmi]), shape

    values = np.array([0.4 + (physique.height - 1.7) / 1.1, 0.5 + (physique.bmi - 21) / 4.5])
    slopes = np.array([[0.6, 0], [0, 0.17]])
    miss, shape = missed(values)
    for _ in range(30):
        if (np.abs(miss) < (1e-4, 5e-4)).all():
            break
        step = -np.linalg.solve(slopes, miss).clip(-1, 1)
        values, before = values + step, miss
        miss, shape = missed(values)
        slopes += np.outer(miss - before - slopes @ step, step) / (step @ step)
    return Blend(physique, *values.tolist()), shape
