"""Reads and writes one channel of the action that an armature plays, such as a bone's rotation."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from bpy.types import FCurve, Object, PoseBone
from mathutils import Euler, Quaternion

from ...motion.rotations import Array, from_quaternions, to_quaternions
from . import fcurves


def rotation_name(owner: PoseBone | Object) -> str:
    kind = owner.rotation_mode.lower() if owner.rotation_mode in ("QUATERNION", "AXIS_ANGLE") else "euler"
    return f"rotation_{kind}"


@dataclass(frozen=True)
class Channel:
    armature: Object
    owner: PoseBone | Object  # One of its bones, or the armature itself.
    name: str  # Such as "location".

    @property
    def path(self) -> str:
        return self.owner.path_from_id(self.name)

    @property
    def present(self) -> tuple[float, ...]:
        return getattr(self.owner, self.name)[:]

    def curves(self) -> list[FCurve | None]:
        found = fcurves.channels_of(self.armature).fcurves
        return [found.find(self.path, index=index) for index in range(len(self.present))]

    def keyed(self, frame: float) -> list[FCurve]:
        """The curves. One that is missing is made, with a key of the present value at that frame."""
        channels, curves = fcurves.channels_of(self.armature), []
        for index, curve in enumerate(self.curves()):
            if curve is None:
                curve = channels.fcurves.new(self.path, index=index)
                if self.owner != self.armature:
                    curve.group = channels.groups.get(self.owner.name) or channels.groups.new(self.owner.name)
            if not len(curve.keyframe_points):
                curve.keyframe_points.insert(frame, self.present[index]).interpolation = "LINEAR"
            curves.append(curve)
        return curves

    def values(self, frames: Array) -> Array:
        """[frames, components], without the curves' modifiers."""
        return np.column_stack(
            [
                evaluated(curve, frames.tolist())
                if curve and not curve.mute and len(curve.keyframe_points)
                else np.full(len(frames), value)
                for curve, value in zip(self.curves(), self.present, strict=True)
            ]
        )

    def turns(self, values: Array) -> Array:
        """[frames, 3, 3], from the values of a rotation."""
        return from_quaternions(np.roll([quaternion(row, self.owner.rotation_mode) for row in values], -1, axis=-1))

    def numbers(self, turns: Array, near: Array) -> Array:
        """The values of these turns, each as near the one before as it can be, and the first near those given."""
        found = np.empty((len(turns), len(near)))
        for row, turn in enumerate(np.roll(to_quaternions(turns), 1, axis=-1).tolist()):
            found[row] = near = nearest(Quaternion(turn), near, self.owner.rotation_mode)
        return found


def evaluated(curve: FCurve, frames: Iterable[Any]) -> Array:
    with fcurves.bare(curve):
        return np.array([curve.evaluate(frame) for frame in frames])


def quaternion(values: Array, mode: str) -> tuple[float, ...]:
    if mode == "AXIS_ANGLE":
        return Quaternion(values[1:], values[0])[:]
    return (Quaternion(values).normalized() if mode == "QUATERNION" else Euler(values, mode).to_quaternion())[:]


def nearest(turn: Quaternion, near: Array, mode: str) -> Array:
    """One turn has several sets of numbers."""
    if mode == "QUATERNION":
        return np.array(turn) * (1 if near @ turn >= 0 else -1)
    if mode != "AXIS_ANGLE":
        return np.array(turn.to_euler(mode, Euler(near, mode)))
    values = np.array([turn.angle, *turn.axis])
    values *= 1 if values[1:] @ near[1:] >= 0 else -1
    values[0] += 2 * np.pi * np.round((near[0] - values[0]) / (2 * np.pi))
    return values
