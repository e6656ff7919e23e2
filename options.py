"""Every option, declared once. Flags, job keys, operator arguments, panel fields and the reference are made from here.

A command's options are a TypedDict, which types the Python API's `**options`. Each field carries its `Option`, and
`table` collects those by the option's name. The add-on imports this module when it is enabled, so it needs no numpy.
"""

import inspect
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias, TypedDict, TypeVar

from .errors import refusal

if TYPE_CHECKING:
    from bpy.types import ID, Action, Object

    from .motion.clip import Clip
    from .motion.constraints import Constraint
    from .motion.rotations import Array
    from .retarget.placing import RootMotion

# A "word" is a keyword or a number. An "input" or an "output" is a path, and a "model" is a name or a path.
Kind = Literal["text", "word", "integer", "number", "switch", "input", "output", "model"]
Values = Mapping[str, Any]  # By option name. One that is missing or None is not set.
Function = TypeVar("Function", bound=Callable[..., Any])
_FRAMES = ("FIRST", "LAST")
_CASTS: dict[Kind, Callable[[Any], Any]] = {"integer": int, "number": float, "switch": bool}


@dataclass(frozen=True)
class Option:
    kind: Kind
    help: str
    metavar: str | tuple[str, ...] = "N"
    _: KW_ONLY
    count: int | Literal["+"] = 1
    default: Any = None
    limits: tuple[float, float] | None = None
    choices: Collection[str] = ()  # For a panel, a mapping to labels. Files store an entry's place, so add at the end.
    panel: str = ""  # The label of a field of `scene.kinemime` that holds it, under its keyword.
    slider: tuple[float, float] | None = None  # How far that field can be dragged, if not to the limits.
    may_be_file: bool = False  # A word with a file's ending is a path.
    in_scene: bool = False  # It names an object or a collection. In Python it may be that thing itself.
    name: str = ""  # In flags, job files, operators and `Values`. By default it is the keyword.
    keyword: str = ""  # In Python: the name of the field that declares it.

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    @property
    def shown_default(self) -> str:
        return " ".join(str(each).removesuffix(".0") for each in listed(self.default))

    def flipped(self, value: Any) -> Any:
        """Convert a value between the name and the keyword: `no_cleanup=True` is `cleanup=False`."""
        return not value if value is not None and self.name == f"no_{self.keyword}" else value

    def typed(self, value: Any) -> Any:
        """A value as plain Python: numbers of its kind, a tuple of a fixed count, or a list."""
        cast = _CASTS.get(self.kind, lambda each: each)
        if self.count == 1:
            return self.flipped(cast(value))
        if self.count == "+":
            return listed(value)
        if len(values := listed(value)) != self.count:
            wanted = "its first and its last frame" if self.metavar == _FRAMES else f"{self.count} numbers"
            raise refusal("{:option} takes {}, not {}.", self.name, wanted, repr(value))
        return tuple(map(cast, values))

    def check(self, value: Any) -> None:
        """Refuse a value, or any of a list, that is outside the limits or the choices."""
        for each in listed(value) if value is not None and (self.choices or self.limits) else ():
            if self.choices and each not in self.choices:
                raise refusal('{:option} cannot be "{}". Choose from {}.', self.name, each, ", ".join(self.choices))
            if self.limits and not self.limits[0] <= each <= self.limits[1]:
                usual = f" {listed(self.default)[0]:g} is usual." if self.default else ""
                raise refusal("{:option} must be from {} to {}, not {}.{}", self.name, *self.limits, each, usual)


Table = dict[str, Option]


def table(declared: type) -> Table:
    found = {key: each.__metadata__[0] for key, each in declared.__annotations__.items()}
    options = (replace(option, keyword=key, name=option.name or key) for key, option in found.items())
    return {option.name: option for option in options}


def only(options: Table, *names: str) -> Table:
    return {name: options[name] for name in names}


