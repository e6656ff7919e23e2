"""One pick-up from beginning to end: reach, close, lift, carry, put down, let go."""

from dataclasses import dataclass

import numpy as np

from ....motion.rotations import Array, blend, inverse, rotate, unit
from ....retarget.curves import smooth
from ....retarget.rig import UP
from ..shot import StagedShot
from . import carrying, closing, reaching
from .carrying import Load
from .cloud import Cloud
from .grasp import Grip

_CLOSING = 0.25  # s
_WALKING = 0.8  # Legs a second, at which a hand no longer waits for its fingers.
_LINGERING = 0.3  # s around a stop. Further from it, the hand's goal goes along with the body.


@dataclass(frozen=True, eq=False)
class Stop:
    """A moment at which the hands are on the prop, and the prop is at rest."""

    row: int
    turn: Array
    middle: Array
    bend: Array
    frames: float  # That a reach takes.
    around: Cloud


class _Phases:
    """Each goes from 0 to 1 over its part of the take."""

    def __init__(self, shot: StagedShot, taken: Stop, left: Stop | None, is_lifted: bool) -> None:
        rows, short = np.arange(shot.pose.frames), _CLOSING * shot.fps
        arrives, held = taken.row - _wait(shot, taken), max(left.row - taken.row, 1) if left else np.inf
        # If there is time, it sets off from the take's own first pose.
        lead = min(taken.frames, arrives) if arrives > taken.frames / 2 else taken.frames
        self.reaches = reaching.eased(1 + (rows - arrives) / lead)
        self.closes = reaching.eased(1 + (rows - taken.row) / short) * is_lifted
        self.lifts = reaching.eased((rows - taken.row) / min(taken.frames, held)) * is_lifted
        self.lowers = self.opens = self.returns = np.zeros(len(rows))
        self.is_at_rest = (rows >= arrives - 1) & (rows <= taken.row + 1)  # With the hands on it.
        if left:
            leaves = left.row + _wait(shot, left)
            self.lowers = reaching.eased(1 + (rows - left.row) / min(left.frames, held))
            self.opens = reaching.eased((rows - left.row) / short)
            self.returns = reaching.eased((rows - leaves) / left.frames)
            self.is_at_rest |= (rows >= left.row - 1) & (rows <= leaves + 1)


def play(shot: StagedShot, load: Load, taken: Stop, left: Stop | None, carried: tuple[Array, Array] | None) -> Array:
    """Change the pose, and return the prop's middles. With nothing `carried`, the hands only go there and back."""
    now, stops = _Phases(shot, taken, left, carried is not None), [taken, *([left] if left else [])]
    shot.glances += [((round(each.row - 0.6 * each.frames), each.row), each.middle) for each in stops]
    there, up, down, back = map(carrying.along, (now.reaches, 1 - now.lifts, now.lowers, 1 - now.returns))
    hips, shoulders = shot.pose.head(shot.figure.bones["hips"]), load.shoulders(shot)
    pose = reaching.bent(shot, np.outer(there * up * (1 - down), taken.bend) + np.outer(down * back, stops[-1].bend))
    shot.pose.turns, shot.pose.heads = pose.turns, pose.heads

    turns, middles = np.broadcast_to(taken.turn, (pose.frames, 3, 3)), _resting(shot, taken, hips)
    if carried:
        points = np.concatenate([load.points, *(grip.placed(grip.bulk) for grip in load.grips)]) - load.middle
        turns, middles = carried[0], carried[1] + load.shoulders(shot) - shoulders
        for stop, shares in zip(stops, (1 - now.lifts, now.lowers), strict=False):
            turns, ends = blend(turns, stop.turn, shares), (middles, _resting(shot, stop, hips))
            middles = carrying.led(ends, shares, UP / 2, points @ inverse(turns), [stop.around], load.arm)
        middles = carrying.within_reach(shot, load, turns, middles, now.lifts * (1 - now.lowers))
    on_it = now.reaches * (1 - now.returns)
    exact = now.is_at_rest | ((on_it == 1) & (len(load.grips) > 1))  # A prop goes with one hand, but not with two.
    for grip in load.grips:
        hand_turns, wrists = turns @ grip.turn, load.wrists(turns, middles)[grip.hand.side]
        for stop, shares in zip(stops, (now.reaches, 1 - now.returns), strict=False):
            hand_turns, wrists = _to_the_prop(shot, load, grip, stop, hand_turns, wrists, shares)
        reaching.place_hand(shot, grip.hand.side, hand_turns, wrists, on_it, exact)
        if len(load.grips) == 1:
            shot.aloft[grip.hand.side] = shot.aloft.get(grip.hand.side, 0) + now.lifts * (1 - now.lowers)
        shapes = (
            (closing.opened(grip.hand, grip.shape), reaching.eased(1.6 * on_it)),
            (grip.shape, now.closes * (1 - now.opens)),
            (grip.lifted, reaching.eased(3 * now.lifts) * reaching.eased(3 - 3 * now.lowers)),
        )
        reaching.shape_fingers(shot.pose, [(grip.hand.local_turns(shape), shares) for shape, shares in shapes])
    middles[: taken.row] = taken.middle
    if left:
        middles[left.row :] = left.middle
    return middles


def _wait(shot: StagedShot, stop: Stop) -> float:
    """For how many frames a hand is still while its fingers move."""
    hips = smooth(shot.pose.head(shot.figure.bones["hips"]), 0.2 * shot.fps, keep_ends=True)
    speed = np.linalg.norm(hips[stop.row] - hips[max(stop.row - 1, 0)]) * shot.fps / shot.figure.leg_length
    return 0.8 * _CLOSING * shot.fps * max(1 - float(speed) / _WALKING, 0)


def _resting(shot: StagedShot, stop: Stop, hips: Array) -> Array:
    """[frames, 3]: the prop's middle as the hands aim for it. A character that walks past does not strain after it."""
    gone = smooth(hips * [1, 0, 1], 0.2 * shot.fps, keep_ends=True)
    times = (np.arange(len(hips)) - stop.row) / (_LINGERING * shot.fps)
    return stop.middle + (gone - gone[stop.row]) * (1 - np.exp(-(times**2) / 2))[:, None]


def _to_the_prop(
    shot: StagedShot, load: Load, grip: Grip, stop: Stop, turns: Array, wrists: Array, shares: Array
) -> tuple[Array, Array]:
    """From the hand's own motion to these turns and wrists. It comes in with its palm first."""
    hand, prop = grip.hand, Cloud(stop.middle + (load.surface - load.middle) @ stop.turn.T)
    turns = blend(shot.pose.turn(hand.bone), turns, 1 - (1 - shares) ** 2)
    body = (grip.bulk @ hand.axes.T) @ inverse(turns)
    away = -unit(rotate(stop.turn, grip.axes @ [0.6, 0, 0.8]))
    return turns, carrying.led((shot.pose.head(hand.bone), wrists), shares, away, body, [stop.around, prop], load.arm)
