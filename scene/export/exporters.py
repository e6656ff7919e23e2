"""Writes the open file's character as GLB or FBX. It destroys the open file, so only `headless` may call it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object
from mathutils import Matrix

from ...errors import KinemimeError
from ...motion.clip import Origin
from ...retarget.roles.bone_map import BoneMap
from ..actions import holds
from ..actions.slots import playing
from ..files import gltf_files, importing
from ..rigs import armatures
from ..takes import take_list
from . import character_parts, check, credits, extras, played_takes, shape_normals, shown_meshes, textures
from .baked_rig import BakedRig
from .bones import ExportedBones, Motion
from .game_clips import Preset
from .played_takes import ExportedTake


def export(
    armature: Object,
    takes: Sequence[ExportedTake],
    temp_path: Path,
    output: Path,
    engine: str | None = None,
    fps: float | None = None,
    animation_only: bool = False,
    bone_map: BoneMap | None = None,
    rig: Path | None = None,
) -> dict[str, Any]:
    """Bake the takes onto a plain copy of the character, write that, and compare the file with the scene.

    `fps` is the scene's by default. `rig` is the file that the character was imported from.
    """
    layers = [each.action for each in playing(armature)] if any(take.layered for take in takes) else []
    holds.loosen_unused(armature, [*layers, *(take.action for take in takes)])
    owners, parts = character_parts.gather(armature)
    warnings = [] if animation_only else character_parts.left_out(armature, is_imported=not bpy.data.filepath)
    fps, player = fps or armatures.frame_rate(), played_takes.Player(armature)
    origin, source = credits.of([take.action for take in takes]), extras.of_file(rig)

    def rest() -> None:
        """The object rests where the first take starts."""
        for item in owners:
            item.data.pose_position = "REST"
        player.play(takes[0])

    positions = {item: item.data.pose_position for item in owners} | {armature: "POSE"}
    rest()
    body = owners, parts, bone_map, temp_path.suffix == ".fbx"
    skeleton = Preset(*body, engine, fps) if engine else ExportedBones(*body)
    for item, position in positions.items():
        item.data.pose_position = position
    motions, samples, meshes = {}, {}, [] if animation_only else parts
    names = skeleton.take_names(takes)
    files: dict[Path, list[str]] = {}
    for take, name, holder in zip(takes, names, skeleton.files(output, names), strict=True):
        files.setdefault(temp_path.with_name(holder).with_suffix(temp_path.suffix), []).append(name)
        player.play(take)
        frames = played_takes.frames_of(take.action, fps / armatures.frame_rate())
        shown = played_takes.record(take, frames, owners, parts)
        bones, place, inward = skeleton.posed(take, shown)
        props = {item: inward @ each for item, each in shown.objects.items()}
        motions[name] = Motion(bones, place, shown.shapes, props)
        samples[name] = check.sample(skeleton, meshes, shown, place @ inward, max(24 // len(takes), 3))
    causes = check.causes(meshes)
    rest()
    copy = BakedRig(skeleton, meshes, motions)
    importing.set_rate(bpy.context.scene, fps)

    warnings += _prepare(copy.parts, temp_path)
    if temp_path.suffix == ".fbx" and "copyright" in source.get("asset", {}):
        copy.armature["copyright"] = str(source["asset"]["copyright"])
    held = {file: copy.parts if file == temp_path or copy.moves_shapes else [] for file in files}
    for file, contents in files.items():
        _line_up(copy, contents)
        write([copy.armature], held[file], file, origin, z_up=skeleton.z_up, source=source, for_engine=bool(engine))
    report, errors = skeleton.report(temp_path, output, names), []
    warnings += report.pop("warnings") + extras.lost_extensions(source if meshes else {}, temp_path)
    for file, contents in files.items():
        seen = {name: samples[name] for name in contents}
        error, found = check.compare(file, fps, seen, causes, with_meshes=bool(held[file]))
        errors.append(error)
        warnings += found
    return report | {"reimport_error_cm": round(100 * max(errors), 3), "warnings": warnings}


def export_still(
    characters: Sequence[Object],
    temp_path: Path,
    origin: Origin,
    *,
    are_new_humans: bool = False,
    play: bool = False,
    is_checked: bool = True,
) -> list[str]:
    """The pose is the file's own, so that any viewer shows it. The skin keeps its rest pose. Return warnings.

    Humans that nobody has edited are quicker to write. With `play`, the scene's frames are one animation of them all.
    `is_checked` reads the file back.
    """
    found, units = [character_parts.gather(armature) for armature in characters], bpy.context.scene.unit_settings
    owners, parts = (list(dict.fromkeys(item for each in found for item in each[kind])) for kind in (0, 1))
    for item in (*owners, *parts):
        if item.parent not in (*owners, *parts):  # All three formats are written in metres.
            item.matrix_world = Matrix.Scale(units.scale_length, 4) @ item.matrix_world
    units.scale_length = 1
    wanted, causes = check.shown_vertices(parts), check.causes(parts)
    for item in parts if temp_path.suffix != ".obj" else ():
        if item.type == "MESH":
            shown = [each.show_viewport and each.type == "ARMATURE" for each in item.modifiers]
            old, name, item.data = item.data, item.data.name, shown_meshes.applied(item)
            if not old.library:
                old.name, item.data.name = "Unapplied", name
            for modifier, is_skin in zip(item.modifiers, shown, strict=True):
                modifier.show_viewport = modifier.show_render = is_skin
    extras.tidy([*owners, *parts, *(item.data for item in owners)])
    warnings = _prepare(parts, temp_path)
    write(owners, parts, temp_path, origin, is_still=not play, is_scene=play, are_new_humans=are_new_humans)
    return warnings + (
        check.compare_still(temp_path, wanted, causes) if is_checked and temp_path.suffix != ".obj" else []
    )


def _prepare(parts: list[Object], temp_path: Path) -> list[str]:
    """Get the meshes' properties and textures ready, and return warnings."""
    meshes = [item.data for item in parts if item.type == "MESH"]
    materials = list(dict.fromkeys(material for mesh in meshes for material in mesh.materials if material))
    extras.tidy([*meshes, *materials])
    return textures.prepare(materials, is_fbx=temp_path.suffix == ".fbx")


