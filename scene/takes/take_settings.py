"""What a generated take remembers besides its origin, so that it can be run again."""

import json
from dataclasses import asdict, dataclass, field, fields, replace
from typing import Literal

from bpy.types import Action

from ...edits.cues import Cue
from ...retarget.fitting import RigGoals
from ...retarget.placing import RootMotion
from ..actions.slots import SETTINGS_KEY

_VERSION = 1


@dataclass(frozen=True)
class TakeSettings:
    """Frames are the scene's."""

    kind: Literal["new", "retake", "continuation"] = "new"
    first: int = 1
    last: int = 0  # Of a retake.
    root_motion: RootMotion = "hips"
    goals: RigGoals = field(default_factory=RigGoals)
    fps: float = 0.0
    source: int = 0  # The fingerprint of the action that was changed.
    model: str | None = None  # As they were asked for: an origin has only the names of files.
    encoder: str | None = None
    precision: str = "auto"
    cues: tuple[Cue, ...] = ()  # Of its directions, and of a retake's options.

    @classmethod
    def of(cls, action: Action | None) -> "TakeSettings | None":
        try:
            stored = json.loads(action[SETTINGS_KEY] if action else "")
            stored["cues"] = tuple(map(Cue.from_entry, stored.get("cues", ())))
            found = cls(**{each.name: stored[each.name] for each in fields(cls)})
            return replace(found, goals=RigGoals(**stored["goals"])) if stored["version"] == _VERSION else None
        except (LookupError, TypeError, ValueError):
            return None

    def store(self, action: Action) -> None:
        action[SETTINGS_KEY] = json.dumps({"version": _VERSION} | asdict(self), ensure_ascii=False)
