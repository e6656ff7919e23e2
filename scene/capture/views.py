"""Looking through a photo's camera while the scene keeps its own camera and resolution. It needs no numpy."""

import bpy
from bpy.types import Camera, Object, Scene, SpaceView3D

from ..properties.photo import record

_RENDER = {"x": "resolution_x", "y": "resolution_y", "u": "pixel_aspect_x", "v": "pixel_aspect_y"}
_borrowed: set[int] = set()  # The addresses of the viewports that were given a photo's camera.


def fit_any_frame(camera: Object) -> None:
    """A camera's frame has the scene's shape, and the photo is fitted into it. So the sensor grows with a wider frame.

    The drivers are simple enough to need no Python.
    """
    data, (width, height) = camera.data, record(camera).size
    if data.animation_data and data.animation_data.drivers.find("sensor_width"):
        return
    frame, photo = "x * u / (y * v)", width / height
    _drive(data, "sensor_width", f"{data.sensor_width:.7g} * max(1, {frame} / {photo:.7g})")
    if data.background_images and (background := data.background_images[0]).image and background.scale != 1:
        # Blender fits a phone's portrait video while that still lies on its side.
        scale = f"min(1, {frame} / {photo:.7g}) / min({frame}, {1 / photo:.7g})"
        _drive(data, "background_images[0].scale", scale)


def _drive(data: Camera, path: str, expression: str) -> None:
    driver = data.driver_add(path).driver
    for name, setting in _RENDER.items():
        variable = driver.variables.new()
        variable.name, variable.type = name, "CONTEXT_PROP"
        variable.targets[0].context_property, variable.targets[0].data_path = "ACTIVE_SCENE", f"render.{setting}"
    driver.expression = expression


def seen_through(scene: Scene, space: SpaceView3D | None) -> Object | None:
    """The camera that the viewport shows, if any."""
    if not (space and space.type == "VIEW_3D" and space.region_3d.view_perspective == "CAMERA"):
        return None
    return space.camera if space.use_local_camera else scene.camera


def look_through(scene: Scene, space: SpaceView3D, camera: Object) -> None:
    if camera != scene.camera:
        fit_any_frame(camera)  # That of an older file has no drivers.
        _borrowed.add(space.as_pointer())
    space.use_local_camera = camera != scene.camera
    space.camera, space.region_3d.view_perspective = camera, "CAMERA"


def look_away(space: SpaceView3D) -> None:
    space.use_local_camera, space.region_3d.view_perspective = False, "PERSP"


def release_viewports() -> None:
    """Once a photo's camera is undone or deleted, its viewport follows the scene's camera again."""
    for area in (area for screen in bpy.data.screens for area in screen.areas) if _borrowed else ():
        space = area.spaces.active
        if space and space.type == "VIEW_3D" and space.as_pointer() in _borrowed and not record(space.camera):
            _borrowed.remove(space.as_pointer())
            if space.use_local_camera and space.camera in (None, bpy.context.scene.camera):
                look_away(space)


def give_back(scene: Scene) -> None:
    """In older files a photo took the scene's camera and resolution, and kept them here."""
    options, render = scene.kinemime_photo, scene.render
    if not options.own_size[0]:
        return
    scene.camera = options.own_camera if options.own_camera and options.own_camera.users_scene else None
    render.resolution_x, render.resolution_y, render.resolution_percentage = options.own_size
    options.own_camera, options.own_size = None, (0, 0, 0)
