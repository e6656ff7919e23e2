"""Reads the keys of a job, which are the commands' options, and their values."""

import difflib
import math
import os
import re
import reprlib
from pathlib import Path
from typing import Any, Literal

from ... import options
from ...errors import KinemimeError
from ...models import catalogue

Source = Literal["prompt", "clip", "photo", "body", "rig_mesh"]
SOURCES: tuple[Source, ...] = ("clip", "photo", "body", "rig_mesh", "prompt")
LONGEST_TEXT = 10_000
KEYS = options.JOB_DEFAULTS | options.ONE_JOB
_OF_SOURCE = {
    "prompt": {"prompt", "takes", *options.GENERATE},
    "clip": {"clip", *options.SOURCE, *options.CONVERT},
    "photo": {"photo", *options.PHOTO},
    "body": {"body", "takes", "seeds", *options.BODY},
    "rig_mesh": {"rig_mesh", *options.RIGGING},
}
_ALSO = {
    "prompts": "prompt",
    "rigs": "rig",
    "formats": "format",
    "engine": "for",  # Python's names.
    "bone_map": "map",
    "image": "photo",
    "video": "photo",
    "notes": "note",
    "comment": "note",
    "comments": "note",
}
_MEANT = {"duration": "seconds", "length": "seconds", "text": "prompt", "character": "rig", "cleanup": "no_cleanup"}
_YES, _NO = ("true", "yes", "y", "on", "x", "1"), ("false", "no", "n", "off", "0")
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?", re.ASCII | re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,]\d{3})+")
_SPACED = re.compile(r"[1-9]\d{0,2}(\s\d{3})+")  # Thousands, in many countries.
_FULL_WIDTH = {0xFEE0 + code: code for code in range(0x21, 0x7F)}  # As Japanese and Chinese keyboards type.
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f-\x9f]")  # They would steer the terminal that shows them.


def goes_with(key: str, source: Source) -> bool:
    """The keys of no command go with every job. So do those of the output, where there is a clip to write."""
    if source in ("body", "rig_mesh") and key in (*options.OUTPUT, "collect"):
        return False
    return key in _OF_SOURCE[source] or key in options.OUTPUT or not any(key in each for each in _OF_SOURCE.values())


def _plain(spelling: str) -> str:
    return re.sub(r"[-_\s]+", "_", spelling[:100].strip().lower()).strip("_")


def find(spelling: str) -> str | None:
    plain = _plain(spelling)
    return plain if plain in KEYS else _ALSO.get(plain)


def likely(spelling: str, cutoff: float = 0.6) -> str | None:
    """The key that was probably meant."""
    close = difflib.get_close_matches(_plain(spelling), [*KEYS, *_MEANT], 1, cutoff)
    return _MEANT.get(close[0], close[0]) if close else None


def named(spelling: str) -> str:
    if key := find(spelling):
        return key
    if _plain(spelling) in ("workers", "shard", "scheduler", "force"):
        raise KinemimeError(f"{_plain(spelling)} is for the whole batch. Give --{_plain(spelling)} to the command.")
    cure = f"Did you mean {meant}?" if (meant := likely(spelling)) else "The keys are in: kinemime batch --help"
    raise KinemimeError(f"There is no key {reprlib.repr(spelling)}. {cure}")


def read(name: str, value: object, folder: Path) -> Any:
    """Check a value, which may be text as a spreadsheet gives it. Files are looked for from `folder`."""
    key = KEYS[name]
    if isinstance(value, str) and len(value) > LONGEST_TEXT:
        raise KinemimeError(f"{name} has {len(value):,} characters. Keep it under {LONGEST_TEXT:,}.")
    if isinstance(value, str) and key.kind in ("integer", "number"):
        value = value.translate(_FULL_WIDTH)
    if key.count == 1:
        return _one(name, value, folder)
    items = _split(name, value) if isinstance(value, str) else value if isinstance(value, list | tuple) else [value]
    if key.count != "+" and len(items) != key.count:
        raise KinemimeError(f"{name} takes {key.count} numbers, not {len(items)}.")
    if not items:
        raise KinemimeError(f"{name} is empty. Give it a value, or remove it.")
    return [_one(name, item, folder) for item in items]


