"""What several panels draw alike."""

import textwrap

import bpy
from bpy.types import Context, UILayout

from ..models.catalogue import Model, size_text
from ..scene.properties import settings, status
from ..scene.rigs import selection

_ICONS = {"INFO": "CHECKMARK", "WARNING": "ERROR", "ERROR": "CANCEL"}


class SidebarPanel:
    bl_space_type = "VIEW_3D"
    bl_region_type = "UI"
    bl_category = "Kinemime"


class ClosedPanel(SidebarPanel):
    bl_options = {"DEFAULT_CLOSED"}


def as_form(layout: UILayout) -> UILayout:
    layout.use_property_split, layout.use_property_decorate = True, False
    return layout


def large(layout: UILayout) -> UILayout:
    """For a panel's main button."""
    column = layout.column()
    column.scale_y = 1.5
    return column


def ticks(layout: UILayout) -> UILayout:
    """For check boxes, whose labels need the whole width."""
    column = layout.column()
    column.use_property_split = False
    return column


def paragraph(layout: UILayout, context: Context, text: str, icon: str = "NONE") -> None:
    """A label does not wrap, so break the text to the region's width."""
    pixels = context.region.width / (context.preferences.system.ui_scale or 1) if context.region else 280
    column = layout.column(align=True)
    column.scale_y = 0.8
    for number, line in enumerate(textwrap.wrap(text, max(int((pixels - (55 if icon == "NONE" else 80)) / 6), 12))):
        column.label(text=line, icon=icon if number == 0 or icon == "NONE" else "BLANK1", translate=False)


def note(layout: UILayout, context: Context, text: str) -> None:
    """A dimmed paragraph."""
    column = layout.column()
    column.active = False
    paragraph(column, context, text)


def has_character(layout: UILayout, context: Context) -> bool:
    """Say so if there is none."""
    if selection.character(context) is None:
        paragraph(layout, context, "Choose a character at the top.", "INFO")
    return selection.character(context) is not None


def ground_field(layout: UILayout, context: Context) -> None:
    layout.prop(context.scene.kinemime, "ground", icon="MESH_GRID", placeholder="None")


def ground_reminder(layout: UILayout, context: Context) -> None:
    """The ground shapes every new take, and its field may be in a closed panel."""
    if ground := context.scene.kinemime.ground:
        paragraph(layout, context, f"Ground: {ground}", "MESH_GRID")


def part_buttons(layout: UILayout, context: Context) -> None:
    """The trunk in a row, then left beside right."""
    column, options = ticks(layout).column(align=True), context.scene.kinemime_editing
    for parts in (
        ("head", "spine", "hips"),
        *((f"left_{part}", f"right_{part}") for part in ("arm", "fingers", "leg")),
    ):
        row = column.row(align=True)
        for part in parts:
            row.prop_enum(options, "parts", part)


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


def download(layout: UILayout, title: str, *models: Model) -> None:
    text = f"{title} ({size_text(sum(model.size for model in models))})"
    layout.operator("kinemime.model_download", text=text, icon="IMPORT").model = " ".join(each.name for each in models)


def offer(layout: UILayout, context: Context, *models: Model) -> None:
    """The full model, while the small one is in use. Offline it opens the preferences, which say how to go online."""
    if progress(layout, "models"):
        return
    if bpy.app.online_access:
        download(layout, "Get the Full Model", *(each for each in models if each.name not in status.shelf.installed))
    else:
        layout.operator("preferences.addon_show", text="Get the Full Model", icon="IMPORT").module = settings.ADDON
    messages(layout, context, "models")


def offline(layout: UILayout, context: Context) -> None:
    """Say why Download is grey, if it is."""
    if bpy.app.online_access:
        return
    if bpy.app.online_access_override:
        paragraph(layout, context, "Blender was started with --offline-mode. To download, start it without.", "ERROR")
        return
    paragraph(layout, context, "Blender is offline. To download, allow online access.", "ERROR")
    ticks(layout).prop(context.preferences.system, "use_online_access", text="Allow Online Access")


def messages(layout: UILayout, context: Context, board: status.Board) -> None:
    for level, text in status.messages[board]:
        column = layout.column()
        column.alert = level == "ERROR"
        paragraph(column, context, text, _ICONS[level])
