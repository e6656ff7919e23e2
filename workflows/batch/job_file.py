"""Reads a job file of whichever kind its ending names."""

import io
import re
from pathlib import Path

from ...errors import KinemimeError
from . import csv_file, keys, toml_file
from .entries import Mistakes, Sheet

MOST_BYTES = 32_000_000
_QUOTED = re.compile(r'"((?:[^"]|"")*+)"')  # As a spreadsheet saves a cell with a comma.
_BULLET = re.compile(r"^(\d{1,6}[.)]|[-*\u2022])\s+")


def _read_prompts(text: str, folder: Path, mistakes: Mistakes) -> Sheet:
    titles = set(map(keys.find, text.lstrip().partition("\n")[0].split("\t")))
    if "prompt" in titles:  # A spreadsheet that was saved as text.
        return csv_file.read(text, folder, mistakes)
    sheet = Sheet()
    for line, prompt in enumerate(map(str.strip, io.StringIO(text)), 1):
        if quoted := _QUOTED.fullmatch(prompt):
            prompt = quoted[1].replace('""', '"')
        if prompt and not prompt.startswith("#"):
            sheet.new_job(line, mistakes).put("prompt", _BULLET.sub("", prompt), line, folder, mistakes)
    return sheet


_READERS = {".toml": toml_file.read, ".csv": csv_file.read, ".tsv": csv_file.read, ".txt": _read_prompts}


def read(path: Path, mistakes: Mistakes) -> Sheet:
    if not (reader := _READERS.get(path.suffix.lower())):
        raise KinemimeError(
            f"Cannot read {path}: a job file's name ends in .toml, .csv or .txt. Save a spreadsheet as CSV UTF-8."
        )
    return reader(_text(path), path.parent, mistakes)


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MOST_BYTES:
            raise KinemimeError(f"Cannot read {path}: a job file can have {MOST_BYTES // 10**6} MB. Split it.")
        text = path.read_text("utf-8-sig")
    except OSError as error:
        raise KinemimeError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise KinemimeError(f"Cannot read {path}: line {line} is not in UTF-8. Save the file as UTF-8.") from error
    if "\0" in text:
        raise KinemimeError(f"Cannot read {path}: it is not text in UTF-8. Save the file as UTF-8.")
    return text
