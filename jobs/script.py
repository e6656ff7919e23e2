"""Cuts a request into beats: the stretches that the model makes one at a time."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..errors import KinemimeError
from .request import SEEDS, Request

DEFAULT_SECONDS = 5.0
FEWEST_FRAMES, MOST_FRAMES = 2, 300  # For one prompt. Kimodo jitters beyond 10 s, and falls apart at 20 s.
_SHORTEST_ACTION, _USUAL_ACTION = 0.8, 2.5  # s

_NEXT = re.compile(
    r"(?:[,;.]\s*|\s+)(?:and\s+)?(?:then|after that|afterwards|after which)\b,?"
    r"|[,;.]\s*(?:and\s+)?finally\b,?|;|(?<=[a-z]{3})\.\s",
    re.IGNORECASE,
)
_SUBJECT = re.compile(
    r"(?:(?:an?|the)\s+(?:\w+\s+){0,2}?(?:person|man|woman|character|figure|human|robot|child|boy|girl|dancer|zombie)"
    r"|someone|somebody|he|she|they)\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Beat:
    prompt: str
    frames: int
    seed: int
    row: int  # Which of the request's prompts it comes from.


def actions(prompt: str) -> list[str]:
    """Cut "a person walks, then waves" into "a person walks" and "a person waves"."""
    parts = [part.strip(" ,.") for part in _NEXT.split(re.sub(r"\bnow and then\b", "at times", prompt))]
    subject, found = "", []
    for part in filter(None, parts):
        if named := _SUBJECT.match(part):
            subject, part = (
                subject if named[0].lower() in ("he", "she", "they") and subject else named[0],
                part[named.end() :],
            )
        if part.strip():
            found.append(f"{subject} {part.strip()}".strip())
    return found if len(found) > 1 else [prompt]


def beats(request: Request, count: int, fps: float, total: int | None, one_action_each: bool) -> list[Beat]:
    """`count` is the number of prompts. With a `total` of frames to fill, their lengths are only shares of it."""
    seeds = [0] * count if request.seeds is None else list(request.seeds)
    if len(seeds) != count:
        raise KinemimeError(f"--seeds has {len(seeds)} values for {count} prompts. Give one for each.")
    lengths = _lengths(request, count, fps)
    if total is not None:
        lengths = _shared(total, lengths)
        if count > 1 and min(lengths) < FEWEST_FRAMES:
            raise KinemimeError(f"The range is too short for {count} prompts. Widen it, or give fewer.")
    unset = total is None and request.seconds is None and request.frames is None
    found = []
    for row, (prompt, frames, seed) in enumerate(zip(request.prompts or [""] * count, lengths, seeds, strict=True)):
        parts = actions(prompt) if one_action_each else [prompt]
        if unset and len(parts) > 1:
            frames = max(frames, round(len(parts) * _USUAL_ACTION * fps))
        if frames < len(parts) * _SHORTEST_ACTION * fps:
            parts = [prompt]
        for part, length in zip(parts, _shared(frames, [1] * len(parts)), strict=True):
            beat = Beat(part, length, (request.seed + seed) % SEEDS, row)
            found += [replace(beat, frames=each) for each in _shared(length, [1] * math.ceil(length / MOST_FRAMES))]
    return found


def _shared(total: int, shares: Sequence[int]) -> list[int]:
    return np.diff(np.rint(np.cumsum([0, *shares]) * total / sum(shares)).astype(int)).tolist()


def _lengths(request: Request, count: int, fps: float) -> list[int]:
    given: Sequence[float]
    if request.frames is not None:
        option, given, lengths = "--frames", request.frames, list(request.frames)
        allowed = f"from {FEWEST_FRAMES} to {MOST_FRAMES}"
    elif request.seconds is None and request.noise is not None and np.ndim(request.noise) == 2 and count == 1:
        option, given, lengths = "--noise", [len(request.noise)], [len(request.noise)]
        allowed = f"from {FEWEST_FRAMES} to {MOST_FRAMES} frames long"
    else:
        option, given = "--seconds", request.seconds or [DEFAULT_SECONDS]
        lengths = [round(seconds * fps) if math.isfinite(seconds * fps) else 0 for seconds in given]
        allowed = f"from {FEWEST_FRAMES / fps:.2f} to {MOST_FRAMES / fps:g}"
    for value, length in zip(given, lengths, strict=True):
        if not FEWEST_FRAMES <= length <= MOST_FRAMES:
            cure = " For a longer clip, give several prompts." if length > MOST_FRAMES else ""
            raise KinemimeError(f"{option} must be {allowed} for one prompt, not {value}.{cure}")
    if len(lengths) not in (1, count):
        raise KinemimeError(f"{option} has {len(lengths)} values for {count} prompts. Give one, or one for each.")
    return lengths * (count // len(lengths))
