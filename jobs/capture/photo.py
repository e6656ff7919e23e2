"""From a photo to posed bodies."""

from dataclasses import replace
from functools import partial
from weakref import WeakKeyDictionary

from ...bodies.capture import gravity, picture
from ...bodies.capture.picture import Picture
from ...bodies.person import Body, Box, Camera
from ...engine.mediapipe.detector import LEAST_SCORE
from ...engine.mediapipe.draft import Landmarks
from ...errors import KinemimeError
from ...progress import Job, Progress, map_progress
from . import detection
from .estimators import estimator_for
from .request import CaptureRequest
from .stages import Stages

# What the stages saw of each person of a cached photo. Dragging a joint does not change it.
_looks: WeakKeyDictionary[detection.Finder, dict[Landmarks | None, Stages]] = WeakKeyDictionary()


class Posing:
    """The constructor checks the model and reads the picture. `run` does the work."""

    def __init__(self, request: CaptureRequest) -> None:
        self.request = request
        self._estimator = estimator_for(request.model, request.compute, request.mesh)
        self.picture = request.source if isinstance(request.source, Picture) else picture.read(request.source)
        self._finder = detection.finder(self.picture)
        self._box = None if request.box is None else detection.checked_box(request.box, self.picture)
        self._camera = self._camera_at_zero()
        self.model_name, self.warnings = self._estimator.name, self._estimator.warnings()
        self.notes = list(self._estimator.notes)

    def people(self) -> Job[list[Box]]:
        """Find everybody, from left to right."""
        yield Progress("Finding people", 0, 0)
        return [person.box for person in self._finder.people]

    def run(self) -> Job[list[Body]]:
        """The bodies share one camera and one floor. With `everyone`, they are in the order of `people`."""
        request, estimator, bodies = self.request, self._estimator, list[Body]()
        people = yield from self._chosen()
        yield from estimator.load()
        # The one whose height is known.
        everybody = self._finder.people if request.everyone else []
        known = everybody.index(max(everybody, key=detection.prominence)) if everybody else 0
        heights = [request.height if index == known else None for index in range(len(people))]
        for number, ((box, person), height) in enumerate(zip(people, heights, strict=True), 1):
            estimating = estimator.estimate(self._finder, box, person, self._camera, request.moved, height)
            bodies.append((yield from map_progress(estimating, partial(_numbered, number, len(people)))))
        self.warnings += estimator.warnings(self.warnings)
        pitch = gravity.pitch_of(bodies) if request.level else 0.0
        if request.level:
            up = request.camera.axes[1] if request.camera else gravity.levelling(pitch)[1]
            bodies = [estimator.planted(body, up) if _is_standing(body) else body for body in bodies]
        if request.height:
            bodies = [body.scaled(request.height / bodies[known].height) for body in bodies]
        for index, (_, person) in enumerate(people):
            yield _numbered(index + 1, len(people), Progress("Adding the details", 0, 0))
            bodies[index] = self._detailed(self._with_origin(bodies[index], heights[index]), person)
        if camera := request.camera:
            placed = replace(bodies[0].moved(camera.axes, camera.position), camera=camera)
            bodies = [gravity.settled(placed, _is_standing(bodies[0]), is_sized=bool(request.height))]
        else:
            bodies = gravity.on_floor(bodies, pitch, known if request.height else None)
        return [estimator.described(body) for body in bodies]

    def _chosen(self) -> Job[list[tuple[Box, Landmarks | None]]]:
        request = self.request
        if self._box and not self._estimator.needs_landmarks:
            return [(self._box, None)]
        yield Progress("Finding people", 0, 0)
        if self._box:
            person = self._finder.in_box(self._box)
            if person.score < LEAST_SCORE:
                self.warnings.append("The draft sees nobody in the box, so the pose is a guess. Drag its joints.")
            return [(self._box, person)]
        first = self._finder.chosen(request.person)
        if request.everyone:
            return [(person.box, person) for person in self._finder.people]
        if request.person is None and (count := len(self._finder.obvious)) > 1:
            self.notes.append(f"{count} people were found, and the most prominent one was taken.")
        return [(first.box, first)]

    def _camera_at_zero(self) -> Camera:
        request, size = self.request, self.picture.size
        if request.camera and tuple(request.camera.size) != size:
            raise KinemimeError(f"{self.picture.name} has changed its size since it was solved. Start from it again.")
        focal = request.camera.focal if request.camera else request.focal
        return Camera(size, focal) if focal else detection.camera_for(self.picture, request.lens)

    def _detailed(self, body: Body, person: Landmarks | None) -> Body:
        looks = _looks.setdefault(self._finder, {})
        if not (stages := looks.get(person)):
            stages = Stages()
            stages.look(self.picture, person)
            looks[person] = stages
        body = stages.apply(body)
        self.notes += [note for note in stages.notes if note not in self.notes]
        return body

    def _with_origin(self, body: Body, height: float | None) -> Body:
        moved = {name: [float(x), float(y)] for name, (x, y) in self.request.moved.items()}
        settings = {"image": self.picture.name, "box": list(body.box), "focal": self._camera.focal, "moved": moved}
        settings |= {"height": height} if height else {}
        return replace(body, clip=replace(body.clip, origin=self._estimator.origin(**settings)))


def _numbered(number: int, count: int, progress: Progress) -> Progress:
    return replace(progress, label=f"{progress.label} (person {number} of {count})") if count > 1 else progress


def _is_standing(body: Body) -> bool:
    return bool(gravity.PitchEvidence.of(body).standing[0] > 0.5)
