"""What becomes of a finished take: few keys for an animator, or a file for a game."""

from typing import Any

import bpy
from bpy.types import Action, Context, Panel, UILayout, UIList

from ..scene.export import game_export
from ..scene.takes import take_list
from . import widgets


class KINEMIME_PT_reduce(widgets.SubPanel, Panel):
    bl_label = "Editable Keys"

    def draw(self, context: Context) -> None:
        layout = widgets.as_form(self.layout)
        layout.prop(context.scene.kinemime_delivery, "reduce")
        layout.operator("kinemime.reduce", icon="IPO_BEZIER")


class KINEMIME_UL_exports(UIList):
    def draw_item(
        self, context: Context, layout: UILayout, data: Any, item: Action, icon: int, owner: Any, name: str
    ) -> None:
        layout.prop(item, game_export.TICK, text="")
        layout.prop(item, "name", text="", emboss=False, icon="FILE_REFRESH" if item.use_cyclic else "ACTION")

    def filter_items(self, context: Context, data: Any, name: str) -> tuple[list[int], list[int]]:
        armature, wanted = take_list.character(context), self.filter_name.lower()
        shown = (
            armature and wanted in each.name.lower() and game_export.plays(armature, each) for each in data.actions
        )
        return [self.bitflag_filter_item if each else 0 for each in shown], []


class KINEMIME_PT_game(widgets.SubPanel, Panel):
    bl_label = "Game Export"

    def draw(self, context: Context) -> None:
        layout, options, armature = self.layout, context.scene.kinemime_delivery, take_list.character(context)
        if armature is None:
            widgets.paragraph(layout, context, "Select a character to export.", "INFO")
            return
        layout.row().prop(options, "engine", expand=True)
        layout.template_list("KINEMIME_UL_exports", "", bpy.data, "actions", options, "row", rows=3)
        layout.prop(options, "in_place")
        count = len(game_export.ticked(armature))
        text = f"Export {count} Ticked" if count else "Export Active Take"
        layout.operator("kinemime.export_game", text=text, icon="EXPORT")


CLASSES = (KINEMIME_PT_reduce, KINEMIME_UL_exports, KINEMIME_PT_game)
