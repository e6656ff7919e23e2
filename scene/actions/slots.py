"""What makes an action a take, and how an armature holds one on every version of Blender. It needs no numpy."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import bpy
from bpy.types import Action, AnimData, FCurve, NlaStrip, Object

TAKE_KEY = "kinemime_take"
SETTINGS_KEY = "kinemime_shot"  # On a generated take: its `TakeSettings`.
SOURCE_KEY = "kinemime_source"  # On an edit or a retake: the name of the action that it was made from.
HAS_SLOTS = bpy.app.version >= (4, 4)


def channel_bags(action: Action) -> list[Any]:
    """What holds the action's F-curves and groups: a bag for each slot, or before Blender 4.4 the action itself."""
    if not HAS_SLOTS:
        return [action]
    return [bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags]


class Played(NamedTuple):
    action: Action
    slot: int = 0  # Its handle.

    @classmethod
    def by(cls, holder: AnimData | NlaStrip) -> "Played":
        return cls(holder.action, holder.action_slot_handle if HAS_SLOTS else 0)

    def curves(self) -> list[FCurve]:
        bags = (bag for bag in channel_bags(self.action) if not HAS_SLOTS or bag.slot_handle == self.slot)
        return [curve for bag in bags for curve in bag.fcurves]


def playing(armature: Object) -> list[Played]:
    """The actions whose channels Blender sets, from the lowest up.

    It resets those of a muted strip, and of the assigned action while a track is starred, so these count.
    """
    if not (animation := armature.animation_data):
        return []
    tracks = list(animation.nla_tracks) if animation.use_nla else []
    starred = [track for track in tracks if track.is_solo]
    strips = (strip for track in starred or tracks if starred or not track.mute for strip in track.strips)
    return [*_in_strips(strips), *([Played.by(animation)] if animation.action else [])]


def _in_strips(strips: Iterable[NlaStrip]) -> Iterator[Played]:
    for strip in strips:
        yield from [Played.by(strip)] if strip.action else _in_strips(strip.strips)


def make_way(armature: Object) -> AnimData:
    """Get the armature ready for another action. The one that it plays is kept in the file."""
    animation = armature.animation_data or armature.animation_data_create()
    if animation.use_tweak_mode:
        animation.use_tweak_mode = False
    if animation.action and not animation.action.library:
        animation.action.use_fake_user = True
    return animation
