"""Keeps a bone map on its armature, as the text of a map file, so that it needs no add-on to survive."""

from functools import lru_cache

import bpy
from bpy.types import Object

from ..errors import KinemimeError
from ..retarget.bone_map import BoneMap, from_text, to_text

_KEY, _OWNERS_KEY = "kinemime_bone_map", "kinemime_bone_map_owners"


def stored(armature: Object) -> BoneMap | None:
    text = armature.get(_KEY)
    if armature.override_library:
        text = bpy.context.scene.get(_KEY, {}).get(_place(armature), text)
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
        place = _place(armature)
        scene[_KEY] = dict(scene.get(_KEY, {})) | {place: text}
        scene[_OWNERS_KEY] = dict(scene.get(_OWNERS_KEY, {})) | {place: armature}
    elif text:
        armature[_KEY] = text
    else:
        armature.pop(_KEY, None)


def _place(armature: Object) -> str:
    """Where the scene keeps an override's map: under the name that it had when the map was first stored."""
    owners = bpy.context.scene.get(_OWNERS_KEY, {})
    if own := [place for place, owner in owners.items() if owner == armature]:
        return own[0]
    names = (armature.name + "+" * taken for taken in range(len(owners) + 1))
    # A property's name holds 63 bytes.
    return next(place for name in names if (place := name.encode()[-63:].decode(errors="ignore")) not in owners)


@lru_cache(maxsize=8)
def _parsed(text: str, name: str) -> BoneMap:
    return from_text(text, f'the property "{_KEY}" of "{name}"')
