"""Steers a generation to a seat with a path, a turn and key poses. Staging finishes the sit on the rig."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...edits.cues import Cue
from ...motion.cleanup import hinges
from ...motion.cleanup.feet import FEET, at_rest
from ...motion.cleanup.limbs import limb
from ...motion.clip import Clip, with_rotations
from ...motion.constraints import LIMBS, Constraint, KeyPoses, RootPath, Target, along
from ...motion.rotations import Array, about
from ...motion.skeleton import Skeleton
from ...motion.splicing import UP, headings, part, shifted, turned, wrapped
from ...motion.warp import blurred, smoothstep
from ...retarget import transfer
from . import Generation

# From a seat's name and a start (x, z), in legs. It answers with the fields of `SeatRoute`.
Survey = Callable[[str, list[float]], dict[str, Any]]

_PACE, _FASTEST = 1.15, 2.2  # Legs a second.
_TURNING, _LOWERING, _SETTLED = 1.1, 1.3, 0.5  # s: for a half turn, from standing to sitting, and the least stay.
_SETTING_OFF, _KEY_EVERY = 0.4, 0.25  # s
_FEET_AHEAD, _OVER_SEAT = 0.42, 0.12  # Legs, of the hip joints.
_LEAN = 0.55  # Radians, half way down to an ordinary seat.
_FAMILIAR = (0.3, 0.65)  # The heights, in legs, of the seats that models know. The rig makes up the rest.
_SITS = re.compile(r"\b(sit|sits|sitting|sat|seated|seat)\b", re.IGNORECASE)
_RISES = re.compile(
    r"\b((stand|get)(s|t?ing)? (back )?up|stood|got up|rises?|rising|leaves?|(walk|run)s? (away|off))\b", re.IGNORECASE
)


@dataclass(frozen=True)
class SeatRoute:
    """In legs' lengths from where the character rests."""

    way: Array  # [points, 2], to where it stands before the seat.
    efforts: Array  # [points]: how much walking it takes to get to each.
    heading: float
    height: float


@dataclass(frozen=True)
class _Place:
    """Where the body is on a frame, in legs."""

    frame: int
    point: Array
    heading: float


def steered(generation: Generation, cues: Sequence[Cue], survey: Survey) -> list[Constraint]:
    """The generation's constraints, with more for each seat. The cues count the request's frames."""
    constraints, (first, last, fps) = list(generation.constraints), generation.made
    size, lowering = transfer.leg_length(generation.model.skeleton), round(_LOWERING * fps)
    cues = sorted(cues, key=lambda cue: cue.span or (0, 0))
    for cue, following in zip(cues, [*cues[1:], None], strict=True):
        sits, rises = _timing(generation, cue)
        start = _latest(generation, constraints, last if sits is None else sits, size)
        found = survey(cue.target, start.point.tolist())
        route = SeatRoute(np.array(found["way"]), np.array(found["efforts"]), found["heading"], found["height"])
        if start.frame == first and _is_seated(route) and generation.request.after:
            sits = first
        elif sits is None or (sits > first and not cue.span):
            walked = start.frame + round(fps * _seconds_for(route)) + lowering
            sits = max(
                min(max(sits or 0, walked), last - round(fps * _SETTLED) - lowering * (rises is not None)), first
            )
        if rises is None:  # For another seat, it gets up half way there.
            rises = (sits + following.span[0]) // 2 - lowering if following and following.span else last
        rises = min(max(rises, sits + round(_SETTLED * fps) * (sits > first)), last)
        if sits - lowering > start.frame:
            path = _path(route, start, sits - lowering, fps, is_free=not (start.frame or generation.constraints))
            constraints.append(replace(path, points=size / generation.scale * path.points))
        constraints += _keys(generation, route, sits, rises, start.frame)
    return constraints


def _seconds_for(route: SeatRoute) -> float:
    return float(route.efforts[-1]) / _PACE + _SETTING_OFF + _TURNING


def _timing(generation: Generation, cue: Cue) -> tuple[int | None, int | None]:
    """The frames on which it is to be seated, and to begin to rise, as far as the cue or else the prompts say."""
    (first, last, fps), beats = generation.made, generation.beats
    starts = first + np.cumsum([0, *(beat.frames for beat in beats)]) * fps / generation.model.fps
    sits, rises = (first if generation.request.loop else None), None
    sitting = next((number for number, beat in enumerate(beats) if _SITS.search(beat.prompt)), None)
    for number, beat in list(enumerate(beats))[::-1]:
        said, sat = _RISES.search(beat.prompt), _SITS.search(beat.prompt)
        if said and (sitting is None or number > sitting):
            rises = round(starts[number] + 0.3 * fps)
        elif said and sat and number == sitting and (said.start() > sat.start() or sat[0].lower() != "sits"):
            rises = round(starts[number + 1] - (_LOWERING + 0.4) * fps)
    if sitting is None and rises is not None and rises < starts[1]:
        sits = first
    elif sitting:
        sits = round(starts[sitting] + (_LOWERING - 0.1) * fps)  # The beat before must see where the walk ends.
    if cue.span:
        sits, rises = cue.span[0], cue.span[1] if cue.span[1] > cue.span[0] else rises
    return (None if sits is None else int(np.clip(sits, first, last))), rises