def _line_up(copy: BakedRig, names: list[str]) -> None:
    """Both exporters find the takes on NLA tracks."""
    tracks = copy.armature.animation_data.nla_tracks
    for track in list(tracks):
        tracks.remove(track)
    for name in names:
        take_list.push_to_nla(copy.armature, copy.takes[name], 1).extrapolation = "NOTHING"
    bpy.context.scene.frame_set(-1)  # FBX stores this frame's pose as the character's own, so no take plays on it.


def write(
    owners: list[Object],
    parts: list[Object],
    temp_path: Path,
    origin: Origin,
    *,
    is_still: bool = False,
    is_scene: bool = False,
    z_up: bool = False,
    source: dict[str, Any] | None = None,
    for_engine: bool = False,
    are_new_humans: bool = False,
) -> None:
    """Run Blender's exporter on these armatures and parts. A still has the present pose, and no animation."""
    importing.enable_add_on(temp_path)
    for item in owners:
        item.hide_select = False
        item.hide_set(False)
    for item in bpy.context.view_layer.objects:
        item.select_set(item in owners or item in parts)
    if temp_path.suffix == ".obj":
        bpy.ops.wm.obj_export(filepath=str(temp_path), export_selected_objects=True, export_materials=False)
    elif temp_path.suffix == ".fbx":
        for item in owners:
            item.id_properties_ensure().update(credits.properties(origin))
        metres = owners[0].matrix_world.median_scale * bpy.context.scene.unit_settings.scale_length
        bpy.ops.export_scene.fbx(
            filepath=str(temp_path),
            use_selection=True,
            apply_scale_options="FBX_SCALE_NONE" if abs(metres - 0.01) < 1e-4 else "FBX_SCALE_ALL",  # None on nodes.
            axis_forward="Y" if z_up else "-Z",
            axis_up="Z" if z_up else "Y",
            use_custom_props=True,
            add_leaf_bones=False,
            mesh_smooth_type="FACE",
            path_mode="COPY",
            embed_textures=True,
            bake_anim=not is_still,
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=not is_scene,
            bake_anim_simplify_factor=0,
        )
    else:
        bpy.ops.export_scene.gltf(
            filepath=str(temp_path),
            export_format="GLB",
            use_selection=True,
            use_active_scene=True,
            export_extras=True,
            export_morph_normal=not are_new_humans,
            export_influence_nb=8,  # As many as Godot reads.
            export_all_influences=not for_engine,
            export_rest_position_armature=not is_still,
            export_animations=not is_still,
            export_animation_mode="SCENE" if is_scene else "ACTIONS",
            export_anim_scene_split_object=False,
            export_anim_single_armature=False,
            export_anim_slide_to_zero=True,
        )
    if not temp_path.is_file():
        raise KinemimeError(f"Blender's exporter wrote nothing for {temp_path.name}. Write a .blend file instead.")
    if temp_path.suffix == ".glb":
        document, chunks = gltf_files.split(temp_path.read_bytes())
        if are_new_humans:
            chunks = shape_normals.added(document, chunks, parts)
        extras.carry_over(source or {}, document)
        credits.mark_document(document, origin)
        temp_path.write_bytes(gltf_files.joined(document, chunks))
