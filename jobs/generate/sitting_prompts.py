"""Reads from the prompts when a character sits and rises, and times them so that it has got to its seat by then."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...options import SEEDS
from .request import Request
from .split_prompts import FEWEST_FRAMES, Beat

SITS = re.compile(r"\b(sit|sits|sitting|sat|seated|seat)\b", re.IGNORECASE)
WALKS = re.compile(r"\b(walk|run|jog|goe?|approache?|climb|sneak|stroll)(s|n?ing)?\b", re.IGNORECASE)
_RISES = re.compile(r"\b((stand|get)(s|t?ing)? (back )?up|stood|got up|rises?|rising|leaves?)\b", re.IGNORECASE)
_WALK, _SIT = "a person walks forward", "a person sits down"


def sitting_beat(beats: Sequence[Beat]) -> int | None:
    return next((number for number, beat in enumerate(beats) if SITS.search(beat.prompt)), None)


def rising_beat(beats: Sequence[Beat]) -> int | None:
    """The first in which it gets up or walks off. That may be the one in which it sits."""
    sitting = sitting_beat(beats)
    for number, beat in list(enumerate(beats))[sitting or 0 :]:
        said = _RISES.search(beat.prompt)
        if said or (sitting is not None and number > sitting and WALKS.search(beat.prompt)):
            return number
    return None


def starts_seated(beats: Sequence[Beat]) -> bool:
    """Whether the first thing that it does is to get up."""
    rises, sits = _RISES.search(beats[0].prompt), SITS.search(beats[0].prompt)
    return bool(rises) and (not sits or bool(rises and rises.start() < sits.start()))


def retimed(
    request: Request,
    beats: Sequence[Beat],
    sits: int,
    rises: int | None,
    total: int,
    most: int,
    other: tuple[int | None, str] | None = None,
) -> Request:
    """A sequence of `total` frames that walks until the frame `sits`, and gets up at `rises`.

    It gains a prompt to walk or to sit if it needs one. No part has more than the `most` frames.
    For an `other` act than sitting, give its beat, if it has one, and a prompt for it.
    """
    beats, (number, prompt) = list(beats), other or (sitting_beat(beats), _SIT)
    if number is None:  # It only walks, and does so again afterwards.
        number = len(beats)
        beats += [replace(beats[-1], prompt=prompt), *beats[-1:] * (rises is not None)]
    elif number == 0:
        beats, number = [replace(beats[0], prompt=_WALK), *beats], 1
    old = np.cumsum([0, *(beat.frames for beat in beats)])
    knots = {0: 0, number: sits, len(beats): total}
    if rises is not None and (rising := rising_beat(beats) or 0) > number and sits < rises < total:
        knots[rising] = rises
    places = sorted(knots)
    lengths = np.diff(np.rint(np.interp(old, old[places], [knots[place] for place in places])).astype(int))
    if lengths.min() < FEWEST_FRAMES:
        return request
    parts = [
        replace(beat, frames=len(piece))
        for beat, length in zip(beats, lengths, strict=True)
        for piece in np.array_split(np.arange(length), -(-length // most))
    ]
    return replace(
        request,
        prompts=[each.prompt for each in parts],
        frames=[each.frames for each in parts],
        seconds=None,
        seeds=request.seeds and [(each.seed - request.seed) % SEEDS for each in parts],
        cuts={each.prompt: [each.prompt] for each in parts},
    )
