"""Plays a clip on a rig, with the edits that it left for the rig since bodies differ: speed, stance, hands, cues."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from bpy.types import Object

from ...edits.blending import Span
from ...edits.cues import Cue, named
from ...edits.loop import looped
from ...edits.settings import Edits, pose_at
from ...motion import loops, travel
from ...motion.clip import Clip, noted
from ...motion.retime import resample
from ...retarget.fitting import RigGoals
from ...retarget.placing import RootMotion
from ...retarget.roles.bone_map import BoneMap
from ...retarget.source import SourceMotion
from ..actions import writer
from ..edits import apply, hands, timing
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from ..staging import scenery
from .add import Take, add, loop_frames


def play(
    armature: Object,
    clip: Clip,
    root_motion: RootMotion,
    bone_map: BoneMap | None = None,
    name: str | None = None,
    *,
    goals: RigGoals | None = None,
    cues: Sequence[Cue] = (),
    first: int = 1,
) -> Take:
    """Add any clip as a take from the scene's frame `first`. The `goals` and the `cues` count the scene's frames.

    A clip that was made as a loop, and whose ends still meet, stays one. A clip in place is solved with its travel,
    which shows where the feet are planted.
    """
    edits = Edits.left_in(clip)
    if not edits.stance and clip.origin.settings.get("stance") and _ends_alike(clip):
        edits = replace(edits, stance=pose_at(clip, 0, "stance"))
    root_motion = root_motion if travel.removed(clip) is None else "in_place"
    clip, warnings = travel.restored(clip), list[str]()
    scenery.check([*edits.cues, *cues])
    if edits:
        space = CharacterSpace.of(armature, bone_map)
        hands.check(armature, space, edits)
        if edits.loop_speed:
            speed = edits.loop_speed * SourceMotion(clip).figure.leg_length / space.figure.leg_length
            clip = looped(clip, speed, None, warnings.append)
    moved, clip = Edits.left_in(clip), noted(clip, on_rig=None)  # A loop's new speed moves the ranges.
    loop = bool(clip.origin.settings.get("loop")) and loops.ends_meet(clip)
    goals = None if goals is None else goals.repeated([(-first, np.zeros(3))])

    def shown(span: Span | None) -> Span | None:
        if span is None:
            return None
        frames = loop_frames(clip.frames, clip.fps) if loop else resample(clip, armatures.frame_rate()).frames
        start, end = np.rint(np.interp(span, (0, clip.frames - 1), (first, first + frames - 1))).astype(int).tolist()
        return start, end

    cues = (*(replace(cue, span=shown(cue.span)) for cue in moved.cues), *cues)
    # The scene has the last word over a stance and the hands' shapes, and it does not repeat with a loop.
    waits = bool(named(cues) and (edits.stance or edits.hands or loop))
    adding = partial(add, bone_map=bone_map, root_motion=root_motion, name=name, goals=goals, loop=loop, first=first)
    take = adding(armature, clip, cues=None if waits else cues)
    if first != 1:
        timing.move(armature, first - 1, (1, take.report.frames))
    edits = replace(moved, stance=edits.stance, hands_range=shown(moved.hands_range), pin_range=shown(moved.pin_range))
    if not (edits := replace(edits, cues=cues if waits else ())):
        return take
    warnings += apply.apply(armature, replace(edits, loop=False, loop_speed=None, for_rig=True), bone_map)
    report = replace(take.report, warnings=(*take.report.warnings, *warnings))
    writer.remember(take.action, writer.origin(take.action), report.as_dict())
    return Take(take.action, report)


def _ends_alike(clip: Clip) -> bool:
    """Whether the clip still begins and ends in one pose, whichever way the character faces."""
    return clip.frames > 3 and np.allclose(clip.rotations[0, 1:], clip.rotations[-1, 1:], atol=5e-3)
