"""Writes the open file's character with its take. It strips the file as it goes, so only `offstage` may use it."""

from pathlib import Path

import bpy
import numpy as np
from bpy.types import Object
from mathutils import Matrix

from ..errors import KinemimeError
from ..motion.clip import Origin
from ..motion.rotations import Array
from . import credits, importing

_TOLERANCE = 0.01  # Metres that a joint may be off in the exported file before we warn.


def save_blend(draft: Path, path: Path) -> None:
    """Paths to textures and libraries are relative to the file, so it is first saved in the folder of `path`."""
    beside = path.absolute().with_name(f"{draft.parent.name}.blend")
    try:
        bpy.ops.wm.save_as_mainfile(filepath=str(beside), copy=True, compress=True)
        beside.replace(draft)
    finally:
        beside.unlink(missing_ok=True)


def export(armature: Object, draft: Path, origin: Origin) -> list[str]:
    """Write the armature, its meshes and its assigned action as GLB or FBX, and return warnings."""
    importing.enable_add_on(draft)
    scene, action = bpy.context.scene, armature.animation_data.action
    parts = _isolate(armature)
    # A control rig's helpers mean nothing outside Blender. A game rig needs all its bones, sockets included.
    controls = any(bone.constraints for bone in armature.pose.bones)
    deform_only = controls and any(bone.use_deform for bone in armature.data.bones)
    frames = np.unique(np.linspace(scene.frame_start, scene.frame_end, 24).astype(int))
    names = [bone.name for bone in armature.data.bones if bone.use_deform]
    wanted = _joints(armature, names, frames) if deform_only else None

    if draft.suffix.lower() == ".fbx":
        scene.name = action.name  # The take is named after the scene.
        in_centimetres = abs(armature.matrix_world.median_scale * scene.unit_settings.scale_length - 0.01) < 1e-4
        bpy.ops.export_scene.fbx(
            filepath=str(draft),
            use_selection=True,
            apply_scale_options="FBX_SCALE_NONE" if in_centimetres else "FBX_SCALE_ALL",  # No scale on the nodes.
            use_custom_props=credits.mark_armature(armature, origin),
            add_leaf_bones=False,
            use_armature_deform_only=deform_only,
            mesh_smooth_type="FACE",
            path_mode="COPY",
            embed_textures=True,
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=False,
            bake_anim_simplify_factor=0,
        )
    else:
        _to_metres(parts)
        bpy.ops.export_scene.gltf(
            filepath=str(draft),
            export_format="GLB",
            use_selection=True,
            use_active_scene=True,
            export_def_bones=deform_only,
            export_anim_single_armature=False,
            export_anim_slide_to_zero=True,
            export_frame_range=True,
        )
    if not draft.is_file():
        raise KinemimeError(f"Blender's exporter wrote nothing for {draft.name}. Write a .blend file instead.")
    if draft.suffix.lower() == ".glb":
        credits.mark_glb(draft, origin)
    return [] if wanted is None else _compare(draft, names, frames - scene.frame_start, wanted)


def _isolate(armature: Object) -> list[Object]:
    """Select the armature and the visible things that it moves, and remove all other animation."""
    if bpy.context.mode != "OBJECT":
        bpy.ops.object.mode_set(mode="OBJECT")
    layer, carried = bpy.context.view_layer, set(armature.children_recursive)
    parts = [item for item in layer.objects if item.type in ("MESH", "EMPTY") and not item.hide_render]
    parts = [item for item in parts if item.visible_get() and (item in carried or item.find_armature() == armature)]
    parts.append(armature)
    for item in parts:
        if item.name not in bpy.context.scene.collection.objects:  # Its own collection may be hidden or locked.
            bpy.context.scene.collection.objects.link(item)
        item.hide_viewport = item.hide_select = False
    layer.update()
    armature.hide_set(False)
    for item in layer.objects:
        item.select_set(item in parts)
    layer.objects.active = armature

    animation = armature.animation_data
    for track in animation.nla_tracks:
        track.mute = True
    bpy.data.batch_remove([action for action in bpy.data.actions if action != animation.action])
    return parts


def _to_metres(parts: list[Object]) -> None:
    """glTF is in metres, but its exporter pays no heed to the scene's unit scale."""
    units = bpy.context.scene.unit_settings
    if abs(units.scale_length - 1) > 1e-6:
        for item in parts:
            if item.parent not in parts:
                item.matrix_world = Matrix.Scale(units.scale_length, 4) @ item.matrix_world
        units.scale_length = 1


def _joints(armature: Object, names: list[str], frames: Array) -> Array:
    """[frames, bones, 3], in the world, in metres."""
    scene, places = bpy.context.scene, []
    for frame in frames.tolist():
        scene.frame_set(frame)
        places.append([armature.matrix_world @ armature.pose.bones[name].head for name in names])
    scene.frame_set(scene.frame_start)
    return np.array(places) * scene.unit_settings.scale_length


def _compare(draft: Path, names: list[str], frames: Array, wanted: Array) -> list[str]:
    """Neither format can hold the shear of a stretched bone's children, so read the file back and measure."""
    render = bpy.context.scene.render
    armature = importing.open_armature(draft, render.fps / render.fps_base)
    kept = [index for index, name in enumerate(names) if name in armature.pose.bones]
    start = round(armature.animation_data.action.frame_range[0])
    errors = np.linalg.norm(_joints(armature, [names[i] for i in kept], frames + start) - wanted[:, kept], axis=-1)
    if errors.max(initial=0) <= _TOLERANCE:
        return []
    return [
        f"In {draft.name}, {names[kept[errors.max(0).argmax()]]} is up to {100 * errors.max():.1f} cm from where the "
        "rig puts it, as the format cannot hold stretched bones. A .blend file is exact."
    ]
