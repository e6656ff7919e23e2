"""Keeps a bone map on its armature, as the text of a map file, so that it needs no add-on to survive."""

from functools import lru_cache

from bpy.types import Object

from ..errors import KinemimeError
from ..retarget.bone_map import BoneMap, from_text, to_text

_KEY = "kinemime_bone_map"


def stored(armature: Object) -> BoneMap | None:
    return _parsed(str(armature[_KEY]), armature.name) if armature.get(_KEY) else None


def readable(armature: Object | None) -> BoneMap:
    """The stored map, or an empty one if there is none or it is damaged."""
    try:
        return (stored(armature) if armature else None) or BoneMap()
    except KinemimeError:
        return BoneMap()


def store(armature: Object, bone_map: BoneMap | None) -> None:
    """None leaves the roles to be found anew at each transfer."""
    armature[_KEY] = to_text(bone_map) if bone_map else ""
    # Without this, a library override would lose the map on reopening.
    armature.property_overridable_library_set(f'["{_KEY}"]', True)


@lru_cache(maxsize=8)
def _parsed(text: str, name: str) -> BoneMap:
    return from_text(text, f'the property "{_KEY}" of "{name}"')
