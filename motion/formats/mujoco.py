"""G1's MuJoCo CSV: a row for each frame, of the root's position, its quaternion (w first) and 29 hinge angles."""

import csv
import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np

from ..clip import Clip
from ..limits import MOST_FRAMES
from ..retime import resample
from ..rotations import Array, about, continuous, from_quaternions, inverse, to_quaternions, twist_angles
from ..skeleton import built_in, table
from . import quaternion_order
from .parts import FPS, Unreadable, assemble, check_counts, finite, frame_rate, is_number, text_lines, unit_rotations

_COLUMNS = 36
_SEPARATORS = ";\t|,"  # The comma is last, since it may be a decimal one.
_MOST_TITLE_LINES, _LONGEST_ROW = 100, 100_000
_OUR_ROW = re.compile(r"(-?\d+\.\d{8},){35}-?\d+\.\d{8}")  # As `write` prints it.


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
    angles = twist_angles(inverse(rests) @ clip.rotations[:, joints], axes)
    root = continuous(np.roll(to_quaternions(to_ours.T @ clip.rotations[:, 0] @ to_ours), 1, -1))
    np.savetxt(path, np.concatenate([clip.root_positions @ to_ours, root, angles], 1), "%.8f", ",")


def read(path: Path) -> Clip:
    filled = (line for line in text_lines(path) if line.strip(_SEPARATORS + ' "'))  # Far quicker to count than to read.
    check_counts(sum(1 for _ in islice(filled, 2 * MOST_FRAMES)) - _MOST_TITLE_LINES, 1)
    values, is_named = _table(path)
    values, fps = _without_clock(finite(values))
    root, quaternions, angles = values[:, :3], values[:, 3:7], values[:, 7:]
    if np.abs(angles).max() > 2 * np.pi:  # No hinge turns that far, so these are degrees.
        angles = np.radians(angles)
    height = np.median(root[:, 2])  # It stands at 0.79 m.
    root = root * (0.001 if height > 200 else 0.01 if height > 45 else 0.0254 if height > 5 else 1)

    skeleton, (joints, axes, rests, to_ours) = built_in("g1"), _hinges()
    rotations = np.tile(np.eye(3), (len(values), len(skeleton), 1, 1))
    rotations[:, joints] = rests @ about(axes, angles)
    w_first, w_last = (to_ours @ unit_rotations(np.roll(quaternions, shift, -1)) @ to_ours.T for shift in (-1, 0))
    clip = Clip(skeleton, rotations, root @ to_ours.T, np.zeros((len(values), 4), bool), fps)
    looks_like_ours = bool(_OUR_ROW.fullmatch(next(text_lines(path)).strip()))
    rotations[:, 0] = w_first if is_named else quaternion_order.chosen(clip, w_first, w_last, looks_like_ours)
    return assemble(skeleton, rotations, clip.root_positions, fps)


def _rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the cells of each line that has any."""
    lines = (line.strip(" ") for line in text_lines(path))
    first = [line[:_LONGEST_ROW] for line in islice(lines, _MOST_TITLE_LINES + 2)]
    delimiter = next((mark for mark in _SEPARATORS if any(line.count(mark) >= 7 for line in first)), " ")
    for number, line in enumerate(chain(first, lines), 1):
        if len(line) >= _LONGEST_ROW:
            raise Unreadable(f"line {number} has over {_LONGEST_ROW:,} characters. Export MuJoCo's qpos")
        # Line by line, so that a lone quotation mark in a title cannot swallow the rows below it.
        row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
        cells = [cell.strip().replace(",", ".").replace("\N{MINUS SIGN}", "-") for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if cells:
            yield number, cells


def _table(path: Path) -> tuple[Array, bool]:
    """Return the numbers below any title and header, and whether the header's names have put them in MuJoCo's order."""
    columns: list[int] = []
    values, frames, width = array("d"), 0, 0
    for number, cells in _rows(path):
        if not frames and _is_heading(cells):
            if number > _MOST_TITLE_LINES:
                break
            columns = _named_columns(cells) or columns
            continue
        if cells[0].startswith("# "):
            continue
        if not columns:  # A sheet may begin further right.
            margin = next(column for column, cell in enumerate(cells) if cell)
            cells = cells[min(margin, max(len(cells) - _COLUMNS, 0)) :]
        width = width or (max(columns) + 1 if columns else len(cells))
        if len(cells) < width or (len(cells) > width and not columns):
            raise Unreadable(
                f"line {number} has {len(cells)} columns, and those before it {width}. "
                "If the file is cut short, copy it again; otherwise mend or remove that line"
            )
        cells = [cells[column] for column in columns] or cells
        try:
            values.extend(map(float, cells))
        except ValueError:
            word = next(cell for cell in cells if not is_number(cell))
            found = repr(word[:30]) if word else "an empty cell"
            raise Unreadable(f"line {number} has {found} in place of a number. Mend or remove that line") from None
        check_counts(frames := frames + 1, len(built_in("g1")))
    if not frames:
        raise Unreadable("it has no frames: it holds no rows of numbers, or is not in UTF-8. Save it as CSV in UTF-8")
    return np.frombuffer(values).reshape(frames, -1), bool(columns)


def _is_heading(cells: list[str]) -> bool:
    """A title may be a number, such as a take's, and pandas heads a table with the columns' numbers."""
    filled = [cell for cell in cells if cell]
    numbered = filled[-_COLUMNS:] in ([str(first + n) for n in range(_COLUMNS)] for first in (0, 1))
    return numbered or len(filled) < 7 or 2 * sum(map(is_number, filled)) <= len(filled)


def _named_columns(header: list[str]) -> list[int]:
    """Find any time, the position, the quaternion and the hinges; or nothing, if the root has no names."""
    words = [re.sub(r"\(.*|\[.*|[^a-z0-9]", "", word.lower()) for word in header]
    known = set(words)
    stems = [word[:-1] for word in words if all(word[:-1] + axis in known for axis in "xyz")]
    turn = next((stem for stem in stems if stem + "w" in known), None)
    place = next((stem for stem in stems if stem != turn), None)
    if turn is None or place is None:
        return []
    root = [words.index(word) for word in (*(place + axis for axis in "xyz"), *(turn + axis for axis in "wxyz"))]
    clock = [column for column, word in enumerate(words) if re.fullmatch("t|time.*|sec(ond)?s?", word)][:1]
    full_names = [hinge["name"] for hinge in table("g1")["hinges"]]
    names = [name.removesuffix("_joint").replace("_", "") for name in full_names]
    hinges = [column for name in names for column in [c for c, word in enumerate(words) if name in word][:1]]
    if len(hinges) == len(names):
        return clock + root + hinges
    start = max(root) + 1  # Then they follow the root, under other headings or none.
    if len(words) - start not in (0, len(names)):
        lacking = next(full for full, name in zip(full_names, names, strict=True) if not any(name in w for w in words))
        raise Unreadable(f"its header has no column for {lacking}. Export all of G1's {len(names)} hinges")
    return [*clock, *root, *range(start, start + len(names))]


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
    if not len(steps) or np.median(steps) == 1:
        return values[:, 1:], FPS
    if steps.max() >= 1:
        raise Unreadable(
            f"its column of times has a step of {steps.max():g}, which suits neither frames nor seconds. "
            f"Give seconds there, or remove that column for {FPS:g} frames a second"
        )
    return values[:, 1:], frame_rate(round(1 / max(steps.mean(), 1e-9), 2), len(values))
