"""Writes the open file's character with its takes. It strips the file as it goes, so only `offstage` may use it."""

from collections.abc import Sequence
from pathlib import Path

import bpy
import numpy as np
from bpy.types import Action, Object
from mathutils import Matrix

from ..errors import KinemimeError
from ..motion.clip import Origin
from ..motion.rotations import Array
from . import animations, credits, earlier, importing, library
from .slots import make_way

_TOLERANCE = 0.01  # Metres that a joint may be off in the exported file before we warn.


def export(armature: Object, draft: Path, origin: Origin, takes: Sequence[Action] = ()) -> list[str]:
    """Write the armature, its meshes and the takes, or else its assigned action, as GLB or FBX. Return warnings."""
    takes, scene = takes or [armature.animation_data.action], bpy.context.scene
    # A control rig's helpers mean nothing outside Blender. A game rig needs all its bones, sockets included.
    deform_only = is_control_rig(armature)
    names = [bone.name for bone in armature.data.bones if bone.use_deform]
    parts = isolate(armature)
    wanted = {take.name: joints(armature, take, names) for take in takes if deform_only}
    rate = scene.render.fps / scene.render.fps_base
    write(armature, parts, draft, origin, takes, deform_only=deform_only)
    return compare(draft, rate, names, wanted)[1] if wanted else []


def is_control_rig(armature: Object) -> bool:
    return any(bone.constraints for bone in armature.pose.bones) and any(
        bone.use_deform for bone in armature.data.bones
    )


def write(
    armature: Object,
    parts: list[Object],
    draft: Path,
    origin: Origin,
    takes: Sequence[Action],
    *,
    deform_only: bool = False,
    from_rest: bool = False,
    z_up: bool = False,
) -> None:
    """`parts` are the selected objects, as `isolate` gives them. With `from_rest`, her own pose is that at rest."""
    importing.enable_add_on(draft)
    scene = bpy.context.scene
    is_fbx = draft.suffix.lower() == ".fbx"
    as_strips = len(takes) > 1 or (from_rest and is_fbx)
    _line_up(armature, takes, as_strips)
    if is_fbx:
        scene.name = takes[0].name  # A single take is named after the scene, and several after their strips.
        in_centimetres = abs(armature.matrix_world.median_scale * scene.unit_settings.scale_length - 0.01) < 1e-4
        bpy.ops.export_scene.fbx(
            filepath=str(draft),
            use_selection=True,
            apply_scale_options="FBX_SCALE_NONE" if in_centimetres else "FBX_SCALE_ALL",  # No scale on the nodes.
            axis_forward="Y" if z_up else "-Z",
            axis_up="Z" if z_up else "Y",
            use_custom_props=credits.mark_armature(armature, origin),
            add_leaf_bones=False,
            use_armature_deform_only=deform_only,
            mesh_smooth_type="FACE",
            path_mode="COPY",
            embed_textures=True,
            bake_anim_use_all_actions=False,
            bake_anim_use_nla_strips=as_strips,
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
            export_frame_range=not as_strips,
        )
    if not draft.is_file():
        raise KinemimeError(f"Blender's exporter wrote nothing for {draft.name}. Write a .blend file instead.")
    if draft.suffix.lower() == ".glb":
        credits.mark_glb(draft, origin)


def isolate(armature: Object) -> list[Object]:
    """Select the armature and the visible things that it moves, and take it out of the NLA."""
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
    for track in make_way(armature).nla_tracks:
        track.mute = True
    return parts


def play_alone(armature: Object, take: Action) -> None:
    """Assign it. Blender leaves a channel as the last action set it, so those that only that one keyed go to rest."""
    left = earlier.played(armature) - earlier.held(armature)
    library.assign(armature, take)
    earlier.restore(armature, earlier.Earlier(), left - earlier.played(armature))


def frames_of(take: Action) -> range:
    first, last = map(round, take.frame_range)
    return range(first, last + 1)


def _line_up(armature: Object, takes: Sequence[Action], as_strips: bool) -> None:
    """Remove all other animation. Both exporters find several takes on NLA tracks."""
    scene, animation = bpy.context.scene, armature.animation_data
    library.assign(armature, takes[0])
    bpy.data.batch_remove([action for action in bpy.data.actions if action not in takes])
    if not as_strips:
        scene.frame_start, scene.frame_end = frames_of(takes[0])[0], frames_of(takes[0])[-1]
        return
    for track in list(animation.nla_tracks):
        animation.nla_tracks.remove(track)
    for take in takes:
        library.push_to_nla(armature, take, frames_of(take)[0]).extrapolation = "NOTHING"
    # FBX stores the pose of the present frame as the character's own, so that is one on which no take plays.
    scene.frame_set(min(frames_of(take)[0] for take in takes) - 2)


def _to_metres(parts: list[Object]) -> None:
    """glTF is in metres, but its exporter pays no heed to the scene's unit scale."""
    units = bpy.context.scene.unit_settings
    if abs(units.scale_length - 1) > 1e-6:
        for item in parts:
            if item.parent not in parts:
                item.matrix_world = Matrix.Scale(units.scale_length, 4) @ item.matrix_world
        units.scale_length = 1


def probes(count: int) -> Array:
    """Which frames of a take are compared, counted from 0."""
    return np.unique(np.linspace(0, count - 1, 24).astype(int))


def joints(armature: Object, take: Action, names: list[str]) -> Array:
    """[probes, bones, 3], in the world, in metres."""
    scene, places, frames = bpy.context.scene, [], frames_of(take)
    play_alone(armature, take)
    for frame in probes(len(frames)).tolist():
        scene.frame_set(frames[frame])
        places.append([armature.matrix_world @ armature.pose.bones[name].head for name in names])
    scene.frame_set(frames[0])
    return np.array(places) * scene.unit_settings.scale_length


def compare(draft: Path, rate: float, names: list[str], wanted: dict[str, Array]) -> tuple[float, list[str]]:
    """Read the file back, and return how far its joints are from those wanted in each take, in metres, and warnings."""
    armature, worst = importing.open_armature(draft, rate), (0.0, "")
    kept = [index for index, name in enumerate(names) if name in armature.pose.bones]
    for take, places in wanted.items():
        if len(wanted) > 1:
            animations.choose(draft, armature, take)
        errors = np.linalg.norm(
            joints(armature, armature.animation_data.action, [names[i] for i in kept]) - places[:, kept], axis=-1
        ).max(0)
        worst = max([worst, *zip(errors.tolist(), (names[index] for index in kept), strict=True)])
    if worst[0] <= _TOLERANCE:
        return worst[0], []
    return worst[0], [
        f"In {draft.name}, {worst[1]} is up to {100 * worst[0]:.1f} cm from where the rig puts it, as the format "
        "cannot hold stretched bones. A .blend file is exact."
    ]
