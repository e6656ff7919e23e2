"""The open scene as a character sees it. `edits.editable.Scenery` explains each method."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from math import ceil

import bpy
from bpy.types import Object

from ...edits.cues import Cue, named
from ...edits.editable import OtherHand
from ...motion.environment import Surface
from ...motion.face import Face
from ...motion.rotations import Array
from ...retarget.flesh import Flesh
from ..actions import faces, holds
from ..edits import hands
from ..rigs import armatures, skins
from ..rigs.spaces import CharacterSpace
from . import surfaces, targets

_NEED_FACES = ("ground", "seat", "pick_up")  # The kinds of cue whose target cannot be an empty.


def check(cues: Iterable[Cue]) -> None:
    """Refuse an unknown name, before any long work."""
    for cue in named(cues):
        (surfaces.solid if cue.kind in _NEED_FACES else surfaces.members)(cue.target, cue.kind)
        if cue.kind == "pick_up":
            targets.props(cue.target)
        elif cue.kind == "shake_hands":
            targets.partner(cue.target)


class OpenScenery:
    """It reads nothing until it is asked. `goes_on` says that the result goes into the action that is playing."""

    def __init__(self, armature: Object, space: CharacterSpace, goes_on: bool = True) -> None:
        self._armature, self._space, self._goes_on = armature, space, goes_on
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
        with nullcontext() if self._goes_on else holds.ignored(self._armature):
            return targets.spot(name, self._armature, self._space, frames)

    def hand_of(self, name: str, side: str, frames: Array) -> OtherHand:
        return targets.hand_of(name, side, self._armature, self._space, frames)

    def prop(self, name: str, frame: int) -> Surface:
        armature, props = self._armature, targets.props(name, self._armature)
        if self._goes_on and (down := holds.put_down(armature, props[0], frame)) is not None:
            return self.surface(name, ceil(down))
        with holds.ignored(armature, props):
            return self.surface(name, frame)

    def around(self, props: Collection[str], frame: int, box: Array) -> Surface:
        with armatures.frame_kept(), holds.ignored(self._armature):
            armatures.go_to(frame)
            return surfaces.around(props, self._space, box)

    def holding(self, frames: Array, without: Collection[str]) -> dict[str, Array]:
        return holds.hands(self._armature, frames, [prop for name in without for prop in targets.props(name)])

    def carry(self, name: str, changes: Sequence[holds.Change]) -> None:
        for prop in targets.props(name) if changes else ():
            self._waiting.append(partial(holds.write, self._armature, self._space, prop, changes))

    def gaze(self, look: Face, shares: Array, first: int) -> None:
        figure = self._space.figure
        self._waiting.append(lambda earlier: faces.aim_eyes(self._armature, figure, look, shares, first - earlier))

    def finish(self, earlier: int = 0) -> None:
        while self._waiting:
            self._waiting.pop(0)(earlier)
