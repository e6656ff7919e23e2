"""The errors that a user may see."""

import re

# Control characters but for tabs and line ends, and the halves of pairs that stand for bytes which are no UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def printable(text: str) -> str:
    """Spell out what would steer a terminal, or what Blender cannot take as text."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class KinemimeError(Exception):
    """Something that the user can put right. The message names the cause and the cure."""

    def __str__(self) -> str:
        return printable(super().__str__())
