"""The buttons that edit the selected character's action. Each makes a new take, and leaves the old one in the list."""

import math
from typing import Any, ClassVar

from bpy.props import EnumProperty
from bpy.types import Context, Operator

from ..errors import KinemimeError
from ..options import CONVERT, STAGING
from ..scene.properties.from_options import with_options
from ..scene.properties.settings import ROOT_MOTION_ITEMS
from ..scene.rigs import selection
from .base import ONCE, NeedsArmature, conclude, given, show


def chosen(thing: Any, wanted: str) -> Any:
    if not thing:
        raise KinemimeError(f"Choose {wanted} first.")
    return thing


class _Edits(NeedsArmature):
    """A mixin. Arguments are the flags of `kinemime convert`. With none, the panel's settings are used."""

    bl_options = {"UNDO"}
    staging_steps: ClassVar[tuple[str, ...]] = ()  # See `EditAction`.

    def from_panel(self, options: Any) -> dict[str, Any]:
        raise NotImplementedError

    def arguments(self, options: Any) -> dict[str, Any]:
        return given(self) or self.from_panel(options)

    def act(self, context: Context) -> None:
        from ..workflows.edit import EditAction
        from ..workflows.to_character import ToCharacter

        options = context.scene.kinemime_editing
        result = EditAction(
            self.arguments(options), ToCharacter(selection.character(context)), self.staging_steps
        ).complete()
        options.format_version = 1  # A default is not saved until it is set.
        show(context, result.made)
        conclude(self, f'Added "{result.made[0].name}".', result.warnings, "polish")


class KINEMIME_OT_mirror(_Edits, Operator):
    """Swap left and right, in a copy of the action"""

    bl_idname = "kinemime.mirror"
    bl_label = "Mirror"

    def from_panel(self, options: Any) -> dict[str, Any]:
        return {"mirror": True}


@with_options(CONVERT, "range")
class KINEMIME_OT_trim(_Edits, Operator):
    """Keep only the frames of the range, in a copy of the action"""

    bl_idname = "kinemime.trim"
    bl_label = "Trim to Range"

    def from_panel(self, options: Any) -> dict[str, Any]:
        return {"range": (options.first, options.last)}


@with_options(CONVERT, "speed")
class KINEMIME_OT_retime(_Edits, Operator):
    """Play faster or slower, in a copy of the action"""

    bl_idname = "kinemime.retime"
    bl_label = "Retime"

    def from_panel(self, options: Any) -> dict[str, Any]:
        return {"speed": options.speed}


@with_options(CONVERT, "append")
class KINEMIME_OT_append(_Edits, Operator):
    """Play another action after this one, with place, heading and stride matched, in a copy of this one"""

    bl_idname = "kinemime.append"
    bl_label = "Append"

    def from_panel(self, options: Any) -> dict[str, Any]:
        return {"append": chosen(options.appended, "the action to play next")}


@with_options(CONVERT, "turn", "turn_range")
class KINEMIME_OT_turn(_Edits, Operator):
    """Make the character turn by exactly this angle, with steps, in a copy of the action"""

    bl_idname = "kinemime.turn"
    bl_label = "Turn"

    def from_panel(self, options: Any) -> dict[str, Any]:
        return {"turn": round(math.degrees(options.turn_angle), 3), "turn_range": options.span()}


class KINEMIME_OT_set_travel(_Edits, Operator):
    """Take the travel out, put it back, or hand it to the root bone, in a copy of the action"""

    bl_idname = "kinemime.set_travel"
    bl_label = "Set Travel"

    travel: EnumProperty(name="Travel", description="What carries the travel", items=ROOT_MOTION_ITEMS, options=ONCE)

    def from_panel(self, options: Any) -> dict[str, Any]:
        return {"travel": options.id_data.kinemime.root_motion}


@with_options(CONVERT, "range", "loop_speed", "direction")
class KINEMIME_OT_make_loop(_Edits, Operator):
    """Make a new take of the stretch of this action that repeats best, with this speed and direction if they are on"""

    bl_idname = "kinemime.make_loop"
    bl_label = "Loop This Take"

    def arguments(self, options: Any) -> dict[str, Any]:
        return super().arguments(options) | {"loop": True}

    def from_panel(self, options: Any) -> dict[str, Any]:
        return dict(zip(("loop_speed", "direction"), options.gait(), strict=True)) if options.use_gait else {}


