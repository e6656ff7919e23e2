"""The takes that a file holds: finding a character's, switching between them, and pushing one to the NLA."""

import bpy
from bpy.types import Action, Context, NlaStrip, Object

from ..errors import KinemimeError
from . import directions
from .slots import HAS_SLOTS, TAKE_KEY, channel_bags, make_way


def character(context: Context) -> Object | None:
    """The selected one, or the one that the selected direction is for."""
    from .rigs import selected_armature

    return directions.directed_by(directions.active(context)) or selected_armature(context)


def fits(action: Action, armature: Object) -> bool:
    """Whether this is a take that moves only bones that the armature has."""
    if TAKE_KEY not in action:
        return False
    strangers = (group for bag in channel_bags(action) for group in bag.groups if group.name not in armature.data.bones)
    return not any(curve.data_path.startswith("pose.") for group in strangers for curve in group.channels[:1])


def active(context: Context) -> Action | None:
    """The take that the selected character plays."""
    armature = character(context)
    action = armature.animation_data.action if armature and armature.animation_data else None
    return action if action and TAKE_KEY in action else None


def active_index(context: Context) -> int:
    action = active(context)
    return list(bpy.data.actions).index(action) if action else -1


def activate_index(context: Context, index: int) -> None:
    armature = character(context)
    if armature and not armature.library and 0 <= index < len(bpy.data.actions):
        assign(armature, bpy.data.actions[index])


def assign(armature: Object, action: Action | None) -> None:
    """The action that makes way is kept in the file. What a take keyed, and the next action does not, is put back."""
    from . import earlier
    from .actions import bind_slot

    animation = make_way(armature)
    before, held = earlier.of(armature), earlier.held(armature)
    animation.action = action
    if action:
        bind_slot(animation)
    earlier.restore(armature, before, held - earlier.played(armature))
    # If a take was unassigned by hand, its pose is still on her, and the record that it has is the better one.
    is_take = action and TAKE_KEY in action and not action.library
    if is_take and (held or earlier.stored(action).owner != armature.name):
        earlier.store(action, before)


def delete(armature: Object, action: Action) -> None:
    """The character goes on with a neighbour that nothing else uses, or with what she had before her first take."""
    from . import earlier

    if action.users - action.use_fake_user > 1:
        raise KinemimeError(f'"{action.name}" is also used in the NLA or by another object. Remove it there first.')
    takes = [each for each in bpy.data.actions if each == action or (fits(each, armature) and _is_free(each))]
    place = takes.index(action)
    takes.remove(action)
    animation, before = armature.animation_data, earlier.stored(action)
    if animation and animation.action == action:
        assign(armature, takes[min(place, len(takes) - 1)] if takes else before.action)
        if not takes:
            animation.action_blend_type, animation.action_influence = before.blending
    bpy.data.actions.remove(action)


def _is_free(action: Action) -> bool:
    return bool(action.users == action.use_fake_user)


def push_to_nla(armature: Object, action: Action, frame: int) -> NlaStrip:
    """Put the take on a new track. It stops being the active action, which would play over every strip."""
    assign(armature, None)
    tracks = armature.animation_data.nla_tracks
    is_first = not any(track.strips for track in tracks)
    track = tracks.new()
    track.name = action.name
    strip = track.strips.new(action.name, frame, action)
    if HAS_SLOTS and not strip.action_slot and action.slots:
        strip.action_slot = action.slots[0]
    strip.extrapolation = "HOLD" if is_first else "HOLD_FORWARD"  # Before it begins, earlier strips show.
    return strip
