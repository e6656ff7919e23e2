"""File names from prompts and names, which every system takes and which stay in their folder."""

import os
import re
import unicodedata
from pathlib import PurePath

from ...motion.names import cut

_LONGEST = 64  # Bytes. Three of them fit in a file name.
_FOR_SEED = 20  # Bytes that a name from a prompt leaves for an ending such as -2-seed4294967295.
_FORBIDDEN = re.compile(r'[<>:"/\\|?*]')
_RESERVED = re.compile(r"(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[\d\u00b9\u00b2\u00b3]) *(?=\.|$)", re.IGNORECASE)


def of_prompt(prompt: str) -> str:
    """Its first words, as in a-person-jumps."""
    # Marks are the vowels of many scripts.
    letters = (each if unicodedata.category(each)[0] in "LMN" else " " for each in prompt[:400].lower())
    name, *words = "".join(letters).split() or [""]
    for word in words:
        if len(f"{name}-{word}".encode()) > _LONGEST - _FOR_SEED:
            break
        name += f"-{word}"
    return safe(name, room=_FOR_SEED)


def safe(name: str, room: int = 0) -> str:
    """`room` is left for so many more letters."""
    shown = "".join(each if each.isprintable() else " " for each in unicodedata.normalize("NFC", name[:400]))
    text = cut(_FORBIDDEN.sub("_", shown).lstrip(" .-~"), _LONGEST - room).rstrip(" .-")
    return f"_{text}" if _RESERVED.match(text) else text or "clip"


def unfit(path: PurePath) -> str | None:
    """The first part of a path that Windows could not create."""
    parts = (part for part in path.parts if part not in (path.anchor, ".."))
    return next((part for part in parts if _FORBIDDEN.search(part) or _RESERVED.match(part)), None)


def fits_locale(path: PurePath) -> bool:
    try:
        os.fsencode(path)
    except UnicodeEncodeError:
        return False
    return True


def identity(path: str) -> str:
    """Two names that differ only in case or accents' encoding are one file on Windows and macOS."""
    return unicodedata.normalize("NFC", path).casefold()
