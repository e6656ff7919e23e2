"""Makes a take turn by an exact angle. Its way bends with it, and its feet change their spots only as they step."""

import math
from dataclasses import replace

import numpy as np

from ..errors import refusal
from ..motion.rotations import Array, about, rotate
from ..motion.splicing import joined, part
from ..motion.warp import blurred, runs
from ..retarget.figure import HumanoidRig
from ..retarget.pose import Pose
from ..retarget.rig import UP
from . import editable, footwork
from .blending import Span
from .editable import Editable, EditableClip
from .footwork import STEP_SECONDS, Bearing, SteppingFoot, gone
from .settings import Edits, ExactTurn, check_span

_PACE, _FASTEST = math.radians(65), math.radians(240)  # A second, for a turn that is added.
_QUICKEST = 1.2  # s that such a turn takes if it has the time.
_OWN_TURN = math.radians(30)  # A take that turns as far by itself has that turn made larger or smaller.
_TWIST = math.radians(10)  # A body that stands turns so far without a step.
_PAIR = math.radians(50)  # What one step of each foot turns it by.
_SHORTEST_STEP = 0.25  # s
_SETTLING = 0.7  # s


def label(edits: Edits) -> str | None:
    return ", ".join(f"turn {turn.degrees:g}" for turn in edits.turns) or None


def check(edits: Edits, frames: Span) -> None:
    for turn in edits.turns:
        if edits.loop:
            raise refusal("A loop ends facing as it begins, so it cannot have a {--turn}. Leave one of them out.")
        check_span("turn_range", turn.span, frames)
        first, last = turn.span or frames
        if last - first < 3:
            raise refusal("{--turn} needs at least 4 frames. Use a longer take or range.")


def apply(take: Editable, edits: Edits) -> None:
    take.commit()
    take.restore_travel()
    turns = [replace(each.later(-take.start), span=editable.rows(take, each.span)) for each in edits.turns]
    old, contacts = take.clip if isinstance(take, EditableClip) else None, take.contacts()
    angles, twists = _added(Bearing(take.pose, take.figure, take.fps), turns, take.fps)
    if np.abs(np.diff(angles)).max() * take.fps > _FASTEST * math.pi / 2:
        take.warn("The turn has too few frames for its steps, so it is hurried. Use a longer take or range.")
    first = min(turn.span[0] for turn in turns if turn.span)
    feet = _steer(take.pose, take.figure, take.fps, angles, twists, first, contacts)
    if isinstance(take, EditableClip) and old:
        new = replace(take.clip, contacts=footwork.without_steps(contacts, feet))
        take.clip = joined([part(old, slice(first + 1)), part(new, slice(first + 1, None))])


def _added(bearing: Bearing, turns: list[ExactTurn], fps: float) -> tuple[Array, Array]:
    """[frames]: what the way must turn further, and what the body must on top of that, to end without its sway."""
    frames = len(bearing.hips)
    angles, twists, spans = np.zeros(frames), np.zeros(frames), [turn.span or (0, frames - 1) for turn in turns]
    for turn, (first, last) in zip(turns, spans, strict=True):
        own = bearing.at(last) - bearing.at(first)
        need = math.radians(turn.degrees) - own
        angles += need * _progress(bearing.hips, turn.during or (first, last), need, fps)
    first, last = min(spans)[0], max(span[1] for span in spans)
    if last == frames - 1:
        sways = [bearing.hips[row] - bearing.at(row) for row in (0, last)]
        settling = slice(max(last - round(_SETTLING * fps), first + 1), last)
        twists = (sways[0] * (first == 0) - sways[1]) * gone(frames, settling)
    return angles, twists


