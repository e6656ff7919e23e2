"""Steers a generation to a seat with a path, a turn and key poses. Staging finishes the sit on the rig."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ...edits.cues import Cue
from ...edits.editable import Warn
from ...errors import Problem
from ...motion.cleanup.feet import FEET
from ...motion.clip import Clip
from ...motion.constraints import Constraint, KeyPoses, RootPath, Target, along
from ...motion.rotations import Array
from ...motion.splicing import headings, part, wrapped
from ...motion.warp import blurred, smoothstep
from ...retarget import transfer
from . import Generation, sitting_poses, sitting_prompts
from .request import Request

# From a seat's name and a start (x, z), in legs. It answers with the fields of `SeatRoute`.
Survey = Callable[[str, list[float]], dict[str, Any]]

_PACE, FASTEST = 1.15, 2.2  # Legs a second.
_ON_IT = 0.3  # Legs from a place.
_TOO_FAR = (
    '"{}" is out of reach by frame {:frame}, so the character hurries, or starts nearer to it. Allow {:.1f} s to get '
    "there and sit down."
)
TURNING, _LOWERING, _SETTLED = 1.1, 1.3, 0.5  # s: for a half turn, from standing to sitting, and the least stay.
_SETTING_OFF, _KEY_EVERY = 0.4, 0.25  # s
_EARLY, _LATE = 0.1, 0.3  # s by which the walk ends before a prompt to sit, and the rise begins after one to get up.


@dataclass(frozen=True)
class SeatRoute:
    """In legs' lengths from where the character rests."""

    way: Array  # [points, 2], to where it stands before the seat.
    efforts: Array  # [points]: how much walking it takes to get to each.
    heading: float
    height: float


_Routes = Callable[[str, Array], SeatRoute]


@dataclass(frozen=True)
class _Place:
    """Where the body is on a frame, in legs."""

    frame: int
    point: Array
    heading: float


def steered(request: Request, cues: Sequence[Cue], survey: Survey, warn: Warn) -> Request:
    """With constraints for each seat, and prompts that leave time to get there. The cues count the request's frames."""
    answers: dict[tuple[str, bytes], SeatRoute] = {}

    def route(name: str, start: Array) -> SeatRoute:
        if (key := (name, start.tobytes())) not in answers:  # Each may take a second Blender.
            found = survey(name, start.tolist())
            answers[key] = SeatRoute(
                np.array(found["way"]), np.array(found["efforts"]), found["heading"], found["height"]
            )
        return answers[key]

    generation = Generation(request)
    first, last, _ = generation.made
    cues = [cue for cue in cues if not cue.span or (cue.span[0] <= last and cue.span[1] >= first)]
    if len(cues) == 1 and request.embedding is None and request.noise is None and not request.redo:
        generation = Generation(_with_time_to_walk(generation, cues[0], route))
    constraints = _constraints(generation, cues, route, warn)
    return replace(
        generation.request, constraints=constraints, above_floor=request.above_floor or not request.constraints
    )


def _with_time_to_walk(generation: Generation, cue: Cue, routes: _Routes) -> Request:
    """A prompt to sit down that comes too soon would have the character crouch along its way."""
    request, beats, model, (first, last, fps) = generation.request, generation.beats, generation.model, generation.made
    (sits, rises), sitting = _timing(generation, cue), sitting_prompts.sitting_beat(beats)
    start = _latest(generation, generation.constraints, cue, sits, rises)
    route, walks = (
        routes(cue.target, start.point),
        sitting_prompts.WALKS.search(beats[-1 if sitting is None else 0].prompt),
    )
    says_both = sitting == 0 and walks and not model.one_action_at_a_time
    if sits == first or says_both or (sitting is None and not walks) or (first and _is_seated(route)):
        return request
    lengths, rate = [beat.frames for beat in beats], model.fps / fps
    begins = cue.span[0] - _LOWERING * fps if cue.span else start.frame + fps * seconds_for(route)
    begins, before = round((begins - first + _EARLY * fps) * rate), sum(lengths[:sitting])
    begins = begins if cue.span or sitting is None else max(begins, before)
    total, least = sum(lengths), round(model.fps * (_SETTLED + _LOWERING * (1 + (rises is not None))))
    if request.seconds is None and request.frames is None and not cue.span:
        total = max(total, begins + max(total - before, least))
    rising = (
        round((cue.span[1] - first - _LATE * fps) * rate) if cue.span and cue.span[0] < cue.span[1] < last else None
    )
    begins = min(begins, total - least * (not cue.span))
    is_same = sitting and begins == before and rising is None
    return request if is_same else sitting_prompts.retimed(request, beats, begins, rising, total, model.max_frames)


