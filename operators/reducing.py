"""Reduces the keys of the action that the selected character plays."""

from bpy.props import FloatProperty
from bpy.types import Context, Operator

from ..scene.rigs import selection
from ..scene.takes import take_list
from .base import QuickOperator, conclude, requires


class KINEMIME_OT_reduce(QuickOperator, Operator):
    """Make a copy of this action with few Bezier keys, to edit by hand. Contacts and key poses stay exact"""

    bl_idname = "kinemime.reduce"
    bl_label = "Reduce Keys"
    bl_options = {"UNDO"}

    # For scripts. Left unset, the panel's is used.
    reduce: FloatProperty(name="Error", description="Centimetres that a joint may stray", options={"SKIP_SAVE"})

    poll = requires("Select a character that plays an action", take_list.assigned)

    def act(self, context: Context) -> None:
        from ..scene.edits import reducing

        settings = self if self.properties.is_property_set("reduce") else context.scene.kinemime_delivery
        done = reducing.reduce(selection.character(context), round(settings.reduce, 4))
        keys = f'"{done.action.name}" has {done.keys} keys in place of {done.keys_before}'
        conclude(self, f"{keys}, and no joint is more than {done.error_cm:.2f} cm off.", board="polish")
