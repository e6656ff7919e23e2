"""The limbs as seen from the front, and a first sketch of them from the shape alone, for builds of any kind."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from ....motion.rotations import Array
from .volume import Volume

SIGNS = {"left": 1, "right": -1}
WRIST_SHARE = 0.74  # Of the way from the shoulder to the fingertips.
_ARM_ANGLES = np.radians(np.arange(-36, 93, 4))  # Below level.
_STEEP = np.radians(60)
_SUNK = 0.4
_LONGEST_NECK = 0.08  # From the shoulder joints to its narrowest place.
_HIP_RISE = 0.015  # The legs have become the trunk only some way above the crotch, so this is little.
_HIP_OVER_GAP = 0.07  # Where the gap between the legs can be seen.
_LOWEST_SHOULDERS = 0.6  # Those of a bust are lower.
_WIDEST = 1.2  # How far out a hand can be.
_JOINED = 0.8  # The middle is this share of the thickest part of a row, or more, where the legs have become the trunk.
_LEAST_TRUNK, _LEAST_LEG, _LEAST_ARM = 0.1, 0.06, 0.08  # Lengths.
_THINNEST_LIMB = 0.008  # A radius. Brims and capes are thinner.
_MOST_HIP_SHARE = 0.66  # Of the shoulders' height, as in a slim adult.
_LEAST_STATURE = 1.9  # A whole person's shoulders are so many arms' lengths above the floor, without the hands.
_LEAST_HUMAN_LEG = 0.2
_ADULT_SHOULDERS = 0.7  # Under a head so large that they are lower, human proportions say nothing of the legs.
_HEM = 1.8  # A cut just above a hem has this many times the area of one through the legs.
_LOWEST_IN_TRUNK = 0.03  # How far below the trunk the hip joints can be, if the legs are one flesh there.
_ROBED_SHOULDERS = 0.35  # Those of a cartoon in a robe are higher.
_SAME_LIMB = 0.07  # Two sketches whose joints are this near each other show the same limb.


@dataclass(frozen=True, eq=False)
class Sketch:
    """By side, the three joints [3, 2] of each limb that was found, from the trunk outwards."""

    arms: dict[str, Array]
    legs: dict[str, Array]
    clarity: float = 0.0  # How much of the arms' length looks like an arm, in heights.
    has_hidden_arms: bool = False  # They are where arms would hang that are sunk in the trunk.
    has_hidden_legs: bool = False  # They are where legs usually are under a robe.

    def turned_round(self) -> "Sketch":
        arms, legs = (
            {side: limbs[other] * (-1, 1) for side, other in zip(SIGNS, reversed(SIGNS), strict=True) if other in limbs}
            for limbs in (self.arms, self.legs)
        )
        return replace(self, arms=arms, legs=legs)


def sketch_of(volume: Volume, seen: Sketch) -> Sketch:
    """`seen` has the limbs that the pose network is sure of. The shape refines those, and supplies the rest."""
    crotch = crotch_of(volume)
    lines = {side: _leg_line(volume, sign, crotch) for side, sign in SIGNS.items()}
    found = {side: _arm(volume, sign, crotch, lines[side]) for side, sign in SIGNS.items()}
    clarity = min(arm[1] if arm else 0 for arm in found.values())
    arms = {side: arm[0] for side, arm in found.items() if arm}
    for side, arm in seen.arms.items():
        is_same = side in arms and np.linalg.norm(arms[side] - arm, axis=1).max() < _SAME_LIMB
        arms[side] = 0.6 * arm + 0.4 * arms[side] if is_same else arm

    has_hidden_arms = len(arms) < 2 and not seen.legs and all(line is not None for line in lines.values())
    if has_hidden_arms:
        arms = {side: _hanging_arm(volume, sign, crotch) for side, sign in SIGNS.items()}

    shoulders = np.mean([arm[0] for arm in arms.values()], 0) if arms else np.array([0, 0.75])
    reach = max((np.linalg.norm(np.diff(arm, axis=0), axis=1).sum() for arm in arms.values()), default=1)
    is_tall = not has_hidden_arms and shoulders[1] > max(_LEAST_STATURE * reach, _LOWEST_SHOULDERS)
    has_gap = volume.thickness(0, crotch / 2) == 0
    is_stubby = has_gap and shoulders[1] < _ADULT_SHOULDERS and not _has_hem(volume, crotch)
    legs = {side: _leg(volume, line, shoulders[1], is_stubby) for side, line in lines.items() if line is not None}
    if is_stubby and len(legs) == 2:
        return Sketch(arms, legs, clarity, has_hidden_arms=has_hidden_arms)
    if seen.arms and (crotch < _LEAST_HUMAN_LEG or not (is_tall or has_gap)):  # A long skirt, or the rim of a bust.
        legs = {}
    if is_tall and (seen.arms or (not legs and crotch < 0.5 and clarity > 2 * _LEAST_ARM)):
        usual = {side: _usual_leg(shoulders, sign) for side, sign in SIGNS.items()}
        known = [each for each in (seen.legs, legs, usual) if len(each) == 2]
        height = np.mean([leg[0, 1] for each in known for leg in each.values()])
        legs = {side: np.array([(leg[0, 0], height), *leg[1:]]) for side, leg in known[0].items()}
        return Sketch(arms, legs, clarity, has_hidden_legs=known[0] is usual)
    is_robed = crotch < _LEAST_LEG and clarity > _LEAST_ARM and shoulders[1] > max(reach, _ROBED_SHOULDERS)
    if is_robed and not (seen.arms or legs):
        hips = _usual_hips(volume, 0, shoulders[1])
        legs = {side: _robed_leg(volume, sign, hips) for side, sign in SIGNS.items()}
        return Sketch(arms, legs, clarity, has_hidden_legs=True)
    return Sketch(arms, legs, clarity, has_hidden_arms=has_hidden_arms)


def _hanging_arm(volume: Volume, sign: int, crotch: float) -> Array:
    """Down the side of the trunk, from under the neck to the crotch."""
    neck = neck_of(volume, crotch + 1.5 * _LEAST_TRUNK, 0.92)
    shoulder = _under_neck(volume, sign, neck)
    out = side_of(volume, sign, np.array([crotch + 0.06]))[0] - 0.3 * volume.thickness(0, shoulder[1])
    shoulder, tip = shoulder * (sign, 1), np.array([sign * max(out, shoulder[0]), crotch])
    return shoulder + np.outer([0, WRIST_SHARE / 2, WRIST_SHARE], tip - shoulder)


def _under_neck(volume: Volume, sign: int, neck: float) -> Array:
    """Where a shoulder usually is, with x made positive."""
    height = neck - 0.7 * _LONGEST_NECK
    return np.array([0.65 * side_of(volume, sign, np.array([height]))[0], height])


def _usual_leg(shoulders: Array, sign: int) -> Array:
    heights = _MOST_HIP_SHARE * shoulders[1] * np.array([1, 0.55, 0.1])
    return np.c_[np.full(3, shoulders[0] + sign * 0.07 * shoulders[1]), heights]


def _robed_leg(volume: Volume, sign: int, hips: float) -> Array:
    out = 0.45 * side_of(volume, sign, np.array([hips]))[0]
    return np.c_[np.full(3, sign * out), hips * np.array([1, 0.6, 0.2])]


def _usual_hips(volume: Volume, crotch: float, shoulders: float) -> float:
    """The thicker the trunk is for its height, the shorter are the legs. That holds the hips up under a skirt."""
    stoutness = float(np.median(volume.thickness(0, np.linspace(crotch, shoulders, 9)))) / shoulders
    return shoulders * float(np.interp(stoutness, (0.08, 0.3), (_MOST_HIP_SHARE - 0.06, 0.36)))


def _has_hem(volume: Volume, crotch: float) -> bool:
    return volume.area(crotch + 0.02) > _HEM * volume.area(crotch - 0.06)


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
    # With no gap to see through, something thin is the wall of a hollow robe or bust.
    thinnest = _THINNEST_LIMB * (2 if volume.thickness(0, crotch / 2) else 1)
    return np.array([[xs[top], crotch], [xs[bottom], 0]]) if np.median(flesh[top, bottom]) > thinnest else None


def _leg(volume: Volume, line: Array, shoulders: float, is_stubby: bool) -> Array:
    """Stubby legs are bare up to the crotch, and are as short as they look."""
    crotch = line[0, 1]
    below = crotch - np.arange(0, crotch / 2 if is_stubby else _HIP_OVER_GAP, 0.005)
    gap = below[volume.thickness(0, below) == 0].max(initial=0) or crotch
    seen = min(crotch + _HIP_RISE, gap + _HIP_OVER_GAP)
    least = crotch - _LOWEST_IN_TRUNK if is_stubby else _usual_hips(volume, crotch, shoulders)
    hip = np.array([line[0, 0], min(max(seen, least), 0.75 * shoulders)])
    ankle = line[1] + (line[0] - line[1]) * min(0.05 / crotch, 0.4)
    return np.array([hip, (hip + ankle) / 2, ankle])


def _arm(volume: Volume, sign: int, crotch: float, leg: Array | None) -> tuple[Array, float] | None:
    """The straight line beside the trunk that runs longest on a ridge of thickness, and that length."""
    step, places = volume.voxels.size, _beside_trunk(volume, sign, crotch, leg)
    own = volume.thickness(sign * places[:, 0], places[:, 1])
    best, found = 0.0, None
    for angle in _ARM_ANGLES:
        along, across = np.array([np.cos(angle), -np.sin(angle)]), np.array([np.sin(angle), np.cos(angle)])
        clearness = _ridge(volume, sign, places, own, across, may_be_sunk=leg is not None and angle > _STEEP * 0.7)
        ridge = np.flatnonzero(clearness)
        if not len(ridge):
            continue
        # Each ridge point votes for the lines that pass through the core of its flesh, since no arm is quite straight.
        offsets = places[ridge] @ across
        lines = np.arange(offsets.min(), offsets.max() + step, step / 2)
        votes = (1 - ((lines[:, None] - offsets) / (0.6 * own[ridge] + step)) ** 2).clip(0)
        if (scores := votes @ (clearness * np.sqrt(own))[ridge]).max() > best:
            best = scores.max()
            found = angle, along, lines[scores.argmax()] * across, ridge[votes[scores.argmax()] > 0]
    if found is None:
        return None
    angle, along, origin, ridge = found
    ridge = ridge[np.argsort(places[ridge] @ along)]
    first, middle, last = places[ridge[[0, len(ridge) // 2, -1]]] @ along
    if (length := len(np.unique(np.rint(places[ridge] @ along / step))) * step) < _LEAST_ARM:
        return None
    radius = float(np.median(own[ridge[: len(ridge) // 2]]))
    outwards, inwards = (origin + np.outer(middle + way * np.arange(0, 1, step), along) for way in (1, -1))
    tip = outwards[np.append(volume.thickness(sign * outwards[1:, 0], outwards[1:, 1]) < step / 4, True).argmax()]
    if angle > _STEEP and tip @ along > last + 2 * radius:  # The line has run on into the leg.
        tip = origin + (last + radius) * along
    shoulder = _shoulder(volume, sign, inwards, origin + first * along, radius, angle)
    return (shoulder + np.outer([0, WRIST_SHARE / 2, WRIST_SHARE], tip - shoulder)) * (sign, 1), float(length)


def _beside_trunk(volume: Volume, sign: int, crotch: float, leg: Array | None) -> Array:
    """The places [n, 2] of one side where an arm could be, with x made positive."""
    step = volume.voxels.size
    x, y = np.meshgrid(np.arange(step, _WIDEST, step), np.arange(min(crotch, 0.5) / 2, 1, step))
    own = volume.thickness(sign * x, y)
    is_free = (own > _THINNEST_LIMB) & (x > volume.thickness(0, y[:, :1]))
    if leg is not None:
        is_free &= (y > crotch + own) | (x > np.interp(y, leg[::-1, 1], np.abs(leg[::-1, 0])) + 1.5 * own)
    return np.c_[x[is_free], y[is_free]]


def _ridge(volume: Volume, sign: int, places: Array, own: Array, across: Array, may_be_sunk: bool) -> Array:
    """1 at the places where the thickness falls away on both sides, and on one of them to nearly nothing.

    An arm that is half sunk in a much thicker trunk only makes a ledge on its slope, which counts less.
    """

    def beside(some: Array, distances: Array) -> Array:
        points = places[some] + np.multiply.outer([1, -1], distances)[..., None] * across
        return volume.thickness(sign * points[..., 0], points[..., 1])

    step, every, clearness = volume.voxels.size, np.arange(len(own)), np.zeros(len(own))
    outer, inner = beside(every, np.full(1, step))
    if may_be_sunk:
        trunk = volume.thickness(0, places[:, 1])
        ledges = every[(2 * own - outer - inner > 0.3 * step) & (own < 0.55 * trunk) & (own > 0.2 * trunk)]
        further = beside(ledges, own[ledges])
        clearness[ledges] = _SUNK * ((further[0] < 0.4 * own[ledges]) & (further[1] < 1.45 * own[ledges]))
    peaks = every[own >= np.maximum(outer, inner)]
    lowest = beside(peaks, np.outer([0.7, 1, 1.4], own[peaks] + step)).min(1)
    clearness[peaks[(lowest.max(0) < 0.85 * own[peaks]) & (lowest.min(0) < 0.4 * own[peaks])]] = 1
    return clearness


def _shoulder(volume: Volume, sign: int, inwards: Array, first: Array, radius: float, angle: float) -> Array:
    """Where on its line the arm begins: over the side of the chest, and a radius under the top of the shoulder.

    `first` is the innermost place at which the arm stands out.
    """
    xs, ys = inwards.T
    sides = side_of(volume, sign, ys - radius * (1.6 + 2 * max(np.sin(angle), 0)))
    is_over_chest = (sides > 0) & (xs <= sides + radius * min(2.2 * np.sin(angle) ** 2 - 0.8, 0.8))
    higher = inwards + 1.2 * radius * np.array([-np.cos(angle), np.sin(angle)])
    is_at_top = (volume.thickness(sign * higher[:, 0], higher[:, 1]) == 0) & (ys >= first[1] - radius)
    if angle > _STEEP / 3:  # A lowered arm may meet a wide belly long before it reaches the shoulder.
        neck = neck_of(volume, first[1] + radius, 0.95)
        is_over_chest &= ys > neck - max(1.4 * radius, _LONGEST_NECK)
        is_over_chest |= is_at_top | (ys > neck - radius)
        if xs[is_over_chest.argmax()] < 1.3 * radius or not is_over_chest.any():  # Only the hand stands out.
            return _under_neck(volume, sign, neck)
    return inwards[(is_over_chest | (xs < 1.3 * radius)).argmax()]


def side_of(volume: Volume, sign: int, ys: Array) -> Array:
    """How far out the trunk reaches at these heights: to its last flesh, or to the crease against an arm."""
    step = volume.voxels.size
    xs = np.arange(0, 0.45, step)
    rows = volume.thickness(sign * xs, ys[:, None])
    least = np.minimum.accumulate(rows, 1)
    rises = (rows > least + 0.5 * step) & (least < 0.7 * rows[:, :1])
    return xs[((rows < 0.75 * step) | rises | (xs == xs[-1])).argmax(1)]


def neck_of(volume: Volume, lowest: float, highest: float) -> float:
    """The height between these at which the body is slimmest for the head above it."""
    ys = np.arange(min(lowest, 0.97), 1, volume.voxels.size)
    radii = np.sqrt(volume.thickness(np.linspace(-0.25, 0.25, 51), ys[:, None]).sum(1))
    above = np.maximum.accumulate(radii[::-1])[::-1]
    return float(ys[((above - radii) * (ys <= highest)).argmax()]) if (above > radii).any() else highest
