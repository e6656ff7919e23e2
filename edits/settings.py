"""What can be asked of a finished take, how that is read from options, and its form in a clip's origin."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from ..errors import KinemimeError, Problem, refusal
from ..motion.clip import Clip
from ..motion.rotations import from_rotation_vectors, to_rotation_vectors
from ..motion.skeleton import Skeleton, built_in
from ..motion.splicing import part
from ..options import CONVERT, DIRECTIONS, STAGING, Table, Values, fields_from, listed
from ..retarget import source
from ..retarget.placing import RootMotion
from ..retarget.roles.anatomy import SIDES
from ..retarget.source import MappedSkeleton
from .blending import Span
from .cues import Cue, cues_from

OTHER, STILL = "other", "still"
_VERSION = 1
# Options that go into other fields.
_READ_TOGETHER = ("stance_frame", "left_hand", "right_hand", "pin_left", "pin_right", "in_place", "turn", "turn_range")
FARTHEST = 1e5  # m

Load = Callable[[Path], Clip]
PinTarget = str | tuple[float, ...]  # OTHER, STILL, an object's name, or a point in metres with Y up.


@dataclass(frozen=True)
class ExactTurn:
    degrees: float  # To the left, from the first frame of the span to its last.
    span: Span | None = None
    during: Span | None = None  # The part of the span in which the body turns, if that is not all of it.

    def later(self, frames: int) -> "ExactTurn":
        span, during = (each and (each[0] + frames, each[1] + frames) for each in (self.span, self.during))
        return ExactTurn(self.degrees, span, during)


@dataclass(frozen=True, eq=False)
class Edits:
    """`range` counts the take's frames, and the other ranges those of the result."""

    range: Span | None = None  # The frames to keep.
    append: tuple[Clip, ...] = ()
    speed: float = 1.0
    mirror: bool = False
    loop: bool = False
    loop_speed: float | None = None  # m/s
    direction: float | None = None  # Of the loop, in degrees to the left.
    layer: Clip | None = None  # Plays on the `parts`.
    parts: tuple[str, ...] = ()
    layer_range: Span | None = None
    stance: Clip | None = None  # One frame.
    turns: tuple[ExactTurn, ...] = ()
    travel: RootMotion | None = None
    hands: dict[str, str | Clip] = field(default_factory=dict)  # By side: a shape's name, or a pose that shows it.
    hands_range: Span | None = None
    pins: dict[str, PinTarget] = field(default_factory=dict)  # By side.
    pin_range: Span | None = None
    keep_offset: bool = False  # A hand rides on its object as it lies to it at first, rather than go to its origin.
    cues: tuple[Cue, ...] = ()  # What to do with the scene.
    plain: dict[str, Any] = field(default_factory=dict)  # By name, the options that are set and need no field.
    for_rig: bool = False  # The clip is bound for a rig, where it gets its hands and its loop speed.

    def __bool__(self) -> bool:
        timing, body = self.range or self.speed != 1 or self.loop, self.mirror or self.layer or self.stance
        return bool(
            timing
            or body
            or self.append
            or self.turns
            or self.travel
            or self.hands
            or self.pins
            or self.cues
            or self.plain
        )

    def entry(self) -> dict[str, Any]:
        """What is asked of generation or left to a rig, as JSON."""
        seldom = {
            "cues": [asdict(cue) | {"span": cue.span and list(cue.span)} for cue in self.cues],
            "plain": self.plain,
            "turns": [
                [each.degrees, *(span and list(span) for span in (each.span, each.during))] for each in self.turns
            ],
        }
        return {
            "version": _VERSION,
            "mirror": self.mirror,
            "loop_speed": self.loop_speed,
            "stance": self.stance and _pose_entry(self.stance),
            "travel": self.travel,
            "hands": {side: each if isinstance(each, str) else _pose_entry(each) for side, each in self.hands.items()},
            "hands_range": self.hands_range and list(self.hands_range),
            "pins": {side: each if isinstance(each, str) else list(each) for side, each in self.pins.items()},
            "pin_range": self.pin_range and list(self.pin_range),
            "keep_offset": self.keep_offset,
        } | {name: value for name, value in seldom.items() if value}

    @classmethod
    def left_in(cls, clip: Clip) -> "Edits":
        """The edits that wait in a clip for its rig."""
        return cls.from_entry(clip.origin.settings.get("on_rig"))

    @classmethod
    def from_entry(cls, entry: Any) -> "Edits":
        if entry is None:
            return cls()
        try:
            if entry["version"] != _VERSION:
                raise KinemimeError("The clip's edits were noted by a newer Kinemime. Update Kinemime.")
            return cls(
                mirror=bool(entry["mirror"]),
                loop=entry["loop_speed"] is not None,
                loop_speed=entry["loop_speed"] and float(entry["loop_speed"]),
                stance=entry["stance"] and _pose_from(entry["stance"]),
                travel=entry["travel"],
                hands={side: x if isinstance(x, str) else _pose_from(x) for side, x in entry["hands"].items()},
                hands_range=entry["hands_range"] and tuple(entry["hands_range"]),
                pins={side: x if isinstance(x, str) else tuple(map(float, x)) for side, x in entry["pins"].items()},
                pin_range=entry["pin_range"] and tuple(entry["pin_range"]),
                keep_offset=bool(entry["keep_offset"]),
                cues=tuple(map(Cue.from_entry, entry.get("cues", ()))),
                turns=tuple(
                    ExactTurn(float(degrees), *(span and (int(span[0]), int(span[1])) for span in spans))
                    for degrees, *spans in entry.get("turns", ())
                ),
                plain=dict(entry.get("plain", {})),
            )
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise KinemimeError("The clip's record of its edits is damaged. Make or export the clip again.") from error


