"""Finds the people in a picture, and picks the one that the user means."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ...bodies.capture.landmarks import HIPS, SHOULDERS, Sighting
from ...bodies.capture.picture import Picture, focal_in_pixels
from ...bodies.person import Box, Camera
from ...engine.mediapipe.draft import Landmarks
from ...engine.mediapipe.regions import Region
from ...errors import KinemimeError, Problem, refusal
from ...motion.rotations import Array
from . import close_ups, loaded_networks
from .search import Candidate, PeopleSearch, without

_WORKING_SIDE = 1600  # Pixels. The draft sees 256 across a person, and is not shown a larger picture than this.
_SMALLEST_BOX = 8
# The least size of a close-up's face or hand, in shares of the picture's shorter side: alone, and against a body.
_SMALL, _LARGE = 0.1, 0.25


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
    splits: Sequence[int] = (1, 2, 4)  # The sizes of the tiles to search. Fewer are quicker, and miss small people.
    guesses: bool = True  # Whether a doubtful find is better than nobody.
    _enlargements: dict[Candidate, Landmarks] = field(default_factory=dict)
    _boxed: dict[Box, Landmarks] = field(default_factory=dict)
    _steadied: dict[Landmarks, Landmarks] = field(default_factory=dict)

    @cached_property
    def _image(self) -> Array:
        return self.picture.reduced(max(self.picture.size) / _WORKING_SIDE)

    @cached_property
    def _factor(self) -> float:
        return max(self.picture.size) / max(self._image.shape[:2])

    @cached_property
    def _search(self) -> PeopleSearch:
        return PeopleSearch(self._image)

    @cached_property
    def obvious(self) -> list[Landmarks]:
        """Everybody, but a picture that shows just one person at first sight is not searched for smaller ones."""
        found = self._search.look([1])
        return self._taken(found) if len(found) == 1 and found[0].is_sure else self.people

    @cached_property
    def people(self) -> list[Landmarks]:
        """From left to right."""
        self._search.look([1])
        people = self._taken(self._search.look(self.splits))
        return sorted(people, key=lambda person: person.box[0] + person.box[2])

    def _taken(self, found: list[Candidate]) -> list[Landmarks]:
        """The landmark network needs a chest, and sees people in hands. Then a close-up is the better guide."""
        has_chest = any(_has_chest(each.person, self._image) for each in found)
        if not (has_chest and any(each.is_sure for each in found)):
            found = found or (self._search.guess() if self.guesses else [])
            parts = [] if has_chest and self._faces else self._faces or self._hands
            if large := self._larger(parts, _LARGE if found else _SMALL):
                return large
        for each in found:
            if each not in self._enlargements:
                self._enlargements[each] = self._enlarged(each.person)
        return [self._enlargements[each] for each in found]

    def like(self, close_up: Landmarks) -> list[Landmarks]:
        """The faces or the hands, if this frame of a video is still such a close-up. That saves a search for bodies."""
        parts = self._faces if close_up.visibility[0] else close_ups.of_hands(self.picture, close_up)
        return self._larger(parts, _LARGE) or self.obvious

    def _larger(self, parts: list[Landmarks], share: float) -> list[Landmarks]:
        least = share * min(self.picture.size)
        return [each for each in parts if np.subtract(each.box[2:], each.box[:2]).max() > least]

    @cached_property
    def _faces(self) -> list[Landmarks]:
        return close_ups.of_faces(self.picture)

    @cached_property
    def _hands(self) -> list[Landmarks]:
        return close_ups.of_hands(self.picture)

    def in_box(self, box: Box) -> Landmarks:
        """A box that `people` gave means that same person, so that solving again changes only what was dragged."""
        if box not in self._boxed:
            people = [person for person in self.obvious if np.allclose(person.box, box, atol=1)] or self.people
            known = {_resized(person, 1 / self._factor): person for person in people}
            found = loaded_networks.draft().in_box(self._image, [side / self._factor for side in box], [*known])
            self._boxed[box] = known.get(found) or self._enlarged(found)
        return self._boxed[box]

    def steadied(self, person: Landmarks) -> Landmarks:
        if close_ups.is_close_up(person):
            return person
        if person not in self._steadied:
            hidden = next((each.without for each, whole in self._enlargements.items() if whole is person), ())
            image, small = without(self._image, hidden), _resized(person, 1 / self._factor)
            self._steadied[person] = self._enlarged(loaded_networks.draft().steadied(image, small))
        return self._steadied[person]

    def at(self, region: Region, *, with_mask: bool = True) -> Landmarks:
        """From the whole picture, since reducing that would take longer than the network does."""
        return loaded_networks.draft().landmarks(self.picture.pixels, region, with_mask=with_mask)

    def besides(self, known: Sequence[Landmarks], square: Region, *, painted: bool) -> list[Landmarks]:
        """The people in a square who are not `known`. With those `painted` out, it finds more, and takes longer."""
        found = PeopleSearch(without(self.picture.pixels, known if painted else ())).look_at(square, known)
        return [each.person for each in found if not any(map(each.person.is_same_person, known))]

    def chosen(self, person: int | None) -> Landmarks:
        """By number from the left, counted from 1, or else the most prominent."""
        if not self.obvious:
            raise NobodyFound(self.picture.name)
        if person is None:
            return max(self.obvious, key=prominence)
        if person > len(self.people):
            count = "1 person was" if len(self.people) == 1 else f"{len(self.people)} people were"
            raise KinemimeError(f"Only {count} found in {self.picture.name}. Choose another, or draw a box.")
        return self.people[person - 1]

    def _enlarged(self, person: Landmarks) -> Landmarks:
        return _resized(person, self._factor)


def _has_chest(person: Landmarks, image: Array) -> bool:
    sides = 0.85 * person.pixels[SHOULDERS] + 0.15 * person.pixels[HIPS]
    return bool(((sides >= 0) & (sides <= image.shape[1::-1])).all(1).any())


def _resized(person: Landmarks, factor: float) -> Landmarks:
    left, top, right, bottom = (factor * side for side in person.box)
    return replace(
        person,
        region=_scaled(person.region, factor),
        next_region=_scaled(person.next_region, factor),
        pixels=factor * person.pixels,
        box=(left, top, right, bottom),
    )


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
