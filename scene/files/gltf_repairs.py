"""Mends what Blender's glTF importer makes of a character."""

import math

import bpy
from bpy.types import Object

from .gltf_files import Document


def restore_bone_lengths(document: Document) -> None:
    """The importer divides them by the armature's scale, yet places rigid parts from the tips as if it had not."""
    nodes = {node.get("name"): node for node in document.get("nodes", ()) if "children" in node}
    for armature in _armatures():
        scale = max(armature.scale)
        if armature.name in nodes and "matrix" not in nodes[armature.name]:  # The object's own may be animated.
            scale = max(nodes[armature.name].get("scale", [1]))
        if abs(scale - 1) > 1e-4 and scale > 0:
            bpy.context.view_layer.objects.active = armature
            bpy.ops.object.mode_set(mode="EDIT")
            for bone in armature.data.edit_bones:
                bone.length *= scale
            bpy.ops.object.mode_set(mode="OBJECT")


def raise_sunken_roots(document: Document) -> bool:
    """Change the document so that a root that stands on the origin rests there. Return whether to import it again.

    A skin may be bound around any point, and the importer takes that point for the origin of the rest pose if the skin
    names its skeleton. The character would then walk under the floor that the file shows it on.
    """
    sunken: dict[str, float] = {}
    for armature in _armatures():
        heights = {bone: (armature.matrix_world.to_3x3() @ bone.head_local).z for bone in armature.data.bones}
        depth = 0.1 * (max(heights.values(), default=0) - min(heights.values(), default=0))
        sunken |= {bone.name: bone.head_local.length for bone, z in heights.items() if not bone.parent and z < -depth}
    skins = [
        skin
        for skin in document.get("skins", ())
        if "skeleton" in skin
        and any(
            math.hypot(*node.get("translation", node.get("matrix", ())[12:15])) < 0.15 * sunken.get(node.get("name"), 0)
            for node in (document["nodes"][joint] for joint in skin["joints"])
        )
    ]
    for skin in skins:
        del skin["skeleton"]
    return bool(skins)


def _armatures() -> list[Object]:
    return [item for item in bpy.context.view_layer.objects if item.type == "ARMATURE"]
