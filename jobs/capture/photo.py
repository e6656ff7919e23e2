"""From a photo to posed bodies."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from ...body.capture import draft, gravity, picture
from ...body.capture.picture import Picture
from ...body.person import POINTS, Body, Box, Camera, Pixel
from ...engine.devices import Compute
from ...engine.mediapipe.draft import LEAST_SCORE, Landmarks
from ...errors import KinemimeError
from ...progress import Job, Progress, map_progress
from ..models import choose
from . import detection
from .detection import NobodyFound
from .estimators import estimator_for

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
    level: bool = True  # Tilt the camera so that standing people are upright.
    compute: Compute = field(default_factory=Compute)


class Posing:
    """The constructor checks the request and reads the picture. `run` does the work."""

    def __init__(self, request: PhotoRequest) -> None:
        self.request = request
        _check(request)
        self._estimator = estimator_for(request.model, request.compute)
        self.picture = request.image if isinstance(request.image, Picture) else picture.read(request.image)
        self._finder = detection.finder(self.picture)
        self._box = None if request.box is None else detection.checked_box(request.box, self.picture)
        self._camera = self._camera_at_zero()
        self.model_name, self.warnings = self._estimator.name, self._estimator.warnings()
        self.notes = list(self._estimator.notes)
        self.found: list[Box] = []

    def people(self) -> Job[list[Box]]:
        """Find everybody, from left to right."""
        yield Progress("Finding people", 0, 0)
        self.found = [person.box for person in self._finder.people]
        return self.found

    def run(self) -> Job[list[Body]]:
        """The bodies share one camera and one floor. With `everyone`, they are in the order of `found`."""
        request, estimator, bodies = self.request, self._estimator, list[Body]()
        people = yield from self._chosen()
        yield from estimator.load()
        for number, (box, person) in enumerate(people, 1):
            estimating = estimator.estimate(self._finder, box, person, self._camera, request.moved)
            bodies.append((yield from map_progress(estimating, partial(_numbered, number, len(people)))))
        self.warnings += estimator.warnings(self.warnings)
        pitch = gravity.pitch_of(bodies) if request.level else 0.0
        if request.level:
            up = request.camera.axes[1] if request.camera else gravity.levelling(pitch)[1]
            bodies = [estimator.planted(body, up) if _is_standing(body) else body for body in bodies]
        bodies = [self._with_origin(body) for body in bodies]
        if camera := request.camera:
            placed = replace(bodies[0].moved(camera.axes, camera.position), camera=camera)
            bodies = [gravity.settled(placed, _is_standing(bodies[0]))]
        else:
            bodies = gravity.on_floor(bodies, pitch)
        return [draft.described(body) if body.is_mannequin else body for body in bodies]

    def _chosen(self) -> Job[list[tuple[Box, Landmarks | None]]]:
        request = self.request
        if self._box and not self._estimator.needs_landmarks:
            return [(self._box, None)]
        yield from self.people()
        if self._box:
            person = self._finder.in_box(self._box)
            if person.score < LEAST_SCORE:
                self.warnings.append("The draft sees nobody in the box, so the pose is a guess. Drag its joints.")
            return [(self._box, person)]
        first = self._finder.chosen(request.person)
        if request.everyone:
            return [(person.box, person) for person in self._finder.people]
        if len(self.found) > 1 and request.person is None:
            self.notes.append(f"{len(self.found)} people were found, and the most prominent one was taken.")
        return [(first.box, first)]

    def _camera_at_zero(self) -> Camera:
        request, size = self.request, self.picture.size
        if request.camera and tuple(request.camera.size) != size:
            raise KinemimeError(f"{self.picture.name} has changed its size since it was solved. Start from it again.")
        focal = request.camera.focal if request.camera else request.focal
        return Camera(size, focal) if focal else detection.camera_for(self.picture, request.lens)

    def _with_origin(self, body: Body) -> Body:
        moved = {name: [float(x), float(y)] for name, (x, y) in self.request.moved.items()}
        settings = {"image": self.picture.name, "box": list(body.box), "focal": self._camera.focal, "moved": moved}
        return replace(body, clip=replace(body.clip, origin=self._estimator.origin(**settings)))


def _numbered(number: int, count: int, progress: Progress) -> Progress:
    return replace(progress, label=f"{progress.label} (person {number} of {count})") if count > 1 else progress


def _is_standing(body: Body) -> bool:
    return bool(gravity.PitchEvidence.of(body).standing[0] > 0.5)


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
