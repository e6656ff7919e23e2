"""Keeps a human's actions right when its legs get longer or shorter."""

import bpy
from bpy.types import Action, AnimData, FCurve, NlaStrip, Object

from ...motion.rotations import Array
from ..actions import fcurves, original_state, slots, travel
from ..takes import take_list


def rescale(armature: Object, factor: float) -> set[Action]:
    """Scale every location that moves its bones, so that the hips go as far as the legs. Return the actions."""
    for action in (actions := _own_actions(armature)):
        for curve in fcurves.all_curves(action):
            if curve.data_path.endswith("].location") and curve.data_path.startswith("pose.bones["):
                change_values(curve, factor=factor)
        if taken_out := travel.stored(action):
            travel.store(action, taken_out.frames[0], factor * taken_out.offsets)
        action.update_tag()
    for bone in armature.pose.bones:
        if any(bone.location):
            bone.location *= factor
    return actions


def change_values(curve: FCurve, *, factor: float = 1, shifts: Array | float = 0) -> None:
    """Scale and shift its keys, with their handles if they use any."""
    for name in ("co",) if fcurves.is_linear(curve) else ("co", "handle_left", "handle_right"):
        points = fcurves.column(curve, name)
        points[:, 1] = factor * points[:, 1] + shifts
        curve.keyframe_points.foreach_set(name, points.ravel())
    curve.update()


def _holders(item: Object) -> list[AnimData | NlaStrip]:
    if not (animation := item.animation_data):
        return []
    found = [animation, *(strip for track in animation.nla_tracks for strip in track.strips)]
    for holder in found:
        found += getattr(holder, "strips", ())
    return [holder for holder in found if holder.action]


def _own_actions(armature: Object) -> set[Action]:
    """One that it shares with another character, or with a library, is copied first."""
    others = [item for item in bpy.data.objects if item.type == "ARMATURE" and item != armature]
    theirs, copies = {holder.action for item in others for holder in _holders(item)}, dict[Action, Action]()
    for holder in _holders(armature):
        if holder.action in theirs or holder.action.library:
            slot = holder.action_slot_handle if slots.HAS_SLOTS else None
            holder.action = copies[holder.action] = copies.get(holder.action) or holder.action.copy()
            if slot is not None:
                holder.action_slot_handle = slot
            if slots.TAKE_KEY in holder.action:
                original_state.store(holder.action, original_state.of(armature))
    spare = {action for action in take_list.listed(armature) - theirs if not action.library}
    return {holder.action for holder in _holders(armature)} | {each for each in spare if _is_of(each, armature, others)}


def _is_of(action: Action, armature: Object, others: list[Object]) -> bool:
    """For an action that nobody plays. A take names its owner. Any other is left alone if it may be another's."""
    owner = original_state.stored(action).owner
    if owner == armature.name or any(item.name == owner for item in others):
        return owner == armature.name
    return not any(action in take_list.listed(item) for item in others)
