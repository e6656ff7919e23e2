"""What a motion must meet at given frames, and Kimodo's JSON file of such constraints."""

import difflib
import json
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from .. import inputs
from ..errors import KinemimeError, Problem, concerning
from ..files import by_plain_keys, parse_json, read_bytes, written_whole
from .clip import Clip, with_fingers
from .rotations import Array, from_rotation_vectors, to_rotation_vectors
from .skeleton import Skeleton, built_in, table
from .splicing import part as part_of
from .splicing import shifted

LIMBS = ("LeftHand", "RightHand", "LeftFoot", "RightFoot")
_LIMB_TYPES = dict(zip(("left-hand", "right-hand", "left-foot", "right-foot"), LIMBS, strict=True))
_TYPES = ("root2d", "fullbody", *_LIMB_TYPES, "end-effector", "target")
_KEYS = (
    *("type", "frame_indices", "smooth_root_2d", "global_root_heading", "local_joints_rot", "root_positions"),
    *("joint_names", "joint_name", "positions", "rotations"),
)
MOST_BYTES, MOST_CONSTRAINTS = 100_000_000, 20_000  # In a file.
_LARGEST = 1e6  # Of any number in a file: frames, metres or radians.


@dataclass(frozen=True, eq=False)
class RootPath:
    """Where the smoothed root is on the floor, and perhaps which way the body faces."""

    frames: Array
    points: Array  # [frames, 2]: x and z.
    headings: Array | None = None  # [frames, 2]: cosine and sine.


@dataclass(frozen=True, eq=False)
class KeyPoses:
    """Poses to meet with the whole body, or with some of LIMBS and "Hips". Both kinds place and turn the root too."""

    frames: Array
    poses: Clip  # One frame for each of `frames`.
    points: Array  # [frames, 2]: the smoothed root's x and z.
    parts: tuple[str, ...] | None = None  # None for the whole body.


@dataclass(frozen=True, eq=False)
class Target:
    """Where a wrist, an ankle or the hips must be, with no pose. A first pass of the model turns it into KeyPoses."""

    frames: Array
    part: str  # One of LIMBS, or "Hips".
    positions: Array  # [frames, 3]
    turns: Array | None = None  # [frames, 3, 3]: the joint's rotation in the world, if that matters too.


Constraint = RootPath | KeyPoses | Target


def along(curve: Array, first: int, last: int, reached: Array | None = None) -> RootPath:
    """Go along a line of points [n, 2] from frame `first` to `last`, facing the way that it leads.

    `reached` is how far along it each frame is, if the speed is not even.
    """
    curve = np.asarray(curve, float)
    lengths = np.cumsum(np.linalg.norm(np.diff(curve, axis=0, prepend=curve[:1]), axis=-1))
    frames = np.arange(first, last + 1)
    reached = np.linspace(0, lengths[-1], len(frames)) if reached is None else reached

    def at(distances: Array) -> Array:
        return np.stack([np.interp(distances, lengths, values) for values in curve.T], -1)

    if lengths[-1] < 0.05:
        return RootPath(frames, at(reached))
    ahead = at(reached + 0.3) - at(reached - 0.3)  # A body takes about a stride to round a corner.
    angles = np.arctan2(ahead[:, 0], ahead[:, 1])
    return RootPath(frames, at(reached), np.stack([np.cos(angles), np.sin(angles)], -1))


def held(frames: Array, poses: Clip, points: Array) -> list[Constraint]:
    """Key poses for motion that a model must join: every joint's position, and the rotations of hands and feet."""
    return [KeyPoses(frames, poses, points, parts) for parts in (None, LIMBS)]


def displaced(constraint: Constraint, frames: int, offset: Array) -> Constraint:
    """The same, later by some frames and moved by an offset [3]."""
    later = constraint.frames + frames
    if isinstance(constraint, Target):
        return replace(constraint, frames=later, positions=constraint.positions + offset)
    moved = replace(constraint, frames=later, points=constraint.points + offset[::2])
    return replace(moved, poses=shifted(moved.poses, offset)) if isinstance(moved, KeyPoses) else moved


def within(constraints: Iterable[Constraint], start: int, stop: int) -> list[Constraint]:
    """The parts of the constraints that lie in this range, with frames counted from `start`."""
    kept: list[Constraint] = []
    for each in constraints:
        rows = np.flatnonzero((each.frames >= start) & (each.frames < stop))
        frames = each.frames[rows] - start
        if not len(rows):
            continue
        if isinstance(each, Target):
            turns = None if each.turns is None else each.turns[rows]
            kept.append(Target(frames, each.part, each.positions[rows], turns))
        elif isinstance(each, KeyPoses):
            kept.append(KeyPoses(frames, part_of(each.poses, rows), each.points[rows], each.parts))
        else:
            kept.append(RootPath(frames, each.points[rows], None if each.headings is None else each.headings[rows]))
    return kept


