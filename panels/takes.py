"""The list of the selected character's takes and own actions."""

from typing import Any

import bpy
from bpy.types import Action, Context, Panel, UILayout, UIList

from ..scene.actions.slots import TAKE_KEY
from ..scene.takes import take_list
from . import widgets


class KINEMIME_UL_takes(UIList):
    def draw_item(
        self, context: Context, layout: UILayout, data: Any, item: Action, icon: int, owner: Any, name: str
    ) -> None:
        layout.prop(item, "name", text="", emboss=False, icon="ACTION" if TAKE_KEY in item else "USER")

    def filter_items(self, context: Context, data: Any, name: str) -> tuple[list[int], list[int]]:
        armature, wanted = take_list.character(context), self.filter_name.lower()
        listed = take_list.listed(armature) if armature else set()
        shown = (action in listed and wanted in action.name.lower() for action in data.actions)
        return [self.bitflag_filter_item if each else 0 for each in shown], []


class KINEMIME_PT_takes(widgets.SubPanel, Panel):
    bl_label = "Takes"

    def draw(self, context: Context) -> None:
        from ..scene.actions import writer

        layout = self.layout
        if take_list.character(context) is None:
            widgets.paragraph(layout, context, "Select a character to see its takes.", "INFO")
            return
        row = layout.row()
        row.template_list("KINEMIME_UL_takes", "", bpy.data, "actions", context.scene.kinemime, "take", rows=4)
        tools = row.column(align=True)
        tools.operator("kinemime.take_delete", text="", icon="REMOVE")
        tools.separator()
        tools.operator("kinemime.take_push", text="", icon="NLA_PUSHDOWN")
        tools.operator("kinemime.import_clip", text="", icon="IMPORT")
        tools.operator("kinemime.export_clip", text="", icon="EXPORT")

        row = layout.row(align=True)
        row.operator("kinemime.take_again", icon="FILE_REFRESH")
        row.operator("kinemime.take_again", text="Same Seed").same_seed = True
        origin = writer.origin(take_list.active(context))
        if origin.model:
            box = layout.box()
            widgets.paragraph(box, context, " / ".join(origin.prompts) or "No prompt")
            widgets.paragraph(box, context, f"{origin.model}, seed {origin.seed}. {origin.licence}")


CLASSES = (KINEMIME_UL_takes, KINEMIME_PT_takes)
