"""The open scene as a character sees it. `edits.editable.Scenery` explains each method."""

from collections.abc import Callable, Collection, Iterable
from functools import cached_property

import bpy
from bpy.types import Object

from ...edits.cues import Cue, named
from ...motion.environment import Surface
from ...motion.face import Face
from ...motion.rotations import Array
from ...retarget.flesh import Flesh
from ..actions import faces
from ..edits import hands
from ..rigs import armatures, skins
from ..rigs.spaces import CharacterSpace
from . import surfaces, targets

_NEED_FACES = ("ground", "seat")  # The kinds of cue whose target cannot be an empty.


def check(cues: Iterable[Cue]) -> None:
    """Refuse an unknown name, before any long work."""
    for cue in named(cues):
        (surfaces.solid if cue.kind in _NEED_FACES else surfaces.members)(cue.target, cue.kind)


class OpenScenery:
    """It reads nothing until it is asked."""

    def __init__(self, armature: Object, space: CharacterSpace) -> None:
        self._armature, self._space = armature, space
        self._waiting: list[Callable[[int], None]] = []

    @cached_property
    def flesh(self) -> Flesh:
        return skins.whole(self._armature, self._space.figure)

    def surface(self, name: str, frame: int, box: Array | None = None, without: Collection[str] = ()) -> Surface:
        if frame == bpy.context.scene.frame_current:
            return surfaces.read(name, self._space, box, without)
        with armatures.frame_kept():
            armatures.go_to(frame)
            return surfaces.read(name, self._space, box, without)

    def followed(self, name: str, frames: Array) -> tuple[Array, Array]:
        return hands.followed(surfaces.members(name)[0].name, self._space, frames)

    def spot(self, name: str, frames: Array) -> Array:
        return targets.spot(name, self._armature, self._space, frames)

    def gaze(self, look: Face, shares: Array, first: int) -> None:
        figure = self._space.figure
        self._waiting.append(lambda earlier: faces.aim_eyes(self._armature, figure, look, shares, first - earlier))

    def finish(self, earlier: int = 0) -> None:
        while self._waiting:
            self._waiting.pop(0)(earlier)
