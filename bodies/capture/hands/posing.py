"""Puts the hands that were read from pictures on a body, and fills the frames in which one was not seen."""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from ....motion.clip import Clip
from ....motion.rotations import (
    Array,
    about,
    blend,
    from_rotation_vectors,
    inverse,
    to_rotation_vectors,
    twist_angles,
    unit,
)
from ....motion.warp import runs, smoothstep
from ...person import Body
from ..world.steadying import running_median
from .angles import RigHand
from .fitting import FittedHand

SMALLEST = 32  # Pixels from the wrist to the middle finger's tip. Below that, a relaxed hand is the better guess.
_TWIST = np.radians(120)  # More than a forearm can, since the roll of the upper arm is rough.
_BEND = np.radians([5, 40, 80])  # The wrist's limits, about the hand's axes.
_IMPOSSIBLE = np.radians(125)  # A hand at this angle to the forearm is somebody else's.
_FOREARM_SHARE = 0.6  # Of the twist. Skin wrings at a joint that takes it all.
_REACH, _SIZES = 0.7, (0.5, 1.9)  # Limits on a hand's distance from the wrist and on its size, in the body's own hands.
_SAME = 0.12  # The mean distance between two readings of one hand, in its lengths.
_GLITCH, _BRIDGED, _EASE = 0.07, 0.6, 0.35  # Seconds: a misreading, a gap that is crossed, and letting go.


class Arm:
    """One arm of a body, in all its frames."""

    def __init__(self, body: Body, hand: RigHand) -> None:
        clip, rest = body.clip, body.clip.skeleton.rest_positions
        self.hand, self._clip, self._camera, self._axes = hand, clip, body.camera, hand.axes
        self._forearm, elbow = clip.skeleton.parents[hand.wrist], body.sides[hand.side == "right"].elbow
        self._along = unit(rest[hand.wrist] - rest[elbow])
        self._share = _FOREARM_SHARE if self._forearm == elbow else 1  # MHR has a joint for the twist alone.
        self._untwist = about(self._along, -twist_angles(clip.rotations[:, self._forearm], self._along))
        self._untwisted = clip.world_rotations[:, self._forearm] @ self._untwist
        self.pixels = body.camera.project(clip.positions[:, [hand.wrist, *hand.fingers[[4, 1], 0]]])
        depths = (body.camera.position - clip.positions[:, hand.wrist]) @ body.camera.axes[:, 2]
        length = np.linalg.norm(rest[hand.fingers[2, 3]] - rest[hand.wrist])
        self.sizes = body.camera.focal * length / depths.clip(min=0.05)  # Of the hand, in pixels.

    def gap(self, frame: int, hand: FittedHand) -> float:
        """From this wrist to the hand's, in hand lengths. It is infinite if the hand cannot be this arm's."""
        size = self.sizes[frame]
        if hand.side != self.hand.side or size < SMALLEST or not _SIZES[0] < hand.size / size < _SIZES[1]:
            return math.inf
        is_in_line = self._along @ self._turn(frame, hand) @ self._along > np.cos(_IMPOSSIBLE)
        return math.dist(hand.pixels[0], self.pixels[frame, 0]) / size if is_in_line else math.inf

    def posed(self, clip: Clip, hands: Sequence[FittedHand | None]) -> Clip:
        """Give the clip one hand in each frame. Where there is none for long, it keeps its own."""
        seen = {frame: hand for frame, hand in enumerate(hands) if hand}
        values = np.array([np.append(self._wrist(frame, hand), hand.angles) for frame, hand in seen.items()])
        values, weights = _filled(values, np.array(list(seen)), clip.frames, clip.fps)
        twist, bend, angles = values[:, 0], values[:, 1:4], values[:, 4:].reshape(-1, 5, 5)
        forearm = clip.rotations[:, self._forearm] @ self._untwist @ about(self._along, self._share * twist)
        wrist = about(self._along, (1 - self._share) * twist) @ from_rotation_vectors(bend)
        wanted = np.concatenate([forearm[:, None], wrist[:, None], self.hand.rotations(angles)], 1)
        joints, rotations = [self._forearm, self.hand.wrist, *self.hand.joints], clip.rotations.copy()
        rotations[:, joints] = wanted if weights.min() == 1 else blend(rotations[:, joints], wanted, weights[:, None])
        return replace(clip, rotations=rotations)

    def _turn(self, frame: int, hand: FittedHand) -> Array:
        return self._untwisted[frame].T @ hand.axes_in_world(self._camera) @ self._axes.T

    def _wrist(self, frame: int, hand: FittedHand) -> Array:
        """The forearm's twist and the wrist's rotation vector, within their limits."""
        turn = self._turn(frame, hand)
        twist = twist_angles(turn, self._along)
        bend = to_rotation_vectors(inverse(about(self._along, twist)) @ turn)
        excess = np.linalg.norm((bend @ self._axes / _BEND)[1:])
        return np.append(twist.clip(-_TWIST, _TWIST), bend / max(excess, 1))


def owned(arms: Sequence[Arm], frame: int, candidates: Sequence[FittedHand]) -> dict[str, FittedHand]:
    """The hands that belong at the ends of these arms, by side. A hand that was read twice goes to the nearer."""
    chosen: dict[str, FittedHand] = {}
    for gap, hand in sorted(((arm.gap(frame, hand), hand) for arm in arms for hand in candidates), key=itemgetter(0)):
        if gap < _REACH and not any(is_same(hand.pixels, other.pixels, hand.size) for other in chosen.values()):
            chosen.setdefault(hand.side, hand)
    return chosen


def is_same(first: Array, second: Array, size: float) -> bool:
    """Whether two sets of pixels are readings of one hand of this size."""
    return bool(np.linalg.norm(first - second, axis=1).mean() < _SAME * size)


def without_flickers(hands: Sequence[FittedHand | None], fps: float) -> list[FittedHand | None]:
    """Leave out a hand that is seen only for an instant, far from the other frames that show it."""
    seen, kept = np.array([hand is not None for hand in hands]), list(hands)
    for run in runs(_bridged(seen, fps)):
        if seen[run].sum() < min(1.5 * _GLITCH * fps, len(hands) / 2):
            kept[run] = [None] * (run.stop - run.start)
    return kept


def _bridged(seen: Array, fps: float) -> Array:
    held = seen.copy()
    for gap in runs(~seen):
        held[gap] = gap.start > 0 and gap.stop < len(seen) and gap.stop - gap.start <= _BRIDGED * fps
    return held


def _filled(values: Array, found: Array, frames: int, fps: float) -> tuple[Array, Array]:
    """From values [found, n] to values for all frames, and the weight that each frame gives them.

    A median takes out misreadings and keeps quick changes sharp. The rest is smoothed later, with the body.
    """
    if frames == 1:
        return values, np.ones(1)
    times, reach = np.arange(frames), round(_GLITCH * fps)
    filled, weights = np.zeros((frames, values.shape[1])), np.zeros(frames)
    for run in runs(_bridged(np.isin(times, found), fps)):
        inside = (run.start <= found) & (found < run.stop)
        steady = running_median(values[inside], reach)
        weight = smoothstep(1 - np.maximum(run.start - times, times - run.stop + 1) / (_EASE * fps))
        near = weight > weights
        filled[near] = np.transpose([np.interp(times[near], found[inside], column) for column in steady.T])
        weights[near] = weight[near]
    return filled, weights
