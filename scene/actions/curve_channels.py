"""The F-curves that move bones, as values on every frame and as what they do in the world."""

from collections.abc import Sequence

import numpy as np
from bpy.types import FCurve, Object, PoseBone

from ...edits.beziers import BezierKeys
from ...edits.reduction import ReducedChannel
from ...motion.rotations import Array, about, continuous, from_quaternions, inverse, unit
from ...retarget.rig import Rig
from ..arrays import read_all
from . import fcurves, keying

_STEP = 1e-4
_EXTREME = 1  # Blender's number for that type of key.
_BEZIER, _FREE, _ALIGNED = 2, 0, 3  # Blender's numbers for an interpolation and for two kinds of handle.


def read(armature: Object, rig: Rig, matrices: Array, frames: range) -> list[tuple[FCurve, ReducedChannel]]:
    """`matrices` [frames, bones, 4, 4] are the bones' in the world. Curves that keys cannot replace are left out."""
    curves = {(curve.data_path, curve.array_index): curve for curve in fcurves.curves_of(armature) if not curve.mute}
    paths, found = {path for path, _ in curves}, []
    for number, name in enumerate(rig.names):
        bone = armature.pose.bones[name]
        kinds = keying.rotation_name(bone), "location", "scale"
        if not any(bone.path_from_id(kind) in paths for kind in kinds):
            continue
        own = [[curves.get((bone.path_from_id(kind), i)) for i in range(len(getattr(bone, kind)))] for kind in kinds]
        values = [
            np.column_stack([_values(*pair, frames) for pair in zip(each, getattr(bone, kind), strict=True)])
            for kind, each in zip(kinds, own, strict=True)
        ]
        is_whole = all(curve and _spans(curve, frames) for curve in own[0])
        if bone.rotation_mode == "QUATERNION" and is_whole:  # A change of sign is no motion.
            values[0][:] = continuous(values[0])
        motions = _motions(bone, matrices[:, number, :3, :3], values[0], values[2])
        for kind, each, columns, moves in zip(kinds, own, values, motions, strict=True):
            found += [
                (curve, ReducedChannel(number, column, motion, kind == "location"))
                for curve, column, motion in zip(each, columns.T, moves, strict=True)
                if curve and _spans(curve, frames)
            ]
    return found


def write(curve: FCurve, first: int, keys: BezierKeys, column: int) -> None:
    times, values = first + keys.frames, keys.values[:, column]
    reach = np.pad(np.diff(times), 1, "edge") / 3
    arriving, leaving = keys.arriving[:, column], keys.leaving[:, column]
    kinds = np.where(arriving == leaving, _ALIGNED, _FREE)
    extremes = np.isin(times, marked(curve))
    _fill(
        curve,
        co=np.column_stack([times, values]),
        handle_left=np.column_stack([times - reach[:-1], values - reach[:-1] * arriving]),
        handle_right=np.column_stack([times + reach[1:], values + reach[1:] * leaving]),
        handle_left_type=kinds,
        handle_right_type=kinds,
        interpolation=np.full(len(times), _BEZIER),
        type=_EXTREME * extremes,
    )


def marked(curve: FCurve) -> list[int]:
    """The frames of the keys whose type is Extreme."""
    kinds = read_all(curve.keyframe_points, "type", dtype=np.int32)
    return [round(frame) for frame in fcurves.column(curve, "co")[kinds == _EXTREME, 0].tolist()]


def hold(curve: FCurve, first: int, value: float) -> None:
    curve.keyframe_points.clear()
    curve.keyframe_points.insert(first, value).interpolation = "BEZIER"


def _fill(curve: FCurve, **columns: Array) -> None:
    points = curve.keyframe_points
    points.clear()
    points.add(len(columns["co"]))
    for name, values in columns.items():
        points.foreach_set(name, values.astype(np.float32 if values.ndim == 2 else np.int32).ravel())
    curve.update()


def _spans(curve: FCurve, frames: range) -> bool:
    """Whether its keys are worth replacing, and keys over these frames would say all that it does."""
    first, last = curve.range()
    is_whole = abs(first - frames[0]) < 0.5 and abs(last - frames[-1]) < 0.5
    return len(curve.keyframe_points) > 2 and (is_whole or not len(curve.modifiers))


def _values(curve: FCurve | None, otherwise: float, frames: range) -> Array:
    if curve is None or not len(curve.keyframe_points) + len(curve.sampled_points):
        return np.full(len(frames), otherwise)
    keys = fcurves.column(curve, "co").astype(float)
    if len(keys) == 1 or np.array_equal(keys[:, 0], frames):
        return np.resize(keys[:, 1], len(frames))
    return keying.evaluated(curve, frames)


def _rotations(values: Array, mode: str) -> Array:
    if mode == "QUATERNION":
        return from_quaternions(np.roll(unit(values), -1, axis=-1))
    if mode == "AXIS_ANGLE":
        return about(unit(values[:, 1:]), values[:, 0])
    first, second, third = (about(np.eye(3)["XYZ".index(axis)], values[:, "XYZ".index(axis)]) for axis in mode)
    return third @ second @ first


def _motions(bone: PoseBone, world: Array, turns: Array, scales: Array) -> Sequence[Array]:
    """`ReducedChannel.motion` [components, frames, 3, 4] for its rotation, its location and its scale."""
    local, sizes = _rotations(turns, bone.rotation_mode), np.linalg.norm(world, axis=1)
    axes, scales = world / sizes[:, None].clip(min=1e-12), np.abs(scales).clip(min=1e-3)
    motions = [np.zeros((count, len(world), 3, 4)) for count in (turns.shape[1], 3, 3)]
    for component, step in enumerate(_STEP * np.eye(turns.shape[1])):
        change = inverse(local) @ (_rotations(turns + step, bone.rotation_mode) - local) / _STEP
        motions[0][component, ..., :3] = axes @ change @ inverse(axes)
    moves = axes @ inverse(local) * (sizes / scales).mean(1)[:, None, None]
    if not bone.bone.use_local_location:
        moves = moves @ np.array(bone.bone.matrix).T
    for component in range(3):
        motions[1][component, ..., 3] = moves[..., component] * (not bone.bone.use_connect)
        along = axes[..., component]
        motions[2][component, ..., :3] = along[:, :, None] * along[:, None] / scales[:, component, None, None]
    return motions
