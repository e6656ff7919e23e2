"""The stage that reads a person's wrists and fingers."""

from dataclasses import replace

import numpy as np

from ...bodies.capture.hands import fitting, posing
from ...bodies.capture.hands.angles import RigHand
from ...bodies.capture.hands.fitting import FittedHand
from ...bodies.capture.hands.posing import SMALLEST
from ...bodies.capture.picture import Picture
from ...bodies.person import Body
from ...engine.mediapipe.draft import Landmarks
from ...engine.mediapipe.hands import HandLandmarks
from ...motion.clip import noted
from . import hand_search
from .hand_tracking import HandTracker
from .parts import SIDES

_MOSTLY = 0.9  # Of the frames. A hand that is read in fewer gets a note.


class HandStage:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._seen: list[list[FittedHand]] = []  # In each frame. Some may be other people's.
        self._tracker = HandTracker()
        self._photo: Picture | None = None

    def look(self, picture: Picture, person: Landmarks | None) -> None:
        self._photo = None if self._seen else picture
        self._seen.append([_fitted(side, hand) for side, hand in self._tracker.look(picture, person)])

    def apply(self, body: Body) -> Body:
        arms = [posing.Arm(body, hand) for side in SIDES if (hand := RigHand.of(body.clip.skeleton, side))]
        frames = [posing.owned(arms, frame, seen) for frame, seen in enumerate(self._seen)]
        if self._photo:
            more = [_at_arm(self._photo, arm) for arm in arms if arm.hand.side not in frames[0]]
            frames = [posing.owned(arms, 0, [*frames[0].values(), *filter(None, more)])]
        clip, small, shares = body.clip, [], {}
        for arm in arms:
            found = posing.without_flickers([frame.get(arm.hand.side) for frame in frames], clip.fps)
            shares[arm.hand.side] = sum(map(bool, found)) / len(found)
            if any(found):
                clip = noted(arm.posed(clip, found), fingers=True)
            elif np.median(arm.sizes) < SMALLEST:
                small.append(arm.hand.side)
        self.notes = _notes(shares, small, "relaxed" if body.is_draft else "as SAM 3D Body guessed")
        return replace(body, clip=clip)


def _at_arm(photo: Picture, arm: posing.Arm) -> FittedHand | None:
    """A photo has time for another look, at the posed body's own wrist, which the user may have dragged."""
    if arm.sizes[0] < SMALLEST:
        return None
    hand = hand_search.at_wrist(photo, arm.hand.side, arm.pixels[0], arm.sizes[0])
    return _fitted(arm.hand.side, hand) if hand else None


def _fitted(side: str, hand: HandLandmarks) -> FittedHand:
    """If the network took a palm for the back of the other hand, its depths may be the wrong way round."""
    signs = (1,) if hand_search.side_of(hand) == side else (1, -1)
    fits = (fitting.fit(side, hand.pixels, sign * hand.depths, hand.metres * (1, 1, sign)) for sign in signs)
    return min(fits, key=lambda fit: fit.miss)


def _notes(shares: dict[str, float], small: list[str], instead: str) -> list[str]:
    """`shares` has the share of the frames in which each hand was read."""
    hidden, notes = [side for side, share in shares.items() if not share and side not in small], []
    for sides, reason in ((small, f"too small to read (under {SMALLEST} pixels long)"), (hidden, "hidden or unclear")):
        if sides:
            subject, stays = ("The hands are", "they stay") if sides[1:] else (f"The {sides[0]} hand is", "it stays")
            notes.append(f"{subject} {reason}, so {stays} {instead}.")
    return notes + [
        f"The {side} hand was read in {share:.0%} of the frames. Short gaps are filled in, and in long ones it is"
        f" {instead}."
        for side, share in shares.items()
        if 0 < share < _MOSTLY
    ]
