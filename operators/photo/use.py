"""Uses a body from a photo: to pose a character, as a key pose, in the pose library, or as a file."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from bpy.props import BoolProperty, EnumProperty, StringProperty
from bpy.types import Context, Event, Object, Operator

from ...errors import KinemimeError
from ...scene.capture import views
from ...scene.directions import markers, objects
from ...scene.files.paths import absolute
from ...scene.properties import photo, status
from ..base import ONCE, QuickOperator, Result, requires
from ..file_dialogs import SavesInFormat, browse
from .base import look_through, viewport

if TYPE_CHECKING:
    from ...motion.clip import Clip

FORMATS = [
    (".glb", "GLB", "The rigged body, in its pose or with its motion"),
    (".fbx", "FBX", "The rigged body, in its pose or with its motion"),
    (".obj", "OBJ", "The posed mesh alone"),
]


def named(context: Context, name: str) -> Object:
    found = context.scene.objects.get(name)
    if not found or found.type != "ARMATURE":
        names = ", ".join(item.name for item in context.scene.objects if item.type == "ARMATURE") or "none"
        raise KinemimeError(f'The scene has no armature "{name}". It has: {names}.')
    return found


def person(context: Context, name: str) -> tuple[Object, Any]:
    """The camera and the person's record, for the armature of that name or else the chosen one."""
    armature = named(context, name) if name else None
    theirs = (pair for pair in photo.people(context.scene) if pair[1].armature == armature)
    if not (found := next(theirs, None) if name else photo.chosen(context)):
        raise KinemimeError(f"{f'{name} is no' if name else 'There is no'} person from a photo. Drop a photo first.")
    return found


class _UsesPerson(QuickOperator):
    bl_options = {"UNDO"}
    poll = requires("Drop a photo on the viewport first", photo.chosen)

    body: StringProperty(options=ONCE, description="The name of the person's armature; by default the selected one")

    def use(self, context: Context, camera: Object, armature: Object) -> list[str]:
        """Return warnings."""
        raise NotImplementedError

    def act(self, context: Context) -> None:
        camera, found = person(context, self.body)
        warnings = self.use(context, camera, found.armature)
        status.messages["photo"] = [("WARNING", warning) for warning in warnings]
        for warning in warnings:
            self.report({"WARNING"}, warning)


class _UsesPose(_UsesPerson):
    rig: StringProperty(options=ONCE, description="The name of the character's armature; by default the panel's")

    def character(self, context: Context) -> Object | None:
        return named(context, self.rig) if self.rig else photo.character(context)

    @staticmethod
    def pose(camera: Object, armature: Object) -> "Clip":
        from ...motion.clip import Origin
        from ...scene.capture import poses

        kept = photo.record(camera)
        return poses.shown_by(armature, Origin(Path(kept.model).name, kept.licence))


class KINEMIME_OT_photo_pose(_UsesPose, Operator):
    """Put the body's pose on your character, where it stands. With parts chosen, only they change, in a new take"""

    bl_idname = "kinemime.photo_pose"
    bl_label = "Pose Character"

    parts: StringProperty(options=ONCE, description='Body parts such as "right_arm head", in place of the panel\'s')
    key: BoolProperty(options=ONCE, description="Key the pose at this frame; by default as Auto Keying says")

    def use(self, context: Context, camera: Object, armature: Object) -> list[str]:
        from ...edits.settings import Edits
        from ...scene.actions import writer
        from ...scene.capture import poses
        from ...scene.edits import edit_action

        scene, character, is_set = context.scene, self.character(context), self.properties.is_property_set
        if character is None or character == armature:
            raise KinemimeError("There is no other character to pose. Choose one in the Capture panel.")
        pose = self.pose(camera, armature)
        if is_set("parts"):
            parts = tuple(self.parts.replace(",", " ").split())
        else:
            parts = scene.kinemime_editing.marked_parts() if scene.kinemime_photo.use_parts else ()
        if parts:
            return list(edit_action.edit(character, Edits(layer=pose, parts=parts)).warnings)
        key = self.key if is_set("key") else scene.tool_settings.use_keyframe_insert_auto
        warnings = poses.put(character, pose, key=key)
        if writer.assigned(character) and not key:
            warnings.append(f'"{character.name}" plays an action. Key the pose, or it goes when the frame changes.')
        return warnings


