"""Keeps a bone map on its armature, as the text of a map file, so that it needs no add-on to survive."""

from collections.abc import Iterator
from functools import lru_cache

import bpy
from bpy.types import Object, Text

from ...errors import KinemimeError
from ...retarget.roles.bone_map import BoneMap, from_text, to_text

_KEY, _OWNERS_KEY = "kinemime_bone_map", "kinemime_bone_map_owners"
_OWNER_KEY = "kinemime_bone_map_of"


def stored(armature: Object) -> BoneMap | None:
    text = armature.get(_KEY)
    if armature.override_library:
        text = holder.as_string() if (holder := _holder(armature)) else next(_in_scenes(armature), text)
    return _parsed(str(text), armature.name) if text else None


def readable(armature: Object | None) -> BoneMap:
    """The stored map, or an empty one if there is none or it is damaged."""
    try:
        return (stored(armature) if armature else None) or BoneMap()
    except KinemimeError:
        return BoneMap()


def store(armature: Object, bone_map: BoneMap | None) -> None:
    """None leaves the roles to be found anew at each transfer."""
    text = to_text(bone_map) if bone_map else ""
    if armature.override_library:
        holder = _holder(armature) or bpy.data.texts.new(f".Bone Map of {armature.name}")  # The dot hides it.
        holder[_OWNER_KEY], holder.use_fake_user = armature, True
        holder.from_string(text)
    elif text:
        armature[_KEY] = text
    else:
        armature.pop(_KEY, None)


def _holder(armature: Object) -> Text | None:
    """An override would lose a new property on reopening, so a text of the file keeps its map."""
    return next((text for text in bpy.data.texts if text.get(_OWNER_KEY) == armature), None)


def _in_scenes(armature: Object) -> Iterator[str]:
    """Older files keep an override's map in the scene that it was made in, under the name that it had then."""
    for scene in (bpy.context.scene, *bpy.data.scenes):
        maps = scene.get(_KEY, {})
        yield from (
            maps[name] for name, owner in scene.get(_OWNERS_KEY, {}).items() if owner == armature and name in maps
        )


@lru_cache(maxsize=8)
def _parsed(text: str, name: str) -> BoneMap:
    return from_text(text, f'the property "{_KEY}" of "{name}"')
