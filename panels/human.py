"""The Human panel: the sliders of the character, if Add Human made it."""

from bpy.types import Context, Panel

from ..scene.humans import stored
from ..scene.rigs import selection
from . import widgets

_LABELS = {"height": "Height (m)", "weight": "Weight (kg)", "sex": "Female to Male", "age": "Age", "muscle": "Muscle"}


class KINEMIME_PT_human(widgets.SidebarPanel, Panel):
    bl_label = "Human"
    bl_parent_id = "KINEMIME_PT_character"

    @classmethod
    def poll(cls, context: Context) -> bool:
        return stored.body_of(selection.character(context)) is not None

    def draw(self, context: Context) -> None:
        armature, layout = selection.character(context), self.layout.column()
        assert armature
        if hindrance := stored.hindrance(armature):
            widgets.paragraph(self.layout, context, hindrance, "INFO")
            layout.enabled = False
        column = layout.column(align=True)
        for name, label in _LABELS.items():
            column.prop(armature.kinemime_human, name, text=label, slider=True)
        row = layout.row(align=True)
        row.operator("kinemime.reset_human", text="Random").random = True
        row.operator("kinemime.reset_human", text="Average")
        if stored.is_metarig(armature):
            layout.operator("kinemime.rigify_human", icon="ARMATURE_DATA")
        widgets.messages(layout, context, "human")
