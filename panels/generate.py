"""The Generate panel: a prompt, a length and the button, and the settings that most takes leave alone."""

from bpy.types import Context, Menu, Panel, UILayout

from ..models.catalogue import MODELS, RECOMMENDED, STARTER
from ..scene.directions import objects
from ..scene.properties import settings, status
from ..scene.rigs import selection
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


class KINEMIME_PT_generate(widgets.SidebarPanel, Panel):
    bl_label = "Generate"

    def draw(self, context: Context) -> None:
        layout, options = widgets.as_form(self.layout), context.scene.kinemime
        if settings.uses_sequence(context.scene):
            directing.beats(layout, context)
        else:
            row = layout.row(align=True)
            row.prop(options, "prompt", text="")
            row.menu("KINEMIME_MT_examples", text="", icon="DOWNARROW_HLT")
            layout.prop(options, "seconds")
        button = widgets.large(layout)
        if not widgets.progress(button, "motion"):
            _generate_button(layout, button, context)
        widgets.messages(layout, context, "motion")
        _reminders(layout, context)
        _model(layout, context)


def _generate_button(layout: UILayout, button: UILayout, context: Context) -> None:
    if missing := settings.missing_models(context):
        if not widgets.progress(button, "models"):
            if all(model.repository for model in missing):
                widgets.download(button, "Download", *missing)
                widgets.offline(layout, context)
            else:
                button.operator("kinemime.model_convert", icon="FILE_FOLDER").model = missing[0].name
        widgets.paragraph(layout, context, "The chosen model is not installed.", "INFO")
        widgets.messages(layout, context, "models")
    elif settings.uses_sequence(context.scene):
        button.operator("kinemime.generate", text=f"Generate {settings.seconds(context.scene):.1f} s", icon="PLAY")
    elif context.scene.kinemime.seconds > settings.LONGEST_PROMPT_SECONDS:
        button.operator("kinemime.generate", text="Generate as Sequence", icon="PLAY").as_sequence = True
        widgets.paragraph(layout, context, "One prompt holds up for 10 s, so it is repeated in joined parts.", "INFO")
        layout.operator("kinemime.beat_add", text="Give Each Part a Prompt", icon="LINENUMBERS_ON")
    else:
        button.operator("kinemime.generate", icon="PLAY")


def _reminders(layout: UILayout, context: Context) -> None:
    """What shapes the next take from a panel that may be closed."""
    editing = context.scene.kinemime_editing
    if count := len(objects.in_use(context.scene, selection.character(context))):
        widgets.paragraph(layout, context, f"Following {count} direction{'s' * (count > 1)}", "CURVE_BEZCURVE")
    widgets.ground_reminder(layout, context)
    if editing.use_stance and editing.stance:
        widgets.paragraph(layout, context, f"From and to the stance in {editing.stance.name}", "POSE_HLT")
    if parts := editing.chosen_parts():
        widgets.paragraph(layout, context, f"Only on: {', '.join(parts).replace('_', ' ')}", "BONE_DATA")


def _model(layout: UILayout, context: Context) -> None:
    model = settings.chosen_model(context.scene)
    if model is STARTER and context.scene.kinemime.model == "auto":
        widgets.note(layout, context, "Using the small starter model.")
        widgets.offer(layout, context, RECOMMENDED, MODELS[status.shelf.encoder_to_offer])
    if not model.licence.commercial:
        warning = layout.column()
        warning.alert = True
        widgets.paragraph(warning, context, "For research only. Do not use its takes in a production.", "ERROR")
    if status.shelf.engine_problem:
        widgets.paragraph(layout, context, f"{status.shelf.engine_problem} Generating is slower without it.", "ERROR")


class KINEMIME_PT_generate_advanced(widgets.ClosedPanel, Panel):
    bl_label = "Advanced"
    bl_parent_id = "KINEMIME_PT_generate"
    bl_order = 1

    def draw(self, context: Context) -> None:
        layout, options = widgets.as_form(self.layout), context.scene.kinemime
        layout.prop(options, "model", text="")
        if options.model == "auto":
            widgets.note(layout, context, f"Now: {settings.chosen_model(context.scene).title}")
        layout.prop(options, "variations")
        layout.prop(context.scene.kinemime_editing, "new_hands")
        column = widgets.ticks(layout)
        column.prop(options, "cleanup")
        column.prop(options, "collisions")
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
        column.prop(options, "constraint_guidance", text="Directions")

        row = layout.row(align=True)
        row.operator("preferences.addon_show", text="Models", icon="PREFERENCES").module = settings.ADDON
        row.operator("kinemime.free_memory")
