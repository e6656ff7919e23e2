"""The settings that a human's mesh keeps in the file. It needs no numpy."""

import json
from functools import lru_cache
from typing import Any, NamedTuple

import bpy
from bpy.types import Object

from ..rigs import selection

_KEY, _VERSION = selection.HUMAN_KEY, 1


class StoredHuman(NamedTuple):
    asked: dict[str, Any]  # The values of `options.BODY` that were given.
    physique: dict[str, Any]  # The fields of its `Physique`.


def read(mesh: Object | None) -> StoredHuman | None:
    return _parsed(str(mesh.data.get(_KEY, ""))) if mesh and mesh.type == "MESH" else None


@lru_cache(maxsize=8)
def _parsed(text: str) -> StoredHuman | None:
    """The property is open to editing, and the human plays without it."""
    try:
        data = json.loads(text)
        return StoredHuman(*(dict(data[name]) for name in StoredHuman._fields)) if data["version"] == _VERSION else None
    except (ValueError, TypeError, KeyError):
        return None


def write(mesh: Object, human: StoredHuman) -> None:
    mesh.data[_KEY] = json.dumps({"version": _VERSION} | human._asdict())


def meshes_of(armature: Object) -> list[Object]:
    """The meshes that it deforms: the body, and any clothes."""
    return [item for item in bpy.data.objects if item.type == "MESH" and item.find_armature() == armature]


def body_of(item: Object | None) -> Object | None:
    """The mesh with the settings, given that or its armature."""
    armature = item and selection.armature_of(item)
    return next((mesh for mesh in meshes_of(armature) if read(mesh)), None) if armature else None


def is_metarig(armature: Object | None) -> bool:
    """Whether it is a human on Rigify's metarig, and has no control rig yet."""
    human = read(body_of(armature))
    return bool(armature and human and human.asked.get("skeleton") == "rigify" and "rig_id" not in armature.data)


def hindrance(armature: Object) -> str:
    """Why the sliders cannot move it now, if they cannot."""
    parts = [armature, *meshes_of(armature)]
    if any(item.library or item.data.library or item.data.override_library for item in parts):
        return "This human is linked from another file. Change it there, or make it local."
    if any(item.mode in ("EDIT", "SCULPT") for item in parts):
        return "Leave Edit Mode or Sculpt Mode to use the sliders."
    return "Leave the NLA's Tweak Mode to use the sliders." * getattr(armature.animation_data, "use_tweak_mode", False)
