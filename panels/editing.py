"""The sub-panels that edit a take, and those for the gait and the stance of the next one."""

from bpy.types import Context, Panel, UILayout

from ..scene.properties.settings import ROOT_MOTION_ITEMS
from .widgets import SubPanel, as_form, paragraph


def part_buttons(layout: UILayout, context: Context) -> None:
    grid = layout.grid_flow(columns=3, even_columns=True, align=True)
    grid.use_property_split = False
    grid.prop(context.scene.kinemime_editing, "parts", expand=True)


def _range(layout: UILayout, context: Context) -> None:
    options = context.scene.kinemime_editing
    layout.prop(options, "use_range")
    if options.use_range:
        _frames(layout, context)


def _frames(layout: UILayout, context: Context) -> None:
    column = layout.column(align=True)
    column.prop(context.scene.kinemime_editing, "first")
    column.prop(context.scene.kinemime_editing, "last")


class KINEMIME_PT_gait(SubPanel, Panel):
    bl_parent_id = "KINEMIME_PT_loop"
    bl_label = "Speed and Direction"
    bl_description = "How fast and which way the loop travels"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.scene.kinemime_editing, "use_gait", text="")

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        layout.active = options.use_gait
        layout.prop(options, "loop_speed")
        layout.prop(options, "loop_direction")


class KINEMIME_PT_stance(SubPanel, Panel):
    bl_label = "Stance"
    bl_description = "Begin and end in a pose that several takes share"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.scene.kinemime_editing, "use_stance", text="")

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        layout.prop(options, "stance")
        layout.prop(options, "stance_frame")
        layout.operator("kinemime.apply_stance", icon="POSE_HLT")


class KINEMIME_PT_parts(SubPanel, Panel):
    bl_label = "Parts"
    bl_description = "Change only some parts of the body"

    def draw_header(self, context: Context) -> None:
        self.layout.prop(context.scene.kinemime_editing, "use_parts", text="")

    def draw(self, context: Context) -> None:
        layout = as_form(self.layout)
        part_buttons(layout, context)
        paragraph(
            layout, context, "While this is on, Generate and Retake change only these parts of her action.", "INFO"
        )
        layout.separator()
        layout.prop(context.scene.kinemime_editing, "layer")
        _range(layout, context)
        layout.operator("kinemime.layer", icon="NLA")


class KINEMIME_PT_hands(SubPanel, Panel):
    bl_label = "Hands"
    bl_description = "Shape the fingers, and pin a hand"

    def draw(self, context: Context) -> None:
        layout, options = as_form(self.layout), context.scene.kinemime_editing
        _range(layout, context)
        box = layout.box()
        box.row().prop(options, "hand", expand=True)
        box.prop(options, "shape")
        if options.shape == "action":
            box.prop(options, "shape_action")
        box.operator("kinemime.shape_hands", icon="VIEW_PAN")
        box = layout.box()
        box.row().prop(options, "pinned", expand=True)
        box.prop(options, "target")
        if options.target == "object":
            box.prop(options, "target_object")
            box.prop(options, "keep_offset")
        box.operator("kinemime.pin_hand", icon="PINNED")


class KINEMIME_PT_edit(SubPanel, Panel):
    bl_label = "Edit"
    bl_description = "Mirror, trim or retime the character's action, or change its travel"

    def draw(self, context: Context) -> None:
        layout = as_form(self.layout)
        layout.operator("kinemime.mirror", icon="MOD_MIRROR")
        layout.operator("kinemime.make_loop", icon="FILE_REFRESH")
        layout.separator()
        _frames(layout, context)
        layout.operator("kinemime.trim", icon="PREVIEW_RANGE")
        layout.separator()
        layout.prop(context.scene.kinemime_editing, "speed")
        layout.operator("kinemime.retime", icon="TIME")
        layout.label(text="Travel")
        row = layout.row(align=True)
        for travel, label, *_ in ROOT_MOTION_ITEMS:
            row.operator("kinemime.set_travel", text=label).travel = travel


CLASSES = (KINEMIME_PT_gait, KINEMIME_PT_stance, KINEMIME_PT_parts, KINEMIME_PT_hands, KINEMIME_PT_edit)
