"""The human as a linear model, for fitting its shape to a picture."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from ...motion.rotations import Array
from . import physique as population
from . import shape
from .data import topology
from .human import at_rest, gains
from .physique import BMI_RANGE, BODY_SHAPES, LOCAL_SHAPES, RANGES, Physique, weight_range

_MAIN = ("height", "bmi", "sex", "age", "muscle")


@dataclass(frozen=True, eq=False)
class ShapeBasis:
    """Near `values`, the human with the soma skeleton has `vertices + tensordot(new - values, vertex_slopes, 1)`.

    Each value changes only itself: a longer thigh leaves height and BMI as they were.
    """

    around: Physique
    labels: tuple[str, ...]  # height, bmi, sex, age, muscle, and then local shapes.
    values: Array  # [labels]
    vertices: Array  # [vertices, 3]
    joints: Array  # [77, 3]
    vertex_slopes: Array  # [labels, vertices, 3]
    joint_slopes: Array  # [labels, 77, 3]

    @property
    def bounds(self) -> Array:
        """[2, labels]"""
        return np.array([(RANGES | {"bmi": BMI_RANGE}).get(label, (-1, 1)) for label in self.labels], float).T

    @property
    def prior(self) -> tuple[Array, Array]:
        """The mean and the covariance of the values among adults."""
        mean, gap = np.zeros(len(self.labels)), population.MAN - population.WOMAN
        mean[:5] = population.WOMAN + gap / 2, population.AVERAGE_BMI + 0.5, 0.5, 43, 0.47
        bmi = population.BMI_SPREAD * population.AVERAGE_BMI
        spreads = population.HEIGHT_SPREAD, bmi, 0.5, 18, population.MUSCLE_SPREAD
        causes = np.diag([*spreads, *(LOCAL_SHAPES[label] for label in self.labels[5:])])
        causes[0, 2], causes[1, 3], causes[4, 3] = gap / 2, 1, -0.07  # Men are taller; the old are heavier and weaker.
        return mean, causes @ causes.T

    def physique(self, values: Array) -> Physique:
        """The physique with these values, brought within bounds."""
        height, bmi, sex, age, muscle, *local = np.clip(values, *self.bounds).tolist()
        weight = float(np.clip(bmi * height**2, *weight_range(height)))
        return Physique(
            height, weight, sex, age, muscle, {**self.around.local, **dict(zip(self.labels[5:], local, strict=True))}
        )


def shape_basis(around: Physique, detail: str = "full", local: Collection[str] = BODY_SHAPES) -> ShapeBasis:
    """Make it again around a fit's result, if that lies far from here."""
    blend, points = shape.solve(around, gains("soma"))
    own = {"sex": around.sex, "age": around.age, "muscle": around.muscle}

    def nudged(name: str, step: float) -> Array:
        if name in ("stature", "fat"):
            return replace(blend, **{name: getattr(blend, name) + step}).shares()
        change = (
            {name: own[name] + step}
            if name in own
            else {"local": {**around.local, name: around.local.get(name, 0) + step}}
        )
        return replace(blend, physique=replace(around, **change)).shares()

    # Wide steps, because a shape goes one way above zero and another way below it.
    steps = {"stature": 0.1, "fat": 0.2, "sex": 0.1, "age": 5, "muscle": 0.1} | dict.fromkeys(local, 0.2)
    moves = shape.moves(np.array([nudged(name, step) - nudged(name, -step) for name, step in steps.items()]) / 2)

    def sizes(points: Array) -> Array:
        height, weight = shape.measure(points) * gains("soma")
        return np.array([height, weight / height**2])

    # What each move does to the values. Its inverse gives the moves that change one value alone.
    effects = np.diag(list(steps.values()))
    effects[:, :2] = 10 * (np.array([sizes(points + 0.1 * move) for move in moves]) - sizes(points))
    slopes = np.tensordot(np.linalg.inv(effects).astype(np.float32), moves, 1)
    vertices, joints, _ = at_rest(np.concatenate([points[None], slopes]), "soma", shape.crown_and_sole(points)[1])
    vertices = vertices[:, topology(detail).in_full]
    values = np.array([around.height, around.bmi, *own.values(), *(around.local.get(name, 0) for name in local)])
    return ShapeBasis(around, (*_MAIN, *local), values, vertices[0], joints[0], vertices[1:], joints[1:])
