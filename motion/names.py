"""Names that Blender keeps as they are given."""

import re
from collections.abc import Iterable, Sequence

LONGEST = 63  # Bytes, before Blender 5.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029]+")


def cut(text: str, size: int = LONGEST) -> str:
    """The whole characters that fit in so many bytes."""
    return text.encode(errors="replace")[:size].decode(errors="ignore")


def one_line(text: str) -> str:
    """With a space for line ends and other control characters. Blender would end the name at a NUL."""
    return _CONTROL.sub(" ", text).strip()


def listed(names: Sequence[str], most: int = 5) -> str:
    """The first names in quotes, for a message."""
    more = f" and {len(names) - most:,} more" * (len(names) > most)
    return ", ".join(f'"{name}"' for name in names[:most]) + more


def distinct(names: Iterable[str], size: int = LONGEST) -> tuple[str, ...]:
    """Cut them to so many bytes, and number those that are then alike."""
    taken: dict[str, None] = {}
    for place, name in enumerate(names):
        choice, number = cut(name, size), place
        while choice in taken:
            choice, number = cut(name, size - len(ending := f"_{number}")) + ending, number + 1
        taken[choice] = None
    return tuple(taken)
