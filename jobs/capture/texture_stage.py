"""Gives the human the colours of the photo, or of the frame of a video that shows the person best."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from ...bodies.capture.picture import Picture
from ...bodies.capture.texture.bake import bake
from ...bodies.capture.texture.view import pixels_per_metre, view_of
from ...bodies.person import Body
from ...engine.mediapipe.draft import NAMES, Landmarks
from ...engine.mediapipe.face import FaceLandmarks
from . import parts

_SHOULDERS = [NAMES.index(f"{side}_shoulder") for side in parts.SIDES]
_OUTLINE_PIXEL = 0.01  # Metres.


class TextureStage:
    def __init__(self) -> None:
        self.notes: list[str] = []
        self._looks = 0
        self._best: tuple[int, Picture, Landmarks] | None = None

    def look(self, picture: Picture, person: Landmarks | None) -> None:
        if person and person.mask.size > 1 and (not self._best or _worth(person) > _worth(self._best[2])):
            self._best = self._looks, picture, person
        self._looks += 1

    def apply(self, body: Body) -> Body:
        if not (body.is_human and self._best):
            return body
        frame, picture, person = self._best
        posed, face = replace(body, clip=body.clip[frame : frame + 1]), self._face
        outline = parts.outline(picture, person, _OUTLINE_PIXEL * pixels_per_metre(posed))
        view = view_of(posed, outline, face.pixels + 0.5 if face else None, _guessed(body, person))
        return replace(body, texture=bake(posed, picture, view))

    @cached_property
    def _face(self) -> FaceLandmarks | None:
        assert self._best
        return parts.face(*self._best[1:])


def _guessed(body: Body, person: Landmarks) -> list[int]:
    """The elbows and knees whose wrists and ankles are not seen."""
    return [
        joint
        for name, side in zip(parts.SIDES, body.sides, strict=True)
        for joint, end in ((side.elbow, "wrist"), (side.knee, "ankle"))
        if person.visibility[NAMES.index(f"{name}_{end}")] < 0.5
    ]


def _worth(person: Landmarks) -> float:
    """Most for somebody who is whole in the picture, large, and faces the camera."""
    left, right = person.metres[_SHOULDERS]
    facing = (left - right)[0] / max(float(np.linalg.norm(left - right)), 1e-6)
    return float(person.visibility.mean() ** 3 * np.sqrt(person.region.side) * (2 + facing))