def listed(frames: Array) -> Problem:
    """Name frames for a message, as in "frames 3, 10 to 20"."""
    frames = np.unique(frames)
    stretches = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
    fields = ", ".join((" to " if len(each) > 2 else ", ").join(["{:frame}"] * len(each[:2])) for each in stretches[:8])
    ends = (frame for each in stretches[:8] for frame in np.unique(each[[0, -1]]))
    return Problem(f"frame{'s' * (len(frames) > 1)} {fields}{', ...' * (len(stretches) > 8)}", *ends)


def joints_of(skeleton: Skeleton, part: str) -> list[int]:
    """The joints that a part's constraint places. The first is also turned."""
    if part == "Hips":
        return [0]
    return table(skeleton.name)[f"{part[-4:].lower()}_joints"][part[:-4].lower()]


@concerning("constraints")
def read_constraints(path: Path, skeleton: Skeleton) -> list[Constraint]:
    inputs.note(path, "the constraints file")
    try:
        entries = parse_json(read_bytes(path, MOST_BYTES))
    except OSError as error:
        raise KinemimeError(f"Cannot read the constraints file {path}: {error.strerror}.") from error
    except ValueError as error:
        raise KinemimeError(f"{path} is not valid JSON: {error}. Mend it, or save it again.") from error
    if isinstance(entries, list) and len(entries) > MOST_CONSTRAINTS:
        raise KinemimeError(
            f"{path} has {len(entries):,} constraints, and the limit is {MOST_CONSTRAINTS:,}. Give each many frames."
        )
    return from_entries(entries, skeleton, str(path))


def write_constraints(path: Path, constraints: Iterable[Constraint]) -> None:
    """Write Kimodo's JSON, whole or not at all. Poses must be on a model's skeleton.

    Only Kinemime reads a Target. For Kimodo, put the constraints through `cleanup.targets.standing` first.
    """
    # Kimodo saves SOMA's poses with all 77 joints.
    full = [replace(c, poses=with_fingers(c.poses)) if isinstance(c, KeyPoses) else c for c in constraints]
    try:
        text = json.dumps(to_entries(full), allow_nan=False)
    except ValueError as error:
        raise KinemimeError(f"Cannot write {path}: a constraint holds NaN or infinity. Remove it.") from error
    with written_whole(path) as temp_path:
        temp_path.write_text(text + "\n", "utf-8")


def from_entries(entries: Any, skeleton: Skeleton, source: str) -> list[Constraint]:
    """Read and check what a constraints file holds. Messages name the `source`."""
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise KinemimeError(f"{source} must hold a list of constraints, each with a type and frame_indices.")
    read = (_Entry.of(entry, f"{source}, constraint {n}") for n, entry in enumerate(entries, 1))
    return [entry.read(skeleton) for entry in read if entry.fields.get("frame_indices") != []]


def to_entries(constraints: Iterable[Constraint]) -> list[dict[str, Any]]:
    return [
        {key: value.tolist() if isinstance(value, np.ndarray) else value for key, value in entry.items()}
        for each in constraints
        for entry in _entries(each)
    ]


def _entries(constraint: Constraint) -> list[dict[str, Any]]:
    frames = {"frame_indices": np.asarray(constraint.frames)}
    if isinstance(constraint, Target):
        turns = {} if constraint.turns is None else {"rotations": to_rotation_vectors(constraint.turns)}
        return [{"type": "target", **frames, "joint_name": constraint.part, "positions": constraint.positions, **turns}]
    fields = {**frames, "smooth_root_2d": constraint.points}
    if isinstance(constraint, RootPath):
        headings = {} if constraint.headings is None else {"global_root_heading": constraint.headings}
        return [{"type": "root2d", **fields, **headings}]
    fields["local_joints_rot"] = to_rotation_vectors(constraint.poses.rotations)
    fields["root_positions"] = constraint.poses.root_positions
    if constraint.parts is None:
        return [{"type": "fullbody", **fields}]
    # Kimodo's clean-up ignores the general type, so each hand and foot gets its own.
    types = {name: kind for kind, name in _LIMB_TYPES.items()}
    if constraint.parts and set(constraint.parts) <= set(types):
        return [{"type": types[name], **fields} for name in constraint.parts]
    return [{"type": "end-effector", **fields, "joint_names": list(constraint.parts)}]


def _among(known: Iterable[str], word: Any) -> str:
    """The known word that matches in any letter case, or ""."""
    return next((each for each in known if isinstance(word, str) and each.lower() == word.strip().lower()), "")


