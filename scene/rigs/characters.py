"""Which character a clip goes onto: the one that was chosen when the work began, or else a new mannequin."""

from dataclasses import dataclass

import bpy
from bpy.types import Context, Object

from ...bodies import figures
from ...bodies.mannequin.anatomy import Anatomy
from ...motion.clip import Clip
from ...motion.skeleton import Skeleton
from . import mannequin


@dataclass
class Character:
    """Undo invalidates a kept object, but not its session number."""

    session_uid: int | None
    was_in_scene: bool = True  # Leaving all scenes then counts as being deleted.

    @classmethod
    def of(cls, armature: Object | None) -> "Character":
        return cls(armature.session_uid, bool(armature.users_scene)) if armature else cls(None)

    def armature(self) -> Object | None:
        found = next((item for item in bpy.data.objects if item.session_uid == self.session_uid), None)
        return found if found and (found.users_scene or not self.was_in_scene) else None

    def ready_for(self, context: Context, clip: Clip) -> tuple[Object, Clip, list[str]]:
        """Return the armature, the clip as it fits a new mannequin if one had to be made, and warnings."""
        if armature := self.armature():
            return armature, clip, []
        warnings = ["The character was deleted meanwhile, so the take is on a new mannequin."] * bool(self.session_uid)
        clip, anatomy = figures.fitted(clip)
        armature = new_mannequin(context, clip.skeleton, anatomy)
        self.session_uid = armature.session_uid
        return armature, clip, warnings


def show_until(context: Context, frame: float) -> None:
    """Make the scene long enough."""
    context.scene.frame_end = max(context.scene.frame_end, round(frame))


def new_mannequin(context: Context, skeleton: Skeleton, anatomy: Anatomy | None = None) -> Object:
    return place_and_choose(context, mannequin.add(context.scene, skeleton, anatomy))


def place_and_choose(context: Context, armature: Object) -> Object:
    """Stand a new character under the cursor, and select it, so that the next take goes onto it."""
    armature.location.xy = context.scene.cursor.location.xy
    if context.mode == "OBJECT":  # In another mode, what is being edited stays active.
        for item in list(context.view_layer.objects.selected):
            item.select_set(False)
        context.view_layer.objects.active = armature
    armature.select_set(True)
    context.view_layer.update()
    return armature
