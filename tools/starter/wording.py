"""Write prompts from the patterns of wording.toml and actions.toml, and from the recordings' own captions."""

import re
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random
from typing import Any

OTHER_SIDE = {"left": "right", "right": "left", "counterclockwise": "clockwise", "clockwise": "counterclockwise"}
SIDE = re.compile(r"\b(left|right|(?:counter)?clockwise)(?=wards?\b|\b)")
DOUBLED = re.compile(r"((?:^|-)[^aeiou]*[aeiou]|squa|sideste|prope)([bdglmnprt])$")


@cache
def _table(name: str) -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name(f"{name}.toml").read_text("utf-8"))


def unseen_prompts(group: str) -> dict[str, list[str]]:
    """Return the "tuning" or the "report" prompts, by the judge's rule."""
    return _table("prompts")[group]


def _bare(prompt: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", prompt.lower()))


@cache
def _unseen() -> set[str]:
    return {_bare(prompt) for group in _table("prompts").values() for some in group.values() for prompt in some}


def without_unseen(wordings: Sequence[str]) -> list[str]:
    """Drop any wording that is an evaluation prompt, whatever its case and punctuation."""
    return [text for text in wordings if _bare(text) not in _unseen()]


def mirrored(text: str) -> str:
    return SIDE.sub(lambda match: OTHER_SIDE[match[0]], text)


def inflect(verb: str, form: str) -> str:
    """Put a verb into the form "base", "s", "ing" or "ed"."""
    if form == "base":
        return verb
    if form == "s":
        regular = re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(ch|sh|ss|x|o)$", r"\1e", verb)) + "s"
        return {"be": "is", "have": "has"}.get(verb, regular)
    stem = DOUBLED.sub(r"\1\2\2", verb)
    if form == "ing":
        return re.sub(r"(?<=..)(?<![eio])e$", "", re.sub(r"^(.)ie$", r"\1y", stem)) + "ing"
    return _table("wording")["past"].get(verb) or re.sub(r"(?<=[^aeiou])y$", "i", stem).removesuffix("e") + "ed"


def expand(pattern: str, rng: Random) -> str:
    """Make every choice in a pattern, innermost first."""
    words, changes = _table("wording")["words"], 1
    while changes:
        pattern, chosen = re.subn(r"\{([^{}]*)\}", lambda match: rng.choice(match[1].split("|")), pattern)
        pattern, named = re.subn(r"<(\w+)>", lambda match: rng.choice(words[match[1]]), pattern)
        changes = chosen + named
    return pattern


def _finished(text: str, rng: Random) -> str:
    """The encoder ignores case, but not punctuation."""
    text = re.sub(r"\ba (?=[aeio])", "an ", " ".join(text.split()))
    return text + rng.choices(["", ".", "!"], [10, 9, 1])[0]


def sentence(predicate: str, rng: Random) -> str:
    """Make a prompt of a predicate whose verbs are marked, such as "walk~ and turn~ left"."""
    weights, frames = zip(*_table("wording")["frames"], strict=True)
    frame = rng.choices(frames, weights)[0] + (" <setting>" if rng.random() < 0.25 else "")

    def fill(form: re.Match[str]) -> str:
        return re.sub(r"([\w-]+)~", lambda verb: inflect(verb[1], form[1]), predicate)

    return _finished(re.sub(r"@(\w+)", fill, expand(frame, rng)), rng)


def action_wordings(says: list[str], names: list[str], count: int, rng: Random) -> tuple[list[str], list[str]]:
    """Write `count` prompts for an action as it is performed, and as many for its mirror image.

    Where some name a side, those that do not go to the mirror image: most people wave and kick on the right.
    """

    def write() -> tuple[str, bool]:
        named = bool(names) and rng.random() < 0.1
        core = expand(rng.choice(names if named else says), rng)
        return _finished(core, rng) if named else sentence(core, rng), bool(SIDE.search(core))

    written = [write() for _ in range(count)]
    if not any(sided for _, sided in written):
        return [text for text, _ in written], [write()[0] for _ in range(count)]
    left = [text for text, sided in written if sided]
    return rng.choices(left, k=count), [mirrored(text) if sided else text for text, sided in written]


def _predicate(caption: str) -> str | None:
    """Mark the verbs of a caption such as "A person walks and sits". None if it has another build."""
    match = re.fullmatch(r"(?:A person|Someone|The character) (?!is |has )(\w+s\b.*)\.", caption)
    if not match:
        return None

    def mark(verb: re.Match[str]) -> str:
        base = re.sub(r"(?<=ch|sh|ss)es$|(?<=[xo])es$|s$", "", re.sub(r"(?<=..)ies$", "y", verb[2]))
        return f"{verb[1]}{base}~"

    return re.sub(r"(^|, | and | then )(?!knees|hands|legs|arms|sideways)(\w{2,}s)\b", mark, match[1])


def caption_wordings(sentences: Sequence[str], phrase: str, count: int, rng: Random) -> list[str]:
    """Write `count` prompts for a recording, starting with its own."""
    written = [phrase, *sentences, *(text.rstrip(".") for text in sentences)]
    predicates = [predicate for text in sentences if (predicate := _predicate(text))]
    while len(written) < count:
        if not predicates or rng.random() < 0.15:
            text = re.sub(r"^(A person|Someone|The character)", "<subject>", rng.choice([phrase, *sentences]))
            written.append(_finished(expand(text.rstrip(".") + "{||| <setting>}", rng), rng))
            continue
        predicate = rng.choice(predicates)
        for group in _table("wording")["synonyms"]:
            if any(word in predicate for word in group) and rng.random() < 0.4:
                predicate = re.sub(rf"\b({'|'.join(group)})(?!\w)", rng.choice(group), predicate, count=1)
        written.append(sentence(predicate, rng))
    return written
