"""Which actions move an armature, and on which frames, as Blender plays its action over its NLA tracks."""

from dataclasses import dataclass

import bpy
import numpy as np
from bpy.types import Action, AnimData, NlaStrip, NlaTrack, Object

from ...errors import KinemimeError
from ..actions import fcurves, writer
from ..actions.original_state import Channels


@dataclass(frozen=True)
class Layer:
    """The assigned action, or a strip."""

    action: Action | None  # A transition or a meta strip has none.
    first: float
    last: float


def is_animated(armature: Object) -> bool:
    return bool(layers(armature) or leaders(armature))


def leaders(armature: Object) -> list[Object]:
    """The other objects that its bones are constrained to."""
    constraints = (each for bone in armature.pose.bones for each in bone.constraints) if armature.pose else ()
    targets = (getattr(each, "target", None) for each in constraints)
    return list(dict.fromkeys(target for target in targets if target not in (None, armature)))


def frame_range(*items: Object) -> tuple[float, float]:
    """From the first frame of any of their layers to the last. What only constraints move has the scene's range."""
    found = [layer for item in items for layer in layers(item)]
    if found := [layer for layer in found if layer.first < layer.last] or found:  # A single pose has no length.
        return min(layer.first for layer in found), max(layer.last for layer in found)
    if leaders(items[0]):
        return bpy.context.scene.frame_start, bpy.context.scene.frame_end
    raise KinemimeError(f'"{items[0].name}" has no animation. Assign an action to it, or choose another source.')


def layers(item: Object) -> list[Layer]:
    """Those that show, from the top down. Left out is what is muted, or wholly replaced by a layer above it."""
    if not (animation := item.animation_data):
        return []
    tracks = [track for track in reversed(animation.nla_tracks) if animation.use_nla]
    solo = [track for track in tracks if track.is_solo]
    tracks = solo or [track for track in tracks if not track.mute]
    found: list[Layer] = []
    replaced: Channels = set()
    if (action := _on_top(animation)) and not solo and (animation.action_influence > 0 or not tracks):
        found.append(Layer(action, *action.frame_range))
        is_whole = animation.action_blend_type == "REPLACE" and animation.action_influence == 1
        if is_whole and animation.action_extrapolation == "HOLD":
            replaced |= _keyed(action)
    for track in tracks:
        strips = [strip for strip in track.strips if not strip.mute]
        found += [Layer(each.action, each.frame_start, each.frame_end) for each in strips if _shows(each, replaced)]
        if _always_replaces(track):
            replaced |= set.intersection(*(_keyed(strip.action) for strip in strips))
    return found


def _on_top(animation: AnimData) -> Action | None:
    """In Tweak Mode the assigned action is a strip's, and plays at that strip's time."""
    if animation.use_tweak_mode:
        return getattr(animation, "action_tweak_storage", None)
    if animation.action:
        writer.bind_slot(animation)
    return animation.action


def _keyed(action: Action) -> Channels:
    return {(curve.data_path, curve.array_index) for curve in fcurves.all_curves(action) if not curve.mute}


def _shows(strip: NlaStrip, replaced: Channels) -> bool:
    """Exporters key every channel, so one that stands still does not count against those that are replaced."""
    if not strip.action or replaced.isdisjoint(_keyed(strip.action)):
        return True
    left = (each for each in fcurves.all_curves(strip.action) if (each.data_path, each.array_index) not in replaced)
    return any(each.modifiers or (np.abs(np.diff(fcurves.column(each, "co")[:, 1])) > 1e-5).any() for each in left)


def _always_replaces(track: NlaTrack) -> bool:
    strips = track.strips[:]
    is_held = bool(strips) and strips[0].extrapolation == "HOLD"
    return is_held and all(
        strip.action
        and strip.blend_type == "REPLACE"
        and strip.extrapolation != "NOTHING"
        and not (strip.mute or strip.use_animated_influence or strip.blend_in or strip.blend_out)
        for strip in strips
    )