def _latest(generation: Generation, constraints: list[Constraint], before: int, size: float) -> _Place:
    """The last place that is settled before this frame."""
    point, heading = generation.opening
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
    behind = _FEET_AHEAD * np.array([np.sin(route.heading), np.cos(route.heading)])
    return bool(np.linalg.norm(route.way[0] - route.way[-1] + behind) < 0.3)


def _path(route: SeatRoute, start: _Place, stands: int, fps: float, is_free: bool) -> RootPath:
    """It sets off in time, and turns as it arrives. One that `is_free` starts nearer if it would have to race."""
    turning = min(_TURNING * fps, (stands - start.frame) / 2)
    effort = route.efforts[-1]
    frames = np.arange(max(start.frame, round(stands - 1.3 * fps * _seconds_for(route))), stands + 1)
    arrives = stands - 0.6 * turning
    speeds = (
        smoothstep((frames - frames[0] + 1) / (_SETTING_OFF * fps)) * smoothstep((arrives - frames) / (0.7 * fps))
        + 1e-9
    )
    most = min(effort, _FASTEST * speeds.sum() / fps) if is_free else effort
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


def _keys(generation: Generation, route: SeatRoute, sits: int, rises: int, since: int) -> list[KeyPoses]:
    """Whole poses lead down and up. While it is seated, the trunk and the arms are left to the prompt."""
    (first, last, fps), lower = generation.made, ("Hips", *FEET)
    half, every = round(_LOWERING * fps / 2), max(round(_KEY_EVERY * fps), 1)
    stays = np.union1d(np.arange(sits + every, rises - every // 2, every), rises)
    keys = []
    for frames, share, parts in (
        (stays, 1, lower),
        ([sits], 1, None if sits > first or not first else lower),
        ([sits - half, rises + half], 0.45, None),
        ([sits - 2 * half, rises + 2 * half], 0, None),
    ):
        if frames := [int(frame) for frame in frames if (since < frame or frame == sits) and frame <= last]:
            poses = part(_posed(generation.model.skeleton, route, share), np.zeros(len(frames), int))
            keys.append(KeyPoses(np.array(frames), poses, poses.root_positions[:, ::2], parts))
    return keys


def _posed(skeleton: Skeleton, route: SeatRoute, share: float) -> Clip:
    """A body before the seat, this share of the way down to it, with its hands beside or over its thighs."""
    rest, size, legs = at_rest(skeleton), transfer.leg_length(skeleton), [limb(skeleton, name) for name in FEET]
    drop = rest.positions[0, legs[0].top, 1] - (np.clip(route.height, *_FAMILIAR) + _OVER_SEAT) * size
    lean = _LEAN * np.sin(np.pi * share) * np.interp(route.height, [0.55, 0.9], [1, 0.3])
    pose = shifted(rest, [0, -share * drop - 0.01 * size * (1 - share), -(share**0.6) * _FEET_AHEAD * size])
    pose = with_rotations(pose, 0, about([1, 0, 0], lean))
    for leg in legs * 2:
        pose = leg.reach(pose, rest.positions[:, leg.end], rest.world_rotations[:, leg.end])
    for leg, arm, side in zip(legs, (limb(skeleton, name) for name in LIMBS[:2]), (1, -1), strict=True):
        beside = np.array([0.13 * side, -0.12, 0.06]) + min(2 * share, 1) * np.array([-0.07 * side, 0.27, -0.02])
        lap = (
            pose.positions[:, leg.top]
            + size * beside
            + min(2 * share, 1) * (pose.positions[:, leg.middle] - pose.positions[:, leg.top]) / 2
        )
        down = with_rotations(pose, arm.top, about([0, 0, 1], -1.35 * side) if skeleton.name != "g1" else np.eye(3))
        pose = with_rotations(arm.reach(down, lap, down.world_rotations[:, arm.end]), arm.end, np.eye(3))
    pose = hinges.limited(pose)
    root = pose.root_positions @ about(UP, route.heading).T + size * np.insert(route.way[-1], 1, 0)
    return replace(turned(pose, route.heading), root_positions=root)
