"""Keeps a bone map on its armature, as the text of a map file, so that it needs no add-on to survive."""

from functools import lru_cache

from bpy.types import Object

from ..retarget.bone_map import BoneMap, from_text, to_text

_KEY = "kinemime_bone_map"


def has(armature: Object) -> bool:
    return bool(armature.get(_KEY))


def stored(armature: Object) -> BoneMap | None:
    return _parsed(str(armature[_KEY]), armature.name) if has(armature) else None


def store(armature: Object, bone_map: BoneMap | None) -> None:
    """None leaves the roles to be found anew at each transfer."""
    armature[_KEY] = to_text(bone_map) if bone_map else ""
    if not armature.override_library:  # So that a file that links this rig may change its map.
        armature.property_overridable_library_set(f'["{_KEY}"]', True)


@lru_cache(maxsize=8)
def _parsed(text: str, name: str) -> BoneMap:
    return from_text(text, f'the property "{_KEY}" of "{name}"')
