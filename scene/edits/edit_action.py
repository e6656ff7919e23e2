"""Edits any action, in a copy of it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from bpy.types import Action, Object

from ...edits import pipeline
from ...edits.settings import Edits
from ...motion.clip import Clip
from ...motion.rotations import inverse
from ...motion.splicing import joined
from ..actions import faces, sampling, writer
from ..actions.rekeying import rekey
from ..actions.sampling import SampledAction
from ..actions.slots import SETTINGS_KEY, SOURCE_KEY
from ..rigs import lookup
from ..rigs.spaces import CharacterSpace
from ..takes import take_list
from ..takes.copying import copied, name_after
from ..takes.play import play
from . import apply


@dataclass(frozen=True)
class Edited:
    action: Action
    warnings: list[str]


def edit(armature: Object, edits: Edits) -> Edited:
    """Assign an edited copy of the action that the armature plays. Ranges count the scene's frames.

    With no action, a layer or a hand shape goes onto the pose that it shows. After an error all is as it was.
    """
    lookup.check_editable(armature)
    if writer.assigned(armature) or not (edits.layer or edits.hands):
        pipeline.check(edits, sampling.extent(armature))
    if edits.loop:
        return _looped(armature, edits)
    with copied(armature, name_after(writer.assigned(armature), pipeline.label(edits))) as action:
        warnings = apply.apply(armature, edits)
        if edits.range or edits.speed != 1 or edits.mirror or edits.travel or edits.append or edits.turns:
            action.pop(SETTINGS_KEY, None)  # Its frames and places no longer hold.
    return Edited(action, warnings)


def _looped(armature: Object, edits: Edits) -> Edited:
    """Closing a loop moves every bone on every frame, so it is made of the motion and not of the user's keys."""
    source, start, warnings = writer.assigned(armature), sampling.extent(armature)[0], list[str]()
    space = CharacterSpace.of(armature)
    root_motion = edits.travel or SampledAction.whole(armature, space).root_motion(space)
    spans = {name: getattr(edits, name) for name in ("range", "layer_range", "hands_range", "pin_range")}
    counted: dict[str, Any] = {name: (span[0] - start, span[1] - start) for name, span in spans.items() if span}
    counted["cues"] = tuple(cue.later(-start) for cue in edits.cues)
    clip = lookup.read_clip(armature, span=sampling.extent(armature))
    clip = clip if faces.curves(armature) else replace(clip, face={})  # The user's own shape keys stay as they are.
    clip = pipeline.edited(clip, replace(edits, **counted, for_rig=True), warnings.append)
    take = play(armature, clip, root_motion, name=name_after(source, pipeline.label(edits)), first=start)
    take.action[SOURCE_KEY] = source.name if source else ""
    return Edited(take.action, [*warnings, *take.report.warnings])


def retaken(armature: Object, space: CharacterSpace, source: Action, sampled: SampledAction, clip: Clip) -> Action:
    """Assign a copy of `source` that plays `clip`, which is a stretch of `sampled` with some parts made anew."""
    take_list.assign(armature, source)
    with copied(armature, name_after(source, " / ".join(filter(None, clip.origin.prompts)) or "retake")) as action:
        whole = SampledAction.whole(armature, space)
        made = joined([whole.clip])
        rows = (sampled.start - whole.start + np.arange(clip.frames)).clip(0, made.frames - 1)
        made.rotations[rows] = made.rotations[rows] @ inverse(sampled.clip.rotations) @ clip.rotations
        made.root_positions[rows] += clip.root_positions - sampled.clip.root_positions
        rekey(armature, space, whole, space.pose_of(made))
        writer.remember(action, clip.origin, writer.report(armature))
    return action
