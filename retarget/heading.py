"""Which way a body faces, without its sway: what a root bone follows. Angles are to the left of +Z on the stage."""

from collections.abc import Mapping

import numpy as np

from ..motion.rotations import Array, angles_of, inverse, to_rotation_vectors, twist_angles
from ..motion.splicing import wrapped
from ..motion.warp import runs
from .curves import smooth
from .figure import HumanoidRig
from .gait import MeasuredGait, stays
from .rig import UP
from .roles.anatomy import SIDES, trunk_roles

_UPRIGHT, _UPSIDE_DOWN = 0.5, -0.2  # The height of the hips' own up.
_STRIDE = 1.0  # s, within which sway evens out.
_SQUARE = np.radians(3)  # Hips this close to facing +Z were meant to face it.
_ASKEW = np.radians(15)  # The most that sway and a loose stance explain.
_TWIST = np.radians(35)  # A body that turns less than this and comes back has only twisted.


def bones_of(figure: HumanoidRig) -> dict[str, int]:
    """The bones that show the facing. The hips replace any that the rig lacks."""
    roles = {"hips": "hips", "chest": trunk_roles(figure.bones)[-1], "head": "head"}
    roles |= {side: f"{side}.foot" for side in SIDES}
    return {part: figure.bones.get(role, figure.bones["hips"]) for part, role in roles.items()}


class Facing:
    def __init__(self, turns: Mapping[str, Array], fps: float) -> None:
        """`turns` [frames, 3, 3] are from rest, for each part of `bones_of`."""
        self._fps, self._is_upright = fps, turns["hips"][:, 1, 1] > _UPRIGHT
        self.hips = _bridged(turns["hips"])
        self._twists = {
            part: wrapped(_across(turn) - _across(turns["hips"])) * self._is_upright for part, turn in turns.items()
        }
        # The chest swings against the hips in a walk, and feet that stay tell a twist from a turn.
        twists: Array = np.stack([self._twists["chest"] / 2, *(self._twists[side] for side in SIDES)])
        self._body = self.hips + np.median(twists, 0)

    def start(self, steps: MeasuredGait, is_loop: bool) -> float:
        """The heading with which the take sets out. It is 0 for one that was made facing ahead, as a strafe is."""
        first = slice(None if is_loop else round(_STRIDE * self._fps))
        hips = self.hips[first] - self.turning(is_loop)[first]
        parts = np.array([(hips + self._twists[part][first]).mean() for part in ("hips", "chest", "head")])
        middle = float(wrapped(np.median(parts)))
        parts = middle + wrapped(parts - middle)
        if min(abs(middle), abs(wrapped(hips.mean())), abs(wrapped(hips[0]))) < _SQUARE:
            return 0.0
        if np.ptp(parts) < 2 * _ASKEW and (way := self._first_way(steps, is_loop)) is not None:
            aside = float(wrapped(4 * (way - middle))) / 4  # From straight ahead, back or sideways.
            if abs(aside) < _ASKEW:
                return middle + aside
        # A fighter stands side-on and looks ahead, and a body that lies has no exact heading.
        slack = _ASKEW / 2 if self._is_upright[0] else np.pi / 4
        if parts.min() - slack < 0 < parts.max() + slack:
            return 0.0
        return middle

    def turning(self, is_loop: bool = False) -> Array:
        """[frames]: how far the body has turned since the first frame. It never swings to and fro with the steps."""
        angles, width = self._body - self._body[0], 0.3 * self._fps
        if is_loop:  # At an even pace, or else the cycle would jerk where it closes.
            return np.linspace(0, angles[-1] * (abs(angles[-1]) > _ASKEW / 3), len(angles))
        steady = smooth(angles, 1.5 * width)
        if np.ptp(steady) < _TWIST and min(abs(angles[-1]), abs(steady[-1] - steady[0])) < _ASKEW:
            return np.zeros(len(angles))
        angles = smooth(angles, width, keep_ends=True)
        for first, last in _turns(angles):
            sign = np.sign(angles[last] - angles[first])
            rising = (sign * angles[first : last + 1]).clip(sign * angles[first], sign * angles[last])
            evened = (np.maximum.accumulate(rising) + np.minimum.accumulate(rising[::-1])[::-1]) / 2
            angles[first : last + 1] = sign * evened if sign else angles[first]
        return smooth(angles, width / 3, keep_ends=True)

    def headings(self) -> Array:
        """[frames]: `turning`, from wherever the body faces on the whole as it sets out."""
        turning = self.turning()
        return turning + (self._body - turning)[: round(_STRIDE * self._fps)].mean()

    def _first_way(self, steps: MeasuredGait, is_loop: bool) -> float | None:
        """Where the first stride or two lead, with the turning taken out. None if they lead nowhere."""
        moves, turning = np.diff(steps.path, axis=0), self.turning(is_loop)
        turned = np.interp(np.linspace(0, 1, len(steps.path)), np.linspace(0, 1, len(turning)), turning)[1:]
        path = np.cumsum([0, *((moves[:, 2] + 1j * moves[:, 0]) * np.exp(-1j * turned))])
        far = np.flatnonzero(np.abs(path) > 3)
        way = path[-1 if is_loop or not len(far) else far[0]]
        return None if stays(np.array([[0, 0, 0], [way.imag, 0, way.real]])) else float(np.angle(way))


def _across(turns: Array) -> Array:
    """The heading by a part's left, which no bow or nod changes."""
    return angles_of(-turns[:, 2, 0], turns[:, 0, 0])


def _bridged(hips: Array) -> Array:
    """The hips' heading. When lying, it follows how they swivel on the floor; in a roll it does not change."""
    ups = hips[:, 1, 1]
    known = ups > _UPRIGHT
    swivels = to_rotation_vectors(hips[1:] @ inverse(hips[:-1]))[:, 1] if len(hips) > 1 else np.zeros(0)
    for run in runs(~known):
        if ups[run].min() < _UPSIDE_DOWN:
            swivels[max(run.start - 1, 0) : run.stop] = 0
    swivelled = np.cumsum([0, *swivels])
    known[0] |= not known.any()
    drift = np.unwrap(twist_angles(hips[known], UP) - swivelled[known])
    return swivelled + np.interp(np.arange(len(hips)), np.flatnonzero(known), drift)


def _turns(angles: Array) -> list[tuple[int, int]]:
    """The first and last frame of each stretch in which the body turns one way, give or take a twist."""
    corners, low, high, sign = [0], 0, 0, 0
    for frame, angle in enumerate(angles):
        low, high = (frame if angle < angles[low] else low), (frame if angle > angles[high] else high)
        if sign <= 0 and angle - angles[low] > _TWIST:
            corners += [low] if angles[corners[-1]] - angles[low] > _TWIST else []
            sign, high = 1, frame
        elif sign >= 0 and angles[high] - angle > _TWIST:
            corners += [high] if angles[high] - angles[corners[-1]] > _TWIST else []
            sign, low = -1, frame
    return list(zip(corners, [*corners[1:], len(angles) - 1], strict=True))
