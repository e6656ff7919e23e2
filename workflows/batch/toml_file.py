"""Job files in TOML. tomllib tells no lines and stops at the first mistake, so it gets one statement at a time."""

import re
import reprlib
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .entries import JobEntry, Mistakes, Sheet

VERSION = 1
_DEEPEST = 8
_LONGEST_BARE = 300  # Characters outside strings, between two commas.
_TOKEN = re.compile(
    r'''"""(?:[^"\\]|\\.|""?(?!"))*+"{0,5}|"(?:[^"\\\n]|\\[^\n])*+"?'''
    r"""|'''(?:[^']|''?(?!'))*+'{0,5}|'[^'\n]*+'?"""
    r"|#[^\n]*|[\[\]{}\n]",
    re.DOTALL,
)
_TABLES = {"defaults": "defaults", "default": "defaults", "job": "job", "jobs": "job"}


def read(text: str, folder: Path, mistakes: Mistakes) -> Sheet:
    sheet = Sheet()
    entry: JobEntry | None = None
    for line, statement in _statements(text, mistakes):
        is_header, parsed = statement.lstrip().startswith("["), _parse(statement, line, mistakes)
        if parsed is None and is_header:
            entry = JobEntry(line)  # Its keys are still checked.
        elif parsed is None and entry:
            entry.flawed = True
        for key, value in (parsed or {}).items():
            table = _TABLES.get(key.lower())
            if is_header and table and value in ({}, [{}]):
                entry = sheet.defaults if table == "defaults" else sheet.new_job(line, mistakes)
            elif is_header:
                mistakes.add(line, f"There is no table {statement.strip()[:40]}. Write [defaults] or [[job]].")
                entry = JobEntry(line)
            elif entry:
                entry.put(key, value, line, folder, mistakes)
            else:
                _read_top(sheet, key, value, line, folder, mistakes)
    return sheet


def _read_top(sheet: Sheet, key: str, value: Any, line: int, folder: Path, mistakes: Mistakes) -> None:
    """Above the first header stand the version, tables written inline, and more defaults."""
    table, contents = _TABLES.get(key.lower()), value if isinstance(value, list) else [value]
    if key == "version":
        if value != VERSION:
            mistakes.add(line, f"This Kinemime reads version {VERSION}, not {reprlib.repr(value)}. Update Kinemime.")
    elif table and all(isinstance(each, dict) for each in contents):
        for pairs in contents:
            entry = sheet.defaults if table == "defaults" else sheet.new_job(line, mistakes)
            for name, item in pairs.items():
                entry.put(name, item, line, folder, mistakes)
    else:
        sheet.defaults.put(key, value, line, folder, mistakes)


def _statements(text: str, mistakes: Mistakes) -> Iterator[tuple[int, str]]:
    """Cut at the line ends that lie outside all strings and brackets."""
    line, start, depth = 1, 0, 0
    for token in _TOKEN.finditer(text):
        depth = max(depth + (token[0] in "[{") - (token[0] in "]}"), 0)
        if depth > _DEEPEST:
            mistakes.add(line, "Brackets are opened here and not closed, or nested too deeply. Check them.")
            return
        if token[0] == "\n" and not depth:
            yield line, (statement := text[start : token.end()])
            line, start = line + statement.count("\n"), token.end()
    yield line, text[start:]


def _parse(statement: str, line: int, mistakes: Mistakes) -> dict[str, Any] | None:
    # tomllib takes quadratic time and memory over a dotted key, and Python cannot print a very long number.
    if max(map(len, "".join(_TOKEN.sub("", statement).split()).split(","))) > _LONGEST_BARE:
        mistakes.add(line, 'This is too long, or nested too deeply. Write key = value, with text in "quotes".')
        return None
    try:
        return tomllib.loads(statement)
    except ValueError as error:
        cause = re.sub(r" \(at [^(]*\)$", "", str(error))[:200]
        place = re.search(r"\(at line (\d+)", str(error))
        mistakes.add(line + int(place[1]) - 1 if place else line, f"{cause}. {_cure(statement)}")
        return None


def _cure(statement: str) -> str:
    if re.search("[\u201c\u201d\u2018\u2019\u201e]", statement):
        return 'Use straight quotes ("), not curly ones.'
    if "\u00a0" in statement:
        return "It has a no-break space, as text copied from a web page may. Type its spaces again."
    if "\\" in statement:
        return "Write / between folders, or use 'single quotes'."
    if re.search(r"=\s*(True|False|TRUE|FALSE)\b", statement):
        return "Write true and false in small letters."
    if re.search(r"=\s*\d+,\d", statement):
        return "Write a fraction as 2.5, and a list as [1, 2]."
    return 'Write key = value, with text in "quotes", and close every bracket.'
