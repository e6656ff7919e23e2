"""The draft model as a `PoseEstimator`: it fits the mannequin to MediaPipe's landmarks."""

from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ...bodies.capture import draft
from ...bodies.capture.fitting import Fit
from ...bodies.capture.picture import Picture
from ...bodies.person import Body, Box, Camera, Pixel
from ...engine.mediapipe.draft import Landmarks
from ...models.catalogue import DRAFT
from ...motion.clip import Clip, Origin
from ...motion.rotations import Array
from ...motion.splicing import joined
from ...progress import Job, Progress
from .detection import Finder, sighting

FRAME_SECONDS = 0.12


class DraftEstimator:
    name, needs_landmarks, frame_seconds = DRAFT.name, True, FRAME_SECONDS
    notes: tuple[str, ...] = (
        "This is a draft: the mannequin, with rough depth and relaxed hands. SAM 3D Body gives shape and fingers.",
    )

    def __init__(self, path: Path, mesh: str) -> None:
        self.path, self._is_human = path, mesh == "human"
        self._fits: dict[Box, Fit] = {}
        self._frames: list[Clip] = []

    def load(self) -> Job[None]:
        yield from ()  # Finding people loads the networks.

    def warnings(self, told: Container[str] = ()) -> list[str]:
        return []

    def origin(self, **settings: Any) -> Origin:
        return Origin(self.name, DRAFT.licence.name, settings=settings)

    def estimate(
        self,
        finder: Finder,
        box: Box,
        person: Landmarks | None,
        camera: Camera,
        moved: Mapping[str, Pixel],
        height: float | None,
    ) -> Job[Body]:
        assert person
        yield Progress("Posing the draft", 0, 1)
        fit = self._fits[box] = Fit(sighting(finder.steadied(person), camera).with_moved(moved))
        raw = {"pixels": person.pixels, "metres": person.metres, "visibility": person.visibility}
        landmarks = {f"landmark_{key}": array.astype(np.float32) for key, array in raw.items()}
        return Body(fit.clip, draft.figure(), camera, box, None, None, landmarks)

    def planted(self, body: Body, up: Array) -> Body:
        self._fits[body.box].plant(up)
        return replace(body, clip=self._fits[body.box].clip)

    def add_frame(self, frame: Picture, box: Box, person: Landmarks | None, camera: Camera) -> Job[None]:
        assert person
        self._frames.append(Fit(sighting(person, camera)).clip)
        yield from ()

    def moving_body(self, camera: Camera, box: Box, height: float | None) -> Body:
        return Body(joined(self._frames), draft.figure(), camera, box)