def listed(value: Any) -> list[Any]:
    """A list of one value, or of the items of any kind of array: numpy's and Blender's too."""
    value = value.tolist() if hasattr(value, "tolist") else value
    return list(value) if hasattr(value, "__len__") and not isinstance(value, str) else [value]


def fields_from(options: Table, values: Values, holder: type) -> dict[str, Any]:
    """The values that are set and that a dataclass has a field for, typed and under their keywords."""
    names = {each.name for each in fields(holder)}
    wanted = (each for each in options.values() if each.keyword in names and values.get(each.name) is not None)
    return {each.keyword: each.typed(values[each.name]) for each in wanted}


def from_keywords(options: Table, keywords: Values, function: str) -> dict[str, Any]:
    """The values that a Python function's `**options` stand for."""
    known = {option.keyword: option for option in options.values()}
    for key in keywords.keys() - known:
        raise TypeError(f"{function}() got an unexpected keyword argument {key!r}")
    return {known[key].name: known[key].flipped(value) for key, value in keywords.items()}


def to_keywords(options: Table, values: Values) -> dict[str, Any]:
    """Those of the values that are set, under their keywords."""
    return {each.keyword: each.flipped(values[name]) for name, each in options.items() if values.get(name) is not None}


def takes(options: Table) -> Callable[[Function], Function]:
    """Spell out a function's `**options` for `help()` and for Blender's console, which do not read types."""

    def spell_out(function: Function) -> Function:
        signature = inspect.signature(function)
        found = {key: each for key, each in signature.parameters.items() if each.kind is not each.VAR_KEYWORD}
        for option in options.values():
            default = option.flipped(False) if option.kind == "switch" else option.default
            parameter = inspect.Parameter(option.keyword, inspect.Parameter.KEYWORD_ONLY, default=default)
            found.setdefault(option.keyword, parameter)
        vars(function)["__signature__"] = signature.replace(parameters=list(found.values()))
        return function

    return spell_out


SEEDS = 2**32
DEFAULT_SECONDS = 5.0
QUICK = {"sampler": "dpm", "steps": 13}  # In the median it comes as close as the default does.
DIRECTIONS = {"forward": 0, "left": 90, "back": 180, "backward": 180, "right": -90}
FORMATS = ("glb", "fbx", "blend", "gif", "amass.npz", "npz", "bvh", "csv", "obj")
HEIGHTS = (1.35, 2.15)  # Of an adult, in metres.
_MESHES = {"human": "Human", "mannequin": "Mannequin"}
_SAMPLERS = {"ddim": "DDIM", "dpm": "DPM-Solver++"}
_RIG_SKELETONS = {"mixamo": "Mixamo", "unreal": "Unreal", "rigify": "Rigify"}
_SKELETONS = _RIG_SKELETONS | {"soma": "SOMA"}
_DETAILS = {"full": "Full", "low": "Low"}
_PARTS = "head, spine, left_arm, right_arm, left_fingers, right_fingers, hips, left_leg, right_leg, arms, upper_body, lower_body"  # noqa: E501
_SHAPES = "relaxed, fist, grip, flat, none for no keys, or a clip whose first frame shows the shape"
_TARGETS = "other (hand), still, X Y Z in metres with Y up, or an object's name"

File: TypeAlias = str | Path | None
Motion: TypeAlias = "Clip | Action | File"
Target: TypeAlias = "str | Sequence[float] | Object | None"
Named: TypeAlias = "str | ID | None"
Words: TypeAlias = str | Sequence[str] | None
Frames: TypeAlias = tuple[int, int] | None


def _frames(help: str) -> Option:
    return Option("integer", help, _FRAMES, count=2)


def _shape(help: str) -> Option:
    return Option("word", help, "SHAPE", may_be_file=True)


def _named(help: str, panel: str = "") -> Option:
    return Option("text", f"{help}: an object or a collection in the rig's file", "NAME", panel=panel, in_scene=True)


_IN_PLACE = Option("switch", "Take the travel out")
_LOOP_SPEED = Option("number", "A loop's speed, in metres a second on the character that plays it", "M/S")
_DIRECTION = Option("word", f"Which way a loop travels: {', '.join(DIRECTIONS)}, or degrees to the left", "WAY")


