"""Reduces the keys of the action that the selected character plays."""

from bpy.props import FloatProperty
from bpy.types import Context, Operator

from ..scene.takes import take_list
from .base import Result, conclude, reporting


class KINEMIME_OT_reduce(Operator):
    """Make a copy of this action with few Bezier keys, to edit by hand. Contacts and key poses stay exact"""

    bl_idname = "kinemime.reduce"
    bl_label = "Reduce Keys"
    bl_options = {"UNDO"}

    # For scripts. Left unset, the panel's is used.
    reduce: FloatProperty(name="Error", description="Centimetres that a joint may stray", options={"SKIP_SAVE"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        cls.poll_message_set("Select a character that plays an action")
        armature = take_list.character(context)
        return bool(armature and armature.animation_data and armature.animation_data.action)

    def execute(self, context: Context) -> Result:
        from ..scene.edits import reducing

        settings = self if self.properties.is_property_set("reduce") else context.scene.kinemime_delivery
        with reporting(self):
            done = reducing.reduce(take_list.character(context), round(settings.reduce, 4))
            conclude(
                self,
                f'"{done.action.name}" has {done.keys} keys in place of {done.keys_before}, '
                f"and no joint is more than {done.error_cm:.2f} cm off.",
                board="polish",
            )
            return {"FINISHED"}
        return {"CANCELLED"}


CLASSES = (KINEMIME_OT_reduce,)
