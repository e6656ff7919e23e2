"""Writes actions, in bulk and alike on every version of Blender."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from functools import lru_cache
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, AnimData, Object, PoseBone
from mathutils import Quaternion

from ...motion.clip import Origin
from ...motion.names import one_line
from ...motion.rotations import Array, continuous, to_quaternions, unit
from .slots import HAS_SLOTS, TAKE_KEY, make_way

_VERSION = 1
_LINEAR = 1


class Writer:
    """Assigns a new action to an armature, and fills it. The action that it replaces is kept in the file."""

    def __init__(self, armature: Object, name: str) -> None:
        animation = make_way(armature)
        self.action = bpy.data.actions.new(one_line(name) or "Take")
        self.action.use_fake_user = True
        if HAS_SLOTS:
            # Blender picks a slot by the name of the last one, so with the same name the old action plays again.
            slot = self.action.slots.new("OBJECT", animation.last_slot_identifier[2:] or armature.name)
            self._channels = self.action.layers.new("Layer").strips.new(type="KEYFRAME").channelbag(slot, ensure=True)
            animation.action = self.action
            animation.action_slot = slot
        else:
            self._channels = animation.action = self.action
        animation.action_blend_type, animation.action_influence = "REPLACE", 1.0

    def key(self, bone: PoseBone | Object, path: str, values: Array) -> None:
        """Key `values` [frames, components] from frame 1. `path` carries on a bone's own, as ".location" does."""
        path = bone.path_from_id() + path if isinstance(bone, PoseBone) else path
        groups = self._channels.groups
        group = groups.get(bone.name) or groups.new(bone.name)
        points = np.empty((len(values), 2), np.float32)
        points[:, 0] = np.arange(1, len(values) + 1)
        linear = np.full(len(values), _LINEAR, np.int32)
        for component, column in enumerate(values.T):
            points[:, 1] = column
            curve = self._channels.fcurves.new(path, index=component)
            curve.group = group
            curve.keyframe_points.add(len(points))
            curve.keyframe_points.foreach_set("co", points.ravel())
            curve.keyframe_points.foreach_set("interpolation", linear)
            curve.update()

    def key_rotation(self, bone: PoseBone, rotations: Array) -> None:
        """Key rotations [frames, 3, 3] in the bone's own mode, each as near the one before as it can be."""
        quaternions = np.roll(continuous(to_quaternions(rotations)), 1, axis=-1)
        if bone.rotation_mode == "QUATERNION":
            self.key(bone, ".rotation_quaternion", quaternions)
        elif bone.rotation_mode == "AXIS_ANGLE":
            self.key(bone, ".rotation_axis_angle", _axis_angles(quaternions))
        else:
            self.key(bone, ".rotation_euler", np.array(list(_eulers(quaternions, bone.rotation_mode))))


def _eulers(quaternions: Array, order: str) -> Iterator[tuple[float, ...]]:
    euler = Quaternion(quaternions[0]).to_euler(order)
    for quaternion in quaternions.tolist():
        euler = Quaternion(quaternion).to_euler(order, euler)
        yield euler[:]


def _axis_angles(quaternions: Array) -> Array:
    """Where a bone passes through rest, the angle changes its sign and the axis stays."""
    sines = np.linalg.norm(quaternions[:, 1:], axis=-1)
    axes = np.where(sines[:, None] > 1e-9, unit(quaternions[:, 1:]), [0, 1, 0])
    steady = continuous(axes)
    angles = 2 * np.arctan2(np.sign((steady * axes).sum(-1)) * sines, quaternions[:, 0])
    return np.column_stack([np.unwrap(angles), steady])


def still(name: str, values: dict[tuple[str, int], float]) -> Action:
    """A new action with one key for each data path and index."""
    action = channels = bpy.data.actions.new(name)
    if HAS_SLOTS:
        strip = action.layers.new("Layer").strips.new(type="KEYFRAME")
        channels = strip.channelbag(action.slots.new("OBJECT", name), ensure=True)
    for (path, index), value in values.items():
        channels.fcurves.new(path, index=index).keyframe_points.insert(1, value)
    return action


def bind_slot(animation: AnimData) -> None:
    """An action that was assigned without a slot moves nothing."""
    if HAS_SLOTS and not animation.action_slot and animation.action_suitable_slots:
        animation.action_slot = animation.action_suitable_slots[0]


def remember(action: Action, origin: Origin, report: dict[str, Any] | None) -> None:
    action[TAKE_KEY] = json.dumps({"version": _VERSION, "origin": asdict(origin), "report": report}, ensure_ascii=False)


def origin(action: Action | None) -> Origin:
    """How a take's motion was made. Other actions have an empty origin."""
    return stored_origin(str(action.get(TAKE_KEY, "")) if action else "")


def stored_origin(text: str) -> Origin:
    try:
        return Origin.from_entry(_parsed(text).get("origin"))
    except ValueError:
        return Origin()


def assigned(armature: Object | None) -> Action | None:
    return armature.animation_data.action if armature and armature.animation_data else None


def report(armature: Object | None) -> dict[str, Any] | None:
    """The report on the armature's present take, as `RetargetReport.as_dict` gave it."""
    return _parsed(str(action.get(TAKE_KEY, ""))).get("report") if (action := assigned(armature)) else None


@lru_cache(maxsize=8)
def _parsed(text: str) -> dict[str, Any]:
    """The property is open to editing, and a take plays without it."""
    try:
        data = json.loads(text)
    except ValueError:
        return {}
    return data if isinstance(data, dict) and data.get("version") == _VERSION else {}