def edits_from(values: Values, load: Load, options: Table = CONVERT) -> Edits:
    """The edits that these options ask for. A "rig" among the values says that the clip is bound for one."""
    given = {name: values[name] for name in options if values.get(name) is not None}
    if "stance_frame" in given and "stance" not in given:
        raise refusal("{--stance-frame} does nothing alone. Add {--stance} CLIP, or leave it out.")
    readers: dict[str, Callable[[Any], Any]] = {
        "stance": lambda clip: pose_at(clip_from(clip, load), int(given.get("stance_frame", 0)), "stance"),
        "layer": lambda clip: clip_from(clip, load),
        "append": lambda clips: tuple(clip_from(clip, load) for clip in listed(clips)),
        "direction": degrees_from,
        "parts": parts_from,
    }
    found = fields_from(options, given, Edits)
    found |= {name: read(given[name]) for name, read in readers.items() if name in given}
    shapes = {side: given.get(f"{side}_hand", given.get("hands")) for side in SIDES}
    found["hands"] = {side: _hand_shape(shape, load) for side, shape in shapes.items() if shape is not None}
    found["pins"] = {side: _pin_target(given[f"pin_{side}"]) for side in SIDES if f"pin_{side}" in given}
    found["travel"] = _travel(given.get("travel"), bool(given.get("in_place")))
    found["turns"] = _turns(given, options)
    found["cues"] = cues_from(given)
    unread = (name for name in given if name not in (*found, *_READ_TOGETHER, *STAGING) and given[name] is not False)
    found["plain"] = {name: options[name].typed(given[name]) for name in unread}
    for name, value in found["plain"].items():
        options[name].check(value)
    return Edits(**found, for_rig=bool(values.get("rig")))


def clip_from(value: Clip | str | Path, load: Load) -> Clip:
    return value if isinstance(value, Clip) else load(Path(value))


def pose_at(clip: Clip, frame: int, option: str) -> Clip:
    """One frame of a humanoid's clip, with no history."""
    if not 0 <= frame < clip.frames:
        raise refusal(
            "{:option}: the clip has frames 0 to {}, not {}. Choose one of those.", option, clip.frames - 1, frame
        )
    try:
        standing = source.SourceMotion(clip)
    except KinemimeError as error:
        raise refusal("{:option}: {}", option, error.problem) from error
    pose = part(replace(standing.clip, contacts=standing.contacts), slice(frame, frame + 1))
    return Clip(pose.skeleton, pose.rotations, pose.root_positions, pose.contacts)


