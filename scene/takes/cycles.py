"""Puts a loop on a rig so that it is still one there, at the scene's frame rate."""

import math
from dataclasses import replace

import numpy as np
from bpy.types import Object

from ...motion import loops
from ...motion.clip import Clip, with_fingers
from ...motion.splicing import joined, part, sampled, shifted
from ...retarget import fitting, placing, report
from ...retarget.fitting import RigGoals
from ...retarget.placing import RootMotion
from ...retarget.roles.bone_map import BoneMap
from ...retarget.solve import solve
from ...retarget.source import SourceMotion
from ..actions import fcurves
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from . import add as takes
from . import deferred_edits

_SETTLING = 2.0  # s of repeats on either side, after which retargeting no longer feels the ends.


def frames_in_scene(frames: int, fps: float) -> int:
    """A cycle is stretched a little, so that it closes on a whole frame of the scene."""
    return max(round((frames - 1) * armatures.frame_rate() / fps), 2) + 1


def play(
    armature: Object, clip: Clip, root_motion: RootMotion, bone_map: BoneMap | None = None, name: str | None = None
) -> takes.Take:
    """Add any clip as a take. One that was made as a loop, and whose ends still meet, stays a loop."""

    def put(clip: Clip, root_motion: RootMotion) -> takes.Take:
        if clip.origin.settings.get("loop") and loops.ends_meet(clip):
            return add(armature, CharacterSpace.of(armature, bone_map), clip, RigGoals(), root_motion, name)
        return takes.add(armature, clip, bone_map=bone_map, root_motion=root_motion, name=name)

    return deferred_edits.finished(put, armature, clip, root_motion, bone_map)


def add(
    armature: Object,
    space: CharacterSpace,
    clip: Clip,
    goals: RigGoals,
    root_motion: RootMotion,
    name: str | None = None,
) -> takes.Take:
    """Solve the middle one of several repeats, so that its ends are treated like any other frames."""
    clip = with_fingers(clip)
    fps, period, way = armatures.frame_rate(), frames_in_scene(clip.frames, clip.fps) - 1, loops.travel(clip)
    before = math.ceil(_SETTLING * fps / period)
    turns = range(2 * before + 1)
    long = joined([shifted(part(clip, slice(-1)), turn * way) for turn in range(len(turns) + 1)])
    long = sampled(long, np.arange(len(turns) * period + 1) * (clip.frames - 1) / period, fps)
    solution = solve(SourceMotion(shifted(long, -before * way)), space.figure, space.bone_map)
    goals = goals.repeated((turn * period, (turn - before) * way * solution.scale) for turn in turns)
    unchanged = report.measure(solution, in_place=root_motion == "in_place")
    fitting.fit(solution.pose, space.figure, goals, solution.source.contacts, fps)
    places, keyed = placing.places(solution, space.bone_map, root_motion)

    rows = before * period + np.arange(period + 1)
    places = {bone: (turn[rows], head[rows]) for bone, (turn, head) in places.items()}
    travel = space.figure.to_world @ way * solution.scale * (root_motion != "in_place")
    for turn, head in places.values():
        turn[-1], head[-1] = turn[0], head[0] + travel
    cycle = replace(
        solution, source=SourceMotion(part(solution.source.clip, rows)), pose=fitting.part(solution.pose, rows)
    )
    take = takes.write(armature, cycle, space.bone_map, places, keyed, root_motion, name, unchanged)
    take.action.use_frame_range = take.action.use_cyclic = True
    take.action.frame_range = 1, period + 1
    for curve in fcurves.curves_of(armature):
        fcurves.repeat(curve)
    return take
