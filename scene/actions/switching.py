"""Gives a character its own values back when a take stops playing, wherever the action or the NLA was changed.

Keys for those values in the user's actions would do it too, but would pin every unkeyed control, and turn an action
for one arm into one for the whole body. So Blender's handlers watch what each armature plays.
"""

import threading
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import AnimData, Object

from ..rigs import borrowed
from . import original_state, shape_drivers
from .original_state import PLAIN, Channels, OriginalState
from .slots import Played, playing

_UNDO_STEPS = 256  # The most that Blender keeps.
_Signature = tuple[int, tuple[tuple[int, int], ...]]


@dataclass(frozen=True)
class _Seen:
    """It keeps nothing of Blender's, which undo would invalidate."""

    signature: _Signature  # The session number of the assigned action, and those of the playing takes with their slots.
    held: Channels
    own: OriginalState  # Without its action.
    own_action: int


@dataclass(frozen=True)
class _Mended:
    """The undo step of a change is made before any handler runs, so it holds what the take left."""

    armature: int
    signature: _Signature
    left: dict[str, tuple[float, ...]]
    before: _Seen


_seen: dict[int, _Seen] = {}  # By the armature's session number.
_mended: deque[_Mended] = deque(maxlen=_UNDO_STEPS)


def own(armature: Object) -> OriginalState:
    """What the character has of its own. Call it before changing what the armature plays, and `settle` after."""
    borrowed.give_back(armature)
    if _before_update not in bpy.app.handlers.depsgraph_update_pre:  # Anything may have happened since it was seen.
        _seen.pop(armature.session_uid, None)
    settle(armature)
    return _own(armature, _seen[armature.session_uid])


def settle(armature: Object, evaluated: Object | None = None) -> None:
    """Catch up with a change of action or NLA. A value that has been set since it was `evaluated` stays."""
    seen, signature = _seen.get(armature.session_uid), _signature(armature)
    if borrowed.is_out(armature) and not (seen and seen.signature == signature):  # A live pose is not its own.
        borrowed.give_back(armature)
        evaluated = None
    if seen is None:
        note(armature, original_state.of(armature) if signature[1] else OriginalState())
    if seen is None or seen.signature == signature:
        return
    if not (seen.signature[1] or signature[1]):
        note(armature, OriginalState())
        return
    held, mine, now = _held(seen), _own(armature, seen), playing(armature)
    freed = held - original_state.keyed(now)
    left = original_state.shown(armature, {path for path, _ in freed})
    if evaluated:
        by_hand = {path for path, value in original_state.shown(evaluated, left).items() if value != left[path]}
        freed = {channel for channel in freed if channel[0] not in by_hand}
        mine = replace(mine, values=mine.values | {path: list(left[path]) for path in by_hand})
    if freed:
        original_state.restore(armature, mine, freed)
        _mended.append(_Mended(armature.session_uid, signature, left, seen))
    if animation := armature.animation_data:
        mine = _blended(animation, seen, mine)
    for take in filter(original_state.is_take, now):
        if _name(take) not in seen.signature[1] and not take.action.library:
            original_state.store(take.action, mine)
    note(armature, mine)


def _blended(animation: AnimData, seen: _Seen, mine: OriginalState) -> OriginalState:
    """An own action that is a layer over the NLA is one again, and a take that follows it plays in full."""
    action, blending = animation.action, (animation.action_blend_type, animation.action_influence)
    if not action or animation.use_tweak_mode or action.session_uid == seen.signature[0]:
        return mine
    if not original_state.is_take(Played(action)):
        if action == mine.action and blending == PLAIN:
            animation.action_blend_type, animation.action_influence = blending = mine.blending
        return replace(mine, action=action, blending=blending)
    if mine.action and mine.action.session_uid == seen.signature[0]:
        animation.action_blend_type, animation.action_influence = PLAIN
        return replace(mine, blending=blending if blending != PLAIN else mine.blending)
    return mine


def _own(armature: Object, seen: _Seen) -> OriginalState:
    action = next((each for each in bpy.data.actions if each.session_uid == seen.own_action), None)
    values = original_state.uncovered(dict(original_state.pose_values(armature)), seen.own, _held(seen))
    animation, blending = armature.animation_data, seen.own.blending
    if action and animation and animation.action == action and action.session_uid == seen.signature[0]:
        blending = animation.action_blend_type, animation.action_influence
    return OriginalState(armature.name, action, blending, values)


def _held(seen: _Seen) -> Channels:
    """Takes are edited while they play, so their channels are read anew unless one has been deleted."""
    actions = {each.session_uid: each for each in bpy.data.actions}
    takes = [Played(actions[number], slot) for number, slot in seen.signature[1] if number in actions]
    return original_state.channels(takes) | (seen.held if len(takes) < len(seen.signature[1]) else set())


def _name(take: Played) -> tuple[int, int]:
    return take.action.session_uid, take.slot


def _signature(armature: Object) -> _Signature:
    action = armature.animation_data and armature.animation_data.action
    return action.session_uid if action else 0, tuple(map(_name, filter(original_state.is_take, playing(armature))))


def note(armature: Object, mine: OriginalState) -> None:
    """Take what the armature plays now as settled, over these values of its own."""
    animation, signature = armature.animation_data, _signature(armature)
    if animation and animation.action and not original_state.is_take(Played(animation.action)):
        blending = animation.action_blend_type, animation.action_influence
        mine = replace(mine, action=animation.action, blending=blending)
    held = original_state.channels(filter(original_state.is_take, playing(armature)))
    number = mine.action.session_uid if mine.action else 0
    _seen[armature.session_uid] = _Seen(signature, held, replace(mine, action=None), number)


def _armatures() -> list[Object]:
    return [item for item in bpy.data.objects if item.type == "ARMATURE" and item.pose and not item.library]


@persistent
def _before_update(*_: object) -> None:
    if threading.current_thread() is not threading.main_thread():  # A render's.
        return
    shape_drivers.catch_up()
    for armature in _armatures():
        seen = _seen.get(armature.session_uid)
        if not seen or seen.signature != _signature(armature):
            layer = bpy.context.view_layer
            is_shown = seen and layer and layer.depsgraph and armature.visible_get()
            settle(armature, armature.evaluated_get(layer.depsgraph) if is_shown else None)


@persistent
def _after_undo(*_: object) -> None:
    _seen.clear()
    for armature in _armatures():
        signature = _signature(armature)
        for each in reversed(_mended):
            is_that_step = (each.armature, each.signature) == (armature.session_uid, signature)
            if is_that_step and original_state.shown(armature, each.left) == each.left:
                _seen[each.armature] = each.before
                break
        settle(armature)


@persistent
def _after_loading(*_: object) -> None:
    _mended.clear()
    _after_undo()


def _handlers() -> list[tuple[Any, Any]]:
    handlers = bpy.app.handlers
    return [
        *((each, _before_update) for each in (handlers.depsgraph_update_pre, handlers.frame_change_pre)),
        *((each, _after_undo) for each in (handlers.undo_post, handlers.redo_post)),
        (handlers.save_pre, _before_update),
        (handlers.load_post, _after_loading),
    ]


def register() -> None:
    for handlers, handler in _handlers():
        handlers.append(handler)
    _seen.clear()
    bpy.app.timers.register(_before_update, persistent=True)  # Dropped by a load, it would hang bpy at exit.
    if isinstance(bpy.data, bpy.types.BlendData):  # Blender hides the open file while it enables an extension.
        _before_update()


def unregister() -> None:
    with suppress(ValueError):
        bpy.app.timers.unregister(_before_update)
    for handlers, handler in _handlers():
        handlers.remove(handler)
