"""What was taken out of a take that plays in place, so that it can be put back."""

import json
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from bpy.types import Action

from ...motion import travel
from ...motion.rotations import Array

_KEY = "kinemime_travel"


@dataclass(frozen=True, eq=False)
class Travel:
    frames: Array  # The scene's, one after another.
    offsets: Array  # [frames, 3], in metres on the character's stage.

    def at(self, frames: Array) -> Array:
        return np.column_stack([np.interp(frames, self.frames, column) for column in self.offsets.T])


def stored(action: Action | None) -> Travel | None:
    """The property is open to editing, and a take plays without it."""
    with suppress(KeyError, TypeError, ValueError):
        entry = json.loads(action[_KEY] if action else "")
        if (offsets := travel.from_entry(entry)) is not None:
            return Travel(int(entry["first"]) + np.arange(len(offsets)), offsets)
    return None


def store(action: Action, first: int, offsets: Array | None) -> None:
    """None says that the take travels."""
    if offsets is None:
        action.pop(_KEY, None)
    else:
        action[_KEY] = json.dumps(travel.entry(offsets) | {"first": int(first)})
