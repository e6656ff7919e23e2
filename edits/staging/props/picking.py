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


def play(shot: StagedShot, load: Load, taken: Stop, left: Stop | None, carried: tuple[Array, Array] | None) -> Array:
    """Change the pose, and return the prop's middles. With nothing `carried`, the hands only go there and back."""
    rows, stops = np.arange(shot.pose.frames), [taken, *([left] if left else [])]
    held = max(left.row - taken.row, 1) if left else np.inf
    arrives, leaves = taken.row - _wait(shot, taken), left.row + _wait(shot, left) if left else np.inf
    lead = min(taken.frames, arrives) if arrives > taken.frames / 2 else taken.frames  # From the take's own first pose.
    reaches = reaching.eased(1 + (rows - arrives) / lead)
    lifts = reaching.eased((rows - taken.row) / min(taken.frames, held)) * (carried is not None)
    lowers = reaching.eased(1 + (rows - left.row) / min(left.frames, held)) if left else 0 * reaches
    returns = reaching.eased((rows - leaves) / left.frames) if left else 0 * reaches
    down, away = carrying.along(lowers), carrying.along(1 - returns)
    bends = np.outer(carrying.along(reaches) * carrying.along(1 - lifts) * (1 - down), taken.bend)
    bends += np.outer(down * away, stops[-1].bend)
    exact = ((rows >= arrives - 1) & (rows <= taken.row + 1)) | (
        (rows >= stops[-1].row - 1) & (rows <= leaves + 1) & bool(left)
    )
    exact |= (rows >= arrives) & (rows <= leaves) & (len(load.grips) > 1)
    shot.glances += [((round(each.row - 0.6 * each.frames), each.row), each.middle) for each in stops]
    before, body = shot.pose.head(shot.figure.bones["hips"]), load.shoulders(shot)
    pose = reaching.bent(shot, bends)
    shot.pose.turns, shot.pose.heads = pose.turns, pose.heads

    turns, middles = np.broadcast_to(taken.turn, (len(rows), 3, 3)), _resting(shot, taken, before)
    if carried:
        hands = np.concatenate([grip.placed(grip.bulk) for grip in load.grips])
        points = np.concatenate([load.points, hands]) - load.middle
        turns, middles = carried[0], carried[1] + load.shoulders(shot) - body
        for stop, shares in zip(stops, (1 - lifts, lowers), strict=False):
            turns, ends = blend(turns, stop.turn, shares), (middles, _resting(shot, stop, before))
            middles = carrying.led(ends, shares, UP / 2, points @ inverse(turns), [stop.around], load.arm)
        middles = carrying.within_reach(shot, load, turns, middles, lifts * (1 - lowers))
    for grip in load.grips:
        hand_turns, wrists = turns @ grip.turn, load.wrists(turns, middles)[grip.hand.side]
        for stop, shares in zip(stops, (reaches, 1 - returns), strict=False):
            hand_turns, wrists = _to_the_prop(shot, load, grip, stop, hand_turns, wrists, shares)
        reaching.place_hand(shot, grip.hand.side, hand_turns, wrists, reaches * (1 - returns), exact)
        closes = reaching.eased(1 + (rows - taken.row) / (_CLOSING * shot.fps)) * (carried is not None)
        closes *= 1 - reaching.eased((rows - left.row) / (_CLOSING * shot.fps)) if left else 1
        free = reaching.eased(3 * lifts) * reaching.eased(3 - 3 * lowers)
        opens = np.minimum(1.6 * reaches, 1.6 - 1.6 * returns)
        shapes = (
            (closing.opened(grip.hand, grip.shape), reaching.eased(opens)),
            (grip.shape, closes),
            (grip.lifted, free),
        )
        reaching.shape_fingers(shot.pose, [(grip.hand.local_turns(shape), shares) for shape, shares in shapes])
    return np.where(
        (rows < taken.row)[:, None],
        taken.middle,
        np.where((rows > stops[-1].row)[:, None] & bool(left), stops[-1].middle, middles),
    )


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
