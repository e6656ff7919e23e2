"""Replaces some frames of an F-curve, and leaves its value at every other time as it was."""

import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Keyframe, Object

from ...motion.rotations import Array
from ...motion.warp import runs
from ..arrays import read_all
from .slots import HAS_SLOTS, channel_bags

_LINEAR = 1  # CONSTANT is 0, and the kinds that follow make use of handles.
_STEADY = 5e-6
_NEAR = 0.011  # Blender takes keys that are closer than 0.01 frames for one.


def channels_of(armature: Object) -> Any:
    """What holds the F-curves and groups that the armature plays, or None."""
    animation = armature.animation_data
    if not animation or not animation.action or not HAS_SLOTS:
        return animation and animation.action
    return next((bag for bag in channel_bags(animation.action) if bag.slot == animation.action_slot), None)


def curves_of(armature: Object) -> list[FCurve]:
    return list(channels.fcurves) if (channels := channels_of(armature)) else []


def all_curves(action: Action) -> list[FCurve]:
    return [curve for bag in channel_bags(action) for curve in bag.fcurves]


def column(curve: FCurve, name: str) -> Array:
    """[keys, 2]: the keys' "co", "handle_left" or "handle_right"."""
    return read_all(curve.keyframe_points, name, 2)


def fingerprint(action: Action) -> int:
    """Of its keys. It finds an action again whatever it is renamed to, and without holding on to it."""
    return zlib.crc32(b"".join(column(curve, "co").tobytes() for curve in all_curves(action)))


@contextmanager
def bare(curve: FCurve) -> Iterator[None]:
    """Without its modifiers, which go on applying to whatever is keyed."""
    live = [each for each in curve.modifiers if not each.mute]
    for modifier in live:
        modifier.mute = True
    try:
        yield
    finally:
        for modifier in live:
            modifier.mute = False


def unroll(curve: FCurve, first: int, last: int) -> None:
    """Stop a cyclic curve repeating, with keys for its repeats between `first` and `last`."""
    cycles = [each for each in curve.modifiers if each.type == "CYCLES"]
    if not cycles or not len(curve.keyframe_points):
        return
    start, end = curve.range()
    frames = [frame for frame in range(first, last + 1) if not start <= frame <= end]
    with bare(curve):
        for modifier in cycles:
            modifier.mute = False
        values = [curve.evaluate(frame) for frame in frames]
    with _handles_kept(curve, math.inf, math.inf):
        for modifier in cycles:
            curve.modifiers.remove(modifier)
        if last > end:
            curve.keyframe_points[-1].interpolation = "LINEAR"
        _append(curve, np.array(frames), np.array(values))


def repeats(curve: FCurve) -> bool:
    return any(each.type == "CYCLES" for each in curve.modifiers)


def repeat(curve: FCurve) -> None:
    """Make a curve cyclic. A location goes on from where the last cycle left it."""
    if len(curve.keyframe_points) > 1 and not len(curve.modifiers):
        modifier = curve.modifiers.new("CYCLES")
        adds_up = curve.data_path.endswith("location")
        modifier.mode_before = modifier.mode_after = "REPEAT_OFFSET" if adds_up else "REPEAT"


def is_linear(curve: FCurve) -> bool:
    return bool((_interpolations(curve) == _LINEAR).all())


def crop(curve: FCurve, first: int, last: int) -> None:
    """Remove the keys outside these frames, and leave the curve between them as it is."""
    points = curve.keyframe_points
    if len(points) == 1:
        points[0].co_ui.x = min(max(points[0].co.x, first), last)
        return
    with bare(curve):
        _cut(curve, first, 1)
        _cut(curve, last, -1)
    with _handles_kept(curve, first - _NEAR, last + _NEAR, inside=True):
        times = column(curve, "co")[:, 0]
        for index in np.flatnonzero((times < first - _NEAR) | (times > last + _NEAR))[::-1].tolist():
            points.remove(points[index], fast=True)
        curve.update()


def splice(
    curve: FCurve, first: int, values: Array, *, before: bool, after: bool, leaps: bool = False, thinned: bool = False
) -> None:
    """Key `values` from frame `first`. What is `before` and `after` them is kept if that is asked for.

    With `leaps`, the next kept frame is the same turn in other numbers, so the curve must not slide to it. With
    `thinned`, a value that holds has keys only where it begins and ends.
    """
    left, right = first - 1, first + len(values)
    with bare(curve):
        for frame, side in [(left, -1)] * before + [(right, 1)] * after:
            _cut(curve, frame, side)
    low, high = left + _NEAR if before else -math.inf, right - _NEAR if after else math.inf
    with _handles_kept(curve, low, high):
        points, times = curve.keyframe_points, column(curve, "co")[:, 0]
        inside = np.flatnonzero((times > low) & (times < high))
        for index in inside[::-1].tolist():
            points.remove(points[index], fast=True)
        if before:
            points[int((times <= low).sum()) - 1].interpolation = "LINEAR"
        needed = np.ones(len(values), bool)
        if thinned:
            for run in runs(np.abs(np.diff(values)) < _STEADY):
                needed[run.start + 1 : run.stop] = np.ptp(values[run]) > 4 * _STEADY
        _append(curve, np.arange(first, right)[needed], values[needed])
        if leaps:
            points[int((times <= low).sum() + needed.sum()) - 1].interpolation = "CONSTANT"


