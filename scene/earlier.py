"""What a character had before her first take: her own action, and the values that takes write over.

Blender leaves a channel as the last action set it. So each take carries this record, and hands it on to the next.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from bpy.types import Action, Object
from bpy.utils import escape_identifier

from . import splicing
from .slots import TAKE_KEY

_KEY, _ACTION_KEY, _VERSION = "kinemime_earlier", "kinemime_earlier_action", 1
_REST: dict[str, list[float]] = {
    "location": [0, 0, 0],
    "rotation_quaternion": [1, 0, 0, 0],
    "rotation_euler": [0, 0, 0],
    "rotation_axis_angle": [0, 0, 1, 0],
    "scale": [1, 1, 1],
}

Channels = set[tuple[str, int]]  # Data paths, each with an index.


@dataclass(frozen=True)
class Earlier:
    owner: str = ""  # The armature's name. It is empty if nothing is known.
    action: Action | None = None
    blending: tuple[str, float] = ("REPLACE", 1.0)
    values: dict[str, list[float]] = field(default_factory=dict)  # By data path. Those at rest are left out.

    def value(self, path: str) -> list[float] | None:
        name = path.rpartition(".")[2]
        return self.values.get(path, [1] if name == "influence" and self.owner else _REST.get(name))


def of(armature: Object) -> Earlier:
    """Her pose as it is now, but for what the take that she plays has written over."""
    animation, values = armature.animation_data, dict(pose_values(armature))
    if not animation:
        return Earlier(armature.name, values=values)
    if not animation.action or TAKE_KEY not in animation.action:
        return Earlier(
            armature.name, animation.action, (animation.action_blend_type, animation.action_influence), values
        )
    known = stored(animation.action)
    for path in {path for path, _ in played(armature)}:
        if path in known.values:
            values[path] = known.values[path]
        elif known.value(path):
            values.pop(path, None)
    return Earlier(armature.name, known.action, known.blending, values)


def pose_values(armature: Object) -> Iterator[tuple[str, list[float]]]:
    for bone in armature.pose.bones:
        path = bone.path_from_id()
        for name, rest in _REST.items():
            if (value := list(getattr(bone, name))) != rest:
                yield f"{path}.{name}", value
        for name, switch in bone.items():
            if isinstance(switch, int | float):
                yield f'{path}["{escape_identifier(name)}"]', [switch]
        for constraint in bone.constraints:
            if constraint.influence != 1:
                yield constraint.path_from_id("influence"), [constraint.influence]


def store(take: Action, earlier: Earlier) -> None:
    data = {"version": _VERSION, "owner": earlier.owner, "blending": earlier.blending, "values": earlier.values}
    take[_KEY] = json.dumps(data, ensure_ascii=False)
    take.pop(_ACTION_KEY, None)
    if earlier.action:
        take[_ACTION_KEY] = earlier.action  # The action itself, since she may rename it.


def stored(take: Action) -> Earlier:
    """The properties are open to editing, and a take plays without them."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        data, action = json.loads(take[_KEY]), take.get(_ACTION_KEY)
        if data["version"] == _VERSION:
            kind, influence = data["blending"]
            values = {path: [float(each) for each in value] for path, value in data["values"].items()}
            return Earlier(data["owner"], action if isinstance(action, Action) else None, (kind, influence), values)
    return Earlier()


def played(armature: Object) -> Channels:
    """The channels of bones that the assigned action keys."""
    curves = splicing.curves_of(armature)
    return {(curve.data_path, curve.array_index) for curve in curves if curve.data_path.startswith("pose.bones[")}


def held(armature: Object) -> Channels:
    """The same if that action is a take. What her own actions leave behind is hers."""
    action = armature.animation_data and armature.animation_data.action
    return played(armature) if action and TAKE_KEY in action else set()


def restore(armature: Object, earlier: Earlier, channels: Channels) -> None:
    for path, index in channels:
        if value := earlier.value(path):
            with suppress(ValueError, IndexError, TypeError):  # The rig may have lost that bone or property.
                _set(armature, path, index, value[index])
    armature.update_tag()


def _set(armature: Object, path: str, index: int, value: float) -> None:
    present: Any = armature.path_resolve(path)
    if not isinstance(present, int | float):
        present[index] = value
    elif path.endswith("]"):
        bone = armature.path_resolve(path[: path.rindex('"]["') + 2])
        for name in bone.keys():  # noqa: SIM118 - A bone is no dictionary.
            if path.endswith(f'["{escape_identifier(name)}"]'):
                bone[name] = type(present)(value)
    else:
        owner, _, name = path.rpartition(".")
        setattr(armature.path_resolve(owner), name, value)
