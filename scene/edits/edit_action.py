"""Edits any action, in a copy of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import bpy
import numpy as np
from bpy.types import Action, Object

from ...edits import parts
from ...edits.pipeline import edited
from ...edits.settings import Edits
from ...motion.clip import Clip
from ...motion.names import cut
from ...motion.rotations import inverse
from ...motion.splicing import joined
from ..actions import fcurves, original_state, sampling, writer
from ..actions.keying import Channel, rotation_name
from ..actions.rekeying import rekey
from ..actions.sampling import SampledAction
from ..actions.slots import TAKE_KEY
from ..rigs import lookup
from ..rigs.spaces import CharacterSpace
from ..takes import take_list
from ..takes.play import play
from . import apply

SLATE_KEY = "kinemime_shot"
_TRAVELS = {"hips": "travelling", "root": "root motion", "in_place": "in place"}


@dataclass(frozen=True)
class Edited:
    action: Action
    warnings: list[str]


def edit(armature: Object, edits: Edits) -> Edited:
    """Assign an edited copy of the action that she plays. Ranges count the scene's frames.

    With no action, a layer or a hand shape goes onto the pose that she shows. After an error all is as it was.
    """
    lookup.check_editable(armature)
    if writer.assigned(armature) or not (edits.layer or edits.hands):
        edits.check(*sampling.extent(armature))
    if edits.loop:
        return _looped(armature, edits)
    with copied(armature, _summary(edits)) as action:
        warnings = apply.apply(armature, edits)
        if edits.range or edits.speed != 1 or edits.mirror or edits.travel:
            action.pop(SLATE_KEY, None)  # Its frames and places no longer hold.
    return Edited(action, warnings)


def _looped(armature: Object, edits: Edits) -> Edited:
    """Closing a loop moves every bone on every frame, so it is made of the motion and not of her keys."""
    source, start, warnings = writer.assigned(armature), sampling.extent(armature)[0], list[str]()
    space = CharacterSpace.of(armature)
    root_motion = edits.travel or SampledAction.whole(armature, space).root_motion(space)
    spans = {name: getattr(edits, name) for name in ("range", "layer_range", "hands_range", "pin_range")}
    counted: dict[str, Any] = {name: (span[0] - start, span[1] - start) for name, span in spans.items() if span}
    clip = lookup.read_clip(armature, span=sampling.extent(armature))
    clip = edited(clip, replace(edits, **counted, for_rig=True), warnings.append)
    take = play(armature, clip, root_motion, name=_name(source, _summary(edits)), first=start)
    return Edited(take.action, [*warnings, *take.report.warnings])


def retaken(armature: Object, space: CharacterSpace, source: Action, recording: SampledAction, clip: Clip) -> Action:
    """Assign a copy of `source` that plays `clip`, which is a stretch of its `recording` with some parts made anew."""
    take_list.assign(armature, source)
    with copied(armature, " / ".join(filter(None, clip.origin.prompts)) or "retake") as action:
        whole = SampledAction.whole(armature, space)
        made = joined([whole.clip])
        rows = (recording.start - whole.start + np.arange(clip.frames)).clip(0, made.frames - 1)
        made.rotations[rows] = made.rotations[rows] @ inverse(recording.clip.rotations) @ clip.rotations
        made.root_positions[rows] += clip.root_positions - recording.clip.root_positions
        rekey(armature, space, whole, space.pose_of(made))
        writer.remember(action, clip.origin, writer.report(armature))
    return action


def _summary(edits: Edits) -> str:
    shapes = [each if isinstance(each, str) else "posed hand" for each in edits.hands.values()]
    words = [
        edits.range and "trimmed",
        edits.speed != 1 and f"{edits.speed:g}x",
        edits.mirror and "mirrored",
        edits.loop and "loop",
        *(name.replace("_", " ") for name in edits.parts),
        edits.stance and "stance",
        edits.travel and _TRAVELS[edits.travel],
        *(shape.replace(parts.UNKEYED, "free fingers") for shape in shapes),
        edits.pins and "pinned",
    ]
    return ", ".join(dict.fromkeys(word for word in words if isinstance(word, str))) or "copy"


def _name(source: Action | None, label: str) -> str:
    """A name holds 63 bytes, and its end tells the copies apart."""
    ending = cut(f", {label}", 36)
    return cut(source.name if source else "Pose", 59 - len(ending.encode())) + ending


@contextmanager
def copied(armature: Object, label: str) -> Iterator[Action]:
    """Assign a take that is a copy of her action. An error takes it away again."""
    source, before = writer.assigned(armature), original_state.of(armature)
    action = source.copy() if source else _of_pose(armature)
    try:
        original_state.store(action, before)
        if action.asset_data:
            action.asset_clear()
        action.name, action.use_fake_user = _name(source, label), True
        if TAKE_KEY not in action:
            writer.remember(action, writer.origin(source), None)
        take_list.assign(armature, action)
        for curve in fcurves.curves_of(armature):
            if len(curve.sampled_points):
                curve.convert_to_keyframes(*map(round, curve.range()))
        yield action
    except BaseException:
        take_list.assign(armature, source)
        bpy.data.actions.remove(action)
        raise


def _of_pose(armature: Object) -> Action:
    rig, bone_map = lookup.target(armature)
    action, frame = writer.Writer(armature, "Pose").action, bpy.context.scene.frame_current
    for role, name in bone_map.bones.items():
        bone = armature.pose.bones[bone_map.controls.get(role, name)]
        if rig.index[bone.name] not in rig.links or role in bone_map.controls:
            Channel(armature, bone, rotation_name(bone)).keyed(frame)
    return action
