"""Finds which way is up, since the networks answer in the camera's axes, and puts people on one floor.

Photographers hold a camera level from side to side, but often point it down or up. So only the pitch is estimated, and
a sideways lean is kept as part of the pose. A pitch is in degrees, and positive looks down.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...motion.rotations import Array, about, unit
from ...motion.splicing import UP
from ..person import Body
from .landmarks import ramp

_PITCHES = np.arange(-45, 90.1, 0.25)
_MOST_SLIDE = 0.04  # As a share of a person's distance. Their size changes by the same share.
_NEARLY_DOWN = 0.12  # m. A person higher above the floor than this is jumping, or standing on something.
_LOWEST_EYE = 0.4  # m. With the camera lower than this, the floor gives no clue to distance.
_STEEPEST_OVER_LYING = 65  # Degrees. From a steeper angle, lying down looks like a headstand.
_SAME_SIZE = 0.01  # A draft's body this close to its own size keeps it, and is moved instead.
_SIZES = 0.45, 1.2  # Of a draft's body that represents a child or a tall person.
_ADULTS, _CHILD = (1.52, 1.95), 1.2  # m. The floor is a rough clue, so a human above a child's height is a usual adult.
_TODDLER = 0.9  # m. A floor that would make a human shorter than this is more likely a roof or a stage.


@dataclass(frozen=True, eq=False)
class PitchEvidence:
    """What each frame of a body, seen by a level camera, says about the true pitch. All are [frames]."""

    pitch: Array
    standing: Array  # From 0 to 1: how surely the person stands in balance.

    @classmethod
    def of(cls, body: Body) -> "PitchEvidence":
        """Two clues must agree: the line from the feet to the centre of mass, and the direction of the soles."""
        clip, sides = body.clip, body.sides
        shoulders, elbows, _, hips, knees, ankles, toes = np.moveaxis(_limbs(body), 2, 0)
        weight = (0.36 * shoulders + 0.08 * elbows + 0.36 * hips + 0.14 * knees + 0.06 * ankles).mean(1)
        feet = 0.6 * ankles + 0.4 * toes
        normals = clip.world_rotations[:, [clip.skeleton.parents[side.toe or 0] for side in sides]][..., 1]
        # A foot that is well above the other bears no weight.
        heights = np.einsum("fsi,fi->fs", feet, unit(weight - feet.mean(1)))
        bearing = ramp(heights - heights.min(1, keepdims=True), 0.3, 0.15)[..., None]
        support = (bearing * feet).sum(1) / bearing.sum(1)
        balance, soles = unit(weight - support), _pitch(normals)
        upright = _pitch(balance)
        # Of two feet that bear weight, one may have its heel up, so the one that agrees better counts.
        gaps = np.where(bearing[..., 0] > 0.5, soles, soles[:, ::-1]) - upright[:, None]
        gap = np.median([0 * upright, *gaps.T], axis=0)

        slack = 22 if body.is_draft else 13  # The draft sees feet poorly.
        on_feet = ramp(np.degrees(np.arcsin(np.abs(balance[:, 0]))), 42, 27)
        on_feet *= ramp(upright, -42, -27) * ramp(upright, 85, 72) * ramp(np.abs(gap), 2.8 * slack, 2 * slack)
        # With both knees well bent, the person may be sitting or in the air, and need not be in balance.
        straight = (unit(hips - knees) * unit(knees - ankles)).sum(-1).max(1)
        allowed = np.interp(straight, [0.35, 0.7], [7, slack])
        agreed = ramp(np.abs(gap), 1.6 * allowed, allowed)
        # Leaning, kneeling or jumping: tilt the camera no further than both clues and the trunk suggest.
        trunk = _pitch((shoulders - hips).mean(1))
        least = np.median([0 * gap, 0 * gap, upright, upright + gap, trunk], axis=0)
        # Sitting: the trunk is upright and the soles are flat, but the weight is behind them.
        sitting = ramp(np.abs(trunk - upright - gap), 20, 10) * (1 - agreed)
        pitch = agreed * upright + sitting * (trunk + upright + gap) / 2 + (1 - agreed - sitting) * least
        return cls(on_feet * pitch, on_feet * agreed)


def _limbs(body: Body) -> Array:
    """[frames, 2, 7, 3]"""
    return body.clip.positions[:, [list(vars(side).values()) for side in body.sides]]


def _pitch(up: Array) -> Array:
    return np.degrees(np.arctan2(up[..., 2], up[..., 1]))


def levelling(pitch: float | Array) -> Array:
    """From the axes of a camera with this pitch to the world's. Its middle row is up, as the camera sees it."""
    return about([1.0, 0, 0], -np.radians(pitch))