def _progress(headings: Array, span: Span, need: float, fps: float) -> Array:
    """[frames], from 0 to 1: while the take turns by itself, or else in the middle of the span."""
    (first, last), frames = span, len(headings)
    own = headings[last] - headings[first]
    count = min(round(max(abs(need) / _PACE, _QUICKEST) * fps), last - first - 1)
    middle = (first + last + 1) // 2
    if abs(own) > _OWN_TURN:
        speeds = np.sign(own) * blurred(np.diff(headings[first : last + 1])[:, None], 0.25 * fps)[:, 0]
        speeds = speeds.clip(min=0) ** 2
        if abs(need) < abs(own):
            rows = np.arange(len(speeds)) + 0.5
            speeds *= np.sin(np.pi / 2 * (np.minimum(rows, rows[::-1]) / (0.3 * fps)).clip(max=1))
            return np.interp(np.arange(frames), np.arange(first, last + 1), np.cumsum([0, *speeds]) / speeds.sum())
        middle = first + round(np.average(np.arange(len(speeds)), weights=speeds))
    start = int(np.clip(middle - count // 2, first + 1, last - count))
    return gone(frames, slice(start, start + count))


def _steer(
    pose: Pose, figure: HumanoidRig, fps: float, angles: Array, twists: Array, first: int, contacts: Array
) -> list[SteppingFoot]:
    """Each footfall is moved as a whole, as the body is at one moment of it. Rows up to `first` stay as they are."""
    hips, times = figure.bones["hips"], np.arange(pose.frames)
    feet, old = footwork.feet_of(pose, figure, fps, contacts), pose.carry(hips, figure.pelvis)
    steps = rotate(about(UP, (angles[1:] + angles[:-1]) / 2), np.diff(old, axis=0))
    new, turns = np.cumsum([old[0], *steps], axis=0), about(UP, angles + twists)
    pose.heads[hips] = new + rotate(turns, pose.head(hips) - old)
    pose.turns = {bone: turns @ pose.turn(bone) for bone in {hips, *pose.turns}}
    added = _add_steps(feet, angles, fps)
    for foot in feet:
        moments = _moments(foot, angles, first, added)
        at, to = (np.column_stack([np.interp(moments, times, column) for column in each.T]) for each in (old, new))
        turn = about(UP, np.interp(moments, times, angles))
        foot.ankle, foot.turn = to + rotate(turn, foot.ankle - at), turn @ foot.turn
    footwork.stand(pose, figure, feet, times <= first, fps)
    return feet


def _add_steps(feet: list[SteppingFoot], angles: Array, fps: float) -> Array:
    """Where the body turns on both feet, they step in turn, the inner one first. Return those frames, as flags."""
    added, speeds = np.zeros(len(angles), bool), np.abs(np.gradient(angles))
    standing = np.all([speeds > 0.03 * speeds.max(), *(foot.planted for foot in feet)], axis=0)
    standing[[0, -1]] = False
    for rows in runs(standing) if len(feet) == 2 else ():
        angle, count = angles[rows.stop - 1] - angles[rows.start], rows.stop - rows.start
        most = int(count / (_SHORTEST_STEP * fps))
        if abs(angle) < _TWIST or not most:
            continue
        steps = min(2 * math.ceil(abs(angle) / _PAIR), most, max(2 * round(count / (2 * STEP_SECONDS * fps)), 2))
        edges = np.linspace(rows.start, rows.stop, steps + 1).round().astype(int)
        for number in range(steps):
            feet[(number + int(angle < 0)) % 2].step(slice(edges[number], edges[number + 1] - 1))
        added[rows] = True
    return added


def _moments(foot: SteppingFoot, angles: Array, first: int, added: Array) -> Array:
    """[frames]: the moment of the turn that the foot is placed by. It stands still while the foot does."""
    frames = len(angles)
    fixed = foot.planted | (np.arange(frames) <= first)
    fixed[-1] = True
    stances, turned = runs(fixed), np.cumsum(np.abs(np.diff(angles, prepend=angles[0])) + 1e-9)
    halfway = [
        np.interp((turned[rows.start] + turned[rows.stop - 1]) / 2, turned, np.arange(frames)) for rows in stances
    ]
    anchors = np.array([first, *halfway[1:-1], frames - 1])
    # The angle is what eases in a step: time would race through a long stance.
    levels = np.interp(anchors, np.arange(frames), turned)
    found = np.full(frames, levels[0])
    for before, after, rise in zip(stances, stances[1:], np.diff(levels), strict=False):
        found += rise * gone(frames, slice(before.stop, after.start), 0.12 * added[before.stop])
    return np.interp(found, turned, np.arange(frames))