class ComputeOptions(TypedDict, total=False):
    device: Annotated[
        str, Option("text", "Where the networks run", default="auto", choices=("auto", "cpu", "gpu", "numpy"))
    ]
    precision: Annotated[
        str,
        Option("text", "auto is fast if a self-check allows it", default="auto", choices=("auto", "exact", "fast")),
    ]
    threads: Annotated[int | None, Option("integer", "By default one for each core, up to 32", limits=(1, 256))]


class StagingOptions(TypedDict, total=False):
    """Each becomes a cue, or a part of the cue whose name its own begins with. See `edits/cues.py`."""

    ground: Annotated[Named, _named("What the character walks on", panel="Ground")]
    lock_feet: Annotated[bool, Option("switch", "Plant feet that slide, sink or float, on the ground if one is given")]
    seat: Annotated[Named, _named("What it sits on")]
    seat_range: Annotated[
        Frames, _frames("The frames on which it is seated. By default as the prompt or the clip says")
    ]
    pick_up: Annotated[Named, _named("What it picks up")]
    pick_up_hand: Annotated[
        str | None,
        Option("text", "By default the nearer, or both for a wide prop", "HAND", choices=("left", "right", "both")),
    ]
    pick_up_range: Annotated[
        Frames, _frames("The frames on which it is picked up and put down. The same frame twice keeps it in the hand")
    ]
    shake_hands: Annotated[Named, _named("The character whose hand it takes")]
    shake_hands_hand: Annotated[str | None, Option("text", "By default the right", "HAND", choices=("left", "right"))]
    shake_hands_range: Annotated[Frames, _frames("The frames on which the hands are joined. By default all")]
    look_at: Annotated[Named, _named("What it looks at. Another character's name means its head")]
    look_at_range: Annotated[Frames, _frames("The frames on which it looks there. By default all")]
    collisions: Annotated[
        bool, Option("switch", "Let the arms pass through the body", name="no_collisions", panel="Arms Out of Body")
    ]


class EditOptions(StagingOptions, total=False):
    mirror: Annotated[bool, Option("switch", "Swap left and right")]
    turn: Annotated[
        float | None,
        Option(
            "number", "Turn by exactly this many degrees to the left. Right is negative", "DEG", limits=(-1080, 1080)
        ),
    ]
    turn_range: Annotated[Frames, _frames("The frames over which it turns. By default all")]
    stance: Annotated[Motion, Option("input", "Begin and end at rest in a pose of this clip", "CLIP")]
    stance_frame: Annotated[int | None, Option("integer", "The stance's frame: a file's counts from 0")]
    hands: Annotated[Motion, _shape(f"The shape of both hands: {_SHAPES}")]
    left_hand: Annotated[Motion, _shape("The shape of the left hand alone")]
    right_hand: Annotated[Motion, _shape("The shape of the right hand alone")]
    hands_range: Annotated[Frames, _frames("The frames that have those shapes. By default all")]
    pin_left: Annotated[Target, Option("word", f"Pin the left hand to: {_TARGETS}", "TARGET", count="+")]
    pin_right: Annotated[Target, Option("word", f"Pin the right hand to: {_TARGETS}", "TARGET", count="+")]
    pin_range: Annotated[Frames, _frames("The frames that are pinned. By default all")]
    keep_offset: Annotated[bool, Option("switch", "A pinned hand keeps its offset from the object")]


