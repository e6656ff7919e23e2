"""Follows people from frame to frame, by their motion and by the colours of their clothes.

Each person costs one run of the landmark network in a frame. The detector looks for newcomers only now and then, in one
tile at a time. Whoever it finds is then followed backwards through the last frames, which are kept for that.
"""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from ....bodies.capture.picture import Picture
from ....engine.mediapipe.detector import LEAST_SCORE
from ....engine.mediapipe.draft import Landmarks
from ....engine.mediapipe.regions import Region, tiles
from ....motion.rotations import Array
from ..close_ups import is_close_up
from ..detection import Finder, checked_box, prominence
from ..search import MOST_PEOPLE
from . import appearance, occlusion
from .track import COASTING, Match, Track

# Seconds from one search to the next: for newcomers or somebody who is lost, and for passers-by near one person.
_FOR_NEWCOMERS, _FOR_PASSERS = 0.06, 0.29
_MOST_SEARCHES = 2  # In one frame.
_PAINT_EVERY = 5  # Of so many searches, two have the known people painted out.
_FOR_ANYBODY = 0.3  # The same for a thorough search, while nobody has been found.
_NEAR = 0.7  # In sides of a person's region. Passers-by who are further off are not followed.
_MASK_EVERY = 8  # Frames. An outline takes a quarter of the network's time, and only shape and texture need it.


@dataclass(eq=False)
class Moment:
    """A frame, and who has been found in it."""

    picture: Picture
    time: float
    people: dict[Track, Landmarks] = field(default_factory=dict)


