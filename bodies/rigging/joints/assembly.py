"""Finishes a sketch: the limbs in the flesh, the trunk between them, and both sides alike where the mesh's are."""

from dataclasses import replace

import numpy as np

from ....motion.rotations import Array, unit
from ....retarget.rig import UP
from .extras import holds_something
from .layout import BodyJoints
from .limbs import GUESSED, SURE, FoundLimb, arm_of, hidden_arm, hidden_leg, leg_of
from .orientation import SYMMETRIC
from .sketch import SIGNS, Sketch, neck_of, side_of
from .surface import MeshSurface
from .volume import Volume

_MIRROR = np.array([-1, 1, 1])
_ALIKE = 0.025  # Two limbs whose joints are this near each other's mirror image are made the same.
_UNEVEN = 1.12  # No limb is so much longer than its twin.
_SPINE = {"hips": 0.1, "spine.1": 0.3, "spine.2": 0.52, "spine.3": 0.74}  # From the hip joints to the shoulders.
_HEAD_RISE = (0.08, 0.11, 0.15)  # The head's joint over the shoulders, in their height: least, usual and most.
_BOX_OVER_ARMS = 0.15
_COLLAR = 0.3  # Of the way from the spine to the shoulder.


def assembled(volume: Volume, detailed: MeshSurface, sketch: Sketch) -> BodyJoints:
    """In the volume's space. `detailed` is the mesh there, with all its triangles."""
    arms, legs = [], []
    for side, sign in SIGNS.items():
        upper, lower = sketch.arms[side], sketch.legs[side]
        arms.append(
            hidden_arm(volume, upper, sign) if sketch.has_hidden_arms else arm_of(volume, detailed, upper, sign)
        )
        legs.append(hidden_leg(volume, lower) if sketch.has_hidden_legs else leg_of(volume, lower))
        if holds_something(volume, upper):  # It is one surface with the hand, and has made the arm look longer.
            arms[-1].confidence["hand"] = GUESSED
    arms, legs = _paired(volume, arms), _paired(volume, legs)
    shoulders = np.mean([arm.heads["upper_arm"] for arm in arms], 0)
    confidence: dict[str, float] = {}
    heads, tips = _trunk(volume, np.mean([leg.heads["thigh"] for leg in legs], 0), shoulders)
    for side, arm, leg in zip(SIGNS, arms, legs, strict=True):
        inner = (shoulders + heads["neck.1"]) / 2
        heads[f"{side}.shoulder"] = inner + _COLLAR * (arm.heads["upper_arm"] - shoulders)
        for limb in (arm, leg):
            heads |= {f"{side}.{part}": place for part, place in limb.heads.items()}
            tips |= {f"{side}.{part}": place for part, place in limb.tips.items()}
            confidence |= {f"{side}.{part}": value for part, value in limb.confidence.items()}
    for role, depth in zip(heads, volume.depth(np.array([*heads.values()])), strict=True):
        confidence[role] = confidence.get(role, SURE) if depth or role.count(".") > 1 else GUESSED
    axes = np.eye(3)
    if volume.upright.symmetry < SYMMETRIC:
        across = heads["left.thigh"] + heads["left.upper_arm"] - heads["right.thigh"] - heads["right.upper_arm"]
        left = unit(across * (1, 0, 1))
        axes = np.c_[left, UP, np.cross(left, UP)]
    return BodyJoints(axes, heads, tips, {side: arm.palm for side, arm in zip(SIGNS, arms, strict=True)}, confidence)


def in_mesh_space(volume: Volume, joints: BodyJoints) -> BodyJoints:
    axes = volume.upright.axes
    heads, tips = ({role: volume.to_mesh(each[role]) for role in each} for each in (joints.heads, joints.tips))
    palms = {side: axes @ palm for side, palm in joints.palms.items()}
    return replace(joints, axes=axes @ joints.axes, heads=heads, tips=tips, palms=palms)


