"""Makes a copy of a take with few Bezier keys, and has Blender itself confirm that no joint strays too far."""

import json
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count
from typing import Any

import numpy as np
from bpy.types import Action, FCurve, Object

from ...edits.reduction import ReductionPlan
from ...errors import KinemimeError
from ...motion.rotations import Array
from ...retarget import gait
from ...retarget.roles.bone_map import BoneMap
from ...retarget.roles.find import NoHumanoidError
from ..actions import curve_channels, faces, fcurves, writer
from ..actions.slots import SETTINGS_KEY
from ..directions import objects
from ..export import game_engines
from ..rigs import armatures, lookup, poses
from ..takes.copying import copied, name_after

_ROUNDS = 3  # Of tighter limits, before a frame that is still too far off gets a key.
_STILL = 1e-5  # A channel that changes less than this, in its own units, holds one value.


@dataclass(frozen=True)
class Reduced:
    action: Action
    keys_before: int
    keys: int
    error_cm: float  # Of the worst joint on its worst frame.

    def as_dict(self) -> dict[str, Any]:
        return {"keys_before": self.keys_before, "keys": self.keys, "error_cm": round(self.error_cm, 3)}


def reduce(
    armature: Object, centimetres: float, *, bone_map: BoneMap | None = None, contacts: Array | None = None
) -> Reduced:
    """Assign the copy. `contacts` [frames, 4] are those of the take's clip; without them they are estimated."""
    error, source = game_engines.checked_error(centimetres) / 100, _take(armature)
    first, last = source.curve_frame_range
    frames, fps = range(math.floor(first + 0.01), math.ceil(last - 0.01) + 1), armatures.frame_rate()
    try:
        rig, bone_map = lookup.target(armature, bone_map)
    except NoHumanoidError:
        rig, bone_map = armatures.read(armature), None
    origin = poses.origin_of(armature)
    matrices = poses.sample(armature, rig.names, frames, origin)
    if not np.isfinite(matrices).all():
        raise KinemimeError(f'"{source.name}" holds NaN or infinity. Remove the broken keys.')
    exact, keys_before = {frame - frames[0] for frame in _key_poses(armature, source, frames)}, _count(armature)

    with copied(armature, name_after(source, f"{centimetres:g} cm")) as copy:
        pairs = curve_channels.read(armature, rig, matrices, frames) if len(frames) > 2 else []
        moving = [(curve, channel) for curve, channel in pairs if np.ptp(channel.values) > _STILL]
        for curve, channel in pairs:
            if np.ptp(channel.values) <= _STILL:
                curve_channels.hold(curve, frames[0], channel.values[0])
        plan = ReductionPlan(
            rig, bone_map, matrices, armatures.placement(armature)[1], [each for _, each in moving], error
        )
        plan.pin(exact)
        if plan.figure:
            heads = matrices[..., :3, 3] @ plan.figure.to_world
            steps = gait.of_rig(plan.figure, poses.travelling(source, frames, heads), fps)
            if contacts is not None and contacts.any():
                rows = np.rint(np.linspace(0, len(contacts) - 1, len(frames))).astype(int)
                steps = replace(steps, contacts=contacts[rows])
            plan.plant(steps)
        plan.leave_sparse([len(curve.keyframe_points) for curve, _ in moving])
        worst = _settle(armature, plan, [curve for curve, _ in moving], frames, origin)
        faces.thin(armature)
        if pairs and not moving:  # One curve must still tell how long the take is.
            pairs[0][0].keyframe_points.insert(frames[-1], pairs[0][1].values[0])
    return Reduced(copy, keys_before, _count(armature), 100 * worst)


def _take(armature: Object) -> Action:
    lookup.check_editable(armature)
    armatures.check_posed(armature)
    if action := writer.assigned(armature):
        writer.bind_slot(armature.animation_data)
    if not action or not _count(armature):
        raise KinemimeError(f'"{armature.name}" plays no action with keys. Choose a take, or assign an action.')
    return action


def _count(armature: Object) -> int:
    return sum(len(curve.keyframe_points) for curve in fcurves.curves_of(armature))


def _settle(armature: Object, plan: ReductionPlan, curves: list[FCurve], frames: range, origin: Array) -> float:
    """Write keys until the rig, with all its constraints, keeps the limits. Return the worst error in metres."""
    errors, played = np.zeros(plan.limits.shape), np.zeros((len(frames), len(curves)))
    for attempt in count() if plan.limbs else ():
        before, pins = played.copy(), sum(each.sum() for each in plan.pins.values())
        for number, (keys, column) in plan.fit().items():
            curve_channels.write(curves[number], frames[0], keys, column)
            played[:, number] = keys.samples[:, column]
        armature.animation_data.action.update_tag()
        if rows := np.flatnonzero((played != before).any(1) | (attempt == 0)).tolist():
            points = plan.points_of(poses.sample(armature, plan.rig.names, [frames[row] for row in rows], origin))
            errors[rows] = np.linalg.norm(points - plan.points[rows], axis=-1)
        if not plan.tighten(errors, pin=attempt >= _ROUNDS):
            break
        if attempt >= _ROUNDS and pins == sum(each.sum() for each in plan.pins.values()):
            break  # Those frames are all keyed, and what is left is rounding.
    return float(errors[:, plan.joints].max(initial=0))


def _key_poses(armature: Object, action: Action, frames: range) -> Iterator[int]:
    """The frames of its key poses and targets, and of keys that the user has marked as extremes."""
    for curve in fcurves.curves_of(armature):
        yield from curve_channels.marked(curve)
    held: list[list[int]] = []
    with suppress(KeyError, TypeError, ValueError):  # The records are open to editing.
        goals = json.loads(action[SETTINGS_KEY])["goals"]
        held += [[int(pose[0]) for pose in goals["poses"]]]
        held += [[int(frame) for frame, part, _ in goals["targets"] if part == role] for role in objects.LIMBS]
    with suppress(KeyError, TypeError, ValueError):
        settings = writer.origin(action).settings
        rate = armatures.frame_rate() / 30
        entries = [] if any(held) else [each for each in settings["constraint_entries"] if each["type"] != "root2d"]
        held += [[frames[0] + round(rate * frame) for frame in each["frame_indices"]] for each in entries]
    for some in map(set, held):  # Of a pose that is held, both ends.
        yield from (frame for frame in some if not {frame - 1, frame + 1} <= some)
