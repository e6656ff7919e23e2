"""The errors and warnings that a user may see, and how each front end words them."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from string import Formatter
from typing import Any, Self

# Control characters but for tabs and line ends, and the halves of pairs that stand for bytes which are no UTF-8.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_Part = Sequence[Any]  # A kind and a value, such as ("text", "Raise ") or ("option", "pin_range").


def printable(text: str) -> str:
    """Escape terminal control codes, and characters that Blender cannot store."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


class Problem(str):
    """A message that knows which of its words are options, frames and constraints. As a string, it is Python's wording.

    `Problem("{--pin-range} ends after frame {:frame} of {}.", 59, path.name)`. The template is a literal for
    `str.format`, with these fields besides: `{--pin-range}` and `{:option}` name an option, `{:frame}` is a frame of
    the request, and `{:constraints}` has constraints' numbers, from 1.
    Users' text goes in as a value, which is never parsed. So does another Problem, which an f-string would flatten.
    """

    code: str  # What code tests, in place of the text.
    parts: list[_Part]

    def __new__(cls, template: str, /, *values: Any, code: str = "", **named: Any) -> Self:
        return cls.from_parts(list(_parts(template, iter(values), named)), code)

    @classmethod
    def from_parts(cls, parts: list[_Part], code: str = "") -> Self:
        problem = str.__new__(cls, PYTHON.join(parts))
        problem.parts, problem.code = parts, code
        return problem

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_parts, (self.parts, self.code)


def _parts(template: str, values: Iterator[Any], named: dict[str, Any]) -> Iterator[_Part]:
    for text, name, spec, _ in Formatter().parse(template):
        yield "text", text
        if name is None:
            continue
        if name.startswith("--"):
            yield "option", name[2:].replace("-", "_")
        elif isinstance(value := named[name] if name else next(values), Problem):
            yield from value.parts
        elif spec in ("option", "frame", "constraints"):
            yield spec, int(value) if spec == "frame" else value
        else:
            yield "text", format(value, spec or "")


def code_of(message: str) -> str:
    return message.code if isinstance(message, Problem) else ""


class KinemimeError(Exception):
    """Something that the user can put right. The message names the cause and the cure."""

    concerns: tuple[str, ...] = ()  # The options whose values were being read.

    def __str__(self) -> str:
        return printable(super().__str__())

    @property
    def problem(self) -> Problem:
        """The message, also where it was given as plain text."""
        message = self.args[0] if self.args else ""
        return message if isinstance(message, Problem) else Problem("{message}", message=message)

    @property
    def options(self) -> list[str]:
        """The options that may have caused it, with the likeliest first."""
        return [*(value for kind, value in self.problem.parts if kind == "option"), *self.concerns]


EXPECTED = (KinemimeError, MemoryError, OSError)  # Any other exception is a bug.


@contextmanager
def concerning(*options: str) -> Iterator[None]:
    """Attribute the errors of a block or a function to these options. A batch then shows the line of that key."""
    try:
        yield
    except KinemimeError as error:
        error.concerns += options
        raise


def refusal(template: str, /, *values: Any, **named: Any) -> KinemimeError:
    """An error whose message is a Problem."""
    return KinemimeError(Problem(template, *values, **named))


@dataclass(frozen=True)
class Wording:
    """How a front end shows options, frames and constraints."""

    option: Callable[[str], str] = str
    frame: Callable[[int], object] = int
    constraints: Sequence[str] = ()  # Their names, where they have any.

    def text(self, message: str | KinemimeError | MemoryError | OSError) -> str:
        if isinstance(message, MemoryError):
            return "There is not enough memory. Close other programs, or ask for less."
        if isinstance(message, OSError):  # Such as a full folder for temporary files.
            return f"{printable(str(message))}. Mend that, and try again."
        if isinstance(message, KinemimeError):
            return printable(self.join(message.problem.parts))
        return self.join(message.parts) if isinstance(message, Problem) else message

    def join(self, parts: list[_Part]) -> str:
        words: dict[str, Callable[[Any], object]]
        words = {"text": str, "option": self.option, "frame": self.frame, "constraints": self._constraints}
        return "".join(str(words[kind](value)) for kind, value in parts)

    def _constraints(self, numbers: Sequence[int]) -> str:
        if max(numbers) <= len(self.constraints):
            return " and ".join(f'"{self.constraints[number - 1]}"' for number in numbers)
        return f"Constraint{'s' * (len(numbers) > 1)} {' and '.join(map(str, numbers))}"


PYTHON = Wording(lambda name: {"map": "bone_map", "for": "engine"}.get(name, name))  # Job files take these too.
COMMAND_LINE = Wording(lambda name: "--" + name.replace("_", "-"))


def converted(data: Any, convert: Callable[[Problem], Any]) -> Any:
    """Convert every Problem in a report or other plain data."""
    if isinstance(data, dict):
        return {key: converted(each, convert) for key, each in data.items()}
    if isinstance(data, list | tuple):
        return [converted(each, convert) for each in data]
    return convert(data) if isinstance(data, Problem) else data


def packed(data: Any) -> Any:
    """Data for JSON in which the Problems survive. Read it with `object_hook=unpacked`."""
    return converted(data, lambda problem: {"kinemime_problem": problem.parts, "code": problem.code})


def unpacked(entries: dict[str, Any]) -> Any:
    is_problem = isinstance(entries.get("kinemime_problem"), list)
    return Problem.from_parts(entries["kinemime_problem"], entries["code"]) if is_problem else entries
