"""Cuts a request into beats: the stretches that the model makes one at a time."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

import numpy as np

from ...engine.families import MotionModel
from ...errors import KinemimeError, refusal
from ...options import DEFAULT_SECONDS, SEEDS
from .request import Request
from .sentences import sentences

FEWEST_FRAMES = 2  # For one prompt.
MOST_PARTS = 100  # Of one prompt.
_SHORTEST_ACTION = 0.8  # s

_NEXT = re.compile(
    r"(?:[,;.]\s*|\s+)(?:and\s+)?(?:then|after that|afterwards|after which)\b,?"
    r"|[,;.]\s*(?:and\s+)?finally\b,?|;",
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
    text = "; ".join(sentences(re.sub(r"\bnow and then\b", "at times", prompt)))
    parts = [part.strip(" ,.") for part in _NEXT.split(text)]
    subject, found = "", []
    for part in filter(None, parts):
        if named := _SUBJECT.match(part):
            if not subject or named[0].lower() not in ("he", "she", "they"):
                subject = named[0]
            part = part[named.end() :]
        if part.strip():
            found.append(f"{subject} {part.strip()}".strip())
    return found if len(found) > 1 else [prompt]


@dataclass(frozen=True)
class Cut:
    """How a model's prompts are cut into parts that it makes in turn."""

    parts: Callable[[str], list[str]]
    seconds: float  # Of each part, where no length is given.
    reason: str


BY_ACTION = Cut(actions, 2.5, "This model follows one action at a time")
BY_SENTENCE = Cut(sentences, DEFAULT_SECONDS, "This model takes one sentence at a time")


def beats(request: Request, count: int, model: MotionModel, total: int | None, cut: Cut | None) -> list[Beat]:
    """`count` is the number of prompts. With a `total` of frames to fill, their lengths are only shares of it."""
    fps, most = model.fps, model.max_frames
    seeds = [0] * count if request.seeds is None else list(request.seeds)
    if len(seeds) != count:
        raise refusal("{--seeds} has {} values for {} prompts. Give one for each.", len(seeds), count)
    prompts = request.prompts or [""] * count
    parts = [request.cuts.get(prompt) or cut.parts(prompt) if cut else [prompt] for prompt in prompts]
    stated = _lengths(request, [len(each) for each in parts], fps, most)
    lengths = [sum(each) for each in stated]
    if total is not None:
        lengths = _shared(total, lengths)
        if count > 1 and min(lengths) < FEWEST_FRAMES:
            raise KinemimeError(f"The range is too short for {count} prompts. Widen it, or give fewer.")
    unset = total is None and request.seconds is None and request.frames is None
    found = []
    for row, (prompt, texts, frames, shares) in enumerate(zip(prompts, parts, lengths, stated, strict=True)):
        if cut and unset:
            frames = max(frames, round(len(texts) * cut.seconds * fps))
        if len(shares) == 1:
            texts = [prompt] if frames < len(texts) * _SHORTEST_ACTION * fps else texts
            shares = [1] * len(texts)
        if len(texts) > MOST_PARTS:
            raise KinemimeError(f"A prompt can have {MOST_PARTS} sentences or actions, not {len(texts)}. Split it.")
        if len(texts) > 1 and min(_shared(frames, shares)) < FEWEST_FRAMES:
            raise KinemimeError(f"The range is too short for {len(texts)} sentences. Widen it, or give fewer.")
        for text, length in zip(texts, _shared(frames, shares), strict=True):
            beat = Beat(text, length, (request.seed + seeds[row]) % SEEDS, row)
            found += [replace(beat, frames=each) for each in _shared(length, [1] * math.ceil(length / most))]
    return found


def _shared(total: int, shares: Sequence[int]) -> list[int]:
    return np.diff(np.rint(np.cumsum([0, *shares]) * total / sum(shares)).astype(int)).tolist()


def _lengths(request: Request, parts: list[int], fps: float, most: int) -> list[list[int]]:
    """For each prompt, its one length, or one for each of its `parts`."""
    given: Sequence[float]
    count = len(parts)
    if request.frames is not None:
        option, given, lengths = "frames", request.frames, list(request.frames)
        allowed = f"from {FEWEST_FRAMES} to {most}"
    elif request.seconds is None and request.noise is not None and np.ndim(request.noise) == 2 and count == 1:
        option, given, lengths = "noise", [len(request.noise)], [len(request.noise)]
        allowed = f"from {FEWEST_FRAMES} to {most} frames long"
    else:
        option, given = "seconds", request.seconds or [DEFAULT_SECONDS]
        lengths = [round(seconds * fps) if math.isfinite(seconds * fps) else 0 for seconds in given]
        allowed = f"from {FEWEST_FRAMES / fps:.2f} to {most / fps:g}"
    sharers = {sum(parts): [1] * sum(parts), count: parts, 1: [min(parts)]}.get(len(lengths))
    for value, length, sharing in zip(given, lengths, sharers or [1] * len(lengths), strict=True):
        if not FEWEST_FRAMES <= length <= most * sharing:
            cure = " For a longer clip, give several prompts." if length > most else ""
            unit = "one prompt" if sharing == 1 else f"each of the prompt's {sharing} parts"
            raise refusal("{:option} must be {} for {}, not {}.{}", option, allowed, unit, value, cure)
    if sharers is None:
        also = f", or one for each of their {sum(parts)} parts" if sum(parts) > count else ""
        raise refusal(
            "{:option} has {} values for {} prompts. Give one, or one for each{}.", option, len(lengths), count, also
        )
    if len(lengths) > count:
        return [lengths[end - number : end] for number, end in zip(parts, accumulate(parts), strict=True)]
    return [[length] for length in lengths * (count // len(lengths))]
