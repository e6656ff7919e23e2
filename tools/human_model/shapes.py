"""The adult shapes: one body for each corner of the main settings, and a pair of moves for each local shape."""

from collections.abc import Iterator
from itertools import product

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
    """For each of LOCAL, the moves at -1 and at 1."""
    for name, end in product(LOCAL.values(), ("decr", "incr")):
        yield (
            source.target(f"{name}-{end}")
            if "{}" not in name
            else sum(source.target(f"{name.format(side)}-{end}") for side in "lr")
        )
