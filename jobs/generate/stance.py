"""Makes the model start from a stance and return to it, by adding key poses."""

from dataclasses import replace

import numpy as np

from ...edits.clip_pose import ClipPose
from ...edits.stance import home, placed
from ...motion.cleanup import hinges
from ...motion.clip import Clip
from ...motion.constraints import Constraint, held
from ...motion.rotations import Array
from ...motion.splicing import headings, part, shifted, turned
from ...progress import Job
from ...retarget import transfer
from .runner import ModelRunner, MotionPlan

_HELD = 3  # Frames at either end, which show the model that the body is at rest there.
_STOPPING = 8  # Frames' worth of travel lost by coming to a halt.


def framed(runner: ModelRunner, plan: MotionPlan, stance: Clip, is_loop: bool) -> Job[MotionPlan]:
    """The plan with the stance as key poses at both ends. A first pass shows where the motion leads."""
    frames, posed = sum(plan.lengths), ClipPose(transfer.poses_onto(stance, runner.model.skeleton))
    posed.pose = home(posed.pose, posed.figure, np.zeros(3))
    first = shifted(turned(posed.clip(), plan.heading), np.insert(plan.start, 1, 0))
    rows, (x, _, z) = np.arange(min(_HELD, frames // 2)), first.root_positions[0].tolist()
    constraints = [*plan.constraints, *_keys(first, rows)]
    opened = replace(plan, constraints=constraints, start=(x, z), heading=float(headings(first)[0]))

    first_pass = yield from runner.raw(opened, "First pass")
    end = part(first_pass, np.array([frames - 1 if plan.constraints else max(frames - 1 - _STOPPING, 0)]))
    if is_loop:  # It ends facing as it begins.
        end = replace(first, root_positions=end.root_positions)
    last = ClipPose(first)
    last.pose = placed(last.pose, last.figure, last.playing(end))
    return replace(opened, constraints=[*constraints, *_keys(hinges.limited(last.clip()), frames - len(rows) + rows)])


def _keys(pose: Clip, frames: Array) -> list[Constraint]:
    poses = part(pose, 0 * frames)
    return held(frames, poses, poses.root_positions[:, ::2])
