"""What an edit works on. A clip is one kind, and the action that an armature plays is the other (`scene/edits/`)."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ..errors import KinemimeError, refusal
from ..motion.cleanup import hinges
from ..motion.clip import Clip, with_fingers
from ..motion.environment import Surface
from ..motion.face import Face, mixed
from ..motion.rotations import Array
from ..retarget import fitting
from ..retarget.figure import HumanoidRig
from ..retarget.flesh import Flesh
from ..retarget.pose import Pose
from ..retarget.source import SourceMotion
from . import blending, parts
from .clip_pose import ClipPose

Warn = Callable[[str], object]


class OtherHand(NamedTuple):
    """Of another character. Its figure and flesh are on its own stage, and its motion [frames, ...] on this one."""

    figure: HumanoidRig
    flesh: Flesh
    turns: Array
    wrists: Array
    shoulders: Array


class Scenery(Protocol):
    """The character's meshes and the things around it, in metres on its stage. Frames are the scene's."""

    @property
    def flesh(self) -> Flesh: ...

    def surface(self, name: str, frame: int, box: Array | None = None, without: Collection[str] = ()) -> Surface:
        """An object or a collection, but for the things named in `without`. `box` [2, 2] crops it in x and z."""

    def followed(self, name: str, frames: Array) -> tuple[Array, Array]:
        """An object's axes [frames, 3, 3] and its place [frames, 3]. A collection goes by its first object."""

    def spot(self, name: str, frames: Array) -> Array:
        """[frames, 3]: the middle of an object or a collection, or a character's eyes."""

    def hand_of(self, name: str, side: str, frames: Array) -> OtherHand: ...

    def prop(self, name: str, frame: int) -> Surface:
        """Where it lies to be picked up: in its own place, or where the action has put it down before."""

    def around(self, props: Collection[str], frame: int, box: Array) -> Surface:
        """All that is shown, but for characters and these props."""

    def holding(self, frames: Array, without: Collection[str]) -> dict[str, Array]:
        """By side [frames]: 1 where the action has a prop in that hand."""

    def carry(self, name: str, changes: Sequence[tuple[int, str]]) -> None:
        """Have a prop ride with the hand of a side from a frame, or with "" stay where it is."""

    def gaze(self, look: Face, shares: Array, first: int) -> None:
        """Have the eyes go a share [frames] of the way to this look, from frame `first`."""

    def finish(self, earlier: int = 0) -> None:
        """Key what is no part of the pose, once that has its keys. They are `earlier` than the scene's frames."""


class Editable(Protocol):
    """An edit changes `pose` in place. Places are in metres on the figure's stage."""

    warn: Warn
    fps: float
    start: int  # The number that the user knows the pose's first frame by.
    origin: Array  # Where the body stands at rest.

    @property
    def pose(self) -> Pose: ...
    @property
    def figure(self) -> HumanoidRig: ...

    def commit(self, always: Collection[int] = ()) -> None:
        """Store the changes now, with keys for the bones in `always`. `pose` is then a new one."""

    def discard(self) -> None:
        """Drop the changes since the last commit."""

    def playing(self, clip: Clip) -> Pose:
        """Any humanoid's clip on this body. The body may gain fingers, so read `pose` and `figure` afterwards."""

    def contacts(self) -> Array:
        """[frames, 4]: when each heel and toe is planted."""

    def recorded(self, clip: Clip) -> Pose | None:
        """The exact pose of a clip that has this rig's own bones."""

    def place(self, role: str) -> tuple[Array, Array]:
        """The turns and places that a wrist or an ankle really has, as of the last commit."""

    def target(self, side: str, target: str | tuple[float, ...]) -> tuple[Array | None, Array]:
        """The turns and places of an object, by its name, or the place of a point."""

    def scenery(self) -> Scenery: ...

    def restore_travel(self) -> None:
        """Call this before moving the hips, so that a take in place has its travel while it is edited."""

    def free_fingers(self, side: str) -> None:
        """Stop animating the fingers of one hand."""

    def mix_face(self, face: Face, shares: Array) -> None:
        """Go a share [frames] of the way to this face. It commits."""


class EditableClip:
    """Read or set `clip` at any time. The pipeline has put its travel back already."""

    start, origin = 0, np.zeros(3)

    def __init__(self, clip: Clip, warn: Warn) -> None:
        self._clip, self.fps, self.warn = clip, clip.fps, warn

    @property
    def clip(self) -> Clip:
        self.commit()
        return self._clip

    @clip.setter
    def clip(self, clip: Clip) -> None:
        self.discard()
        self._clip = clip

    @cached_property
    def posed(self) -> ClipPose:
        return ClipPose(self._clip)

    @property
    def pose(self) -> Pose:
        return self.posed.pose

    @property
    def figure(self) -> HumanoidRig:
        return self.posed.figure

    def commit(self, always: Collection[int] = ()) -> None:
        if "posed" in vars(self):
            self.clip = hinges.fitted(self.posed.clip())

    def discard(self) -> None:
        vars(self).pop("posed", None)

    def playing(self, clip: Clip) -> Pose:
        if any(role.count(".") == 2 for role in SourceMotion(clip).figure.bones):
            self.clip = with_fingers(self.clip)
        return self.posed.playing(clip)

    def contacts(self) -> Array:
        return self.posed.contacts

    def recorded(self, clip: Clip) -> None:
        """A clip is no rig."""

    def place(self, role: str) -> tuple[Array, Array]:
        return self.pose.turn(self.figure.bones[role]), fitting.tip(self.pose, self.figure, role)

    def target(self, side: str, target: str | tuple[float, ...]) -> tuple[None, Array]:
        if isinstance(target, str):
            raise refusal(
                '{option:option}: a clip has no object "{name}". Give other, still or X Y Z, or add a {--rig} whose '
                "file holds that object.",
                option=f"pin_{side}",
                name=target,
            )
        return None, np.array(target) @ self.figure.to_world

    def scenery(self) -> Scenery:
        raise KinemimeError("A clip has no scene. Put it on a character first.")

    def restore_travel(self) -> None:
        pass

    def free_fingers(self, side: str) -> None:
        """They go to rest."""
        pose, figure = self.pose, self.figure
        hand = figure.bones.get(f"{side}.palm", figure.bones.get(f"{side}.hand", -1))
        arm = parts.bones_of([f"{side}_arm"], figure.bones, pose.parents)
        blending.towards(
            pose, {bone: np.eye(3) for bone in arm - {hand} if figure.rig.holds[hand, bone]}, np.ones(pose.frames)
        )

    def mix_face(self, face: Face, shares: Array) -> None:
        self.clip = replace(self.clip, face=mixed(self.clip.face, face, shares))


def rows(take: Editable, span: blending.Span | None) -> blending.Span:
    """A range of the user's frames as the pose counts them. No range stands for all frames."""
    return (span[0] - take.start, span[1] - take.start) if span else (0, take.pose.frames - 1)
