"""G1's MuJoCo CSV: a row for each frame, of the root's position, its quaternion (w first) and 29 hinge angles."""

import csv
import re
from pathlib import Path

import numpy as np

from ..clip import Clip
from ..retime import resample
from ..rotations import Array, from_quaternions, from_rotation_vectors, inverse, to_quaternions
from ..skeleton import built_in, table
from .parts import FPS, Unreadable, assemble, finite, frame_rate, is_number, text_lines, unit_rotations

_COLUMNS = 36


def _hinges() -> tuple[list[int], Array, Array, Array]:
    """The hinged joints, their axes and their rotations at angle 0; and the turn from MuJoCo's axes to ours."""
    hinges = table("g1")["hinges"]
    return (
        [hinge["joint"] for hinge in hinges],
        np.array([hinge["axis"] for hinge in hinges], float),
        from_quaternions([hinge["rest_xyzw"] for hinge in hinges]),
        np.array(table("g1")["mujoco_to_kimodo"], float),
    )


def write(clip: Clip, path: Path) -> None:
    clip = resample(clip, FPS)
    joints, axes, rests, to_ours = _hinges()
    turns = to_quaternions(inverse(rests) @ clip.rotations[:, joints])
    angles = 2 * np.arctan2((turns[..., :3] * axes).sum(-1), turns[..., 3])  # The nearest turn about the axis.
    root = np.roll(to_quaternions(to_ours.T @ clip.rotations[:, 0] @ to_ours), 1, -1)
    root[1:] *= np.cumprod(np.where((root[1:] * root[:-1]).sum(-1) < 0, -1, 1))[:, None]
    np.savetxt(path, np.concatenate([clip.root_positions @ to_ours, root, angles], 1), "%.8f", ",")


def read(path: Path) -> Clip:
    header, values = _table(path)
    values, fps = _without_clock(finite(values))
    joints, axes, rests, to_ours = _hinges()
    names = [hinge["name"].removesuffix("_joint") for hinge in table("g1")["hinges"]]
    values = _in_order(header[-_COLUMNS:], values, names)

    root, quaternions, angles = values[:, :3], values[:, 3:7], values[:, 7:]
    if np.abs(angles).max() > 2 * np.pi:  # No hinge turns that far, so these are degrees.
        angles = np.radians(angles)
    height = np.median(root[:, 2])
    root = root * (0.001 if height > 200 else 0.01 if height > 45 else 0.0254 if height > 15 else 1)
    skeleton = built_in("g1")
    rotations = np.tile(np.eye(3), (len(values), len(skeleton), 1, 1))
    rotations[:, 0] = to_ours @ unit_rotations(np.roll(quaternions, -1, -1)) @ to_ours.T
    rotations[:, joints] = rests @ from_rotation_vectors(axes * angles[..., None])
    return assemble(skeleton, rotations, root @ to_ours.T, fps)


def _table(path: Path) -> tuple[list[str], Array]:
    """Return the last row of words above the numbers, if it is as wide as they are, and the numbers."""
    lines = text_lines(path)
    delimiter = next((mark for mark in ";\t|," if any(line.count(mark) >= 7 for line in lines)), " ")
    header: list[str] = []
    rows: list[list[str]] = []
    try:
        parsed = list(csv.reader((line.strip(" ") for line in lines), delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise Unreadable("it is no table of numbers. Save it as CSV in UTF-8") from error
    for number, row in enumerate(parsed, 1):
        cells = [cell.strip().replace(",", ".") for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if not cells or (rows and cells[0].startswith("#")):
            continue
        numbered = cells[-_COLUMNS:] == [str(column) for column in range(_COLUMNS)]  # As pandas heads a table.
        if not rows and (numbered or 2 * sum(map(is_number, cells)) <= len(cells)):
            header = cells if len(cells) >= _COLUMNS else header
        elif rows and len(cells) != len(rows[0]):
            raise Unreadable(
                f"line {number} has {len(cells)} columns, and those before it {len(rows[0])}. "
                "If the file is cut short, copy it again; otherwise mend or remove that line"
            )
        elif (word := next((cell for cell in cells if not is_number(cell)), None)) is not None:
            raise Unreadable(f"line {number} has {word[:30]!r} in place of a number. Mend or remove that line")
        else:
            rows.append(cells)
    return header, np.array([[float(cell) for cell in row] for row in rows])


def _without_clock(values: Array) -> tuple[Array, float]:
    """Take off a first column that counts frames, or seconds."""
    if values.shape[1] == _COLUMNS:
        return values, FPS
    steps = np.diff(values[:, 0])
    if values.shape[1] != _COLUMNS + 1 or (steps <= 0).any():
        raise Unreadable(
            f"it has {values.shape[1]} columns, and G1's has {_COLUMNS}: the root's position and quaternion, and 29 "
            "hinge angles. Export MuJoCo's qpos"
        )
    return values[:, 1:], frame_rate(round(1 / steps.mean(), 2)) if len(steps) and steps.max() < 1 else FPS


def _in_order(header: list[str], values: Array, hinges: list[str]) -> Array:
    """Put the columns that a header names into MuJoCo's order."""
    words = [re.sub(r"[^a-z0-9]+", "_", word.lower()).strip("_") for word in header]
    order = list(range(_COLUMNS))
    named = [[column for column, word in enumerate(words) if hinge in word] for hinge in hinges]
    if all(len(columns) == 1 for columns in named):
        angles = [columns[0] for columns in named]
        order = [column for column in order if column not in angles] + angles
    if words and sorted(letters := [words[column][-1:] for column in order[3:7]]) == list("wxyz"):
        order[3:7] = [order[3 + letters.index(letter)] for letter in "wxyz"]
    return values[:, order]
