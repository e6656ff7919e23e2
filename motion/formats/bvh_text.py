"""The syntax of BVH: a hierarchy of nodes with their channels, then a row of numbers for each frame."""

import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

import numpy as np

from ..limits import MOST_JOINTS
from ..rotations import Array
from .parts import Unreadable, check_counts, finite, frame_rate, is_number

CHANNELS = tuple(f"{axis}{kind}" for kind in ("position", "rotation", "scale") for axis in "XYZ")
_COMMENT = re.compile(r"(?<!\S)#.*")
_MOST_HEAD_LINES, _LONGEST_HEAD_LINE = 25 * MOST_JOINTS, 1000
_CLOCK = re.compile(r" Frames ?:? ?(\d{1,18}) Frame ?Time ?:? ?([^\s:]+)", re.IGNORECASE)
_CUT = "it is cut short{}. Copy or export it again"
_NODE = re.compile(r"(?:(?:ROOT|JOINT)\s+(?P<name>.*?)|End\s*Site\b.*?)\s*(?P<rest>\{(?:\s.*)?)?", re.IGNORECASE)


@dataclass
class BvhNode:
    """A joint, or an End Site if it has no name."""

    name: str
    parent: int
    offset: Array = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def parse(lines: Iterable[str]) -> tuple[list[BvhNode], Array, float]:
    """Return the nodes with parents first, their channels' values [frames, channels], and the frame rate."""
    lines = iter(lines)
    nodes = _hierarchy(_until_motion(lines))
    rows = filter(None, (_COMMENT.sub("", line).split() for line in lines))
    frames, step, rest = _clock(rows)
    check_counts(frames, len(nodes))
    fps = frame_rate(_usual_rate(step), frames)
    values = _values(chain(rest, rows), frames, nodes)
    return nodes, finite(values), frame_rate(fps, len(values))  # There may be more rows than Frames says.


def _until_motion(lines: Iterator[str]) -> list[str]:
    head, has_motion = [], False
    for line in islice(lines, _MOST_HEAD_LINES):
        if has_motion := _COMMENT.sub("", line).strip().upper() == "MOTION":
            break
        head.append(" ".join(line.split())[:_LONGEST_HEAD_LINE])
    if not any(line.upper().startswith("HIERARCHY") for line in head):
        raise Unreadable("it has no HIERARCHY, so it is empty, no BVH file or not in UTF-8. Export it again")
    if len(head) == _MOST_HEAD_LINES:
        raise Unreadable(f"it has no MOTION in its first {_MOST_HEAD_LINES:,} lines. Export only the body")
    if not has_motion:
        raise Unreadable(_CUT.format(" before its MOTION"))
    return head


def _clock(rows: Iterator[list[str]]) -> tuple[int, float, list[list[str]]]:
    """Return Frames, Frame Time, and the row of values that may share a line with them."""
    text = ""
    for row in islice(rows, 6):
        if found := _CLOCK.match(text := " ".join([text, *row])):
            rest = text[found.end() :].split()
            return int(found[1]), float(_numbers([found[2]], "Frame Time")[0]), [rest] if rest else []
    raise Unreadable(_CUT.format(", or has no Frames and Frame Time after MOTION"))


