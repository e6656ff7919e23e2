"""The settings of a transfer, and the selected armature's bone map as fields that a panel can show."""

from dataclasses import replace
from math import degrees, radians
from typing import Any

import bpy
from bpy.props import EnumProperty, FloatVectorProperty, IntProperty, PointerProperty, StringProperty
from bpy.types import Object, PropertyGroup, Scene

from ...retarget.roles.anatomy import ARM, IK_CONTROLS, LEG, POLES, SIDES
from ...retarget.roles.bone_map import BoneMap
from ...retarget.roles.names import FINGERS
from ..directions.objects import is_armature
from ..files.paths import RELATIVE
from ..rigs import bone_maps, selection
from . import fields


def _on_both_sides(*parts: str) -> tuple[str, ...]:
    return tuple(f"{side}.{part}" for side in SIDES for part in parts)


ROLES = {
    "TRUNK": ("hips", *(f"spine.{n}" for n in range(1, 17)), *(f"neck.{n}" for n in range(1, 9)), "head"),
    "ARMS": _on_both_sides(*ARM),
    "LEGS": _on_both_sides(*LEG),
    "FINGERS": _on_both_sides(*(f"{finger}.{n}" for finger in FINGERS for n in (1, 2, 3))),
    "CONTROLS": ("root", "torso", *_on_both_sides(*IK_CONTROLS, *POLES)),
}
_TIPS = {
    "bones": "The bone that plays this role. Leave it empty if the rig has none",
    "controls": "The FK control that takes the keys, if the bone follows one",
    "offsets": "A turn about the bone's own axes that is added on every frame",
}


def field_name(table: str, role: str) -> str:
    return f"{table}_{role.replace('.', '_')}"


def label(role: str) -> str:
    return role.replace(".", " ").replace("_", " ").title().replace(" Ik", " IK")


def _shown() -> BoneMap:
    return bone_maps.readable(selection.character(bpy.context))


def _change(**changes: Any) -> None:
    if armature := selection.character(bpy.context):
        bone_maps.store(armature, replace(_shown(), **changes))


def _field(table: str, role: str) -> Any:
    """A field that keeps nothing itself, so it cannot fall out of step with the armature on undo or reselection."""

    def write(_: Any, value: Any) -> None:
        value = tuple(round(degrees(angle), 4) for angle in value) if table == "offsets" else value
        entries = getattr(_shown(), table) | {role: value}
        _change(**{table: {key: entry for key, entry in entries.items() if any(entry)}})

    common = {"name": label(role), "description": _TIPS[table], "set": write, "options": set()}
    if table == "offsets":
        return FloatVectorProperty(
            subtype="EULER", get=lambda _: list(map(radians, _shown().offsets.get(role, (0, 0, 0)))), **common
        )
    return StringProperty(get=lambda _: getattr(_shown(), table).get(role, ""), **common)


class KINEMIME_PG_transfer(PropertyGroup):
    # Files store an entry's number, which here is its place in its list, so a new entry goes last.
    format_version: IntProperty(default=1, options={"HIDDEN"}, description="The version of these settings")
    source_kind: EnumProperty(
        name="From",
        description="Where the motion comes from",
        items=(("FILE", "File", "A clip file"), ("ARMATURE", "Armature", "Another animated armature in this file")),
    )
    clip: StringProperty(
        name="Clip",
        description="A motion file: .npz, .bvh, .csv, .fbx, .glb, .gltf, .vrma or .blend",
        subtype="FILE_PATH",
        options=RELATIVE,
    )
    source: PointerProperty(
        name="Source", description="The armature to take motion from", type=Object, poll=is_armature
    )
    part: EnumProperty(
        name="Part",
        description="The part of the bone map to show",
        items=(
            ("TRUNK", "Trunk", "Hips, spine, neck and head"),
            ("ARMS", "Arms", "From the shoulders to the hands"),
            ("LEGS", "Legs", "From the thighs to the toes"),
            ("FINGERS", "Fingers", "Three bones a finger, from the knuckle"),
            ("CONTROLS", "Root and IK", "The root, and the IK targets and poles that must follow the limbs"),
        ),
    )
    table: EnumProperty(
        name="Show",
        description="What to show for each role",
        items=[(table, table.title(), tip) for table, tip in _TIPS.items()],
    )
    arm_spacing: fields.number(
        "Arm Spacing",
        "Hold hanging arms further from the body, so that they clear a bulky character",
        subtype="ANGLE",
        soft_min=radians(-20),
        soft_max=radians(45),
        get=lambda _: radians(_shown().arm_spacing),
        set=lambda _, value: _change(arm_spacing=round(degrees(value), 4)),
    )


KINEMIME_PG_transfer.__annotations__ |= {
    field_name(table, role): _field(table, role)
    for part, roles in ROLES.items()
    for role in roles
    for table in (("bones",) if part == "CONTROLS" else _TIPS)
}


def register() -> None:
    Scene.kinemime_transfer = PointerProperty(type=KINEMIME_PG_transfer, description="How clips are transferred")


def unregister() -> None:
    del Scene.kinemime_transfer
