"""The clip: motion on a skeleton, as every part of Kinemime exchanges it."""

from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from textwrap import shorten
from typing import Any, Self

import numpy as np

from ..errors import KinemimeError
from .face import Face
from .rotations import Array, from_quaternions, inverse, rotate
from .skeleton import Skeleton, built_in, table

RESEARCH_LICENCE = "nvidia-internal-scientific-research-and-development-model-license"


@dataclass(frozen=True)
class Origin:
    """How a clip was made. All of it fits in JSON."""

    model: str = ""
    licence: str = ""
    prompts: tuple[str, ...] = ()
    seed: int | None = None
    settings: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def from_entry(cls, stored: Any) -> Self:
        """The inverse of `asdict`, after JSON. It raises ValueError for anything else."""
        if not isinstance(stored, dict):
            raise ValueError("an origin is a table")
        origin = cls(**{each.name: stored[each.name] for each in fields(cls) if each.name in stored})
        kinds = ((origin.prompts, list | tuple), (origin.seed, int | None), (origin.settings, dict))
        if not all(isinstance(value, kind) for value, kind in kinds):
            raise ValueError("a part of the origin is of the wrong kind")
        for text in (origin.model, origin.licence, *origin.prompts):
            if not isinstance(text, str):
                raise ValueError("a name or a prompt is no text")
            text.encode()  # JSON allows half of a surrogate pair, but Blender cannot store it.
        return replace(origin, prompts=tuple(origin.prompts))

    def warnings(self) -> list[str]:
        if self.licence != RESEARCH_LICENCE:
            return []
        return [f"{self.model or 'The model of this clip'} is licensed for research only, not for production."]


@dataclass(frozen=True, eq=False, repr=False)
class Clip:
    """Motion on a skeleton. The floor is y = 0."""

    skeleton: Skeleton
    rotations: Array  # [frames, joints, 3, 3], each relative to the joint's parent.
    root_positions: Array  # [frames, 3]
    contacts: Array  # [frames, 4], bool: left heel, left toe, right heel, right toe.
    fps: float = 30.0
    origin: Origin = field(default_factory=Origin)
    face: Face = field(default_factory=dict)  # Weights [frames] by ARKit's names. Empty if the clip has no face.

    @property
    def frames(self) -> int:
        return len(self.rotations)

    @property
    def seconds(self) -> float:
        return self.frames / self.fps

    def __getitem__(self, frames: slice) -> "Clip":
        """Those frames, as in `clip[10:40]`. A step divides the frame rate, so that the motion keeps its speed."""
        if not isinstance(frames, slice):
            raise TypeError("A clip takes a slice of frames, such as clip[10:40]. For one frame, write clip[10:11].")
        if not (kept := range(self.frames)[frames]):
            raise KinemimeError(f"That slice has no frames: the clip has frames 0 to {self.frames - 1}.")
        rotations, roots, contacts = (a[frames].copy() for a in (self.rotations, self.root_positions, self.contacts))
        face = {name: curve[frames].copy() for name, curve in self.face.items()}
        part = Clip(self.skeleton, rotations, roots, contacts, self.fps / abs(kept.step), self.origin, face)
        part = noted(part, on_rig=left_to_rig(self, np.array(kept), is_cut={kept[0], kept[-1]} != {0, self.frames - 1}))
        travel = self.origin.settings.get("travel")  # An in-place clip records its travel for each frame.
        if isinstance(travel, dict) and isinstance(travel.get("offsets"), list):
            return noted(part, travel=travel | {"offsets": travel["offsets"][frames]})
        return part

    def __repr__(self) -> str:
        prompt = f" {shorten(' '.join(self.origin.prompts), 40)!r}" if self.origin.prompts else ""
        return f"<Clip{prompt}: {self.frames} frames at {self.fps:g} fps, {len(self.skeleton)} joints>"

    @cached_property
    def world_rotations(self) -> Array:
        """[frames, joints, 3, 3]"""
        return self.skeleton.world_rotations(self.rotations)

    @cached_property
    def positions(self) -> Array:
        """[frames, joints, 3], in the world."""
        return self.skeleton.positions(self.world_rotations, self.root_positions)


def noted(clip: Clip, **settings: Any) -> Clip:
    """The clip with these settings in its origin. None takes one out."""
    kept = {name: value for name, value in clip.origin.settings.items() if name not in settings}
    given = {name: value for name, value in settings.items() if value is not None}
    return replace(clip, origin=replace(clip.origin, settings=kept | given))


def left_to_rig(clip: Clip, times: Array, is_cut: bool = False) -> Any:
    """The record of the edits left for the rig, adjusted to a clip made of these frames of it."""
    entry = clip.origin.settings.get("on_rig")
    if not isinstance(entry, dict):
        return entry
    reach = np.abs(np.diff(times)).min() / 2 if len(times) > 1 else 0

    def moved(span: Any) -> Any:
        """An empty list if none of its frames is left."""
        match span:
            case [int(first), int(last)]:
                inside = np.flatnonzero((first - reach <= times) & (times <= last + reach)).tolist()
                return inside[:1] + inside[-1:]
        return span

    for edit, key in (("hands", "hands_range"), ("pins", "pin_range")):
        entry = entry | ({key: None, edit: {}} if (span := moved(entry.get(key))) == [] else {key: span})
    if isinstance(entry.get("cues"), list):
        cues = [cue | {"span": moved(cue.get("span"))} for cue in entry["cues"] if isinstance(cue, dict)]
        entry = entry | {"cues": [cue for cue in cues if cue["span"] != []]}
    return entry | {"stance": None, "loop_speed": None} if is_cut else entry  # Both need the clip's own ends.


def rested(clip: Clip, pose: Array) -> Clip:
    """The same motion on a skeleton that rests in this pose, given as world rotations [joints, 3, 3]."""
    skeleton = replace(clip.skeleton, offsets=rotate(pose[list(clip.skeleton.parents)], clip.skeleton.offsets))
    return replace(clip, skeleton=skeleton, rotations=skeleton.local_rotations(clip.world_rotations @ inverse(pose)))


def with_rotations(clip: Clip, joints: int | list[int], rotations: Array) -> Clip:
    """A copy in which these joints have other local rotations."""
    changed = clip.rotations.copy()
    changed[:, joints] = rotations
    return replace(clip, rotations=changed)


def with_world_rotation(clip: Clip, joint: int, world: Array) -> Clip:
    return with_rotations(clip, joint, inverse(clip.world_rotations[:, clip.skeleton.parents[joint]]) @ world)


def with_fingers(clip: Clip) -> Clip:
    """Expand SOMA's 30 joints to its 77, with relaxed hands. A clip on another skeleton stays as it is."""
    if clip.skeleton is not built_in("soma30"):
        return clip
    rotations = np.tile(from_quaternions(table("soma77")["relaxed_hands_xyzw"]), (clip.frames, 1, 1, 1))
    rotations[:, table("soma30")["to_soma77"]] = clip.rotations
    return replace(clip, skeleton=built_in("soma77"), rotations=rotations)
