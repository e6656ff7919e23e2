"""A video gives a body for each person in each shot. These say which is which."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from ..person import Body
from . import doubts


def first_frame(body: Body) -> int:
    """The frame of the video, counted from 0, at which the body's clip starts."""
    return int(body.clip.origin.settings.get("first_frame", 0))


def of(bodies: Sequence[Body]) -> list[list[Body]]:
    """The people of each shot. A photo is one shot."""
    return [list(people) for _, people in groupby(bodies, first_frame)]


def who(number: int, people: int) -> str:
    return f"Person {number}" if people > 1 else "The person"


def warnings(bodies: Sequence[Body]) -> list[str]:
    """Of the lost and doubtful frames, by their numbers in the video."""
    return [
        sentence
        for people in of(bodies)
        for number, body in enumerate(people, 1)
        for sentence in doubts.told(body.clip.origin, who(number, len(people)))
    ]


def described(bodies: Sequence[Body]) -> list[dict[str, Any]]:
    """For a report."""
    return [
        {
            "shot": shot,
            "person": number,
            "frames": [first_frame(body), first_frame(body) + body.clip.frames - 1],
            "doubts": doubts.entries(doubts.of(body.clip.origin)),
        }
        for shot, people in enumerate(of(bodies), 1)
        for number, body in enumerate(people, 1)
    ]