def _append(curve: FCurve, frames: Array, values: Array) -> None:
    """Add linear keys in bulk, and sort them in."""
    points, old = curve.keyframe_points, column(curve, "co")
    kinds = np.concatenate([_interpolations(curve), np.full(len(frames), _LINEAR, np.int32)])
    points.add(len(frames))
    points.foreach_set("co", np.concatenate([old, np.column_stack([frames, values])]).astype(np.float32).ravel())
    points.foreach_set("interpolation", kinds)
    curve.update()


def _interpolations(curve: FCurve) -> Array:
    return read_all(curve.keyframe_points, "interpolation", dtype=np.int32)


@contextmanager
def _handles_kept(curve: FCurve, low: float, high: float, inside: bool = False) -> Iterator[None]:
    """Automatic handles follow their neighbours, even distant ones. Those that would move are fixed where they were.

    Keys between `low` and `high` are not watched, or with `inside` only they are.
    """
    times, is_bezier = column(curve, "co")[:, 0], _interpolations(curve) > _LINEAR
    watched = ((times <= low) | (times >= high)) != inside
    matters = watched & (is_bezier | np.roll(is_bezier, 1))
    times, handles = times[matters], np.hstack([column(curve, "handle_left"), column(curve, "handle_right")])[matters]
    yield
    for attempt in range(4 * bool(len(times))):
        rows = np.searchsorted(column(curve, "co")[:, 0], times)
        moved = (np.hstack([column(curve, "handle_left"), column(curve, "handle_right")])[rows] != handles).any(1)
        if not moved.any():
            return
        for row in np.flatnonzero(moved | (attempt == 3)):
            _fix(curve.keyframe_points[int(rows[row])], handles[row, :2], handles[row, 2:])
        curve.update()


def _fix(key: Keyframe, left: Array, right: Array) -> None:
    key.handle_left_type = key.handle_right_type = "FREE"
    key.handle_left, key.handle_right = left.tolist(), right.tolist()


def _cut(curve: FCurve, frame: int, side: int) -> None:
    """See that there is a key on the frame, with the curve on one `side` of it (-1 or 1) unchanged."""
    points, times = curve.keyframe_points, column(curve, "co")[:, 0]
    following = int(np.searchsorted(times, frame))
    is_keyed, is_inside = np.abs(times - frame).min() < _NEAR, 0 < following < len(times)
    if is_inside and not is_keyed and points[following - 1].interpolation == "BEZIER" and _split(curve, frame):
        return
    frames, kind = [] if is_keyed else [frame], "LINEAR"
    if curve.extrapolation == "LINEAR" and not ((times - frame) * side > _NEAR).any():
        frames.append(frame + side)  # The slope that goes on for ever comes from the two outermost keys.
    elif is_inside and not is_keyed:
        kind = points[following - 1].interpolation
        if kind not in ("LINEAR", "CONSTANT"):  # An easing cannot be cut in two, so it gets a key on each frame.
            frames, kind = list(range(math.floor(times[following - 1]) + 1, math.ceil(times[following]))), "LINEAR"
            frames += [math.floor(times[0]) - 1] * (following == 1 and curve.extrapolation == "LINEAR")
    if not frames:
        return
    values = np.array([curve.evaluate(each) for each in frames])
    with _handles_kept(curve, math.inf, math.inf):
        if max(frames) > times[-1]:
            points[-1].interpolation = "LINEAR"
        elif is_inside and not is_keyed:
            points[following - 1].interpolation = kind
        _append(curve, np.array(frames), values)
        if kind == "CONSTANT":
            points[following].interpolation = kind


def _split(curve: FCurve, frame: int) -> bool:
    """Cut a Bezier segment into two that trace the same line. That fails if Blender would shorten their handles."""
    points = curve.keyframe_points
    following = int(np.searchsorted(column(curve, "co")[:, 0], frame))
    start, end = points[following - 1], points[following]
    outer = np.array(start.handle_left), np.array(end.handle_right)
    hull = np.array([start.co, start.handle_right, end.handle_left, end.co], float)
    for key, handle in ((0, 1), (3, 2)):  # Blender draws no handle longer than its segment.
        share = (hull[3, 0] - hull[0, 0]) / max(abs(hull[handle, 0] - hull[key, 0]), 1e-9)
        hull[handle] = hull[key] + (hull[handle] - hull[key]) * min(share, 1)
    low, high = 0.0, 1.0
    for _ in range(50):
        time = (low + high) / 2
        once = hull[:-1] + time * np.diff(hull, axis=0)
        twice = once[:-1] + time * np.diff(once, axis=0)
        middle = twice[0] + time * (twice[1] - twice[0])
        low, high = (time, high) if middle[0] < frame else (low, time)
    if not hull[0, 0] <= once[0, 0] <= frame <= once[2, 0] <= hull[3, 0]:
        return False
    with _handles_kept(curve, hull[0, 0] - _NEAR, hull[3, 0] + _NEAR):
        _fix(start, outer[0], once[0])
        _fix(end, once[2], outer[1])
        _append(curve, np.array([frame]), np.array([middle[1]]))
        points[following].interpolation = "BEZIER"
        _fix(points[following], twice[0], twice[1])
    return True