class GenerateOptions(EditOptions, ComputeOptions, total=False):
    model: Annotated[
        File,
        Option(
            "model",
            "By default the best installed. The starter is small, for first tries; soma-rp is recommended",
            "NAME|FILE",
        ),
    ]
    encoder: Annotated[File, Option("model", "By default the best installed that fits the model", "NAME|FILE")]
    seconds: Annotated[
        float | Sequence[float] | None,
        Option("number", f"The length, for all prompts or for each. By default {DEFAULT_SECONDS:g}", "S", count="+"),
    ]
    frames: Annotated[int | Sequence[int] | None, Option("integer", "The length, at 30 frames a second", count="+")]
    steps: Annotated[
        int,
        Option(
            "integer",
            "Denoising steps. More take longer, and may look better",
            default=20,
            limits=(1, 1000),
            panel="Steps",
            slider=(10, 200),
        ),
    ]
    sampler: Annotated[
        str, Option("word", "How the steps are taken", default="ddim", choices=_SAMPLERS, panel="Sampler")
    ]
    quick: Annotated[
        bool, Option("switch", "Take a third less time, with 13 steps of DPM-Solver++ (dpm)", panel="Quick")
    ]
    seed: Annotated[int, Option("integer", "Another seed gives another take", default=0, limits=(0, SEEDS - 1))]
    seeds: Annotated[
        Sequence[int] | None,
        Option("integer", "One for each prompt. The seed is added to them", count="+", limits=(0, SEEDS - 1)),
    ]
    guidance: Annotated[
        tuple[float, float],
        Option(
            "number",
            "How closely to follow the prompt and the constraints",
            ("TEXT", "CONSTRAINT"),
            count=2,
            default=(2.0, 2.0),
            limits=(0, 20),
        ),
    ]
    constraints: Annotated[
        "File | Sequence[Constraint]", Option("input", "Paths and key poses, in Kimodo's format", "FILE.json")
    ]
    loop: Annotated[bool, Option("switch", "Make a seamless cycle, whose last frame repeats its first")]
    speed: Annotated[float | None, _LOOP_SPEED]
    direction: Annotated[str | float | None, _DIRECTION]
    in_place: Annotated[bool, _IN_PLACE]
    redo: Annotated["Clip | File", Option("input", "Keep this clip, and redo only the range and the parts", "CLIP")]
    range: Annotated[Frames, _frames("The frames to redo. A clip's count from 0")]
    parts: Annotated[Words, Option("word", f"Redo only these parts: {_PARTS}", "PART", count="+")]
    after: Annotated["Clip | File", Option("input", "Keep this clip, and go on from its end", "CLIP")]
    cleanup: Annotated[bool, Option("switch", "Leave feet and constraints as the model made them", name="no_cleanup")]
    embedding: Annotated["Array | File", Option("input", "[width], in place of a prompt and an encoder", "FILE.npy")]
    noise: Annotated["Array | File", Option("input", "[frames, features], in place of the seed", "FILE.npy")]


class ConvertOptions(EditOptions, total=False):
    range: Annotated[Frames, _frames("Keep only these frames, from 0. The other ranges count the result's")]
    append: Annotated[
        "Clip | Action | File | Sequence[Clip | Action | str | Path]",
        Option("input", "Play these clips afterwards, with place, heading and stride matched", "CLIP", count="+"),
    ]
    speed: Annotated[float | None, Option("number", "Play this many times as fast", "X")]
    loop: Annotated[bool, Option("switch", "Keep the stretch that repeats best, as a cycle from the left foot")]
    loop_speed: Annotated[float | None, _LOOP_SPEED]
    direction: Annotated[str | float | None, _DIRECTION]
    layer: Annotated[Motion, Option("input", "Play this clip on the parts", "CLIP")]
    parts: Annotated[Words, Option("word", f"The parts that play the layer: {_PARTS}", "PART", count="+")]
    layer_range: Annotated[Frames, _frames("The frames that play the layer. By default all")]
    in_place: Annotated[bool, _IN_PLACE]
    travel: Annotated[
        "bool | RootMotion | None", Option("switch", "Put back the travel that was taken out, or that the steps imply")
    ]


class SourceOptions(TypedDict, total=False):
    animation: Annotated[str | None, Option("text", "Which animation of the clip's file: a name or number", "NAME")]
    source_armature: Annotated[str | None, Option("text", "Which humanoid of the clip's file", "NAME")]


