"""Finds the people in a picture, and picks the one that the user means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ...bodies.capture import paint_out
from ...bodies.capture.landmarks import Sighting
from ...bodies.capture.picture import Picture, focal_in_pixels
from ...bodies.person import Box, Camera
from ...engine.mediapipe.draft import Landmarks
from ...engine.mediapipe.regions import Region, tiles
from ...errors import KinemimeError, Problem, refusal
from ...motion.rotations import Array
from . import loaded_networks

_WORKING_SIDE = 1600  # Pixels. The draft sees 256 across a person, and is not shown a larger picture than this.
_SMALLEST_BOX = 8
_MOST_PEOPLE = 24
# Once the real people are painted out, the networks see people in clutter, so later finds need higher scores.
_SURE_FACE, _SURE_FACE_IN_TILE, _SURE_PERSON = 0.58, 0.8, 0.9


class NobodyFound(KinemimeError):
    """The user can help by giving a box."""

    def __init__(self, name: str) -> None:
        super().__init__(
            Problem("Nobody was found in {}. Draw a box around the person, or give {--box} X0 Y0 X1 Y1.", name)
        )


@dataclass(eq=False)
class Finder:
    """Runs the draft's networks on one picture. All coordinates are pixels of the whole picture."""

    picture: Picture
    _boxed: dict[Box, Landmarks] = field(default_factory=dict)
    _steadied: dict[Landmarks, Landmarks] = field(default_factory=dict)

    @cached_property
    def _image(self) -> Array:
        return self.picture.reduced(max(self.picture.size) / _WORKING_SIDE)

    @cached_property
    def _factor(self) -> float:
        return max(self.picture.size) / max(self._image.shape[:2])

    @cached_property
    def people(self) -> list[Landmarks]:
        """From left to right."""
        return sorted(map(self._enlarged, _everybody(self._image)), key=lambda person: person.box[0] + person.box[2])

    def in_box(self, box: Box) -> Landmarks:
        """A box that `people` gave means that same person, so that solving again changes only what was dragged."""
        if box not in self._boxed:
            known = {_resized(person, 1 / self._factor): person for person in self.people}
            found = loaded_networks.draft().in_box(self._image, [side / self._factor for side in box], [*known])
            self._boxed[box] = known.get(found) or self._enlarged(found)
        return self._boxed[box]

    def steadied(self, person: Landmarks) -> Landmarks:
        if person not in self._steadied:
            small = _resized(person, 1 / self._factor)
            self._steadied[person] = self._enlarged(loaded_networks.draft().steadied(self._image, small))
        return self._steadied[person]

    def at(self, region: Region) -> Landmarks:
        return self._enlarged(loaded_networks.draft().landmarks(self._image, _scaled(region, 1 / self._factor)))

    def chosen(self, person: int | None) -> Landmarks:
        """By number from the left, counted from 1, or else the most prominent."""
        if not self.people:
            raise NobodyFound(self.picture.name)
        if person is None:
            return max(self.people, key=prominence)
        if person > len(self.people):
            count = "1 person was" if len(self.people) == 1 else f"{len(self.people)} people were"
            raise KinemimeError(f"Only {count} found in {self.picture.name}. Choose another, or draw a box.")
        return self.people[person - 1]

    def _enlarged(self, person: Landmarks) -> Landmarks:
        return _resized(person, self._factor)


def _resized(person: Landmarks, factor: float) -> Landmarks:
    left, top, right, bottom = (factor * side for side in person.box)
    return replace(
        person,
        region=_scaled(person.region, factor),
        next_region=_scaled(person.next_region, factor),
        pixels=factor * person.pixels,
        box=(left, top, right, bottom),
    )


def _everybody(image: Array) -> list[Landmarks]:
    """Paint out the people found and look again, until nobody new appears. In a group, search tiles too."""
    networks, camera = loaded_networks.draft(), Camera((image.shape[1], image.shape[0]), 1)
    people, painted = networks.people(image), 0
    for square in (None, *tiles(image)):
        is_new = len(people) > (1 if square else 0)
        while is_new and len(people) < _MOST_PEOPLE:
            for person in people[painted:]:
                image = paint_out.without(image, person.pixels, sighting(person, camera).zoom)
            painted, least = len(people), _SURE_FACE_IN_TILE if square else _SURE_FACE
            for face in (each for each in networks.detect(image, square) if each.score >= least):
                person = networks.landmarks(image, face.region)
                is_known = paint_out.is_paint(image, person.pixels) or any(map(person.is_same_person, people))
                if person.score >= _SURE_PERSON and not is_known:
                    people.append(person)
            is_new = len(people) > painted
    return people


_last: dict[object, Finder] = {}


def finder(picture: Picture) -> Finder:
    """The last picture's finder is cached, since picking a person and dragging a joint use it again."""
    if (found := _last.get(picture.fingerprint)) is None:
        free()
        found = _last[picture.fingerprint] = Finder(picture)
    found.picture = picture  # It may have another name.
    return found


def free() -> None:
    _last.clear()


def _scaled(region: Region, factor: float) -> Region:
    return Region(factor * region.x, factor * region.y, factor * region.side, region.angle)


def prominence(person: Landmarks) -> float:
    left, top, right, bottom = person.box
    return person.score * math.hypot(right - left, bottom - top)


def sighting(person: Landmarks, camera: Camera) -> Sighting:
    return Sighting.of(camera, person.pixels, person.metres, person.visibility, person.heat)


def checked_box(box: Sequence[float], picture: Picture) -> Box:
    """The box may reach outside the picture, for a person who is cut off."""
    left, top, right, bottom = map(float, box)
    width, height = picture.size
    inside = min(min(right, width) - max(left, 0), min(bottom, height) - max(top, 0))
    if inside < _SMALLEST_BOX or max(right - left, bottom - top) > 10 * max(width, height):
        raise refusal(
            "{--box} {:g} {:g} {:g} {:g} does not frame a part of {}, which is {} x {} pixels. Give pixels from its "
            "top left corner.",
            left,
            top,
            right,
            bottom,
            picture.name,
            width,
            height,
        )
    return left, top, right, bottom


def camera_for(picture: Picture, lens: float | None) -> Camera:
    """With nothing known, the lens is the one that SAM 3D Body assumes: 43 mm, the picture's diagonal."""
    stated = focal_in_pixels(lens, picture.size) if lens else picture.focal
    return Camera(picture.size, stated or math.hypot(*picture.size))
