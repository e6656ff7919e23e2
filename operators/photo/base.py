"""What the operators for photos share."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

import bpy
from bpy.types import Area, Context, Object, Operator

from ...errors import KinemimeError
from ...scene.capture import views
from ...scene.files.paths import absolute
from ...scene.properties import status
from ..base import JobOperator, Result, requires

if TYPE_CHECKING:
    from ...bodies.capture.picture import Picture


class PhotoJob(JobOperator):
    bl_options = {"UNDO"}
    board = "photo"
    poll = requires("Kinemime is busy. Wait, or press Esc", lambda context: "motion" not in status.running)


def source_of(context: Context, arguments: dict[str, Any]) -> Path | Picture:
    """What the arguments name, or else the panel's image, or else the file that was opened last."""
    from ...scene.capture import cameras, footage

    options = context.scene.kinemime_photo
    name, path = arguments.get("image", ""), arguments.get("filepath", "")
    image = None if path else bpy.data.images.get(name) if name else options.image
    if image and image.source in ("MOVIE", "SEQUENCE"):
        file = Path(bpy.path.abspath(image.filepath, library=image.library))
        return file if image.source == "MOVIE" else footage.pattern_of(file)
    if image:
        return cameras.read(image)
    if not (path := path or name or options.filepath):
        raise KinemimeError("There is no photo. Open one, drop one on the viewport, or choose an image of this file.")
    return absolute(path)


def viewport(context: Context) -> Area | None:
    """The viewport that the user works in, or else the largest."""
    areas = [area for area in context.screen.areas if area.type == "VIEW_3D"] if context.screen else []
    return max(areas, key=lambda area: (area == context.area, area.width * area.height), default=None)


def inside(context: Context, area: Area) -> Any:
    """A context in the viewport's main region, wherever the button was."""
    return context.temp_override(area=area, region=next(each for each in area.regions if each.type == "WINDOW"))


def look_through(context: Context, camera: Object) -> None:
    """Show the camera in the viewport, and leave the scene's camera alone. If it is shown already, the zoom stays."""
    context.scene.kinemime_photo.camera, area = camera, viewport(context)
    if area and views.seen_through(context.scene, area.spaces.active) != camera:
        views.look_through(context.scene, area.spaces.active, camera)
        if not bpy.app.background:
            with inside(context, area):
                bpy.ops.view3d.view_center_camera()


def hand_over(caller: Operator, name: str, **arguments: Any) -> Result:
    """Start another operator as its button would, with its own undo step. A dialog's own job could not be modal."""
    try:
        getattr(bpy.ops.kinemime, name)("INVOKE_DEFAULT", True, **arguments)
    except RuntimeError as error:
        caller.report({"ERROR"}, str(error).strip().removeprefix("Error: "))
        return {"CANCELLED"}
    return {"FINISHED"}