def parts_from(names: Any) -> tuple[str, ...]:
    return tuple(" ".join(listed(names)).replace(",", " ").split())


def degrees_from(direction: str | float) -> float:
    with suppress(ValueError):
        return float(DIRECTIONS.get(str(direction), direction))
    raise refusal('{--direction} cannot be "{}". Give {}, or degrees to the left.', direction, ", ".join(DIRECTIONS))


def _hand_shape(shape: Clip | str | Path, load: Load) -> str | Clip:
    """A word that is no file's name is taken for a shape, so that a slip is answered with the shapes."""
    if isinstance(shape, str) and not Path(shape).suffix:
        return shape
    return pose_at(clip_from(shape, load), 0, "hands")


def _pin_target(value: Any) -> PinTarget:
    words = listed(value)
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


def _turns(given: Values, options: Table) -> tuple[ExactTurn, ...]:
    if "turn" not in given:
        if "turn_range" in given:
            raise refusal("{--turn-range} does nothing alone. Add {--turn} DEG, or leave it out.")
        return ()
    options["turn"].check(degrees := options["turn"].typed(given["turn"]))
    return (ExactTurn(degrees, options["turn_range"].typed(given["turn_range"]) if "turn_range" in given else None),)


def _travel(travel: Any, in_place: bool) -> RootMotion | None:
    """The flag is a switch, and a script may also say what carries the travel."""
    if isinstance(travel, str) and travel not in get_args(RootMotion):
        raise KinemimeError(f'Travel cannot be "{travel}". Choose from {", ".join(get_args(RootMotion))}.')
    if in_place or travel == "in_place":
        if travel and travel != "in_place":
            raise refusal("{--in-place} and {--travel} undo each other. Give one of them.")
        return "in_place"
    return "root" if travel == "root" else "hips" if travel else None


def check_gait(option: str, speed: float | None, direction: float | None, is_loop: bool) -> None:
    """`option` is the one that gives the speed."""
    if speed is not None and not 0 < speed < FARTHEST:
        raise refusal("{:option} must be more than 0, not {:g}. A walk is about 1.3 metres a second.", option, speed)
    if not math.isfinite(direction or 0):
        raise refusal("{--direction} must be a number of degrees, not {}.", direction)
    if not is_loop and (speed is not None or direction is not None):
        raise refusal("{:option} is for loops. Add {--loop}, or leave it out.", option if speed else "direction")


def check_span(option: str, span: Span | None, frames: Span, missing: Problem | None = None) -> None:
    """`missing` names the option that the range is for, if that was not given."""
    if span and not frames[0] <= span[0] <= span[1] <= frames[1]:
        raise refusal(
            "{:option} {} {} does not fit the take, whose frames are {} to {}. Give a first and a last frame among "
            "those, in that order.",
            option,
            *span,
            *frames,
        )
    if span and missing:
        raise refusal("{:option} does nothing alone. Add {}, or leave it out.", option, missing)


def _pose_entry(pose: Clip) -> dict[str, Any]:
    skeleton = pose.skeleton
    own = {"names": list(skeleton.names), "parents": list(skeleton.parents), "offsets": skeleton.offsets.tolist()}
    own["roles"] = getattr(skeleton, "roles", {})
    return {
        "skeleton": skeleton.name if skeleton.is_built_in else own,
        "turns": to_rotation_vectors(pose.rotations[0]).tolist(),
        "root": pose.root_positions[0].tolist(),
        "contacts": pose.contacts[0].tolist(),
    }


def _pose_from(entry: dict[str, Any]) -> Clip:
    own = entry["skeleton"]
    if isinstance(own, str):
        skeleton = built_in(own)
    else:
        joints = "custom", tuple(own["names"]), tuple(own["parents"]), np.array(own["offsets"], float)
        skeleton = MappedSkeleton(*joints, own["roles"]) if own["roles"] else Skeleton(*joints)
    rotations = from_rotation_vectors(entry["turns"]).reshape(1, len(skeleton), 3, 3)
    return Clip(skeleton, rotations, np.array(entry["root"], float).reshape(1, 3), np.array([entry["contacts"]], bool))
