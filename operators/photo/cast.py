"""Gives the people of a video to the user's characters, and goes from one of its shots to another."""

from bpy.props import IntProperty, StringProperty
from bpy.types import Context, Operator

from ...errors import KinemimeError
from ...scene.properties import photo
from ..base import ONCE, QuickOperator, conclude, requires, show
from . import use
from .base import look_through


def _is_filmed(context: Context) -> bool:
    return bool((found := photo.chosen(context)) and found[1].filmed)


class _OfVideo(QuickOperator):
    bl_options = {"UNDO"}
    poll = requires("Drop a video on the viewport first", _is_filmed)


class KINEMIME_OT_photo_cast(_OfVideo, Operator):
    """Give each person's motion to the character that is chosen for them, in the place where the person is"""

    bl_idname = "kinemime.photo_cast"
    bl_label = "Put on Characters"

    body: StringProperty(options=ONCE, description="The name of one person's armature; by default all of the shot")
    rig: StringProperty(options=ONCE, description="The name of that person's character, in place of the panel's")

    def act(self, context: Context) -> None:
        from ...scene.actions import writer
        from ...scene.capture import videos
        from ...scene.rigs import lookup

        camera, chosen = use.person(context, self.body)
        people, rig = list(photo.record(camera).people), use.named(context, self.rig) if self.rig else None
        asked = [chosen] if self.body or rig else people
        cast = [(rig or each.character or each.body) if each in asked else None for each in people]
        players = [armature or each.armature for armature, each in zip(cast, people, strict=True)]
        if twice := next((each for each in filter(None, players) if players.count(each) > 1), None):
            raise KinemimeError(f'"{twice.name}" cannot play two people at once. Choose another for one of them.')
        pairs = zip(people, players, strict=True)
        changes = [(each, player) for each, player in pairs if each.armature and player != each.armature]
        if not changes:
            raise KinemimeError("Everybody is on their character already. Choose another character for a person.")
        for _, player in changes:
            lookup.check(player)
        warnings = [warning for change in changes for warning in videos.recast(context.scene, camera, *change)]
        show(context, filter(None, (writer.assigned(player) for _, player in changes)))
        conclude(self, f"Added a take to {', '.join(player.name for _, player in changes)}.", warnings, "photo")


class KINEMIME_OT_photo_shot(_OfVideo, Operator):
    """Play this shot of the video, and look through its camera"""

    bl_idname = "kinemime.photo_shot"
    bl_label = "Show Shot"

    shot: IntProperty(min=1, default=1, options=ONCE, description="Its number, counted from 1")

    def act(self, context: Context) -> None:
        from ...scene.actions import writer
        from ...scene.capture import videos

        cameras = {photo.record(each).shot: each for each in photo.shots_of(context.scene, use.person(context, "")[0])}
        if not (camera := cameras.get(self.shot)):
            raise KinemimeError(f"The video has no shot {self.shot}. It has {', '.join(map(str, cameras))}.")
        videos.show(context.scene, camera)
        show(context, filter(None, (writer.assigned(each.armature) for each in photo.record(camera).people)))
        look_through(context, camera)
