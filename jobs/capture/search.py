"""Searches a picture for everybody in it.

The detector misses people who are small or beside someone more prominent, so it also gets tiles, and the picture with
the people found so far painted out. It then proposes much that is no person, and the landmark network scores nearly all
of that highly. But only on a real person do the landmarks stay put when the picture is mirrored and cropped anew.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...bodies.capture import paint_out
from ...bodies.capture.landmarks import SHOULDERS, Sighting
from ...bodies.person import Camera, Pixel
from ...engine.mediapipe.detector import LEAST_SCORE
from ...engine.mediapipe.draft import Detection, Landmarks
from ...engine.mediapipe.regions import Region, tiles
from ...motion.rotations import Array
from . import loaded_networks

MOST_PEOPLE = 24
_MOST_TRIES = 4 * MOST_PEOPLE
_FAINT_FACE = {
    1: 0.25,
    2: 0.4,
    4: 0.5,
}  # The detector's least score, by the size of tile. Small ones show more clutter.
_CLEAR_FACE = 0.7
_SURE = 0.013  # A doubt under this is a person, well framed.
_TILTED = 0.6  # Radians
_JOINTS = [0, 11, 12, 13, 14, 23, 24, 25, 26]  # Those whose drift counts.
_View = tuple[Region, int, tuple[Landmarks, ...]]  # A tile, its size, and the people painted out of it.


@dataclass(frozen=True, eq=False)
class Candidate:
    person: Landmarks
    face_score: float
    doubt: float
    without: tuple[Landmarks, ...]  # The people who were painted out.

    @property
    def is_sure(self) -> bool:
        return self.doubt < _SURE

    @property
    def is_likely(self) -> bool:
        """The fainter the face, the steadier the landmarks must be."""
        return self.doubt < 0.01 + 0.03 * self.face_score


class PeopleSearch:
    """Each step adds to what the steps before it found."""

    def __init__(self, image: Array) -> None:
        self._image, self._candidates, self._tries = image, list[Candidate](), 0
        self._searched: set[_View] = set()

    def look(self, splits: Sequence[int]) -> list[Candidate]:
        """Search the tiles of these sizes, where 1 is the whole picture and 2 is half as wide. Return all so far."""
        squares = [(square, split) for split in splits for square in tiles(self._image, split)]
        self._detect(self._image, [(square, split, ()) for square, split in squares])
        while len(found := self._best()) < MOST_PEOPLE:
            sure = [each.person for each in found if each.is_sure]
            within = [(*tile, tuple(each for each in sure if _shows(tile[0], each.pixels[0]))) for tile in squares]
            if not self._detect(without(self._image, sure), within):
                break
        return found[:MOST_PEOPLE]

    def look_at(self, square: Region, known: Sequence[Landmarks]) -> list[Candidate]:
        """Search one tile once, for the faces of those who are not `known`."""
        for hit in loaded_networks.draft().detect(self._image, square, _FAINT_FACE[2]):
            if not any(_has_face_at(each, hit.face) for each in known):
                self._try(hit)
        return self._best()

    def _detect(self, image: Array, views: list[_View]) -> bool:
        """Follow up the faces in the views that are new, and return whether there were any."""
        hits = [
            hit
            for square, split, _ in (view for view in views if view not in self._searched)
            for hit in loaded_networks.draft().detect(image, square, _FAINT_FACE[split])
        ]
        self._searched.update(views)
        for hit in sorted(hits, key=lambda hit: -hit.score):
            self._try(hit)
        return bool(hits)

    def guess(self) -> list[Candidate]:
        """The best of those who were turned down, if the detector was fairly sure. Odd poses are doubtful."""
        faces = [each for each in self._candidates if each.face_score >= LEAST_SCORE]
        return sorted(faces, key=lambda each: each.doubt / each.face_score)[:1]

    def _try(self, hit: Detection) -> None:
        found = self._best()
        known = [each for each in found if _has_face_at(each.person, hit.face)]
        if self._tries >= _MOST_TRIES or any(each.is_sure for each in known):
            return
        if hit.score < _CLEAR_FACE and any(_covers(each.person, hit.face) for each in found if each not in known):
            return
        self._tries += 1
        near = tuple(each.person for each in found if each not in known and _is_in(hit.region, each.person))
        attempts = [(hit.region, ()), (hit.region, near)]  # A neighbour can draw the landmarks away.
        if abs(hit.region.angle) > _TILTED:  # The detector often tilts someone whose hips it cannot see.
            attempts.append((Region(hit.face[0], hit.face[1] + 0.3 * hit.region.side, hit.region.side), near))
        for region, hidden in dict.fromkeys(attempts):
            if candidate := self._candidate(region, hit.score, hidden, found):
                self._candidates.append(candidate)
                if candidate.is_sure:
                    break

    def _candidate(
        self, region: Region, face_score: float, hidden: tuple[Landmarks, ...], found: list[Candidate]
    ) -> Candidate | None:
        networks, image = loaded_networks.draft(), without(self._image, hidden)
        person = networks.landmarks(image, region)
        is_known = any(each.is_sure and person.is_same_person(each.person) for each in found)
        if is_known or person.score < LEAST_SCORE or paint_out.is_paint(image, person.pixels):
            return None
        if (twin := networks.mirrored(image, person.next_region)).score < LEAST_SCORE:
            return None
        if _doubt(person, twin) > _SURE and (again := networks.landmarks(image, twin.region)).score >= LEAST_SCORE:
            person = min(person, again, key=lambda each: _doubt(each, twin))
        return Candidate(person, face_score, _doubt(person, twin), hidden)

    def _best(self) -> list[Candidate]:
        """The steadiest candidate for each person. An unsteady one on someone else's body is a part of them."""
        kept: list[Candidate] = []
        for new in sorted((each for each in self._candidates if each.is_likely), key=lambda each: each.doubt):
            head, chest = new.person.pixels[0], new.person.pixels[SHOULDERS].mean(0)
            is_clear = new.is_sure and new.face_score >= _CLEAR_FACE
            if not any(
                new.person.is_same_person(old.person)
                or math.dist(head, old.person.pixels[0]) < 0.04 * min(_side(new.person), _side(old.person))
                or (not is_clear and _covers(old.person, head) and _covers(old.person, chest))
                for old in kept
            ):
                kept.append(new)
        return kept


