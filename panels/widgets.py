"""What several panels draw alike."""

import textwrap

import bpy
from bpy.types import Context, UILayout

from ..scene.properties import status

_ICONS = {"INFO": "CHECKMARK", "WARNING": "ERROR", "ERROR": "CANCEL"}


class SidebarPanel:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Kinemime"


class SubPanel(SidebarPanel):
    bl_parent_id = "KINEMIME_PT_motion"
    bl_options = {"DEFAULT_CLOSED"}


def as_form(layout: UILayout) -> UILayout:
    layout.use_property_split, layout.use_property_decorate = True, False
    return layout


def paragraph(layout: UILayout, context: Context, text: str, icon: str = "NONE") -> None:
    """A label does not wrap, so break the text to the region's width."""
    pixels = context.region.width / (context.preferences.system.ui_scale or 1) if context.region else 280
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int((pixels - 75) / 6), 12))):
        column.label(text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False)


def progress(layout: UILayout, lane: status.Lane) -> bool:
    """Draw the lane's job with its Cancel button, if one runs."""
    if running := status.running.get(lane):
        row = layout.row(align=True)
        row.progress(factor=running.progress.fraction, text=running.text)
        row.operator("kinemime.cancel", text="", icon="X").lane = lane
    else:
        # Blender keeps a bar that the pointer rests on, and draws it in place of the next plain item. This has no size.
        layout.separator(factor=0)
    return running is not None


def offline(layout: UILayout, context: Context) -> None:
    """Say why Download is grey, if it is."""
    if bpy.app.online_access:
        return
    if bpy.app.online_access_override:
        paragraph(layout, context, "Blender was started with --offline-mode. To download, start it without.", "ERROR")
        return
    paragraph(layout, context, "Blender is offline. To download, allow online access.", "ERROR")
    column = layout.column()
    column.use_property_split = False
    column.prop(context.preferences.system, "use_online_access", text="Allow Online Access")


def messages(layout: UILayout, context: Context, board: status.Board) -> None:
    for level, text in status.messages[board]:
        column = layout.column()
        column.alert = level == "ERROR"
        paragraph(column, context, text, _ICONS[level])
