"""Cuts a prompt at its full stops, as Kimodo's command line does, but not at those of numbers and abbreviations."""

import re

_STOP = re.compile(r"""\.+["')\]”]*""")
_LAST_WORD, _NEXT_WORD = re.compile(r"[\w.]*$"), re.compile(r"\s*(\w*)")
_LETTERS = re.compile(r"(?:[^\W\d]\.)*[^\W\d]")  # An initial, a unit such as m, or letters such as a.m
_LEADING = {"approx", "ca", "capt", "cf", "dr", "e.g", "eg", "i.e", "ie", "incl", "mr", "mrs", "prof", "sgt", "vs"}
_SHORT = {"cm", "deg", "etc", "ft", "kg", "km", "lb", "lbs", "max", "min", "mins", "mm", "mph", "sec", "secs", "yd"}
_OPENERS = {"a", "after", "an", "finally", "he", "next", "she", "somebody", "someone", "the", "then", "they"}


def sentences(prompt: str) -> list[str]:
    """Each keeps its full stop. A prompt of one sentence is returned just as it is."""
    found, start = [], 0
    for stop in _STOP.finditer(prompt):
        before, after = prompt[start : stop.start()], prompt[stop.end() :]
        if _has_letters(before) and _has_letters(after) and _ends_sentence(before[-40:], stop[0], after):
            found.append(prompt[start : stop.end()].strip())
            start = stop.end()
    return [*found, prompt[start:].strip()] if found else [prompt]


def _has_letters(text: str) -> bool:
    return any(map(str.isalpha, text))


def _ends_sentence(before: str, stop: str, after: str) -> bool:
    word, following = _LAST_WORD.findall(before)[0], _NEXT_WORD.findall(after[:40])[0]
    short = word.lower().lstrip("0123456789.")  # The unit of 2.5m.
    if after[0].isdigit() or after[0] in ",;:" or word.lower() in _LEADING or word in ("Ms", "St"):
        return False
    if _LETTERS.fullmatch(word) and after[0].isalpha() and after[1:2] == ".":  # Inside e.g. or a.m.
        return False
    if following.lower() in _OPENERS:
        return True
    if _LETTERS.fullmatch(word) and word.isupper():  # A name goes on after its initial.
        return False
    is_inches = short == "in" and before[:-2].rstrip()[-1:].isdigit()
    may_go_on = is_inches or short in _SHORT or _LETTERS.fullmatch(short) or stop.startswith("..")
    return not may_go_on or bool(following[:1].isupper())
