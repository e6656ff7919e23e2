"""What to generate, and the checks that need no model."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from pathlib import Path
from typing import Any

from ...edits import parts
from ...edits.settings import Edits, Load, check_gait, clip_from, degrees_from, edits_from, parts_from
from ...engine.devices import Compute
from ...engine.sampling import Guidance
from ...errors import KinemimeError, refusal
from ...motion import formats
from ...motion.clip import Clip
from ...motion.constraints import Constraint
from ...motion.formats import npy
from ...motion.rotations import Array
from ...options import EDITS, GENERATE, QUICK, Values, fields_from, listed
from ..models import choose

MOST_PROMPTS = 1000


@dataclass(frozen=True, eq=False)
class Request:
    """A field named like an option is filled from it. A length may be given once for all prompts, or once for each.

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
    steps: int = GENERATE["steps"].default
    seed: int = 0
    seeds: Sequence[int] | None = None  # One for each prompt. `seed` is added to them all.
    guidance: Guidance = field(default_factory=Guidance)
    constraints: Path | Sequence[Constraint] | None = None
    # Where the motion begins (x, z), and its angle there: 0 faces +Z, pi / 2 faces +X. Unset, a constraint at frame 0
    # says, or else they are zero.
    start: tuple[float, float] | None = None
    heading: float | None = None
    above_floor: bool = False  # The constraints' heights count from the floor of the kept clip, which may be raised.
    after: Clip | None = None
    redo: Clip | None = None
    range: tuple[int, int] | None = None  # The first and the last frame of `redo` to make anew, counted from 0.
    parts: Sequence[str] = ()  # Redo only these parts of the body. With no range, that is on all frames.
    loop: bool = False  # The last frame repeats the first, moved by one cycle's travel.
    speed: float | None = None  # Of a loop, in metres a second.
    direction: float | None = None  # Of its travel, in degrees to the left of the character's facing.
    leg_length: float | None = None  # Of the character that the speed is meant for, if that is not the model's own.
    in_place: bool = False  # Take that travel out of the loop.
    edits: Edits = field(default_factory=Edits)  # Made to the result.
    cleanup: bool = True
    embedding: Array | None = None
    noise: Array | None = None
    compute: Compute = field(default_factory=Compute)
    sampler: str = GENERATE["sampler"].default
    cuts: Mapping[str, Sequence[str]] = field(default_factory=dict)  # The parts of prompts not to be cut afresh.

    @classmethod
    def from_options(cls, values: Values, load: Load = formats.read) -> "Request":
        """Besides the options of GENERATE, `values` has the "prompt", and a "rig" if the clip is bound for one."""
        values = {**values, **QUICK} if values.get("quick") else values
        readers: dict[str, Callable[[Any], Any]] = {
            "seeds": _seeds,
            "guidance": lambda weights: Guidance(*weights),
            "constraints": lambda given: Path(given) if isinstance(given, str) else given,
            "direction": degrees_from,
            "parts": parts_from,
            **dict.fromkeys(("redo", "after"), lambda clip: clip_from(clip, load)),
            "embedding": lambda given: _array(given, "embedding"),
            "noise": lambda given: _array(given, "noise"),
        }
        found = fields_from(GENERATE, values, cls)
        found |= {name: read(found[name]) for name, read in readers.items() if name in found}
        edits = edits_from(values, load, EDITS)
        if not found.get("loop") and found.pop("in_place", False):  # Only a loop's travel is taken out as it is made.
            edits = replace(edits, travel="in_place")
        prompts = () if values.get("prompt") is None else listed(values["prompt"])
        return cls(prompts, **found, edits=edits, compute=Compute.from_options(values))


def check(request: Request) -> None:
    if request.seconds is not None and request.frames is not None:
        raise refusal("Give the length as {--seconds} or as {--frames}, not both.")
    for option in GENERATE.values():
        value = getattr(request, option.keyword, None)
        option.check(astuple(value) if isinstance(value, Guidance) else value)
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
            cure = "Give the first and the last frame to redo, in that order."
            raise refusal("{--range} {} {} does not fit the clip, whose frames are 0 to {}. {}", first, last, end, cure)
        if not end:
            raise refusal("{--redo}: the clip has only one frame. Continue it with {--after} instead.")


def _seeds(seeds: list[Any]) -> list[int]:
    """An operator gives them as one text."""
    texts = (re.findall(r"[^\s,]+", seed) if isinstance(seed, str) else [seed] for seed in seeds)
    try:
        return [int(each) for words in texts for each in words]
    except ValueError as error:
        raise refusal("{--seeds} takes whole numbers, not {}.", ", ".join(map(repr, seeds))) from error


def _array(path: Array | str | Path, option: str) -> Array:
    if not isinstance(path, str | Path):
        return path
    try:
        return npy.mapped(Path(path))
    except OSError as error:
        raise refusal("{:option}: cannot read {}: {}.", option, path, error.strerror) from error
    except ValueError as error:
        raise refusal("{:option}: cannot read {}: {}. Save the array with numpy.save.", option, path, error) from error
