"""From a photo to posed bodies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from ...body.capture import draft, gravity, picture
from ...body.capture.fitting import Fit
from ...body.capture.picture import Picture
from ...body.person import POINTS, Body, Box, Camera, Pixel
from ...engine.devices import Compute
from ...engine.mediapipe.draft import LEAST_SCORE, Landmarks
from ...errors import KinemimeError
from ...motion.clip import Origin
from ...motion.rotations import Array
from ...progress import Job, Progress
from ..models import choose
from . import detection
from .detection import NobodyFound
from .solver import DRAFT_NOTE, Solver

__all__ = ["NobodyFound", "PhotoRequest", "Posing"]


@dataclass(frozen=True, eq=False)
class PhotoRequest:
    """With no box, person or `everyone`, the most prominent person is taken. Pixels are the upright picture's."""

    image: Path | Picture
    model: choose.Choice = None
    box: Sequence[float] | None = None
    person: int | None = None  # From the left, counted from 0.
    everyone: bool = False
    lens: float | None = None  # In mm on a full-frame camera. It overrides EXIF.
    focal: float | None = None  # The same in pixels.
    moved: Mapping[str, Pixel] = field(default_factory=dict)  # Where some of POINTS really are.
    camera: Camera | None = None  # That of an earlier result, to solve one of its people again.
    level: bool = True  # Tilt the camera so that who stands is upright.
    compute: Compute = field(default_factory=Compute)


class Posing:
    """Making one checks the request and reads the picture. `run` does the work."""

    def __init__(self, request: PhotoRequest) -> None:
        self.request = request
        _check(request)
        self._solver = Solver(request.model, request.compute)
        self.picture = request.image if isinstance(request.image, Picture) else picture.read(request.image)
        self._finder = detection.finder(self.picture)
        self._box = None if request.box is None else detection.checked_box(request.box, self.picture)
        self._camera = self._camera_at_zero()
        self.model_name, self.warnings = self._solver.name, self._solver.warnings()
        self.notes = [DRAFT_NOTE] if self._solver.is_draft else []
        self.found: list[Box] = []

    def people(self) -> Job[list[Box]]:
        """Find everybody, from left to right."""
        yield Progress("Finding people", 0, 0)
        self.found = [person.box for person in self._finder.people]
        return self.found

    def run(self) -> Job[list[Body]]:
        """The bodies share one camera and one floor. With `everyone`, they are in the order of `found`."""
        if self._solver.is_draft:
            bodies, pitch = yield from self._drafts()
        else:
            boxes = [self._box] if self._box else [person.box for person in (yield from self._chosen())]
            bodies = []
            for number, box in enumerate(boxes, 1):
                told = partial(_numbered, number, len(boxes))
                estimate = yield from self._solver.refined(self.picture, box, self._camera, self.request.moved, told)
                bodies.append(self._solver.body(estimate, self._camera, box, self._origin(box)))
            pitch = self._pitch(bodies)
            self.warnings += self._solver.warnings(self.warnings)
        if camera := self.request.camera:
            standing = gravity.PitchEvidence.of(bodies[0]).standing[0] > 0.5
            bodies = [gravity.settled(replace(bodies[0].moved(camera.axes, camera.position), camera=camera), standing)]
        else:
            bodies = gravity.on_floor(bodies, pitch)
        return [draft.described(body) if body.is_mannequin else body for body in bodies]

    def _chosen(self) -> Job[list[Landmarks]]:
        request = self.request
        yield from self.people()
        if self._box:
            person = self._finder.in_box(self._box)
            if person.score < LEAST_SCORE:
                self.warnings.append("The draft sees nobody in the box, so the pose is a guess. Drag its joints.")
            return [person]
        first = self._finder.chosen(request.person)
        if request.everyone:
            return self._finder.people
        if len(self.found) > 1 and request.person is None:
            self.notes.append(f"{len(self.found)} people were found, and the most prominent one was taken.")
        return [first]

    def _drafts(self) -> Job[tuple[list[Body], float]]:
        people = yield from self._chosen()
        fits, boxes = [], [self._box or person.box for person in people]
        for done, person in enumerate(people):
            yield Progress("Posing the draft", done, len(people))
            sighting = detection.sighting(self._finder.steadied(person), self._camera)
            fits.append(Fit(sighting.with_moved(self.request.moved)))

        def bodies() -> list[Body]:
            return [
                Body(replace(fit.clip, origin=self._origin(box)), draft.figure(), self._camera, box, None, None, seen)
                for fit, box, seen in zip(fits, boxes, map(_landmarks, people), strict=True)
            ]

        pitch = self._pitch(rough := bodies())
        up = self.request.camera.axes[1] if self.request.camera else gravity.levelling(pitch)[1]
        for fit, body in zip(fits, rough, strict=True):
            if self.request.level and gravity.PitchEvidence.of(body).standing[0] > 0.5:
                fit.plant(up)
        return bodies(), pitch

    def _pitch(self, bodies: list[Body]) -> float:
        return gravity.pitch_of(bodies) if self.request.level else 0.0

    def _camera_at_zero(self) -> Camera:
        request, size = self.request, self.picture.size
        if request.camera and tuple(request.camera.size) != size:
            raise KinemimeError(f"{self.picture.name} has changed its size since it was solved. Start from it again.")
        focal = request.camera.focal if request.camera else request.focal
        return Camera(size, focal) if focal else detection.camera_for(self.picture, request.lens)

    def _origin(self, box: Box) -> Origin:
        moved = {name: [float(x), float(y)] for name, (x, y) in self.request.moved.items()}
        return self._solver.origin(image=self.picture.name, box=list(box), focal=self._camera.focal, moved=moved)


def _numbered(number: int, count: int, progress: Progress) -> Progress:
    return replace(progress, label=f"{progress.label} (person {number} of {count})") if count > 1 else progress


def _landmarks(person: Landmarks) -> dict[str, Array]:
    """What the network itself saw, for those who want it raw."""
    raw = {"pixels": person.pixels, "metres": person.metres, "visibility": person.visibility}
    return {f"landmark_{key}": array.astype(np.float32) for key, array in raw.items()}


def _check(request: PhotoRequest) -> None:
    detection.check_choice(request.box, request.person, request.lens)
    if request.everyone and (request.box is not None or request.person is not None or request.moved or request.camera):
        raise KinemimeError("A box, a number and dragged joints are for one person. Do not ask for everyone as well.")
    if request.focal is not None and not 1 <= request.focal < 1e7:
        raise KinemimeError(f"A focal length of {request.focal:g} pixels cannot be right. Leave it out.")
    for name, pixel in request.moved.items():
        if name not in POINTS:
            raise KinemimeError(f"There is no joint {name!r} to move. Choose from {', '.join(POINTS)}.")
        if len(pixel) != 2 or not all(math.isfinite(value) and abs(value) < 1e6 for value in pixel):
            raise KinemimeError(f"The {name.replace('_', ' ')} is moved far off the picture. Drag it back.")