class RigOptions(TypedDict, total=False):
    rig: Annotated[
        File,
        Option(
            "input", "The character to move: .blend, .fbx, .glb, .gltf or .vrm. A bare mesh is rigged first", "FILE"
        ),
    ]
    bone_map: Annotated[File, Option("input", "A bone map, in place of the one that is found", "FILE", name="map")]
    armature: Annotated[str | None, Option("text", "Which humanoid of a file that has several", "NAME")]
    in_place: Annotated[bool, _IN_PLACE]


class OutputOptions(RigOptions, total=False):
    reduce: Annotated[float | None, Option("number", "Keep few keys, and every joint within this many cm", "CM")]
    engine: Annotated[
        str | None,
        Option(
            "text", "Write the .fbx or .glb as this engine expects", choices=("unity", "unreal", "godot"), name="for"
        ),
    ]
    fps: Annotated[float | None, Option("number", "The frame rate of the file. By default the clip's", "RATE")]
    keep_animations: Annotated[bool, Option("switch", "Put the rig's own animations into the .fbx or .glb too")]
    animation_only: Annotated[bool, Option("switch", "Write the skeleton and its motion, without the meshes")]


class PhotoOptions(RigOptions, ComputeOptions, total=False):
    model: Annotated[
        File,
        Option(
            "model",
            "By default the best installed. The draft is quick and rough; sam3d-body is recommended",
            "NAME|FOLDER",
        ),
    ]
    box: Annotated[
        Sequence[float] | None,
        Option("number", "The person, in the upright picture's pixels", ("X0", "Y0", "X1", "Y1"), count=4),
    ]
    person: Annotated[int | None, Option("integer", "Which person from the left. By default the most prominent")]
    all: Annotated[bool, Option("switch", "Take everybody, on one floor and with one camera")]
    mesh: Annotated[
        str, Option("text", "The body that the draft model makes", default="human", choices=_MESHES, panel="Body")
    ]
    height: Annotated[
        float | None,
        Option("number", "The person's height in metres; with several, the most prominent one's", "M", limits=HEIGHTS),
    ]
    lens: Annotated[
        float | None,
        Option(
            "number", "The full-frame focal length. By default the photo's own or 43, and a video's is measured", "MM"
        ),
    ]
    level: Annotated[bool, Option("switch", "Keep the camera level, though people then lean", name="no_level")]
    range: Annotated[Frames, _frames("The frames of a video to use, counted from 0")]
    step: Annotated[int, Option("integer", "Look at every Nth frame of a video, and fill in the others", default=1)]
    fps: Annotated[float, Option("number", "The frame rate of an image sequence", "RATE", default=30.0)]


class LiveOptions(ComputeOptions, total=False):
    model: Annotated[
        File,
        Option("model", "By default sam3d-body if it is installed and has a GPU, or else the draft", "NAME|FOLDER"),
    ]
    countdown: Annotated[
        int,
        Option("integer", "Seconds from Record to the start", "S", default=3, limits=(0, 60), panel="Countdown (s)"),
    ]
    seconds: Annotated[
        float | None, Option("number", "How long to record. By default until Stop", "S", limits=(0.1, 600))
    ]
    mirror: Annotated[bool, Option("switch", "Start with the picture and the motion as your mirror image")]
    lens: Annotated[
        float | None, Option("number", "The camera's full-frame focal length. By default it is guessed", "MM")
    ]
    browser: Annotated[bool, Option("switch", "Do not open the camera's page", name="no_browser")]


class BodyOptions(TypedDict, total=False):
    height: Annotated[float | None, Option("number", "The height in metres", "M", limits=HEIGHTS)]
    weight: Annotated[float | None, Option("number", "The weight in kilograms", "KG", limits=(30, 200))]
    sex: Annotated[str | float | None, Option("word", "female, male, or between them from 0 to 1", "female|male|0..1")]
    age: Annotated[float | None, Option("number", "The age in years", "YEARS", limits=(18, 90))]
    muscle: Annotated[float | None, Option("number", "How muscular the body is", "0..1", limits=(0, 1))]
    seed: Annotated[
        int | None, Option("integer", "Draw what is not given from a population of adults", limits=(0, SEEDS - 1))
    ]
    skeleton: Annotated[str, Option("text", "The bones and their names", default="mixamo", choices=_SKELETONS)]
    detail: Annotated[str, Option("text", "low has under 6,000 triangles", default="full", choices=_DETAILS)]


