"""Plays a clip on a rig, with the edits that it left for the rig since bodies differ: speed, stance and hands."""

from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...edits.blending import Span
from ...edits.loop import looped
from ...edits.settings import Edits, pose_at
from ...motion import loops, travel
from ...motion.clip import Clip, noted
from ...retarget.fitting import RigGoals
from ...retarget.placing import RootMotion
from ...retarget.roles.bone_map import BoneMap
from ...retarget.source import SourceMotion
from ..actions import sampling, writer
from ..edits import apply, hands, timing
from ..rigs.spaces import CharacterSpace
from .add import Take, add


def play(
    armature: Object,
    clip: Clip,
    root_motion: RootMotion,
    bone_map: BoneMap | None = None,
    name: str | None = None,
    *,
    goals: RigGoals | None = None,
    first: int = 1,
) -> Take:
    """Add any clip as a take from the scene's frame `first`. The `goals` count the scene's frames.

    A clip that was made as a loop, and whose ends still meet, stays one. A clip in place is solved with its travel,
    which shows where the feet are planted.
    """
    edits = Edits.left_in(clip)
    if not edits.stance and clip.origin.settings.get("stance") and _ends_alike(clip):
        edits = replace(edits, stance=pose_at(clip, 0, "stance"))
    root_motion = root_motion if travel.removed(clip) is None else "in_place"
    clip, warnings = travel.restored(clip), list[str]()
    if edits:
        space = CharacterSpace.of(armature, bone_map)
        hands.check(armature, space, edits)
        if edits.loop_speed:
            speed = edits.loop_speed * SourceMotion(clip).figure.leg_length / space.figure.leg_length
            clip = looped(clip, speed, None, warnings.append)
    moved, clip = Edits.left_in(clip), noted(clip, on_rig=None)  # A loop's new speed moves the ranges.
    loop = bool(clip.origin.settings.get("loop")) and loops.ends_meet(clip)
    goals = goals and goals.repeated([(-first, np.zeros(3))])
    take = add(armature, clip, bone_map=bone_map, root_motion=root_motion, name=name, goals=goals, loop=loop)
    if first != 1:
        timing.move(armature, first - 1, (1, take.report.frames))
    if not edits:
        return take
    extent = sampling.extent(armature)

    def shown(span: Span | None) -> Span | None:
        start, end = np.rint(np.interp(span or (0, 0), (0, clip.frames - 1), extent)).astype(int).tolist()
        return span and (start, end)

    edits = replace(moved, stance=edits.stance, hands_range=shown(moved.hands_range), pin_range=shown(moved.pin_range))
    warnings += apply.apply(armature, replace(edits, loop=False, loop_speed=None, for_rig=True), bone_map)
    report = replace(take.report, warnings=(*take.report.warnings, *warnings))
    writer.remember(take.action, writer.origin(take.action), report.as_dict())
    return Take(take.action, report)


def _ends_alike(clip: Clip) -> bool:
    """Whether the clip still begins and ends in one pose, whichever way the character faces."""
    return clip.frames > 3 and np.allclose(clip.rotations[0, 1:], clip.rotations[-1, 1:], atol=5e-3)
