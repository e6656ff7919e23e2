"""A human's settings: their ranges, their averages, and the population that a seed draws from."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from statistics import NormalDist

from ...errors import refusal
from ...options import BODY

RANGES = {name: BODY[name].limits or (0, 1) for name in ("height", "weight", "sex", "age", "muscle")}
BMI_RANGE = (15, 50)  # Weight over height squared.
_UNITS = {"height": " m", "weight": " kg", "age": " years"}

AVERAGE_AGE, AVERAGE_BMI = 35, 24.0
WOMAN, MAN = 1.63, 1.76  # Average heights.
HEIGHT_SPREAD, BMI_SPREAD, MUSCLE_SPREAD = 0.068, 0.16, 0.16  # Standard deviations; that of the BMI is a share of it.
# Each local shape runs from -1 to 1. These are their standard deviations among people of one height and weight.
BODY_SHAPES = {
    **dict.fromkeys(("upper_arm_length", "forearm_length", "thigh_length", "shin_length", "torso_length"), 0.2),
    **dict.fromkeys(("neck_length", "shoulder_width", "torso_width", "torso_depth", "hip_width"), 0.2),
    **dict.fromkeys(("neck_girth", "chest_girth", "waist_girth", "hip_girth", "buttocks"), 0.25),
    **dict.fromkeys(("upper_arm_girth", "forearm_girth", "thigh_girth", "calf_girth"), 0.3),
    **dict.fromkeys(("belly", "hand_size", "foot_size", "head_width", "head_height"), 0.15),
}
FACE_SHAPES = {
    **dict.fromkeys(("face_fullness", "face_age", "double_chin", "cheekbones"), 0.25),
    **dict.fromkeys(("chin_width", "chin_height", "chin_depth", "mouth_width", "mouth_height"), 0.25),
    **dict.fromkeys(("nose_width", "nose_height", "nose_depth"), 0.3),
}
LOCAL_SHAPES = BODY_SHAPES | FACE_SHAPES


@dataclass(frozen=True)
class Physique:
    """All that decides a human's shape. Make one with `physique`, which fills in and checks the values."""

    height: float  # In metres.
    weight: float  # In kilograms.
    sex: float  # 0 is female and 1 is male.
    age: float  # In years.
    muscle: float
    local: Mapping[str, float] = field(default_factory=dict)  # Some of LOCAL_SHAPES. They keep the height and weight.

    @property
    def bmi(self) -> float:
        return self.weight / self.height**2


def weight_range(height: float) -> tuple[int, int]:
    """The weights that an adult of this height can be given."""
    lightest, heaviest = RANGES["weight"]
    low, high = (bmi * height**2 for bmi in BMI_RANGE)
    return math.floor(max(low, lightest)), math.ceil(min(high, heaviest))


def physique(
    height: float | None = None,
    weight: float | None = None,
    sex: float | None = None,
    age: float | None = None,
    muscle: float | None = None,
    seed: int | None = None,
    local: Mapping[str, float] | None = None,
) -> Physique:
    """What is not given suits what is. It is average, or with a seed it is drawn at random."""
    _check({"height": height, "weight": weight, "sex": sex, "age": age, "muscle": muscle}, local or {})

    def chance(name: str) -> float:
        """Each setting has its own draw, so that giving one leaves the others as they were."""
        return 0.5 if seed is None else Random(f"{seed} {name}").uniform(0.005, 0.995)

    def deviation(name: str) -> float:
        return NormalDist().inv_cdf(chance(name))

    if sex is None:
        odds = 0 if height is None else (height - (WOMAN + MAN) / 2) * (MAN - WOMAN) / HEIGHT_SPREAD**2
        sex = 0.5 if seed is None else float(chance("sex") < 1 / (1 + math.exp(-odds)))
    if age is None:
        age = AVERAGE_AGE if seed is None else 18 + 64 * chance("age") ** 1.4
    if muscle is None:
        muscle = _within(0.5 + MUSCLE_SPREAD * deviation("muscle") - 0.004 * (age - AVERAGE_AGE), 0, 1)
    bmi = AVERAGE_BMI * (1 + 0.003 * (min(age, 60) - AVERAGE_AGE))
    if height is None:
        height = WOMAN + sex * (MAN - WOMAN) - 0.001 * max(age - 45, 0)
        if weight is not None:  # Heavier people are taller, on the whole.
            height *= (weight / bmi / height**2) ** 0.1
        height += HEIGHT_SPREAD * deviation("height")
        if weight is not None:
            height = _within(height, math.sqrt(weight / BMI_RANGE[1]), math.sqrt(weight / BMI_RANGE[0]))
    lightest, heaviest = weight_range(height)
    if weight is None:
        weight = _within(bmi * math.exp(BMI_SPREAD * deviation("weight")) * height**2, lightest, heaviest)
    elif not lightest <= weight <= heaviest:
        raise refusal(
            "For an adult of {:g} m, {--weight} must be from {} to {} kg, not {:g}.", height, lightest, heaviest, weight
        )
    drawn = {} if seed is None else {name: spread * deviation(name) for name, spread in LOCAL_SHAPES.items()}
    return Physique(height, weight, sex, age, muscle, drawn | dict(local or {}))


def _check(given: dict[str, float | None], local: Mapping[str, float]) -> None:
    for name, value in given.items():
        low, high = RANGES[name]
        if value is not None and not low <= value <= high:
            raise refusal("{:option} must be from {} to {}{}, not {:g}.", name, low, high, _UNITS.get(name, ""), value)
    for name, value in local.items():
        if name not in LOCAL_SHAPES:
            raise refusal('The human has no shape called "{}". It has {}.', name, ", ".join(LOCAL_SHAPES))
        if not -1 <= value <= 1:
            raise refusal("The shape {} must be from -1 to 1, not {:g}.", name, value)


def _within(value: float, low: float, high: float) -> float:
    return min(max(value, low), high)
