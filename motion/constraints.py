"""What a motion must meet at given frames, and upstream's JSON file of such constraints."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import KinemimeError
from .clip import Clip
from .rotations import Array, from_rotation_vectors
from .skeleton import Skeleton, built_in, table

LIMBS = ("LeftHand", "RightHand", "LeftFoot", "RightFoot")
_LIMB_TYPES = dict(zip(("left-hand", "right-hand", "left-foot", "right-foot"), LIMBS, strict=True))
_TYPES = ("root2d", "fullbody", *_LIMB_TYPES, "end-effector")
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


Constraint = RootPath | KeyPoses


def joints_of(skeleton: Skeleton, part: str) -> list[int]:
    """The joints that a part's constraint places. The first is also turned."""
    if part == "Hips":
        return [0]
    return table(skeleton.name)[f"{part[-4:].lower()}_joints"][part[:-4].lower()]


def read_constraints(path: Path, skeleton: Skeleton) -> list[Constraint]:
    try:
        entries = json.loads(path.read_bytes())
    except OSError as error:
        raise KinemimeError(f"Cannot read the constraints file {path}: {error.strerror}.") from error
    except (ValueError, RecursionError) as error:
        raise KinemimeError(f"{path} is not valid JSON: {error}. Mend it, or save it again.") from error
    if not isinstance(entries, list) or not all(isinstance(entry, dict) for entry in entries):
        raise KinemimeError(f"{path} must hold a list of constraints, each with a type and frame_indices.")
    return [_Entry(entry, f"{path}, constraint {n}").read(skeleton) for n, entry in enumerate(entries, 1)]


@dataclass(frozen=True)
class _Entry:
    fields: dict[str, Any]
    place: str

    def read(self, skeleton: Skeleton) -> Constraint:
        kind = self.fields.get("type")
        if kind not in _TYPES:
            raise KinemimeError(f"{self.place}: the type {kind!r} is unknown. Choose from {', '.join(_TYPES)}.")
        indices = self._numbers("frame_indices", None)
        frames, count = indices.astype(int), len(indices)
        if (frames != indices).any() or frames.min() < 0:
            raise KinemimeError(f"{self.place}: frame_indices must be whole numbers, counted from 0.")
        if kind == "root2d":
            headings = self._optional("global_root_heading", count, 2)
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
        names, known = self.fields.get("joint_names"), (*LIMBS, "Hips")
        if not isinstance(names, list) or not names or any(name not in known for name in names):
            raise KinemimeError(
                f"{self.place}, at frames {frames.tolist()}: joint_names is {names!r}. Choose from {', '.join(known)}."
            )
        return tuple(names)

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
