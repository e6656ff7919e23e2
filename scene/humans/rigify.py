"""An armature as a Rigify metarig, and the control rig that Rigify generates from it."""

import importlib
from collections.abc import Collection

import bpy  # isort: skip  # It puts addon_utils on the path.
import addon_utils
from bpy.types import Object

from ...errors import KinemimeError
from ..files.importing import cause
from ..rigs.mannequin import editing

_TEXT = "bind_meshes.py"
_BIND = """\
# Rigify runs this after Generate Rig. It moves the metarig's meshes to the control rig.
import bpy

rig = bpy.context.active_object
for metarig in bpy.data.objects:
    if metarig.type != "ARMATURE" or metarig.data.rigify_target_rig != rig:
        continue
    meshes = [item for item in bpy.data.objects if item.type == "MESH" and item.find_armature() == metarig]
    if meshes:
        rig.matrix_world = metarig.matrix_world
    for mesh in meshes:
        for group in mesh.vertex_groups:
            if "DEF-" + group.name in rig.data.bones:
                group.name = "DEF-" + group.name
        for modifier in mesh.modifiers:
            if modifier.type == "ARMATURE" and modifier.object == metarig:
                modifier.object = rig
        if mesh.parent == metarig:
            offset = mesh.matrix_parent_inverse.copy()
            mesh.parent = rig
            mesh.matrix_parent_inverse = offset
    metarig.hide_set(True)
"""


def enable() -> None:
    if not addon_utils.check("rigify")[1] and not addon_utils.enable("rigify", default_set=True):
        raise KinemimeError("Blender's add-on Rigify cannot be enabled. Reinstall Blender, or choose another skeleton.")


def fill(armature: Object, names: Collection[str]) -> None:
    """Give an empty armature these bones of Rigify's human metarig, with their rig types and bone collections."""
    with editing(armature):
        importlib.import_module("rigify.metarigs.human").create(armature)
        for bone in [bone for bone in armature.data.edit_bones if bone.name not in names]:
            armature.data.edit_bones.remove(bone)
    for collection in [each for each in armature.data.collections if each.name.startswith("Face")]:
        armature.data.collections.remove(collection)
    if not (text := bpy.data.texts.get(_TEXT)):
        (text := bpy.data.texts.new(_TEXT)).write(_BIND)
    armature.data.rigify_finalize_script = text


def metarigs_of(rig: Object) -> list[Object]:
    return [item for item in bpy.data.objects if getattr(item.data, "rigify_target_rig", None) == rig]


def generate(metarig: Object) -> Object:
    """It must be the active object. Return the control rig."""
    enable()
    try:
        bpy.ops.pose.rigify_generate()
    except RuntimeError as error:
        raise KinemimeError(f"Rigify cannot generate the controls: {cause(error)}.") from error
    return metarig.data.rigify_target_rig
