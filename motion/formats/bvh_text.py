"""The syntax of BVH: a hierarchy of nodes with their channels, then a row of numbers for each frame."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from ..rotations import Array
from .parts import Unreadable, finite, frame_rate, is_number

CHANNELS = tuple(f"{axis}{kind}" for kind in ("position", "rotation", "scale") for axis in "XYZ")
_COMMENT = re.compile(r"(?<!\S)#.*")
_CUT = "it is cut short{}. Copy or export it again"
_NODE = re.compile(r"(?:(?:ROOT|JOINT)\s+(?P<name>.*?)|End\s*Site\b.*?)\s*(?P<rest>\{(?:\s.*)?)?", re.IGNORECASE)


@dataclass
class Node:
    """A joint, or an End Site if it has no name."""

    name: str
    parent: int
    offset: Array = field(default_factory=lambda: np.zeros(3))
    channels: list[str] = field(default_factory=list)


def parse(lines: list[str]) -> tuple[list[Node], Array, float]:
    """Return the nodes with parents first, their channels' values [frames, channels], and the frame rate."""
    words = [line.strip().upper() for line in lines]
    if not any(word.startswith("HIERARCHY") for word in words):
        raise Unreadable("it has no HIERARCHY, so it is empty, no BVH file or not in UTF-8. Export it again")
    if "MOTION" not in words:
        raise Unreadable(_CUT.format(" before its MOTION"))
    split = words.index("MOTION")
    nodes = _hierarchy(lines[:split])
    head = re.match(
        r"\s*Frames\s*:?\s*(\d+)\s+Frame\s*Time\s*:?\s*(\S+)", motion := "\n".join(lines[split + 1 :]), re.IGNORECASE
    )
    if head is None:
        raise Unreadable(_CUT.format(", or has no Frames and Frame Time after MOTION"))
    frames, step = int(head[1]), _numbers([head[2]], "Frame Time")[0]
    width = sum(len(node.channels) for node in nodes)
    if not width:
        raise Unreadable("its joints have no CHANNELS, so it holds no motion. Export it again")
    rows = [row for line in motion[head.end() :].split("\n") if (row := _COMMENT.sub("", line).split())]
    if sum(map(len, rows)) < frames * width and all(len(row) == width for row in rows[:-1]):
        raise Unreadable(_CUT.format(f": it has {sum(map(len, rows)) // width} of its {frames} frames"))
    if sum(map(len, rows)) != frames * width and any(len(row) != width for row in rows):
        frame, row = next((frame, row) for frame, row in enumerate(rows) if len(row) != width)
        raise Unreadable(f"frame {frame} has {len(row)} values for {width} channels. Export it again")
    values = _numbers([word for row in rows for word in row], "MOTION").reshape(-1, width)
    return nodes, finite(values), frame_rate(_usual_rate(step))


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
        return np.array(words, float)
    except ValueError:
        word = next(word for word in words if not is_number(word))
        raise Unreadable(f"its {where} has {word[:30]!r} in place of a number. Export it again") from None


def _tokens(lines: list[str]) -> Iterator[tuple[int, str, str]]:
    """Yield the line's number, a word in capitals, and a name after NODE. A name may hold spaces."""
    for number, line in enumerate(lines, 1):
        if node := _NODE.fullmatch(line := line.strip()):
            yield number, "NODE", node["name"] or ""
            line = node["rest"] or ""
        for word in re.findall(r"[{}]|[^\s{}]+", _COMMENT.sub("", line)):
            yield number, word.upper(), ""


def _hierarchy(lines: list[str]) -> list[Node]:
    nodes: list[Node] = []
    open_nodes: list[int] = []
    tokens = _tokens(lines)

    def take(count: int) -> list[str]:
        return [next(tokens, (0, "", ""))[1] for _ in range(count)]

    for number, word, name in tokens:
        if word == "NODE":
            if nodes and not open_nodes:
                raise Unreadable(f"a second skeleton starts on line {number}. Export one character")
            nodes.append(Node(name, open_nodes[-1] if open_nodes else -1))
            open_nodes.append(len(nodes) - 1)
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


def lines(nodes: list[Node], values: Array, fps: float) -> Iterator[str]:
    """The inverse of `parse`. Each node must come right after its parent or an earlier sibling's last descendant."""
    yield "HIERARCHY"
    open_nodes: list[int] = []
    for index, node in enumerate([*nodes, Node("", -1)]):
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
