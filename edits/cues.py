"""What a take is asked to do with the scene. Options and directions both come down to these."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from ..errors import refusal
from ..options import STAGING, Values
from .blending import Span


@dataclass(frozen=True)
class Cue:
    """All of it fits in JSON."""

    kind: str  # The name of its option, such as "ground".
    target: str = ""  # The name of an object or a collection.
    span: Span | None = None  # Its first and its last frame. Without one, its step decides.
    more: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_entry(cls, entry: dict[str, Any]) -> "Cue":
        span = entry["span"] and (int(entry["span"][0]), int(entry["span"][1]))
        return cls(str(entry["kind"]), str(entry["target"]), span, dict(entry["more"]))

    def later(self, frames: int) -> "Cue":
        return replace(self, span=self.span and (self.span[0] + frames, self.span[1] + frames))


def cues_from(values: Values) -> tuple[Cue, ...]:
    """An option of STAGING is a cue. Those whose names begin with its own go with it: `_range`, and `more`."""
    given = {name: values[name] for name in STAGING if values.get(name) is not None}
    given = {name: STAGING[name].typed(value) for name, value in given.items() if value is not False and value != ""}
    cues: dict[str, Cue] = {}
    for name, value in sorted(given.items()):
        STAGING[name].check(value)
        kind = min((each for each in STAGING if f"{name}_".startswith(f"{each}_")), key=len)
        if name == kind:
            cues[kind] = Cue(kind, "" if STAGING[name].kind == "switch" else str(value))
        elif kind not in cues:
            raise refusal("{:option} does nothing alone. Add {:option}, or leave it out.", name, kind)
        elif name == f"{kind}_range":
            cues[kind] = replace(cues[kind], span=value)
        else:
            cues[kind].more[name.removeprefix(f"{kind}_")] = value
    return tuple(cues.values())


def named(cues: Iterable[Cue]) -> list[Cue]:
    """Those that need the scene."""
    return [cue for cue in cues if cue.target]
