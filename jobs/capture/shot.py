"""One shot of a video: what is seen of each person over time, and then their motion in one world."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from ...bodies.capture import correcting, doubts
from ...bodies.capture.background import camera_motion
from ...bodies.capture.background.watcher import Watcher
from ...bodies.capture.landmarks import HIPS, SHOULDERS
from ...bodies.capture.picture import Picture, focal_in_pixels
from ...bodies.capture.world.observations import Performance
from ...bodies.person import Body, Box, Camera
from ...engine.mediapipe.draft import Landmarks
from ...motion.clip import noted
from ...motion.rotations import Array
from ...motion.warp import runs
from ...progress import Job
from . import detection
from .estimators import PoseEstimator, estimator_for
from .request import CaptureRequest
from .stages import Stages
from .tracking import Moment, Tracker, occlusion
from .tracking.track import Track
from .world_stage import Performer, in_world

_HINDSIGHT = 1.2  # Seconds for which a frame is kept, so that somebody who is found late is followed back into it.
_MOST_KEPT = 300e6  # Bytes of such frames.
_LEAST_SECONDS = 0.5  # Whoever is seen for less time than this was no person.
_AT_START = 0.2  # Seconds
_FLESH = 0.07  # In sides of a person's region, from the landmarks to the outline.
_EDGE = 0.12  # In sides of a person's region. One whose trunk is this near the picture's edge may be leaving.


@dataclass(eq=False)
class _Person:
    """Rows are the frames that were looked at, from the start of the shot."""

    estimator: PoseEstimator
    box: Box  # Where they were first seen.
    stages: Stages = field(default_factory=Stages)
    guard: occlusion.LimbGuard = field(default_factory=occlusion.LimbGuard)
    found: list[int] = field(default_factory=list)
    prominence: float = 0.0
    rows: dict[str, list[int]] = field(default_factory=lambda: defaultdict(list))  # Those "at_edge", and so on.


class FilmedShot:
    def __init__(self, request: CaptureRequest, picture: Picture, first: int, colours: Array | None = None) -> None:
        """It starts with this picture, the video's frame `first`. Any `colours` choose the person, not the request."""
        self._request, self.first = request, first
        self._focal = focal_in_pixels(request.lens, picture.size) if request.lens else picture.focal
        self._camera = Camera(picture.size, self._focal or focal_in_pixels(camera_motion.USUAL_LENS, picture.size))
        self._interval, self._needs_landmarks = request.step / request.fps, self._estimator().needs_landmarks
        box, person = (request.box, request.person) if colours is None else (None, None)
        self._tracker = Tracker(
            box, person, everyone=request.everyone, colours=colours, needs_outlines=not self._needs_landmarks
        )
        self._watcher = Watcher(self._interval)
        self._box = box
        self._held_box: Box | None = None
        self._people: dict[Track | None, _Person] = {}  # None stands for a box in which nobody could be followed.
        self._given, self._broken, self._dropped = 0, list[int](), list[int]()
        self.rows = 0  # Those that are done.
        self.notes, self.warnings = list[str](), list[str]()

    @property
    def colours(self) -> Array | None:
        """The first person's, to find them again after a cut."""
        return self._tracker.wanted[0].colours if self._tracker.wanted else None

    @property
    def last(self) -> int:
        return self.first + (self.rows - 1) * self._request.step

    def add(self, picture: Picture) -> None:
        """Find the people in the next frame."""
        time = self._given * self._interval
        moment = Moment(picture, time) if self._held_box else self._tracker.add(picture, time)
        if not (moment.people or self._given or self._needs_landmarks) and self._box is not None:
            self._held_box = detection.checked_box(self._box, picture)
            self.warnings.append("The person in the box could not be followed, so the box stays where it is.")
        elif self._held_box:
            self._tracker.recent.append(moment)
        self._given += 1

    def skip(self, *, is_broken: bool) -> None:
        """Let the time of one frame pass."""
        (self._broken if is_broken else self._dropped).append(self._given)
        self._given += 1

    def is_due(self, *, has_ended: bool) -> bool:
        """Whether there is a frame for `settle`."""
        recent = self._tracker.recent
        if has_ended or not recent:
            return self.rows < self._given
        is_old = recent[-1].time - recent[0].time > _HINDSIGHT
        return len(recent) > 2 and (is_old or len(recent) * recent[0].picture.pixels.nbytes > _MOST_KEPT)

    def settle(self) -> Job[None]:
        """Take the oldest frame as it is now known, and show its people to the pose model and the stages."""
        recent = self._tracker.recent
        if not recent or round(recent[0].time / self._interval) > self.rows:
            self._watcher.add(None)
        else:
            moment = recent.popleft()
            boxes = [self._held_box] if self._held_box else map(_whole_box, moment.people.values())
            self._watcher.add(moment.picture, boxes)
            if self._held_box:
                yield from self._show(None, moment, self._held_box, None)
            for track in (each for each in self._tracker.wanted if each in moment.people):
                yield from self._show(track, moment, moment.people[track].box, moment.people[track])
        self.rows += 1

    def _show(self, track: Track | None, moment: Moment, box: Box, seen: Landmarks | None) -> Job[None]:
        if not (person := self._people.get(track)):
            person = self._people[track] = _Person(self._estimator(), box)
            yield from person.estimator.load()
        if track and seen:
            near = [(each, other.colours) for other, each in moment.people.items() if other is not track]
            seen, is_astray = person.guard.checked(moment.picture, seen, moment.time, track.colours, near)
            person.prominence += detection.prominence(seen)
            is_beside = any(occlusion.are_close(seen, each) for each, _ in near)
            person.rows["crossed" if is_beside else "unclear"] += [self.rows] * is_astray
            person.rows["beside"] += [self.rows] * is_beside
            person.rows["at_edge"] += [self.rows] * _is_at_edge(seen, moment.picture)
        yield from person.estimator.add_frame(moment.picture, box, seen, self._camera)
        person.stages.look(moment.picture, seen)
        person.found.append(self.rows)

    def shows_somebody(self) -> bool:
        return any(map(self._is_real, self._people.values()))

    def bodies(self) -> list[Body]:
        """Those who are there at the start from the left, then the others as they come. All have every frame."""
        request, everybody = self._request, list(self._people.values())
        if not (people := [each for each in everybody if self._is_real(each)] or everybody[:1]):
            return []
        people.sort(key=lambda each: (max(each.found[0], _AT_START / self._interval), each.box[0] + each.box[2]))
        known = max(people, key=lambda each: each.prominence)  # The one whose height is given.
        filming, said = camera_motion.filming(self._watcher.tracks(), self._focal)
        performers = [self._performer(each, request.height if each is known else None) for each in people]
        solved = in_world(performers, filming, step=request.step, level=request.level)
        self.warnings += [*said, *people[0].estimator.warnings()]
        if len(people) == 1:  # Those of a crowd would bury the warnings.
            self.notes += people[0].stages.notes
        return [self._described(*each) for each in zip(people, solved, strict=True)]

    def _performer(self, person: _Person, height: float | None) -> Performer:
        settings = {"video": self._request.source.name, "step": self._request.step, "first_frame": self.first}
        origin = person.estimator.origin(**settings, box=list(person.box))
        return Performer(person.estimator, person.stages, person.found, person.box, height, origin)

    def _described(self, person: _Person, solved: Performance) -> Body:
        """With its doubts, and with how well each joint was seen, which correcting it needs."""
        body, said = solved.body, doubts.entries(self._doubts(person, solved.doubt))
        estimate = body.estimate | correcting.evidence(solved.subject.seen, body.camera, self._request.step)
        return replace(body, clip=noted(body.clip, doubts=said), estimate=estimate)

    def _is_real(self, person: _Person) -> bool:
        return len(person.found) >= min(max(_LEAST_SECONDS / self._interval, 2), self.rows / 2)

    def _estimator(self) -> PoseEstimator:
        return estimator_for(self._request.model, self._request.compute, self._request.mesh)

    def _doubts(self, person: _Person, doubt: Array) -> list[doubts.Doubt]:
        """What was seen of the person on either side of a gap tells why it is there."""
        rows, step = np.arange(self.rows), self._request.step
        flags = {reason: np.isin(rows, person.rows[reason]) for reason in doubts.REASONS}
        flags["broken"] = np.isin(rows, self._broken)
        for gap in runs(~np.isin(rows, person.found)):
            if np.isin(rows[gap], self._dropped).all():
                continue
            ends = {gap.start - 1, gap.stop}
            is_at_edge, is_beside = (not ends.isdisjoint(person.rows[each]) for each in ("at_edge", "beside"))
            if gap.start == 0:
                flags["not_yet"][gap] = True
            elif gap.stop == self.rows:
                flags["left" if is_at_edge else "gone"][gap] = True
            else:
                flags["outside" if is_at_edge else "hidden" if is_beside else "lost"][gap] = True
        nearest = (np.arange(len(doubt)) + step // 2) // step
        by_frame = {reason: flagged[nearest] for reason, flagged in flags.items()}
        by_frame["unclear"] |= doubt > 0.5
        return doubts.from_flags(by_frame, self.first, self._request.fps)


def _whole_box(person: Landmarks) -> Box:
    """Without an outline, a box holds only the landmarks."""
    (left, top, right, bottom), margin = person.box, _FLESH * person.next_region.side * (person.mask.size == 1)
    return left - margin, top - margin, right + margin, bottom + margin


def _is_at_edge(person: Landmarks, picture: Picture) -> bool:
    trunk, margin = person.pixels[SHOULDERS + HIPS].mean(0), _EDGE * person.next_region.side
    return bool(min(*trunk, *(picture.size - trunk)) < margin)