def _split(name: str, text: str) -> list[str]:
    key = KEYS[name]
    if name == "parts":
        return [part for part in re.split(r"[,;|]", text) if part.strip()]
    if key.kind == "input":
        return [part.strip() for part in text.split("|")]
    if (key.kind == "text" and not key.choices) or (key.kind == "word" and re.search(r"[^\W\d]", text)):
        return [text]
    if key.count == "+" and _SPACED.fullmatch(text.strip()):
        cure = "Write one with no spaces, and several with | between them."
        raise KinemimeError(f"{name} {reprlib.repr(text)} could be one number or several. {cure}")
    # A comma between two digits is a decimal one.
    return [part for part in re.split(r"[\s;|\[\]]+|,(?!\d)", text) if part]


def _one(name: str, value: object, folder: Path) -> Any:
    key = KEYS[name]
    if key.kind in ("integer", "number"):
        return _number(name, value, key.kind == "integer")
    if key.kind == "switch":
        if (switch := str(value).strip().lower()) not in _YES + _NO:
            raise KinemimeError(f"{name} is true or false, not {reprlib.repr(value)}.")
        return switch in _YES
    if key.kind == "word" and (isinstance(value, int | float) or _NUMBER.fullmatch(str(value).strip())):
        return _number(name, value, whole=False)
    if name in ("name", "note", "animation", "armature", "source_armature") and type(value) is int:
        value = str(value)
    if not isinstance(value, str | Path):
        raise KinemimeError(f"{name} takes one text in quotes, not {reprlib.repr(value)}.")
    text = str(value).strip()
    if name == "prompt" and text and not any(map(str.isalnum, text)):
        raise KinemimeError(f"The prompt {reprlib.repr(text)} has no words. Describe a motion, or remove it.")
    if key.choices and (text or key.count != 1):
        if (choice := text.lower().lstrip(".")) not in key.choices:
            raise KinemimeError(f"{name} is one of {', '.join(key.choices)}, not {reprlib.repr(text)}.")
        return choice
    if key.kind in ("text", "word") and (found := _CONTROL.search(text)):
        raise KinemimeError(f"{name} {reprlib.repr(text)} holds the control character {found[0]!r}. Remove it.")
    if key.kind == "word" and not (key.may_be_file and Path(text).suffix):
        return text if name.startswith("pin_") else text.lower()  # A pin may name an object.
    if key.kind == "text":
        return " ".join(text.split()) if name in ("prompt", "name") else text
    if re.search(r"[\x00-\x1f]", text):
        raise KinemimeError(f"{name} {reprlib.repr(text)} is no path. Write / between folders, or use 'single quotes'.")
    if key.kind == "model" and text.lower() in catalogue.MODELS:
        return text.lower()
    text = os.path.expanduser(text.replace("\\", "/"))  # A file from Windows is baked on a Linux farm.
    if key.kind == "output" or not text:
        return text
    is_name = key.kind == "model" and not re.search(r"/|\.(gguf|safetensors)$", text)
    return text if is_name and not os.path.exists(folder / text) else os.path.normpath(folder.absolute() / text)


def _number(name: str, value: object, whole: bool) -> float:
    number = math.nan
    if isinstance(value, str) and _GROUPED.fullmatch(value.strip()) and (whole or "," in value):
        raise KinemimeError(
            f"{name} {reprlib.repr(value)} could be a fraction or thousands. Write it with no comma and no separator."
        )
    if isinstance(value, str) and _NUMBER.fullmatch(value.strip()):
        number = float(value.replace(",", "."))
    elif isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 2**53:
        number = float(value)
    if not abs(number) < 2**53 or (whole and not number.is_integer()):
        raise KinemimeError(f"{name} takes {'a whole number' if whole else 'a number'}, not {reprlib.repr(value)}.")
    return int(number) if whole else number
