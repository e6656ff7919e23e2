"""Makes edits to the action that an armature plays, in that action itself."""

from dataclasses import replace

from bpy.types import Object

from ...edits import append, mirror, pipeline, retime, trim
from ...edits.cues import Cue
from ...edits.settings import OTHER, STILL, Edits
from ...retarget.roles.bone_map import BoneMap
from ..actions import holds, sampling
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from ..staging import scenery, targets
from . import appending, hands, mirroring, timing
from .editable import EditableAction


def apply(armature: Object, edits: Edits, bone_map: BoneMap | None = None) -> list[str]:
    """Change the assigned action itself, and return warnings. Trim, retime and mirror keep the user's keys."""
    pipeline.check(edits, sampling.extent(armature))
    edits = _with_partners(edits)
    scenery.check(edits.cues)
    if edits.range:
        timing.trim(armature, *edits.range)
    warnings: list[str] = []
    for clip in edits.append:
        appending.append(armature, clip, bone_map, warnings.append)
    if edits.append:  # Only now is its length known.
        pipeline.check(replace(edits, range=None, append=()), sampling.extent(armature))
    if edits.speed != 1:
        timing.retime(armature, edits.speed)
    if not (remaining := [edit for edit in pipeline.asked(edits) if edit not in (trim, append, retime)]):
        return warnings
    with armatures.frame_kept():
        armatures.go_to(sampling.extent(armature)[0])  # The object may move too: it rests where it starts.
        space = CharacterSpace.of(armature, bone_map)
        hands.check(armature, space, edits)
        if edits.mirror:
            if holds.unkey(armature):
                warnings.append("Props are not mirrored, so they stay where they are. Pick them up again.")
            mirroring.flip(armature, space)
            remaining.remove(mirror)
        take = EditableAction(armature, space, edits, warnings.append)
        for edit in remaining:
            edit.apply(take, edits)
        take.commit()
        holds.refresh(armature)
    return warnings


def _with_partners(edits: Edits) -> Edits:
    """A hand that is pinned to another character takes that one's hand."""
    named = {side: name for side, name in edits.pins.items() if isinstance(name, str) and name not in (OTHER, STILL)}
    partners = {side: name for side, name in named.items() if targets.character_named(name)}
    cues = [
        Cue("shake_hands", name, edits.pin_range, {"hand": side, "follows": True}) for side, name in partners.items()
    ]
    pins = {side: target for side, target in edits.pins.items() if side not in partners}
    return replace(edits, pins=pins, cues=(*edits.cues, *cues))
