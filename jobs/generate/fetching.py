"""Steers a generation to within reach of a prop, where it stands upright. Staging does the reaching on the rig."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...edits.cues import Cue
from ...edits.editable import Warn
from ...errors import Problem
from ...motion.constraints import KeyPoses, RootPath, Target
from ...retarget import transfer
from . import Generation, sitting, sitting_poses, sitting_prompts
from .request import Request

_TAKES = re.compile(r"\b(pick|grab|grasp|tak|lift|reach|fetch|collect)\w*", re.IGNORECASE)
_STAND = "a person stands still"
_BEFORE, _AFTER, _KEY_EVERY = 0.8, 1.2, 0.7  # s that it stands before and after the prop is taken.
_THERE = 0.25  # Legs from a place.
_TOO_FAR = '"{}" is too far to walk to by frame {:frame}, so the character hurries, or starts nearer. Allow {:.1f} s.'


def comes_first(request: Request, cue: Cue, seats: Sequence[Cue]) -> bool:
    """Whether the prop is fetched before the character goes to any seat."""
    generation = Generation(request)
    taken, sat = _asked(generation, cue), [seat.span[0] for seat in seats if seat.span]
    if not sat and (number := sitting_prompts.sitting_beat(generation.beats)) is not None:
        sat = [_starts(generation)[number]]
    return not seats or (taken is not None and taken < min(sat, default=np.inf))


def steered(request: Request, cue: Cue, survey: sitting.Survey, is_last: bool, warn: Warn) -> Request:
    """The cue counts the request's frames. A body that is directed then already, as onto a seat, is left there.

    If nothing else follows, the character stays.
    """
    generation = Generation(request)
    (first, last, fps), taken = generation.made, _asked(generation, cue)
    placed = [each for each in generation.constraints if not isinstance(each, Target)]
    frames = np.concatenate([np.zeros(0), *(each.frames for each in placed)])
    if taken is None:
        is_directed = any(isinstance(each, KeyPoses) for each in placed) or (frames > last - 2 * fps).any()
    else:
        is_directed = (
            not first <= taken <= last or ((frames > taken - 2 * _BEFORE * fps) & (frames < taken + _AFTER * fps)).any()
        )
    if request.loop or is_directed:
        return request
    start = sitting.latest(generation, generation.constraints, last if taken is None else taken)
    found = survey(cue.target, start.point.tolist())
    route = sitting.SeatRoute(np.array(found["way"]), np.array(found["efforts"]), found["heading"], 0)
    walk = sitting.seconds_for(route) if route.efforts[-1] > _THERE else sitting.TURNING
    stands = (taken or 0) - round(_BEFORE * fps)
    if not cue.span:
        stands = max(stands, start.frame + round(walk * fps))
    if (
        route.efforts[-1] > _THERE
        and is_last
        and not placed
        and not request.redo
        and request.embedding is None
        and request.noise is None
    ):
        request = _with_time_to_walk(generation, stands, bool(cue.span))
        generation = Generation(request)
        last = generation.made[1]
    stands = max(stands if cue.span else min(stands, last - round((_BEFORE + _AFTER) * fps)), start.frame)

    size, constraints = transfer.leg_length(generation.model.skeleton), list(generation.constraints)
    if stands > start.frame + 1:
        is_free = not (start.frame or constraints)
        constraints += sitting.walked_along(generation, sitting.path_to(route, start, stands, fps, is_free), is_free)
    if route.efforts[-1] * fps > sitting.FASTEST * (stands - start.frame) + _THERE * fps:
        warn(Problem(_TOO_FAR, cue.target, stands + round(_BEFORE * fps), walk + _BEFORE, code="out of reach"))
    taken = min(stands + round(_BEFORE * fps), last)
    goes_on = (
        not is_last
        or (frames > taken).any()
        or any(
            begins > taken and sitting_prompts.WALKS.search(beat.prompt)
            for beat, begins in zip(generation.beats, _starts(generation), strict=False)
        )
    )
    leaves = (
        min(taken + round(_AFTER * fps), last, int(frames[frames > taken].min(initial=last + 1)) - 1)
        if goes_on
        else last
    )
    if len(stay := np.arange(stands + 1, leaves + 1)):
        point, way = size / generation.scale * route.way[-1], [np.cos(route.heading), np.sin(route.heading)]
        constraints.append(RootPath(stay, np.tile(point, (len(stay), 1)), np.tile(way, (len(stay), 1))))
        upright = sitting_poses.posed(generation.model.skeleton, route.way[-1], route.heading, 0.5, 0)
        keys = range(taken, min(taken + round(_AFTER * fps), leaves) + 1, round(_KEY_EVERY * fps))
        constraints += [sitting.held(upright, list(keys), None)] if keys else []
    return replace(request, constraints=constraints, above_floor=request.above_floor or not request.constraints)


def _starts(generation: Generation) -> list[int]:
    first, _, fps = generation.made
    frames = np.cumsum([0, *(beat.frames for beat in generation.beats)]) * fps / generation.model.fps
    return [first + round(each) for each in frames.tolist()]


def _taking_beat(generation: Generation) -> int | None:
    return next((number for number, beat in enumerate(generation.beats) if _TAKES.search(beat.prompt)), None)


def _asked(generation: Generation, cue: Cue) -> int | None:
    """The frame on which the prop is taken, as far as the cue or else the prompts say."""
    if cue.span:
        return cue.span[0]
    number = _taking_beat(generation)
    return None if number is None else _starts(generation)[number] + round(_BEFORE * generation.made[2])


def _with_time_to_walk(generation: Generation, stands: int, is_fixed: bool) -> Request:
    """The prompts walk until that frame, and then stop. A take whose length was not given grows to fit."""
    request, beats, (first, _, fps), model = generation.request, generation.beats, generation.made, generation.model
    number, total = _taking_beat(generation), sum(beat.frames for beat in beats)
    says_both = number is not None and sitting_prompts.WALKS.search(beats[number].prompt)
    if (says_both and not model.one_action_at_a_time) or (
        number is None and not sitting_prompts.WALKS.search(beats[-1].prompt)
    ):
        return request
    begins, least = round((stands - first) * model.fps / fps), round((_BEFORE + _AFTER) * model.fps)
    if request.seconds is None and request.frames is None and not is_fixed:
        total = max(total, begins + least)
    begins = begins if is_fixed else min(begins, total - least)
    return sitting_prompts.retimed(request, beats, begins, None, total, model.max_frames, (number, _STAND))
