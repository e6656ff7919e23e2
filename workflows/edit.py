"""Edits the action that a character plays, in a copy. To edit a clip, see `retarget`."""

from collections.abc import Sequence
from dataclasses import replace

from ..edits.cues import Cue
from ..edits.settings import Edits, edits_from
from ..options import Values
from ..progress import Job
from .base import Destination, Result, Workflow
from .to_character import ToCharacter


class EditAction(Workflow[Edits]):
    def __init__(self, values: Values, to: ToCharacter, steps: Sequence[str] = ()) -> None:
        """`values` are those of `options.CONVERT`. Ranges count the scene's frames.

        `steps` are cues for the steps of staging that have no option, since a new take gets them anyway.
        """
        super().__init__(to)
        edits = edits_from(to.plain(values), self.load)  # No visit: any armature can be trimmed.
        self._edits = replace(edits, cues=(*edits.cues, *map(Cue, steps)))

    def run(self) -> Job[Edits]:
        """All the work is on Blender's own keys, so it waits for the main thread."""
        yield from ()
        return self._edits

    def deliver(self, made: Edits, to: Destination) -> Result:
        assert isinstance(to, ToCharacter)
        return to.edit(made)
