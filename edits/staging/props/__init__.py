"""Picks props up and puts them down. Here the frames, the hands and the places are chosen; `picking` plays them."""

from dataclasses import replace

import numpy as np

from ....errors import KinemimeError, Problem
from ....motion.environment import Surface, level_floor
from ....motion.rotations import Array
from ....retarget import fitting, floors
from ....retarget.curves import smooth
from ....retarget.rig import UP
from ....retarget.roles.anatomy import SIDES
from ...cues import Cue
from ..shot import StagedShot
from . import carrying, grasp, picking, reaching
from .carrying import Load
from .cloud import Cloud, thinned
from .hand_skin import HandSkin
from .picking import Stop

_SOONEST, _LATEST = 1.6, 0.8  # s from the take's ends, unless a frame is given.
_STOPPING = 0.7  # s for which the body is still before that.
_NEAR_ENOUGH = 0.005  # m
_FINE, _COARSE = 0.014, 0.06  # Hands between the points of what is gripped, and of what is only avoided.
_HOPELESS = 1.0  # Arms out of reach, from which the body hardly bends.
_MOST_SPOTS = 4
_NO_HAND = 'The character has no free hand for "{}" at {}. Put down what it holds, or choose its arms in the bone map.'
_FAR = (
    '"{}" is {:.0f} cm out of reach at {}, so the character only reaches for it. Move it nearer, or change the frame.'
)
_BEFORE = '"{}" was picked up before the new frames, so it stays in the hand. To put it down, retake the whole hold.'
_NOWHERE = 'There is nowhere in reach to put "{}" down at {}, so the character keeps it. Change the last frame.'


def pick_up(shot: StagedShot) -> None:
    """A prop is put down on its cue's last frame, unless that is its first, or the take's last."""
    changes: dict[str, list[tuple[int, str]]] = {}
    moved: dict[str, Array] = {}  # The corners of those that were put down.
    carrying.carry_on(shot)
    for cue in shot.asked("pick_up"):
        if cue.span and shot.rows(cue)[0] < 0:  # A retake in the middle of a hold, which the action has already.
            if shot.rows(cue)[1] < shot.pose.frames - 1 and any(each[-1] > 0.5 for each in shot.held.values()):
                shot.warn(Problem(_BEFORE, cue.target, code="no hand"))
            continue
        first, last = shot.rows(cue) if cue.span else (_best_row(shot, cue),) * 2
        name, earlier = cue.target, changes.setdefault(cue.target, [])
        corners = moved[name] if name in moved else _corners(shot, cue, first)
        hands = _hands(shot, cue, first, corners)
        if not hands or (earlier and (earlier[-1][1] or earlier[-1][0] >= first)):
            shot.warn(Problem(_NO_HAND, name, shot.listed(np.array([first])), code="no hand"))
            continue
        errand = _Errand(shot, name, corners, hands, first, last if first < last < shot.pose.frames - 1 else None)
        if errand.play():
            earlier.append((first, hands[-1].side))
            if errand.left:
                moved[name] = (corners - errand.load.middle) @ errand.left.turn.T + errand.left.middle
            if errand.left or last >= shot.pose.frames:  # After a retake, the action puts it down as before.
                earlier.append((last, ""))
    for name, found in changes.items():
        shot.scenery.carry(name, [(shot.start + row, side) for row, side in found])


def _corners(shot: StagedShot, cue: Cue, row: int) -> Array:
    corners = shot.scenery.prop(cue.target, shot.start + row).corners.astype(float)
    if not len(corners) or not np.ptp(corners.reshape(-1, 3), axis=0).any():
        raise KinemimeError(f'"{cue.target}" has no faces to take hold of. Choose a mesh.')
    return corners


def _sides(shot: StagedShot, cue: Cue) -> list[str]:
    asked = [cue.more["hand"]] if cue.more.get("hand") in SIDES else SIDES
    return [side for side in asked if f"{side}.hand" in fitting.ends_of(shot.figure)]


