"""From a photo or a video to a body. Scripts call `bpy.ops.kinemime.photo(filepath="//jump.jpg")`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy.props import (
    BoolProperty,
    StringProperty,
)
from bpy.types import Context, Object, Operator

from ...errors import refusal
from ...options import PHOTO, RIG
from ...progress import Job, Progress
from ...scene.directions import objects
from ...scene.files.paths import RELATIVE, name_or_path
from ...scene.properties import photo, status
from ...scene.properties.from_options import with_options
from ...scene.rigs import selection
from ..base import ONCE, compute, given
from . import files, picking, use
from .base import PhotoJob, look_through, source_of

if TYPE_CHECKING:
    from ...body.person import Body
    from ...workflows.photo import Capture, CaptureRequest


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
    rig: StringProperty(options=ONCE, description="The name of the armature to pose; if empty, a body is made")
    pick: BoolProperty(options=ONCE, description="First show the picture, to click a person or draw a box")

    def start(self, context: Context) -> Job[Any]:
        from ...scene.capture import decoding, footage
        from ...scene.rigs import lookup
        from ...workflows.photo import Capture

        arguments = {name: value[:] if name in ("box", "range") else value for name, value in given(self).items()}
        order = _order(context, arguments)
        onto = None if order.everyone else _target(context, arguments, self.options.is_invoke)
        if onto:
            lookup.check(onto)
        self._onto = onto.session_uid if onto else None

        # A large photo is read in the job's thread. Only this one may look into a video.
        is_video = isinstance(order.source, Path) and footage.is_footage(order.source)
        capture = Capture(order, decoding.probe) if is_video else None
        self.wind_up = capture.wind_up if capture else None
        asks = None
        if self.options.is_invoke and not bpy.app.background and not (order.box or order.person or order.everyone):
            asks = "always" if self.pick else context.scene.kinemime_photo.people
        return _job(order, capture, asks, arguments)

    def finish(self, context: Context, result: tuple[Capture, list[Body]] | picking.Question) -> None:
        from ...scene.actions import writer
        from ...scene.capture import photos
        from ...scene.rigs.characters import Character, show_until

        if isinstance(result, picking.Question):
            self.has_changed = False
            picking.ask(context, result)
            return
        (capture, bodies), scene = result, context.scene
        onto = Character(self._onto).armature()
        camera, warnings = photos.build(
            scene, bodies, capture.backdrop, capture.model, level=capture.order.level, onto=onto
        )
        armature = photo.record(camera).people[0].armature
        if action := writer.assigned(armature):
            show_until(context, action.frame_range[1])
        if context.mode == "OBJECT" or (context.mode == "POSE" and not onto):
            objects.select_only(context, armature)
        look_through(context, camera)

        clip = bodies[0].clip
        made = f"{len(bodies)} bodies" if len(bodies) > 1 else "a take" if onto else "a body"
        frames = f" with {clip.frames} frames" * (clip.frames > 1)
        self.tell("INFO", f"Added {made}{frames}, made by {clip.origin.model}.")
        self.tell_all(capture.notes, [*capture.warnings, *warnings])


def _order(context: Context, arguments: dict[str, Any]) -> CaptureRequest:
    from ...scene.capture import footage
    from ...scene.rigs import armatures
    from ...workflows.photo import CaptureRequest

    options, either = context.scene.kinemime_photo, arguments.get
    status.look_at_store()
    source = source_of(context, arguments)
    is_one = "box" in arguments or "person" in arguments or (isinstance(source, Path) and footage.is_footage(source))
    return CaptureRequest(
        source,
        model=name_or_path(either("model", photo.chosen_model(context.scene).name)) or None,
        box=either("box"),
        person=either("person"),
        everyone=either("all", options.people == "all" and not is_one and not either("rig") and not either("pick")),
        lens=either("lens", options.lens) or None,
        level=not either("no_level", not options.level),
        range=either("range"),
        step=either("step", 1),
        fps=either("fps", armatures.frame_rate()),
        compute=compute(context, arguments),
    )


def _target(context: Context, arguments: dict[str, Any], by_button: bool) -> Object | None:
    """The character to pose in place of a new body. A script gets a body unless it has selected a character."""
    if "rig" in arguments:
        return use.named(context, arguments["rig"]) if arguments["rig"] else None
    selected, scene = (selection.character if by_button else selection.selected)(context), context.scene
    is_hers = selected and scene.kinemime_photo.use_selected and not photo.is_body(scene, selected)
    return selected if is_hers else None


def _job(order: CaptureRequest, capture: Capture | None, asks: str | None, arguments: dict[str, Any]) -> Job[Any]:
    """`asks` is None where nobody can answer, "always", or the panel's choice for several people."""
    from ...jobs.capture.photo import NobodyFound
    from ...workflows.photo import Capture

    yield Progress("Reading the picture", 0, 0)
    capture = capture or Capture(order)
    if asks in ("always", "ask"):
        picture, boxes = yield from capture.people()
        if asks == "always" or len(boxes) > 1:
            return picking.Question.of(picture, boxes, arguments, can_take_all=not capture.footage)
    try:
        bodies = yield from capture.run()
    except NobodyFound as error:
        if not asks:
            raise refusal("{} In a script: box=(left, top, right, bottom).", error.problem) from error
        return picking.Question.of(*(yield from capture.people()), arguments, can_take_all=False)
    _ = capture.backdrop  # It takes a while to make, and is kept.
    return capture, bodies


CLASSES = (KINEMIME_OT_photo, *files.CLASSES, *picking.CLASSES, *use.CLASSES)
register, unregister = files.register, files.unregister
