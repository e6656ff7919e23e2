"""What to generate, and the checks that need no model."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ...edits import parts
from ...edits.settings import Edits, check_gait
from ...engine.devices import Compute
from ...engine.kimodo.sampler import SAMPLERS, Guidance
from ...errors import KinemimeError, refusal
from ...motion.clip import Clip
from ...motion.constraints import Constraint
from ...motion.formats import npy
from ...motion.rotations import Array
from ..models import choose

MOST_STEPS = 1000
MOST_PROMPTS = 1000
MOST_GUIDANCE = 20
SEEDS = 2**32
DIRECTIONS = {"forward": 0, "left": 90, "back": 180, "backward": 180, "right": -90}


@dataclass(frozen=True, eq=False)
class Request:
    """The fields are the command line's flags. A length may be given once for all prompts, or once for each.

    Constraints count their frames along the result, from 0, and are in its world: Y up, in metres. Key poses may be on
    any humanoid's skeleton; they are moved onto the model's, and their places scale with it.

    With `redo` or `after`, the result is that whole clip, on its own skeleton and at its own frame rate, with the new
    frames in it or after it. All its other frames stay bit for bit the same.
    """

    prompts: Sequence[str] = ()
    seconds: Sequence[float] | None = None
    frames: Sequence[int] | None = None  # At the model's rate, 30 a second.
    model: choose.Choice = None
    encoder: choose.Choice = None
    steps: int = 20
    seed: int = 0
    seeds: Sequence[int] | None = None  # One for each prompt. `seed` is added to them all.
    guidance: Guidance = field(default_factory=Guidance)
    constraints: Path | Sequence[Constraint] | None = None
    # Where the motion begins (x, z), and its angle there: 0 faces +Z, pi / 2 faces +X. Unset, a constraint at frame 0
    # says, or else they are zero.
    start: tuple[float, float] | None = None
    heading: float | None = None
    after: Clip | None = None
    redo: Clip | None = None
    range: tuple[int, int] | None = None  # The first and the last frame of `redo` to make anew, counted from 0.
    parts: Sequence[str] = ()  # Redo only these parts of the body. With no range, that is on all frames.
    loop: bool = False  # The last frame repeats the first, moved by one cycle's travel.
    speed: float | None = None  # Of a loop, in metres a second.
    direction: float | None = None  # Of its travel, in degrees to the left of the way that she faces.
    leg_length: float | None = None  # Of the character that the speed is meant for, if that is not the model's own.
    in_place: bool = False  # Take that travel out of the loop.
    edits: Edits = field(default_factory=Edits)  # Made to the result.
    cleanup: bool = True
    embedding: Array | None = None
    noise: Array | None = None
    compute: Compute = field(default_factory=Compute)
    sampler: str = "ddim"
    cuts: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The parts of prompts not to be cut afresh.


def check(request: Request) -> None:
    if request.seconds is not None and request.frames is not None:
        raise refusal("Give the length as {--seconds} or as {--frames}, not both.")
    if not 1 <= request.steps <= MOST_STEPS:
        raise refusal("{--steps} must be from 1 to {}, not {}. 20 is usual.", MOST_STEPS, request.steps)
    if request.sampler not in SAMPLERS:
        raise refusal('{--sampler} cannot be "{}". Choose from {}.', request.sampler, ", ".join(SAMPLERS))
    for option, seed in (("seed", request.seed), *(("seeds", seed) for seed in request.seeds or ())):
        if not 0 <= seed < SEEDS:
            raise refusal("{:option} must be from 0 to {}, not {}.", option, SEEDS - 1, seed)
    for weight in (request.guidance.text, request.guidance.constraints):
        if not 0 <= weight <= MOST_GUIDANCE:
            raise refusal("{--guidance} must be from 0 to {}, not {}. 2 is usual.", MOST_GUIDANCE, weight)
    if len(request.prompts) > MOST_PROMPTS:
        raise KinemimeError(f"A sequence can have {MOST_PROMPTS} prompts, not {len(request.prompts)}. Split it.")
    if not all(map(math.isfinite, (*(request.start or ()), request.heading or 0))):
        raise KinemimeError("The start and the heading must be finite numbers. Check where the character stands.")
    if request.in_place and not request.loop:
        raise refusal("{--in-place} is for loops. Take the travel out of another clip when you save it.")
    _check_gait(request)
    _check_retake(request)


def _check_gait(request: Request) -> None:
    check_gait("speed", request.speed, request.direction, request.loop)
    if request.speed is None and request.direction is None:
        return
    option = "direction" if request.speed is None else "speed"
    if request.constraints or request.edits.stance or len(request.prompts) > 1 or request.noise is not None:
        raise refusal(
            "A loop with a {:option} is one steady gait. Give it one prompt, and no constraints, stance or noise.",
            option,
        )


def _check_retake(request: Request) -> None:
    chosen = {"redo": request.redo, "after": request.after, "loop": request.loop}
    if len(given := [option for option, value in chosen.items() if value]) > 1:
        raise refusal("{:option} and {:option} do not go together. Give one of them.", *given)
    if parts.expanded(request.parts) and not request.redo:
        raise refusal("{--parts} needs the clip that the other parts keep. Add {--redo} CLIP.")
    if (request.redo is None) != (request.range is None):
        raise refusal("A retake needs both {--redo} CLIP and {--range} FIRST LAST.")
    if request.redo and request.range:
        (first, last), end = request.range, request.redo.frames - 1
        if not 0 <= first <= last <= end:
            raise refusal(
                "{--range} {} {} does not fit the clip, whose frames are 0 to {}. Give the first and the last frame to"
                " redo, in that order.",
                first,
                last,
                end,
            )
        if not end:
            raise refusal("{--redo}: the clip has only one frame. Continue it with {--after} instead.")


def read_array(path: Path | None, option: str) -> Array | None:
    if path is None:
        return None
    try:
        return npy.mapped(path)
    except OSError as error:
        raise refusal("{:option}: cannot read {}: {}.", option, path, error.strerror) from error
    except ValueError as error:
        raise refusal("{:option}: cannot read {}: {}. Save the array with numpy.save.", option, path, error) from error
