"""Armatures from the JSON files of ../shared/rigs, whose README gives the format, and from Rigify."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import bpy
import numpy as np
from mathutils import Matrix

Json = dict[str, Any]


def load_rig(path: str | Path) -> Json:
    """Read a rig file."""
    return json.loads(Path(path).read_text(encoding="utf-8"))


def build_armature(rig: Json | str | Path) -> bpy.types.Object:
    """Add the rig to the current scene in its rest pose and make it the active object."""
    if not isinstance(rig, dict):
        rig = load_rig(rig)
    if rig.get("generate") == "rigify":
        return generate_rigify("human")
    armature = bpy.data.objects.new(rig["object"]["name"], bpy.data.armatures.new(rig["object"]["name"]))
    bpy.context.scene.collection.objects.link(armature)
    armature.matrix_world = Matrix(rig["object"]["matrix"])
    bpy.context.view_layer.objects.active = armature
    armature.select_set(True)
    bpy.ops.object.mode_set(mode="EDIT")
    for bone in rig["bones"]:
        edit = armature.data.edit_bones.new(bone["name"])
        edit.head, edit.tail, edit.roll = bone["head"], bone["tail"], bone["roll"]
        if bone["parent"] is not None:
            edit.parent = armature.data.edit_bones[bone["parent"]]
        edit.use_connect, edit.use_deform = bone["connect"], bone["deform"]
        _assign(edit, bone.get("settings", {}))
    bpy.ops.object.mode_set(mode="OBJECT")
    for bone in rig["bones"]:
        pose = armature.pose.bones[bone["name"]]
        _assign(pose, bone.get("pose_settings", {}))
        for entry in bone.get("constraints", []):
            constraint = pose.constraints.new(entry["type"])
            _assign(constraint, dict.fromkeys(entry["self"], armature) | entry["settings"])
    bpy.context.view_layer.update()
    return armature


def generate_rigify(metarig_name: str) -> bpy.types.Object:
    """Generate the control rig of "human" or "basic_human". A rig file cannot hold its drivers."""
    bpy.ops.preferences.addon_enable(module="rigify")
    getattr(bpy.ops.object, f"armature_{metarig_name}_metarig_add")()
    metarig = bpy.context.object
    bpy.ops.pose.rigify_generate()
    armature = metarig.data.rigify_target_rig
    bpy.data.objects.remove(metarig)
    # While the rig's own panels and operators are registered, the bpy module hangs at exit.
    for ui in bpy.types.Operator.__subclasses__() + bpy.types.Panel.__subclasses__():
        if armature.data["rig_id"] in getattr(ui, "bl_idname", "") and ui.is_registered:
            bpy.utils.unregister_class(ui)
    return armature


def _assign(owner: Any, values: Mapping[str, Any]) -> None:
    for name, value in values.items():
        setattr(owner, name, value)


def rest_unchanged(armature: bpy.types.Object, rig: Json) -> bool:
    """Whether the bones still rest where the rig file has them, in the armature's own space."""
    bones = rig.get("bones", [])
    size = max((np.abs(bone["head"]).max() for bone in bones), default=0.0)
    return all(
        bone["name"] in armature.data.bones
        and np.allclose(armature.data.bones[bone["name"]].head_local, bone["head"], atol=1e-4 * size)
        for bone in bones
    )
