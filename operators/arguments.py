"""Reads the flags of an edit where Blender's own things may stand for files: actions, objects and the shown pose."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

import bpy
from bpy.types import Action, Object

from ..errors import KinemimeError
from ..jobs import flags
from ..retarget.edits import Edits
from ..retarget.parts import SHAPES, UNKEYED
from ..retarget.placing import RootMotion
from ..scene import excerpts
from ..scene.paths import absolute
from ..scene.sources import load_clip

SHOWN = "pose"  # As a hand's shape: the pose that she shows now.


def edits_for(armature: Object | None, values: Mapping[str, Any]) -> Edits:
    """`values` are the flags of `kinemime convert`. An action's frames are the scene's."""
    given = {name: value for name, value in values.items() if _is_set(value)}
    for name in given.keys() & {"stance", "layer", "hands", "left_hand", "right_hand"}:
        value, is_shape = given[name], "hand" in name
        if is_shape and value == SHOWN and armature:
            given[name] = excerpts.shown(armature)
        elif action := None if is_shape and value in (*SHAPES, UNKEYED) else _action(value, is_shape):
            frame = given.pop("stance_frame", None) if name == "stance" else None
            frame = round(action.frame_range[0]) if frame is None and name != "layer" else frame
            given[name] = excerpts.read(action, armature, frame)
    for name in given.keys() & {"pin_left", "pin_right"}:
        given[name] = given[name].name if isinstance(given[name], Object) else given[name]
    travel = given.pop("travel") if isinstance(given.get("travel"), str) else None
    if travel not in (None, *get_args(RootMotion)):
        raise KinemimeError(f'Travel cannot be "{travel}". Choose from {", ".join(get_args(RootMotion))}.')
    edits = flags.edits_from(given, lambda path: load_clip(absolute(path)))
    return replace(edits, travel=edits.travel or travel)


def _is_set(value: Any) -> bool:
    return bool(value) if isinstance(value, str) else value is not None


def _action(value: Any, is_shape: bool) -> Action | None:
    """Text is an action's name before it is a file's."""
    if isinstance(value, Action):
        return value
    if not isinstance(value, str) or (value not in bpy.data.actions and (is_shape or Path(value).suffix)):
        return None
    return excerpts.named(value)