def pitch_of(bodies: Sequence[Body]) -> float:
    """For people in one picture, seen by a camera at the origin that looks along -Z."""
    ups, costs, floors = levelling(_PITCHES)[:, 1], (_PITCHES / 60) ** 2, []
    for body in bodies:
        stance, heights = PitchEvidence.of(body), _sample(body) @ ups.T
        costs += (0.05 + stance.standing[0]) * 32 * np.log1p(((_PITCHES - stance.pitch[0]) / 8) ** 2)
        if stance.standing[0] > 0.5:
            floors.append(heights.min(0))
        elif _may_lie(body):  # Then choose the pitch at which the body lies flattest.
            costs += 120 * (_limbs(body)[0, :, [0, 3, 4]].mean((0, 1)) @ ups.T - heights.min(0))
    if len(floors) > 1:
        floor = np.median(floors, axis=0)
        sureness = 10 if bodies[0].is_human else 3  # Its proportions are fitted, so its distance is better known.
        costs += sureness * np.log1p(((floors - floor) / (0.03 + 0.06 * np.abs(floor))) ** 2).sum(0)
    return float(_PITCHES[costs.argmin()])


def _sample(body: Body) -> Array:
    return body.vertices[:: len(body.vertices) // 1500 + 1]


def _may_lie(body: Body) -> bool:
    """Whether some downward pitch makes the trunk and the legs level, and none makes the person stand."""
    shoulders, _, _, hips, _, ankles, _ = _limbs(body)[0].mean(0)
    along = unit(shoulders - ankles)
    is_across = abs(along[0]) > 0.75 or not -40 < _pitch(along) < 80
    lines = unit(np.array([shoulders - hips, hips - ankles]))
    return bool(is_across and np.abs(levelling(np.arange(0, _STEEPEST_OVER_LYING))[:, 1] @ lines.T).max(1).min() < 0.35)


def on_floor(bodies: Sequence[Body], pitch: float, known: int | None = None) -> list[Body]:
    """Level the people of one picture, and put the first one's hips above the origin. All keep one camera.

    The body at the index `known` has its true height, and keeps it.
    """
    standing = np.array([PitchEvidence.of(body).standing[0] for body in bodies])
    bodies = [body.moved(levelling(pitch), np.zeros(3)) for body in bodies]
    lowest = np.array([body.vertices[:, 1].min() for body in bodies])
    floor = _middle(lowest[lowest < lowest.min() + _NEARLY_DOWN])
    if known is not None and standing[known] > 0.5:
        floor = lowest[known]
    elif bodies[0].is_draft and (sure := lowest[standing > 0.9]).size and sure.max() < -_LOWEST_EYE:
        # The draft takes everybody for an adult, so a child looks like a distant one whose feet are under the floor.
        floor = (
            np.median(sure[sure > 1.35 * sure.max()]) if bodies[0].is_human else _middle(sure[sure > 1.15 * sure.max()])
        )
    heights = np.array([body.height for body in bodies])
    is_below = (standing > 0.5) & (lowest < floor - _LOWEST_EYE) & (heights * floor > _TODDLER * lowest)
    if bodies[0].is_human and is_below.any():
        floor = lowest[is_below].max()
    bodies = [body.moved(np.eye(3), -floor * UP) for body in bodies]
    bodies = [settled(body, standing[index] > 0.5, is_sized=index == known) for index, body in enumerate(bodies)]
    shift = -bodies[0].clip.root_positions[0] * (1 - UP)
    bodies = [body.moved(np.eye(3), shift) for body in bodies]
    return [replace(body, camera=bodies[0].camera) for body in bodies]


def _middle(heights: Array) -> float:
    return float(np.sort(heights)[len(heights) // 2])


def settled(body: Body, standing: bool, *, is_sized: bool = False) -> Body:
    """Move one of a group to the floor along the line of sight. In a picture, far and small look the same."""
    lowest, eye = float(body.vertices[:, 1].min()), body.camera.position
    if abs(lowest) < 1e-4 or (lowest > 0 and not standing):
        return body
    factor = eye[1] / (eye[1] - lowest) if min(eye[1], eye[1] - lowest) > _LOWEST_EYE else 1.0
    if body.is_draft and not is_sized and _SIZES[0] < factor < _SIZES[1] and abs(factor - 1) > _SAME_SIZE:
        height = factor * body.height
        plausible = float(np.clip(height, *_ADULTS)) if body.is_human and height > _CHILD else height
        body = body.scaled(plausible / body.height)
        if plausible == height:
            return body
        lowest = float(body.vertices[:, 1].min())
    if lowest > _NEARLY_DOWN:
        return body
    hips = body.clip.root_positions[0]
    drop = (eye - hips)[1]
    share = np.clip(lowest * drop / (drop**2 + 0.05), -_MOST_SLIDE, _MOST_SLIDE)
    step = share * (hips - eye)
    step[1] = -lowest
    return replace(body, clip=replace(body.clip, root_positions=body.clip.root_positions + step))
