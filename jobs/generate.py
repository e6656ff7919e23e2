"""From prompts and constraints to a clip."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..engine import self_check
from ..engine.devices import Compute
from ..engine.kimodo_file import RESEARCH_LICENCE
from ..engine.sampler import Guidance
from ..engine.sequence import Segment, sample_sequence, sampled_frames
from ..errors import KinemimeError
from ..models import store
from ..models.catalogue import STARTER
from ..motion.clip import Clip, Origin
from ..motion.constraints import Constraint, read_constraints
from ..motion.rotations import Array
from ..progress import Job
from . import choose, loaded
from .encode import Encoding

DEFAULT_SECONDS = 5.0
FEWEST_FRAMES, MOST_FRAMES = 2, 300  # For one prompt. Kimodo jitters beyond 10 s, and falls apart at 20 s.
MOST_STEPS = 1000
MOST_PROMPTS = 1000
MOST_GUIDANCE = 20
SEEDS = 2**32


@dataclass(frozen=True, eq=False)
class Request:
    """The fields are the command line's flags. A length may be given once for all prompts, or once for each."""

    prompts: Sequence[str] = ()
    seconds: Sequence[float] | None = None
    frames: Sequence[int] | None = None
    model: choose.Choice = None
    encoder: choose.Choice = None
    steps: int = 20
    seed: int = 0
    guidance: Guidance = field(default_factory=Guidance)
    constraints: Path | None = None
    cleanup: bool = True
    embedding: Array | None = None
    noise: Array | None = None
    compute: Compute = field(default_factory=Compute)


