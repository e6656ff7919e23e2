"""Runs a motion model on a scene: some beats, their constraints, and where they begin."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ...engine.kimodo.network import Denoiser
from ...engine.kimodo.sampler import TRANSITION_FRAMES, Guidance
from ...engine.kimodo.sequence import Segment, sample_sequence, sampled_frames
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

    @property
    def seams(self) -> Array:
        """The first and the last frame that two beats share."""
        ends = np.cumsum(self.lengths)[:-1]
        return np.concatenate([(ends - TRANSITION_FRAMES).clip(min=0), ends])

    def padded(self, before: int, after: int) -> "MotionPlan":
        """Lengthen the first and the last beat."""
        beats = list(self.beats)
        beats[0] = replace(beats[0], frames=beats[0].frames + before)
        beats[-1] = replace(beats[-1], frames=beats[-1].frames + after)
        return replace(self, beats=beats)


@dataclass(frozen=True, eq=False)
class ModelRunner:
    denoiser: Denoiser
    embeddings: dict[tuple[int, str], Array]  # By a beat's row and prompt.
    guidance: Guidance
    steps: int
    cleanup: bool
    sampler: str = "ddim"

    def raw(self, scene: MotionPlan, label: str = "Generating") -> Job[Clip]:
        """The model's own motion. It cannot see targets, so `with_poses` comes first."""
        layout, rows = self.denoiser.model.layout, sampled_frames(scene.lengths)
        if scene.noise is None:
            # numpy promises that RandomState's numbers never change, which it does not for its newer generators.
            draws = (np.random.RandomState([beat.seed, number]) for number, beat in enumerate(scene.beats))
            noises = [
                draw.standard_normal((count, layout.width)).astype(np.float32)
                for draw, count in zip(draws, rows, strict=True)
            ]
        else:
            noises = np.split(scene.noise, np.cumsum(rows)[:-1])
        segments = [
            Segment(self.embeddings[beat.row, beat.prompt], noise)
            for beat, noise in zip(scene.beats, noises, strict=True)
        ]
        features = yield from sample_sequence(
            self.denoiser,
            segments,
            scene.constraints,
            self.guidance,
            self.steps,
            scene.heading,
            scene.start,
            label,
            self.sampler,
        )
        return layout.decode(features)

    def with_poses(self, scene: MotionPlan) -> Job[MotionPlan]:
        """Turn the scene's targets into key poses."""
        if not any(isinstance(each, Target) for each in scene.constraints):
            return scene
        draft = clean_up((yield from self.raw(scene, "Drafting")), scene.constraints, scene.seams)
        return replace(scene, constraints=targets.posed(draft, scene.constraints))

    def take(self, scene: MotionPlan, label: str = "Generating") -> Job[Clip]:
        """The motion, cleaned up if that is wanted."""
        clip = yield from self.raw(scene, label)
        return clean_up(clip, scene.constraints, scene.seams) if self.cleanup else clip
