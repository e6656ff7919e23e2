"""What makes an action a take, and how an armature holds one on every version of Blender. It needs no numpy."""

from typing import Any

import bpy
from bpy.types import Action, AnimData, Object

TAKE_KEY = "kinemime_take"
HAS_SLOTS = bpy.app.version >= (4, 4)


def channel_bags(action: Action) -> list[Any]:
    """What holds the action's F-curves and groups: a bag for each slot, or before Blender 4.4 the action itself."""
    if not HAS_SLOTS:
        return [action]
    return [bag for layer in action.layers for strip in layer.strips for bag in strip.channelbags]


def make_way(armature: Object) -> AnimData:
    """Get the armature ready for another action. The one that it plays is kept in the file."""
    animation = armature.animation_data or armature.animation_data_create()
    if animation.use_tweak_mode:
        animation.use_tweak_mode = False
    if animation.action and not animation.action.library:
        animation.action.use_fake_user = True
    return animation
