"""Moves a sketched arm or leg onto the centre line of the flesh, and finds the wrist, the ankle and the toes."""

import math
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from ....motion.rotations import Array, unit
from ....retarget.rig import FORWARD, LEFT, UP
from .hands import fingertip, hand_of
from .sketch import WRIST_SHARE, side_of
from .surface import MeshSurface
from .volume import Slice, Volume

SURE, GUESSED = 1.0, 0.3
_LEAST_BEND = 0.006  # Of a limb's length: how far a knee or an elbow stands out, so that IK bends it the right way.
_HIP_SHARE = 0.55  # Of the way from the middle of the pelvis to its side.
_USUAL_FOOT = 0.2  # From the ankle to the tip of the toes, for the height of the hips.
_WIDEST_FOOT = 0.16  # What is wider is a hem.
_FORESHORTENED = 0.75  # A forearm that looks shorter than this share of its upper arm.
_BALL_SHARE = 0.62  # Of the way from the ankle to the tip of the toes.


@dataclass(frozen=True, eq=False)
class FoundLimb:
    """Its keys are roles without the side."""

    heads: dict[str, Array]
    tips: dict[str, Array]
    confidence: dict[str, float]
    palm: Array = field(default_factory=lambda: -UP)


def arm_of(volume: Volume, surface: MeshSurface, sketch: Array, sign: int) -> FoundLimb:
    """`surface` has all the mesh's detail."""
    shoulder = volume.behind(sketch[0])
    elbow = volume.behind(sketch[1], shoulder[2])
    wrist = volume.behind(sketch[2], elbow[2])
    upper_arm, forearm = np.linalg.norm(np.diff(sketch, axis=0), axis=1)
    if forearm < _FORESHORTENED * upper_arm:  # It points ahead.
        ahead = np.append(sketch[2], shoulder[2] + np.sqrt(upper_arm**2 - forearm**2))
        if ahead[2] > wrist[2] and volume.depth(ahead):
            elbow, wrist = np.append(sketch[1], shoulder[2]), ahead
    reach = _reach(volume, np.array([elbow, wrist]), math.dist(wrist, shoulder))
    for _ in range(2):
        (start, elbow), upper = _centre_line(volume, shoulder, elbow, reach, 0.45, 1.1)
        (other, wrist), lower = _centre_line(volume, elbow, wrist, reach, 0, 0.95)
        elbow = (elbow + other) / 2
    shoulder = (start + volume.behind(start, start[2])) / 2

    length = math.dist(shoulder, elbow) + math.dist(elbow, wrist)
    along = unit(wrist - elbow)
    usual = length * (1 / WRIST_SHARE - 1)
    tip = fingertip(surface, wrist, along, usual)
    clear = 0.0
    if tip is not None:
        wrist, clear = _wrist(volume, wrist, along, length, math.dist(wrist, tip), reach)
    usual = usual if tip is None else max(usual, math.dist(wrist, tip))
    hand = hand_of(surface, wrist, along, usual, sign)
    wrist = hand.heads.get("hand", wrist)
    elbow = _middle(shoulder, elbow, wrist, -FORWARD)
    confidence = {"upper_arm": max(upper, lower), "forearm": max(upper, lower), "hand": lower * (0.6 + 0.4 * clear)}
    heads = {"upper_arm": shoulder, "forearm": elbow, "hand": wrist}
    return FoundLimb(heads | hand.heads, hand.tips, confidence, hand.palm)


def hidden_arm(volume: Volume, sketch: Array, sign: int) -> FoundLimb:
    """As it was sketched, since the trunk shows nothing of it."""
    shoulder, elbow, wrist = np.c_[sketch, np.full(3, volume.behind(sketch[1] * (0, 1))[2])]
    heads = {"upper_arm": shoulder, "forearm": _middle(shoulder, elbow, wrist, -FORWARD), "hand": wrist}
    tip = shoulder + (wrist - shoulder) / WRIST_SHARE
    return FoundLimb(heads, {"hand": tip}, dict.fromkeys(heads, GUESSED), -sign * LEFT)


