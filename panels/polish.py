"""The Polish panel: edits of the action that the character plays. Each makes a new take."""

from typing import ClassVar

from bpy.props import EnumProperty
from bpy.types import Context, Panel, UILayout, WindowManager

from ..scene.properties import settings
from .widgets import ClosedPanel, as_form, ground_field, has_character, messages, note, part_buttons, progress, ticks

_TABS = [
    ("time", "Time", "Trim, retime, append, turn, retake, continue, or reduce the keys"),
    ("scene", "Scene", "Ground, seats, props, looks and handshakes"),
    ("body", "Body", "Hands, body parts and the stance"),
]


class _InTab(ClosedPanel):
    """Blender does not indent a third level of panels, so tabs group them."""

    bl_parent_id = "KINEMIME_PT_polish"
    tab: ClassVar[str]

    @classmethod
    def poll(cls, context: Context) -> bool:
        return bool(context.window_manager.kinemime_polish_tab == cls.tab)


def _range(layout: UILayout, context: Context) -> None:
    options = context.scene.kinemime_editing
    ticks(layout).prop(options, "use_range")
    if options.use_range:
        _frames(layout, context)


def _frames(layout: UILayout, context: Context) -> None:
    column = layout.column(align=True)
    column.prop(context.scene.kinemime_editing, "first")
    column.prop(context.scene.kinemime_editing, "last")


def _action(layout: UILayout, context: Context, name: str) -> None:
    """Wider than a form's field, since the names of takes begin alike."""
    options, split = context.scene.kinemime_editing, ticks(layout).split(factor=0.2)
    split.label(text=options.bl_rna.properties[name].name)
    split.prop(options, name, text="")


class KINEMIME_PT_polish(ClosedPanel, Panel):
    bl_label = "Polish"
    bl_description = "Edit the action that the character plays. Each edit makes a new take, and keeps the old one"

    def draw(self, context: Context) -> None:
        has_character(self.layout, context)
        column = self.layout.column(align=True)
        row = column.split(factor=0.44, align=True)
        row.operator("kinemime.mirror", icon="MOD_MIRROR")
        row.operator("kinemime.make_loop", icon="FILE_REFRESH")
        row = column.split(factor=0.44, align=True)
        row.operator("kinemime.lock_feet", icon="LOCKED")
        row.operator("kinemime.clear_arms", icon="MOD_PHYSICS")
        messages(self.layout, context, "polish")
        self.layout.row().prop(context.window_manager, "kinemime_polish_tab", expand=True)


class KINEMIME_PT_timing(_InTab, Panel):
    bl_label = "Trim and Retime"
    bl_description = "Keep only some frames, or play faster or slower"
    tab = "time"

    def draw(self, context: Context) -> None:
        layout = as_form(self.layout)
        _frames(layout, context)
        layout.operator("kinemime.trim", icon="PREVIEW_RANGE")
        layout.separator()
        layout.prop(context.scene.kinemime_editing, "speed")
        layout.operator("kinemime.retime", icon="TIME")


class KINEMIME_PT_append_and_turn(_InTab, Panel):
    bl_label = "Append and Turn"
    bl_description = "Play another action after this one, or turn by an exact angle"
    tab = "time"

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        _action(layout, context, "appended")
        layout.operator("kinemime.append", icon="SEQ_SEQUENCER")
        layout.separator()
        layout.prop(options, "turn_angle")
        _range(layout, context)
        layout.operator("kinemime.turn", icon="DRIVER_ROTATIONAL_DIFFERENCE")


class KINEMIME_PT_retake(_InTab, Panel):
    bl_label = "Retake or Continue"
    bl_description = "Generate some frames again, or add to the end"
    tab = "time"

    def draw(self, context: Context) -> None:
        layout, directing = as_form(self.layout), context.scene.kinemime_directing
        column = layout.column(align=True)
        column.prop(directing, "retake_first")
        column.prop(directing, "retake_last")
        if not progress(layout, "motion"):
            layout.operator("kinemime.retake", icon="FILE_REFRESH")
            layout.operator("kinemime.continue_take", icon="FORWARD")
        source = "sequence" if settings.uses_sequence(context.scene) else "prompt"
        note(layout, context, f"Both follow the {source} under Generate. With none, a retake fills the gap by itself.")


class KINEMIME_PT_ground_and_seat(_InTab, Panel):
    bl_label = "Ground and Seat"
    bl_description = "Fit the action to what the character walks on and sits on"
    tab = "scene"

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        ground_field(layout, context)
        layout.prop(options, "seat")
        if options.seat:
            _range(layout, context)
        layout.operator("kinemime.fit_to_scene", icon="SNAP_ON")


class KINEMIME_PT_look_and_reach(_InTab, Panel):
    bl_label = "Look and Reach"
    bl_description = "Have the character look at something, pick it up, or shake hands"
    tab = "scene"

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        layout.prop(options, "act")
        layout.prop(options, "act_target")
        if options.act != "look_at":
            layout.prop(options, "act_hand")
        _range(layout, context)
        layout.operator("kinemime.look_and_reach", icon="HIDE_OFF" if options.act == "look_at" else "VIEW_PAN")


class KINEMIME_PT_hands(_InTab, Panel):
    bl_label = "Hands"
    bl_description = "Shape the fingers, and pin a hand"
    tab = "body"

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        _range(layout, context)
        box = layout.box()
        ticks(box).row().prop(options, "hand", expand=True)
        box.prop(options, "shape")
        if options.shape == "action":
            box.prop(options, "shape_action")
        box.operator("kinemime.shape_hands", icon="VIEW_PAN")
        box = layout.box()
        ticks(box).row().prop(options, "pinned", expand=True)
        box.prop(options, "target")
        if options.target == "object":
            box.prop(options, "target_object")
            box.prop(options, "keep_offset")
        box.operator("kinemime.pin_hand", icon="PINNED")


class KINEMIME_PT_parts(_InTab, Panel):
    bl_label = "Body Parts"
    bl_description = "Change only some parts of the body"
    tab = "body"

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        part_buttons(layout, context)
        ticks(layout).prop(options, "use_parts", text="Generate Only These Parts")
        layout.separator()
        _action(layout, context, "layer")
        _range(layout, context)
        layout.operator("kinemime.layer", icon="NLA")


class KINEMIME_PT_stance(_InTab, Panel):
    bl_label = "Stance"
    bl_description = "Begin and end in a pose that several takes share"
    tab = "body"

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        _action(layout, context, "stance")
        layout.prop(options, "stance_frame")
        ticks(layout).prop(options, "use_stance", text="Use in New Takes")
        layout.operator("kinemime.apply_stance", icon="POSE_HLT")


class KINEMIME_PT_reduce(_InTab, Panel):
    bl_label = "Editable Keys"
    bl_description = "Replace a key on every frame by a few that you can edit"
    tab = "time"

    def draw(self, context: Context) -> None:
        layout = as_form(self.layout)
        layout.prop(context.scene.kinemime_delivery, "reduce")
        layout.operator("kinemime.reduce", icon="IPO_BEZIER")


def register() -> None:
    WindowManager.kinemime_polish_tab = EnumProperty(name="Edits", description="Which edits show below", items=_TABS)


def unregister() -> None:
    del WindowManager.kinemime_polish_tab
