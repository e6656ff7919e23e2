"""Which character a clip goes onto: the one that was selected when the work began, or else a new mannequin."""

from dataclasses import dataclass

import bpy
from bpy.types import Context, Object

from ..motion.clip import Clip
from ..retarget.placing import RootMotion
from . import bodies, mannequin, rigs, takes


@dataclass
class Character:
    """Undo invalidates a kept object, but not its session number."""

    session_uid: int | None

    @classmethod
    def selected(cls, context: Context) -> "Character":
        """Refuses, before any long work, an armature that takes cannot go onto."""
        armature = rigs.selected_armature(context)
        if armature:
            rigs.check(armature)
        return cls(armature.session_uid if armature else None)

    def armature(self) -> Object | None:
        return next(
            (item for item in bpy.data.objects if item.session_uid == self.session_uid and item.users_scene), None
        )

    def add_take(self, context: Context, clip: Clip, root_motion: RootMotion, name: str | None = None) -> list[str]:
        """Play the clip, make the scene long enough to show it, and return warnings."""
        warnings, armature = [], self.armature()
        if armature is None:
            if self.session_uid is not None:
                warnings.append("The character was deleted meanwhile, so the take is on a new mannequin.")
            clip, anatomy = bodies.fitted(clip)
            armature = mannequin.add(context.scene, clip.skeleton, anatomy)
            armature.location.xy = context.scene.cursor.location.xy
            self.session_uid = armature.session_uid
            _select_only(context, armature)
        take = takes.add(armature, clip, root_motion=root_motion, name=name)
        context.scene.frame_end = max(context.scene.frame_end, round(take.action.frame_range[1]))
        return [*warnings, *take.report.warnings]


def _select_only(context: Context, armature: Object) -> None:
    """So that the next take goes onto the same mannequin. In the midst of editing something else, that stays active."""
    if context.mode == "OBJECT":
        for item in list(context.view_layer.objects.selected):
            item.select_set(False)
        context.view_layer.objects.active = armature
    armature.select_set(True)
    context.view_layer.update()
