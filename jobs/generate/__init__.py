"""From prompts and constraints to a clip."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...edits import mirror, pipeline, staging
from ...edits.settings import Edits
from ...engine import self_check
from ...engine.ops import Backend
from ...engine.sampling import SamplerSettings, sampled_frames
from ...errors import KinemimeError, Problem, concerning, refusal
from ...models import store
from ...models.catalogue import STARTER, Model
from ...motion import loops, travel
from ...motion.cleanup.feet import at_rest
from ...motion.cleanup.keys import FrameGoals
from ...motion.clip import Clip, Origin
from ...motion.constraint_checks import FASTEST, feasibility_warnings, missed
from ...motion.constraints import Constraint, KeyPoses
from ...motion.rotations import Array
from ...motion.splicing import part
from ...progress import Job
from ...retarget import source, transfer
from ..models import choose, loaded
from . import given_constraints, history, looping, prompt_coverage, retake_parts, split_prompts, stance, turning
from .encode import Encoding, check_prompt
from .request import MOST_PROMPTS, Request, check
from .retake import Retake, extended, scaled
from .runner import ModelRunner, MotionPlan

__all__ = ["Generation", "Request", "request_of"]


def request_of(origin: Origin, kept: Clip | None = None) -> Request:
    """The request that makes a take again. A retake or a continuation needs the clip that it was `kept` from.

    A model or an encoder that was given as a file is recorded by its name alone, and an embedding or noise not at all:
    put those into the request again.
    """
    if kept is None and "earlier" in origin.settings:
        raise KinemimeError("This take changed an earlier one, and cannot be made again without it. Redo a range.")
    try:
        return history.recorded_request(origin, kept)
    except (LookupError, TypeError, ValueError, AttributeError) as error:  # Any program may have written the origin.
        raise KinemimeError("This take does not record how it was made. Generate a new one.") from error


class Generation:
    """Making one checks the whole request and the files that it names, which is quick. `run` does the work.

    `skeleton` is that of the result. `beats` are the prompts as they will be made, each with its length in the model's
    frames. `constraints` are on the model's skeleton, ready for `write_constraints`.
    """

    def __init__(self, request: Request) -> None:
        if request.redo and request.parts and not request.range:
            request = replace(request, range=(0, request.redo.frames - 1))
        self.request = request
        check(request)
        chosen = choose.motion_model(request.model)
        self.model = loaded.motion_model(choose.path_of(chosen))
        self.model_name = chosen.name
        self._kept = request.redo or request.after
        self.skeleton = (self._kept or self.model).skeleton
        self.warnings = request.compute.warnings() + Origin(self.model_name, self.model.licence).warnings()
        about = Problem("Made by the starter. {}.", STARTER.about, code="starter")
        self.notes: list[str] = [about] if chosen is STARTER else []

        if self._kept and not request.prompts and request.embedding is None:
            self._keep_prompt(self._kept)
        self._given = self._given_embeddings()
        self._retake: Retake | None = None
        self.beats = self._split()
        self.constraints = self._read_constraints()
        self._gait = self._read_gait()
        self._check_edits()
        has_text = any(prompt.strip() for prompt in self.request.prompts)
        if not (has_text or self._given is not None or self.constraints or self._kept):
            raise KinemimeError('The prompt is empty. Describe a motion, such as "a person walks forward".')
        self._plan = self._set_plan()
        self._encoding = self._prepare_encoder() if has_text and self._given is None else None

    @property
    def encoder(self) -> Model | Path:
        return choose.encoder(self.request.encoder, self.model.text_encoder)

    @property
    def made(self) -> tuple[int, int, float]:
        """The first and the last new frame as constraints count them, and their frame rate."""
        if self._retake:
            return self._retake.first, self._retake.last, self._retake.clip.fps
        return 0, sum(beat.frames for beat in self.beats) - 1, self.model.fps

    @property
    def scale(self) -> float:
        """From the places of paths and targets to the model's."""
        return self._retake.scale if self._retake else 1.0

    @property
    def opening(self) -> tuple[Array, float, Clip | None]:
        """Where the new frames begin (x, z) at the model's size, their heading, and the kept pose before them."""
        pose = self._retake.pose_before() if self._retake and self._retake.first else None
        return pose.root_positions[0, ::2] if pose else np.array(self._plan.start), self._plan.heading, pose

    def run(self) -> Job[Clip]:
        request, rows = self.request, [beat.row for beat in self.beats]
        embeddings = np.zeros((len(rows), self.model.text_width)) if self._given is None else self._given[rows]
        if self._encoding:
            embeddings = yield from self._encoding.run()
            self.warnings += self._encoding.warnings
            if self.model_name == STARTER.name:
                self.warnings += prompt_coverage.warnings([beat.prompt for beat in self.beats], embeddings)
        fast = yield from self._choose_precision()

        by_beat = {(beat.row, beat.prompt): each for beat, each in zip(self.beats, embeddings, strict=True)}
        sampler = loaded.sampler(self.model, request.compute, fast)
        settings = SamplerSettings(request.guidance, request.steps, request.sampler)
        runner = ModelRunner(self.model, sampler, by_beat, settings, request.cleanup)
        clip = yield from self._sampled(runner)
        first, last, _ = self.made
        turns = turning.asked(request, self.beats, first, last)
        held = [turn for turn in turns if not (request.redo or turning.is_free(turn, self.constraints))]
        if poses := held and turning.as_poses(clip, held, self.constraints, request.edits.mirror, first):
            self.constraints += given_constraints.checked(poses, self.model.skeleton, first, last, "")
            self._plan = self._set_plan()
            clip = yield from self._sampled(runner)
        self.warnings += turning.missed(clip, held, request.edits.mirror)
        edits = replace(request.edits, turns=tuple(turn for turn in turns if turn not in held))
        if request.cleanup and not self._retake:
            self.warnings += missed(clip, self.constraints)
        self.warnings += [each for each in request.compute.warnings() if each not in self.warnings]
        clip = replace(clip, origin=self._origin(sampler.backend))
        return pipeline.edited(travel.in_place(clip) if request.in_place else clip, edits, self.warnings.append)

    def _sampled(self, runner: ModelRunner) -> Job[Clip]:
        request = self.request
        plan = yield from runner.with_poses(self._plan)
        if (held := request.edits.stance) and not self._retake:
            held = mirror.mirrored(held) if request.edits.mirror else held
            plan = yield from stance.framed(runner, plan, held, request.loop)
        if self._retake:
            clip = yield from self._retake.run(runner, plan)
            clip = retake_parts.merged(request, clip) if request.parts else clip
        elif request.loop:
            clip = yield from looping.looped(runner, plan, self._gait, self.warnings.append)
            self.warnings += looping.missed(clip, self._gait)
        else:
            clip = yield from runner.take(plan)
        return clip

    def _read_gait(self) -> looping.WantedGait:
        request, speed = self.request, self.request.speed
        if speed and request.leg_length:
            speed *= transfer.leg_length(self.model.skeleton) / request.leg_length
        if speed and speed > FASTEST:
            most = FASTEST * (request.speed or 0) / speed
            raise refusal("{--speed} {:g} is beyond a body of this size. Stay under {:.1f} m/s.", request.speed, most)
        direction = None if request.direction is None else math.radians(request.direction)
        return looping.WantedGait(speed, direction, foot=int(request.edits.mirror))

    def _check_edits(self) -> None:
        """Try the edits on one pose, so that a bad one is refused before the long work."""
        request, edits = self.request, self.request.edits
        frames = sum(beat.frames for beat in self.beats)
        if self._retake:
            frames = (request.redo or self._retake.clip).frames
        pipeline.check(edits, (0, frames - 1))
        staging.check_for_rig(edits.cues, edits.for_rig)
        if edits.hands or edits.pins or request.parts:
            pose = part(self._kept, slice(1)) if self._kept else at_rest(self.skeleton)
            pipeline.edited(pose, Edits(hands=edits.hands, pins=edits.pins, for_rig=edits.for_rig))
            if request.parts:
                retake_parts.joints(pose, request.parts)

    def _origin(self, backend: Backend) -> Origin:
        request = replace(self.request, start=self._plan.start, heading=self._plan.heading)
        settings = history.record(request, self.beats, self.constraints, self._retake) | {
            "encoder": self._encoding.name if self._encoding else None,
            "precision": "fast" if backend.fast else "exact",
            "backend": backend.name,
        }
        return Origin(self.model_name, self.model.licence, tuple(request.prompts), request.seed, settings)

    def _keep_prompt(self, kept: Clip) -> None:
        """Reuse the clip's own prompt. This is for a request with no prompt at all, not even an empty one."""
        frame = sum(self.request.range) / 2 if self.request.range else kept.frames - 1
        if prompt := history.prompt_at(kept, frame, self.encoder.name):
            self.request = replace(self.request, prompts=[prompt])
            self.notes.append(f'The clip\'s own prompt was used: "{prompt}". For none, give an empty one.')

    def _choose_precision(self) -> Job[bool]:
        compute, work = self.request.compute, self.model.gigaflop
        fast = compute.backend(fast=True, gigaflop=work)
        if compute.precision != "auto" or not fast.fast:
            return compute.precision == "fast" and fast.fast
        exact = compute.backend(fast=False, gigaflop=work)
        drift = yield from self_check.drift(self.model, exact, fast, store.self_check_folders())
        if drift > self_check.LIMIT_MM and fast.fast:  # Or else the GPU failed, and nothing was measured.
            self.notes.append(f"Exact precision was chosen: in the self-check, fast moved joints by {drift:.1f} mm.")
        return drift <= self_check.LIMIT_MM

    @concerning("encoder")
    def _prepare_encoder(self) -> Encoding:
        request, width = self.request, self.model.text_width
        encoding = Encoding([beat.prompt for beat in self.beats], self.encoder, request.compute)
        if encoding.width != width:
            raise refusal(
                "The encoder {} does not fit the model {}: it gives {} numbers, and the model takes {}. Use "
                "{--encoder} {}.",
                encoding.name,
                self.model_name,
                encoding.width,
                width,
                choose.best_encoder(self.model.text_encoder).name,
            )
        return encoding

    def _given_embeddings(self) -> Array | None:
        if self.request.embedding is None:
            return None
        given, width = np.atleast_2d(self.request.embedding), self.model.text_width
        count = len(self.request.prompts) or min(max(len(given), 1), MOST_PROMPTS)
        _check_array(given, "embedding", (count, width), f"{width} numbers for each prompt")
        return given

    def _split(self) -> list[split_prompts.Beat]:
        request, model = self.request, self.model
        for prompt in request.prompts:
            check_prompt(prompt)
        if self._kept:
            source.check(self._kept)
        if request.redo and request.range:
            self._retake = Retake(*retake_parts.stretch(request, request.redo, *request.range), model)
        count = max(len(request.prompts), 1) if self._given is None else len(self._given)
        cut = self._cut()
        beats = split_prompts.beats(request, count, model, self._retake.frames if self._retake else None, cut)
        if kept := request.after:
            more = max(round(sum(beat.frames for beat in beats) * kept.fps / model.fps), 1)
            self._retake = Retake(extended(kept, more), kept.frames, kept.frames + more - 1, model)
            spare = self._retake.frames - sum(beat.frames for beat in beats)  # From rounding between frame rates.
            beats = split_prompts.beats(request, count, model, self._retake.frames, cut) if spare else beats
        if cut and {beat.prompt for beat in beats} - {*request.prompts, ""}:
            actions = ", ".join(f'"{beat.prompt}"' for beat in beats[:8]) + ", ..." * (len(beats) > 8)
            self.notes.append(f"{cut.reason}, so it made a sequence: {actions}.")
        if request.loop and sum(beat.frames for beat in beats) < loops.FEWEST_FRAMES:
            raise refusal("{--loop} needs at least {} frames. Make the clip longer.", loops.FEWEST_FRAMES)
        return beats

    def _cut(self) -> split_prompts.Cut | None:
        request = self.request
        if self._given is not None or request.noise is not None:  # They are given for whole prompts.
            return None
        if self.model.one_action_at_a_time:
            return split_prompts.BY_ACTION
        is_one_gait = request.speed is not None or request.direction is not None
        return None if is_one_gait else split_prompts.BY_SENTENCE

    def _read_constraints(self) -> list[Constraint]:
        given, skeleton = self.request.constraints, self.model.skeleton
        first, last, _ = self.made
        cure = "Widen the range" if self.request.redo else "Make the clip longer"
        constraints = given_constraints.checked(given, skeleton, first, last, cure)
        if any(isinstance(each, KeyPoses) and each.parts is None for each in constraints):
            text = "The model does not move fingers, so those of the key poses are not used."
            self.notes.append(Problem(text, code="fingers"))
        return constraints

    def _set_plan(self) -> MotionPlan:
        request, fps = self.request, self.model.fps
        if self._retake:
            constraints = [scaled(each, self._retake.scale) for each in self.constraints]
            plan = self._retake.plan(self.beats, constraints, request.noise, request.above_floor)
            self.warnings += feasibility_warnings(constraints, self._retake.clip.fps, self._retake.ends())
        else:
            # A file with no clean-up gives just what Kimodo would, and that starts at zero whatever frame 0 says.
            as_kimodo = isinstance(request.constraints, Path) and not request.cleanup
            opening = FrameGoals([] if as_kimodo else self.constraints, sum(beat.frames for beat in self.beats))
            x, z = np.nan_to_num(opening.points[0]) if request.start is None else request.start
            heading = np.nan_to_num(opening.headings[0]) if request.heading is None else request.heading
            plan = MotionPlan(self.beats, self.constraints, (float(x), float(z)), float(heading), request.noise)
            self.warnings += feasibility_warnings(self.constraints, fps, {0: np.array(plan.start)})
            if request.loop and math.cos(np.nan_to_num(opening.headings[-1] - plan.heading)) < 0.87:
                self.warnings.append(
                    "A loop ends facing as it begins, but the constraints ask for another heading there."
                )
        if request.noise is not None:
            rows, width = sum(sampled_frames(plan.lengths, self.model.overlap_frames)), self.model.noise_width
            _check_array(request.noise, "noise", (rows, width), f"{width} numbers for each of {rows} frames")
        return plan


def _check_array(values: Array, option: str, shape: tuple[int, int], wanted: str) -> None:
    if values.shape != shape:
        raise refusal("{:option} has the shape {}, but this model needs {}.", option, list(values.shape), wanted)
    if values.dtype.kind not in "fiu" or not (np.abs(values) <= np.finfo(np.float32).max).all():
        raise refusal("{:option} holds values that are not finite numbers. Save it again as float32.", option)
