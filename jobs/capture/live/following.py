"""From what is seen in one frame after another to a steady pose, without waiting for later frames."""

import math
from dataclasses import dataclass, replace

import numpy as np

from ....bodies.capture import expression
from ....bodies.capture.hands import fitting, posing
from ....bodies.capture.hands.angles import RigHand
from ....bodies.capture.hands.fitting import FittedHand
from ....bodies.capture.live.face_reader import FaceReader
from ....bodies.capture.live.filters import Steadier
from ....bodies.capture.live.footing import Footing
from ....bodies.capture.world.reading import Reading
from ....bodies.person import Body
from ....engine.mediapipe.regions import Region
from ....motion.clip import Clip
from ....motion.face import ARKIT, Face
from ....motion.rotations import from_two_columns
from ..face_stage import SeenFace, head_turns
from ..parts import SIDES
from .frames import Glimpse
from .watching import Sight

_HELD = 0.4  # Seconds for which a hand or a face that is lost stays as it was.
_FAINT = 0.005  # A lower weight is 0, so that Blender skips its shape key.


@dataclass(frozen=True, eq=False)
class Details:
    """What a frame shows besides the body. It keeps no picture."""

    taken: float
    camera: int
    glimpse: Glimpse
    hands: list[FittedHand]
    head: SeenFace | None
    face: Face


class DetailReader:
    def __init__(self) -> None:
        self._hands: dict[str, tuple[float, FittedHand]] = {}
        self._regions: dict[str, Region] = {}
        self._face, self._weights, self._face_at = FaceReader(), np.zeros(len(ARKIT)), -math.inf
        self._steadier = Steadier(at_rest=2.0, with_speed=3.0)

    def read(self, sight: Sight) -> Details:
        now, frame = sight.frame.taken, sight.frame
        self._hands = {side: kept for side, kept in self._hands.items() if now - kept[0] < _HELD}
        for side, hand in sight.hands.items():
            if side in self._hands and hand.region is self._regions[side]:  # It was not read again, only moved.
                fitted = replace(self._hands[side][1], pixels=hand.pixels)
            else:
                fitted = fitting.fit(side, hand.pixels, hand.depths, hand.metres)
            self._hands[side], self._regions[side] = (now, fitted), hand.region
        seen = SeenFace.of(sight.face, sight.picture.pixels, sight.person) if sight.face else None
        if seen and not seen.fault:
            self._weights, self._face_at = self._face.read(seen.moves, seen.size), now
        weights = self._steadier(self._weights[:, None] * (now - self._face_at < _HELD), now)
        weights = weights * (weights > _FAINT)
        face = dict(zip(ARKIT, weights, strict=True)) if self._face_at > -math.inf else {}
        head = seen if seen and seen.shows_direction else None
        return Details(now, frame.camera, sight.glimpse, [hand for _, hand in self._hands.values()], head, face)


class Follower:
    """One serves one camera."""

    def __init__(self, body: Body) -> None:
        self._hands = [hand for side in SIDES if (hand := RigHand.of(body.clip.skeleton, side))]
        self._footing, self._steadier = Footing(body), Steadier(at_rest=1.0, with_speed=2.0)

    def pose(self, body: Body, reading: Reading, details: Details) -> Clip:
        """One frame, standing on the floor."""
        clip, arms = body.clip, [posing.Arm(body, hand) for hand in self._hands]
        if details.head and expression.has_neck(body):
            clip = expression.with_head(body, head_turns(body.camera, [details.head]), np.zeros(1, int))
        owned = posing.owned(arms, 0, details.hands)
        for arm in arms:
            if hand := owned.get(arm.hand.side):
                clip = arm.posed(clip, [hand])
        turns = self._steadier(clip.rotations[0].reshape(-1, 9), details.taken).reshape(1, -1, 3, 3)
        clip = replace(clip, rotations=from_two_columns(turns[..., 0], turns[..., 1]), face=details.face)
        return self._footing.placed(clip, reading, details.glimpse.has_legs, details.taken)
