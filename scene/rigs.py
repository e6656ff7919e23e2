"""Armatures as the targets and as the sources of motion."""

import bpy
import numpy as np
from bpy.types import Context, Object

from ..errors import KinemimeError
from ..motion.clip import Clip
from ..motion.limits import check_animation
from ..motion.travel import remembering
from ..retarget import recording
from ..retarget.bone_map import BoneMap
from ..retarget.detect import detect
from ..retarget.rig import Rig
from . import actions, armatures, bone_maps, travel


def selected_armature(context: Context) -> Object | None:
    """The active armature, or the one that moves the active mesh. Failing those, the same for any selected object."""
    objects = context.view_layer.objects
    chosen = (getattr(context, "active_object", None) or objects.active, *objects.selected)
    return next((found for item in chosen if item and (found := armature_of(item))), None)


def armature_of(item: Object) -> Object | None:
    """Itself, or the armature that moves it."""
    found = item.find_armature() or item
    while found and found.type != "ARMATURE":
        found = found.parent
    return found


def check(armature: Object, bone_map: BoneMap | None = None) -> None:
    """Refuse, before any long work, an armature that a take cannot go onto."""
    target(armature, bone_map)


def target(armature: Object, bone_map: BoneMap | None = None) -> tuple[Rig, BoneMap]:
    """Read an armature that is to be animated. The map is the one given, or the one kept on it, or else a new one."""
    check_editable(armature)
    return mapped(armature, bone_map)


def mapped(armature: Object, bone_map: BoneMap | None = None) -> tuple[Rig, BoneMap]:
    rig = armatures.read(armature)
    bone_map = bone_map or bone_maps.stored(armature) or detect(rig)
    bone_map.check(rig)
    return rig, bone_map


def check_editable(armature: Object) -> None:
    if armature.library:
        raise KinemimeError(
            f'"{armature.name}" is linked from another file, so changes to it would be lost on saving. '
            "Use Object > Library Override > Make on it first."
        )
    if armature.override_library and armature.override_library.is_system_override:
        raise KinemimeError(
            f'The library override of "{armature.name}" is not editable. '
            "Select the armature and use Object > Library Override > Make."
        )


def read_clip(armature: Object) -> Clip:
    """Sample an animated armature on every frame of its action, whatever keys, constraints and drivers move it."""
    scene = bpy.context.scene
    first, last = _frame_range(armature)
    before = scene.frame_current, scene.frame_subframe
    scene.frame_set(int(first // 1), subframe=first % 1)  # The object may move too: it rests where it starts.
    try:
        rig = armatures.read(armature)
        if bone_map := bone_maps.stored(armature):
            bone_map.check(rig)
        check_animation(rig.name, count := round(last - first) + 1, len(rig))
        frames = first + np.arange(count)
        turns, heads = armatures.sample(armature, rig, frames.tolist(), with_object=True)
        height = armature.matrix_world.translation.z * scene.unit_settings.scale_length
    finally:
        scene.frame_set(before[0], subframe=before[1])
    origin = actions.origin(actions.assigned(armature))
    clip = recording.to_clip(rig, bone_map, turns, heads, height, armatures.frame_rate(), origin)
    removed = travel.stored(actions.assigned(armature))
    return remembering(clip, removed.at(frames)) if removed else clip


def _frame_range(armature: Object) -> tuple[float, float]:
    armatures.check_posed(armature)
    animation = armature.animation_data
    if animation and animation.action:
        actions.bind_slot(animation)
        first, last = animation.action.frame_range
        return first, last
    tracks = [track for track in animation.nla_tracks if not track.mute] if animation else []
    if strips := [strip for track in tracks for strip in track.strips if not strip.mute]:
        return min(strip.frame_start for strip in strips), max(strip.frame_end for strip in strips)
    constraints = (each for bone in armature.pose.bones for each in bone.constraints) if armature.pose else ()
    if any(getattr(each, "target", None) not in (None, armature) for each in constraints):
        return bpy.context.scene.frame_start, bpy.context.scene.frame_end
    raise KinemimeError(f'"{armature.name}" has no animation. Assign an action to it, or choose another source.')
