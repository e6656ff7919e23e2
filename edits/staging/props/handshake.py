"""Puts a hand into another character's, palm to palm, and keeps it there as that moves."""

import numpy as np

from ....errors import Problem
from ....motion.rotations import Array, about, blend, rotate, unit
from ....retarget import fitting
from ....retarget.curves import smooth
from ....retarget.rig import LEFT, UP
from ...cues import Cue
from ...editable import OtherHand
from ..shot import StagedShot
from . import carrying, closing, reaching
from .cloud import Cloud, thinned
from .hand_skin import OUT, HandSkin

_CROSSED = np.radians(55)  # Between the lines of two hands that are shaken, from straight opposite.
_CROSSINGS = np.radians(np.arange(0, 360, 15))
_HELD_OUT = 0.3  # Arms by which a hand that is offered comes towards the other character.
_EVERY, _CLOSING = 0.4, 0.25  # s
_NEAR_ENOUGH = 0.01  # m
_NO_HAND = 'The character has no {} hand to give to "{}". Choose its bones in the bone map.'
_FAR = 'The hand of "{}" is up to {:.0f} cm out of reach at {}. Bring the two nearer, or shorten the range.'
_OFFERED = '"{}" holds no hand out at {}, so the character offers its own. Now give "{}" the same handshake.'


def shake_hands(shot: StagedShot) -> None:
    for cue in shot.asked("shake_hands"):
        side = "left" if cue.more.get("hand") == "left" else "right"
        if f"{side}.hand" in fitting.ends_of(shot.figure):
            _shake(shot, cue, HandSkin(shot.figure, shot.scenery.flesh, side))
        else:
            shot.warn(Problem(_NO_HAND, side, cue.target, code="no hand"))


def _shake(shot: StagedShot, cue: Cue, hand: HandSkin) -> None:
    figure, rows, side = shot.figure, np.arange(shot.pose.frames), hand.side
    other, (first, last) = (
        shot.scenery.hand_of(cue.target, side, shot.frames),
        (shot.rows if cue.more.get("follows") else shot.lasting)(cue),
    )
    theirs, during = HandSkin(other.figure, other.flesh, side), (rows >= first) & (rows <= last)
    shoulders, arm = reaching.shoulder(shot.pose, figure, side), reaching.arm_length(figure, side)
    held_out = ((other.wrists - other.shoulders) * unit((shoulders - other.shoulders) * [1, 0, 1])).sum(-1)
    if np.median(held_out[during]) < _HELD_OUT * reaching.arm_length(other.figure, side) and not cue.more.get(
        "follows"
    ):
        shot.warn(Problem(_OFFERED, cue.target, shot.listed(during), cue.target, code="offered"))
        other = _met(hand, theirs, other, shoulders, arm)
    axes, wrists, shape = _clasp(hand, theirs, other, shoulders - UP * arm / 2, during)

    # Before and after, the hand aims at where the other's is at the range's ends.
    nearest = smooth(rows.clip(first, last).astype(float), 0.1 * shot.fps).round().astype(int)
    hold = np.where(during, 0, reaching.eased(np.abs(rows - nearest) / (0.5 * shot.fps)))
    wrists = wrists + hold[:, None] * (smooth(wrists[rows.clip(first, last)], 0.1 * shot.fps) - wrists)
    keys = np.unique([*rows[during][:: max(round(_EVERY * shot.fps), 1)], rows[during][-1]])
    bends = np.array([reaching.bend_for(shot, row, {side: wrists[row]})[0] for row in keys])
    bends = smooth(np.column_stack([np.interp(rows, keys, each) for each in bends.T]), _EVERY * shot.fps)
    own = shot.pose.head(hand.bone)
    frames = reaching.frames_for(shot, float(np.linalg.norm(wrists - own, axis=-1)[keys[0]]))
    beyond = np.maximum(first - rows, rows - last)
    shares = reaching.eased(1 - beyond / (min(frames, first) if first > frames / 2 else frames))
    pose = reaching.bent(shot, bends * carrying.along(shares)[:, None])
    shot.pose.turns, shot.pose.heads = pose.turns, pose.heads

    turns = blend(pose.turn(hand.bone), axes @ hand.axes.T, shares)
    away = -rotate(axes, np.array([0.9, 0, 0.4]))
    way = carrying.led((pose.head(hand.bone), wrists), shares, away, wrists[:, None], [], arm)
    reaching.place_hand(shot, side, turns, way, shares, during)
    closes = reaching.eased(1 - beyond / (_CLOSING * shot.fps))
    stages = (closing.opened(hand, shape), shares), (shape, closes)
    reaching.shape_fingers(shot.pose, [(hand.local_turns(angles), each) for angles, each in stages])
    if (misses := np.linalg.norm(shot.pose.head(hand.bone) - wrists, axis=-1) * during).max() > _NEAR_ENOUGH:
        shot.warn(
            Problem(_FAR, cue.target, 100 * misses.max(), shot.listed(misses > _NEAR_ENOUGH), code="out of reach")
        )


def _met(hand: HandSkin, theirs: HandSkin, other: OtherHand, shoulders: Array, arm: float) -> OtherHand:
    """The other's hand as it would be held out, half way between the two and at the height of their elbows."""
    x, _, z = (shoulders - other.shoulders).T
    ahead = np.array([[0, 0, -1 if hand.side == "left" else 1], [0, 1, 0], [1, 0, 0]])
    axes = about(UP, np.arctan2(x, z)) @ about(LEFT, _CROSSED / 2) @ ahead
    places = (shoulders + other.shoulders) / 2 - UP * 0.6 * arm - rotate(axes, theirs.middle)
    return other._replace(turns=axes @ theirs.axes.T, wrists=places)


def _clasp(
    hand: HandSkin, theirs: HandSkin, other: OtherHand, elbows: Array, during: Array
) -> tuple[Array, Array, list[Array]]:
    """The hand's axes and wrists on each frame, and its fingers' angles. It lies across the other as its arm comes."""
    frames = other.turns @ theirs.axes
    coming = unit(rotate(np.swapaxes(frames, 1, 2), other.wrists - elbows)[during].mean(0))
    lines = np.column_stack([-np.cos(_CROSSINGS), -np.sin(_CROSSINGS), 0 * _CROSSINGS])
    crossing = _CROSSINGS[np.argmax(lines @ coming + 1.5 * np.cos(_CROSSINGS - _CROSSED))]
    turn = about(OUT, crossing) @ np.diag([-1.0, 1, -1])  # From this hand's space to the other's.
    skin = np.concatenate([theirs.palm, *(each.posed(each.flat) for each in theirs.fingers if not each.is_thumb)])
    solid = (skin - theirs.middle) @ turn + hand.middle
    palm = (theirs.palm - theirs.middle) @ turn + hand.middle
    room = float(np.nan_to_num(hand.room(palm)[1], posinf=0))
    cloud = Cloud(thinned(solid - room * OUT, closing.TOUCH * hand.size))
    wrist = theirs.middle + turn @ (room * OUT - hand.middle)
    return frames @ turn, other.wrists + rotate(frames, wrist), closing.closed(hand, cloud.gaps)[0]
