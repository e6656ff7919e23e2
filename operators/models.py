"""The model manager's buttons, and Doctor."""

import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import bpy
from bpy.props import StringProperty
from bpy.types import Context, Event, Operator

from ..errors import KinemimeError
from ..models import store
from ..models.catalogue import Model, named, size_text
from ..progress import Job
from ..scene.files.paths import RELATIVE, absolute
from ..scene.properties import status
from . import lifetime, workers
from .base import QuickOperator, Result, compute_values, describe, reporting, requires
from .file_dialogs import browse

_POLL_SECONDS = 0.2
_DIALOG_WIDTH, _DIALOG_CHARACTERS = 420, 66


class _ModelJob:
    """A mixin. A timer watches these jobs: a modal operator would end when the Preferences window is closed."""

    bl_options = {"INTERNAL"}
    report: Any

    def job(self, context: Context) -> Job[Any]:
        raise NotImplementedError

    @staticmethod
    def conclude(result: Any) -> str:
        """Back on the main thread, say what was done."""
        return str(result)

    poll = requires(
        "Another model is being installed or checked. Wait, or cancel that",
        lambda context: "models" not in status.running,
    )

    def execute(self, context: Context) -> Result:
        threaded = self.options.is_invoke and not bpy.app.background  # type: ignore[attr-defined]
        with reporting(self):
            job = self.job(context)
            status.messages["models"].clear()
            watch = partial(_watch, workers.Worker("models", job, threaded), self.conclude)
            if threaded:
                bpy.app.timers.register(watch, persistent=True)
                return {"FINISHED"}
            watch()
            level, text = status.messages["models"][-1]
            self.report({level}, text)
            return {"CANCELLED" if level == "ERROR" else "FINISHED"}
        return {"CANCELLED"}


def _watch(worker: workers.Worker, conclude: Callable[[Any], str]) -> float | None:
    status.redraw()
    if not worker.is_over:
        return _POLL_SECONDS
    if worker.cancelled:
        status.messages["models"].append(("WARNING", "Cancelled."))
    else:
        try:
            status.messages["models"].append(("INFO", conclude(worker.collect())))
        except Exception as error:
            status.messages["models"].append(("ERROR", describe(error)))
    status.look_at_store()
    return None


def _models(names: str) -> list[Model]:
    if not names.split():
        raise KinemimeError("Name a model, such as soma-rp.")
    return [named(name) for name in names.split()]


def _download(models: list[Model]) -> Job[str]:
    from ..jobs.models import install

    for model in models:
        yield from install.download(model)
    return f"Installed {' and '.join(model.title for model in models)}."


def _verify(model: Model) -> Job[str]:
    from ..jobs.models import install

    return f"{model.title} is whole ({(yield from install.verify(model))})."


class KINEMIME_OT_model_download(_ModelJob, Operator):
    """Download from Hugging Face, going on from where an earlier try stopped"""

    bl_idname = "kinemime.model_download"
    bl_label = "Download"

    model: StringProperty(description="The model's name, or several with spaces between", options={"HIDDEN"})

    @classmethod
    def poll(cls, context: Context) -> bool:
        if bpy.app.online_access:
            return super().poll(context)
        cls.poll_message_set("Blender is offline. Turn on Preferences > System > Network > Allow Online Access")
        return False

    def invoke(self, context: Context, event: Event) -> Result:
        return context.window_manager.invoke_props_dialog(self, width=_DIALOG_WIDTH)

    def draw(self, context: Context) -> None:
        for model in _models(self.model):
            column = self.layout.column(align=True)
            column.label(text=f"{model.title}, {size_text(model.size)}")
            column.operator("wm.url_open", text=model.licence.name, icon="URL").url = model.page
            for line in textwrap.wrap(model.licence.terms, _DIALOG_CHARACTERS):
                column.label(text=line)
        self.layout.label(text="By downloading, you accept these licences.")

    def job(self, context: Context) -> Job[str]:
        return _download(_models(self.model))


class KINEMIME_OT_model_verify(_ModelJob, Operator):
    """Check that the model's files are whole"""

    bl_idname = "kinemime.model_verify"
    bl_label = "Verify"

    model: StringProperty(description="The model's name")

    def job(self, context: Context) -> Job[str]:
        return _verify(named(self.model))


class _FromFolder(_ModelJob):
    directory: StringProperty(subtype="DIR_PATH", options={"HIDDEN", *RELATIVE}, description="The folder")

    def invoke(self, context: Context, event: Event) -> Result:
        return browse(self, context)

    def folder(self) -> Path:
        if not self.directory:
            raise KinemimeError("Choose a folder.")
        return absolute(self.directory)


class KINEMIME_OT_model_use(_FromFolder, Operator):
    """Use models that you already have, where they lie: in a folder, or in a Hugging Face cache"""

    bl_idname = "kinemime.model_use"
    bl_label = "Use Existing Folder"

    def job(self, context: Context) -> Job[tuple[list[Model], list[str]]]:
        from ..jobs.models import install

        return install.use_existing(self.folder())

    @staticmethod
    def conclude(result: tuple[list[Model], list[str]]) -> str:
        models, faults = result
        return " ".join([f"Found {', '.join(model.title for model in models)}.", *faults])


class KINEMIME_OT_model_convert(_FromFolder, Operator):
    """Install a model from the folder of NVIDIA's checkpoint, which holds model.safetensors and config.yaml"""

    bl_idname = "kinemime.model_convert"
    bl_label = "Convert Checkpoint"

    model: StringProperty(
        name="Name",
        description="Which model it is, such as soma-rp, if the folder does not tell",
        options={"SKIP_SAVE"},
    )

    def job(self, context: Context) -> Job[Model]:
        from ..jobs.models import install

        return install.convert(self.folder(), named(self.model) if self.model else None)

    @staticmethod
    def conclude(result: Model) -> str:
        return f"Installed {result.title}."


class KINEMIME_OT_model_remove(QuickOperator, Operator):
    """Delete the model from the store. A copy in a folder of your own is only forgotten"""

    bl_idname = "kinemime.model_remove"
    bl_label = "Remove Model"
    bl_options = {"INTERNAL"}

    model: StringProperty(description="The model's name")

    poll = requires("A job may be using the model. Wait, or cancel it", lambda context: not status.running)

    def invoke(self, context: Context, event: Event) -> Result:
        return context.window_manager.invoke_confirm(self, event)

    def act(self, context: Context) -> None:
        lifetime.free_models()  # Windows cannot delete a mapped file.
        store.remove(named(self.model))
        status.look_at_store()


class KINEMIME_OT_model_refresh(QuickOperator, Operator):
    """Look again at which models are installed"""

    bl_idname = "kinemime.model_refresh"
    bl_label = "Refresh"
    bl_options = {"INTERNAL"}

    def act(self, context: Context) -> None:
        status.look_at_store()


class KINEMIME_OT_doctor(_ModelJob, Operator):
    """Describe this installation and test its models, and copy the result for a bug report"""

    bl_idname = "kinemime.doctor"
    bl_label = "Doctor"

    def job(self, context: Context) -> Job[dict[str, Any]]:
        from ..jobs.models import doctor

        return doctor.examine(compute_values(context, {}))

    @staticmethod
    def conclude(result: dict[str, Any]) -> str:
        from ..jobs.models import doctor

        text = bpy.data.texts.new("Kinemime Doctor")
        text.write(doctor.as_text(result))
        bpy.context.window_manager.clipboard = text.as_string()
        return f'The report is on the clipboard, and in the Text Editor as "{text.name}".'
