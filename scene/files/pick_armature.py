"""Picks the character among the armatures of a file, once Blender has opened it."""

from pathlib import Path

import bpy
from bpy.types import Object

from ...errors import KinemimeError, Problem, refusal
from ...motion.names import listed
from ...retarget.roles.bone_map import BoneMap
from ..rigs import lookup
from . import animations

_LISTED = 20


def candidates() -> list[Object]:
    """The armatures that are in a scene, or all if none is."""
    armatures = [item for item in bpy.data.objects if item.type == "ARMATURE"]
    return [item for item in armatures if item.users_scene] or armatures


def named(name: str) -> Object | None:
    armatures = candidates()
    for spelling, names in (
        (name, [item.name_full for item in armatures]),
        (name, [item.name for item in armatures]),
        (name.strip().casefold(), [item.name.casefold() for item in armatures]),
    ):
        if spelling in names:
            return armatures[names.index(spelling)]
    return None


def has_moving_humanoid(path: Path) -> bool:
    return any(animations.is_animated(path, item) and _is_humanoid(item, None) for item in candidates())


def choose(path: Path, name: str | None, bone_map: BoneMap | None, *, is_source: bool) -> Object:
    """The armature of that name, or else the only humanoid. Of a source's humanoids, the only one that moves."""
    armatures = candidates()
    if not armatures:
        lack, cure = (" and no animated skeleton", "a character's motion") if is_source else ("", "a rigged character")
        raise KinemimeError(f"{path} has no armature{lack}. Give a file with {cure}.")
    if name is not None:
        if found := named(name):
            return found
        names = listed([item.name for item in armatures], _LISTED)
        raise KinemimeError(f'{path} has no armature "{name}". Choose from {names}.')
    armatures = [item for item in armatures if not any(_is_metarig(item, other) for other in armatures)]
    if len(armatures) == 1:
        return armatures[0]
    humanoids = [item for item in armatures if _is_humanoid(item, bone_map)]
    left = humanoids or armatures
    if is_source:
        left = [item for item in left if animations.is_animated(path, item)] or left
    if len(left) == 1:
        return left[0]
    kind = "humanoid armatures" if humanoids else "armatures, and no humanoid is found among them"
    cure = Problem("{--armature} NAME")
    if is_source:
        cure = Problem("{} ({--source-armature} beside a rig), or with Armature in the import's options", cure)
    names = listed([item.name for item in left], _LISTED)
    raise refusal("{} has {} {}: {}. Choose one with {}.", path, len(left), kind, names, cure)


def cast(path: Path, names: str | None, bone_map: BoneMap | None) -> list[Object | None]:
    """A character for each person: those named between commas, or else all humanoids from left to right.

    An empty name leaves that person without one.
    """
    if names is not None:
        parts = [names] if named(names) else [each.strip() for each in names.split(",")]
        chosen = [choose(path, each, bone_map, is_source=False) if each else None for each in parts]
        if twice := next((each for each in filter(None, chosen) if chosen.count(each) > 1), None):
            raise KinemimeError(f'"{twice.name}" cannot play two people at once. Name each armature once.')
        return chosen
    armatures = candidates()
    found = [item for item in armatures if not any(_is_metarig(item, other) for other in armatures)]
    found = [item for item in found if _is_humanoid(item, bone_map)] or [choose(path, None, bone_map, is_source=False)]
    return [*sorted(found, key=lambda item: (round(item.matrix_world.translation.x, 3), item.name))]


def _is_humanoid(armature: Object, bone_map: BoneMap | None) -> bool:
    try:
        lookup.mapped(armature, bone_map)
    except KinemimeError:
        return False
    return True


def _is_metarig(armature: Object, rig: Object) -> bool:
    """Rigify leaves the armature that it generated a rig from in the file."""
    if armature == rig or "rig_id" not in rig.data or "rig_id" in armature.data:
        return False
    return 2 * sum(f"ORG-{bone.name}" in rig.data.bones for bone in armature.data.bones) > len(armature.data.bones)
