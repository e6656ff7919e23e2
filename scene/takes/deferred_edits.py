"""What a clip leaves to be done on the rig that plays it, since two bodies differ: its speed, stance and hands."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...edits import cycling
from ...edits.blending import Span
from ...edits.pipeline import pose_at
from ...edits.settings import Edits
from ...motion import travel
from ...motion.clip import Clip, noted
from ...retarget.placing import RootMotion
from ...retarget.roles.bone_map import BoneMap
from ...retarget.source import SourceMotion
from ..actions import sampling, writer
from ..edits import apply, hands
from ..rigs.spaces import CharacterSpace
from .add import Take


def finished(
    put: Callable[[Clip, RootMotion], Take],
    armature: Object,
    clip: Clip,
    root_motion: RootMotion,
    bone_map: BoneMap | None = None,
) -> Take:
    """`put` adds the take. A clip in place is given to it with its travel, which shows where the feet are planted."""
    edits = Edits.from_entry(clip.origin.settings.get("on_rig"))
    if not edits.stance and clip.origin.settings.get("stance") and _ends_alike(clip):
        edits = replace(edits, stance=pose_at(clip, 0, "The stance"))
    root_motion = root_motion if travel.removed(clip) is None else "in_place"
    clip, warnings = noted(travel.restored(clip), on_rig=None), list[str]()
    if not edits:
        return put(clip, root_motion)
    space, frames = CharacterSpace.of(armature, bone_map), clip.frames
    hands.check(armature, space, edits)
    if edits.loop_speed:
        speed = edits.loop_speed * SourceMotion(clip).figure.leg_length / space.figure.leg_length
        clip, edits = cycling.looped(clip, speed, None, warnings.append), replace(edits, loop=False, loop_speed=None)
    take = put(clip, root_motion)
    first, last = sampling.extent(armature)

    def shown(span: Span | None) -> Span | None:
        start, end = np.rint(np.interp(span or (0, 0), (0, frames - 1), (first, last))).astype(int).tolist()
        return span and (start, end)

    edits = replace(edits, hands_range=shown(edits.hands_range), pin_range=shown(edits.pin_range), for_rig=True)
    warnings += apply.apply(armature, edits, bone_map)
    report = replace(take.report, warnings=(*take.report.warnings, *warnings))
    writer.remember(take.action, writer.origin(take.action), report.as_dict())
    return Take(take.action, report)


def _ends_alike(clip: Clip) -> bool:
    """Whether the clip still begins and ends in one pose, whichever way she faces."""
    return clip.frames > 3 and np.allclose(clip.rotations[0, 1:], clip.rotations[-1, 1:], atol=5e-3)
