"""What can be done with the take that the selected character plays."""

import bpy
from bpy.props import BoolProperty
from bpy.types import Context, Operator

from ..errors import KinemimeError
from ..scene import library, properties, status
from .base import Result, reporting


class _OnTake:
    bl_options = {"UNDO"}

    @classmethod
    def poll(cls: type[Operator], context: Context) -> bool:
        cls.poll_message_set("Select a character that plays a take")
        return library.active(context) is not None


class KINEMIME_OT_take_again(_OnTake, Operator):
    """Put the take's prompt and settings back into the panel, and make a new take from them"""

    bl_idname = "kinemime.take_again"
    bl_label = "Run Again"
    bl_options: set[str] = set()  # Generating makes the undo step.

    same_seed: BoolProperty(
        name="Same Seed", description="Make the very same motion, rather than another like it", options={"SKIP_SAVE"}
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        from ..scene import actions

        if not super().poll(context):
            return False
        if not actions.origin(library.active(context)).prompts:
            cls.poll_message_set("This take was not made from a prompt")
            return False
        cls.poll_message_set("Kinemime is generating. Wait, or press Esc")
        return "motion" not in status.running

    def execute(self, context: Context) -> Result:
        return self._run(context, "EXEC_DEFAULT")

    def invoke(self, context: Context, event: object) -> Result:
        return self._run(context, "INVOKE_DEFAULT")

    def _run(self, context: Context, how: str) -> Result:
        from ..scene import actions

        origin, options = actions.origin(library.active(context)), context.scene.kinemime
        with reporting(self):
            if origin.model not in (name for name, *_ in properties.MODEL_ITEMS):
                raise KinemimeError(f"The take was made by the file {origin.model}. Give that to a script as `model`.")
            if len(set(origin.prompts)) > 1:
                raise KinemimeError("The take was made from several prompts. Run it again where it was made.")
            settings = origin.settings
            options.prompt, options.model, options.steps = origin.prompts[0], origin.model, settings["steps"]
            options.seconds, options.cleanup = sum(settings["frames"]) / 30, settings["cleanup"]
            options.text_guidance, options.constraint_guidance = settings["guidance"]
            same = {"seed": origin.seed, "variations": 1}
            options.new_seed = options.new_seed or not self.same_seed
            try:
                bpy.ops.kinemime.generate(how, True, as_sequence=True, **(same if self.same_seed else {}))
            except RuntimeError as error:
                raise KinemimeError(str(error).removeprefix("Error: ").strip()) from error
            return {"FINISHED"}
        return {"CANCELLED"}


class KINEMIME_OT_take_delete(_OnTake, Operator):
    """Delete this take from the file"""

    bl_idname = "kinemime.take_delete"
    bl_label = "Delete Take"

    def execute(self, context: Context) -> Result:
        with reporting(self):
            library.delete(library.character(context), library.active(context))
            return {"FINISHED"}
        return {"CANCELLED"}


class KINEMIME_OT_take_push(_OnTake, Operator):
    """Put this take on a new NLA track, starting at the playhead"""

    bl_idname = "kinemime.take_push"
    bl_label = "Push to NLA"

    def execute(self, context: Context) -> Result:
        strip = library.push_to_nla(library.character(context), library.active(context), context.scene.frame_current)
        self.report({"INFO"}, f'"{strip.name}" plays from frame {strip.frame_start:g} to {strip.frame_end:g}')
        return {"FINISHED"}


CLASSES = (KINEMIME_OT_take_again, KINEMIME_OT_take_delete, KINEMIME_OT_take_push)
