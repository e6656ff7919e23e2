"""The settings that most takes leave alone."""

from bpy.types import Context, Panel

from ..scene.properties import settings
from . import widgets


class KINEMIME_PT_settings(widgets.SubPanel, Panel):
    bl_label = "Settings"

    def draw(self, context: Context) -> None:
        layout, options = widgets.as_form(self.layout), context.scene.kinemime
        layout.prop(options, "variations")
        column = layout.column(align=True)
        seed = column.row()
        seed.active = not options.new_seed
        seed.prop(options, "seed")
        column.prop(options, "new_seed")
        layout.prop(options, "quick")
        column = layout.column()
        column.active = not options.quick
        column.prop(options, "steps")
        column.prop(options, "sampler")
        column = layout.column(align=True)
        column.prop(options, "text_guidance", text="Follow Prompt")
        column.prop(options, "constraint_guidance", text="Constraints")
        layout.prop(options, "root_motion")
        layout.prop(context.scene.kinemime_editing, "new_hands")
        layout.prop(options, "cleanup")

        row = layout.row(align=True)
        row.operator("preferences.addon_show", text="Models", icon="PREFERENCES").module = settings.ADDON
        row.operator("kinemime.free_memory")


CLASSES = (KINEMIME_PT_settings,)
