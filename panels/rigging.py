"""The part of the Character panel that rigs a mesh."""

from bpy.types import Context, UILayout

from ..scene.rigging import choosing
from ..scene.rigs import selection
from . import widgets


def draw(layout: UILayout, context: Context) -> None:
    """It shows only for markers, a selected mesh, or a rig that was made here."""
    if choosing.marker_set(context.scene):
        widgets.paragraph(layout, context, "Drag each marker into its joint. Check from the side too.", "INFO")
        row = layout.row(align=True)
        for name in ("mirror_joints", "bind_joints", "remove_joints"):
            row.operator(f"kinemime.{name}")
    elif choosing.bare_selection(context):
        row = layout.row()
        row.prop(context.scene.kinemime, "skeleton", text="")
        row.prop(context.scene.kinemime, "fingers")
        row = layout.row(align=True)
        row.operator("kinemime.rig")
        row.operator("kinemime.show_joints", text="Mark by Hand")
    elif choosing.read(armature := selection.selected(context)) or choosing.selected_meshes(context):
        row = layout.row(align=True)
        if choosing.read(armature):
            row.operator("kinemime.show_joints")
        row.operator("kinemime.rig_again")
        if choosing.is_metarig(armature):
            layout.operator("kinemime.rigify_human", icon="ARMATURE_DATA")
    widgets.messages(layout, context, "rig")