@with_options(CONVERT, "layer", "parts", "layer_range")
class KINEMIME_OT_layer(_Edits, Operator):
    """Play another action on the chosen parts, in a copy of this one"""

    bl_idname = "kinemime.layer"
    bl_label = "Layer onto Parts"

    def from_panel(self, options: Any) -> dict[str, Any]:
        layer, parts = chosen(options.layer, "the action to play"), chosen(options.marked_parts(), "a part of the body")
        return {"layer": layer, "parts": parts, "layer_range": options.span()}


@with_options(CONVERT, "stance", "stance_frame")
class KINEMIME_OT_apply_stance(_Edits, Operator):
    """Begin and end at rest in the stance, in a copy of the action"""

    bl_idname = "kinemime.apply_stance"
    bl_label = "Apply to This Take"

    def from_panel(self, options: Any) -> dict[str, Any]:
        return stance_of(options)


def stance_of(options: Any) -> dict[str, Any]:
    return {"stance": chosen(options.stance, "the action that shows the stance"), "stance_frame": options.stance_frame}


@with_options(CONVERT, "hands", "left_hand", "right_hand", "hands_range")
class KINEMIME_OT_shape_hands(_Edits, Operator):
    """Give the fingers this shape, in a copy of the action"""

    bl_idname = "kinemime.shape_hands"
    bl_label = "Shape Hands"

    def from_panel(self, options: Any) -> dict[str, Any]:
        shape = chosen(options.shape_action, "the action") if options.shape == "action" else options.shape
        span = None if shape == "none" else options.span()
        return {"hands" if options.hand == "both" else f"{options.hand}_hand": shape, "hands_range": span}


@with_options(STAGING)
class KINEMIME_OT_fit_to_scene(_Edits, Operator):
    """Put the character on the ground and on the seat, in a copy of the action"""

    bl_idname = "kinemime.fit_to_scene"
    bl_label = "Fit to Scene"

    def from_panel(self, options: Any) -> dict[str, Any]:
        ground = options.id_data.kinemime.ground
        chosen(ground or options.seat, "the ground or a seat")
        return {"ground": ground, "seat": options.seat, "seat_range": options.span() if options.seat else None}


@with_options(STAGING, "ground")
class KINEMIME_OT_lock_feet(_Edits, Operator):
    """Plant the feet again after your own edits, on the ground if one is chosen, in a copy of the action"""

    bl_idname = "kinemime.lock_feet"
    bl_label = "Lock Feet"

    def arguments(self, options: Any) -> dict[str, Any]:
        return super().arguments(options) | {"lock_feet": True}

    def from_panel(self, options: Any) -> dict[str, Any]:
        return {"ground": options.id_data.kinemime.ground}


@with_options(STAGING)
class KINEMIME_OT_look_and_reach(_Edits, Operator):
    """Look at the target, pick it up or take its hand, in a copy of the action"""

    bl_idname = "kinemime.look_and_reach"
    bl_label = "Add to This Take"

    def from_panel(self, options: Any) -> dict[str, Any]:
        act, hand = options.act, f"{options.act}_hand"
        asked = {act: chosen(options.act_target, "the target"), f"{act}_range": options.span()}
        return asked | ({hand: options.act_hand} if hand in STAGING and options.act_hand != "auto" else {})


class KINEMIME_OT_clear_arms(_Edits, Operator):
    """Move the arms out of the trunk, the head and the legs, in a copy of the action"""

    bl_idname = "kinemime.clear_arms"
    bl_label = "Move Arms Out"
    staging_steps = ("collisions",)

    def from_panel(self, options: Any) -> dict[str, Any]:
        return {}


@with_options(CONVERT, "pin_left", "pin_right", "pin_range", "keep_offset")
class KINEMIME_OT_pin_hand(_Edits, Operator):
    """Hold the hand on its target, in a copy of the action"""

    bl_idname = "kinemime.pin_hand"
    bl_label = "Pin Hand"

    def from_panel(self, options: Any) -> dict[str, Any]:
        target = chosen(options.target_object, "the object") if options.target == "object" else options.target
        return {f"pin_{options.pinned}": target, "pin_range": options.span(), "keep_offset": options.keep_offset}
