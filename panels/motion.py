"""The top of the sidebar: prompt, length, model and the Generate button."""

from bpy.types import Context, Menu, Panel, UILayout

from ..models.catalogue import RECOMMENDED, STARTER, size_text
from ..scene.directions import objects
from ..scene.properties import settings, status
from ..scene.takes import take_list
from . import directing, widgets

EXAMPLES = {
    "Getting About": (
        "a person walks forward",
        "a person runs forward",
        "a person walks backward",
        "a person sidesteps to the left",
        "a person walks and turns right",
        "a person sneaks forward",
        "a person crawls forward",
    ),
    "On the Spot": (
        "a person stands still",
        "a person waves hello",
        "a person sits down",
        "a person crouches down",
        "a person picks something up",
        "a person dances",
    ),
    "Action": ("a person jumps", "a person kicks", "a person throws punches", "a person throws a ball"),
}


class KINEMIME_MT_examples(Menu):
    """Prompts that work well, with the starter too"""

    bl_label = "Example Prompts"

    def draw(self, context: Context) -> None:
        row = self.layout.row()
        for title, prompts in EXAMPLES.items():
            column = row.column()
            column.label(text=title)
            for prompt in prompts:
                column.operator("kinemime.use_example", text=prompt, translate=False).prompt = prompt


class KINEMIME_PT_motion(widgets.SidebarPanel, Panel):
    bl_label = "Motion"

    def draw(self, context: Context) -> None:
        layout, options = widgets.as_form(self.layout), context.scene.kinemime
        if settings.uses_sequence(context.scene):
            directing.beats(layout, context)
        else:
            row = layout.row(align=True)
            row.prop(options, "prompt", text="")
            row.menu("KINEMIME_MT_examples", text="", icon="DOWNARROW_HLT")
            layout.prop(options, "seconds")
        layout.prop(options, "model")

        button = layout.column()
        button.scale_y = 1.6
        if not widgets.progress(button, "motion"):
            _generate_button(layout, button, context)
        widgets.messages(layout, context, "motion")
        _about(layout.box().column(align=True), context)


def _generate_button(layout: UILayout, button: UILayout, context: Context) -> None:
    if missing := settings.missing_models(context):
        if not widgets.progress(button, "models"):
            if all(model.repository for model in missing):
                text = f"Download ({size_text(sum(model.size for model in missing))})"
                names = " ".join(model.name for model in missing)
                button.operator("kinemime.model_download", text=text, icon="IMPORT").model = names
                widgets.offline(layout, context)
            else:
                button.operator("kinemime.model_convert", icon="FILE_FOLDER").model = missing[0].name
        widgets.paragraph(layout, context, f"Not installed: {', '.join(model.title for model in missing)}.", "INFO")
        widgets.messages(layout, context, "models")
    elif settings.uses_sequence(context.scene):
        button.operator("kinemime.generate", text=f"Generate {settings.seconds(context.scene):.1f} s", icon="PLAY")
    elif context.scene.kinemime.seconds > settings.LONGEST_PROMPT_SECONDS:
        button.operator("kinemime.generate", text="Generate as Sequence", icon="PLAY").as_sequence = True
        widgets.paragraph(layout, context, "One prompt holds up for 10 s, so it is repeated in joined parts.", "INFO")
        layout.operator("kinemime.beat_add", text="Give Each Part a Prompt", icon="LINENUMBERS_ON")
    else:
        button.operator("kinemime.generate", icon="PLAY")


def _about(layout: UILayout, context: Context) -> None:
    model, armature = settings.chosen_model(context.scene), take_list.character(context)
    widgets.paragraph(layout, context, f"On {armature.name if armature else 'a new mannequin'}", "ARMATURE_DATA")
    if count := len(objects.in_use(context.scene, armature)):
        widgets.paragraph(layout, context, f"Following {count} direction{'s' * (count > 1)}", "CURVE_BEZCURVE")
    if context.scene.kinemime_directing.loop:
        widgets.paragraph(layout, context, "As a loop", "FILE_REFRESH")
    if (editing := context.scene.kinemime_editing).use_stance and editing.stance:
        widgets.paragraph(layout, context, f"From and to the stance in {editing.stance.name}", "POSE_HLT")
    if parts := editing.chosen_parts():
        widgets.paragraph(layout, context, f"Only on: {', '.join(parts).replace('_', ' ')}", "BONE_DATA")
    widgets.paragraph(layout, context, f"{model.title}, {model.skeleton} skeleton. {model.licence.name}", "FILE_3D")
    if model is STARTER:
        text = f"The starter is a small model for first tries. {RECOMMENDED.title} is recommended."
        widgets.paragraph(layout, context, text, "INFO")
    if not model.licence.commercial:
        warning = layout.column()
        warning.alert = True
        widgets.paragraph(warning, context, "For research only. Do not use its takes in a production.", "ERROR")
    if status.shelf.engine_problem:
        widgets.paragraph(layout, context, f"{status.shelf.engine_problem} numpy runs instead, more slowly.", "ERROR")


CLASSES = (KINEMIME_MT_examples, KINEMIME_PT_motion)
