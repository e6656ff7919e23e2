"""The action that an armature plays, as the pose that edits work on. `edits.editable.Editable` explains each method."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
from bpy.types import Object

from ...edits.editable import Warn
from ...edits.settings import Edits
from ...edits.travel import found_travel
from ...motion import loops
from ...motion.clip import Clip, with_fingers
from ...motion.face import Face, mixed
from ...motion.rotations import Array
from ...motion.splicing import shifted
from ...motion.travel import trend
from ...retarget.pose import Pose
from ...retarget.solve import solve
from ...retarget.source import SourceMotion
from ..actions import faces, fcurves, sampling, travel
from ..actions.keying import Channel
from ..actions.rekeying import rekey
from ..actions.sampling import SampledAction
from ..rigs import armatures
from ..rigs.spaces import CharacterSpace
from ..staging.scenery import OpenScenery
from ..takes.add import NO_ROOT
from . import hands


class EditableAction:
    """The action is sampled when an edit first asks for it, and keyed on a commit."""

    def __init__(self, armature: Object, space: CharacterSpace, edits: Edits, warn: Warn) -> None:
        self._armature, self._space, self._edits, self.warn = armature, space, edits, warn
        self.figure, self.fps, self.start = space.figure, armatures.frame_rate(), sampling.extent(armature)[0]
        self.origin = self.figure.point("hips")
        self._way: Array | None = None  # The travel that the pose has been given back, until the next commit.
        self._travel_is_set = False
        self._carried = _stop_object(armature, space) if edits.travel else np.zeros(3)

    @cached_property
    def _sampled(self) -> SampledAction:
        return SampledAction.whole(self._armature, self._space)

    @cached_property
    def pose(self) -> Pose:
        return self._sampled.pose(self._space)

    def restore_travel(self) -> None:
        """The next commit takes it out again, or hands it to the bone that `edits.travel` names."""
        if self._travel_is_set:
            return
        removed, hips = travel.stored(self._armature.animation_data.action), self.figure.bones["hips"]
        way = self._carried + (removed.at(self.start + np.arange(self.pose.frames)) if removed else 0)
        if self._edits.travel in ("hips", "root") and not (removed or way.any()):
            way = found if (found := found_travel(self._sampled.clip, self.warn)) is not None else way
        self.pose.heads[hips], self._way, self._travel_is_set = self.pose.head(hips) + way, way, True

    def commit(self, always: Collection[int] = ()) -> None:
        if "pose" in vars(self):
            root_motion = None if self._way is None else self._edits.travel
            offsets = self._take_travel_out()
            rekey(self._armature, self._space, self._sampled, self.pose, root_motion=root_motion, always=always)
            if self._way is not None:
                travel.store(self._armature.animation_data.action, self.start, offsets)
            if root_motion == "root" and not self.figure.has("root"):
                self.warn(NO_ROOT)
        self.discard()

    def discard(self) -> None:
        self._way = None
        for name in ("pose", "_sampled"):
            vars(self).pop(name, None)

    def _take_travel_out(self) -> Array | None:
        edits, hips = self._edits, self.figure.bones["hips"]
        in_place = edits.travel == "in_place" if edits.travel else travel.stored(self._armature.animation_data.action)
        if self._way is None or not in_place:
            return None
        is_cycle = loops.ends_meet(shifted(self._sampled.clip, self._way)) and not edits.stance
        offsets = trend(self.pose.head(hips), self.fps, is_cycle)
        self.pose.heads[hips] = self.pose.head(hips) - (offsets - offsets[0])
        return offsets - offsets[0]

    def playing(self, clip: Clip) -> Pose:
        exact = self.recorded(clip)
        if exact and np.allclose(clip.skeleton.offsets, self._space.skeleton.offsets, atol=1e-5):
            return exact
        return solve(SourceMotion(with_fingers(clip)), self.figure, self._space.bone_map).pose

    def contacts(self) -> Array:
        return SourceMotion(self._space.clip(self.pose, self.fps)).contacts

    def recorded(self, clip: Clip) -> Pose | None:
        return self._space.pose_of(clip) if clip.skeleton.names == self._space.skeleton.names else None

    def place(self, role: str) -> tuple[Array, Array]:
        return self._sampled.place(self._space, role)

    def target(self, side: str, target: str | tuple[float, ...]) -> tuple[Array | None, Array]:
        if isinstance(target, str):
            return hands.followed(target, self._space, self.start + np.arange(self.pose.frames))
        return None, self._space.footing + target

    def scenery(self) -> OpenScenery:
        return OpenScenery(self._armature, self._space)

    def mix_face(self, face: Face, shares: Array) -> None:
        own = faces.keyed(self._armature, range(self.start, self.start + len(shares)))
        own = {name: curve for name, curve in own.items() if curve.any()}
        self.commit()
        warnings = faces.write(self._armature, self.figure, mixed(own, face, shares), self.start)
        for warning in warnings + faces.lacking(self._armature, face=True):
            self.warn(warning)

    def free_fingers(self, side: str) -> None:
        hands.unkey(self._armature, self._space, side)


def _stop_object(armature: Object, space: CharacterSpace) -> Array:
    """Take the object's own keyed travel out of the action, and return it [frames, 3] for the bones to carry."""
    channel, (start, end) = Channel(armature, armature, "location"), sampling.extent(armature)
    if armature.parent or not any(channel.curves()):
        return np.zeros(3)
    curves = channel.keyed(start)[:2]
    for curve in curves:
        fcurves.unroll(curve, start, end)
    places = channel.values(np.arange(start, end + 1))
    for curve, value in zip(curves, places[0], strict=False):
        fcurves.splice(curve, start, np.full(len(places), value), before=False, after=False, thinned=True)
    armature.animation_data.action.update_tag()
    return (places - places[0]) * [1, 1, 0] @ space.axes * space.metres
