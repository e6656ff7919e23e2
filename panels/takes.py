"""The Takes panel: the character's takes with their edits, and the user's own actions."""

from typing import Any

import bpy
from bpy.props import StringProperty
from bpy.types import Action, Context, Panel, UILayout, UIList

from ..models.catalogue import MODELS
from ..scene.actions.slots import TAKE_KEY
from ..scene.rigs import selection
from ..scene.takes import outline, take_list, thumbnails
from . import widgets

_ROW = 2  # Lines. The whole list is stretched by this, or a row's highlight would cover only its first line.
_rows: dict[str, outline.ListRow] = {}  # Blender filters a list just before it draws the rows.


class KINEMIME_UL_takes(UIList):
    def draw_item(
        self, context: Context, layout: UILayout, data: Any, item: Action, icon: int, owner: Any, name: str
    ) -> None:
        shown, row = _rows[item.name_full], layout.row(align=True)
        if shown.is_edit:
            row.separator(factor=2.5)
        if preview := thumbnails.preview(selection.character(context), item):
            picture = row.row()
            picture.scale_y = 1 / _ROW
            picture.template_icon(preview.icon_id, scale=_ROW)
        else:
            row.label(icon="ACTION")
        column = row.column(align=True)
        column.scale_y = 1 / _ROW
        column.prop(item, "kinemime_title", text="", emboss=False)
        details = column.row()
        details.active = False
        details.label(text=shown.rest or _details(context, item), translate=False)

    def filter_items(self, context: Context, data: Any, name: str) -> tuple[list[int], list[int]]:
        armature, wanted = selection.character(context), self.filter_name.lower()
        _rows.clear()
        _rows.update(outline.rows(armature) if armature else {})
        shown = (action.name_full in _rows and wanted in action.name.lower() for action in data.actions)
        return [self.bitflag_filter_item if each else 0 for each in shown], outline.order(_rows)


def _details(context: Context, action: Action) -> str:
    (first, last), render = action.frame_range, context.scene.render
    length = f"{(last - first + 1) * render.fps_base / render.fps:.1f} s" if last > first else "Pose"
    return length + ", loop" * action.use_cyclic + ", your own" * (TAKE_KEY not in action)


class KINEMIME_PT_takes(widgets.SidebarPanel, Panel):
    bl_label = "Takes"

    def draw(self, context: Context) -> None:
        layout = self.layout
        if selection.character(context) is None:
            widgets.paragraph(layout, context, "A character's takes show here.")
            return
        options, column = context.scene.kinemime, layout.column()
        column.scale_y = _ROW
        column.template_list("KINEMIME_UL_takes", "", bpy.data, "actions", options, "take", rows=4, maxrows=4)
        row = layout.row()
        again = row.row(align=True)
        again.operator("kinemime.take_again")
        again.operator("kinemime.take_again", text="Same Seed").same_seed = True
        tools = row.row(align=True)
        tools.operator("kinemime.take_push", text="", icon="NLA_PUSHDOWN")
        tools.operator("kinemime.import_clip", text="", icon="IMPORT")
        tools.operator("kinemime.take_delete", text="", icon="TRASH")
        if take := take_list.active(context):
            _about(layout, context, take)


def _about(layout: UILayout, context: Context, take: Action) -> None:
    from ..scene.actions import writer

    origin = writer.origin(take)
    if origin.prompts and origin.seed is not None:
        widgets.note(layout, context, f"{' / '.join(origin.prompts) or 'No prompt'} (seed {origin.seed})")
    free = {model.licence.name for model in MODELS.values() if model.licence.commercial}
    if limiting := [name for name in origin.licence.split(", ") if name and name not in free]:
        widgets.paragraph(layout, context, f"Licence: {', '.join(limiting)}", "ERROR")


def _title(action: Action) -> str:
    return str(row.title if (row := _rows.get(action.name_full)) else action.name)


def _rename(action: Action, name: str) -> None:
    if name and name != _title(action):
        outline.rename(action, name)


def register() -> None:
    Action.kinemime_title = StringProperty(name="Name", description="Double-click to rename", get=_title, set=_rename)


def unregister() -> None:
    del Action.kinemime_title
