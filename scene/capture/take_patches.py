"""Carries a correction of a person's motion into their take, with whatever the user has done to that take."""

from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import bpy
import numpy as np
from bpy.types import FCurve, Object

from ...motion.clip import Clip
from ...motion.rotations import Array
from ..actions import fcurves
from ..rigs import armatures
from ..takes import take_list
from ..takes.copying import copied, name_after
from . import poses, videos
from .filmed import Filmed

_CHANGED, _ALIKE = 1e-4, 0.01  # In a channel's own units: what a correction moves, and what is the same motion.


def apply(person: Any, after: Filmed) -> list[str]:
    """A take that the user has changed stays as it is, and a copy of it gets the correction. Return warnings."""
    armature, take, before = person.armature, videos.take_of(person), Filmed.of(person)
    if take is None or before.fps != armatures.frame_rate():
        return videos.new_take(person, after)
    take_list.assign(armature, take)
    old, new = (_channels(armature, each.clip) for each in (before, after))
    is_untouched = str(fcurves.fingerprint(take)) == person.take and not take.library
    if not (is_untouched or _is_in_step(armature, old)):
        said = f'"{take.name}" no longer keeps time with the video. It is kept, and the correction is a new take.'
        return [said, *videos.new_take(person, after)]
    with nullcontext(take) if is_untouched else copied(armature, name_after(take, "corrected")) as action:
        for curve in fcurves.curves_of(armature):
            if (channel := (curve.data_path, curve.array_index)) in old and channel in new:
                _add(curve, new[channel] - old[channel])
    action.update_tag()
    person.take = str(fcurves.fingerprint(action))
    after.store(person)
    return (
        [] if is_untouched else [f'"{take.name}" is kept as you edited it. A copy has your edits and the correction.']
    )


def _channels(armature: Object, clip: Clip) -> dict[tuple[str, int], Array]:
    """The values that a take of this clip has, from frame 1. One that never changes is given once."""
    action = poses.unassigned_take(armature, replace(clip, face={}), "Correction")[0]
    found = {
        (each.data_path, each.array_index): fcurves.column(each, "co")[:, 1] for each in fcurves.all_curves(action)
    }
    bpy.data.actions.remove(action)
    return found


def _is_in_step(armature: Object, solved: dict[tuple[str, int], Array]) -> bool:
    """Whether most of the take's moving channels still have, at most frames, the values that they were given."""
    alike = []
    for curve in fcurves.curves_of(armature):
        values = solved.get((curve.data_path, curve.array_index))
        if values is not None and np.ptp(values) > 4 * _ALIKE:
            rows = np.linspace(0, len(values) - 1, 24).astype(int)
            alike.append(np.median(np.abs(_values(curve, rows + 1) - values[rows])) < _ALIKE)
    return 2 * sum(alike) >= len(alike)


def _add(curve: FCurve, change: Array) -> None:
    rows = np.flatnonzero(np.abs(change) > _CHANGED)
    if not (len(rows) and len(curve.keyframe_points)):
        return
    rows = np.arange(rows[0], rows[-1] + 1)
    ends = {"before": bool(rows[0] > 0), "after": bool(rows[-1] < len(change) - 1)}
    with fcurves.bare(curve):
        values = _values(curve, rows + 1) + change[rows]
    fcurves.splice(curve, int(rows[0]) + 1, values, **ends)


def _values(curve: FCurve, frames: Array) -> Array:
    return np.array([curve.evaluate(frame) for frame in frames.tolist()])
