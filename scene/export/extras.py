"""What a character has beside its shape and motion: custom properties, and a glTF file's copyright and extras."""

from pathlib import Path
from typing import Any

import bpy
from bpy.types import ID

from ..files import gltf_files

# Blender's importer unpacks these, so a file is no poorer without them.
_UNPACKED = ("KHR_draco_mesh_compression", "KHR_mesh_quantization", "EXT_meshopt_compression", "EXT_texture_webp")


def copy_properties(original: Any, copy: Any) -> None:
    for name, value in original.items():
        if _is_users(name, value):
            copy[name] = value


def tidy(owners: list[ID]) -> None:
    """Remove the custom properties that are not for a file that leaves the studio."""
    for owner in owners:
        for name in [name for name, value in owner.items() if not _is_users(name, value)]:
            del owner[name]
    for name in list(bpy.context.scene.keys()):
        if bpy.data.filepath or name.startswith("kinemime"):
            del bpy.context.scene[name]


def _is_users(name: str, value: object) -> bool:
    """In a .blend file, groups of properties are the settings of add-ons. In an imported one, they are extras."""
    is_group = hasattr(value, "to_dict") or (isinstance(value, list) and any(hasattr(v, "to_dict") for v in value))
    is_setting = is_group and bool(bpy.data.filepath) and not name.startswith("gltf2_")
    return not (name.startswith("kinemime") or is_setting or isinstance(value, ID))


def of_file(rig: Path | None) -> dict[str, Any]:
    """The JSON of the rig's file. It is empty unless that is glTF."""
    return gltf_files.document_of(rig) if rig and rig.suffix.lower() in gltf_files.ENDINGS else {}


def carry_over(source: dict[str, Any], document: dict[str, Any]) -> None:
    """Give a written glTF document what Blender's importer dropped of the rig's own."""
    animations = {each.get("name"): each for each in source.get("animations", ())}
    pairs = [(source, document), (source.get("asset", {}), document["asset"])]
    pairs += [(animations.get(each.get("name"), {}), each) for each in document.get("animations", ())]
    for old, new in pairs:
        new |= {key: old[key] for key in ("copyright", "extras") if key in old}
    if isinstance(extras := document["asset"].get("extras"), dict):  # Our old credits are for another motion.
        document["asset"]["extras"] = {key: value for key, value in extras.items() if not key.startswith("kinemime")}


def lost_extensions(source: dict[str, Any], temp_path: Path) -> list[str]:
    """A warning of the glTF extensions that the rig's file has and the written one lacks."""
    kept = of_file(temp_path).get("extensionsUsed", [])
    lost = [str(name) for name in source.get("extensionsUsed", ()) if name not in (*kept, *_UNPACKED)]
    warning = f"{temp_path.name} lacks what the rig's file holds in {', '.join(lost)}, which Blender does not write."
    return [warning] if lost else []