def hidden_leg(volume: Volume, sketch: Array) -> FoundLimb:
    """Straight down from the hips, where a robe shows nothing of it."""
    hip, knee, ankle = np.c_[sketch, np.full(3, volume.behind(sketch[0])[2])]
    ball, tip = (ankle * (1, 0.3, 1) + share * _USUAL_FOOT * hip[1] * FORWARD for share in (_BALL_SHARE, 1))
    heads = {"thigh": hip, "shin": _middle(hip, knee, ankle, FORWARD), "foot": ankle, "toe": ball}
    return FoundLimb(heads, {"toe": tip}, dict.fromkeys(heads, GUESSED))


def leg_of(volume: Volume, sketch: Array) -> FoundLimb:
    hip = volume.behind(sketch[0])
    knee = volume.behind(sketch[1], hip[2])
    ankle = volume.behind(sketch[2] + (0, 0.04), knee[2])
    reach = _reach(volume, np.array([knee, ankle]), hip[1] * 0.7)
    for _ in range(2):
        (start, knee), upper = _centre_line(volume, hip, knee, reach, 0.3, 1.05)
        (other, ankle), lower = _centre_line(volume, knee, ankle, reach, 0, 0.95)
        knee = (knee + other) / 2
    out, sign = abs(start[0] + hip[0]) / 2, 1 if hip[0] > 0 else -1
    pelvis = _HIP_SHARE * side_of(volume, sign, hip[1] * np.array([0.95, 1, 1.05])).min()
    out = np.clip(pelvis, out, max(1.3 * out, 0.1 * hip[1]))
    hip = np.array([sign * out, hip[1], (start[2] + volume.behind(hip, start[2])[2]) / 2])

    radius = float(np.median(volume.depth(np.linspace(knee, ankle, 9)))) or 0.03
    height = min(0.03 + 0.8 * radius, 0.3 * hip[1])
    ankle = ankle + (knee - ankle) * np.clip((height - ankle[1]) / max(knee[1] - ankle[1], 1e-3), -0.5, 0.5)
    tip, has_foot = _toe_tip(volume, ankle, hip[1])
    ankle = ankle + 0.1 * (tip - ankle) * (1, 0, 1)  # The calf and the heel draw the centre line behind the joint.
    knee = _middle(hip, knee, ankle, FORWARD)
    ball = (ankle + _BALL_SHARE * (tip - ankle)) * (1, 0, 1) + tip[1] * UP
    confidence = {
        "thigh": max(upper, lower),
        "shin": max(upper, lower),
        "foot": lower,
        "toe": SURE if has_foot else GUESSED,
    }
    return FoundLimb({"thigh": hip, "shin": knee, "foot": ankle, "toe": ball}, {"toe": tip}, confidence)


def feet_lead(volume: Volume, legs: dict[str, Array]) -> float:
    """How much further the feet reach ahead of the shins than behind them."""
    leads = []
    for _, knee, ankle in legs.values():
        shin = volume.behind(ankle + (knee - ankle) * min(0.06 / max(knee[1] - ankle[1], 1e-3), 1))
        foot = _foot(volume, np.array([ankle[0], 0.05, shin[2]]), 0.25)
        if not len(foot) or np.ptp(foot[:, 0]) > _WIDEST_FOOT:
            continue
        back, front = np.percentile(foot[:, 2], [3, 97]) - shin[2]
        overhang = front - back - 2 * volume.depth(shin) - volume.voxels.size  # A leg that only slants has none.
        leads.append(np.clip(front + back, -max(overhang, 0), max(overhang, 0)))
    return float(np.mean(leads)) if leads else 0.0


def _reach(volume: Volume, points: Array, length: float) -> float:
    """A radius that the limb through these points stays under."""
    return float(max(1.3 * volume.depth(points).max(), 0.12 * length, 3 * volume.voxels.size))


