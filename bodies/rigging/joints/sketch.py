"""The limbs as seen from the front, and a first sketch of them from the shape alone, for builds of any kind."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ....motion.rotations import Array
from .volume import Volume

SIGNS = {"left": 1, "right": -1}
WRIST_SHARE = 0.74  # Of the way from the shoulder to the fingertips.
_ARM_ANGLES = np.radians(np.arange(-36, 93, 4))  # Below level.
_JOINED = 0.8  # The middle is this share of the thickest part of a row, or more, where the legs have become the trunk.
_LEAST_TRUNK, _LEAST_LEG, _LEAST_ARM = 0.1, 0.06, 0.08  # Lengths.
_THINNEST_LIMB = 0.008  # A radius. Brims and capes are thinner.
_MOST_HIP_SHARE = 0.66  # Of the shoulders' height, as in a slim adult.
_LEAST_STATURE = 1.9  # A whole person's shoulders are so many arms' lengths above the floor, without the hands.
_SAME_LIMB = 0.07


@dataclass(frozen=True, eq=False)
class Sketch:
    """By side, the three joints [3, 2] of each limb that was found, from the trunk outwards."""

    arms: dict[str, Array]
    legs: dict[str, Array]
    clarity: float = 0.0  # How much of the arms' length looks like an arm, in heights.

    def turned_round(self) -> "Sketch":
        arms, legs = (
            {side: limbs[other] * (-1, 1) for side, other in zip(SIGNS, reversed(SIGNS), strict=True) if other in limbs}
            for limbs in (self.arms, self.legs)
        )
        return Sketch(arms, legs, self.clarity)


def sketch_of(volume: Volume) -> Sketch:
    crotch = crotch_of(volume)
    lines = {side: _leg_line(volume, sign, crotch) for side, sign in SIGNS.items()}
    found = {side: _arm(volume, sign, crotch, lines[side]) for side, sign in SIGNS.items()}
    arms = {side: arm[0] for side, arm in found.items() if arm}
    shoulders = max((arm[0, 1] for arm in arms.values()), default=0.75)
    legs = {side: _leg(volume, line, shoulders) for side, line in lines.items() if line is not None}
    return Sketch(arms, legs, min(arm[1] if arm else 0 for arm in found.values()))


def merged(volume: Volume, shape: Sketch, seen: Sketch) -> Sketch:
    """The pose network's limbs count where it is sure of them. The shape's refine them, if they are the same limbs."""
    if not seen.arms:
        return shape
    arms = {}
    for side, arm in seen.arms.items():
        own = shape.arms.get(side, arm)
        arms[side] = (arm + own) / 2 if np.linalg.norm(own - arm, axis=1).max() < _SAME_LIMB else arm
    shoulders = np.mean([arm[0] for arm in arms.values()], 0)
    reach = np.mean([np.linalg.norm(np.diff(arm, axis=0), axis=1).sum() for arm in arms.values()])
    if shoulders[1] < _LEAST_STATURE * reach:  # It is cut off, or it is a cartoon.
        return Sketch(arms, shape.legs, shape.clarity)
    usual = _MOST_HIP_SHARE * shoulders[1]
    legs = {}
    for side, sign in SIGNS.items():
        hidden = np.c_[np.full(3, shoulders[0] + sign * 0.07 * shoulders[1]), usual * np.array([1, 0.55, 0.1])]
        leg = legs[side] = seen.legs.get(side, shape.legs.get(side, hidden)).copy()
        heights = [usual, leg[0, 1], *([shape.legs[side][0, 1]] if side in shape.legs else [])]
        leg[0, 1] = np.mean(heights)
    return Sketch(arms, legs, shape.clarity)


def crotch_of(volume: Volume) -> float:
    """The height from which the body is thickest in its middle. Under a skirt, that is the hem."""
    step = volume.voxels.size
    ys, xs = np.arange(0, 1, step), np.arange(0, 0.3, step)
    rows = np.minimum(volume.thickness(xs, ys[:, None]), volume.thickness(-xs, ys[:, None]))
    is_joined = (rows[:, 0] >= _JOINED * rows.max(1)) & (rows[:, 0] > 2 * _THINNEST_LIMB)
    is_trunk = ndimage.binary_opening(is_joined, np.ones(max(int(_LEAST_TRUNK / step), 1)))
    return float(ys[is_trunk.argmax()]) if is_trunk.any() else 1.0


def _leg_line(volume: Volume, sign: int, crotch: float) -> Array | None:
    """The ends [2, 2] of the upright line, from the crotch's height to the floor, that runs through most flesh."""
    if not _LEAST_LEG < crotch < 0.75:
        return None
    xs, shares = sign * np.arange(0.01, 0.35, volume.voxels.size), np.linspace(0.15, 0.9, 24)
    flesh = volume.thickness(xs[:, None, None] * (1 - shares) + xs[:, None] * shares, crotch * (1 - shares))
    totals = np.sqrt(flesh).mean(-1) ** 2
    top, bottom = np.unravel_index(totals.argmax(), totals.shape)
    return np.array([[xs[top], crotch], [xs[bottom], 0]]) if totals.max() > _THINNEST_LIMB else None


def _leg(volume: Volume, line: Array, shoulders: float) -> Array:
    crotch = line[0, 1]
    radius = float(volume.thickness(*(0.8 * line[0] + 0.2 * line[1])))
    # The thicker the trunk is for its height, the shorter are the legs. That holds the hips up under a skirt.
    stoutness = float(np.median(volume.thickness(0, np.linspace(crotch, shoulders, 9)))) / shoulders
    usual = shoulders * np.interp(stoutness, (0.08, 0.3), (_MOST_HIP_SHARE - 0.06, 0.4))
    hip = np.array([line[0, 0], min(max(crotch + 0.6 * radius, usual), 0.75 * shoulders)])
    ankle = line[1] + (line[0] - line[1]) * min(0.05 / crotch, 0.4)
    return np.array([hip, (hip + ankle) / 2, ankle])


