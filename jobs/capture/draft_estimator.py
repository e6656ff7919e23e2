"""The draft model as a `PoseEstimator`: it fits the human or the mannequin to MediaPipe's landmarks."""

from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ...bodies.capture import draft
from ...bodies.capture.fitting import Fit
from ...bodies.capture.outline import Outline
from ...bodies.capture.picture import Picture
from ...bodies.capture.shape_fit import ShapeFit, agreed
from ...bodies.capture.world.observations import Observations
from ...bodies.human.human import make_human
from ...bodies.human.physique import Physique, physique
from ...bodies.person import Body, Box, Camera, Pixel
from ...engine.mediapipe.draft import Landmarks
from ...models.catalogue import DRAFT
from ...motion.cleanup import feet
from ...motion.clip import Origin
from ...motion.rotations import Array
from ...motion.skeleton import built_in
from ...progress import Job, Progress
from .detection import Finder, sighting

FRAME_SECONDS = 0.05
_MOST_LOOKS, _FITTED_LOOKS = 6, 3  # Frames are kept evenly through a video, and the clearest give the one shape.
# What each person of a cached photo was found to be, by focal length and height. Dragging a joint does not change it.
_physiques: WeakKeyDictionary[Landmarks, dict[tuple[float, float | None], Physique]] = WeakKeyDictionary()


class DraftEstimator:
    name, needs_landmarks, frame_seconds = DRAFT.name, True, FRAME_SECONDS
    notes: tuple[str, ...] = ("This is a draft, with rough depth. SAM 3D Body is more exact.",)

    def __init__(self, path: Path, mesh: str) -> None:
        self.path, self._is_human = path, mesh == "human"
        self._fits: dict[Box, Fit] = {}
        self._rows: list[tuple[Array, Array, Array, Array]] = []
        self._looks: list[tuple[Landmarks, Outline]] = []
        self._outlines, self._stride = 0, 1  # The frames that came with one, and those from one look to the next.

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
        seen = sighting(finder.steadied(person), camera)
        raw = {"pixels": person.pixels, "metres": person.metres, "visibility": person.visibility}
        landmarks = {f"landmark_{key}": array.astype(np.float32) for key, array in raw.items()}
        if not self._is_human:
            self._fits[box] = Fit(seen.with_moved(moved))
            return Body(self._fits[box].clip, draft.figure(), camera, box, None, None, landmarks)
        outline, known, key = (
            _outline(finder.picture, person),
            _physiques.setdefault(person, {}),
            (camera.focal, height),
        )
        if not moved or key not in known:
            fit = ShapeFit(seen, outline, height)
            known[key] = fit.human.physique
        if moved:
            fit = ShapeFit(seen.with_moved(moved), outline, height, known[key])
        self._fits[box] = fit
        return replace(draft.human_body(fit.human, fit.clip, camera, box), estimate=landmarks)

    def described(self, body: Body) -> Body:
        return draft.described(body)

    def planted(self, body: Body, up: Array) -> Body:
        self._fits[body.box].plant(up)
        return replace(body, clip=self._fits[body.box].clip)

    def add_frame(self, frame: Picture, box: Box, person: Landmarks | None, camera: Camera) -> Job[None]:
        assert person
        self._rows.append((person.pixels, person.metres, person.visibility, person.heat))
        if self._is_human and person.mask.size > 1:
            if self._outlines % self._stride == 0:
                self._looks.append((person, _outline(frame, person)))
            if len(self._looks) > _MOST_LOOKS:
                self._looks, self._stride = self._looks[::2], 2 * self._stride
            self._outlines += 1
        yield from ()

    def observations(self) -> Observations:
        return Observations.of(self._rows)

    def moving_body(self, camera: Camera, box: Box, height: float | None) -> Body:
        clip = feet.at_rest(built_in("soma77"))
        if not self._is_human:
            return Body(clip, draft.figure(), camera, box)
        clearest = sorted(self._looks, key=lambda look: -look[0].heat @ look[0].visibility)[:_FITTED_LOOKS]
        fits = [ShapeFit(sighting(person, camera), outline, height) for person, outline in clearest]
        return draft.human_body(make_human(agreed(fits) if fits else physique(height), "soma"), clip, camera, box)


def _outline(picture: Picture, person: Landmarks) -> Outline:
    # The camera counts from the corner of a pixel, and regions count from its centre.
    origin, *steps = person.region.to_shares(np.array([(0, 0), (1, 0), (0, 1)]) - 0.5) * len(person.mask)
    return Outline(picture.pixels, person.mask.astype(np.float32), np.array([*(steps - origin), origin]))
