"""A spreadsheet of jobs: a header of keys, and a job on each row under it."""

import csv
import io
import reprlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from ...options import BODY, PHOTO
from . import keys
from .entries import Mistakes, Sheet

_SEPARATORS = ",;\t|"
_MOST_TITLE_ROWS = 100
_MOST_COLUMNS = 20_000  # A spreadsheet can save all its 16,384, however empty.
_SURELY_MEANT = 0.8  # Seeds and speed are alike by 0.6, status and steps by 0.55.


def read(text: str, folder: Path, mistakes: Mistakes) -> Sheet:
    sheet, lines = Sheet(), io.StringIO(text)
    if not text.strip():
        return sheet
    if not (header := _find_header(lines)):
        cure = "Put `prompt` above the prompts, or save them as a .txt file with one on each line."
        mistakes.add(1, f"No column is called prompt, clip, photo or body. {cure}")
        return sheet
    top, separator, titles = header
    columns = _columns(titles, top, sheet, mistakes)
    last = max(place for place, title in enumerate(titles) if title.strip())
    lines.seek(0)
    is_list = len(titles) == 1  # Perhaps typed by hand, with commas in the prompts.
    for line, row in _rows(islice(lines, top, None), top, separator, not is_list, mistakes):
        cells = [cell.strip() for cell in ([separator.join(row).rstrip(separator)] if is_list else row)]
        given = {key: cells[place] for place, key in columns.items() if place < len(cells) and cells[place]}
        if given.keys() <= {"note"} or cells[0].startswith("# ") or [*given] == [*map(keys.find, given.values())]:
            continue  # Empty, a remark, or the header again.
        entry = sheet.new_job(line, mistakes)
        if strays := [cell for cell in cells[last + 1 :] if cell]:
            entry.flawed = True
            cure = f"Name its column, or put a cell that holds {separator!r} in double quotes."
            mistakes.add(line, f"{reprlib.repr(strays[-1])} stands in a column with no name. {cure}")
            continue
        for key, cell in given.items():
            entry.put(key, cell, line, folder, mistakes)
    return sheet


def _find_header(lines: io.StringIO) -> tuple[int, str, list[str]] | None:
    """The line, separator and cells of the row with most keys, among those that name a source."""
    best, most = None, 0
    for line, text in enumerate(islice(lines, _MOST_TITLE_ROWS), 1):
        for separator in _SEPARATORS:
            if len(text) < csv.field_size_limit() and text.count(separator) < _MOST_COLUMNS:
                titles = next(csv.reader([text], delimiter=separator, skipinitialspace=True), [])
                found = set(map(keys.find, titles)) - {None}
                # A sheet's title may well be "Prompts".
                score = 2 * len(found) + any(title.strip().lower() in keys.SOURCES for title in titles)
                if found.intersection(keys.SOURCES) and score > most:
                    best, most = (line, separator, titles), score
    return best


def _columns(titles: list[str], line: int, sheet: Sheet, mistakes: Mistakes) -> dict[int, str]:
    """A production's sheet has columns of its own. Only one that looks like a misspelt key is a mistake."""
    columns: dict[int, str] = {}
    ignored, found = [], set(map(keys.find, titles))
    # In a sheet of motions, a column such as Age or Details is the production's own.
    foreign = set() if "body" in found else {"body", *BODY} - {"seed", *(PHOTO if "photo" in found else ())}
    foreign = foreign - {"skeleton"} if "rig_mesh" in found else foreign | {"again", "no_fingers"}
    for place, title in enumerate(map(str.strip, titles)):
        key, meant = keys.find(title), keys.likely(title.partition("(")[0], _SURELY_MEANT)
        if (key or meant) in foreign and not title.startswith("#"):
            ignored.append(reprlib.repr(title))
        elif key and key in columns.values():
            mistakes.add(line, f"Two columns are called {key}. Remove one.")
        elif key:
            columns[place] = key
        elif not title or title.startswith("#"):
            continue
        elif meant:
            cure = f"Did you mean {meant}? If the column is your own, put # before its name."
            mistakes.add(line, f"There is no key {reprlib.repr(title)}. {cure}")
        else:
            ignored.append(reprlib.repr(title))
    if ignored:
        sheet.warnings.append(f"These columns are no keys, and were left out: {', '.join(ignored[:20])}.")
    return columns


def _rows(
    lines: Iterator[str], top: int, separator: str, trim: bool, mistakes: Mistakes
) -> Iterator[tuple[int, list[str]]]:
    # Unless strict, a quote that is never closed would swallow the jobs after it without a word.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=trim, strict=True)
    while True:
        line = top + reader.line_num + 1
        try:
            yield line, next(reader) or [""]
        except StopIteration:
            return
        except csv.Error as error:
            mistakes.add(line, f'This row cannot be read ({error}). Put the whole cell in quotes, with "" for a quote.')
