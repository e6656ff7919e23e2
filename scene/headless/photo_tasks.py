"""The tasks for photos that `headless` runs. Each replaces the open file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object, Scene

from ...body.capture import files
from ...motion.clip import Origin
from ...retarget.roles.bone_map import load
from ..actions import writer
from ..capture import body_rigs, photos, views
from ..capture.backdrops import Backdrop
from ..capture.footage import Footage
from ..export import exporters, saving, textures
from ..export.played_takes import ExportedTake, frames_of
from ..files import importing
from ..properties import photo


def write(
    source: str,
    behind: dict[str, Any],
    model: str,
    level: bool,
    draft: str,
    output: str,
    rig: str | None,
    bone_map: str | None,
    armature_name: str | None,
) -> list[str]:
    """Build the bodies, or pose the rig, and write `draft`, which is to become `output`. Returns warnings."""
    bodies, footage = files.read(Path(source)), behind["footage"]
    footage = footage and Footage(**footage | {"path": Path(footage["path"]), "files": (*map(Path, footage["files"]),)})
    backdrop = Backdrop(behind["name"], Path(behind["photo"]).read_bytes(), footage, behind["first"])
    clip, chosen = bodies[0].clip, load(Path(bone_map)) if bone_map else None
    with _registered(), importing.writing(output):
        onto = importing.open_armature(Path(rig), clip.fps, armature_name, chosen) if rig else None
        scene = bpy.context.scene if onto else importing.start_empty(clip.fps)
        if onto:
            onto.data.pose_position = "POSE"
        camera, warnings = photos.build(scene, bodies, backdrop, model, level=level, onto=onto, bone_map=chosen)
        armatures = [person.armature for person in photo.record(camera).people]
        if clip.frames > 1 and (take := writer.assigned(armatures[0])):
            scene.frame_start, scene.frame_end = 1, round(take.frame_range[1])
        scene.frame_set(1)
        if not output.lower().endswith(".blend"):
            return warnings + exporters.export_still(armatures, Path(draft), clip.origin)
        if not scene.camera:  # That of a rig's file stays, with its resolution.
            scene.camera, scene.render.resolution_percentage = camera, 100
            scene.render.resolution_x, scene.render.resolution_y = bodies[0].camera.size
        for area in (area for screen in bpy.data.screens for area in screen.areas if area.type == "VIEW_3D"):
            views.look_through(scene, area.spaces.active, camera)
        if not onto:
            _stage(scene, armatures[0])
        saving.save_blend(Path(draft), Path(output))
    return warnings


def write_rig(source: str, name: str, draft: str) -> None:
    """Save the first body at rest, as a character for `Output`."""
    body = files.read(Path(source))[0]
    scene = importing.start_empty(body.clip.fps)
    body_rigs.add(scene, scene.collection, body, Backdrop(name).title(body.clip.origin))
    bpy.ops.wm.save_as_mainfile(filepath=draft, copy=True)


def export(source: str, name: str, origin: list[str], draft: str, output: str) -> list[str]:
    """Write an armature of a saved file as it shows, or with the motion that it plays."""
    bpy.ops.wm.open_mainfile(filepath=source, use_scripts=False)
    textures.load_painted(Path(source))
    action = writer.assigned(armature := bpy.data.objects[name, None])
    with importing.writing(output):
        if action and len(frames_of(action)) > 1 and not output.lower().endswith(".obj"):
            takes = [ExportedTake(action, action.name)]
            return list(exporters.export(armature, takes, Path(draft), Path(output), exporters.Options())["warnings"])
        return exporters.export_still([armature], Path(draft), Origin(origin[0], origin[1]))


@contextmanager
def _registered() -> Iterator[None]:
    """The camera's record is a property of the add-on, which does not run in this Blender."""
    for each in photo.CLASSES:
        bpy.utils.register_class(each)
    photo.register()
    try:
        yield
    finally:
        photo.unregister()
        for each in reversed(photo.CLASSES):
            bpy.utils.unregister_class(each)


def _stage(scene: Scene, armature: Object) -> None:
    """So that the file renders as a layer to put over it."""
    sun = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    sun.data.energy, sun.data.angle, sun.location.z, sun.rotation_euler = 3.0, 0.15, 4, (0.85, 0, -0.7)
    scene.collection.objects.link(sun)
    scene.world = bpy.data.worlds.new("Sky")
    scene.world.color = 0.25, 0.25, 0.25
    if scene.world.node_tree:
        scene.world.node_tree.nodes["Background"].inputs["Color"].default_value = (*scene.world.color, 1)
    scene.render.film_transparent, scene.view_settings.view_transform = True, "Standard"
    armature.select_set(True)
    bpy.context.view_layer.objects.active = armature