class Tracker:
    """For one shot. With no box, number or `everyone`, it takes whoever has the `colours`, or the most prominent."""

    def __init__(
        self,
        box: Sequence[float] | None = None,
        person: int | None = None,
        *,
        everyone: bool = False,
        colours: Array | None = None,
        needs_outlines: bool = False,
    ) -> None:
        self._box, self._person, self._everyone, self._colours = box, person, everyone, colours
        self._mask_every = 1 if needs_outlines else _MASK_EVERY
        self.wanted: list[Track] = []  # In the order in which they came, and then from the left.
        self._tracks: list[Track] = []  # Those, and the passers-by.
        self._searched, self._searches = -math.inf, 0
        self.recent: deque[Moment] = deque()  # The caller takes out those that are too old to be looked at again.

    def add(self, picture: Picture, time: float) -> Moment:
        moment, previous = Moment(picture, time), self.recent[-1].time if self.recent else time
        if not self.wanted:
            self._begin(moment)
        else:
            self._follow(moment, previous)
            self._search(moment)
            for ghost in [each for each in self._tracks if self._is_ghost(each, time)]:
                self._forget(ghost)
        self.recent.append(moment)
        return moment

    def _begin(self, moment: Moment) -> None:
        if moment.time - self._searched < _FOR_ANYBODY:
            return
        # A number counts the people as a photo does. Otherwise small tiles would take too long in each empty frame.
        is_first, self._searched = self._searched < 0, moment.time
        splits = (1, 2, 4) if self._person or (self._everyone and is_first) else (1, 2)
        finder = Finder(moment.picture, splits, guesses=is_first)
        chosen, self._tracks = self._chosen(finder), []
        self.wanted = [self._start(moment, person) for person in chosen]
        for person in finder.obvious if chosen else ():
            if not any(person.is_same_person(each) or is_close_up(person) for each in chosen):
                self._start(moment, person)

    def _chosen(self, finder: Finder) -> list[Landmarks]:
        if self._box is not None:
            found = finder.in_box(checked_box(self._box, finder.picture))
            return [found] if found.score >= LEAST_SCORE else []
        if self._everyone or not finder.obvious:
            return finder.people
        if (colours := self._colours) is None:
            return [finder.chosen(self._person)]
        unlike = {
            each: appearance.unlikeness(colours, appearance.colours(finder.picture, each)) for each in finder.people
        }
        return [min(unlike, key=lambda each: (min(unlike[each], appearance.SURELY), -prominence(each)))]

    def _start(self, moment: Moment, person: Landmarks) -> Track:
        is_chosen = not self.wanted and (self._box is not None or bool(self._person))
        self._tracks.append(track := Track(moment.picture, person, moment.time, is_sure=is_chosen))
        moment.people[track] = person
        self._look_back(track)
        return track

    def _follow(self, moment: Moment, previous: float) -> None:
        """The tracks that suit their landmarks best choose first."""
        finder, time = Finder(moment.picture, (1, 2)), moment.time
        active = [each for each in self._tracks if self._is_followed(each, time, previous)]
        found = {each: match for each in active if (match := self._looked(each, finder, time))}
        taken: dict[Track, Match] = {}
        for track in sorted(active, key=lambda each: (each.is_new, found[each].cost if each in found else math.inf)):
            near = {each: match.person for each, match in taken.items() if _is_near(each, track, time)}
            match = found.get(track)
            known = (person for each, person in near.items() if not each.is_new)
            if match and track.is_new and any(map(match.person.is_same_person, known)):
                self._forget(track)  # It was a second view of somebody who is known.
                continue
            if near and track in self.wanted and _mixing(track, match, near):  # Look again, without the others.
                alone = occlusion.alone(moment.picture, track.landmarks(time), track.expected(time).side, near.values())
                again = self._looked(track, Finder(alone), time)
                again = again and track.match(moment.picture, again.person, time)
                if again and again.is_plain:  # The network makes up a whole body for a head that peeps out.
                    match = min(match, again, key=lambda each: _mixing(track, each, near))
            if match and _mixing(track, match, near) < math.inf:
                taken[track] = match
        for track, match in taken.items():
            touches = (occlusion.are_close(match.person, each.person) for each in taken.values() if each is not match)
            track.update(match, time, is_alone=not any(touches))
            moment.people[track] = match.person

    def _forget(self, track: Track) -> None:
        self._tracks.remove(track)
        self.wanted = [each for each in self.wanted if each is not track]
        for moment in self.recent:
            moment.people.pop(track, None)

    def _is_followed(self, track: Track, time: float, previous: float) -> bool:
        if previous - track.time >= COASTING and not is_close_up(track.last):
            return False
        return track in self.wanted or _is_near(track, self.wanted[0], time)

    def _is_ghost(self, track: Track, time: float) -> bool:
        """One that was soon lost again must not claim the next person who comes. Old passers-by are forgotten."""
        if track not in self.wanted:
            return track not in self._tracks[-MOST_PEOPLE:]
        return track.is_new and time - track.time > COASTING

    def _looked(self, track: Track, finder: Finder, time: float) -> Match | None:
        is_wanted = track in self.wanted
        with_mask = is_wanted and track.sightings % self._mask_every == 0
        return track.follow(finder, time, self._others(track), with_mask=with_mask, insists=is_wanted)

    def _others(self, track: Track) -> list[Track]:
        return [each for each in self._tracks if each is not track]

    def _search(self, moment: Moment) -> None:
        """The places take turns: round whoever was just lost, the whole picture, and its tiles one by one."""
        if not self.wanted or is_close_up(self.wanted[0].last):
            return
        time, image = moment.time, moment.picture.pixels
        lost = [each for each in self.wanted if each not in moment.people]
        is_wide = bool(lost) or self._everyone
        due = min(int((time - self._searched) / (_FOR_NEWCOMERS if is_wide else _FOR_PASSERS)), _MOST_SEARCHES)
        for _ in range(due):
            self._searched, self._searches = time, self._searches + 1
            squares = [_around(each.expected(time)) for each in lost if time - each.time < 2 * COASTING]
            if is_wide:
                parts = tiles(image)
                squares += [Region.whole(image), parts[self._searches // (len(squares) + 2) % len(parts)]]
            squares = squares or [_around(self.wanted[0].expected(time))]
            square, painted = squares[self._searches % len(squares)], self._searches % _PAINT_EVERY < 2
            for person in Finder(moment.picture).besides([*moment.people.values()], square, painted=painted):
                self._welcome(moment, person)

    def _welcome(self, moment: Moment, person: Landmarks) -> None:
        """It is somebody who was lost, or else a newcomer."""
        picture, time = moment.picture, moment.time
        matches = {each: each.match(picture, person, time) for each in self._tracks if each not in moment.people}
        fitting = [each for each, match in matches.items() if each.accepts(match, time, self._others(each))]
        if fitting:
            fitting = [each for each in fitting if each in self.wanted] or fitting
            track = min(fitting, key=lambda each: matches[each].unlike + 0.3 * matches[each].away)
            track.update(matches[track], time, is_alone=False)
            moment.people[track] = person
            self._look_back(track)
        elif any(occlusion.overlap(person, each) for each in moment.people.values()):
            return  # It may be that person, seen another way. If not, it will be found when the two are apart.
        elif len(self.wanted) < MOST_PEOPLE:
            track = self._start(moment, person)
            self.wanted += [track] * self._everyone

    def _look_back(self, track: Track) -> None:
        back = track.reversed()
        for moment in reversed(self.recent):
            if track in moment.people or -moment.time - back.time > COASTING / 2 + self._interval():
                break
            match = back.follow(Finder(moment.picture, (1, 2)), -moment.time, self._others(track), with_mask=True)
            if match and _mixing(track, match, moment.people) < math.inf:
                back.update(match, -moment.time, is_alone=False)
                moment.people[track] = match.person

    def _interval(self) -> float:
        return self.recent[-1].time - self.recent[-2].time if len(self.recent) > 1 else COASTING


class PersonTracker:
    """One person, with no delay and no looking back."""

    def __init__(self, box: Sequence[float] | None, person: int | None, interval: float) -> None:
        """The box or the number chooses the person in the first frame. Frames are `interval` seconds apart."""
        self._tracker, self._interval, self._time = Tracker(box, person), interval, 0.0

    def find(self, picture: Picture, seconds: float | None = None) -> Landmarks | None:
        """`seconds` have passed since the last picture, if that is not the usual interval."""
        self._time += self._interval if seconds is None else seconds
        people = self._tracker.add(picture, self._time).people
        while len(self._tracker.recent) > 1:
            self._tracker.recent.popleft()
        return next((people[each] for each in self._tracker.wanted if each in people), None)


def _is_near(first: Track, second: Track, time: float) -> bool:
    one, other = first.expected(time), second.expected(time)
    return math.hypot(one.x - other.x, one.y - other.y) < _NEAR * max(one.side, other.side)


def _mixing(track: Track, match: Match | None, others: Mapping[Track, Landmarks]) -> float:
    """How many of the match's limbs are those of other people. With their trunk, it is of no use at all."""
    if not match or any(map(match.person.is_same_person, others.values())):
        return math.inf
    strips = np.zeros(len(match.colours), bool)
    for other, person in others.items():
        strips |= occlusion.borrowed(match.person, match.colours, track.colours, person, other.colours)
    return math.inf if strips[: len(appearance.TRUNK)].sum() > 1 else int(strips.sum())


def _around(region: Region) -> Region:
    return replace(region, side=2 * _NEAR * region.side, angle=0)