def _trunk(volume: Volume, hips: Array, shoulders: Array) -> tuple[dict[str, Array], dict[str, Array]]:
    heads, shoulders = {}, shoulders + _chest_above(volume, shoulders[1]) * UP
    for role, share in _SPINE.items():  # A pack or a belly must not draw the spine far from the straight line.
        straight = hips + share * (shoulders - hips)
        heads[role] = straight + 0.5 * (volume.behind(straight, straight[2]) - straight).clip(-0.03, 0.03)
    lowest, usual, highest = shoulders[1] * (1 + np.array(_HEAD_RISE))
    narrowest = neck_of(volume, shoulders[1] * 1.04, highest)
    height = np.clip((narrowest + 0.01 + usual) / 2, lowest, min(highest, 0.97))
    neck = volume.behind(np.array([shoulders[0], min(narrowest, height - 0.015)]), shoulders[2])
    neck[2] = shoulders[2] + 0.85 * np.clip(neck[2] - shoulders[2], -0.02, 0.06)
    heads["head"] = np.array([neck[0], height, neck[2]])
    heads["neck.1"] = shoulders + 0.45 * (heads["head"] - shoulders)
    ys = np.arange(height, 1, volume.voxels.size)
    top = ys[volume.thickness(neck[0], ys) > 0].max(initial=height + 0.02)
    return heads, {"head": np.array([neck[0], top, neck[2]])}


def _chest_above(volume: Volume, shoulders: float) -> float:
    """How far a box of a trunk goes on above its low arms, if it has a thin neck. For any other body, this is 0."""
    highest = shoulders * (1 + _HEAD_RISE[2])
    neck = neck_of(volume, highest, 0.9)
    sides = side_of(volume, 1, np.linspace(highest, neck, 12))
    is_box = neck > highest + _BOX_OVER_ARMS and np.ptp(sides[3:8]) < 0.05 * sides[3]
    return neck / (1 + _HEAD_RISE[1]) - shoulders if is_box and 0 < sides[-1] < 0.4 * sides[3] else 0


def _paired(volume: Volume, limbs: list[FoundLimb]) -> list[FoundLimb]:
    """Average two limbs that nearly mirror each other. If a prop has misled one, the other's image replaces it."""
    left, right = limbs[0], _mirrored(limbs[1])
    main = list(left.heads)[:3]
    apart = max(np.linalg.norm(left.heads[part] - right.heads[part]) for part in main)
    best = max(left, right, key=lambda limb: len(limb.heads) + np.mean([limb.confidence[part] for part in main]))
    if apart < _ALIKE and left.palm @ right.palm > 0.7 and left.heads.keys() == right.heads.keys():
        heads = {part: (place + right.heads[part]) / 2 for part, place in left.heads.items()}
        tips = {part: (place + right.tips[part]) / 2 for part, place in left.tips.items()}
        mean = replace(best, heads=heads, tips=tips, palm=unit(left.palm + right.palm))
        best = mean if _fits_both_sides(volume, mean) else best
    shorter, longer = sorted((left, right), key=_length)
    if _length(longer) > _UNEVEN * _length(shorter):  # A shield or a weapon was taken for part of the limb.
        if volume.depth(_points_of(shorter) * _MIRROR).all() and volume.depth(_points_of(shorter)).all():
            return [shorter, _mirrored(shorter)]
        return [replace(limb, confidence=limb.confidence | dict.fromkeys(main[1:], GUESSED)) for limb in limbs]
    return [best, _mirrored(best)] if _fits_both_sides(volume, best) else limbs


def _length(limb: FoundLimb) -> float:
    return float(np.linalg.norm(np.diff([*limb.heads.values()][:3], axis=0), axis=1).sum())


def _points_of(limb: FoundLimb) -> Array:
    start, middle, end = [*limb.heads.values()][:3]
    return np.concatenate([np.linspace(start, middle, 8), np.linspace(middle, end, 8)])


def _fits_both_sides(volume: Volume, limb: FoundLimb) -> bool:
    points = np.concatenate([_points_of(limb), [*limb.heads.values()]])
    own, other = volume.depth(points), volume.depth(points * _MIRROR)
    return bool((np.minimum(own, other) >= 0.6 * np.maximum(own, other) - volume.voxels.size / 2).mean() > 0.9)


def _mirrored(limb: FoundLimb) -> FoundLimb:
    heads, tips = ({part: place * _MIRROR for part, place in each.items()} for each in (limb.heads, limb.tips))
    return replace(limb, heads=heads, tips=tips, palm=limb.palm * _MIRROR)
