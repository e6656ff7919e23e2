"""The Export panel: takes for a game engine, or one as a clip file."""

from typing import Any

import bpy
from bpy.types import Action, Context, Panel, UILayout, UIList

from ..scene.export import game_export
from ..scene.rigs import selection
from ..scene.takes import outline
from . import widgets

_titles: dict[str, str] = {}  # Blender filters a list just before it draws the rows.


class KINEMIME_UL_exports(UIList):
    def draw_item(
        self, context: Context, layout: UILayout, data: Any, item: Action, icon: int, owner: Any, name: str
    ) -> None:
        layout.prop(item, game_export.TICK, text="")
        layout.label(text=_titles.get(item.name_full, item.name), translate=False)

    def filter_items(self, context: Context, data: Any, name: str) -> tuple[list[int], list[int]]:
        armature, wanted = selection.character(context), self.filter_name.lower()
        rows = outline.rows(armature) if armature else {}
        _titles.clear()
        _titles.update({name: "    " * row.is_edit + row.title for name, row in rows.items()})
        shown = (
            armature and wanted in each.name.lower() and game_export.plays(armature, each) for each in data.actions
        )
        return [self.bitflag_filter_item if each else 0 for each in shown], outline.order(rows)


class KINEMIME_PT_export(widgets.ClosedPanel, Panel):
    bl_label = "Export"
    bl_description = "Write takes for a game engine, or as a clip file"

    def draw(self, context: Context) -> None:
        layout, options, armature = self.layout, context.scene.kinemime_delivery, selection.character(context)
        if not widgets.has_character(layout, context):
            return
        layout.row().prop(options, "engine", expand=True)
        layout.template_list("KINEMIME_UL_exports", "", bpy.data, "actions", context.scene.kinemime, "take", rows=3)
        count = len(game_export.ticked(armature))
        text = f"Export {count} Ticked" if count else "Export Active Take"
        button = widgets.large(layout).operator("kinemime.export_game", text=text, icon="EXPORT")
        button.in_place = options.in_place or context.scene.kinemime.root_motion == "in_place"
        layout.operator("kinemime.export_clip", icon="FILE")
