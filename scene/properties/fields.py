"""The kinds of field that the settings are made of. They say how to work, so none of them can be keyframed."""

from collections.abc import Callable
from typing import Any

from bpy import props


def _kind(make: Callable[..., Any]) -> Callable[..., Any]:
    return lambda name, description, **more: make(name=name, description=description, options=set(), **more)


switch = _kind(props.BoolProperty)
integer = _kind(props.IntProperty)
number = _kind(props.FloatProperty)
choice = _kind(props.EnumProperty)
