"""The tasks for photos that `headless` runs. Each replaces the open file."""

import importlib
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import bpy
from bpy.types import Object

from ...bodies.capture import files, shots
from ...bodies.human.data import topology
from ...motion.clip import Origin
from ...retarget.roles.bone_map import BoneMap, load
from .. import registering
from ..actions import writer
from ..capture import body_rigs, photos, videos, views
from ..capture.backdrops import Backdrop
from ..capture.footage import Footage
from ..export import exporters, saving, stage, textured_obj, textures
from ..export.played_takes import ExportedTake, frames_of
from ..files import importing, pick_armature, targets
from ..properties import photo
from ..rigs import lookup


def get_ready(ending: str) -> None:
    """Load what takes longest in `write`, for a file with this ending."""
    topology()
    if ending != ".blend":
        importlib.import_module("scipy.spatial")  # For the check of the exported mesh.
    if ending == ".glb":  # The add-on loads most of its code at its first use.
        importing.start_empty(24)
        with tempfile.TemporaryDirectory(prefix="kinemime-") as folder:
            exporters.write([], [], empty := Path(folder, "empty.glb"), Origin(), is_still=True)
            importing.open_file(empty)


def write(
    source: str,
    behind: dict[str, Any],
    model: str,
    level: bool,
    temp_path: str,
    output: str,
    rig: str | None,
    bone_map: str | None,
    armature_name: str | None,
    everyone: bool = False,
) -> list[str]:
    """Build the bodies, or pose the rig, and write `temp_path`, which is to become `output`. Returns warnings."""
    bodies, footage = files.read(Path(source)), behind["footage"]
    footage = footage and Footage(**footage | {"path": Path(footage["path"]), "files": (*map(Path, footage["files"]),)})
    backdrop = Backdrop(behind["name"], Path(behind["photo"]).read_bytes(), footage, behind["first"])
    clip, chosen = bodies[0].clip, load(bone_map) if bone_map else None
    with _registered(), importing.writing(output):
        cast, said = _open_cast(Path(rig), clip.fps, armature_name, chosen, everyone) if rig else ([], [])
        onto = next(filter(None, cast), None)
        scene = bpy.context.scene if onto else importing.start_empty(clip.fps)
        for character in filter(None, cast):
            character.data.pose_position = "POSE"
        if footage:
            camera, warnings = videos.build(scene, bodies, backdrop, model, level=level, cast=cast, bone_map=chosen)
        else:
            camera, warnings = photos.build(scene, bodies, backdrop, model, level=level, onto=onto, bone_map=chosen)
        warnings = said + warnings
        if cast and (people := max(map(len, shots.of(bodies)))) > len(cast):
            warnings.append(f"There are {people} people, and characters for {len(cast)}. The others have new bodies.")
        armatures = [person.armature for person in photo.record(camera).people]
        if clip.frames > 1 and (take := writer.assigned(armatures[0])):
            scene.frame_start, scene.frame_end = 1, round(take.frame_range[1])
        scene.frame_set(1)
        if not output.lower().endswith(".blend"):
            are_new = not onto and all(body.is_human for body in bodies)
            how = {"are_new_humans": are_new, "play": clip.frames > 1}
            return warnings + exporters.export_still(armatures, Path(temp_path), clip.origin, **how)
        if not scene.camera:  # That of a rig's file stays, with its resolution.
            scene.camera, scene.render.resolution_percentage = camera, 100
            scene.render.resolution_x, scene.render.resolution_y = bodies[0].camera.size
        for area in (area for screen in bpy.data.screens for area in screen.areas if area.type == "VIEW_3D"):
            views.look_through(scene, area.spaces.active, camera)
        if not onto:  # The file renders as a layer to put over the photo.
            stage.light(scene, scene.collection, "Sky", (0.25, 0.25, 0.25))
            scene.render.film_transparent, bpy.context.view_layer.objects.active = True, armatures[0]
            armatures[0].select_set(True)
        saving.save_blend(Path(temp_path), Path(output))
    return warnings


def check_cast(rig: str, bone_map: str | None, armature_name: str | None) -> None:
    """Refuse now the characters that `write` would refuse for everyone."""
    chosen = load(bone_map) if bone_map else None
    for character in filter(None, _open_cast(Path(rig), 30, armature_name, chosen, everyone=True)[0]):
        lookup.check(character, chosen)


def _open_cast(
    rig: Path, fps: float, names: str | None, bone_map: BoneMap | None, everyone: bool
) -> tuple[list[Object | None], list[str]]:
    """The characters, and warnings."""
    if not everyone:
        character, said = targets.open_target(rig, fps, names, bone_map)
        return [character], said
    importing.open_file(rig, fps)
    return [each and importing.bring_forward(each) for each in pick_armature.cast(rig, names, bone_map)], []


def write_rig(source: str, name: str, temp_path: str) -> None:
    """Save the first body at rest, as a character for `Output`."""
    body = files.read(Path(source))[0]
    scene = importing.start_empty(body.clip.fps)
    body_rigs.add(scene, scene.collection, body, Backdrop(name).title(body.clip.origin))
    bpy.ops.wm.save_as_mainfile(filepath=temp_path, copy=True)


def export(source: str, name: str, origin: list[str], temp_path: str, output: str) -> list[str]:
    """Write an armature of a saved file as it shows, or with the motion that it plays."""
    bpy.ops.wm.open_mainfile(filepath=source, use_scripts=False)
    textures.load_painted(Path(source))
    action = writer.assigned(armature := bpy.data.objects[name, None])
    with importing.writing(output):
        if action and len(frames_of(action)) > 1 and not output.lower().endswith(".obj"):
            takes = [ExportedTake(action, action.name)]
            return list(exporters.export(armature, takes, Path(temp_path), Path(output))["warnings"])
        return exporters.export_still([armature], Path(temp_path), Origin(origin[0], origin[1]))


def export_textured_obj(source: str, name: str, origin: list[str], output: str) -> list[str]:
    """The same for an OBJ file with a texture. It writes the files in their place."""
    bpy.ops.wm.open_mainfile(filepath=source, use_scripts=False)
    textures.load_painted(Path(source))
    textured_obj.write(bpy.data.objects[name, None], Path(output), Origin(origin[0], origin[1]))
    return []


@contextmanager
def _registered() -> Iterator[None]:
    """The camera's record is a property of the add-on, which does not run in this Blender."""
    registering.register(photo)
    try:
        yield
    finally:
        registering.unregister(photo)
