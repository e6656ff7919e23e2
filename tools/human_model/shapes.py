"""The adult shapes: one body for each corner of the main settings, and a pair of moves for each local shape."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from .makehuman import Array, MakeHuman

# MakeHuman's targets, without -decr or -incr. {} is each side.
LOCAL = {
    "upper_arm_length": "arms/measure-upperarm-length",
    "forearm_length": "arms/measure-lowerarm-length",
    "thigh_length": "legs/measure-upperleg-height",
    "shin_length": "legs/measure-lowerleg-height",
    "torso_length": "torso/measure-napetowaist-dist",
    "neck_length": "neck/measure-neck-height",
    "shoulder_width": "torso/measure-shoulder-dist",
    "torso_width": "torso/torso-scale-horiz",
    "torso_depth": "torso/torso-scale-depth",
    "hip_width": "hip/hip-scale-horiz",
    "neck_girth": "neck/measure-neck-circ",
    "chest_girth": "torso/measure-bust-circ",
    "waist_girth": "torso/measure-waist-circ",
    "hip_girth": "torso/measure-hips-circ",
    "belly": "stomach/stomach-pregnant",
    "buttocks": "buttocks/buttocks-volume",
    "upper_arm_girth": "arms/{}-upperarm-fat",
    "forearm_girth": "arms/{}-lowerarm-fat",
    "thigh_girth": "legs/{}-upperleg-fat",
    "calf_girth": "legs/{}-lowerleg-fat",
    "hand_size": "hands/{}-hand-scale",
    "foot_size": "feet/{}-foot-scale",
    "head_width": "head/head-scale-horiz",
    "head_height": "head/head-scale-vert",
    "face_fullness": "head/head-fat",
    "face_age": "head/head-age",
    "double_chin": "neck/neck-double",
    "chin_width": "chin/chin-width",
    "chin_height": "chin/chin-height",
    "chin_depth": "chin/chin-prominent",
    "cheekbones": "cheek/{}-cheek-bones",
    "nose_width": "nose/nose-scale-horiz",
    "nose_height": "nose/nose-scale-vert",
    "nose_depth": "nose/nose-scale-depth",
    "mouth_width": "mouth/mouth-scale-horiz",
    "mouth_height": "mouth/mouth-scale-vert",
}
# MakeHuman's own bodies have a BMI of about 17 to 25. These mixes go on from there. They were fitted to a
# smooth layer of flesh, because any one target turns lumpy when it is overdriven.
THINNER = {
    "arms/{}-lowerarm-scale-depth": 0.21,
    "arms/{}-upperarm-fat": 0.31,
    "arms/measure-upperarm-circ": 0.17,
    "hip/hip-scale-horiz": 0.15,
    "hip/hip-scale-depth": 0.2,
    "legs/{}-upperleg-fat": 0.08,
    "legs/{}-upperleg-scale-depth": 0.11,
    "legs/{}-upperleg-scale-horiz": 0.1,
    "legs/{}-lowerleg-scale-depth": 0.2,
    "legs/{}-lowerleg-scale-horiz": 0.25,
    "legs/measure-knee-circ": 0.3,
    "legs/measure-thigh-circ": 0.2,
    "torso/torso-muscle-pectoral": 0.25,
    "torso/torso-scale-horiz": 0.15,
    "torso/torso-scale-depth": 0.27,
    "torso/measure-underbust-circ": 0.3,
    "torso/measure-hips-circ": 0.35,
    "torso/measure-waist-circ": 0.1,
    "torso/measure-bust-circ": 0.1,
}
HEAVIER = {
    "arms/{}-upperarm-fat": 0.36,
    "arms/{}-lowerarm-fat": 0.16,
    "hip/hip-scale-horiz": 0.17,
    "hip/hip-scale-depth": 0.28,
    "hip/hip-scale-vert": 0.09,
    "legs/{}-upperleg-scale-horiz": 0.14,
    "legs/{}-upperleg-scale-depth": 0.12,
    "legs/{}-upperleg-fat": 0.1,
    "legs/{}-upperleg-muscle": 0.04,
    "legs/{}-lowerleg-scale-depth": 0.16,
    "legs/{}-lowerleg-scale-horiz": 0.23,
    "legs/measure-knee-circ": 0.27,
    "stomach/stomach-pregnant": 0.07,
    "torso/torso-muscle-pectoral": 0.06,
    "torso/torso-scale-horiz": 0.17,
    "torso/torso-scale-depth": 0.14,
    "torso/measure-underbust-circ": 0.2,
    "torso/measure-hips-circ": 0.1,
    "torso/measure-waist-circ": 0.45,
    "torso/measure-bust-circ": 0.12,
    "neck/measure-neck-circ": 0.16,
    "neck/neck-double": 0.16,
    "head/head-fat": 0.15,
}
TARGETS = sorted({*LOCAL.values(), *THINNER, *HEAVIER})


def corners(source: MakeHuman) -> Iterator[Array]:
    """The moves for [2 sexes, 2 ages, 3 muscles, 3 weights, 2 heights]. Anny's other settings are at their defaults."""
    levels = ("min", "average", "max")
    for sex, age in product(("female", "male"), ("young", "old")):
        ancestry = (
            sum(source.target(f"macrodetails/{each}-{sex}-{age}") for each in ("african", "asian", "caucasian")) / 3
        )
        for muscle, weight in product(levels, levels):
            kind = f"{sex}-{age}-{muscle}muscle-{weight}weight"
            body = ancestry + source.target(f"macrodetails/universal-{kind}")
            for each in ("ideal", "uncommon"):
                body += source.target(f"macrodetails/proportions/{kind}-{each}proportions") / 2
            for height in ("min", "max"):
                yield body + source.target(f"macrodetails/height/{kind}-{height}height")


def local_moves(source: MakeHuman) -> Iterator[Array]:
    """Each of TARGETS at -1 and at 1."""
    for target, end in product(TARGETS, ("decr", "incr")):
        yield np.sum([source.target(f"{name}-{end}") for name in {target.format(side) for side in "lr"}], 0)
