"""Holds a hand still, on the other hand, on an object or at a place."""

import numpy as np

from ..errors import KinemimeError, Problem, refusal
from ..motion.constraints import listed
from ..motion.rotations import Array, blend, inverse, rotate
from ..retarget import fitting
from ..retarget.figure import HumanoidRig
from ..retarget.roles.anatomy import SIDES
from . import blending
from .blending import Span
from .editable import Editable, EditableClip, rows
from .settings import FARTHEST, OTHER, STILL, Edits, check_span

_EASE = 0.4  # s, before and after the range.
_STRAIGHTEST = 0.998  # How much of the bend that is left in an elbow a pin may use up.
_ROUNDS = 3
_CLOSE, _NEAR_ENOUGH = 0.002, 0.01  # m, from a pin.


def label(edits: Edits) -> str | None:
    return "pinned" if edits.pins else None


def check(edits: Edits, frames: Span) -> None:
    check_span("pin_range", edits.pin_range, frames, None if edits.pins else Problem("{--pin-left} or {--pin-right}"))
    if list(edits.pins.values()) == [OTHER, OTHER]:
        raise KinemimeError("Each hand is pinned to the other, so neither leads. Pin only one of them.")
    for side, target in edits.pins.items():
        if not isinstance(target, str) and not (len(target) == 3 and all(abs(x) < FARTHEST for x in target)):
            raise refusal(
                "{option:option}: a place is three numbers, X Y Z in metres, not {place}.",
                option=f"pin_{side}",
                place=list(target),
            )


def check_arms(figure: HumanoidRig, edits: Edits) -> None:
    for side in SIDES if OTHER in edits.pins.values() else edits.pins:
        if not figure.has(f"{side}.hand") or not fitting.can_reach(figure, f"{side}.hand"):
            raise KinemimeError(
                f'"{figure.rig.name}" has no {side} arm with a hand, so that cannot be pinned. Choose its bones in the '
                "bone map."
            )


def apply(take: Editable, edits: Edits) -> None:
    """A hand that follows the other comes after it."""
    take.commit()
    check_arms(take.figure, edits)
    for side in sorted(edits.pins, key=lambda side: edits.pins[side] == OTHER):
        _pin(take, side, *_goal(take, side, edits), rows(take, edits.pin_range))


def _goal(take: Editable, side: str, edits: Edits) -> tuple[Array | None, Array]:
    """The hand's turns, if it has any to keep, and its places. It rides on a carrier as it lies to it at first."""
    target, first = edits.pins[side], rows(take, edits.pin_range)[0]
    hand_turns, hand_places = take.place(f"{side}.hand")
    if target == STILL:
        return hand_turns[first], hand_places[first]
    turns, places = take.place(f"{SIDES[side == 'left']}.hand") if target == OTHER else take.target(side, target)
    if turns is None or not (target == OTHER or edits.keep_offset):
        return None, places
    change = turns @ inverse(turns[first])
    return change @ hand_turns[first], places + rotate(change, hand_places[first] - places[first])


def _pin(take: Editable, side: str, turns: Array | None, places: Array, span: Span) -> None:
    """A rig may stretch or move its bones in ways of its own, so the wrist is measured on it and corrected."""
    role, shares, miss = f"{side}.hand", blending.weights(take.pose.frames, span, _EASE * take.fps), 0.0
    for _ in range(_ROUNDS):
        pose, hand = take.pose, take.figure.bones[role]
        arm, old_turns = fitting.PosedLimb(pose, take.figure, role), pose.turn(hand)
        goal = places - (take.place(role)[1] - arm.end)
        shortfall = arm.shortfall(goal, _STRAIGHTEST)
        arm.reach(arm.end + shares[:, None] * (goal - shortfall - arm.end), _STRAIGHTEST, shares > 0)
        if turns is not None:
            pose.rotate(hand, blend(old_turns, turns, shares) @ inverse(pose.turn(hand)))
        beyond = np.linalg.norm(shortfall, axis=-1) * (shares == 1)
        if isinstance(take, EditableClip):
            break
        take.commit()
        miss = np.linalg.norm(take.place(role)[1] - places, axis=-1)[(shares == 1) & (beyond < 1e-6)].max(initial=0)
        if miss < _CLOSE:
            break
    if len(far := np.flatnonzero(beyond > _NEAR_ENOUGH)):
        take.warn(
            f"The {side} hand's pin is up to {100 * beyond.max():.0f} cm out of reach at {listed(far + take.start)}. "
            "Move it nearer, or shorten the range."
        )
    if miss > _NEAR_ENOUGH:
        take.warn(
            f"The {side} hand ends up to {100 * miss:.0f} cm from its pin. If a constraint or a driver holds that arm, "
            "switch it off over the range."
        )
