"""Mirrors the action that an armature plays, control for control.

Where two bones' axes mirror each other, as they do on most rigs, their curves change places and signs, and keep their
keys. Any other channel gets a key on every frame.
"""

from dataclasses import dataclass

import numpy as np
from bpy.types import FCurve, Object

from ...edits import mirror
from ...motion.rotations import Array, inverse
from ..actions import faces, fcurves, sampling, travel
from ..actions.keying import Channel, rotation_name
from ..rigs.spaces import CharacterSpace

_ALIGNED = 1e-3  # By how much two axes may differ, and their curves still be swapped.


@dataclass(frozen=True, eq=False)
class _Swap:
    """A channel, and the one that it becomes. `matrix` maps its numbers, if that is possible."""

    source: Channel
    target: Channel
    matrix: Array | None
    turns: tuple[Array, Array] | None = None  # What stands before and after a rotation.

    @property
    def keeps_keys(self) -> bool:
        return self.matrix is not None and bool(np.abs(self.matrix - self.matrix.round()).max() < _ALIGNED)

    def baked(self, frames: Array) -> Array:
        values = self.source.values(frames)
        if self.turns is None:
            return values if self.matrix is None else values @ self.matrix.T
        near = np.zeros(len(self.target.present))
        near[0] = self.target.name == "rotation_quaternion"  # No turn is (1, 0, 0, 0) there, and zeros elsewhere.
        return self.target.numbers(self.turns[0] @ self.source.turns(values) @ self.turns[1], near)


def flip(armature: Object, space: CharacterSpace) -> None:
    start, end = sampling.extent(armature)
    action, frames, figure = armature.animation_data.action, np.arange(start, end + 1), space.figure
    twins = {bone: twin for bone, twin in enumerate(mirror.twins(figure)) if twin >= 0}
    swaps = [swap for swap in _swaps(armature, space, twins) if any(swap.source.curves() + swap.target.curves())]
    repeats = any(map(fcurves.repeats, fcurves.curves_of(armature)))
    curves = [swap.source.keyed(start) for swap in swaps]
    for curve in (curve for swap, own in zip(swaps, curves, strict=True) for curve in own if not swap.keeps_keys):
        fcurves.unroll(curve, start, end)
    baked = [(swap.target, swap.baked(frames)) for swap in swaps if not swap.keeps_keys]
    baked += _object_motion(armature, space, frames)

    _swap_properties(armature, {figure.rig.names[bone]: figure.rig.names[twin] for bone, twin in twins.items()})
    for swap, own in zip(swaps, curves, strict=True):
        if swap.matrix is not None and swap.keeps_keys:
            for curve, column in zip(own, swap.matrix.round().T, strict=True):
                _hand_over(armature, curve, swap.target.owner.name, swap.target.path, sign=float(column.sum()))
                curve.array_index = int(np.abs(column).argmax())
    for channel, values in baked:
        for curve, column in zip(channel.keyed(start), values.T, strict=True):
            is_still = np.ptp(values, axis=0).max() < 1e-7
            fcurves.splice(curve, start, column[:1] if is_still else column, before=False, after=False)
            if repeats:
                fcurves.repeat(curve)
    faces.mirror(armature)
    if removed := travel.stored(action):
        travel.store(action, removed.frames[0], removed.offsets @ mirror.FLIP)
    action.update_tag()


def _swaps(armature: Object, space: CharacterSpace, twins: dict[int, int]) -> list[_Swap]:
    rig, stage, bones = space.figure.rig, space.figure.to_stage, armature.pose.bones
    reflection, fixes = stage.T @ mirror.FLIP @ stage, stage.T @ mirror.corrections(space.figure) @ stage

    def location_axes(bone: int) -> Array:
        if bones[rig.names[bone]].bone.use_local_location:
            return rig.axes[bone]
        return rig.axes[rig.parents[bone]] if rig.parents[bone] >= 0 else rig.object_axes

    found = []
    for bone, twin in twins.items():
        source, target, axes = bones[rig.names[bone]], bones[rig.names[twin]], rig.axes[twin]
        across = axes.T @ reflection @ rig.axes[bone]
        is_aligned = np.abs(across - across.round()).max() < _ALIGNED
        for name, matrix in (
            ("location", location_axes(twin).T @ reflection @ location_axes(bone)),
            ("scale", np.abs(across) if is_aligned else np.eye(3)),
        ):
            found.append(_Swap(Channel(armature, source, name), Channel(armature, target, name), matrix))
        above = fixes[rig.parents[twin]] if rig.parents[twin] >= 0 else np.eye(3)
        numbers = None
        if source.rotation_mode == target.rotation_mode and np.allclose([above, fixes[twin]], np.eye(3)):
            numbers = np.eye(4)
            numbers[1:, 1:] = -across  # In a mirror, a turn about a mirrored axis goes the other way.
            if rotation_name(source) == "rotation_euler":
                numbers = -across if np.abs(np.diag(across)).min() > 0.5 else None
        channels = (Channel(armature, each, rotation_name(each)) for each in (source, target))
        turns = axes.T @ above.T @ axes @ across, across.T @ axes.T @ fixes[twin] @ axes
        found.append(_Swap(next(channels), next(channels), numbers, turns))
    return found


def _object_motion(armature: Object, space: CharacterSpace, frames: Array) -> list[tuple[Channel, Array]]:
    """The object's own motion, in a mirror that stands where it starts."""
    place, turn = (Channel(armature, armature, name) for name in ("location", rotation_name(armature)))
    axes = space.figure.to_stage @ space.figure.rig.object_axes
    places, numbers, own = place.values(frames), turn.values(frames), axes.T @ mirror.FLIP @ axes
    turns = turn.turns(numbers)
    reflection = turns[0] @ own @ inverse(turns[0])
    found = [
        (place, places[0] + (places - places[0]) @ reflection),
        (turn, turn.numbers(reflection @ turns @ own, numbers[0])),
    ]
    return [(channel, values) for channel, values in found if any(channel.curves())]


def _swap_properties(armature: Object, twins: dict[str, str]) -> None:
    """Switches such as a limb's IK, and the influences of constraints, go over to the other side if it has them."""
    paths = {armature.pose.bones[name].path_from_id(): twin for name, twin in twins.items() if name != twin}
    curves = fcurves.curves_of(armature)
    keyed = {curve.data_path for curve in curves}
    for curve in curves:
        own = next((path for path in paths if curve.data_path.startswith((f"{path}[", f"{path}.constraints["))), None)
        if own is None:
            continue
        path, old = armature.pose.bones[paths[own]].path_from_id() + curve.data_path[len(own) :], curve.data_path
        try:
            value = armature.path_resolve(path)
        except ValueError:
            continue
        group = curve.group
        _hand_over(armature, curve, paths[own], path)
        if path not in keyed and isinstance(value, int | float):  # Or this side would keep its last keyed value.
            held = fcurves.channels_of(armature).fcurves.new(old)
            held.keyframe_points.insert(curve.range()[0], value)
            held.group = fcurves.channels_of(armature).groups.get(group.name) if group else None


def _hand_over(armature: Object, curve: FCurve, bone: str, path: str, sign: float = 1.0) -> None:
    groups = fcurves.channels_of(armature).groups
    curve.data_path = path
    if not curve.group or curve.group.name != bone:
        curve.group = groups.get(bone) or groups.new(bone)
    for name in ("co", "handle_left", "handle_right") if sign < 0 else ():
        curve.keyframe_points.foreach_set(name, (fcurves.column(curve, name) * np.array([1, -1], np.float32)).ravel())