def _arm(volume: Volume, sign: int, crotch: float, leg: Array | None) -> tuple[Array, float] | None:
    """The straight line beside the trunk that runs longest on a ridge of thickness, and that length."""
    step = volume.voxels.size
    steps = np.arange(-1.1, 1.1, step)
    best, found = 0.0, None
    for angle in _ARM_ANGLES:
        along, across = np.array([np.cos(angle), -np.sin(angle)]), np.array([np.sin(angle), np.cos(angle)])
        places = (0, 0.5) + steps[:, None, None] * across + steps[:, None] * along
        radii = _ridges(volume, sign, places, across, crotch, leg)
        # A thick ridge counts on the lines beside it too, since no arm is quite straight.
        near = np.maximum(
            ndimage.maximum_filter1d(radii, 3, 0), ndimage.maximum_filter1d(radii * (radii > 3 * step), 5, 0)
        )
        scores = (np.sqrt(near) + 0.3 * np.sqrt(radii)).sum(1)
        if scores.max() > best:
            best, found = scores.max(), (places[scores.argmax()], near[scores.argmax()], angle)
    if found is None:
        return None
    line, radii, angle = found
    if (length := (radii > 0).sum() * step) < _LEAST_ARM:
        return None
    flesh = volume.thickness(sign * line[:, 0], line[:, 1])
    on_ridge = np.flatnonzero(radii)
    middle = on_ridge[len(on_ridge) // 2]
    radius = float(np.median(radii[on_ridge[: len(on_ridge) // 2]]))
    shoulder = line[_shoulder(volume, sign, line, on_ridge, radius, angle)]
    tip = line[middle + np.append(flesh[middle:] < 0.25 * step, True).argmax() - 1]
    if angle > np.radians(60):  # The line may run on into the leg.
        tip = max(tip, line[on_ridge[-1]] + radius * (line[1] - line[0]) / step, key=lambda each: each[1])
    return (shoulder + np.outer([0, WRIST_SHARE / 2, WRIST_SHARE], tip - shoulder)) * (sign, 1), float(length)


def _ridges(volume: Volume, sign: int, places: Array, across: Array, crotch: float, leg: Array | None) -> Array:
    """The thickness at the places [lines, steps, 2] where it falls away on both sides, as on an arm. Elsewhere 0."""
    radii = np.zeros(places.shape[:2])
    is_beside = (places[..., 0] > 0) & (places[..., 1] > 0.5 * crotch) & (places[..., 1] < 1)
    radii[is_beside] = volume.thickness(*(places[is_beside] * (sign, 1)).T)
    is_peak = (radii > _THINNEST_LIMB) & (radii >= ndimage.maximum_filter1d(radii, 3, 0))
    peaks, own = places[is_peak], radii[is_peak]
    offsets = np.multiply.outer(np.outer([1, -1], [0.7, 1, 1.4]), own + volume.voxels.size)[..., None] * across
    beside = volume.thickness(sign * (peaks + offsets)[..., 0], (peaks + offsets)[..., 1]).min(1)
    is_arm = (beside.max(0) < 0.85 * own) & (beside.min(0) < 0.4 * own)
    is_arm &= peaks[:, 0] > volume.thickness(0, peaks[:, 1])
    if leg is not None:
        leg_x = np.interp(peaks[:, 1], leg[::-1, 1], np.abs(leg[::-1, 0]))
        is_arm &= (peaks[:, 1] > crotch + own) | (peaks[:, 0] > leg_x + 1.5 * own)
    ridges = np.zeros_like(radii)
    ridges[is_peak] = own * is_arm
    return ridges


def _shoulder(volume: Volume, sign: int, line: Array, on_ridge: Array, radius: float, angle: float) -> int:
    """Where on its line the arm begins: over the side of the chest, and a radius under the top of the shoulder."""
    step, middle = volume.voxels.size, on_ridge[len(on_ridge) // 2]
    inwards = np.arange(middle, 0, -1)
    xs, ys = line[inwards].T
    # The side of the chest is the last flesh of a row under the armpit, or the crease against the arm.
    rows = ys - radius * (1.6 + 2 * np.sin(angle).clip(0))
    columns = np.arange(0, 0.45, step)
    chest = volume.thickness(sign * columns, rows[:, None])
    rises = (chest > np.minimum.accumulate(chest, 1) + 0.5 * step) & (chest < 0.8 * chest[:, :1])
    sides = columns[((chest < 0.75 * step) | rises).argmax(1)]
    is_over_chest = xs <= sides + radius * (np.sin(angle) ** 2 - 0.6)
    is_over_chest &= chest[:, 0] > 0.75 * step

    higher = line[inwards] - 1.2 * radius * (line[1] - line[0]) / step
    is_at_top = (volume.thickness(sign * higher[:, 0], higher[:, 1]) < 0.25 * step) & (inwards <= on_ridge[2])
    neck = neck_of(volume, line[on_ridge[0], 1] + radius, 0.95)
    return int(inwards[(is_over_chest | is_at_top | (ys > neck - radius) & (angle > 0.3) | (xs < radius)).argmax()])


def neck_of(volume: Volume, lowest: float, highest: float) -> float:
    """The height between these at which the body's middle is thinnest for the head above it."""
    ys = np.arange(min(lowest, 0.97), 1, volume.voxels.size)
    radii = volume.thickness(0, ys)
    above = np.maximum.accumulate(radii[::-1])[::-1]
    return float(ys[((above - radii) * (ys <= highest)).argmax()]) if (above > radii).any() else highest