def _best_row(shot: StagedShot, cue: Cue) -> int:
    """The first on which a hand is about as near as it gets, with the body as still as it gets."""
    pose, figure, middle = shot.pose, shot.figure, _corners(shot, cue, 0).mean((0, 1))
    roles = [f"{side}.{part}" for side in _sides(shot, cue) for part in ("hand", "upper_arm")] or ["hips"] * 2
    gaps = np.linalg.norm(np.array([pose.head(figure.bones[role]) for role in roles]) - middle, axis=-1)
    hips = smooth(pose.head(figure.bones["hips"]), 0.3 * shot.fps, keep_ends=True)
    speeds = np.linalg.norm(np.diff(hips, axis=0, prepend=hips[:1]), axis=-1) * shot.fps
    stopping = round(_STOPPING * shot.fps)
    speeds = np.maximum(speeds, np.pad(speeds, (stopping, 0), "edge")[: pose.frames])
    costs = ((gaps[::2] + gaps[1::2]).min(0) + speeds) / figure.leg_length
    soonest = min(round(_SOONEST * shot.fps), pose.frames // 2)
    costs = costs[soonest : max(pose.frames - round(_LATEST * shot.fps), soonest + 1)]
    return soonest + int(np.argmax(costs < costs.min() + 0.08))


def _hands(shot: StagedShot, cue: Cue, row: int, corners: Array) -> list[HandSkin]:
    """Unless the cue says: both for a wide prop, or else the nearer, with a leaning to the right."""
    figure, middle = shot.figure, corners.mean((0, 1))
    free = [side for side in _sides(shot, cue) if side not in shot.held or shot.held[side][row] < 1]
    hands = [HandSkin(figure, shot.scenery.flesh, side) for side in free]
    if len(hands) < 2 or cue.more.get("hand") == "both" or grasp.is_for_both(hands[0], corners.reshape(-1, 3)):
        return hands
    left, right = (np.linalg.norm(reaching.shoulder(shot.pose, figure, side)[row] - middle) for side in SIDES)
    return [hands[int(right < left + 0.05 * reaching.arm_length(figure, "right"))]]


class _Errand:
    """Finds the grips, and the places at which a prop is taken and left."""

    def __init__(
        self, shot: StagedShot, name: str, corners: Array, hands: list[HandSkin], first: int, last: int | None
    ) -> None:
        self._shot, self._name, self._last = shot, name, last
        figure, size, arm = shot.figure, hands[0].size, reaching.arm_length(shot.figure, hands[0].side)
        low, high = corners.min((0, 1)), corners.max((0, 1))
        middle, self._radius = (low + high) / 2, float((high - low).max()) / 2
        self._around = _around(shot, name, first, last, arm)
        prop = Cloud.of(corners, _FINE * size, middle, 1.01 * self._radius)
        near = Cloud.of(self._around.corners, 1.5 * _FINE * size, middle, self._radius + 1.3 * size)
        points = thinned(prop.points, _COARSE * size), thinned(prop.points, self._radius / 2)
        elbow = np.mean([reaching.shoulder(shot.pose, figure, hand.side)[first] for hand in hands], 0) - UP * arm / 2
        for is_far in (False, True):
            grips = grasp.grips(hands, prop, near, elbow, float(reaching.headings(shot)[first]), is_far)
            self.load = Load(grips, *points, middle, low[1], arm)
            self._taken, self._short = self._stop(first, np.eye(3), middle)
            if not _NEAR_ENOUGH < self._short < size + self._radius:
                break
        self.left: Stop | None = None

    def play(self) -> bool:
        """Change the pose, and return whether the prop is in reach."""
        shot, load, taken, last = self._shot, self.load, self._taken, self._last
        if self._short > _NEAR_ENOUGH:
            self._reach_in_vain()
            return False
        if last is not None:
            spots = carrying.spots(shot, load, self._around, taken.row, last)[:_MOST_SPOTS]
            tried = (self._stop(last, *each) for each in spots)
            self.left = next((each for each, short in tried if short <= _NEAR_ENOUGH), None)
            if not self.left:
                shot.warn(Problem(_NOWHERE, self._name, shot.listed(np.array([last])), code="out of reach"))
        middles = picking.play(shot, load, taken, self.left, carrying.carried(shot, load, self._around))
        middles[: taken.row] = shot.carried.get(self._name, middles)[: taken.row]
        shot.carried[self._name] = middles
        return True

    def _stop(self, row: int, turn: Array, place: Array) -> tuple[Stop, float]:
        """With the metres by which it is out of reach."""
        shot, load, wrists = self._shot, self.load, self.load.wrists(turn, place)
        cloud = Cloud.of(self._around.corners, _COARSE * load.grips[0].hand.size, place, self._radius + 2 * load.arm)
        bend, short = reaching.bend_for(shot, row, wrists, cloud)
        ways = [wrists[grip.hand.side] - shot.pose.head(grip.hand.bone)[row] for grip in load.grips]
        frames = reaching.frames_for(shot, float(np.linalg.norm(ways, axis=-1).max()))
        return Stop(row, turn, place, bend, frames, cloud), short

    def _reach_in_vain(self) -> None:
        shot, load, taken = self._shot, self.load, self._taken
        frame = shot.listed(np.array([taken.row]))
        shot.warn(Problem(_FAR, self._name, max(100 * self._short, 1), frame, code="out of reach"))
        bend = taken.bend * np.interp(self._short, [0, _HOPELESS * load.arm], [1, 0.15])
        bent, wrists = reaching.bent(shot, np.tile(bend, (shot.pose.frames, 1))), load.wrists(taken.turn, load.middle)
        span = np.mean([at - reaching.shoulder(bent, shot.figure, side)[taken.row] for side, at in wrists.items()], 0)
        taken = replace(taken, middle=load.middle - span * max(1 - 0.9 * load.arm / np.linalg.norm(span), 0), bend=bend)
        picking.play(shot, load, taken, taken, None)


def _around(shot: StagedShot, name: str, first: int, last: int | None, arm: float) -> Surface:
    """The rest of the set near the way that the prop takes, and a floor under the feet in case it has none."""
    pose, figure = shot.pose, shot.figure
    way = pose.head(figure.bones["hips"])[first : last and last + 1, ::2]
    box = np.array([way.min(0) - 4 * arm, way.max(0) + 4 * arm])
    ankles = [(f"{side}.foot", f"{side}.shin") for side in figure.sides_with("thigh", "shin")]
    rises = [fitting.tip(pose, figure, foot)[:, 1].min() - figure.end(shin)[1] for foot, shin in ankles]
    y = floors.at_rest(figure) + (rise if abs(rise := min(rises, default=0)) > 0.05 * figure.leg_length else 0)
    return Surface.joined("", [shot.scenery.around([name], shot.start + first, box).corners, level_floor(box, y)])