def without(image: Array, people: Sequence[Landmarks]) -> Array:
    camera = Camera((image.shape[1], image.shape[0]), 1)
    for person in people:
        zoom = Sighting.of(camera, person.pixels, person.metres, person.visibility).zoom
        image = paint_out.without(image, person.pixels, zoom)
    return image


def _side(person: Landmarks) -> float:
    return max(person.next_region.side, 1)


def _doubt(person: Landmarks, twin: Landmarks) -> float:
    """How far the joints drift between two runs, in sides of the region. Little heat at the head adds to it."""
    coldness = max((1 - person.heat[[0, *SHOULDERS]].mean()) / 0.25, 0.7)
    apart = np.linalg.norm(person.pixels - twin.pixels, axis=1)[_JOINTS]
    weights = np.where(person.visibility > LEAST_SCORE, person.visibility, 1e-3)[_JOINTS]
    return float(coldness * np.average(apart, weights=weights)) / max(twin.region.side, 1)


def _has_face_at(person: Landmarks, pixel: Array | Pixel) -> bool:
    reach = 0.12 if _covers(person, pixel) else 0.05
    return math.dist(person.pixels[[0, 7, 8]].mean(0), pixel) < reach * _side(person)


def _shows(square: Region, pixel: Array | Pixel) -> bool:
    return bool(np.abs(square.to_shares(np.array(pixel)) - 0.5).max() < 0.5)


def _is_in(square: Region, person: Landmarks) -> bool:
    return any(_shows(square, pixel) for pixel in person.pixels[_JOINTS])


def _covers(person: Landmarks, pixel: Array | Pixel) -> bool:
    column, row = (person.region.to_shares(np.array(pixel)) * len(person.mask)).astype(int)
    return _shows(person.region, pixel) and bool(person.mask[row, column] > 0)