class KINEMIME_OT_photo_key_pose(_UsesPose, Operator):
    """Make the body's pose a key pose at this frame, for your character or else for the body. Then press Generate"""

    bl_idname = "kinemime.photo_key_pose"
    bl_label = "Make Key Pose"

    def use(self, context: Context, camera: Object, armature: Object) -> list[str]:
        from ...scene.capture import poses

        character, scene = self.character(context) or armature, context.scene
        ghost = poses.add_key_pose(scene, character, self.pose(camera, armature))
        ghost.name = f"{ghost.name.partition('.')[0]}: {photo.record(camera).title}"
        markers.refresh(scene)
        objects.select_only(context, character)  # For Generate.
        self.report({"INFO"}, f'Added a key pose for "{character.name}" at frame {scene.frame_current}')
        return []


class KINEMIME_OT_photo_library(_UsesPose, Operator):
    """Keep the body's pose as an asset in this file's pose library, for your character or else for the body"""

    bl_idname = "kinemime.photo_library"
    bl_label = "Add to Pose Library"

    def use(self, context: Context, camera: Object, armature: Object) -> list[str]:
        from ...scene.capture import cameras, poses

        character, kept = self.character(context) or armature, photo.record(camera)
        asset, warnings = poses.add_to_library(character, self.pose(camera, armature), kept.title)
        if kept.image:
            cameras.illustrate(asset, kept.image)
        self.report({"INFO"}, f'Added "{asset.name}" to the pose library, for "{character.name}"')
        return warnings


class KINEMIME_OT_photo_view(_UsesPerson, Operator):
    """Look through the photo's camera in this viewport, or stop doing so"""

    bl_idname = "kinemime.photo_view"
    bl_label = "Photo's Camera"

    def use(self, context: Context, camera: Object, armature: Object) -> list[str]:
        scene, area = context.scene, viewport(context)
        is_shown = area and views.seen_through(scene, area.spaces.active) == camera
        if scene.camera == camera:
            views.give_back(scene)
        if area and is_shown:
            views.look_away(area.spaces.active)
        else:
            look_through(context, camera)
        return []


class KINEMIME_OT_photo_export(_UsesPerson, SavesInFormat, Operator):
    """Write the body as it is posed now, or with the motion that it plays"""

    bl_idname = "kinemime.photo_export"
    bl_label = "Export Body"
    bl_options: set[str] = set()

    format: EnumProperty(name="Format", items=FORMATS, description="The kind of file")

    def invoke(self, context: Context, event: Event) -> Result:
        from ...workflows.batch import names

        self.filepath = names.safe(person(context, self.body)[1].armature.name) + self.format
        return browse(self, context)

    def use(self, context: Context, camera: Object, armature: Object) -> list[str]:
        from ...scene.export import game_engines, game_export
        from ...scene.headless import client
        from ...scene.humans import looks

        path, kept = absolute(self.filepath), photo.record(camera)
        if path.suffix.lower() not in (endings := [ending for ending, *_ in FORMATS]):
            raise KinemimeError(f"Cannot write {path}: give a name that ends in one of {', '.join(endings)}.")
        what = {"name": armature.name, "origin": [Path(kept.model).name, kept.licence], "output": path}
        with game_export.saved_copy() as source:
            if path.suffix.lower() == ".obj" and looks.packed_image(person(context, self.body)[1].mesh):
                warnings = client.call("scene.headless.photo_tasks:export_textured_obj", path, source=source, **what)
            else:
                with game_engines.written_together(path, None) as temp_path:
                    task = "scene.headless.photo_tasks:export"
                    warnings = client.call(task, path, source=source, temp_path=temp_path, **what)
        self.report({"INFO"}, f"Wrote {path}")
        return list(warnings)
