"""Makes edits to the action that an armature plays, in that action itself."""

from bpy.types import Object

from ...edits import mirror, pipeline, retime, trim
from ...edits.settings import Edits
from ...retarget.roles.bone_map import BoneMap
from ..actions import sampling
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from ..staging import scenery
from . import hands, mirroring, timing
from .editable import EditableAction


def apply(armature: Object, edits: Edits, bone_map: BoneMap | None = None) -> list[str]:
    """Change the assigned action itself, and return warnings. Trim, retime and mirror keep the user's keys."""
    pipeline.check(edits, sampling.extent(armature))
    scenery.check(edits.cues)
    if edits.range:
        timing.trim(armature, *edits.range)
    if edits.speed != 1:
        timing.retime(armature, edits.speed)
    if not (remaining := [edit for edit in pipeline.asked(edits) if edit not in (trim, retime)]):
        return []
    warnings: list[str] = []
    with armatures.frame_kept():
        armatures.go_to(sampling.extent(armature)[0])  # The object may move too: it rests where it starts.
        space = CharacterSpace.of(armature, bone_map)
        hands.check(armature, space, edits)
        if edits.mirror:
            mirroring.flip(armature, space)
            remaining.remove(mirror)
        take = EditableAction(armature, space, edits, warnings.append)
        for edit in remaining:
            edit.apply(take, edits)
        take.commit()
    return warnings
