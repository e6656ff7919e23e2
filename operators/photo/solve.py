"""From a photo or a video to a body. Scripts call `bpy.ops.kinemime.photo(filepath="//jump.jpg")`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import BoolProperty, StringProperty
from bpy.types import Context, Object, Operator

from ...errors import refusal
from ...options import PHOTO, RIG
from ...progress import Job, Progress
from ...scene.directions import objects
from ...scene.files.paths import RELATIVE, name_or_path
from ...scene.properties import photo, status
from ...scene.properties.from_options import with_options
from ...scene.rigging import choosing
from ...scene.rigs import selection
from ..base import ONCE, compute_values, given, show
from ..rigging import RigsFirst
from . import picking, use
from .base import PhotoJob, look_through, source_of

if TYPE_CHECKING:
    from ...scene.files.photo_output import Captured
    from ...workflows.photo import Photo


@with_options({name: option for name, option in PHOTO.items() if name not in RIG})
class KINEMIME_OT_photo(PhotoJob, Operator):
    """Find the pose in the photo, or the motion in the video, and make a body with a camera that lines it up"""

    bl_idname = "kinemime.photo"
    bl_label = "Pose from Photo"

    # The command line's flags. Each one that is left unset comes from the panel or the preferences.
    filepath: StringProperty(
        options=ONCE | RELATIVE, subtype="FILE_PATH", description="A photo, a video or an image sequence"
    )
    image: StringProperty(options=ONCE, description="The name of an image in this file, or else a path")
    rig: StringProperty(
        options=ONCE, description="The name of the armature or bare mesh to pose; if empty, a body is made"
    )
    pick: BoolProperty(options=ONCE, description="First show the picture, to click a person or draw a box")

    def start(self, context: Context) -> Job[Any]:
        from ...scene.capture import decoding
        from ...workflows.photo import Photo
        from ...workflows.to_character import ToCharacter

        arguments = {name: value[:] if name in ("box", "range") else value for name, value in given(self).items()}
        source = source_of(context, arguments)
        values = _from_panel(context, arguments)
        mesh = named if (named := context.scene.objects.get(self.rig)) and choosing.is_bare(named) else None
        self._to = to = ToCharacter(
            None if values["all"] or mesh else _target(context, arguments, self.options.is_invoke)
        )
        is_onto = bool(mesh) if "rig" in arguments else context.scene.kinemime_photo.use_selected
        self._rigs = RigsFirst(context, is_onto and not values["all"], mesh)
        self._workflow = workflow = Photo(source, values, to, decoding.probe)
        self.wind_up = workflow.wind_up if workflow.footage else None
        asks = None
        if self.options.is_invoke and not bpy.app.background and not any(map(values.get, ("box", "person", "all"))):
            asks = "always" if self.pick else context.scene.kinemime_photo.people
        return self._rigs.before(_job(workflow, asks, arguments))

    def finish(self, context: Context, captured: Captured | picking.Question) -> None:
        from ...bodies.capture import shots
        from ...scene.actions import writer

        if isinstance(captured, picking.Question):
            self.has_changed = False
            picking.ask(context, captured)
            return
        self.tell_all(*self._rigs.finish(context, self._to, is_needed=bool(self.rig)))
        result = self._workflow.finish(captured)
        (camera,) = result.made
        people, bodies = photo.record(camera).people, captured.bodies
        person = people[0]
        show(context, filter(None, (writer.assigned(each.armature) for each in people)))
        if context.mode == "OBJECT" or (context.mode == "POSE" and person.is_body):
            objects.select_only(context, person.armature)
        look_through(context, camera)

        one, several = ("a body", "bodies") if person.is_body else ("a take", "takes")
        made = f"{len(bodies)} {several}" if len(bodies) > 1 else one
        count = sum(each[0].clip.frames for each in shots.of(bodies))
        frames = f" with {count} frames" * (count > 1)
        self.tell("INFO", f"Added {made}{frames}.")
        self.tell_all(result.notes, result.warnings)


def _from_panel(context: Context, arguments: dict[str, Any]) -> dict[str, Any]:
    """The panel's settings and the preferences, except where the arguments say otherwise."""
    from ...scene.rigs import armatures

    options = context.scene.kinemime_photo
    status.look_at_store()
    is_one = "box" in arguments or "person" in arguments
    values = {
        "model": photo.chosen_model(context.scene).name,
        "all": options.people == "all" and not (is_one or arguments.get("rig") or arguments.get("pick")),
        "mesh": options.mesh,
        "height": options.height,
        "lens": options.lens,
        "no_level": not options.level,
        "fps": armatures.frame_rate(),
        **arguments,
        **compute_values(context, arguments),
    }
    # Blender's floats have 32 bits, so a limit that is typed in would lie just outside the limits.
    values |= {"model": name_or_path(values["model"]), "height": round(values["height"], 4)}
    return values | {name: values[name] or None for name in ("model", "lens", "height")}


def _target(context: Context, arguments: dict[str, Any], by_button: bool) -> Object | None:
    """The character to pose in place of a new body. A script gets a body unless it has selected a character."""
    if "rig" in arguments:
        return use.named(context, arguments["rig"]) if arguments["rig"] else None
    selected, scene = (selection.character if by_button else selection.selected)(context), context.scene
    is_wanted = selected and scene.kinemime_photo.use_selected and not photo.is_body(scene, selected)
    return selected if is_wanted else None


def _job(workflow: Photo, asks: str | None, arguments: dict[str, Any]) -> Job[Any]:
    """`asks` is None where nobody can answer, "always", or the panel's choice for several people."""
    from ...jobs.capture.detection import NobodyFound

    yield Progress("Reading the picture", 0, 0)
    if asks in ("always", "ask"):
        picture, boxes = yield from workflow.people()
        if asks == "always" or len(boxes) > 1:
            return picking.Question.of(picture, boxes, arguments, can_take_all=True)
    try:
        captured = yield from workflow.run()
    except NobodyFound as error:
        if not asks:
            raise refusal("{} In a script: box=(left, top, right, bottom).", error.problem) from error
        return picking.Question.of(*(yield from workflow.people()), arguments, can_take_all=False)
    _ = captured.backdrop  # Make it in this thread.
    return captured
