"""New motion for some frames of a clip, joined to those around them. A continuation retakes added frames."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ...engine.families import MotionModel
from ...motion import face
from ...motion.cleanup import feet, hinges
from ...motion.clip import Clip
from ...motion.constraints import Constraint, RootPath, Target, displaced, held, within
from ...motion.root_path import smooth_path
from ...motion.rotations import Array
from ...motion.splicing import UP, bent, calmed, edges, headings, joined, part, sampled, shifted
from ...progress import Job
from ...retarget import floors, transfer
from .runner import ModelRunner, MotionPlan
from .split_prompts import Beat

_SURROUNDINGS = 45  # Frames on either side, which show where the floor is and where the path leads.


def extended(clip: Clip, frames: int) -> Clip:
    """Hold the last pose for some more frames, which a retake will replace."""
    future = part(clip, np.full(frames, -1))
    relaxing = face.relaxing(clip.face, frames, clip.fps)
    return joined([clip, replace(future, contacts=np.zeros_like(future.contacts), face=relaxing)])


class Retake:
    """The model works on a window of its own frames: the new ones, and a few kept ones on either side."""

    def __init__(self, clip: Clip, first: int, last: int, model: MotionModel) -> None:
        skeleton, fps = model.skeleton, model.fps
        self.clip, self.first, self.last, self.fps = clip, first, last, fps
        # The two nearest kept frames fall on frames of the model, whatever the clip's rate.
        left, right = max(first - 1, 0), min(last + 1, clip.frames - 1)
        steps = max(round((right - left) * fps / clip.fps), (first > 0) + (right > last), 1)
        self._step = (right - left) / steps
        before = min(int(left / self._step + 1e-9), _SURROUNDINGS)
        after = min(int((clip.frames - 1 - right) / self._step + 1e-9), _SURROUNDINGS)
        self._lead = min(before + 1, model.overlap_frames) * (first > 0)
        self._trail = min(after + 1, model.overlap_frames) * (right > last)
        self._window = slice(before - max(self._lead - 1, 0), before + steps + max(self._trail, 1))
        self._time = left - max(self._lead - 1, 0) * self._step  # Of the window's first frame, in the clip's frames.
        self._length = self._window.stop - self._window.start
        self.frames = self._length - self._lead - self._trail  # The new ones.

        times = left + self._step * np.arange(-before, steps + after + 1)
        around = sampled(clip, times, fps)
        # A model knows only a flat floor. Under the new frames, a raised one goes evenly from one seam to the other.
        kept = (times < first - 0.5) | (times > last + 0.5)
        levels = floors.of_clip(part(around, np.flatnonzero(kept))) if kept.any() else np.zeros(1)
        self._raised = UP * np.interp(times, times[kept] if kept.any() else [0], levels)[:, None]
        self._around = shifted(around, -self._raised)
        self._moved = transfer.moved_onto(self._around, skeleton)
        self.scale = transfer.size_ratio(self._around, skeleton)
        self._exact = self._step == 1 and transfer.same_body(self._around, skeleton) is not None
        heights = feet.clearances(self._moved, feet.feet_of(skeleton)).reshape(-1, 4)[self._moved.contacts.astype(bool)]
        self._floor = UP * (np.percentile(heights, 10) if len(heights) else 0)

    def ends(self) -> dict[int, Array]:
        """Where the hips are (x, z) in the two nearest kept frames, at the model's size."""
        frames = [frame for frame in (self.first - 1, self.last + 1) if 0 <= frame < self.clip.frames]
        return {frame: self.clip.root_positions[frame, ::2] * self.scale for frame in frames}

    def pose_before(self) -> Clip:
        """The last kept frame before the new ones, on the model's skeleton and on its flat floor."""
        return shifted(part(self._moved, np.array([self._window.start + max(self._lead - 1, 0)])), -self._floor)

    def plan(
        self,
        beats: Sequence[Beat],
        constraints: Sequence[Constraint],
        noise: Array | None = None,
        above_floor: bool = False,
    ) -> MotionPlan:
        """The constraints are on the model's skeleton, but count the clip's frames."""
        window = shifted(part(self._moved, self._window), -self._floor)
        points, frames = np.array(window.root_positions[:, ::2]), np.arange(self._length)
        lead, trail = frames[: self._lead], frames[self._length - self._trail :]
        track = self._moved.root_positions[:, ::2]
        if len(lead):
            points[lead] = smooth_path(track[: self._window.start + len(lead)])[-len(lead) :]
        if len(trail):
            points[trail] = smooth_path(track[self._window.stop - len(trail) :])[: len(trail)]
        asked, floor = (
            [self._retimed(each) for each in constraints],
            self._floor + self.scale * self._raised[self._window],
        )
        if not above_floor:
            asked = [displaced(each, 0, -floor[each.frames].mean(0)) for each in asked]
        kept = np.concatenate([lead, trail])
        shown = within(asked, 0, self._length) + (held(kept, part(window, kept), points[kept]) if len(kept) else [])
        start, heading = (float(points[0, 0]), float(points[0, 1])), float(headings(window)[0])
        return MotionPlan(beats, shown, start, heading, noise).padded(self._lead, self._trail)

    def run(self, runner: ModelRunner, plan: MotionPlan, label: str = "Generating") -> Job[Clip]:
        new = shifted((yield from runner.take(plan, label)), self._floor)
        kept = np.r_[: self._lead, self._length - self._trail : self._length]
        if len(kept) and not runner.cleanup:  # Clean-up meets the kept frames itself, as key poses.
            new = bent(new, kept, part(self._moved, self._window.start + kept))
            new = calmed(new, edges(np.isin(np.arange(self._length), kept)), kept)
        around = part(self._moved, slice(self._window.start)), part(self._moved, slice(self._window.stop, None))
        back, moving = transfer.moved_back(joined([around[0], new, around[1]]), self._around)
        return self._spliced(shifted(back, self._raised), moving, runner.cleanup)

    def _retimed(self, constraint: Constraint) -> Constraint:
        frames = np.rint((constraint.frames - self._time) / self._step).astype(int)
        return replace(constraint, frames=frames.clip(self._lead, self._length - self._trail - 1))

    def _spliced(self, back: Clip, moving: Array, cleanup: bool) -> Clip:
        """Retargeting to the model and back is not exact, so the error at the seams is faded out inside the range."""
        clip, new = self.clip, slice(self.first, self.last + 1)
        frames = np.arange(max(self.first - 3, 0), min(self.last + 4, clip.frames))
        times = self._window.start + (frames - self._time) / self._step
        made = sampled(back, times, clip.fps)
        made = replace(made, rotations=np.where(moving[:, None, None], made.rotations, clip.rotations[frames]))
        kept = np.flatnonzero((frames < self.first) | (frames > self.last))
        if len(kept):
            made = bent(made, kept, part(clip, frames[kept]), reach=1.0)
        if cleanup:
            made = hinges.limited(made)
        if cleanup and not self._exact:
            raised = UP * np.interp(times, np.arange(len(self._raised)), self._raised[:, 1])[:, None]
            made = transfer.replanted(shifted(made, -raised), self._around, np.isin(np.arange(len(frames)), kept))
            made = shifted(made, raised)
        made = part(made, slice(self.first - frames[0], self.last + 1 - frames[0]))
        result = joined([clip])
        result.rotations[new], result.root_positions[new] = made.rotations, made.root_positions
        result.contacts[new] = made.contacts
        return result


def scaled(constraint: Constraint, scale: float) -> Constraint:
    """Bring a constraint from the size of a clip's body to the model's. Poses were, when they were moved onto it."""
    if isinstance(constraint, Target):
        return replace(constraint, positions=constraint.positions * scale)
    if isinstance(constraint, RootPath):
        return replace(constraint, points=constraint.points * scale)
    return constraint
