"""Keeps a bone map on its armature, as the text of a map file, so that it needs no add-on to survive."""

from functools import lru_cache

import bpy
from bpy.types import Object

from ..errors import KinemimeError
from ..retarget.bone_map import BoneMap, from_text, to_text

_KEY = "kinemime_bone_map"


def stored(armature: Object) -> BoneMap | None:
    text = armature.get(_KEY)
    if armature.override_library:
        text = bpy.context.scene.get(_KEY, {}).get(_short_name(armature), text)
    return _parsed(str(text), armature.name) if text else None


def readable(armature: Object | None) -> BoneMap:
    """The stored map, or an empty one if there is none or it is damaged."""
    try:
        return (stored(armature) if armature else None) or BoneMap()
    except KinemimeError:
        return BoneMap()


def store(armature: Object, bone_map: BoneMap | None) -> None:
    """None leaves the roles to be found anew at each transfer."""
    text, scene = to_text(bone_map) if bone_map else "", bpy.context.scene
    if armature.override_library:  # It would lose a new property on reopening, so the scene keeps its map.
        scene[_KEY] = dict(scene.get(_KEY, {})) | {_short_name(armature): text}
    elif text:
        armature[_KEY] = text
    else:
        armature.pop(_KEY, None)


def _short_name(armature: Object) -> str:
    """A property's name holds 63 bytes."""
    return armature.name.encode()[-63:].decode(errors="ignore")


@lru_cache(maxsize=8)
def _parsed(text: str, name: str) -> BoneMap:
    return from_text(text, f'the property "{_KEY}" of "{name}"')
