"""Reads exact turns from prompts, and fits all turns of a request to its other directions."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from ...edits.blending import Span
from ...edits.clip_pose import ClipPose
from ...edits.cues import Cue
from ...edits.editable import Warn
from ...edits.footwork import Bearing
from ...edits.settings import ExactTurn
from ...errors import Problem
from ...motion.clip import Clip
from ...motion.constraints import Constraint, KeyPoses, RootPath
from ...motion.splicing import part, turned, wrapped
from ...options import EDITS
from .request import Request
from .split_prompts import Beat

_NEAR = 0.5  # s
_NOTICED = 5  # Degrees.
_TURNS = r"turn(?:s|ing|ed)?|rotat(?:es?|ing|ed)|spin(?:s|ning)?|pivot(?:s|ing|ed)?|veer(?:s|ing|ed)?"
_VERB = re.compile(rf"\b(?:{_TURNS})\b", re.IGNORECASE)
_MAY_TURN = re.compile(rf"\b(?:{_TURNS}|circl\w*|curv\w*|around|corner|arc|danc\w*|twirl\w*)\b", re.IGNORECASE)
_ANGLE = re.compile(r"(?<![\w.,])(\d{1,4}(?:\.\d{1,6})?)[ -]?(?:°|deg(?:ree)?s?\b)", re.IGNORECASE)
_SIDE = re.compile(r"\b(left|right|(?:counter|anti)[ -]?clockwise|clockwise)\b(?! +(?:foot|leg|heel))", re.IGNORECASE)
_CLAUSE = re.compile(r"[,;]\s|\.\s|\b(?:and|then|while|before|after|with)\b", re.IGNORECASE)
# What turns is then a part of the body, or a thing.
_NOT_ITSELF = re.compile(
    r"\b(?:head|neck|torso|trunk|chest|waist|upper|shoulder|arm|hand|wrist|ankle|knee|hip|eye)s?\b"
    rf"|\b(?:{_TURNS}) (?:an?|the|his|her|their|its) (?!(?:whole )?body|corner|full|\d)",
    re.IGNORECASE,
)


def degrees_in(prompt: str) -> list[float]:
    """The turns that a prompt states, to the left. One that names no side is to the left."""
    found, most = [], (EDITS["turn"].limits or (0, 0))[1]
    for clause in _CLAUSE.split(prompt):
        angle = _ANGLE.search(clause)
        if angle and _VERB.search(clause) and not _NOT_ITSELF.search(clause) and float(angle[1]) <= most:
            side = min(_SIDE.finditer(clause), key=lambda each: abs(each.start() - angle.end()), default=None)
            found.append(float(angle[1]) * (-1 if side and side[1].lower() in ("right", "clockwise") else 1))
    return found


def directed(request: Request, cues: Sequence[Cue], warn: Warn) -> Request:
    """With the turns among these cues, which count the request's frames."""
    turns = [ExactTurn(round(math.degrees(cue.more["angle"]), 3), cue.span) for cue in cues if cue.kind == "turn"]
    if turns and (request.redo or request.loop):
        warn("A retake and a loop must end as they are, so the Turn is not used. Use Turn under Polish afterwards.")
    elif turns := [turn for turn in turns if _frames(turn)[1] >= (request.after.frames if request.after else 0)]:
        return replace(request, edits=replace(request.edits, turns=(*request.edits.turns, *turns)))
    return request


def asked(request: Request, beats: Sequence[Beat], first: int, last: int) -> list[ExactTurn]:
    """The request's own turns, or else those of its prompts, for the new frames `first` to `last`."""
    start = max(first - 1, 0)
    if request.redo or request.loop:
        return list(request.edits.turns)
    if request.edits.turns:
        return [replace(turn, span=turn.span or (start, last)) for turn in request.edits.turns]
    lengths = np.cumsum([0, *(beat.frames for beat in beats)])
    edges = np.rint(start + lengths / lengths[-1] * (last - start)).astype(int).tolist()
    turns, free_from, is_open = list[ExactTurn](), start, False
    for beat, begins, ends in zip(beats, edges, edges[1:], strict=False):
        angles = degrees_in(beat.prompt)
        cuts = np.linspace(begins, ends, len(angles) + 1).astype(int).tolist()
        if angles and min(np.diff(cuts)) > 3:
            for angle, during in zip(angles, pairwise(cuts), strict=True):
                turns.append(ExactTurn(-angle if request.edits.mirror else angle, (free_from, during[1]), during))
                free_from, is_open = during[1], True
        elif _MAY_TURN.search(beat.prompt):
            free_from, is_open = ends, False
        elif is_open:  # A model may finish its turn late, or drift after it.
            turns[-1], free_from = replace(turns[-1], span=((turns[-1].span or (0, 0))[0], ends)), ends
    return turns


def is_free(turn: ExactTurn, constraints: Sequence[Constraint]) -> bool:
    """Whether nothing after its start has to be in a certain place."""
    return not any((each.frames > _frames(turn)[0]).any() for each in constraints)


def as_poses(
    clip: Clip, turns: Sequence[ExactTurn], constraints: Sequence[Constraint], mirror: bool, start: int
) -> list[KeyPoses]:
    """For a second pass: the clip's own poses at both ends of each turn, facing as they must.

    A turn is left out if a constraint says which way to face near its end. `start` is the first new frame.
    """
    paths = [each for each in constraints if isinstance(each, RootPath) and each.headings is not None]
    facers: list[Constraint] = [*paths, *(each for each in constraints if isinstance(each, KeyPoses))]
    changes, change = dict[int, float](), 0.0

    def is_set(frame: int) -> bool:
        return any((np.abs(each.frames - frame) < _NEAR * clip.fps).any() for each in facers)

    for turn, miss in zip(turns, _misses(clip, turns, mirror), strict=True):
        first, last = _frames(turn)
        if not is_set(last):
            changes |= {last: change + miss} | ({} if first < start or is_set(first) else {first: change})
            change += miss
    frames = np.array(sorted(changes), int)
    poses = turned(part(clip, frames), [changes[frame] for frame in frames])
    return [KeyPoses(frames, poses, poses.root_positions[:, ::2])] if changes else []


def missed(clip: Clip, turns: Sequence[ExactTurn], mirror: bool) -> list[str]:
    text = "The turn up to frame {:frame} is {:.0f} degrees off, since later directions win. Move those."
    misses = (abs(math.degrees(wrapped(miss))) for miss in _misses(clip, turns, mirror))
    return [Problem(text, _frames(turn)[1], miss) for turn, miss in zip(turns, misses, strict=True) if miss > _NOTICED]


def _frames(turn: ExactTurn) -> Span:
    frames = turn.during or turn.span
    assert frames
    return frames


def _misses(clip: Clip, turns: Sequence[ExactTurn], mirror: bool) -> Iterator[float]:
    """What each turn lacks. The clip may be yet to be mirrored."""
    if turns:
        body = ClipPose(clip)
        hips = Bearing(body.pose, body.figure, clip.fps).hips
    for turn in turns:
        first, last = hips[list(_frames(turn))]
        yield math.radians(-turn.degrees if mirror else turn.degrees) - (last - first)
