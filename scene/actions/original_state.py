"""What a character had before its first take: its own action, and the values that takes write over.

Blender leaves a channel as the last action set it. So each take carries this record, and hands it on to the next.
"""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import bpy
from bpy.types import Action, Object
from bpy.utils import escape_identifier

from .shape_drivers import is_slider
from .slots import TAKE_KEY, Played, playing

_KEY, _ACTION_KEY, _VERSION = "kinemime_earlier", "kinemime_earlier_action", 1
PLAIN = "REPLACE", 1.0  # The blending of an action that is no layer.
REST: dict[str, list[float]] = {
    "location": [0, 0, 0],
    "rotation_quaternion": [1, 0, 0, 0],
    "rotation_euler": [0, 0, 0],
    "rotation_axis_angle": [0, 0, 1, 0],
    "scale": [1, 1, 1],
}

Channels = set[tuple[str, int]]  # Data paths, each with an index.


@dataclass(frozen=True)
class OriginalState:
    owner: str = ""  # The armature's name. It is empty if nothing is known.
    action: Action | None = None
    blending: tuple[str, float] = PLAIN
    values: dict[str, list[float]] = field(default_factory=dict)  # By data path. Those at rest are left out.

    def value(self, path: str) -> list[float] | None:
        if is_slider(path):  # It may be newer than this record.
            return self.values.get(path, [0])
        name = path.rpartition(".")[2]
        return self.values.get(path, [1] if name == "influence" and self.owner else REST.get(name))


def is_take(each: Played) -> bool:
    """One that is being made has this record first."""
    return _KEY in each.action or TAKE_KEY in each.action


def of(armature: Object) -> OriginalState:
    """The pose as it is now, but for what the takes that play have written over."""
    animation, values, known = armature.animation_data, dict(pose_values(armature)), OriginalState()
    for take in filter(is_take, playing(armature)):
        known = stored(take.action, armature.name)
        values = uncovered(values, known, channels([take]))
    if animation and animation.action and not is_take(Played(animation.action)):
        blending = animation.action_blend_type, animation.action_influence
        return OriginalState(armature.name, animation.action, blending, values)
    return OriginalState(armature.name, known.action, known.blending, values)


def uncovered(values: dict[str, list[float]], known: OriginalState, covered: Channels) -> dict[str, list[float]]:
    """The `values`, with those that are `known` on the channels that a take has `covered`."""
    paths = {path for path, _ in covered if known.value(path)}
    kept = {path: value for path, value in values.items() if path not in paths}
    return kept | {path: value for path, value in known.values.items() if path in paths}


def pose_values(armature: Object) -> Iterator[tuple[str, list[float]]]:
    for bone in armature.pose.bones:
        path = bone.path_from_id()
        for name, rest in REST.items():
            if (value := list(getattr(bone, name))) != rest:
                yield f"{path}.{name}", value
        for name, switch in bone.items():
            if isinstance(switch, int | float):
                yield f'{path}["{escape_identifier(name)}"]', [switch]
        for constraint in bone.constraints:
            if constraint.influence != 1:
                yield constraint.path_from_id("influence"), [constraint.influence]


def shown(armature: Object, paths: Iterable[str]) -> dict[str, tuple[float, ...]]:
    """The present values, of those paths that the rig has."""
    found = {}
    for path in paths:
        with suppress(ValueError, TypeError):
            value = armature.path_resolve(path)
            found[path] = (value,) if isinstance(value, int | float) else tuple(value)
    return found


def store(take: Action, original: OriginalState) -> None:
    """Other characters that have played the take keep their own values in it."""
    others = {name: values for name, values in _owners(take).items() if name in bpy.data.objects}
    others.pop(original.owner, None)
    data = {"version": _VERSION, "owner": original.owner, "blending": original.blending, "values": original.values}
    take[_KEY] = json.dumps(data | {"others": others}, ensure_ascii=False)
    take.pop(_ACTION_KEY, None)
    if original.action:
        take[_ACTION_KEY] = original.action  # The action itself, since it may be renamed.


def stored(take: Action, owner: str = "") -> OriginalState:
    """The record of that owner, or else of the last. The properties are open to editing; a take plays without them."""
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        data, owners = json.loads(take[_KEY]), _owners(take)
        if owner in owners and owner != data["owner"]:
            return OriginalState(owner, values=owners[owner])
        kind, influence = data["blending"]
        return OriginalState(data["owner"], replaced(take), (kind, influence), owners[data["owner"]])
    return OriginalState()


def replaced(take: Action) -> Action | None:
    """The own action that the take stands in for."""
    action = take.get(_ACTION_KEY)
    return action if isinstance(action, Action) else None


def _owners(take: Action) -> dict[str, dict[str, list[float]]]:
    with suppress(ValueError, TypeError, KeyError, AttributeError):
        if (data := json.loads(take[_KEY]))["version"] == _VERSION:
            return {
                owner: {path: [float(each) for each in value] for path, value in values.items()}
                for owner, values in (data.get("others", {}) | {data["owner"]: data["values"]}).items()
            }
    return {}


def channels(actions: Iterable[Played]) -> Channels:
    """The channels of bones that they have curves for."""
    curves = (curve for each in actions for curve in each.curves())
    return {(curve.data_path, curve.array_index) for curve in curves if curve.data_path.startswith("pose.bones[")}


def keyed(actions: Iterable[Played]) -> Channels:
    """The channels that they set: a curve that is muted or empty sets nothing."""
    curves = (curve for each in actions for curve in each.curves() if not (curve.mute or curve.is_empty))
    return {(curve.data_path, curve.array_index) for curve in curves if not (curve.group and curve.group.mute)}


def played(armature: Object) -> Channels:
    """The channels of bones that the assigned action keys."""
    animation = armature.animation_data
    return channels([Played.by(animation)] if animation and animation.action else [])


def held(armature: Object) -> Channels:
    """The same if that action is a take. What the user's own actions leave behind is the user's."""
    action = armature.animation_data and armature.animation_data.action
    return played(armature) if action and TAKE_KEY in action else set()


def restore(armature: Object, original: OriginalState, channels: Channels) -> None:
    for path, index in channels:
        if value := original.value(path):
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