def _values(rows: Iterable[list[str]], frames: int, nodes: list[BvhNode]) -> Array:
    """A frame may run over several lines, if the whole has as many values as Frames says."""
    width = sum(len(node.channels) for node in nodes)
    if not width:
        raise Unreadable("its joints have no CHANNELS, so it holds no motion. Export it again")
    values, count, uneven = array("d"), 0, None
    for count, row in enumerate(rows, 1):
        values.frombytes(_numbers(row, f"frame {len(values) // width}").tobytes())
        check_counts(len(values) // width, len(nodes))
        uneven = uneven or ((count, len(row)) if len(row) != width else None)
    if len(values) < frames * width and (not uneven or uneven[0] == count):
        raise Unreadable(_CUT.format(f": it has {len(values) // width} of its {frames} frames"))
    if len(values) != frames * width and uneven:
        raise Unreadable(f"frame {uneven[0] - 1} has {uneven[1]} values for {width} channels. Export it again")
    return np.frombuffer(values).reshape(-1, width)


def _usual_rate(step: float) -> float:
    """Frame Time is rounded, often to few digits: 0.0333 means 30 frames a second."""
    if not step > 0:
        return 0.0
    digits = len(f"{step:.9f}".rstrip("0")) - 2
    rates = (30, 60, 120, 24, 25, 50, 100, 240, 90, 48, 15, 12, 30_000 / 1001, 60_000 / 1001, 24_000 / 1001)
    return next((rate for rate in rates if abs(1 / rate - step) < min(10.0**-digits, 0.045 * step)), 1 / step)


def _numbers(words: list[str], where: str) -> Array:
    words = [word.rstrip(",;").replace(",", ".") for word in words]
    try:
        return np.array(list(map(float, words)))
    except ValueError:
        word = next(word for word in words if not is_number(word))
        raise Unreadable(f"its {where} has {word[:30]!r} in place of a number. Export it again") from None


def _tokens(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """Yield the line's number, a word in capitals, and a name after NODE. A name may hold spaces."""
    for number, line in enumerate(lines, 1):
        if node := _NODE.fullmatch(line):
            yield number, "NODE", node["name"] or ""
            line = node["rest"] or ""
        for word in re.findall(r"[{}]|[^\s{}]+", _COMMENT.sub("", line)):
            yield number, word.upper(), ""


def _hierarchy(lines: list[str]) -> list[BvhNode]:
    nodes: list[BvhNode] = []
    open_nodes: list[int] = []
    tokens = _tokens(lines)

    def take(count: int) -> list[str]:
        return [next(tokens, (0, "", ""))[1] for _ in range(count)]

    for number, word, name in tokens:
        if word == "NODE":
            if nodes and not open_nodes:
                raise Unreadable(f"a second skeleton starts on line {number}. Export one character")
            nodes.append(BvhNode(name, open_nodes[-1] if open_nodes else -1))
            open_nodes.append(len(nodes) - 1)
            check_counts(0, len(nodes))
        elif word == "}" and open_nodes:
            open_nodes.pop()
        elif word == "OFFSET" and open_nodes:
            nodes[open_nodes[-1]].offset = finite(_numbers(take(3), f"OFFSET on line {number}")[None], "an OFFSET")[0]
        elif word == "CHANNELS" and open_nodes:
            count = take(1)[0]
            channels = [name.capitalize() for name in take(int(count))] if count in list("0123456789") else [count]
            if unknown := [channel for channel in channels if channel not in CHANNELS]:
                raise Unreadable(f"line {number} has {unknown[0][:30]!r} in place of a channel. Export it again")
            nodes[open_nodes[-1]].channels = channels
        elif nodes and word != "{":
            raise Unreadable(f"line {number} has {word[:30]!r}, which is not BVH. Export it again")
    if open_nodes or not nodes or not nodes[0].name:
        raise Unreadable("its HIERARCHY has no ROOT, or a brace is missing. Export it again")
    return nodes


def lines(nodes: list[BvhNode], values: Array, fps: float) -> Iterator[str]:
    """The inverse of `parse`. Each node must come right after its parent or an earlier sibling's last descendant."""
    yield "HIERARCHY"
    open_nodes: list[int] = []
    for index, node in enumerate([*nodes, BvhNode("", -1)]):
        while open_nodes and open_nodes[-1] != node.parent:
            open_nodes.pop()
            yield "  " * len(open_nodes) + "}"
        if index == len(nodes):
            break
        indent = "  " * len(open_nodes)
        yield indent + (f"{'JOINT' if index else 'ROOT'} {node.name}" if node.name else "End Site")
        yield indent + "{"
        yield f"{indent}  OFFSET {_row(node.offset)}"
        if node.name:
            yield f"{indent}  CHANNELS {len(node.channels)} {' '.join(node.channels)}"
        open_nodes.append(index)
    yield from ("MOTION", f"Frames: {len(values)}", f"Frame Time: {1 / fps:.9f}")
    yield from map(_row, values)


def _row(values: Array) -> str:
    return " ".join(f"{value:z.5f}" for value in values.tolist())
