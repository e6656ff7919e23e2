"""The Character panel: who is animated, and what carries the travel."""

from bpy.types import Context, Panel

from . import rigging, widgets


class KINEMIME_PT_character(widgets.SidebarPanel, Panel):
    bl_label = "Character"

    def draw(self, context: Context) -> None:
        split = self.layout.split(factor=0.58, align=True)
        split.prop(context.scene, "kinemime_character", text="")
        split.operator("kinemime.add_human")
        rigging.draw(self.layout, context)
        split = self.layout.split(factor=0.22)
        split.label(text="Travel")
        row = split.split(factor=0.66, align=True)
        row.prop(context.scene.kinemime, "root_motion", text="")
        row.operator("kinemime.set_travel", text="Apply")
