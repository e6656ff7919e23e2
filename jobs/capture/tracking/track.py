"""One person who is being followed: where they will be next, and whether some landmarks are theirs."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ....bodies.capture.landmarks import HIPS, SHOULDERS
from ....bodies.capture.live.filters import Steadier
from ....bodies.capture.picture import Picture
from ....engine.mediapipe.detector import LEAST_SCORE
from ....engine.mediapipe.draft import Landmarks
from ....engine.mediapipe.regions import Region
from ....motion.rotations import Array
from ..close_ups import is_close_up
from ..detection import Finder
from . import appearance
from .appearance import HARDLY, SURELY

_TRIAL = 0.3  # Seconds
COASTING = 0.5  # Seconds for which somebody who is unseen is looked for where their motion leads.
# Lengths are in sides of the person's region, which is about one and a half times their height.
_SLACK, _SPEED = 0.1, 1.8  # How far from the expected place somebody can be: at once, and for each second unseen.
_TRUNK = 0.2  # From the hips to the shoulders, seen from the side.
_SLIP = 0.08  # The network is accurate only when the person is this near the middle of its crop.
_LEAN = math.radians(25)  # Likewise, when the trunk is this near to upright in it.
_RETRIES = [math.radians(degrees) for degrees in (35, -35, 70, -70)]
_STILL = np.array([0.15, 0.15, 0.8])  # Speeds across, down and round (radians) that are only the landmarks' noise.
_QUICKLY, _SLOWLY = 0.06, 1.5  # Seconds over which a person's speed, and their looks, are averaged.
_STEADYING = 0.01, 25  # Hertz that the crop follows at rest, and more for each side a second.
_LENIENCY = 0.1  # In colours, towards somebody who was only just lost. Later, their place says nothing.
_GRADUAL = 0.3  # The most that colours change from one sighting to the next, unless they are another person's.
_CLEAR = 0.75  # Of a person's usual clarity. Below it, the network gets other crops.
_DISTINCT = 0.25  # People whose colours differ by less cannot be told apart by them.
_JOINTS = [0, 11, 12, 13, 14, 23, 24, 25, 26, 27, 28]
_CORE, _SEEN = [0, *SHOULDERS, *HIPS], 0.5  # Of somebody who is cut off, one of these must have this heat.
_FEWEST_PIXELS = 8


@dataclass(frozen=True, eq=False)
class Match:
    """How well some landmarks suit a track."""

    person: Landmarks
    colours: Array
    away: float  # From the expected place. 1 is the furthest that the person can have moved.
    unlike: float  # In colours.
    light: Array
    clarity: float  # 1 is as usual for this person.
    is_in_view: bool  # The network goes on seeing a person who has left the picture.

    @property
    def is_plain(self) -> bool:
        return self.unlike < SURELY and self.clarity > _CLEAR

    @property
    def cost(self) -> float:
        return 0.5 * self.away + self.unlike - self.clarity


class _SteadyCrop:
    """A crop that shakes makes the landmarks shake."""

    def __init__(self, person: Landmarks, time: float) -> None:
        self._unit, self._steadier = max(person.next_region.side, 1), Steadier(*_STEADYING)
        self.follow(person, time)

    def follow(self, person: Landmarks, time: float) -> None:
        points = _framing(person).to_pixels(np.array([(0.5, 0.5), (0.5, 0.1)]))  # The hips, and the top.
        self.region = Region.of_person(*self._unit * self._steadier(points / self._unit, time))


class Track:
    def __init__(self, picture: Picture, person: Landmarks, time: float, *, is_sure: bool) -> None:
        self.last, self.time, self.sightings = person, time, 1
        self._trial = 0 if is_sure else _TRIAL  # The seconds for which it must still be followed.
        self.colours = self._last_colours = appearance.colours(picture, person)
        self._light, self._clarity = appearance.light(picture), _clarity(picture, person)
        self._crop = _SteadyCrop(person, time)
        self._speed = np.zeros(3)  # Pixels across and down, and radians clockwise, in a second.

    @property
    def is_new(self) -> bool:
        """It may yet prove to be no person, or a known one."""
        return self._trial > 0

    def reversed(self) -> "Track":
        """To follow the person back from where they were just found. Its times are negative."""
        twin = copy.copy(self)
        twin.time, twin._speed, twin._crop = -self.time, np.zeros(3), _SteadyCrop(self.last, -self.time)
        return twin

    def expected(self, time: float) -> Region:
        region = self._crop.region
        across, down, turn = self._moved(time)
        return Region(region.x + across, region.y + down, region.side, region.angle + turn)

    def landmarks(self, time: float) -> Array:
        """Where they would be, if the pose had not changed."""
        (*shift, turn), hips = self._moved(time), self.last.pixels[HIPS].mean(0)
        return Region(0, 0, 1, turn).turn(self.last.pixels - hips) + hips + shift

    def follow(
        self, finder: Finder, time: float, others: Sequence["Track"], *, with_mask: bool, insists: bool = True
    ) -> Match | None:
        """Look where the person should be. If the network's answer is poor, one who `insists` tries other crops."""
        picture = finder.picture
        if is_close_up(self.last):  # It shows no clothes, and the landmark network cannot follow it.
            near = min(finder.like(self.last), key=lambda each: math.dist(each.box, self.last.box), default=None)
            return self.match(picture, near, time) if near else None
        best: Match | None = None
        for region in self._crops(time):
            found = self.match(picture, finder.at(region, with_mask=with_mask), time)
            if found.person.score >= LEAST_SCORE and found.away < 2 and _has_slipped(found.person):
                again = self.match(picture, finder.at(_framing(found.person), with_mask=with_mask), time)
                found = again if again.cost < found.cost + 0.1 else found
            if self.accepts(found, time, others) and (not best or found.cost < best.cost):
                best = found
            if not (insists and found.is_in_view) or (best and best.clarity > _CLEAR):
                break
        return best

    def match(self, picture: Picture, person: Landmarks, time: float) -> Match:
        was, colours = self.last.next_region, appearance.colours(picture, person)
        side, spine = max(was.side, 1), _spine(person.pixels)
        # Somebody who is unseen may have stopped, as well as gone on.
        places = self.landmarks(time), self.last.pixels
        apart = min(np.linalg.norm(spine - _spine(each), axis=1).mean() for each in places) / side
        apart += abs(math.log(max(person.next_region.side, 1) / side)) / 3
        away = float(apart / (_SLACK + _SPEED * (time - self.time)))
        clarity = _clarity(picture, person) / max(self._clarity, 1e-3)
        inside = _inside(person.pixels[_CORE], picture)
        is_in_view = bool(inside.all() or (person.heat[_CORE][inside] > _SEEN).any())
        unlike = appearance.unlikeness(self.colours, colours)
        return Match(person, colours, away, unlike, appearance.light(picture), clarity, is_in_view)

    def accepts(self, found: Match, time: float, others: Sequence["Track"]) -> bool:
        person, unseen = found.person, time - self.time
        is_somebody = person.score >= LEAST_SCORE and person.next_region.side >= _FEWEST_PIXELS and found.is_in_view
        if not is_somebody or found.away > 1:
            return False
        for other in others:
            is_distinct = appearance.unlikeness(other.colours, self.colours) > _DISTINCT
            if is_distinct and appearance.unlikeness(other.colours, found.colours) < found.unlike - 0.1:
                return False
        # Colours change with the light, and little by little as a person turns or walks into the shade.
        relit = float(appearance.distance(self._light, found.light))
        if appearance.unlikeness(self._last_colours, found.colours) < _GRADUAL + relit:
            return found.unlike < HARDLY + relit
        return found.unlike < SURELY + _LENIENCY * (unseen < 2 * COASTING) + relit

    def update(self, found: Match, time: float, *, is_alone: bool) -> None:
        """Colours are learnt only from somebody who is clear of the others."""
        passed = max(time - self.time, 1e-3)
        now, then = _framing(found.person), _framing(self.last)
        step = np.array([now.x - then.x, now.y - then.y, math.remainder(now.angle - then.angle, math.tau)])
        self._speed = self._speed + _share(passed, _QUICKLY) * (step / passed - self._speed)
        if passed > COASTING:
            self._speed, self._crop = np.zeros(3), _SteadyCrop(found.person, time)
        else:
            self._crop.follow(found.person, time)
        self.sightings, self._trial = self.sightings + 1, self._trial - min(passed, _TRIAL / 2)
        share = max(_share(min(passed, 0.2), _SLOWLY), 1 / self.sightings)
        if is_alone:
            self.colours = self.colours + share * (found.colours - self.colours)
        self._clarity *= 1 + min(3 * share, 1) * (found.clarity - 1)
        self.last, self.time, self._last_colours, self._light = found.person, time, found.colours, found.light

    def _moved(self, time: float) -> Array:
        side = self.last.next_region.side
        beyond_noise = (np.abs(self._speed) - _STILL * (side, side, 1)).clip(min=0)
        return np.sign(self._speed) * beyond_noise * min(time - self.time, COASTING)

    def _crops(self, time: float) -> Iterator[Region]:
        """The network knows upright people only, so somebody who tumbles is found in a turned crop."""
        region, spin = self.expected(time), self._moved(time)[2]
        yield region
        for turn in _RETRIES if spin else _RETRIES[:2]:
            yield replace(region, angle=region.angle + math.copysign(1, spin) * turn)


