"""Reads the options of an edit where Blender's own things may stand for files: actions, objects and the shown pose."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID, Action, Object

from ...edits.parts import SHAPES, UNKEYED
from ...errors import KinemimeError
from ...motion.clip import Clip, noted
from ...options import STAGING, listed
from ..actions import action_to_clip
from ..files.paths import absolute
from ..rigs import lookup, selection

SHOWN = "pose"  # As a hand's shape: the pose that the character shows now.


def resolved(armature: Object | None, values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that are set, with clips for actions and names for objects."""
    given = {name: value for name, value in values.items() if _is_set(value)}
    for name in given.keys() & {"stance", "layer", "hands", "left_hand", "right_hand"}:
        value, is_shape = given[name], "hand" in name
        if is_shape and value == SHOWN and armature:
            given[name] = action_to_clip.shown(armature)
        elif action := None if is_shape and value in (*SHAPES, UNKEYED) else _action(value, is_shape):
            frame = given.pop("stance_frame", None) if name == "stance" else None
            frame = round(action.frame_range[0]) if frame is None and name != "layer" else frame
            given[name] = action_to_clip.read(action, armature, frame)
    if "append" in given:
        given["append"] = [_to_append(each, armature) for each in listed(given["append"])]
    for name in given.keys() & {"pin_left", "pin_right", *STAGING}:
        given[name] = given[name].name if isinstance(given[name], ID) else given[name]
    return given


def armature_of(thing: object) -> Object:
    """An armature object, a mesh that one moves, or the name of either."""
    if isinstance(thing, str):
        if thing not in bpy.data.objects:
            raise KinemimeError(f'The file has no object named "{thing}". Give the character\'s armature or its mesh.')
        thing = bpy.data.objects[thing]
    if not isinstance(thing, Object):
        raise TypeError(f"expected a character's armature object, not {type(thing).__name__}")
    return selection.armature_of(thing) or thing


def clip_of(thing: object) -> Clip:
    """The motion of an action, or that which a character plays."""
    return action_to_clip.read(thing, None) if isinstance(thing, Action) else lookup.read_clip(armature_of(thing))


def _to_append(value: Any, armature: Object | None) -> Clip | Path:
    """A clip that was read from an action names it, since on the same rig its own curves are used."""
    if action := _action(value, is_shape=False):
        return noted(action_to_clip.read(action, armature), action=action.name)
    return value if isinstance(value, Clip) else absolute(str(value))


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, str) else value is not None


def _action(value: Any, is_shape: bool) -> Action | None:
    """Text is an action's name before it is a file's."""
    if isinstance(value, Action):
        return value
    if not isinstance(value, str) or (value not in bpy.data.actions and (is_shape or Path(value).suffix)):
        return None
    return action_to_clip.named(value)
