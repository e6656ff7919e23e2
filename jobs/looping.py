"""Generates a loop: finds a cycle in a draft, has the model bridge its ends if they differ, and closes it."""

import math
from dataclasses import replace

import numpy as np

from ..engine.sampler import TRANSITION_FRAMES
from ..motion import loops
from ..motion.clip import Clip
from ..motion.constraints import within
from ..motion.splicing import joined, part, shifted
from ..progress import Job
from .performer import Performer, Scene
from .retake import Retake
from .script import MOST_FRAMES

FEWEST_FRAMES = 10
_RUN_UP = 45  # Frames that a model may take to get going.
_SMALL_GAP = 0.10  # m. Ends that are this alike are blended, which spoils less than new motion would.
_LONGEST_BRIDGE = 90


def looped(performer: Performer, scene: Scene) -> Job[Clip]:
    frames = sum(scene.lengths)
    if len(scene.beats) == 1 and not scene.constraints and scene.noise is None:
        spare = min(math.ceil(frames * loops.MOST_STRETCH) + _RUN_UP, MOST_FRAMES) - frames
        draft = yield from performer.raw(scene.padded(0, spare))
        cycle = loops.placed(loops.best_cycle(draft, frames), np.array(scene.start), scene.heading)
    else:  # What happens when was asked for, so the draft is neither cut nor stretched.
        cycle = yield from performer.take(scene)
    if loops.gap(cycle) > _SMALL_GAP:
        cycle = yield from _bridged(performer, scene, cycle)
    return loops.closed(cycle, scene.constraints, cleanup=performer.cleanup)


def _bridged(performer: Performer, scene: Scene, cycle: Clip) -> Job[Clip]:
    """Redo the end, so that it leads into the next cycle's beginning."""
    period = cycle.frames - 1
    first = period - min(round(0.4 * period), _LONGEST_BRIDGE)
    following = shifted(part(cycle, slice(3 * TRANSITION_FRAMES)), loops.travel(cycle))
    retake = Retake(joined([part(cycle, slice(period)), following]), first, period - 1, cycle.skeleton, cycle.fps)
    asked = [replace(each, frames=each.frames + first) for each in within(scene.constraints, first, period)]
    bridge = retake.scene([replace(scene.beats[-1], frames=retake.frames)], asked)
    return part((yield from retake.run(performer, bridge, "Closing the loop")), slice(cycle.frames))