class RiggingOptions(TypedDict, total=False):
    skeleton: Annotated[
        str, Option("text", "The bones and their names", default="mixamo", choices=_RIG_SKELETONS, panel="Skeleton")
    ]
    fingers: Annotated[bool, Option("switch", "Give each hand one bone, even if it has fingers", name="no_fingers")]
    again: Annotated[bool, Option("switch", "Rig a mesh that has a rig already")]


class _OneJobOptions(TypedDict, total=False):
    prompt: Annotated[Words, Option("text", "What the character does", "PROMPT", count="+")]
    clip: Annotated[File, Option("input", "A motion file to convert, or to put on the rig", "CLIP")]
    photo: Annotated[File, Option("input", "A photo, a video or an image sequence", "FILE")]
    body: Annotated[bool, Option("switch", "Make a human, as `kinemime body` does")]
    rig_mesh: Annotated[File, Option("input", "A bare mesh to rig, as `kinemime rig` does", "FILE")]
    name: Annotated[str | None, Option("text", "The name of the job's files and of its action", "NAME")]
    note: Annotated[str | None, Option("text", "A remark for the report and the gallery", "TEXT")]


class _BatchOptions(TypedDict, total=False):
    """The keys that only job files have, or that mean more there."""

    format: Annotated[Words, Option("text", "The files to write. By default glb", count="+", choices=FORMATS)]
    collect: Annotated[File, Option("output", "A .blend, .glb or .fbx file that gets all clips as actions", "FILE")]
    rig: Annotated[File | Sequence[str | Path], Option("input", "Make each job for each character", "FILE", count="+")]
    seed: Annotated[int | Sequence[int] | None, Option("integer", "Make each job with each seed", count="+")]
    takes: Annotated[int | None, Option("integer", "Use this many seeds, counting up from each seed")]
    model: Annotated[File, Option("model", "The motion or photo model. By default the best installed", "NAME|FILE")]
    range: Annotated[Frames, _frames("The frames to redo, to keep of a clip, or to use of a video")]
    speed: Annotated[float | None, Option("number", "A new loop's metres a second; for a clip, how many times as fast")]
    fps: Annotated[float | None, Option("number", "The files' frame rate; for a photo, its image sequence's", "RATE")]


# Where commands share a name, the first of these declares it. Type checkers call that a clash.
class JobOptions(  # type: ignore[misc]
    _BatchOptions,
    _OneJobOptions,
    GenerateOptions,
    ConvertOptions,
    SourceOptions,
    OutputOptions,
    PhotoOptions,
    BodyOptions,
    RiggingOptions,
    total=False,
):
    no_cleanup: bool
    no_collisions: bool
    no_level: bool
    no_fingers: bool
    map: File


COMPUTE = table(ComputeOptions)
STAGING = table(StagingOptions)
EDITS = table(EditOptions)
GENERATE = table(GenerateOptions)
CONVERT = table(ConvertOptions)
SOURCE = table(SourceOptions)
RIG = table(RigOptions)
OUTPUT = table(OutputOptions)
PHOTO = table(PhotoOptions)
LIVE = table(LiveOptions)
BODY = table(BodyOptions)
RIGGING = table(RiggingOptions)
ONE_JOB = table(_OneJobOptions) | {"output": Option("output", "The job's file or folder", "PATH", name="output")}
JOB_DEFAULTS = RIGGING | PHOTO | BODY | OUTPUT | SOURCE | CONVERT | GENERATE | table(_BatchOptions)
CLIP_OPTIONS = [name for name, each in (JOB_DEFAULTS | ONE_JOB).items() if each.metavar == "CLIP" or each.may_be_file]