def _share(passed: float, memory: float) -> float:
    return 1 - math.exp(-passed / memory)


def _spine(pixels: Array) -> Array:
    """The middles of the hips and of the shoulders, and the nose."""
    return np.array([pixels[HIPS].mean(0), pixels[SHOULDERS].mean(0), pixels[0]])


def _framing(person: Landmarks) -> Region:
    """The network's own next region keeps nearly the turn of the crop that it saw, and so falls behind in a flip."""
    region, (hips, shoulders, _) = person.next_region, _spine(person.pixels)
    right, down = shoulders - hips
    lean = math.remainder(math.atan2(right, -down) - region.angle, math.tau)
    is_long = math.hypot(right, down) > _TRUNK / 2 * region.side  # One that points at the camera has no direction.
    return replace(region, angle=region.angle + lean * is_long * min((lean / _LEAN) ** 2, 1))


def _has_slipped(person: Landmarks) -> bool:
    was, now = person.region, _framing(person)
    is_off = math.hypot(now.x - was.x, now.y - was.y) + abs(now.side - was.side) / 2 > _SLIP * was.side
    return is_off or abs(math.remainder(now.angle - was.angle, math.tau)) > _LEAN


def _inside(pixels: Array, picture: Picture) -> Array:
    return ((pixels >= 0) & (pixels <= picture.size)).all(1)


def _clarity(picture: Picture, person: Landmarks) -> float:
    """How much the picture looks like the joints that lie in it."""
    inside = _inside(person.pixels[_JOINTS], picture)
    return float(person.score**0.25 * person.heat[_JOINTS][inside].sum() / max(inside.sum(), 1))