def _constraints(generation: Generation, cues: Sequence[Cue], routes: _Routes, warn: Warn) -> list[Constraint]:
    constraints, (first, last, fps) = list(generation.constraints), generation.made
    lowering = round(_LOWERING * fps)
    cues = sorted(cues, key=lambda cue: cue.span or (0, 0))
    for cue, following in zip(cues, [*cues[1:], None], strict=True):
        sits, rises = _timing(generation, cue)
        start = _latest(generation, constraints, cue, sits, rises)
        route = routes(cue.target, start.point)
        kept = generation.opening[2] if start.frame == first and _is_seated(route) else None
        if kept:
            sits = first
        elif sits is None or (sits > first and not cue.span):
            walked = start.frame + round(fps * seconds_for(route)) + lowering
            sits = max(
                min(max(sits or 0, walked), last - round(fps * _SETTLED) - lowering * (rises is not None)), first
            )
        if rises is None:  # For another seat, it gets up half way there.
            rises = (sits + following.span[0]) // 2 - lowering if following and following.span else last
        rises = min(max(rises, sits + round(_SETTLED * fps) * (sits > first)), last)
        if sits - lowering > start.frame:
            is_free = not (start.frame or generation.constraints)
            path = path_to(route, start, sits - lowering, fps, is_free)
            hurry = route.efforts[-1] * fps / (sits - lowering - start.frame)
            if hurry > FASTEST or np.linalg.norm(path.points[0] - route.way[0]) > _ON_IT:
                warn(Problem(_TOO_FAR, cue.target, sits, seconds_for(route) + _LOWERING, code="out of reach"))
            constraints += walked_along(generation, path, is_free)
        constraints += _staying(kept, first, rises, fps) if kept else _keys(generation, route, sits, rises, start.frame)
    return constraints


def seconds_for(route: SeatRoute) -> float:
    return float(route.efforts[-1]) / _PACE + _SETTING_OFF + TURNING


def _timing(generation: Generation, cue: Cue) -> tuple[int | None, int | None]:
    """The frames on which it is to be seated, and to begin to rise, as far as the cue or else the prompts say."""
    (first, last, fps), beats = generation.made, generation.beats
    starts = first + np.cumsum([0, *(beat.frames for beat in beats)]) * fps / generation.model.fps
    sitting, rising = sitting_prompts.sitting_beat(beats), sitting_prompts.rising_beat(beats)
    sits = round(starts[sitting] + (_LOWERING - _EARLY) * fps) if sitting else None
    rises = None if rising is None else round(starts[rising] + _LATE * fps)
    if generation.request.loop or sitting_prompts.starts_seated(beats):
        sits = first
    elif rising is not None and rising == sitting:
        rises = round(starts[rising + 1] - (_LOWERING + _LATE) * fps)
    if cue.span:
        sits, rises = cue.span[0], cue.span[1] if cue.span[1] > cue.span[0] else rises
    return (None if sits is None else int(np.clip(sits, first, last))), rises


def _latest(
    generation: Generation, constraints: list[Constraint], cue: Cue, sits: int | None, rises: int | None
) -> _Place:
    """The last place that is settled before the sit."""
    return latest(generation, constraints, sits if cue.span and sits is not None else rises or generation.made[1])


def latest(generation: Generation, constraints: list[Constraint], before: int) -> _Place:
    (point, heading, _), size = generation.opening, transfer.leg_length(generation.model.skeleton)
    found = _Place(generation.made[0], point / size, heading)
    for each in (each for each in constraints if not isinstance(each, Target)):
        rows = np.flatnonzero((each.frames >= found.frame) & (each.frames < before))
        if len(rows):
            row = rows[each.frames[rows].argmax()]
            if isinstance(each, KeyPoses):
                found = _Place(int(each.frames[row]), each.points[row] / size, float(headings(each.poses)[row]))
            else:
                point = each.points[row] * generation.scale / size
                x, z = point - found.point if each.headings is None else each.headings[row, ::-1]
                found = _Place(int(each.frames[row]), point, float(np.arctan2(x, z)) if x or z else found.heading)
    return found


