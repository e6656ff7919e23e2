"""How the list shows a character's actions: with short titles, and each edit under the take that it was made from.

Actions keep their names. An edit records its source; for one that does not, its name and its origin tell.
"""

import re
import textwrap
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

import bpy
from bpy.types import Action, Object

from ..actions.slots import SOURCE_KEY, TAKE_KEY
from . import take_list

_WIDTH, _INDENT = 23, 3  # Characters that fit beside a thumbnail at the sidebar's default width; fewer for an edit.
_CUT_NAME = 56  # Bytes. An edit's name this long may hold only the start of its source's.
_SUBJECT = re.compile(r"(^|(?<=[/,] ))((an?|the) (person|man|woman|character|human)|someone) (is )?", re.IGNORECASE)


class ListRow(NamedTuple):
    place: int
    title: str
    rest: str  # What did not fit into the title.
    is_edit: bool


class _Listed(NamedTuple):
    name: str
    is_take: bool
    source: str
    prompts: tuple[str, ...]
    seed: int | None


def rows(armature: Object) -> dict[str, ListRow]:
    """By the action's full name."""
    actions = sorted(take_list.listed(armature), key=lambda action: action.name_full)
    texts = ((each.name, str(each.get(TAKE_KEY, "")), str(each.get(SOURCE_KEY, ""))) for each in actions)
    return dict(zip((action.name_full for action in actions), _arranged(tuple(texts)), strict=True))


def order(listed: dict[str, ListRow]) -> list[int]:
    """The place of each of the file's actions, as a list's filter returns it."""
    others = iter(range(len(listed), len(bpy.data.actions)))
    return [row.place if (row := listed.get(action.name_full)) else next(others) for action in bpy.data.actions]


def rename(action: Action, name: str) -> None:
    """Its edits stay under it."""
    edits = take_list.edits_of(action)
    action.name = name
    for edit in edits:
        edit[SOURCE_KEY] = action.name


@lru_cache(maxsize=4)
def _arranged(texts: tuple[tuple[str, str, str], ...]) -> list[ListRow]:
    from ..actions.writer import stored_origin

    origins = [stored_origin(take) for _, take, _ in texts]
    entries = [
        _Listed(name, bool(take), source, origin.prompts, origin.seed)
        for (name, take, source), origin in zip(texts, origins, strict=True)
    ]
    sources = {entry: _source(entry, entries) for entry in entries}
    lines = [_line(entry, sources) for entry in entries]
    places = sorted(lines, key=lambda line: (not line[0].is_take, line[0].name.lower(), [each.name for each in line]))
    rows: dict[int, ListRow] = {}
    seen = Counter[object]()  # Long names that differ only at their ends need numbers too.
    for place, line in enumerate(places):
        (text, number), width = _title(line), _WIDTH - _INDENT * (len(line) > 1)
        seen[twins := (line[0] if line[1:] else None, _wrapped(text, number, width))] += 1
        rows[id(line)] = ListRow(place, *_wrapped(text, max(number, seen[twins]), width), len(line) > 1)
    return [rows[id(line)] for line in lines]


def _source(entry: _Listed, entries: list[_Listed]) -> _Listed | None:
    others = [each for each in entries if entry.is_take and each.name != entry.name]
    alike = [each for each in others if (each.prompts, each.seed) == (entry.prompts, entry.seed)]
    recorded = (each for each in others if each.name == entry.source)
    by_name = [each for each in alike if _ending(entry.name, each.name)]
    by_name.sort(key=lambda each: (len(_ending(entry.name, each.name)), each.name.count(",")))
    renamed = (each for each in alike if entry.source and entry.seed is not None and not each.source)
    return next(iter((*recorded, *by_name, *renamed)), None)


def _line(entry: _Listed, sources: dict[_Listed, _Listed | None]) -> list[_Listed]:
    """From the first take to this edit of it. Renaming can close a circle, and then the action stands alone."""
    line = [entry]
    while source := sources[line[0]]:
        if source in line:
            return [entry]
        line.insert(0, source)
    return line


def _ending(name: str, source: str) -> str:
    """What an edit has added to the name of its source, or nothing."""
    commas = [found.start() for found in re.finditer(", ", name) if source.startswith(name[: found.start()])]
    shared = max(commas, default=0)
    is_whole = shared == len(source) or (len(name.encode()) >= _CUT_NAME and shared > _WIDTH)
    return name[shared + 2 :] if is_whole and not source.startswith(name[: shared + 4]) else ""


def _title(line: list[_Listed]) -> tuple[str, int]:
    """With its number: "a person waves.002" is the third "Waves". A name that the user gave, or a file's, stays."""
    entry, before = line[-1], ""
    ending = _ending(entry.name, line[-2].name) if line[1:] else ""
    if not (ending or (entry.prompts and entry.name.startswith(entry.prompts[0][:12]))):
        return entry.name, 1
    if ending and line[2:]:
        before = f"{_title(line[:-1])[0]}, "
    text, number = before + _SUBJECT.sub("", ending or entry.name).replace(" / ", ", "), 1
    if found := re.search(r"\.(\d{3})$", text):
        text, number = text[: found.start()], int(found[1]) + 1
    return re.sub(r"\.\d{3},", ",", text[:1].upper() + text[1:]).rstrip("."), number


def _wrapped(text: str, number: int, width: int) -> tuple[str, str]:
    ending = f" {number}" * (number > 1)
    text = text.replace("_", " ") if len(text) > width else text
    first, rest, *_ = *textwrap.wrap(text, width - len(ending), max_lines=2, placeholder="…"), "", ""
    return first.rstrip(",") + ending, rest
