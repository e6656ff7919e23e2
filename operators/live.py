"""Live: the character follows the camera, and Record makes a take."""

from __future__ import annotations

import inspect
import threading
from typing import TYPE_CHECKING, Any

import bpy
from bpy.app.handlers import persistent
from bpy.types import Context, Event, Operator

from ..errors import KinemimeError
from ..options import LIVE
from ..progress import Job
from ..scene.capture import doubt_markers
from ..scene.files.paths import name_or_path
from ..scene.properties import live, status
from ..scene.properties.from_options import with_options
from ..scene.rigs import borrowed, selection
from .base import JobOperator, QuickOperator, Result, compute_values, given, is_cancel_key, requires, show

if TYPE_CHECKING:
    from ..motion.clip import Clip
    from ..workflows.live_character import LiveCharacter

_TICK = 0.005  # Seconds from one look for a new pose to the next.
current: LiveCharacter | None = None


@with_options(LIVE)
class KINEMIME_OT_live(JobOperator, Operator):
    """Let the character follow you, through a camera that a page in your browser opens"""

    bl_idname = "kinemime.live"
    bl_label = "Live"
    bl_options = {"UNDO"}
    board = "photo"
    _said: tuple[str, ...] = ()
    poll = requires("Kinemime is busy. Wait, or press Esc", lambda context: "motion" not in status.running)

    def start(self, context: Context) -> Job[Clip | None]:
        from ..workflows.live_character import LiveCharacter

        global current
        if not (armature := selection.character(context)):
            raise KinemimeError("There is no character to follow you. Choose one at the top, or press Add Human.")
        current = self._live = LiveCharacter(armature, _values(context, given(self)))
        if self.options.is_invoke:
            _tick()
            bpy.app.timers.register(_tick)
        self.wind_up = current.workflow.wind_up
        return current.workflow.run()

    def execute(self, context: Context) -> Result:
        try:
            return super().execute(context)
        finally:
            _let_go()

    def modal(self, context: Context, event: Event) -> Result:
        """Esc ends Live, but never throws a recording away, since that cannot be made again."""
        session = self._live.workflow.session
        self.escape = "" if session.over.is_set() else "Esc ends Live"
        if is_cancel_key(context, event):
            session.end()
            return {"PASS_THROUGH"}
        if event.type == "TIMER" and not session.over.is_set():
            said, self._said = self._said, (live.shown.phase, live.shown.message, self._worker.running.text)
            if said == self._said:  # Nothing needs to be drawn again.
                return {"PASS_THROUGH"}
        return super().modal(context, event)

    def finish(self, context: Context, clip: Clip | None) -> None:
        borrowed.give_all_back()
        result = self._live.workflow.finish(clip)
        self.has_changed = clip is not None
        show(context, result.made)
        if clip:
            doubt_markers.refresh(context.scene)
        self.tell("INFO", f"Added a take of {clip.seconds:.1f} s." if clip else "Live is off. Nothing was recorded.")
        self.tell_all(result.notes, result.warnings)

    def _close(self, context: Context) -> None:
        _let_go()
        super()._close(context)


def _values(context: Context, arguments: dict[str, Any]) -> dict[str, Any]:
    """The panel's settings and the preferences, except where the arguments say otherwise."""
    options, photo = context.scene.kinemime_live, context.scene.kinemime_photo
    values = {"countdown": options.countdown, "seconds": options.seconds, "lens": photo.lens}
    values |= {"model": "" if photo.model == "auto" else photo.model, **arguments, **compute_values(context, arguments)}
    values["model"] = name_or_path(values["model"])
    return values | {name: values[name] or None for name in ("model", "lens", "seconds")}


class KINEMIME_OT_live_record(QuickOperator, Operator):
    """Count down, then record a take"""

    bl_idname = "kinemime.live_record"
    bl_label = "Record"
    poll = requires("Press Live, and wait for the camera's picture", lambda _: live.shown.phase == "following")

    def act(self, context: Context) -> None:
        assert current
        options = context.scene.kinemime_live
        current.workflow.session.record(options.countdown, options.seconds or None)


class KINEMIME_OT_live_stop(QuickOperator, Operator):
    """Stop the countdown, the recording or Live. What was recorded becomes a take. While that is made, stop early"""

    bl_idname = "kinemime.live_stop"
    bl_label = "Stop"
    poll = requires("Live is off", lambda _: current)

    def act(self, context: Context) -> None:
        assert current
        if (session := current.workflow.session).phase in ("countdown", "recording"):
            session.stop()
        else:
            current.workflow.wind_up()


class KINEMIME_OT_live_page(QuickOperator, Operator):
    """Open the camera's page in your browser again. With Shift, copy its address for another browser"""

    bl_idname = "kinemime.live_page"
    bl_label = "Open the Page"
    poll = requires("Live is off", lambda _: current and current.workflow.address)

    def act(self, context: Context) -> None:
        assert current
        current.workflow.open_page()

    def invoke(self, context: Context, event: Event) -> Result:
        if not (event.shift and current):
            return self.execute(context)
        context.window_manager.clipboard = current.workflow.address
        self.report({"INFO"}, "Copied the page's address")
        return {"FINISHED"}


def _tick() -> float | None:
    if not current:
        return None
    current.update()
    session = current.workflow.session
    is_up = current.workflow.address or session.phase == "over"
    live.shown.phase = session.phase if is_up else "starting"
    live.shown.message, live.shown.has_trouble = session.message, session.has_trouble
    return _TICK


@persistent
def _let_go(*_: object) -> None:
    global current
    if current:
        current.workflow.session.end()
        current, live.shown.phase = None, "off"
        borrowed.give_all_back()
    if bpy.app.timers.is_registered(_tick):
        bpy.app.timers.unregister(_tick)


@persistent
def _give_back(*_: object) -> None:
    """Before a save or another frame, and in an undo step or an autosave from while Live was on."""
    if threading.current_thread() is threading.main_thread():  # Or else it is a render's.
        borrowed.give_all_back()


@persistent
def _before_undo(*_: object) -> None:
    if current:
        current.workflow.session.end("Undo ended Live.")
    _give_back()


@persistent
def _after_frame_change(*_: object) -> None:
    """Playback would show the action between two poses. A script that steps through the frames must see it."""
    frame = inspect.currentframe()
    if current and frame and not frame.f_back and threading.current_thread() is threading.main_thread():
        current.show()


def _handlers() -> list[tuple[Any, Any]]:
    handlers = bpy.app.handlers
    return [
        (handlers.load_pre, _let_go),
        *((each, _before_undo) for each in (handlers.undo_pre, handlers.redo_pre)),
        *((each, _give_back) for each in (handlers.undo_post, handlers.redo_post, handlers.load_post)),
        *((each, _give_back) for each in (handlers.save_pre, handlers.frame_change_pre)),
        (handlers.frame_change_post, _after_frame_change),
    ]


def register() -> None:
    for handlers, handler in _handlers():
        handlers.insert(0, handler)  # Other handlers must find the character's own values.


def unregister() -> None:
    _let_go()
    for handlers, handler in _handlers():
        handlers.remove(handler)
