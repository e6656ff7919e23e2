"""Trims and retimes the action that an armature plays. Its keys stay keys, so this needs no roles."""

from collections.abc import Callable

import numpy as np
from bpy.types import Action, FCurve, Object

from ...motion.retime import frames_at
from ...motion.rotations import Array
from ..actions import fcurves, sampling, travel


def trim(armature: Object, first: int, last: int) -> None:
    """Keep these frames, and move them to where the action starts."""
    action, (start, end) = armature.animation_data.action, sampling.extent(armature)
    if (first, last) == (start, end):
        return
    for curve in _curves(armature):
        fcurves.unroll(curve, start, end)
        fcurves.crop(curve, first, last)
    for marker in [each for each in action.pose_markers if not first <= each.frame <= last]:
        action.pose_markers.remove(marker)
    action.use_cyclic = False
    move(armature, start - first, (first, last))


def move(armature: Object, later: int, frames: tuple[int, int]) -> None:
    """Move the action, which has these first and last frames."""
    for curve in _curves(armature):
        _move_keys(curve, lambda times: times + later)
    _follow(armature.animation_data.action, np.arange(frames[0], frames[1] + 1), frames[0] + later)


def retime(armature: Object, speed: float) -> None:
    """A curve with a key on every frame has that again afterwards. The keys of any other move."""
    from scipy.interpolate import PchipInterpolator  # It takes a while to load.

    start, end = sampling.extent(armature)
    times = np.linspace(start, end, frames_at(end - start + 1, speed))
    scale = (len(times) - 1) / (end - start) if end > start else 1
    for curve in _curves(armature):
        keys = fcurves.column(curve, "co")
        if end > start + 2 and np.array_equal(keys[:, 0], np.arange(start, end + 1)) and fcurves.is_linear(curve):
            fcurves.splice(curve, start, PchipInterpolator(*keys.T.astype(float))(times), before=False, after=False)
        else:
            _move_keys(curve, lambda frames: start + (frames - start) * scale)
    _follow(armature.animation_data.action, times, start)


def _curves(armature: Object) -> list[FCurve]:
    return [curve for curve in fcurves.curves_of(armature) if len(curve.keyframe_points)]


def _move_keys(curve: FCurve, moved: Callable[[Array], Array]) -> None:
    for name in ("co", "handle_left", "handle_right"):
        points = fcurves.column(curve, name)
        points[:, 0] = moved(points[:, 0].astype(float))
        curve.keyframe_points.foreach_set(name, points.ravel())
    curve.update()


def _follow(action: Action, times: Array, start: int) -> None:
    """Bring along all else that counts frames. `times` has the old frame for each new one from `start`."""
    frames = start + np.arange(len(times))
    for marker in action.pose_markers:
        marker.frame = round(float(np.interp(marker.frame, times, frames)))
    if removed := travel.stored(action):
        travel.store(action, start, removed.at(times))
    if action.use_frame_range or not np.allclose(action.curve_frame_range, frames[[0, -1]], atol=1e-3):
        action.use_frame_range, action.frame_range = True, frames[[0, -1]].tolist()
    action.update_tag()
