"""What can be done with the take that the selected character plays."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bpy.props import BoolProperty
from bpy.types import Context, Event, Operator

from ..progress import Job
from ..scene.properties import settings, status
from ..scene.rigs import selection
from ..scene.takes import take_list
from .base import QuickOperator, Result, requires
from .generate import MakesTakes, from_panel, new_seed

if TYPE_CHECKING:
    from ..motion.clip import Clip


class KINEMIME_OT_take_again(MakesTakes, Operator):
    """Make a new take from this one's prompts, directions and settings, and put those settings back into the panel"""

    bl_idname = "kinemime.take_again"
    bl_label = "Run Again"

    same_seed: BoolProperty(
        name="Same Seed", description="Make the very same motion, rather than another like it", options={"SKIP_SAVE"}
    )

    @classmethod
    def poll(cls, context: Context) -> bool:
        from ..scene.actions import writer

        if "steps" not in writer.origin(take_list.active(context)).settings:
            cls.poll_message_set("Select a character that plays a generated take")
            return False
        return super().poll(context)

    def start(self, context: Context) -> Job[list[Clip]]:
        from ..workflows.to_character import ToTakeAgain

        to = ToTakeAgain(selection.character(context), self.same_seed)
        values = from_panel(context, {"seed": new_seed(), "loop": False})
        return self.generate(values, to, 1 if self.same_seed else context.scene.kinemime.variations)

    def finish(self, context: Context, clips: list[Clip]) -> None:
        super().finish(context, clips)
        request, options = self.workflow.request, context.scene.kinemime
        options.steps, options.cleanup, options.seed = request.steps, request.cleanup, request.seed % 2**31
        options.sampler, options.quick = request.sampler, False
        options.text_guidance, options.constraint_guidance = request.guidance.text, request.guidance.constraints
        if request.model in [name for name, *_ in settings.MODEL_ITEMS]:
            options.model = request.model
        if len(set(request.prompts)) == 1:
            options.prompt = request.prompts[0]
            if not request.redo:
                options.seconds = sum(clips[0].origin.settings["frames"]) / 30


class KINEMIME_OT_take_delete(QuickOperator, Operator):
    """Delete this take from the file"""

    bl_idname = "kinemime.take_delete"
    bl_label = "Delete Take"
    bl_options = {"UNDO"}
    poll = requires("Select a character that plays a take. Your own actions are never deleted", take_list.active)

    def act(self, context: Context) -> None:
        from ..scene.rigs import lookup

        lookup.check_editable(selection.character(context))
        take_list.delete(selection.character(context), take_list.active(context))
        status.forget_results()


class KINEMIME_OT_take_push(QuickOperator, Operator):
    """Put this action on a new NLA track, starting at the playhead, and lined up with the strips before it"""

    bl_idname = "kinemime.take_push"
    bl_label = "Push to NLA"
    bl_options = {"UNDO"}
    poll = requires("Select a character that plays an action", take_list.assigned)

    line_up: BoolProperty(
        name="Line Up",
        description="Push a copy that carries on from the strips before it. Shift-click to push the action as it is",
        default=True,
        options={"SKIP_SAVE"},
    )

    def invoke(self, context: Context, event: Event) -> Result:
        self.line_up &= not event.shift
        return self.execute(context)

    def act(self, context: Context) -> None:
        from ..scene.rigs import lookup
        from ..scene.rigs.characters import show_until
        from ..scene.takes.lining_up import lined_up

        lookup.check_editable(armature := selection.character(context))
        frame = context.scene.frame_current
        action = lined_up(armature, frame) if self.line_up else take_list.assigned(context)
        strip = take_list.push_to_nla(armature, action, frame)
        take_list.hold_pose_before(armature, strip)
        show_until(context, strip.frame_end)
        self.report({"INFO"}, f'"{strip.name}" plays from frame {strip.frame_start:g} to {strip.frame_end:g}')
