"""A character's takes and own actions: finding them, switching between them, and pushing one to the NLA."""

import bpy
from bpy.types import Action, Context, NlaStrip, Object
from bpy.utils import unescape_identifier

from ...errors import KinemimeError
from ..actions import original_state, switching
from ..actions.slots import HAS_SLOTS, SOURCE_KEY, TAKE_KEY, Played, channel_bags, make_way, playing
from ..rigs import selection

_SAMPLED = 16  # Curves of an action. The list is drawn often.


def fits(action: Action, armature: Object) -> bool:
    """Whether this is a take that moves only bones that the armature has."""
    if TAKE_KEY not in action:
        return False
    strangers = (group for bag in channel_bags(action) for group in bag.groups if group.name not in armature.data.bones)
    return not any(curve.data_path.startswith("pose.") for group in strangers for curve in group.channels[:1])


def listed(armature: Object) -> set[Action]:
    """Its takes, and the user's own actions for it. Poses of the pose library are left out."""
    takes = {action for action in bpy.data.actions if fits(action, armature)}
    own = {action for action in bpy.data.actions if TAKE_KEY not in action and _moves(action, armature)}
    known = map(original_state.replaced, takes), [armature.animation_data and armature.animation_data.action]
    return takes | own | {action for actions in known for action in actions if action}


def _moves(action: Action, armature: Object) -> bool:
    """Whether most of its bones are the armature's. An action often outlives a bone or two."""
    if action.asset_data and action.curve_frame_range[0] == action.curve_frame_range[1]:
        return False
    for curves in (bag.fcurves for bag in channel_bags(action)):
        paths = (curves[index].data_path for index in range(0, len(curves), len(curves) // _SAMPLED + 1))
        bones = {path.partition('"]')[0].partition('["')[2] for path in paths if path.startswith("pose.bones[")}
        if 2 * sum(unescape_identifier(name) in armature.data.bones for name in bones) > len(bones):
            return True
    return False


def assigned(context: Context) -> Action | None:
    """The action that the selected character plays."""
    armature = selection.character(context)
    return armature.animation_data.action if armature and armature.animation_data else None


def active(context: Context) -> Action | None:
    """The same if it is a take."""
    action = assigned(context)
    return action if action and TAKE_KEY in action else None


def active_index(context: Context) -> int:
    action = assigned(context)
    return list(bpy.data.actions).index(action) if action else -1


def activate_index(context: Context, index: int) -> None:
    armature = selection.character(context)
    if armature and not armature.library and 0 <= index < len(bpy.data.actions):
        assign(armature, bpy.data.actions[index])


def assign(armature: Object, action: Action | None) -> None:
    """The action that makes way is kept in the file. What a take keyed, and the next action does not, is put back."""
    from ..actions import faces
    from ..actions.writer import bind_slot

    animation = make_way(armature)
    switching.own(armature)
    animation.action = action
    if action:
        bind_slot(animation)
        faces.attach(armature)
    switching.settle(armature)
    armature.update_tag()


def delete(armature: Object, action: Action) -> None:
    """The character goes on with a neighbour that nothing else uses, or with what it had before its first take."""
    from ..actions import faces, holds

    if action.users - action.use_fake_user > 1:
        raise KinemimeError(f'"{action.name}" is also used in the NLA or by another object. Remove it there first.')
    takes = [each for each in bpy.data.actions if each == action or (fits(each, armature) and _is_free(each))]
    place = takes.index(action)
    takes.remove(action)
    animation, before = armature.animation_data, original_state.stored(action, armature.name)
    if animation and animation.action == action:
        assign(armature, takes[min(place, len(takes) - 1)] if takes else before.action)
        if not takes:
            animation.action_blend_type, animation.action_influence = before.blending
    for edit in edits_of(action):  # Or they would pass for edits of the next take with this name.
        edit[SOURCE_KEY] = action.get(SOURCE_KEY, "")
    bpy.data.actions.remove(action)
    holds.release(armature)
    faces.release(armature)


def edits_of(action: Action) -> list[Action]:
    return [each for each in bpy.data.actions if each.get(SOURCE_KEY) == action.name and not each.library]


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


def hold_pose_before(armature: Object, strip: NlaStrip) -> None:
    """Keep the user's own strips as they play until this one begins.

    The NLA resets a channel where no strip keys it, so an unkeyed pose or switch would be lost in front of the take.
    """
    from ..actions.writer import still

    others = [each for each in playing(armature) if each.action != strip.action]
    if all(map(original_state.is_take, others)):
        return
    values = switching.own(armature).values
    channels = original_state.channels([Played.by(strip)]) - original_state.keyed(others)
    lost = {
        (path, index): values[path][index]
        for path, index in sorted(channels)
        if path in values and values[path][index] != _default(armature, path)
    }
    if lost:
        track = next(track for track in armature.animation_data.nla_tracks if strip in track.strips[:])
        pose = still("Unkeyed Pose", lost)
        held = track.strips.new(pose.name, int(strip.frame_start) - 1, pose)
        if HAS_SLOTS:
            held.action_slot = pose.slots[0]
        held.extrapolation = "HOLD"


def _default(armature: Object, path: str) -> float | None:
    """Of a custom property. Other values are only kept if they are not at rest."""
    for bone in armature.pose.bones if path.endswith("]") else ():
        if path.startswith(start := bone.path_from_id() + '["'):
            return bone.id_properties_ui(unescape_identifier(path[len(start) : -2])).as_dict().get("default")
    return None