@dataclass(frozen=True)
class _Entry:
    fields: dict[str, Any]
    place: str

    @classmethod
    def of(cls, entry: dict[str, Any], place: str) -> "_Entry":
        """Unknown keys may hold notes. One that is close to a known key is a typo, and must not be ignored."""
        try:
            fields = by_plain_keys(entry)
        except ValueError as error:
            raise KinemimeError(f"{place}: {error}. Remove one.") from error
        lacking = [key for key in _KEYS if key not in fields]
        for key in fields:
            if key not in _KEYS and (meant := difflib.get_close_matches(key, lacking, 1, 0.8)):
                raise KinemimeError(f'{place}: "{key}" is no key of a constraint. Write "{meant[0]}", or remove it.')
        return cls(fields, place)

    def read(self, skeleton: Skeleton) -> Constraint:
        if not (kind := _among(_TYPES, self.fields.get("type"))):
            raise KinemimeError(
                f"{self.place}: the type {reprlib.repr(self.fields.get('type'))} is unknown."
                f" Choose from {', '.join(_TYPES)}."
            )
        indices = self._numbers("frame_indices", None)
        frames, count = indices.astype(int), len(indices)
        if len(wrong := indices[(frames != indices) | (frames < 0)]):
            raise KinemimeError(
                f"{self.place}: frame_indices must be whole numbers, counted from 0, not"
                f" {', '.join(f'{frame:g}' for frame in wrong[:8])}."
            )
        if kind == "target":
            name = self._known("joint_name", [self.fields.get("joint_name")], (*LIMBS, "Hips"), frames)[0]
            places, turns = self._numbers("positions", count, 3), self._optional("rotations", count, 3)
            return Target(frames, name, places, None if turns is None else from_rotation_vectors(turns))
        if kind == "root2d":
            headings = self._optional("global_root_heading", count, 2)
            if headings is not None and (askew := np.abs(np.linalg.norm(headings, axis=-1) - 1) > 0.1).any():
                raise KinemimeError(
                    f"{self.place}: global_root_heading is no cosine and sine at {listed(frames[askew])}. Give pairs"
                    " of length 1, such as [1, 0] for +Z."
                )
            return RootPath(frames, self._numbers("smooth_root_2d", count, 2), headings)

        rotations = from_rotation_vectors(self._numbers("local_joints_rot", count, None, 3))
        if skeleton is built_in("soma30") and rotations.shape[1] == 77:
            rotations = rotations[:, table("soma30")["to_soma77"]]
        if rotations.shape[1] != len(skeleton):
            raise KinemimeError(
                f"{self.place}: the pose has {rotations.shape[1]} joints, but the model's skeleton {skeleton.name}"
                f" has {len(skeleton)}. Use the model that the file was made for."
            )
        root = self._numbers("root_positions", count, 3)
        points = self._optional("smooth_root_2d", count, 2)
        poses = Clip(skeleton, rotations, root, np.zeros((count, 4), bool))
        return KeyPoses(frames, poses, root[:, ::2] if points is None else points, self._parts(kind, frames))

    def _parts(self, kind: str, frames: Array) -> tuple[str, ...] | None:
        if kind != "end-effector":
            return (_LIMB_TYPES[kind],) if kind in _LIMB_TYPES else None
        return self._known("joint_names", self.fields.get("joint_names"), (*LIMBS, "Hips"), frames)

    def _known(self, key: str, names: Any, known: tuple[str, ...], frames: Array) -> tuple[str, ...]:
        found = [_among(known, name) for name in names] if isinstance(names, list) else []
        if not found or not all(found):
            raise KinemimeError(
                f"{self.place}, at {listed(frames)}: {key} is {reprlib.repr(self.fields.get(key))}."
                f" Choose from {', '.join(known)}."
            )
        return tuple(dict.fromkeys(found))

    def _optional(self, key: str, *shape: int) -> Array | None:
        return None if self.fields.get(key) is None else self._numbers(key, *shape)

    def _numbers(self, key: str, *shape: int | None) -> Array:
        wanted = ", ".join("n" if size is None else str(size) for size in shape)
        refusal = KinemimeError(f"{self.place}: {key} must hold numbers under {_LARGEST:,.0f} in the shape [{wanted}].")
        try:
            values = np.array(self.fields.get(key), float)
        except (ValueError, TypeError, OverflowError) as error:
            raise refusal from error
        fits = values.ndim == len(shape) and all(a in (None, b) for a, b in zip(shape, values.shape, strict=True))
        if not fits or not values.size or not (np.abs(values) < _LARGEST).all():
            raise refusal
        return values
