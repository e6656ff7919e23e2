"""Checks and helpers that the readers of clip files share."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from ...files import check_size
from ..clip import Clip, Origin
from ..contacts import estimate
from ..limits import MOST_JOINTS, MOST_SECONDS, most_frames
from ..rotations import Array, from_quaternions
from ..skeleton import BUILT_IN, Skeleton, table

FPS = 30.0  # Kimodo's rate, and so that of files which store none.
MOST_BYTES = 1_000_000_000
_LONGEST_LINE = 10_000_000


class Unreadable(Exception):
    """A fault in a file: the cause, a full stop, and the cure. `formats.read` puts the file's name before it."""


def text_lines(path: Path) -> Iterator[str]:
    """Yield them one by one, so that a wrong file is refused before it has been read."""
    check_size(path.stat().st_size, MOST_BYTES)
    with path.open(encoding="utf-8-sig", errors="replace") as file:
        while line := file.readline(_LONGEST_LINE):
            if len(line) == _LONGEST_LINE:
                raise Unreadable(f"it has a line of over {_LONGEST_LINE:,} characters. Export it again")
            yield line.removesuffix("\n")


def check_counts(frames: int, joints: int) -> None:
    if joints > MOST_JOINTS:
        raise Unreadable(f"it has more than {MOST_JOINTS:,} joints, which is the limit. Export only the body")
    if frames > (most := most_frames(joints)):
        raise Unreadable(f"it has more than {most:,} frames, which is the limit for its joints. Export it in parts")


def is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def numbers(arrays: Mapping[str, Array], key: str, shape: tuple[int | None, ...]) -> Array:
    """Return a finite array of this shape, in which None is any size. A batch of one is unwrapped."""
    if key not in arrays:
        raise Unreadable(f"it has no {key}. Export it again")
    array = arrays[key]
    if array.dtype.kind not in "biuf":
        raise Unreadable(f"{key} is text or pickled, not plain numbers. Export it again")
    if array.ndim == len(shape) + 1 and len(array) == 1:
        array = array[0]
    if array.ndim != len(shape) or any(want not in (None, size) for want, size in zip(shape, array.shape, strict=True)):
        wanted = ", ".join("any" if size is None else str(size) for size in shape)
        raise Unreadable(f"{key} has the shape {list(array.shape)}, not [{wanted}]. Export one whole clip")
    return finite(array, key)


def finite(array: Array, what: str = "it") -> Array:
    """Return an array [frames, ...] as float64, if it has frames and all its values are numbers."""
    if not array.size:
        raise Unreadable("it has no frames. Export it again with a frame range")
    with np.errstate(invalid="ignore", over="ignore"):
        array = array.astype(float)
    if not (sound := np.abs(array) < 1e9).all():
        first = np.unravel_index(sound.argmin(), array.shape)
        fault = f"the impossible value {array[first]:g}" if np.isfinite(array[first]) else "NaN or infinity"
        place = f" in frame {first[0]}" if array.ndim else ""
        raise Unreadable(f"{what} holds {fault}{place}. Mend the motion and export it again")
    return array


def unit_rotations(quaternions: Array) -> Array:
    """Read quaternions [frames, ..., 4]. A length other than 1 reveals a misplaced column or a wrong file."""
    if len(faults := np.argwhere(np.abs(np.linalg.norm(quaternions, axis=-1) - 1) > 0.05)):
        raise Unreadable(
            f"a quaternion in frame {faults[0, 0]} does not have length 1, so a column may be missing or misplaced. "
            "Export it again"
        )
    return from_quaternions(quaternions)


def frame_rate(fps: float | Array, frames: int) -> float:
    if not 1 <= fps <= 10_000:
        raise Unreadable(f"its frame rate, {float(fps):g} a second, cannot be right. Export it again")
    if frames > MOST_SECONDS * fps:
        raise Unreadable(
            f"at {float(fps):g} frames a second it lasts over {MOST_SECONDS // 3600} hours, which is the limit. "
            "Check its frame rate, or export it in parts"
        )
    return float(fps)


def assemble(
    skeleton: Skeleton,
    rotations: Array,
    root_positions: Array,
    fps: float = FPS,
    contacts: Array | None = None,
    origin: Origin | None = None,
) -> Clip:
    """Make the clip. Contacts that the file lacks are estimated if the skeleton is one whose feet we know."""
    if contacts is None and skeleton.name in BUILT_IN:
        joints = skeleton.positions(skeleton.world_rotations(rotations), root_positions)
        contacts = estimate(joints[:, table(skeleton.name)["contact_joints"]], fps)
    elif contacts is None:
        contacts = np.zeros((len(rotations), 4), bool)
    return Clip(skeleton, rotations, root_positions, contacts, fps, origin or Origin())
