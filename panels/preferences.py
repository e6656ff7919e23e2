"""The preferences: the model manager, and where networks run."""

from typing import Any

import bpy
from bpy.props import EnumProperty, IntProperty, StringProperty
from bpy.types import AddonPreferences, Context, UILayout

from ..models import store
from ..models.catalogue import LLAMA_ENCODERS, MINILM, MODELS, MOTION_MODELS, PHOTO_MODELS, Model, size_text
from ..scene.files.paths import absolute
from ..scene.properties import settings, status
from . import widgets

_DEFAULTS = settings.DEFAULT_PREFERENCES
_GROUPS = {"Motion Models": MOTION_MODELS, "Text Encoders": (*LLAMA_ENCODERS, MINILM), "Photo Models": PHOTO_MODELS}


def _follow_folder(preferences: Any, context: Context | None = None) -> None:
    store.move(absolute(preferences.folder) if preferences.folder else None)
    status.look_at_store()


class KINEMIME_AP_preferences(AddonPreferences):
    bl_idname = settings.ADDON

    format_version: IntProperty(default=1, options={"HIDDEN"}, description="The version of these preferences")
    folder: StringProperty(
        name="Store",
        description="Where models are kept. Empty is your user folder; KINEMIME_HOME overrides both. Nothing is moved",
        subtype="DIR_PATH",
        update=_follow_folder,
    )
    encoder: EnumProperty(name="Encoder", description="The text encoder for Kimodo", items=settings.ENCODER_ITEMS)
    device: EnumProperty(
        name="Device",
        description="Where the networks run",
        items=[
            ("auto", "Automatic", "The quickest that works", 0),
            ("cpu", "CPU", "The native engine", 1),
            ("gpu", "GPU", "The native engine on a graphics card, through Vulkan", 3),
            ("numpy", "numpy", "Slower, with no native code of Kinemime's", 2),
        ],
    )
    precision: EnumProperty(
        name="Precision",
        description="The arithmetic of the networks",
        items=[
            ("auto", "Automatic", "Fast where a self-check of the model allows it, else exact", 0),
            ("exact", "Exact", "32-bit floats", 1),
            ("fast", "Fast", "16-bit products, unchecked", 2),
        ],
    )
    threads: IntProperty(name="Threads", description="0 is one for each core, up to 32", min=0, max=256)
    idle_minutes: IntProperty(
        name="Keep Loaded (Minutes)",
        description="How long a model stays in memory after the last prompt. A render frees it too",
        default=_DEFAULTS.idle_minutes,
        min=1,
    )

    def draw(self, context: Context) -> None:
        layout = self.layout
        widgets.progress(layout, "models")
        widgets.messages(layout, context, "models")
        widgets.offline(layout, context)
        for title, models in _GROUPS.items():
            box = layout.box()
            box.label(text=title)
            for model in models:
                _draw_model(box, model)
        if (offer := MODELS[status.shelf.encoder_to_offer]) is not LLAMA_ENCODERS[0]:
            widgets.paragraph(layout, context, f"This machine is short of disk or memory: try {offer.title}.", "INFO")
        row = layout.row()
        row.operator("kinemime.model_use", icon="FILE_FOLDER")
        row.operator("kinemime.model_convert", icon="FILE_CACHE")
        row.operator("kinemime.model_refresh", text="", icon="FILE_REFRESH")

        form = widgets.as_form(layout.column())
        form.label(text=f"Models are kept in {status.shelf.folder}", translate=False)
        for name in ("folder", "encoder", "device", "precision", "threads", "idle_minutes"):
            form.prop(self, name)
        if status.shelf.engine_problem:
            widgets.paragraph(layout, context, status.shelf.engine_problem, "ERROR")
        row = layout.row()
        row.operator("kinemime.free_memory")
        row.operator("kinemime.doctor", icon="COPYDOWN")


def _draw_model(layout: UILayout, model: Model) -> None:
    state, installed = status.shelf.states[model.name], model.name in status.shelf.installed
    column = layout.column(align=True)
    split = column.split(factor=0.7)
    split.label(text=f"{model.title}, {size_text(model.size)}: {state}", icon="CHECKMARK" if installed else "BLANK1")
    buttons = split.row(align=True)
    if installed:
        buttons.operator("kinemime.model_verify").model = model.name
    elif model.repository:
        buttons.operator(
            "kinemime.model_download", text="Resume" if state == store.PARTIAL else "Download"
        ).model = model.name
    else:
        buttons.operator("kinemime.model_convert", text="Convert").model = model.name
    if state not in (store.IN_ZIP, store.ABSENT):
        buttons.operator("kinemime.model_remove", text="", icon="TRASH").model = model.name
    details = column.column(align=True)
    details.active, details.scale_y = False, 0.8
    details.label(text=model.about, icon="BLANK1")
    details.label(text=model.licence.name, icon="BLANK1" if model.licence.commercial else "ERROR")


def register() -> None:
    _follow_folder(settings.preferences(bpy.context))
