"""What is added to a person's body once its pose is known, such as fingers, a face or colours."""

from collections.abc import Callable
from typing import Protocol

from ...bodies.capture.picture import Picture
from ...bodies.person import Body
from ...engine.mediapipe.draft import Landmarks
from .aside import Aside
from .face_stage import FaceStage
from .hand_stage import HandStage
from .texture_stage import TextureStage


class CaptureStage(Protocol):
    """One serves one person, in a photo or through a video."""

    notes: list[str]  # For the report. They are read after `apply`.

    def look(self, picture: Picture, person: Landmarks | None) -> None:
        """See the photo, or the next frame that shows the person. With only a box to go by, `person` is None.

        This may run in a thread of its own.
        """

    def apply(self, body: Body) -> Body:
        """The body has one frame for each look, and is not yet smoothed or put on the floor.

        A photo's stage is applied again after each dragged joint, so this must not change what was seen.
        """


STAGES: list[Callable[[], CaptureStage]] = [
    HandStage,
    FaceStage,
    TextureStage,
]  # In the order in which they are applied.


class Stages:
    """They look side by side, while the caller goes on to the next frame."""

    def __init__(self) -> None:
        self._stages = [stage() for stage in STAGES]
        self._asides = [Aside() for _ in self._stages]

    @property
    def notes(self) -> list[str]:
        return [note for stage in self._stages for note in stage.notes]

    def look(self, picture: Picture, person: Landmarks | None) -> None:
        for stage, aside in zip(self._stages, self._asides, strict=True):
            aside.start(stage.look, picture, person)

    def wait(self) -> None:
        for aside in self._asides:
            aside.wait()

    def apply(self, body: Body) -> Body:
        self.wait()
        for stage in self._stages:
            body = stage.apply(body)
        return body
