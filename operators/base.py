"""What operators share: reading arguments, reporting errors, and running a job without holding up the viewport."""

import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import bpy
from bpy.types import Action, Context, Event, Operator

from ..errors import EXPECTED
from ..options import COMPUTE, Values
from ..progress import Job, Progress
from ..scene.properties import from_options, settings, status
from ..scene.properties.from_options import BLENDER
from ..scene.rigs import selection
from . import workers

Result = set[str]
ONCE = from_options.ONCE


def given(operator: Operator) -> dict[str, Any]:
    """The arguments that a script has set."""
    names = operator.properties.bl_rna.properties.keys()
    is_set = operator.properties.is_property_set
    return {name: getattr(operator, name) for name in names if name != "rna_type" and is_set(name)}


def compute_values(context: Context, arguments: Values) -> dict[str, Any]:
    """Where the networks run: as the preferences have it, except where the arguments say otherwise."""
    values = {name: arguments.get(name, getattr(settings.preferences(context), name)) for name in COMPUTE}
    return values | {"threads": values["threads"] or None}


@contextmanager
def reporting(operator: Operator) -> Iterator[None]:
    """Report what the user can put right, and go on after the block. A script that called gets a RuntimeError."""
    try:
        yield
    except EXPECTED as error:
        operator.report({"ERROR"}, describe(error))


def report_done(operator: Operator, done: str, warnings: Iterable[str] = ()) -> list[tuple[status.Level, str]]:
    messages: list[tuple[status.Level, str]] = [("INFO", done)]
    messages += [("WARNING", BLENDER.text(each)) for each in dict.fromkeys(warnings)]
    for level, text in messages:
        operator.report({level}, text)
    return messages


def conclude(operator: Operator, done: str, warnings: Iterable[str] = (), board: status.Board = "motion") -> None:
    """Report what was done, and keep that in the panel in place of the last messages."""
    status.messages[board] = report_done(operator, done, warnings)


def show(context: Context, actions: Iterable[Action]) -> None:
    """Make the scene long enough for these actions."""
    from ..scene.rigs.characters import show_until

    for action in actions:
        show_until(context, action.frame_range[1])


def describe(error: Exception) -> str:
    if isinstance(error, EXPECTED):
        return BLENDER.text(error)
    traceback.print_exception(error)
    return f"Kinemime has a bug: {error!r}. Please report it, with the system console's text and that of Doctor."


def requires(hint: str, test: Callable[[Context], object]) -> Any:
    """Make a `poll` method. The hint shows in the tooltip while the test fails."""

    def poll(cls: type[Operator], context: Context) -> bool:
        cls.poll_message_set(hint)
        return bool(test(context))

    return classmethod(poll)


class QuickOperator:
    """A mixin for an operator that ends at once. An error in `act` is reported, and cancels it."""

    report: Any

    def act(self, context: Context) -> None:
        raise NotImplementedError

    def execute(self, context: Context) -> Result:
        with reporting(self):
            self.act(context)
            return {"FINISHED"}
        return {"CANCELLED"}


class NeedsArmature(QuickOperator):
    poll = requires("Select a character's armature or its mesh", selection.character)


def is_cancel_key(context: Context, event: Event) -> bool:
    """Esc, unless it is meant to stop playback or a render. A key that is still held from that does not count."""
    is_press = event.type == "ESC" and event.value == "PRESS" and not event.is_repeat
    return is_press and not (context.screen.is_animation_playing or bpy.app.is_job_running("RENDER"))


class JobOperator:
    """A mixin. From a button the job runs in a thread and Esc cancels it; from a script it runs to its end."""

    lane: status.Lane = "motion"
    board: status.Board | None = None  # By default the lane's.
    wind_up: Callable[[], None] | None = None  # A job that can end early with what it has sets this, to be told.
    has_changed = True  # Or else the job only found something out, and leaves no undo step.
    escape = "Esc cancels"  # For the status bar.
    report: Any

    def start(self, context: Context) -> Job[Any]:
        """Read the request and return its job, which must not touch bpy."""
        raise NotImplementedError

    def finish(self, context: Context, result: Any) -> None:
        """Write the result into the file."""
        raise NotImplementedError

    def tell(self, level: status.Level, text: str) -> None:
        """Report, and keep the message in the panel until the next job."""
        status.messages[self.board or self.lane].append((level, text := BLENDER.text(text)))
        self.report({level}, text)

    def tell_all(self, notes: Iterable[str], warnings: Iterable[str]) -> None:
        for note in dict.fromkeys(notes):
            self.tell("INFO", note)
        for warning in dict.fromkeys(warnings):
            self.tell("WARNING", warning)

    def execute(self, context: Context) -> Result:
        return self._end(context) if self._begin(context, threaded=False) else {"CANCELLED"}

    def invoke(self, context: Context, event: Event) -> Result:
        if not self._begin(context, threaded=True):
            return {"CANCELLED"}
        self._timer = context.window_manager.event_timer_add(0.1, window=context.window)
        context.window_manager.modal_handler_add(self)
        return {"RUNNING_MODAL"}

    def modal(self, context: Context, event: Event) -> Result:
        if is_cancel_key(context, event):
            self._worker.stop()
        if self._worker.is_over and not self._worker.cancelled and context.mode == "EDIT_ARMATURE":
            self._worker.running.advance(Progress("Leave Edit Mode to get the take", 1, 1))
        elif self._worker.is_over:
            self._close(context)
            return self._end(context)
        if event.type == "TIMER":
            context.workspace.status_text_set(f"Kinemime: {self._worker.running.text.rstrip('.')}. {self.escape}")
            status.redraw()
        return {"PASS_THROUGH"}

    def cancel(self, context: Context) -> None:
        """Blender calls this when another file is loaded, or the window closes."""
        self._worker.cancel()
        self._close(context)

    def _begin(self, context: Context, threaded: bool) -> bool:
        try:
            workers.check_free(self.lane)
            self._scene = context.scene.name_full
            status.messages[self.board or self.lane].clear()
            job = self.start(context)
            self._worker = workers.Worker(self.lane, job, threaded, self.wind_up)
        except EXPECTED as error:
            self.tell("ERROR", describe(error))
            return False
        return True

    def _close(self, context: Context) -> None:
        context.window_manager.event_timer_remove(self._timer)
        for workspace in bpy.data.workspaces:  # The user may have changed to another.
            workspace.status_text_set(None)
        status.redraw()

    def _end(self, context: Context) -> Result:
        if self._worker.cancelled:
            self.tell("WARNING", "Cancelled. Nothing was changed.")
            return {"CANCELLED"}
        # The user may have gone to another scene, which may have another frame rate.
        scene = next((each for each in bpy.data.scenes if each.name_full == self._scene), context.scene)
        layer = context.view_layer if scene == context.scene else scene.view_layers[0]
        try:
            with context.temp_override(scene=scene, view_layer=layer):
                self.finish(context, self._worker.collect())
        except Exception as error:
            self.tell("ERROR", describe(error))
            return {"CANCELLED"}
        return {"FINISHED"} if self.has_changed else {"CANCELLED"}