def _is_seated(route: SeatRoute) -> bool:
    """Whether the clip that is continued ends on the seat."""
    behind = sitting_poses.FEET_AHEAD * np.array([np.sin(route.heading), np.cos(route.heading)])
    return bool(np.linalg.norm(route.way[0] - route.way[-1] + behind) < _ON_IT)


def path_to(route: SeatRoute, start: _Place, stands: int, fps: float, is_free: bool) -> RootPath:
    """It sets off in time, and turns as it arrives. One that `is_free` starts nearer if it would have to race."""
    turning = min(TURNING * fps, (stands - start.frame) / 2)
    effort = route.efforts[-1]
    frames = np.arange(max(start.frame, round(stands - 1.3 * fps * seconds_for(route))), stands + 1)
    arrives = stands - 0.6 * turning
    speeds = (
        smoothstep((frames - frames[0] + 1) / (_SETTING_OFF * fps)) * smoothstep((arrives - frames) / (0.7 * fps))
        + 1e-9
    )
    most = min(effort, FASTEST * speeds.sum() / fps) if is_free else effort
    gone = effort - most * (1 - (np.cumsum(speeds) - speeds[0]) / max(speeds[1:].sum(), 1e-12))
    lengths = np.cumsum(np.linalg.norm(np.diff(route.way, axis=0, prepend=route.way[:1]), axis=-1))
    path = along(route.way, frames[0], stands, np.interp(gone, route.efforts, lengths))
    onward = np.full(len(frames), start.heading)
    if path.headings is not None and lengths[-1] > 0.6:
        onward = np.unwrap(np.arctan2(path.headings[:, 1], path.headings[:, 0]))
        onward += wrapped(start.heading - onward[0]) * (1 - smoothstep((frames - frames[0]) / (0.7 * fps)))
    angles = onward + wrapped(route.heading - onward[-1]) * smoothstep(1 - (stands - frames) / (1.3 * turning))
    angles = blurred(angles[:, None], 0.05 * fps)[:, 0]
    keep = frames > start.frame if start.frame else frames >= 0
    return RootPath(frames[keep], path.points[keep], np.column_stack([np.cos(angles), np.sin(angles)])[keep])


def walked_along(generation: Generation, path: RootPath, is_free: bool) -> list[Constraint]:
    """The constraints for a path in legs. A free walk sets off upright, or a slow one may become a sneak."""
    skeleton = generation.model.skeleton
    scaled = replace(path, points=transfer.leg_length(skeleton) / generation.scale * path.points)
    if not is_free or path.headings is None or not sitting_prompts.WALKS.search(generation.beats[0].prompt):
        return [scaled]
    upright = sitting_poses.posed(skeleton, path.points[0], np.arctan2(*path.headings[0, ::-1]), 0.5, 0)
    return [scaled, held(upright, [int(path.frames[0])], None)]


def _keys(generation: Generation, route: SeatRoute, sits: int, rises: int, since: int) -> list[KeyPoses]:
    """Whole poses lead down and up."""
    (_, last, fps), half = generation.made, round(_LOWERING * generation.made[2] / 2)
    posed = partial(sitting_poses.posed, generation.model.skeleton, route.way[-1], route.heading, route.height)
    keys = [held(posed(1), [sits], None), *_staying(posed(1), sits, rises, fps)]
    for halves, share in ((1, 0.45), (2, 0)):
        if frames := [frame for frame in (sits - halves * half, rises + halves * half) if since < frame <= last]:
            keys.append(held(posed(share), frames, None))
    return keys


def _staying(pose: Clip, sits: int, rises: int, fps: float) -> list[KeyPoses]:
    """While it is seated, the trunk and the arms are left to the prompt."""
    every = max(round(_KEY_EVERY * fps), 1)
    frames = [*range(sits + every, rises - every // 2, every), rises]
    return [held(pose, frames, ("Hips", *FEET))] if rises > sits else []


def held(pose: Clip, frames: list[int], parts: tuple[str, ...] | None) -> KeyPoses:
    poses = part(pose, np.zeros(len(frames), int))
    return KeyPoses(np.array(frames), poses, poses.root_positions[:, ::2], parts)