def _centre_line(
    volume: Volume, start: Array, end: Array, reach: float, first: float, last: float
) -> tuple[Array, float]:
    """Fit a bone [2, 3] to the centres of cuts between two shares of its length, and say how well that went."""
    shares = np.linspace(first, last, 9)
    cuts = [volume.cut(start + share * (end - start), end - start, reach) for share in shares]
    # A cut that is centred in the body's middle has both legs in it, or the trunk.
    found = [
        (share, cut.centre)
        for share, cut in zip(shares, cuts, strict=True)
        if cut and abs(cut.centre[0]) > cut.radius / 2
    ]
    if len(found) < 3:
        return np.array([start, end]), GUESSED
    at, centres = (np.array(each) for each in zip(*found, strict=True))
    blend = np.c_[1 - at, at]
    misses, weights = centres - blend @ [start, end], np.ones(len(at))
    for _ in range(3):  # Pads and pouches move some centres. A slight pull keeps an end that no cut is near.
        shift = np.linalg.solve(blend.T * weights @ blend + 0.15 * np.eye(2), blend.T * weights @ misses)
        weights = 1 / (1 + (np.linalg.norm(misses - blend @ shift, axis=1) / (0.2 * reach)) ** 2)
    return np.array([start, end]) + shift, float(np.interp(weights.sum(), (1, 6), (GUESSED, SURE)))


def _wrist(volume: Volume, guess: Array, along: Array, arm: float, hand: float, reach: float) -> tuple[Array, float]:
    """The narrowest place near where a wrist usually is, and the share of that stretch that touches nothing."""
    length = arm + hand
    shares = WRIST_SHARE + np.linspace(-0.12, 0.12, 17)
    points = guess + np.outer(shares * length - arm, along)
    cuts = [volume.cut(point, along, reach) or Slice(point, 0, np.inf) for point in points]
    girths = np.array([cut.girth for cut in cuts])
    if (clear := float(np.isfinite(girths).mean())) < 0.6:
        return points[len(points) // 2], clear
    costs = (
        ndimage.gaussian_filter1d(np.log(girths.clip(1e-3, reach * 2)), 1) + 0.1 * ((shares - WRIST_SHARE) / 0.04) ** 2
    )
    return (cuts[costs.argmin()].centre + points[costs.argmin()]) / 2, clear


def _middle(start: Array, bend: Array, end: Array, towards: Array) -> Array:
    """A knee or an elbow: half way along the limb, and a little to the side that it bends to."""
    upper, lower = np.linalg.norm(bend - start), np.linalg.norm(end - bend)
    half = (upper + lower) / 2
    middle = start + unit(bend - start) * half if upper > half else end + unit(bend - end) * half
    line = unit(end - start)
    out = unit(towards - line * (towards @ line))
    return middle + out * np.clip(_LEAST_BEND * 2 * half - (middle - start) @ out, 0, 0.1 * half)


def _foot(volume: Volume, ankle: Array, longest: float) -> Array:
    """The voxels' centres [n, 3] below the ankle that hang together with it, on its side of the body."""
    voxels = volume.voxels
    x, y, z = np.ix_(*(voxels.origin[k] + voxels.size * np.arange(n) for k, n in enumerate(voxels.shell.shape)))
    is_near = (np.hypot(x - ankle[0], z - ankle[2]) < longest) & (x * np.sign(ankle[0]) > 0.3 * abs(ankle[0]))
    pieces = ndimage.label(voxels.solid & is_near & (y < ankle[1]), np.ones((3, 3, 3)))[0]
    points = voxels.centres(pieces > 0)
    if not len(points):
        return points
    labels = pieces[pieces > 0]
    return points[labels == labels[np.linalg.norm(points - ankle, axis=1).argmin()]]


def _toe_tip(volume: Volume, ankle: Array, leg: float) -> tuple[Array, bool]:
    """Also says whether the mesh has a foot there."""
    longest = max(0.2, 0.4 * leg)
    ahead = (_foot(volume, ankle, longest) - ankle) * (1, 0, 1)
    ahead = ahead[ahead[:, 2] > 0]
    level = ankle * (1, 0.3, 1)
    if not len(ahead) or (lengths := np.linalg.norm(ahead, axis=1)).max() > longest - volume.voxels.size:
        return level + _USUAL_FOOT * leg * FORWARD, False
    heading = unit(ahead[lengths > 0.6 * lengths.max()].mean(0))
    return level + heading * max((ahead @ heading).max(), 0.02), True
