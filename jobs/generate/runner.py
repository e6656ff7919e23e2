"""Runs a motion model on a plan: some beats, their constraints, and where they begin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...engine.families import MotionModel, MotionSampler
from ...engine.sampling import SamplerSettings, Segment, sampled_frames
from ...motion.cleanup import clean_up, targets
from ...motion.clip import Clip
from ...motion.constraints import Constraint, Target
from ...motion.rotations import Array
from ...progress import Job
from .split_prompts import Beat


@dataclass(frozen=True, eq=False)
class MotionPlan:
    """All on the model's skeleton, and at its frame rate."""

    beats: Sequence[Beat]
    constraints: Sequence[Constraint]
    start: tuple[float, float]
    heading: float
    noise: Array | None = None  # In place of the beats' seeds.

    @property
    def lengths(self) -> list[int]:
        return [beat.frames for beat in self.beats]

    def seams(self, overlap: int) -> Array:
        """The first and the last frame that two beats share."""
        ends = np.cumsum(self.lengths)[:-1]
        return np.concatenate([(ends - overlap).clip(min=0), ends])

    def padded(self, before: int, after: int) -> "MotionPlan":
        """Lengthen the first and the last beat."""
        beats = list(self.beats)
        beats[0] = replace(beats[0], frames=beats[0].frames + before)
        beats[-1] = replace(beats[-1], frames=beats[-1].frames + after)
        return replace(self, beats=beats)


@dataclass(frozen=True, eq=False)
class ModelRunner:
    model: MotionModel
    sampler: MotionSampler
    embeddings: dict[tuple[int, str], Array]  # By a beat's row and prompt.
    settings: SamplerSettings
    cleanup: bool

    def raw(self, plan: MotionPlan, label: str = "Generating") -> Job[Clip]:
        """The model's motion without clean-up. The model ignores targets, so call `with_poses` first."""
        rows = sampled_frames(plan.lengths, self.model.overlap_frames)
        if plan.noise is None:
            # numpy promises that RandomState's numbers never change, which it does not for its newer generators.
            draws = (np.random.RandomState([beat.seed, number]) for number, beat in enumerate(plan.beats))
            noises = [
                draw.standard_normal((count, self.model.noise_width)).astype(np.float32)
                for draw, count in zip(draws, rows, strict=True)
            ]
        else:
            noises = np.split(plan.noise, np.cumsum(rows)[:-1])
        embeddings = [self.embeddings[beat.row, beat.prompt] for beat in plan.beats]
        segments = list(map(Segment, embeddings, noises))
        return self.sampler.sample(segments, plan.constraints, self.settings, plan.start, plan.heading, label)

    def with_poses(self, plan: MotionPlan) -> Job[MotionPlan]:
        """Turn the plan's targets into key poses."""
        if not any(isinstance(each, Target) for each in plan.constraints):
            return plan
        clip = yield from self.raw(plan, "First pass")
        first_pass = clean_up(clip, plan.constraints, plan.seams(self.model.overlap_frames))
        return replace(plan, constraints=targets.posed(first_pass, plan.constraints))

    def take(self, plan: MotionPlan, label: str = "Generating") -> Job[Clip]:
        """The motion, cleaned up if that is wanted."""
        clip = yield from self.raw(plan, label)
        return clean_up(clip, plan.constraints, plan.seams(self.model.overlap_frames)) if self.cleanup else clip