class Generation:
    """Making one checks the whole request and the files that it names, which is quick. `run` does the work."""

    def __init__(self, request: Request) -> None:
        self.request = request
        _check_settings(request)
        chosen = choose.best_motion_model() if request.model is None else choose.resolve(request.model, "motion")
        self.model = loaded.motion_model(choose.path_of(chosen))
        self.model_name = chosen.name
        self.skeleton = self.model.layout.skeleton

        self._given = self._given_embeddings()
        self._lengths = self._frames_of_each(max(len(request.prompts), 1) if self._given is None else len(self._given))
        self._noises = self._draw_noise()
        self._constraints = self._read_constraints()
        has_text = any(prompt.strip() for prompt in request.prompts)
        if not has_text and self._given is None and not self._constraints:
            raise KinemimeError('The prompt is empty. Describe a motion, such as "a person walks forward".')
        self._encoding = self._prepare_encoder() if has_text and self._given is None else None

        self.warnings = request.compute.warnings()
        if self.model.licence == RESEARCH_LICENCE:
            self.warnings.append(f"{self.model.name} is licensed for research only, not for production.")
        self.notes = [f"Made by the starter. {STARTER.about}."] if chosen is STARTER else []

    def run(self) -> Job[Clip]:
        request = self.request
        embeddings = np.zeros((len(self._lengths), self.model.text_width)) if self._given is None else self._given
        if self._encoding:
            embeddings = yield from self._encoding.run()
            self.warnings += self._encoding.warnings
        fast = yield from self._choose_precision()

        denoiser = loaded.denoiser(self.model, request.compute, fast)
        segments = [Segment(*pair) for pair in zip(embeddings, self._noises, strict=True)]
        features = yield from sample_sequence(denoiser, segments, self._constraints, request.guidance, request.steps)
        clip = self.model.layout.decode(features)
        settings = {
            "encoder": self._encoding.name if self._encoding else None,
            "frames": self._lengths,
            "steps": request.steps,
            "guidance": [request.guidance.text, request.guidance.constraints],
            "constraints": request.constraints.name if request.constraints else None,
            "cleanup": request.cleanup,
            "precision": "fast" if fast else "exact",
            "backend": request.compute.backend(fast).name,
        }
        origin = Origin(self.model_name, self.model.licence, tuple(request.prompts), request.seed, settings)
        return replace(clip, origin=origin)

    def _choose_precision(self) -> Job[bool]:
        compute = self.request.compute
        fast = compute.backend(fast=True)
        if compute.precision != "auto" or not fast.fast:
            return compute.precision == "fast" and fast.fast
        drift = yield from self_check.drift(self.model, compute.backend(fast=False), fast, store.self_check_folders())
        if drift > self_check.LIMIT_MM:
            self.notes.append(f"Exact precision was chosen: in the self-check, fast moved joints by {drift:.1f} mm.")
        return drift <= self_check.LIMIT_MM

    def _prepare_encoder(self) -> Encoding:
        request, width = self.request, self.model.text_width
        chosen = choose.best_encoder(width) if request.encoder is None else choose.resolve(request.encoder, "encoder")
        encoding = Encoding(request.prompts, chosen, request.compute)
        if encoding.width != width:
            raise KinemimeError(
                f"The encoder {encoding.name} does not fit the model {self.model_name}: it gives {encoding.width}"
                f" numbers, and the model takes {width}. Use --encoder {choose.best_encoder(width).name}."
            )
        return encoding

    def _given_embeddings(self) -> Array | None:
        if self.request.embedding is None:
            return None
        given, width = np.atleast_2d(self.request.embedding), self.model.text_width
        count = len(self.request.prompts) or min(max(len(given), 1), MOST_PROMPTS)
        _check_array(given, "--embedding", (count, width), f"{width} numbers for each prompt")
        return given

    def _frames_of_each(self, count: int) -> list[int]:
        request, fps = self.request, self.model.layout.fps
        given: Sequence[float]
        if request.frames is not None:
            option, given, lengths = "--frames", request.frames, list(request.frames)
            allowed = f"from {FEWEST_FRAMES} to {MOST_FRAMES}"
        elif request.seconds is None and request.noise is not None and np.ndim(request.noise) == 2 and count == 1:
            option, given, lengths = "--noise", [len(request.noise)], [len(request.noise)]
            allowed = f"from {FEWEST_FRAMES} to {MOST_FRAMES} frames long"
        else:
            option, given = "--seconds", request.seconds or [DEFAULT_SECONDS]
            lengths = [round(seconds * fps) if math.isfinite(seconds * fps) else 0 for seconds in given]
            allowed = f"from {FEWEST_FRAMES / fps:.2f} to {MOST_FRAMES / fps:g}"
        for value, length in zip(given, lengths, strict=True):
            if not FEWEST_FRAMES <= length <= MOST_FRAMES:
                cure = " For a longer clip, give several prompts." if length > MOST_FRAMES else ""
                raise KinemimeError(f"{option} must be {allowed} for one prompt, not {value}.{cure}")
        if len(lengths) not in (1, count):
            raise KinemimeError(f"{option} has {len(lengths)} values for {count} prompts. Give one, or one for each.")
        return lengths * (count // len(lengths))

    def _draw_noise(self) -> list[Array]:
        rows, width = sampled_frames(self._lengths), self.model.layout.width
        if (noise := self.request.noise) is not None:
            _check_array(noise, "--noise", (sum(rows), width), f"{width} numbers for each of {sum(rows)} frames")
            return np.split(noise, np.cumsum(rows)[:-1])
        # numpy promises that RandomState's numbers never change, which it does not for its newer generators.
        draws = (np.random.RandomState([self.request.seed, number]) for number in range(len(rows)))
        return [
            draw.standard_normal((count, width)).astype(np.float32) for draw, count in zip(draws, rows, strict=True)
        ]

    def _read_constraints(self) -> list[Constraint]:
        path, total = self.request.constraints, sum(self._lengths)
        constraints = read_constraints(path, self.skeleton) if path else []
        if late := sorted({int(frame) for each in constraints for frame in each.frames if frame >= total}):
            listed = ", ".join(map(str, late[:8])) + ", ..." * (len(late) > 8)
            raise KinemimeError(
                f"{path} has constraints at frames {listed}, but the clip ends at frame {total - 1}. Make the clip"
                " longer, or move them."
            )
        return constraints


def _check_settings(request: Request) -> None:
    if request.seconds is not None and request.frames is not None:
        raise KinemimeError("Give the length as --seconds or as --frames, not both.")
    if not 1 <= request.steps <= MOST_STEPS:
        raise KinemimeError(f"--steps must be from 1 to {MOST_STEPS}, not {request.steps}. 20 is usual.")
    if not 0 <= request.seed < SEEDS:
        raise KinemimeError(f"--seed must be from 0 to {SEEDS - 1}, not {request.seed}.")
    for weight in (request.guidance.text, request.guidance.constraints):
        if not 0 <= weight <= MOST_GUIDANCE:
            raise KinemimeError(f"--guidance must be from 0 to {MOST_GUIDANCE}, not {weight}. 2 is usual.")
    if len(request.prompts) > MOST_PROMPTS:
        raise KinemimeError(f"A sequence can have {MOST_PROMPTS} prompts, not {len(request.prompts)}. Split it.")


def _check_array(values: Array, option: str, shape: tuple[int, int], wanted: str) -> None:
    if values.shape != shape:
        raise KinemimeError(f"{option} has the shape {list(values.shape)}, but this model needs {wanted}.")
    if values.dtype.kind not in "fiu" or not np.isfinite(values).all():
        raise KinemimeError(f"{option} holds values that are not finite numbers. Save it again as float32.")
