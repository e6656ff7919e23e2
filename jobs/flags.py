"""The flags of `generate` and `convert`, by name, and what they ask for. The command line and job files share them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, get_args

from ..edits.parts import PARTS, SHAPES, UNKEYED
from ..edits.pipeline import pose_at
from ..edits.settings import OTHER, STILL, Edits, PinTarget
from ..engine.devices import Compute
from ..engine.kimodo.sampler import QUICK, SAMPLERS, Guidance
from ..errors import KinemimeError, refusal
from ..motion.clip import Clip
from ..retarget.placing import RootMotion
from ..retarget.roles.anatomy import SIDES
from .generate.request import DIRECTIONS, Request, read_array
from .generate.split_prompts import DEFAULT_SECONDS

Values = Mapping[str, Any]  # By a flag's name, with "_" for "-". One that is missing or None is unset.
Load = Callable[[Path], Clip]


@dataclass(frozen=True)
class Flag:
    kind: type
    metavar: str | tuple[str, ...] | None
    help: str
    count: Literal[1, 2, "+"] = 1
    words: tuple[str, ...] = ()  # With `may_be_file`, the values that name no file.
    may_be_file: bool = False


def _switch(help: str) -> Flag:
    return Flag(bool, None, help)


def _span(help: str) -> Flag:
    return Flag(int, ("FIRST", "LAST"), help, 2)


def _shape(help: str) -> Flag:
    return Flag(str, "SHAPE", help, words=(*SHAPES, UNKEYED), may_be_file=True)


EDITS = {
    "mirror": _switch("swap left and right"),
    "stance": Flag(Path, "CLIP", "begin and end at rest in a pose of this clip"),
    "stance_frame": Flag(int, "N", "which frame of --stance, counted from 0 (default: 0)"),
    "hands": _shape(f"{', '.join(SHAPES)}, {UNKEYED} for no keys, or a clip whose first frame shows the shape"),
    "left_hand": _shape("the same for one hand"),
    "right_hand": _shape("the same for the other"),
    "hands_range": _span("the frames that have those shapes; all if unset"),
    "pin_left": Flag(str, "TARGET", f"{OTHER} (hand), {STILL}, X Y Z in metres, or an object of the rig's file", "+"),
    "pin_right": Flag(str, "TARGET", "the same for the right hand", "+"),
    "pin_range": _span("the frames that are pinned; all if unset"),
    "keep_offset": _switch("a hand rides on its object as it lies to it at first, rather than go to its origin"),
}
_PARTS = ", ".join(PARTS)

GENERATE = {
    "model": Flag(
        str,
        "NAME|FILE",
        "by default the best installed. The starter is a small model for first tries; soma-rp is recommended",
    ),
    "encoder": Flag(str, "NAME|FILE", "by default the best installed that fits the model"),
    "seconds": Flag(float, "S", f"for all prompts or for each; {DEFAULT_SECONDS:g} if unset", "+"),
    "frames": Flag(int, "N", "the same, at 30 frames a second", "+"),
    "steps": Flag(int, "STEPS", f"of denoising (default: {Request.steps})"),
    "sampler": Flag(str, "|".join(SAMPLERS), f"dpm is DPM-Solver++ (default: {Request.sampler})"),
    "quick": _switch(f"take {QUICK['steps']} steps of {QUICK['sampler']}, whatever --steps and --sampler say"),
    "seed": Flag(int, "SEED", f"another seed gives another take (default: {Request.seed})"),
    "seeds": Flag(int, "N", "one for each prompt; --seed is added to them", "+"),
    "guidance": Flag(float, ("TEXT", "CONSTRAINT"), "2 and 2 if unset", 2),
    "constraints": Flag(Path, "FILE.json", "paths and key poses, in Kimodo's format"),
    "loop": _switch("make a seamless cycle, whose last frame repeats its first"),
    "speed": Flag(float, "M/S", "of a loop, in metres a second on the character that plays it"),
    "direction": Flag(str, "WAY", f"of a loop that faces ahead: {', '.join(DIRECTIONS)}, or degrees to the left"),
    "redo": Flag(Path, "CLIP", "keep this clip, but for the frames of --range and the --parts"),
    "range": _span("the frames to redo, counted from 0"),
    "parts": Flag(str, "PART", f"redo only these: {_PARTS}", "+"),
    "after": Flag(Path, "CLIP", "keep this clip, and go on from its end"),
    "in_place": _switch("take the travel out"),
    **EDITS,
    "no_cleanup": _switch("leave feet and constraints as the model has them"),
    "embedding": Flag(Path, "FILE.npy", "[width], in place of a prompt and an encoder"),
    "noise": Flag(Path, "FILE.npy", "[frames, features], in place of the seed"),
}
CONVERT = {
    "range": _span("keep only these frames, counted from 0. The other ranges count the result's"),
    "speed": Flag(float, "X", "play this many times as fast"),
    "loop": _switch("keep the stretch that repeats best, as a seamless cycle that begins on the left foot"),
    "loop_speed": GENERATE["speed"],
    "direction": GENERATE["direction"],
    "layer": Flag(Path, "CLIP", "play this clip on the --parts"),
    "parts": Flag(str, "PART", _PARTS, "+"),
    "layer_range": _span("the frames that play the layer; all if unset"),
    "in_place": GENERATE["in_place"],
    "travel": _switch("put back the travel that --in-place took out, or that steps on the spot would give"),
    **EDITS,
}


def request_from(
    values: Values, load: Load, *, compute: Compute | None = None, leg_length: float | None = None
) -> Request:
    """Besides GENERATE it reads "prompts", and whether there is a "rig", whose `leg_length` a speed needs."""
    given = {name: value for name, value in values.items() if value is not None}
    given |= QUICK if given.get("quick") else {}
    edits, constraints = _shared_edits(given, load), given.get("constraints")
    is_loop, in_place = bool(given.get("loop")), bool(given.get("in_place"))
    readers: dict[tuple[str, ...], Callable[[Any], Any]] = {
        ("prompts", "seconds", "frames"): _listed,
        ("model", "encoder", "sampler"): lambda value: value,
        ("steps", "seed"): int,
        ("seeds",): lambda seeds: [int(each) for each in _listed(seeds)],
        ("redo", "after"): lambda clip: _clip(clip, load),
        ("speed",): float,
        ("direction",): degrees_from,
    }
    return Request(
        **{name: read(given[name]) for names, read in readers.items() for name in names if name in given},
        embedding=_array(given.get("embedding"), "embedding"),
        noise=_array(given.get("noise"), "noise"),
        guidance=Guidance(*map(float, given.get("guidance", ()))),
        constraints=Path(constraints) if isinstance(constraints, str) else constraints,
        range=_frames(given.get("range")),
        parts=parts_from(given.get("parts", ())),
        loop=is_loop,
        leg_length=leg_length,
        in_place=in_place and is_loop,
        edits=replace(edits, travel="in_place") if in_place and not is_loop else edits,
        cleanup=not given.get("no_cleanup"),
        compute=compute or Compute(),
    )


def edits_from(values: Values, load: Load) -> Edits:
    """Besides CONVERT it reads whether there is a "rig". `retarget.editing.edited` makes the edits."""
    given = {name: value for name, value in values.items() if value is not None}
    return replace(
        _shared_edits(given, load),
        range=_frames(given.get("range")),
        speed=float(given.get("speed", 1)),
        loop=bool(given.get("loop")),
        loop_speed=float(given["loop_speed"]) if "loop_speed" in given else None,
        direction=degrees_from(given["direction"]) if "direction" in given else None,
        layer=_clip(given["layer"], load) if "layer" in given else None,
        parts=parts_from(given.get("parts", ())),
        layer_range=_frames(given.get("layer_range")),
        travel=_travel(given.get("travel"), bool(given.get("in_place"))),
    )


def _shared_edits(given: Values, load: Load) -> Edits:
    if "stance_frame" in given and "stance" not in given:
        raise refusal("{--stance-frame} does nothing alone. Add {--stance} CLIP, or leave it out.")
    shapes = {side: given.get(f"{side}_hand", given.get("hands")) for side in SIDES}
    stance = _clip(given["stance"], load) if "stance" in given else None
    return Edits(
        mirror=bool(given.get("mirror")),
        stance=stance and pose_at(stance, int(given.get("stance_frame", 0)), "stance"),
        hands={side: _hand_shape(shape, load) for side, shape in shapes.items() if shape is not None},
        hands_range=_frames(given.get("hands_range")),
        pins={side: _pin_target(given[f"pin_{side}"]) for side in SIDES if f"pin_{side}" in given},
        pin_range=_frames(given.get("pin_range")),
        keep_offset=bool(given.get("keep_offset")),
        for_rig=bool(given.get("rig")),
    )


def _travel(travel: Any, in_place: bool) -> RootMotion | None:
    """The flag is a switch, and a script may also say what carries the travel."""
    if isinstance(travel, str) and travel not in get_args(RootMotion):
        raise KinemimeError(f'Travel cannot be "{travel}". Choose from {", ".join(get_args(RootMotion))}.')
    if in_place or travel == "in_place":
        if travel and travel != "in_place":
            raise refusal("{--in-place} and {--travel} undo each other. Give one of them.")
        return "in_place"
    return "root" if travel == "root" else "hips" if travel else None


def parts_from(names: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(" ".join(_listed(names)).replace(",", " ").split())


def _listed(value: Any) -> list[Any]:
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]


def _frames(span: Any) -> tuple[int, int] | None:
    if span is not None and len(span) != 2:
        raise KinemimeError(f"A range is its first and its last frame, as in (10, 80), not {span!r}.")
    return None if span is None else (int(span[0]), int(span[1]))


def _clip(value: Clip | str | Path, load: Load) -> Clip:
    return value if isinstance(value, Clip) else load(Path(value))


def _array(value: Any, option: str) -> Any:
    return read_array(Path(value), option) if isinstance(value, str | Path) else value


def degrees_from(direction: str | float) -> float:
    with suppress(ValueError):
        return float(DIRECTIONS.get(str(direction), direction))
    raise refusal('{--direction} cannot be "{}". Give {}, or degrees to the left.', direction, ", ".join(DIRECTIONS))


def _hand_shape(shape: Clip | str | Path, load: Load) -> str | Clip:
    """A word that is no file's name is taken for a shape, so that a slip is answered with the shapes."""
    if isinstance(shape, str) and not Path(shape).suffix:
        return shape
    return pose_at(_clip(shape, load), 0, "hands")


def _pin_target(value: Any) -> PinTarget:
    words = _listed(value)
    if len(words) == 1 and isinstance(words[0], str):
        with suppress(ValueError):
            x, y, z = map(float, words[0].split())
            return x, y, z
        return words[0]
    try:
        return tuple(map(float, words))
    except (TypeError, ValueError) as error:
        raise KinemimeError(
            f"A hand cannot be pinned to {' '.join(map(str, words))}. Give {OTHER}, {STILL}, X Y Z, or one name."
        ) from error
