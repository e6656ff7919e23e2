"""Stops jobs and frees the loaded model when Blender moves on: another file, a render, idleness, or the end."""

import atexit
import sys

import bpy
from bpy.app.handlers import persistent
from bpy.props import EnumProperty
from bpy.types import Context, Operator

from ..scene.capture import views
from ..scene.headless import client
from ..scene.properties import settings, status
from . import workers
from .base import QuickOperator

_CHECK_SECONDS = 30.0


class KINEMIME_OT_cancel(QuickOperator, Operator):
    """Stop the job. A video keeps the frames that are done, and a download goes on from there the next time"""

    bl_idname = "kinemime.cancel"
    bl_label = "Cancel"
    bl_options = {"INTERNAL"}

    lane: EnumProperty(
        items=[("motion", "Motion", "Generating"), ("models", "Models", "Installing or checking a model")],
        description="Which job to stop",
    )

    def act(self, context: Context) -> None:
        workers.stop(self.lane)
        status.redraw()


class KINEMIME_OT_free_memory(QuickOperator, Operator):
    """Let go of the loaded model. The next prompt loads it again"""

    bl_idname = "kinemime.free_memory"
    bl_label = "Free Memory"

    def act(self, context: Context) -> None:
        free_models()
        self.report({"INFO"}, "No model is kept in memory now")


@persistent
def free_models(*_: object) -> None:
    if loaded := sys.modules.get(f"{settings.ADDON}.jobs.models.loaded"):  # Or else nothing was ever loaded.
        loaded.free()


@persistent
def _before_loading(*_: object) -> None:
    workers.cancel("motion")
    status.forget_results()


@persistent
def _after_undo(*_: object) -> None:
    status.forget_results()
    views.release_viewports()


@persistent
def _after_update(*_: object) -> None:
    views.release_viewports()


def free_when_idle() -> float:
    if workers.idle_seconds() >= 60 * settings.preferences(bpy.context).idle_minutes:
        free_models()
    return _CHECK_SECONDS


def register() -> None:
    bpy.app.handlers.load_pre.append(_before_loading)
    bpy.app.handlers.undo_post.append(_after_undo)
    bpy.app.handlers.depsgraph_update_post.append(_after_update)
    bpy.app.handlers.render_init.append(free_models)
    bpy.app.timers.register(free_when_idle, first_interval=_CHECK_SECONDS, persistent=True)
    atexit.register(workers.stop_all)


def unregister() -> None:
    atexit.unregister(workers.stop_all)
    workers.stop_all()
    client.stop()
    free_models()
    if bpy.app.timers.is_registered(free_when_idle):
        bpy.app.timers.unregister(free_when_idle)
    bpy.app.handlers.render_init.remove(free_models)
    bpy.app.handlers.depsgraph_update_post.remove(_after_update)
    bpy.app.handlers.undo_post.remove(_after_undo)
    bpy.app.handlers.load_pre.remove(_before_loading)
